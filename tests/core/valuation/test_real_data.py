import itertools

import numpy as np
import polars as pl
import pytest

from fedvol_core.errors import InputError
from fedvol_core.games import value
from fedvol_core.reference.pooled import pooled_shares
from tests.core.valuation.studies import study, unequal

PREDICTION = {"utility": "prediction", "target": "x6"}


@pytest.fixture(scope="module")
def makes(data):
    """Five columns and the logarithm of the price, for each make."""
    tables = {}
    for path in sorted((data / "uk_used_cars").glob("*.csv")):
        frame = pl.read_csv(path, infer_schema_length=None).rename({"tax(£)": "tax"}, strict=False)
        frame = frame.select("year", "mileage", "tax", "mpg", "engineSize", pl.col("price").log())
        tables[path.stem] = frame.to_numpy().astype(float)
    return tables


@pytest.mark.parametrize("name", ["iid", "ascending", "disjoint"])
def test_the_papers_settings_get_their_pooled_shares(data, name):
    paths = sorted((data / "hartmann" / name).glob("*.csv"))
    tables = [pl.read_csv(path).to_numpy()[:, :6] for path in paths]
    ledger = study(tables)
    assert value(ledger).shares == pytest.approx(pooled_shares(tables, ledger.terms), abs=1e-9)


def test_car_makers_get_nearly_their_pooled_shares_and_are_told_so(makes, expected):
    answer = expected["pooled"]["uk_used_cars"]
    valuation = value(study([makes[name][:, :5] for name in answer["providers"]]))
    shares = valuation.shares_by_utility
    assert shares["volume"] == pytest.approx(answer["volume"], abs=1e-3)
    assert shares["per-dimension"] == pytest.approx(answer["per_dimension"], abs=1e-3)
    assert valuation.approximate
    assert 0 < valuation.approximation_error.min() <= valuation.approximation_error.max() < 5e-3


def test_merge_error_covers_most_distances_from_the_pooled_share(makes):
    rng, ratios = np.random.default_rng(5), []
    for columns, rows in itertools.product((2, 3, 5), (200, 600, 2000) * 3):
        pool = rng.permutation(makes["vw"])[:rows, rng.permutation(5)[:columns]]
        sizes = rng.integers(rows // 3, rows, rng.integers(3, 6))
        tables = [rng.permutation(pool)[:size] for size in sizes]
        ledger = study(tables, min_group=10)
        if (valuation := value(ledger)).approximate:
            distance = np.abs(valuation.shares - pooled_shares(tables, ledger.terms))
            ratios.extend(distance / valuation.approximation_error)
    assert len(ratios) > 80
    assert np.mean(np.array(ratios) <= 1) >= 0.8
    assert np.median(ratios) >= 0.1


@pytest.mark.parametrize("seed", range(5))
def test_the_recipe_for_wide_data_pays_random_thirds_of_optdigits_alike(data, seed):
    pixels = np.loadtxt(data / "optdigits" / "optdigits.tes", delimiter=",")[:, :64]
    thirds = np.array_split(np.random.default_rng(seed).permutation(pixels), 3)
    shares = value(study(thirds, utility="per-dimension", ridge=0.1)).shares
    assert shares == pytest.approx([1 / 3] * 3, abs=0.05)
    unequal_parts = np.split(np.vstack(thirds), [1078, 1617])
    shares = value(study(unequal_parts, utility="per-dimension", ridge=0.1)).shares
    assert shares == pytest.approx([0.6, 0.3, 0.1], abs=0.05)


def test_a_constant_target_is_refused():
    tables = [np.c_[table, np.ones(len(table))] for table in unequal(3, 5)]
    with pytest.raises(InputError, match="nothing to predict"):
        value(study(tables, **PREDICTION))


def test_copying_rows_a_hundred_times_gains_under_a_tenth_in_prediction(makes):
    tables = [table[::4] for table in makes.values()]
    honest = value(study(tables, **PREDICTION)).shares
    tables[5] = np.tile(tables[5], (100, 1))
    assert value(study(tables, **PREDICTION)).shares[5] < 1.1 * honest[5]
