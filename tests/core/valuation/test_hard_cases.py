import numpy as np
import pytest
from numpy.random import default_rng

from fedvol_core.errors import InputError
from fedvol_core.games import value
from fedvol_core.reference.pooled import pooled_shares
from fedvol_core.results.result import Flag
from fedvol_core.wording import words
from tests.core.valuation.studies import study, unequal, worths
from tests.faults.world import overlapping
from tests.support import ledger_of


def valued(tables, **settings):
    return value(study(tables, **{"min_group": 1} | settings))


def warning(valuation, phrase):
    (found,) = [text for text in map(words, valuation.warnings) if phrase in text]
    assert "site-" not in found
    return found


def codes(valuation):
    return [[flag.code for flag in flags] for flags in valuation.flags]


@pytest.fixture
def abc():
    rng = default_rng(0)
    return [rng.normal(size=(rows, 3)) for rows in (300, 100, 50)]


@pytest.fixture
def answers(expected):
    return [case["shares"] for case in expected["generated"]["cases"]]


@pytest.mark.parametrize("change", [lambda t: t, lambda t: t + 1e9, lambda t: t * 1e-30])
def test_units_and_origin_do_not_move_shares(abc, answers, change):
    valuation = valued(map(change, abc))
    assert valuation.shares == pytest.approx(answers[0], abs=1e-4)
    assert codes(valuation) == [[], [], []]


def test_a_constant_column_is_dropped_with_a_warning(abc):
    tables = [np.c_[t, np.full(len(t), 0.1)] for t in abc]
    tables[1][:, 3] = np.float32(0.1)
    valuation = valued(tables)
    assert valuation.dimension == 3
    assert valuation.shares == pytest.approx(valued(abc).shares, abs=1e-12)
    assert '"x4"' in warning(valuation, "constant")


def test_tables_that_are_wholly_constant_are_refused():
    with pytest.raises(InputError, match="every column is constant"):
        valued([np.ones((30, 2)), np.ones((40, 2))])


def test_collinear_columns_lose_a_dimension_and_are_named(abc, answers):
    tables = [np.c_[t, t[:, 0] + t[:, 1]] for t in abc]
    tables[2][0, 3] += 0.01
    valuation = valued(tables)
    assert valuation.dimension == 3
    assert valuation.shares == pytest.approx(answers[3], abs=1e-5)
    assert '"x1", "x2" and "x4" are collinear' in warning(valuation, "collinear")


def test_coarser_rounding_that_earns_a_share_is_warned_of(answers):
    p = default_rng(0).dirichlet([5] * 4, 900) * 100
    tables = [p[:300].round(1), p[300:600].round(1), p[600:].round()]
    valuation = valued(tables)
    assert valuation.shares == pytest.approx(answers[4], abs=1e-3)
    assert "only 3 leading directions" in warning(valuation, "nearly collinear")
    assert valued(tables, components=3).shares == pytest.approx([1 / 3] * 3, abs=0.03)


def test_near_collinearity_that_moves_no_share_is_not_warned_of():
    p = (default_rng(0).dirichlet([5] * 4, 3000) * 100).round(1)
    valuation = valued(np.split(p, 3))
    assert valuation.dimension == 4
    assert not any("collinear" in words(note) for note in valuation.warnings)


def test_providers_with_no_spread_in_a_column_still_have_a_volume(abc, answers):
    tables = [np.c_[t, np.zeros(len(t))] for t in abc]
    tables[2][0, 3] = 1
    valuation = valued(tables)
    assert valuation.shares == pytest.approx(answers[5], abs=1e-5)
    assert np.isfinite(valuation.log_robust_volumes).all()


def test_a_provider_worth_nothing_alone_is_flagged_with_the_columns(abc):
    abc[1][:, 2] = abc[1][:, 0]
    tables = [np.vstack([t, -t]) for t in abc]
    valuation = valued(tables)
    assert codes(valuation) == [[], ["worth-zero-alone"], []]
    assert Flag.of(valuation.flags[1][0]).facts == {
        "columns": ["x1", "x3"],
        "dimensions_spanned": 2,
        "dimension": 3,
        "too_few_cells": False,
    }
    assert valuation.log_robust_volumes[1] == -np.inf
    assert valuation.shares[1] > 0.05
    assert codes(valued(tables, ridge=0.01)) == [[], [], []]


@pytest.mark.parametrize("columns", [3, 30])
@pytest.mark.parametrize(("eigenvalue", "worthy"), [(0.5e-9, False), (1.5e-9, True)])
def test_the_least_eigenvalue_decides_whether_a_coalition_is_worth_nothing(
    columns, eigenvalue, worthy
):
    axes = np.vstack([np.eye(columns), -np.eye(columns)])
    thin = axes * 0.5
    thin[:, 0] = axes[:, 0] * np.sqrt(eigenvalue)
    pool = study([axes, thin], min_group=1, omega=1e-4)
    assert (worths(pool, [[False, True]])[0] > 0) == worthy


