"""Overlap and refusals in a private study of variety, as its users meet them."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import fedvol
from benchmarks.payouts.studies import pool_of
from benchmarks.privacy import Study
from fedvol.render.report import render
from fedvol_client.private.sums import TableSums
from fedvol_core.errors import InputError
from fedvol_core.feasibility import check_study
from fedvol_core.terms import parse_terms
from tests.privacy.parts import fixed_noise
from tests.support import gaussian_tables

YES_OR_NO = {"kind": "boolean"}


@pytest.fixture(scope="module")
def tables():
    own = gaussian_tables(6_000, 6_000, columns=5)
    return own | {"reseller": own["a"]}


@pytest.fixture(scope="module")
def result(tables):
    with fixed_noise():
        return fedvol.simulate(tables, epsilon=3, check=True)


def test_a_reseller_splits_the_share_of_its_source_and_both_are_flagged(result):
    assert result.pooled_shares == pytest.approx({"a": 0.25, "b": 0.5, "reseller": 0.25}, abs=0.01)
    assert result.shares == pytest.approx(result.pooled_shares, abs=0.02)
    for name, peer in (("a", "reseller"), ("reseller", "a")):
        (entry,) = (one for one in result.providers if one.name == name)
        (flag,) = (one for one in entry.flags if one.code == "large-overlap")
        assert flag.facts["peers"][0]["name"] == peer and entry.shared_cells > 4_500
    assert "Closest pairs" in render(result)


def test_tables_that_fill_the_same_grid_are_not_flagged_for_it():
    random = np.random.default_rng(0)
    pools = [
        pool_of({n: random.random((10_000, 2)) for n in "abcd"}, True, random) for _ in range(20)
    ]
    assert all(pool.parts.max() > 0.7 for pool in pools)
    assert not any(flags for pool in pools for flags in pool.overlap_flags())


@pytest.mark.parametrize(("factor", "flagged"), [(2.2, ["a"]), (1, [])])
def test_a_slip_in_a_column_of_zeros_and_a_long_tail_is_flagged(factor, flagged):
    tables, random = gaussian_tables(*[1_000] * 4, columns=6), np.random.default_rng(0)
    for rows in tables.values():
        rows[:, 0] = (random.random(len(rows)) < 0.35) * random.lognormal(1, 1.5, len(rows))
    tables["a"][:, 0] *= factor
    with fixed_noise():
        result = fedvol.simulate(tables, epsilon=3)
    flags = {one.name: one.flags for one in result.providers if one.flags}
    assert [*flags] == flagged
    for (flag,) in flags.values():
        assert flag.facts["columns"] == ["x1"] and flag.facts["ratio"] > 1


def test_a_buyer_who_owns_the_source_is_not_sold_the_copy(result):
    choice = result.choose(own="a", pick=1)
    assert choice.best.names == ("b",)
    assert not any("not matched" in warning for warning in choice.warnings)


def test_verify_repeats_the_shares_and_the_overlap(result, tables, tmp_path):
    result.write_receipt(tmp_path / "receipt.json")
    assert fedvol.verify(tmp_path / "receipt.json", tables).verified


def terms_with(*columns, **settings):
    column = {f"x{number}": one for number, one in enumerate(columns)}
    usual = {"name": "test", "providers": ["a", "b", "c"], "columns": [*column], "column": column}
    return parse_terms(usual | settings)


@pytest.mark.parametrize("columns", [[YES_OR_NO] * 4, [{}], [{"categories": [*"abcdef"]}] * 2])
def test_terms_with_few_possible_cells_are_refused_only_for_private_variety(columns):
    with pytest.raises(InputError, match=r"different rows.*Add columns"):
        check_study(terms_with(*columns))
    check_study(terms_with(*columns, trust_coordinator=True))
    check_study(terms_with(*columns, {}, {}))
    check_study(terms_with(*columns, YES_OR_NO, target=f"x{len(columns)}"))


def test_200_categories_are_refused_before_any_sum_is_taken(monkeypatch):
    random, kinds = np.random.default_rng(0), [f"kind {number}" for number in range(200)]
    frames = {
        name: pl.DataFrame({"x": random.normal(size=1_000), "kind": random.choice(kinds, 1_000)})
        for name in "ab"
    }
    monkeypatch.delattr(TableSums, "exact")
    with pytest.raises(InputError, match=r'too wide.*group the 200 categories of "kind"'):
        fedvol.simulate(
            frames, epsilon=3, columns=["x", "kind"], column={"kind": {"categories": kinds}}
        )


def test_arrivals_add_up_to_what_each_coalition_holds_whatever_the_overlap():
    random = np.random.default_rng(0)
    pool = Study([random.normal(size=(500, 3)) for _ in range(6)]).run(0)
    parts = 0.3 * random.random((6, 6)) * (1 - np.eye(6))
    parts[2] = parts[:, 2] = 0
    game, order = replace(pool, parts=parts).game(), random.permutation(6)
    members = (np.argsort(order)[:, None] <= np.arange(6)).astype(float)
    assert game.steps(order)[0][:, order].cumsum(axis=1) == pytest.approx(game.held(members)[0])
