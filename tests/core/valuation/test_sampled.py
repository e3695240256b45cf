import math

import numpy as np
import pytest

from fedvol_core.errors import InputError
from fedvol_core.games import check_feasible, solving, value
from fedvol_core.games.game import Samples
from fedvol_core.games.sampling import FlipSampler, cross_fit
from fedvol_core.games.semivalues import semivalue_of
from fedvol_core.games.volume.orders import Orders
from fedvol_core.wording import words
from tests.core.valuation.studies import study, unequal, with_target, worths
from tests.support import trusted_terms


@pytest.fixture(scope="module")
def twelve():
    return study(unequal(12, 4), omega=0.3)


@pytest.fixture(scope="module")
def forty():
    return study(unequal(40, 5))


@pytest.mark.parametrize("kind", ["shapley", "banzhaf", "beta"])
@pytest.mark.parametrize("utility", ["volume", "per-dimension"])
def test_intervals_cover_the_exact_shares_about_as_often_as_they_claim(twelve, utility, kind):
    ledger = twelve.with_terms(utility=utility, value=kind)
    exact = value(ledger).shares
    runs = [
        value(ledger.with_terms(method="sampled", max_evaluations=1000, seed=seed))
        for seed in range(12)
    ]
    misses = np.abs([run.shares - exact for run in runs])
    errors = np.array([run.sampling_error for run in runs])
    assert np.mean(misses <= errors) >= 0.9
    assert np.mean(misses <= errors / 4) <= 0.7
    assert [run.shares.sum() for run in runs] == pytest.approx([1] * 12)
    assert all(run.method == "sampled" and run.evaluations <= 1000 for run in runs)


@pytest.fixture(scope="module")
def giants():
    """Three equal giants, then 77 equal dwarfs."""
    rng = np.random.default_rng(0)
    tables = [rng.normal(size=(2500, 16))] * 3 + [rng.normal(size=(40, 16))] * 77
    return study(tables, match_cells=False, value="beta", beta=[16, 1])


def shares_of_giants(ledger):
    """Exact, since a coalition's worth depends only on its numbers of giants and dwarfs."""
    coalitions = [np.r_[np.arange(3) < g, np.arange(77) < d] for g in range(4) for d in range(78)]
    worth = worths(ledger, coalitions).reshape(4, 78)
    weights, values = np.exp(semivalue_of(ledger.terms).log_weights(80)), []
    for axis in (0, 1):
        added = np.diff(worth, axis=axis)
        others = np.subtract(added.shape, 1)
        values.append(
            sum(
                weights[g + d] * math.comb(others[0], g) * float(math.comb(others[1], d)) * amount
                for (g, d), amount in np.ndenumerate(added)
            )
        )
    values = np.repeat(values, [3, 77])
    return values / values.sum()


def test_intervals_hold_when_rare_orders_of_a_few_giants_carry_the_value(giants):
    runs = [value(giants.with_terms(max_evaluations=8000, seed=seed)) for seed in range(6)]
    misses = np.abs([run.shares for run in runs] - shares_of_giants(giants))
    ratios = misses / [run.sampling_error for run in runs]
    assert np.mean(ratios <= 1) >= 0.9
    assert ratios.max() < 3


def test_weights_undo_the_tilt_of_orders(giants):
    source = Orders(giants.game().portions, worths(giants, 1 - np.eye(80)))
    orders, weights = source.draw(np.random.default_rng(0), 40_000)
    places = np.argsort(orders, axis=1)[:, :3]
    at_one_end = (places < 10).all(axis=1) | (places >= 70).all(axis=1)
    chance = 2 * math.comb(10, 3) / math.comb(80, 3)
    assert at_one_end.mean() > 20 * chance
    assert np.mean(at_one_end * weights) == pytest.approx(chance, rel=0.1)
    assert weights.mean() == pytest.approx(1, abs=0.02)


def test_a_share_that_is_negative_within_its_error_is_not_blamed_on_the_rows():
    tables = with_target(unequal(60, 2, rows=10))
    valuation = value(
        study(
            tables,
            min_group=1,
            utility="prediction",
            target="x3",
            judge="site-0",
            max_evaluations=1600,
        )
    )
    doubtful = (valuation.shares < 0) & (valuation.shares > -valuation.sampling_error)
    assert doubtful.any()
    for provider in np.flatnonzero(doubtful):
        assert "may well be positive" in words(valuation.flags[provider][-1])


def test_controls_beat_plain_orders_tenfold():
    ledger = study(unequal(12, 6))
    exact, rng = value(ledger).shares, np.random.default_rng(0)
    plain = np.zeros(12)
    for _ in range(83):
        order = rng.permutation(12)
        prefixes = np.argsort(order) <= np.arange(12)[:, None]
        plain[order] += np.diff(worths(ledger, prefixes), prepend=0) / 83
    ours = value(ledger.with_terms(method="sampled", max_evaluations=1000)).shares
    assert 10 * np.linalg.norm(ours - exact) < np.linalg.norm(plain - exact)