def test_a_provider_with_fewer_rows_than_columns_still_earns(abc, answers):
    valuation = valued([*abc[:2], abc[2][:2]])
    assert valuation.shares == pytest.approx(answers[6], abs=1e-5)
    assert valuation.log_robust_volumes[2] == -np.inf
    assert codes(valuation) == [[], [], ["worth-zero-alone"]]


def test_a_float32_copy_splits_one_share(abc, answers):
    x = np.c_[np.tile([0.1, 0.2, 0.3], 100), abc[0][:, :2]]
    tables = [x, x.astype("f4"), np.c_[x[:, 0], default_rng(1).normal(size=(300, 2))]]
    assert valued(tables).shares == pytest.approx(answers[7], abs=1e-4)


def test_a_fixed_alpha_that_drowns_the_volume_is_warned_of(abc):
    assert "(0.1)" in warning(valued(abc, alpha=0.1), "so much weight")
    assert not any("so much weight" in words(note) for note in valued(abc, alpha=0.001).warnings)


def test_utilities_that_disagree_are_warned_of():
    rng = default_rng(0)
    valuation = valued([rng.normal(size=(rows, 128)) for rows in (9000, 900, 300)])
    assert valuation.shares == pytest.approx([0.36, 0.36, 0.29], abs=0.02)
    assert valuation.shares_by_utility["per-dimension"] == pytest.approx(
        [0.89, 0.09, 0.03], abs=0.01
    )
    assert "per dimension" in warning(valuation, "differ by more than 0.05")
    assert valued(unequal(3, 2), omega=1e-4).warnings == []


def test_a_negative_share_is_reported_signed():
    corners = np.array([[1, 1], [1, -1], [-1, 1], [-1, -1.0]])
    valuation = valued([corners, corners * 0.9, corners * 0.05], omega=2)
    assert valuation.shares[2] < -0.01
    assert valuation.shares.sum() == pytest.approx(1)
    assert codes(valuation) == [[], [], ["negative-share"]]
    assert "no payout is below 0" in warning(valuation, "negative")


def test_shares_that_the_blocks_leave_rough_are_warned_of():
    assert "over 25%" in warning(value(study(unequal(10, 1))), "these shares are rough")
    close = value(study(unequal(3, 3, rows=400)))
    assert close.approximate
    assert not any("rough" in words(note) for note in close.warnings)


def test_values_that_cancel_are_warned_of_and_their_errors_grow_with_the_shares():
    ledger = study(unequal(10, 3), omega=5, min_group=1, value="banzhaf", utility="per-dimension")
    valuation = value(ledger)
    assert "Shapley" in warning(valuation, "mostly cancel")
    assert valuation.approximation_error.max() > 1


def test_leave_one_out_among_providers_that_replace_each_other_is_warned_of():
    table = default_rng(0).normal(size=(50, 2))
    valuation = valued([table, table, np.r_[table, table[:, ::-1][:1] / 9]], value="leave-one-out")
    assert valuation.shares[2] > 0.99
    assert "Shapley" in warning(valuation, "adds last")


@pytest.mark.filterwarnings("error")
def test_pooled_values_that_sum_to_nothing_give_no_shares():
    tables = [default_rng(0).normal(size=(50, 2))] * 3
    with pytest.raises(InputError, match="anything positive"):
        pooled_shares(tables, study(tables, value="leave-one-out", alpha=0).terms)


@pytest.mark.filterwarnings("error")
def test_errors_stay_finite_where_every_cell_is_shared():
    ledger = study(unequal(4, 1), omega=100, min_group=1, value="leave-one-out")
    valuation = value(ledger)
    assert (valuation.approximation_error > 0).all()
    assert (valuation.approximation_error <= np.abs(valuation.shares).sum()).all()


def test_a_volume_too_large_for_a_float_still_gives_shares():
    valuation = valued(np.split(default_rng(0).normal(size=(3000, 200)), 3))
    assert valuation.log_robust_volume > np.log(np.finfo(float).max)
    assert valuation.shares == pytest.approx([1 / 3] * 3)


def test_blocks_that_mix_their_sets_alike_give_the_same_shares_under_every_secret():
    tables = overlapping(328, 370, seed=2628034903, columns=3)
    for rows in tables.values():
        rows[:, 2] += rows[:, 0] + rows[:, 1]
    ledgers = [ledger_of(tables, budget="1000") for _ in range(8)]
    assert ledgers[0].blocks.part_cells.tolist() == [13, 143, 14, 154]  # one in twelve is shared
    assert np.ptp([value(ledger).shares[0] for ledger in ledgers]) < 1e-9
