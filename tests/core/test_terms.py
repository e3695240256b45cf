import pytest

from fedvol_core.errors import InputError
from fedvol_core.terms import parse_terms, terms_from_json

BASE = {"name": "s", "providers": ["a", "b"], "columns": ["year", "fuel"]}


def test_terms_survive_the_trip_through_json():
    terms = parse_terms(
        BASE
        | {"budget": "10.5", "deadline": "2030-06-30", "alpha": 0.01, "publish": "all"}
        | {"column": {"fuel": {"categories": ["a", "b", "c"]}, "year": {"min": 1995}}}
    )
    assert terms_from_json(terms.to_json()) == terms
    assert len(terms.features) == 3


def test_the_default_min_group_grows_with_the_features():
    assert parse_terms(BASE).min_group == 20
    assert parse_terms(BASE | {"columns": [f"c{i}" for i in range(64)]}).min_group == 128


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"omgea": 0.1}, 'Did you mean "omega"'),
        ({"column": {"yaer": {}}}, 'Did you mean "year"'),
        ({"column": {"year": {"mni": 1}}}, 'Unknown key "mni"'),
        ({"omega": 0}, "omega must be a number from"),
        ({"omega": "0.1"}, "omega must be a number"),
        ({"alpha": 1}, "below 1"),
        ({"min_group": 0}, "whole number"),
        ({"utility": "vol"}, '"volume" or "per-dimension"'),
        ({"providers": ["a", "A"]}, "appears twice"),
        ({"providers": ["a", "b\x1b[2J"]}, "control character"),
        ({"budget": "1.005"}, "two decimals"),
        ({"budget": "NaN"}, "two decimals"),
        ({"target": "price"}, "go together"),
        ({"columns": []}, "no columns"),
    ],
)
def test_faulty_terms_are_refused_with_the_way_out(change, message):
    with pytest.raises(InputError, match=message):
        parse_terms(BASE | change)


def test_terms_that_set_nothing_new_have_only_the_keys_that_the_first_release_knew():
    assert " ".join(parse_terms({"name": "test", "columns": ["x"]}).to_mapping()) == (
        "name providers columns target names missing max_dropped omega alpha merge_radius "
        "min_group match_cells utility components ridge value beta method tolerance "
        "max_evaluations seed publish budget deadline column"
    )