@pytest.mark.parametrize("providers", [2, 3, 4])
def test_sampling_a_few_providers_stays_within_its_error(providers):
    ledger = study(unequal(providers, 5))
    sampled = value(ledger.with_terms(method="sampled"))
    assert (
        np.abs(sampled.shares - value(ledger).shares) <= 2 * sampled.sampling_error + 1e-9
    ).all()


def test_controls_that_are_only_rounding_correct_nothing():
    """As with two providers, where an order and its reverse are all the orders there are."""
    wobble = 1 + 2.0**-52 * np.random.default_rng(0).integers(2, size=(16, 1, 1))
    samples = wobble * [[0.1, 0.9]]
    corrected, _, _ = cross_fit([Samples(samples, wobble * [[1e-17, -2e-17]], np.ones(16))])
    assert corrected == pytest.approx(samples, abs=1e-12)


def test_a_seed_repeats_its_shares(forty):
    first, again, other = (value(forty.with_terms(seed=seed)).shares for seed in (1, 1, 2))
    assert first.tolist() == again.tolist() != other.tolist()


def test_sampling_goes_on_until_the_tolerance_is_met(forty):
    rough = value(forty)
    tolerance = rough.sampling_error.max() / 3
    fine = value(forty.with_terms(tolerance=tolerance))
    assert fine.sampling_error.max() <= tolerance
    assert fine.evaluations > 4 * rough.evaluations
    assert not any("stopped" in words(note) for note in fine.warnings)


def test_stopping_short_of_the_tolerance_is_warned_of(forty):
    valuation = value(forty.with_terms(tolerance=1e-9, max_evaluations=20_000))
    assert 19_900 < valuation.evaluations <= 20_000
    assert any("Sampling stopped" in words(note) for note in valuation.warnings)


def test_auto_is_exact_only_where_that_is_affordable(twelve, forty):
    assert (value(twelve).method, value(twelve).evaluations) == ("exact", 4096)
    assert value(twelve.with_terms(max_evaluations=4095)).method == "sampled"
    assert value(forty).method == "sampled"


def test_leave_one_out_never_samples(forty):
    valuation = value(forty.with_terms(value="leave-one-out", method="sampled"))
    lost = 1 - worths(forty, ~np.eye(40, dtype=bool))
    assert (valuation.method, valuation.evaluations) == ("exact", 41)
    assert valuation.shares == pytest.approx(lost / lost.sum())


def terms(providers, columns=8, **settings):
    names = {
        "providers": [f"p{n}" for n in range(providers)],
        "columns": [f"x{n}" for n in range(columns)],
    }
    return trusted_terms({"name": "test"} | names | settings)


@pytest.mark.parametrize(
    ("refused", "words"),
    [
        (terms(40, method="exact"), "the limit is 24 hours"),
        (terms(5000, method="exact"), "takes years"),
        (terms(30, 384, method="exact"), "the limit is 24 hours"),
        (terms(10, method="exact", max_evaluations=1000), "at least 1,024"),
        (terms(100, max_evaluations=1000), "at least 2,577"),
        (terms(100, value="leave-one-out", max_evaluations=100), "at least 101"),
    ],
)
def test_terms_out_of_reach_are_refused_before_any_data(refused, words):
    with pytest.raises(InputError, match=words):
        check_feasible(refused)


def test_the_fewest_evaluations_that_are_accepted_are_enough(forty):
    check_feasible(terms(40, max_evaluations=1017))
    assert value(forty.with_terms(max_evaluations=1017)).evaluations == 1017
    with pytest.raises(InputError, match="at least 1,017"):
        value(forty.with_terms(max_evaluations=1016))


def test_auto_walks_every_coalition_after_all_if_sampling_would_take_longer(monkeypatch):
    monkeypatch.setattr(solving, "EXACT_PART", 0.0)
    pool = study(unequal(17, 3), omega=1e-4)
    assert value(pool.with_terms(tolerance=0.01)).method == "sampled"
    assert value(pool.with_terms(tolerance=1e-8)).method == "exact"


@pytest.mark.parametrize("kind", ["shapley", "banzhaf", "beta"])
@pytest.mark.parametrize("judge", ["peers", "site-0"])
def test_the_sampler_for_any_game_is_unbiased(kind, judge):
    tables = with_target(unequal(5, 2))
    pool = study(tables, utility="prediction", target="x3", judge=judge, model="linear", value=kind)
    game = pool.game()
    drawn = FlipSampler(game, semivalue_of(pool.terms)).draw(np.random.default_rng(0), 2000).values
    miss = np.abs(drawn.mean(axis=0) - solving.solve(game, pool.terms).values)
    assert (miss <= 4 * drawn.std(axis=0) / math.sqrt(len(drawn)) + 1e-12).all()
