import json

import numpy as np
import pytest

from fedvol_core.errors import InputError
from fedvol_core.feasibility import check_study
from fedvol_core.terms import KEYS, parse_terms, simulated_terms, stored_terms, terms_from_json

NAMED = {"name": "s", "providers": ["a", "b"], "columns": ["year", "fuel"]}
BASE = NAMED | {"trust_coordinator": True}
PREDICTION = {"utility": "prediction", "target": "year"}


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
        ({"omega": True}, "omega must be a number"),
        ({"omega": float("nan")}, "omega must be a number"),
        ({"seed": 1.5}, "seed must be a whole number from 0 to 4,294,967,295"),
        ({"review": 1}, "review must be true or false"),
        ({"publish": "some"}, 'publish must be "all" or "own", not "some"'),
        ({"beta": [1]}, "two numbers"),
        ({"currency": "eur"}, "three capitals"),
        ({"components": 3}, "from 1 to 2,"),
        ({"columns": {"year", "fuel"}}, "a list of names"),
        ({"providers": "a"}, "a list of names"),
        ({"format": 1}, 'Unknown key "format"'),
        ({"alpha": 1}, "below 1"),
        ({"min_group": 0}, "whole number"),
        ({"utility": "vol"}, '"volume" or "per-dimension"'),
        ({"providers": ["a", "A"]}, "appears twice"),
        ({"providers": ["a", "b\x1b[2J"]}, "control character"),
        ({"providers": ["a", "Zo\udcc3\udcab"]}, "letters that the locale lacks"),
        ({"budget": "1.005"}, "two decimals"),
        ({"budget": "NaN"}, "two decimals"),
        ({"utility": "prediction"}, "go together"),
        ({"target": "price", "utility": "volume"}, "go together"),
        ({"target": "price", "floor": 0.5}, "floor does not apply"),
        ({"epsilon": 3}, "Keep one"),
        ({"max_influence": True}, "must be a number"),
        ({"retention_days": 0}, "must be a whole number"),
        ({"columns": []}, "no columns"),
    ],
)
def test_faulty_terms_are_refused_with_the_way_out(change, message):
    with pytest.raises(InputError, match=message):
        parse_terms(BASE | change)


def test_terms_are_stored_whole_with_their_format():
    stored = json.loads(parse_terms(BASE | PREDICTION).to_json())
    assert stored.keys() == {"format", *KEYS}
    assert (stored["format"], stored["model"], stored["review"]) == (2, "flexible", False)
    assert not stored_terms(stored).is_from_earlier_release


def test_a_new_default_changes_new_terms_and_no_stored_ones(monkeypatch):
    stored = parse_terms(BASE).to_json()
    monkeypatch.setattr(
        "fedvol_core.terms.parsing.todays_defaults", lambda *_: {"max_influence": 0.25}
    )
    assert parse_terms(BASE).max_influence == 0.25
    assert terms_from_json(stored).max_influence is None
    assert stored_terms(BASE).max_influence is None


def test_terms_with_no_format_mean_what_they_did_in_release_0_2():
    terms = stored_terms(NAMED | PREDICTION | {"epsilon": 1})
    assert (terms.model, terms.max_influence, terms.delta) == ("linear", 1, 1e-6)
    assert (terms.review, terms.retention_days, terms.judge) == (False, None, "peers")
    assert terms_from_json(terms.to_json()).is_from_earlier_release


def test_earlier_terms_start_a_study_only_once_they_are_read_as_new():
    earlier = stored_terms(BASE)
    with pytest.raises(InputError, match="Upgrade the operator's fedvol"):
        check_study(earlier)
    check_study(parse_terms(earlier.to_mapping()))


def test_regression_opens_in_earlier_terms_and_names_its_replacement_in_new_ones():
    settings = BASE | {"utility": "regression", "target": "year"}
    assert stored_terms(settings).utility == "regression"
    with pytest.raises(InputError, match='use "prediction"'):
        parse_terms(settings)


def test_terms_in_a_later_format_ask_for_an_upgrade():
    with pytest.raises(InputError, match="Upgrade fedvol"):
        stored_terms(BASE | {"format": 99, "new": "term"})


def test_numbers_may_be_numpy_scalars_or_have_an_exponent():
    given = {"omega": np.float32(0.5), "seed": np.int64(3), "max_evaluations": 1e6}
    stored = json.loads(parse_terms(BASE | given).to_json())
    assert [repr(stored[key]) for key in given] == ["0.5", "3", "1000000"]


def valuing(terms):
    return terms.utility, terms.max_influence, terms.floor, terms.merge_radius


PAPERS, BOUNDING = ("volume", None, 0, 0), ("per-dimension", 0.25, 0.5, 0)
MERGING = ("per-dimension", 0.25, 0.5, 0.4)


def test_a_study_that_sets_nothing_is_private_and_erased_after_90_days():
    terms = parse_terms(NAMED)
    assert (terms.epsilon, terms.delta, terms.retention_days, terms.review) == (3, 1e-6, 90, False)
    assert valuing(terms) == BOUNDING


def test_the_papers_value_is_the_default_only_without_noise_or_money():
    assert valuing(parse_terms(BASE)) == valuing(simulated_terms(NAMED)) == PAPERS
    assert valuing(simulated_terms(NAMED | {"epsilon": 1})) == BOUNDING
    assert valuing(parse_terms(NAMED | {"budget": 5})) == BOUNDING
    assert valuing(paid := parse_terms(BASE | {"budget": 5})) == MERGING and paid.review
    assert valuing(paid := simulated_terms(NAMED | {"budget": 5})) == MERGING and not paid.review


def test_a_target_means_prediction():
    for terms in (parse_terms(BASE | {"target": "y"}), simulated_terms(NAMED | {"target": "y"})):
        assert valuing(terms) == ("prediction", None, 0, 0)


def test_a_private_study_with_a_target_is_stored_as_it_was_meant():
    terms = parse_terms(NAMED | {"target": "y"})
    assert terms_from_json(terms.to_json()) == terms


def test_each_default_can_be_turned_off_and_stays_off_in_a_copy_of_the_terms():
    off = {"utility": "volume", "max_influence": False, "floor": 0, "merge_radius": 0}
    terms = parse_terms(BASE | off | {"budget": 5, "review": False, "retention_days": False})
    assert valuing(terms) == PAPERS and (terms.review, terms.retention_days) == (False, None)
    assert parse_terms(terms.to_mapping()) == terms_from_json(terms.to_json()) == terms


@pytest.mark.parametrize(
    "term",
    [
        {"merge_radius": 0.4},
        {"min_group": 50},
        {"match_cells": True},
        {"alpha": 0.1},
        {"max_influence": False},
        {
            "column": {
                "fuel": {"model": "a/b", "dimensions": 4, "fingerprint": "sha256:" + "0" * 64}
            }
        },
    ],
)
def test_what_only_a_trusted_study_can_meet_is_refused_with_that_advice(term):
    with pytest.raises(InputError, match="set trust_coordinator = true"):
        parse_terms(NAMED | term)


def test_earlier_terms_without_epsilon_are_trusted_with_no_floor_and_no_erasure():
    terms = stored_terms(NAMED | {"budget": 5})
    assert terms.trust_coordinator and valuing(terms) == PAPERS
    assert (terms.epsilon, terms.retention_days, terms.review) == (None, None, False)
    assert not stored_terms(NAMED | {"epsilon": 1, "min_group": 5}).trust_coordinator
