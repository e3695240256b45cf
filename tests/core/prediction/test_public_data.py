"""Small versions of the benchmarks behind docs/evaluation/prediction.md."""

from functools import partial
from itertools import islice

import numpy as np
import pytest

from benchmarks.prediction import agreement, buyers, cheating, errors, retraining
from benchmarks.prediction.data import split

pytestmark = pytest.mark.usefixtures("data")


@pytest.fixture(autouse=True)
def nothing_cached(monkeypatch, tmp_path):
    monkeypatch.setattr(retraining, "CACHE", tmp_path)


def test_a_named_judge_follows_retraining_more_closely_than_counting_rows(monkeypatch):
    monkeypatch.setattr(retraining, "TREES", 20)
    one = split("stroke", seed=0, most=8000)
    truth = agreement.truth(one)
    rank, money = agreement.agreement(agreement.METHODS["Named judge"](one), truth)
    rank_by_rows, money_by_rows = agreement.agreement(agreement.by_rows(one), truth)
    assert rank >= 0.78 > rank_by_rows
    assert money < money_by_rows


def test_buyers_with_200_rows_pick_a_good_pair():
    weather = islice(buyers.markets(seed=0), 2)
    places = np.vstack([buyers.places(sellers, buying) for _, sellers, buying in weather])
    by_prediction, by_volume, _ = places.mean(axis=0)
    assert by_prediction <= 6 < by_volume


def test_made_up_rows_gain_at_most_a_tenth():
    tables = partial(cheating.equal, "weather", most=5000)
    assert max(cheating.gains(tables, [*cheating.HARMLESS], range(2)).values()) <= 0.1


@pytest.mark.parametrize("size", [1, 2])
def test_flipped_outcomes_lose_half_the_share_and_are_flagged(size):
    gain, flagged, false_alarms = cheating.flipping(
        partial(cheating.equal, "stroke", size=size), range(2)
    )
    assert gain <= -0.5
    assert (flagged, false_alarms) == (1, 0)


def test_the_data_error_covers_most_shares_from_other_samples():
    covered = np.mean([errors.data_cover("stroke", named, range(4))[0] for named in (True, False)])
    assert 0.85 <= covered <= 0.99
