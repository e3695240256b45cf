"""What a share may and may not depend on."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fedvol
from fedvol_core.games import value
from fedvol_core.reference.pooled import pooled_shares
from tests.support import gaussian_tables, ledger_of, terms_of


@st.composite
def federations(draw, overlap=True):
    """Two to five tables of 5 to 7 columns, and a generator. Some hold others' rows too."""
    random = np.random.default_rng(draw(st.integers(0, 2**32 - 1)))
    columns, count = draw(st.integers(5, 7)), draw(st.integers(2, 5))
    parts = [
        random.normal(random.normal(), random.uniform(0.7, 2), (random.integers(60, 150), columns))
        for _ in range(count)
    ]
    if overlap and draw(st.booleans()):
        parts[-1] = np.vstack([parts[-1], parts[0][:30]])
    return {f"p{i}": part for i, part in enumerate(parts)}, random


def shares(tables, **terms):
    return dict(zip(tables, value(ledger_of(tables, **terms)).shares, strict=True))


@given(federations(), st.sampled_from(["volume", "per-dimension"]))
def test_shares_sum_to_one(federation, utility):
    assert sum(shares(federation[0], utility=utility).values()) == pytest.approx(1, abs=1e-12)


@given(federations())
def test_providers_with_the_same_rows_get_the_same_share(federation):
    tables, random = federation
    result = shares(tables | {"twin": random.permutation(tables["p0"])})
    assert result["twin"] == pytest.approx(result["p0"], abs=1e-12)


@given(federations())
def test_the_order_of_rows_and_providers_does_not_matter(federation):
    tables, random = federation
    shuffled = {
        str(name): random.permutation(tables[name]) for name in random.permutation([*tables])
    }
    assert shares(shuffled) == pytest.approx(shares(tables), abs=1e-9)


@given(federations(), st.sampled_from([1e-12, 0.001, 2.54, 1e9]), st.sampled_from([0, -273.15]))
def test_the_units_of_a_column_do_not_matter(federation, factor, offset):
    tables, _ = federation
    converted = {name: np.c_[(t[:, 0] + offset) * factor, t[:, 1:]] for name, t in tables.items()}
    assert shares(converted) == pytest.approx(shares(tables), abs=1e-9)


@given(
    federations(),
    st.sampled_from(
        [
            {},
            {"utility": "per-dimension"},
            {"alpha": 0.001},
            {"match_cells": False},
            {"components": 3, "ridge": 0.01},
            {"utility": "prediction", "target": "last"},
            {"merge_radius": 0.8, "match_cells": False},
            {"value": "banzhaf"},
            {"value": "beta"},
            {"value": "leave-one-out"},
        ]
    ),
)
def test_shares_equal_the_pooled_ones_unless_the_result_says_it_approximates(federation, terms):
    tables, _ = federation
    if "target" in terms:  # the target is the last column, and has something to do with the first
        tables = {name: np.c_[t, t[:, 0] + t[:, 1] ** 2] for name, t in tables.items()}
        terms = terms | {"target": f"x{tables['p0'].shape[1]}"}
    valuation = value(ledger_of(tables, **terms))
    pooled = pooled_shares(list(tables.values()), terms_of(tables, **terms))
    assert valuation.shares == pytest.approx(pooled, abs=0.01 if valuation.approximate else 1e-9)


def test_merge_error_covers_what_merging_across_small_tables_would_change():
    """A study merges each provider's rows apart, and the pooled computation all together."""
    ratios = []
    for seed in range(100, 112):
        random = np.random.default_rng(seed)
        sizes = random.integers(60, 150, random.integers(2, 6))
        tables = gaussian_tables(*sizes, columns=5 + seed % 3, seed=seed)
        valuation = value(ledger := ledger_of(tables, merge_radius=0.8))
        distance = np.abs(valuation.shares - pooled_shares([*tables.values()], ledger.terms))
        assert valuation.approximate
        ratios.extend(distance / valuation.approximation_error)
    assert np.mean(np.array(ratios) <= 1) >= 0.9
    assert np.median(ratios) >= 0.1


def test_missing_values_take_the_pooled_mean():
    tables = gaussian_tables(300, 200, 100, columns=6)
    tables["b"][:40, 2] = tables["c"][:10, 0] = np.nan
    result = fedvol.simulate(tables, missing="mean", check=True)
    assert [provider.rows for provider in result.providers] == [300, 200, 100]
    assert result.shares == pytest.approx(result.pooled_shares, abs=1e-9)


def test_unmatched_cells_count_twice():
    a, b = gaussian_tables(200, 200, columns=5).values()
    tables = {"a": a, "copy": a, "b": b}
    matched, unmatched = fedvol.simulate(tables), fedvol.simulate(tables, match_cells=False)
    assert [provider.shared_cells for provider in matched.providers] == [200, 200, 0]
    assert [provider.shared_cells for provider in unmatched.providers] == [0, 0, 0]
    assert matched.shares["copy"] < 0.2 < 0.3 < unmatched.shares["copy"]


@pytest.mark.parametrize("copier", "abc")
def test_copying_rows_100_times_moves_no_share_by_over_a_thousandth(copier):
    tables = gaussian_tables(300, 100, 50)
    copied = tables | {copier: np.tile(tables[copier], (100, 1))}
    assert fedvol.simulate(copied).shares == pytest.approx(fedvol.simulate(tables).shares, abs=1e-3)


def test_copying_real_overlapping_rows_100_times_moves_no_share_by_over_a_thousandth(data):
    import polars as pl

    columns = ["year", "mileage", "tax", "mpg", "engineSize"]
    makes = {
        make: pl.read_csv(data / f"uk_used_cars/{make}.csv", columns=columns)
        for make in ("audi", "skoda", "toyota")
    }
    copied = makes | {"skoda": pl.concat([makes["skoda"]] * 100)}
    assert fedvol.simulate(copied).shares == pytest.approx(fedvol.simulate(makes).shares, abs=1e-3)
