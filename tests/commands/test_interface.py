"""The Python interface explains itself to an editor."""

import inspect
from typing import Unpack, get_type_hints

import pytest

import fedvol
from fedvol.api.keywords import StudyKeywords, TermKeywords
from fedvol_core.terms import KEYS


def test_every_term_is_a_typed_keyword():
    assert set(StudyKeywords.__annotations__) == set(KEYS), "mend fedvol/api/keywords.py"


@pytest.mark.parametrize(
    ("function", "keywords"),
    [
        (fedvol.simulate, TermKeywords),
        (fedvol.Federation.create_study, StudyKeywords),
        (fedvol.Operator.create, StudyKeywords),
    ],
)
def test_functions_that_take_terms_declare_them(function, keywords):
    assert get_type_hints(function)["terms"] == Unpack[keywords]


def test_every_public_function_class_and_method_has_a_docstring():
    things = {name: getattr(fedvol, name) for name in fedvol.__all__}
    for owner in (fedvol.Operator, fedvol.Federation):
        methods = inspect.getmembers(owner, inspect.isfunction)
        things |= {f"{owner.__name__}.{n}": one for n, one in methods if not n.startswith("_")}
    assert [name for name, thing in things.items() if not thing.__doc__] == []
