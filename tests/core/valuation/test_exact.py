import itertools
import math

import numpy as np
import pytest

from fedvol_core.errors import InputError
from fedvol_core.games import shapley, value
from fedvol_core.games.semivalues import members_of
from fedvol_core.games.volume.game import VolumeGame
from fedvol_core.reference.pooled import pooled_shares
from fedvol_core.trusted.game.cube import Cube
from fedvol_core.utilities.cells import log_robust_volume
from tests.core.valuation.studies import (
    all_coalitions,
    copies,
    log_worths,
    study,
    unequal,
    with_target,
    worths,
)


def standardised(tables):
    distinct = np.vstack([np.unique(table, axis=0) for table in tables])
    return [(table - distinct.mean(axis=0)) / distinct.std(axis=0) for table in tables]


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"utility": "per-dimension"},
        {"value": "banzhaf"},
        {"value": "beta", "beta": [2.5, 1.5]},
        {"value": "leave-one-out"},
        {"alpha": 0.02},
        {"alpha": 0},
        {"components": 3},
        {"ridge": 0.1, "utility": "per-dimension"},
        {"match_cells": False},
    ],
    ids=str,
)
@pytest.mark.parametrize("columns", [6, 26])
def test_copies_in_unmixed_blocks_get_the_pooled_shares(settings, columns):
    tables = copies(5, columns)
    ledger = study(tables, min_group=1, **settings)
    valuation = value(ledger)
    assert valuation.shares == pytest.approx(pooled_shares(tables, ledger.terms), abs=1e-9)
    assert (valuation.method, valuation.approximate) == ("exact", False)
    assert not valuation.sampling_error.any()
    assert not valuation.approximation_error.any()


@pytest.mark.parametrize("alpha", [None, 0.5, 0.999])
@pytest.mark.parametrize("rows", [24, 400])
def test_every_coalition_has_its_own_robust_volume(alpha, rows):
    tables = copies(5, 2, rows)
    pool = study(tables, min_group=1, omega=1e-3, alpha=alpha)
    z, coalitions = standardised(tables), all_coalitions(5)[1:]
    plain = [
        log_robust_volume(np.vstack(list(itertools.compress(z, inside))), 1e-3, alpha)
        for inside in coalitions
    ]
    found = log_worths(pool, coalitions) + pool.game().log_robust_volume
    assert found == pytest.approx(plain, abs=2e-9)


def test_reported_volumes_are_in_standardised_units():
    tables = unequal(3, 6)
    valuation, z = value(study(tables)), standardised(tables)
    assert valuation.log_robust_volume == pytest.approx(log_robust_volume(np.vstack(z)))
    assert valuation.log_robust_volumes == pytest.approx([log_robust_volume(t) for t in z])


@pytest.fixture(scope="module")
def tangled():
    """Twelve providers with uneven cells and mixed blocks."""
    return study(unequal(12, 3, rows=150), omega=0.3)


@pytest.mark.parametrize("alpha", [None, 1e-5, 0.3])
@pytest.mark.parametrize("bits", [3, 9, 12])
def test_subset_transforms_agree_with_one_coalition_at_a_time(tangled, bits, alpha):
    game = tangled.with_terms(alpha=alpha).game()
    cube = Cube(game.shared, game._tallies, game.work)
    cube.bits = bits
    for start in range(0, 4096, 1536 if bits == 3 else 1 << max(bits, 11)):
        members = members_of(start, bits, 12)
        np.testing.assert_allclose(cube.grams(start), game.shared.grams(members), atol=1e-12)
        np.testing.assert_allclose(
            game.log_rho(cube.tallies(start, members)),
            game.log_rho(game.held(members)[1]),
            rtol=0,
            atol=1e-9,
        )


def test_many_overlapping_providers_get_the_shapley_value_of_their_game(tangled):
    valuation = value(tangled)
    assert set(valuation.shares_by_utility) == {"volume", "per-dimension"}
    for utility, shares in valuation.shares_by_utility.items():
        values = worths(tangled.with_terms(utility=utility), all_coalitions(12))
        assert shares == pytest.approx(shapley(values), abs=1e-9)


@pytest.mark.parametrize("alpha", [None, 0.01])
@pytest.mark.parametrize("columns", [2, 8])
def test_following_an_order_agrees_with_one_coalition_at_a_time(columns, alpha):
    game = study(unequal(300, columns, rows=20), alpha=alpha, omega=0.02).game()
    order, each = np.random.default_rng(0).permutation(300), np.eye(300)
    prefixes = 1.0 * (np.argsort(order)[:, None] <= np.arange(300))
    assert game.takes_steps
    assert game.walk(order[None])[0][:, 0] == pytest.approx(game.values(prefixes), rel=1e-9)
    assert game.log_alone == pytest.approx(game.logs(each), abs=1e-9)


def test_a_game_of_whole_matrices_is_that_of_tables_that_share_no_cell():
    pool = study(unequal(300, 4, rows=20), omega=1e-4, min_group=1)
    trusted, orders = pool.game(), np.random.default_rng(0).permutation(300)[None]
    cells = np.array([profile.cells for profile in pool.profiles], dtype=float)
    plain = VolumeGame(trusted.volumes, trusted.volumes.whitened(pool.grams()), cells)
    assert plain.takes_steps
    assert plain.walk(orders)[0] == pytest.approx(trusted.walk(orders)[0], rel=1e-9)
    assert plain.log_without() == pytest.approx(trusted.log_without(), abs=1e-9)


def test_shapley_is_the_mean_over_all_orders():
    values = np.r_[0, np.random.default_rng(0).random(31)]
    totals = np.zeros(5)
    for order in itertools.permutations(range(5)):
        totals[list(order)] += np.diff(values[np.cumsum(1 << np.array(order))], prepend=0)
    assert shapley(values) == pytest.approx(totals / math.factorial(5))
    with pytest.raises(InputError, match="2 \\*\\* M values"):
        shapley(values[1:])


@pytest.mark.parametrize("method", ["auto", "exact", "sampled"])
@pytest.mark.parametrize("kind", ["shapley", "banzhaf", "beta", "leave-one-out"])
def test_a_lone_provider_gets_everything(method, kind):
    assert value(study(unequal(1, 3), method=method, value=kind)).shares.tolist() == [1.0]


def test_values_that_sum_to_nothing_are_not_made_into_shares():
    with pytest.raises(InputError, match="can replace any one provider"):
        value(study(unequal(1, 3) * 3, value="leave-one-out", alpha=0))


def test_the_empty_coalition_is_worth_nothing_even_with_a_ridge():
    pool = study(unequal(2, 3), ridge=0.5)
    assert worths(pool, [[False, False], [True, True]]).tolist() == [0, 1]


@pytest.mark.parametrize("target", [False, True])
def test_leaving_a_feature_out_is_like_never_having_had_it(target):
    tables = with_target(unequal(3, 6))
    full, fewer = (
        {"utility": "prediction", "target": x, "min_group": 1} if target else {}
        for x in ("x7", "x6")
    )
    ledger = study(tables, omega=0.01, **full)
    expected = value(study([np.delete(t, 1, axis=1) for t in tables], omega=0.01, **fewer))
    assert value(ledger.without_features([1])).shares == pytest.approx(expected.shares, abs=1e-9)
