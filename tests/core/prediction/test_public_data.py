"""Small versions of the benchmarks behind docs/evaluation/prediction.md."""

from functools import partial
from itertools import islice

import numpy as np
import pytest

from benchmarks.prediction import (
    agreement,
    buyers,
    cheating,
    discrete,
    errors,
    prices,
    retraining,
    speed,
)
from benchmarks.prediction.data import split

pytestmark = pytest.mark.usefixtures("data")


@pytest.fixture(autouse=True)
def small_models_and_nothing_cached(monkeypatch, tmp_path):
    monkeypatch.setattr(retraining, "CACHE", tmp_path)
    monkeypatch.setattr(retraining, "TREES", 20)


def test_a_named_judge_follows_retraining_more_closely_than_counting_rows():
    one = split("stroke", seed=0, most=8000)
    truth = agreement.truth(one)
    rank, money = agreement.agreement(agreement.METHODS["Named judge"](one), truth)
    rank_by_rows, money_by_rows = agreement.agreement(agreement.by_rows(one), truth)
    assert rank >= 0.78 > rank_by_rows
    assert money <= 0.09 < money_by_rows


def test_buyers_with_200_rows_pick_a_good_pair():
    _, sellers, buying = next(buyers.markets(seed=0))
    by_prediction, by_volume, _ = buyers.places(sellers, buying).mean(axis=0)
    assert by_prediction <= 6 < by_volume


def test_the_recommended_sets_cost_less_and_lose_under_a_point():
    found = prices.measure(prices.STUDIES["Trusted"], islice(prices.buyers(seed=0), 8))
    dear, cheap, best, recommended = found.mean(axis=0)
    assert cheap < dear
    assert best - recommended < 0.01


def test_made_up_rows_gain_at_most_a_tenth():
    tables = partial(cheating.equal, "weather", most=5000)
    assert max(cheating.gains(tables, [*cheating.HARMLESS], range(2)).values()) <= 0.1


def test_a_second_name_still_pays_among_peers():
    tables = partial(cheating.equal, "stroke", most=5000)
    assert min(cheating.gains(tables, ["Two names", "A puppet judge"], range(1)).values()) > 0.1


@pytest.mark.parametrize("named", [True, False])
def test_flipped_outcomes_at_a_real_site_lose_a_third_and_are_flagged(named):
    site = partial(cheating.site_of_1200, "stroke", named)
    gain, flagged, _ = cheating.flipping(site, range(2))
    assert gain <= -1 / 3
    assert flagged == 1


@pytest.mark.parametrize("named", [True, False])
def test_on_discrete_columns_the_shares_are_those_of_a_fit_to_the_pooled_rows(named):
    assert discrete.distance("`ste` and four flags", named) <= 0.01


def test_the_data_error_covers_most_shares_from_other_samples():
    covered = np.mean([errors.data_cover("stroke", named, range(4)) for named in (True, False)])
    assert 0.85 <= covered <= 0.99


def test_the_timed_study_has_the_whole_model_and_values_every_coalition():
    found, _ = speed.many(5, named=True)
    assert (found.method, found.evaluations, found.dimension) == ("exact", 32, 7 * 6 + 21)
