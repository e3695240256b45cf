"""The floor keeps a direction that is empty, or that one table owns, from deciding the shares."""

import numpy as np
import pytest

from fedvol_core.games import value
from fedvol_core.reference.pooled import pooled_shares
from tests.core.valuation.studies import study, unequal


@pytest.mark.parametrize("utility", ["volume", "per-dimension"])
@pytest.mark.parametrize(
    "more", [{}, {"max_influence": 0.25}, {"max_influence": 1, "components": 3, "ridge": 0.1}]
)
def test_shares_under_a_floor_are_those_of_the_pooled_rows(utility, more):
    thin, *others = unequal(4, 5)
    tables = [np.c_[table, table.sum(axis=1)] for table in (thin * [1, 1, 1, 0.1, 0.1], *others)]
    pool = study(tables, utility=utility, floor=0.5, **more)
    shares = value(pool).shares
    assert shares == pytest.approx(pooled_shares(tables, pool.terms), abs=1e-9)
    assert np.abs(shares - value(pool.with_terms(floor=0)).shares).max() > 1e-3


def test_the_floor_adds_a_part_of_the_mean_whitened_eigenvalue_to_each():
    pool = study(unequal(3, 4), utility="volume", floor=0.5, max_influence=0.25, alpha=0)
    white = pool.whitening.T @ pool.grams() @ pool.whitening
    spreads = np.linalg.eigvalsh([*white, white.sum(axis=0)])
    volumes = np.sqrt((spreads + 0.5 * spreads.mean(axis=1, keepdims=True)).prod(axis=1))
    assert np.exp(pool.game().log_worth(np.eye(3))) == pytest.approx(volumes[:3] / volumes[3])
