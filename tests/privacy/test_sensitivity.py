"""Before noise, one row or one person moves no message by more than its declared sensitivity."""

import dataclasses
import math

import numpy as np
import polars as pl
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from fedvol_client.loaded import load
from fedvol_client.reading import ReadOptions
from fedvol_core.private import grams
from fedvol_core.utilities.influence import Bound
from fedvol_core.utilities.scale import Scale
from tests.privacy.parts import exact_sums, noises, private_mode
from tests.support import table_of

KINDS = {
    "n": {"min": -4, "max": 4},
    "log": {"min": 1, "max": 1000, "transform": "log"},
    "flag": {"kind": "boolean"},
    "level": {"categories": ["a", "b", "c"]},
    "day": {"min": "2020-01-01", "max": "2021-01-01", "kind": "date"},
    "list": {"dimensions": 2, "min": -1, "max": 1},
}
MIXED = {"columns": [*KINDS], "column": KINDS, "missing": "mean"}
STUDIES = {
    "numbers": {},
    "fine grid": {"omega": 1e-4, "max_influence": 100},
    "coarse grid": {"omega": 5, "max_influence": 0.01},
    "every kind": MIXED,
    "linear": {"utility": "prediction", "target": "x3"},
    "flexible": MIXED | {"utility": "prediction", "target": "level", "model": "flexible"},
}

# Far more than the reader lets through: the bound must not rest on the reader.
VALUES = st.one_of(st.floats(-5, 5), st.sampled_from([0, 1, -4, 4, 1e6, -1e100, 1e-300, math.nan]))
SIZES = st.sampled_from([1e-300, 1e-9, 1e-3, 0.3, 1, 1e3, 1e100])


@st.composite
def attacks(draw, mode):
    """A table, one more row, and a scale and a whitening that a coordinator might make up."""
    features, width = len(mode.terms.features), mode.script.mechanism.features.width
    rows = draw(arrays(float, (draw(st.integers(0, 12)), features), elements=VALUES))
    row = draw(arrays(float, features, elements=VALUES))
    if len(rows) and draw(st.booleans()):  # a copy, or a row in the same cell
        row = rows[0] + draw(st.sampled_from([0, 1e-9]))
    mean = draw(arrays(float, features, elements=st.floats(-1e3, 1e3)))
    deviation = draw(arrays(float, features, elements=SIZES | st.just(0.0)))
    whitening = draw(arrays(float, (width, width), elements=st.floats(-1, 1)))
    whitening[0, 0] = 1
    whitening *= draw(st.sampled_from([1e-12, 1e-3, 1, 30, 1e12]))
    return rows, row, Scale(mean, deviation), whitening


def moves(mode, before, after):
    """Each message's move as a part of its sensitivity, from exact integers."""
    return {
        kind: math.sqrt(sum((int(a) - int(b)) ** 2 for a, b in zip(after[kind], sums, strict=True)))
        / noises(mode)[kind].sensitivity
        for kind, sums in before.items()
    }


def check_neighbours(mode):
    @settings(phases=[Phase.generate])
    @given(attacks(mode))
    def check(attack):
        rows, row, scale, whitening = attack
        pair = (exact_sums(mode, t, scale, whitening) for t in (rows, np.vstack([rows, row])))
        assert max(moves(mode, *pair).values()) <= 1

    check()


@pytest.mark.parametrize("study", STUDIES)
def test_one_row_moves_no_message_by_more_than_its_sensitivity(study):
    check_neighbours(private_mode(3, **STUDIES[study]))


def test_that_check_fails_without_the_shortening(monkeypatch):
    monkeypatch.setattr(grams, "shortened", lambda q: q)
    with pytest.raises(AssertionError):
        check_neighbours(private_mode(3))


@pytest.mark.parametrize("study", ["numbers", "every kind"])
def test_an_extreme_row_reaches_the_sensitivity_so_no_noise_is_wasted(study):
    mode = private_mode(3, **STUDIES[study])
    layout, width = (
        mode.script.mechanism.scaling.topics[0].sums([]),
        mode.script.mechanism.features.width,
    )
    hostile = Scale(layout.middle, layout.reach / 100), np.eye(width)
    tables = np.empty((0, width)), [layout.middle + layout.reach]
    found = moves(mode, *(exact_sums(mode, table, *hostile) for table in tables))
    assert all(0.97 < move <= 1 for move in found.values()), found


@pytest.mark.parametrize("study", ["numbers", "linear"])
def test_the_sums_are_the_same_however_a_table_is_cut_or_spilled(study, request):
    mode, random = private_mode(3, **STUDIES[study]), np.random.default_rng(0)
    rows = random.normal(size=(4_000, 3)).round(1)
    width = mode.script.mechanism.features.width
    issued = (
        Scale(random.normal(size=3), random.uniform(0.1, 2, 3)),
        random.normal(size=(width,) * 2),
    )
    whole = exact_sums(mode, rows, *issued)
    request.getfixturevalue("little_memory")
    table = table_of(np.array_split(random.permutation(rows), 9), mode.terms)
    assert len(table.parts) > 4
    for topic, sums in exact_sums(mode, table, *issued).items():
        assert np.array_equal(sums, whole[topic])


@pytest.mark.parametrize("width", [1, 7, 300])
def test_a_vector_is_the_same_alone_as_among_others(width):
    random = np.random.default_rng(width)
    layout = grams.GramSums(width, Bound(1, random.normal(size=(width, width))), is_shape=False)
    vectors = random.normal(size=(200, width)) * 10.0 ** random.uniform(-3, 4, (200, 1))
    together = layout.integers(vectors)
    assert np.array_equal(together, np.vstack([layout.integers(one[None]) for one in vectors]))
    assert (together == np.rint(together)).all()
    assert ((together.astype(int) ** 2).sum(axis=1) <= grams.LENGTH**2).all()


@pytest.mark.parametrize("study", ["numbers", "linear"])
def test_a_person_with_many_rows_moves_no_message_by_more_than_one_row_can(study):
    mode, random = private_mode(3, person="id", **STUDIES[study]), np.random.default_rng(1)
    issued = Scale(np.zeros(3), np.full(3, 0.01)), np.eye(mode.script.mechanism.features.width)
    frame = pl.DataFrame(random.normal(size=(300, 3)), schema=["x1", "x2", "x3"])
    frame = frame.with_columns(id=random.integers(0, 12, len(frame)))

    def sums(frame, terms=mode.terms):
        return exact_sums(mode, load([frame], terms, ReadOptions(), "a").table, *issued)

    for person in range(12):
        fewer = frame.filter(pl.col("id") != person)
        assert 0 < max(moves(mode, sums(fewer), sums(frame)).values()) <= 1
    by_row = dataclasses.replace(mode.terms, person=None)
    assert max(moves(mode, sums(fewer, by_row), sums(frame, by_row)).values()) > 2
