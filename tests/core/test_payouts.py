"""How a budget is split: sizes, the two fixed parts, and how far pay follows a measured value."""

from dataclasses import astuple, replace
from decimal import Decimal

import numpy as np
import pytest

from benchmarks.payouts.studies import moved, paid, pool_of, predicting
from benchmarks.prediction.cheating import flipped
from fedvol_core.errors import InputError
from fedvol_core.games import value
from fedvol_core.results.conclusion import conclude
from fedvol_core.results.sizes import sizes_of
from fedvol_core.results.steadying import Steadying
from fedvol_core.terms import parse_terms
from tests.support import gaussian_tables, ledger_of

MODES = pytest.mark.parametrize("is_private", [False, True])


def patients(random, strength=1.5, **sizes):
    """Three measurements and an outcome that depends on two of them."""
    tables = {}
    for name, size in sizes.items():
        x = random.normal(size=(size, 3))
        tables[name] = np.c_[x, strength * (x[:, 0] - x[:, 1]) > random.logistic(size=size)]
    return tables


def result_of(pool):
    return conclude(pool, value(pool), pool.names)


def test_a_budget_alone_brings_the_protections():
    written = {"name": "s", "columns": ["a", "b"], "budget": "10"}
    for terms in map(parse_terms, (written, written | {"trust_coordinator": True})):
        assert (terms.utility, terms.max_influence, terms.floor) == ("per-dimension", 0.25, 0.5)
        assert terms.review
        assert terms.merge_radius == 0.4 * terms.trust_coordinator


def test_the_fixed_parts_cannot_exceed_the_budget():
    written = {"name": "s", "columns": ["a"], "equal_part": 0.7}
    assert parse_terms(written | {"rows_part": 0.3}).value_part == 0
    with pytest.raises(InputError, match="more than the whole budget"):
        parse_terms(written | {"rows_part": 0.31})


def test_a_payout_is_a_base_a_rate_for_each_row_and_its_share_of_the_rest():
    pool = ledger_of(gaussian_tables(100, 300, 600), budget=1000, equal_part=0.3, rows_part=0.5)
    result = result_of(pool)
    for entry in result.providers:
        due = (100, entry.rows / result.rows * 500, entry.share * 200)
        assert [*map(float, astuple(entry.payout_parts))] == pytest.approx(due, abs=0.021)
        assert sum(astuple(entry.payout_parts)) == entry.payout
    assert sum(entry.payout for entry in result.providers) == Decimal(1000)
    assert result.measured_part == pytest.approx(0.2)


@MODES
def test_copies_do_not_raise_a_size(is_private):
    tables = patients(random := np.random.default_rng(0), a=400, b=400, c=900)
    for padded in (np.tile(tables["a"], (10, 1)), np.resize(tables["a"], (600, 4))):
        sizes = sizes_of(predicting(tables | {"a": padded}, is_private, False, random))
        assert sizes == pytest.approx([400, 400, 900], abs=15 if is_private else 0)


@MODES
@pytest.mark.parametrize("kind", ["boolean", "number"])
@pytest.mark.parametrize("rate", [0.5, 0.2])
def test_natural_repeats_of_four_flags_count(is_private, kind, rate):
    random, rows = np.random.default_rng(0), {"a": 100, "b": 5000, "c": 5000}
    tables = {name: 1.0 * (random.random((n, 4)) < rate) for name, n in rows.items()}
    column = {f"x{n}": {"kind": kind} for n in range(1, 5)}
    pool = pool_of(tables, is_private, random, target="x4", column=column)
    assert sizes_of(pool) == pytest.approx([*rows.values()], abs=15 if is_private else 0)


def test_small_tables_pay_moves_far_less_than_their_shares():
    moves = []
    for seed in range(4):
        random, sizes = np.random.default_rng(seed), {"a": 90, "b": 150, "c": 300, "judge": 150}
        (one, first), (other, second) = (
            paid(predicting(patients(random, 0.5, **sizes), False, True, random)) for _ in "12"
        )
        moves.append([moved(one, other), moved(first.paid, second.paid)])
        assert min(first.paid.min(), second.paid.min()) > 0.2 / 3
    by_share, by_pay = np.mean(moves, axis=0)
    assert by_pay < 0.6 * by_share


@MODES
@pytest.mark.parametrize("named", [False, True])
def test_flipping_outcomes_costs_a_third_of_the_pay(is_private, named):
    random = np.random.default_rng(0)
    tables = patients(random, **dict.fromkeys(["a", "b", "c", "d", "judge"], 1200))
    wrong = tables | {"a": flipped(tables["a"], random)}
    honest, cheating = (paid(predicting(t, is_private, named, random))[1] for t in (tables, wrong))
    assert cheating.paid[0] < 2 / 3 * honest.paid[0]
    assert cheating.measured_part > 5 * honest.measured_part
    assert cheating.paid.sum() == pytest.approx(1)


def test_where_nothing_can_be_predicted_pay_goes_by_size_alone():
    tables = patients(random := np.random.default_rng(0), 0, a=100, b=1600, judge=200)
    split = paid(predicting(tables, False, True, random))[1]
    assert split.paid == pytest.approx([1 / 9, 8 / 9])
    assert split.measured_part == 0


@pytest.mark.parametrize(
    ("values", "shares"),
    [
        ([[0.5, 0.3, -0.1]], [5 / 8, 3 / 8, 0]),
        ([[0, 0.3, 0.1], [0.2, 0, -0.1], [0.1, 0.1, 0]], [1.5 / 3, 1.25 / 3, 0.25 / 3]),
    ],
)
def test_values_that_are_beyond_doubt_are_paid_as_they_are(values, shares):
    values = np.array(values)
    draws = values + np.random.default_rng(0).normal(0, 1e-6, (8, *values.shape))
    rule = Steadying(np.array([100.0, 5000, 900]), np.zeros(3, bool), draws)
    assert rule.by_size + rule.moves(values) == pytest.approx(shares, abs=1e-4)


@pytest.mark.parametrize("flagged", [[3], [0, 3], [0, 1, 2, 3]])
def test_a_flagged_table_gets_no_more_than_its_share_however_uncertain_that_is(flagged):
    values = np.array([[0.35, 0.3, 0.3, 0.05]])
    draws = values + np.random.default_rng(0).normal(0, 0.15, (32, 1, 4))
    rules = [Steadying(np.ones(4), np.isin(range(4), which), draws) for which in ([], flagged)]
    free, held = (rule.by_size + rule.moves(values) for rule in rules)
    assert free[3] > 0.1
    assert (held[3], held.sum()) == pytest.approx((0.05, 1))


def test_terms_that_an_earlier_release_stored_still_pay_by_the_shares():
    tables = patients(random := np.random.default_rng(0), a=100, b=150, c=300)
    pool = predicting(tables, False, False, random)
    for terms, by_shares in ((pool.terms, False), (replace(pool.terms, format=1), True)):
        entries = result_of(replace(pool, terms=terms)).providers
        assert all(one.paid_share == pytest.approx(one.share) for one in entries) == by_shares
