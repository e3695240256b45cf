"""A program written against an earlier release finds everything that it used."""

import json
from pathlib import Path

import pytest

from tests.compatibility.surface import breaks, describe

RELEASES = sorted(Path(__file__).parent.glob("*.json"))


@pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.stem)
def test_nothing_public_is_removed_or_changed(release):
    assert [*breaks(json.loads(release.read_text()), describe())] == []


def signature(*parameters):
    keys = ("name", "kind", "default")
    return {"f": {"parameters": [dict(zip(keys, one, strict=False)) for one in parameters]}}


A, B = ("a", "POSITIONAL_OR_KEYWORD"), ("b", "POSITIONAL_OR_KEYWORD", "1")


@pytest.mark.parametrize(
    "later",
    [
        {},
        signature(A),
        signature(B, A),
        signature(A, ("b", "KEYWORD_ONLY", "1")),
        signature(A, ("b", "POSITIONAL_OR_KEYWORD", "2")),
        signature(A, B, ("c", "KEYWORD_ONLY")),
    ],
)
def test_a_changed_signature_is_a_break(later):
    assert [*breaks(signature(A, B), later)]


def test_an_optional_parameter_is_no_break():
    assert not [*breaks(signature(A, B), signature(A, B, ("c", "KEYWORD_ONLY", "None")))]
