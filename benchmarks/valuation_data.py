"""The public tables that the valuation benchmarks use; their folder's README credits them."""

import os
from pathlib import Path

import numpy as np
import polars as pl

from fedvol_core.arrays import Floats

DATA = Path(os.environ.get("FEDVOL_TEST_DATA", Path(__file__).resolve().parents[2] / "shared/data"))
MAKES = ("audi", "bmw", "ford", "hyundi", "merc", "skoda", "toyota", "vauxhall", "vw")


def cars(make: str) -> Floats:
    """Year, mileage, tax, mpg, engine size and the logarithm of the price."""
    frame = pl.read_csv(DATA / "uk_used_cars" / f"{make}.csv", infer_schema_length=None)
    frame = frame.rename({"tax(£)": "tax"}, strict=False)
    columns = frame.select("year", "mileage", "tax", "mpg", "engineSize", pl.col("price").log())
    return columns.to_numpy().astype(np.float64)


def drawn_cars(providers: int, rows: int) -> list[Floats]:
    """Tables without the price, each drawn from the cars of all makes, so that they overlap."""
    rng, pool = np.random.default_rng(0), np.vstack([cars(make)[:, :-1] for make in MAKES])
    return [pool[rng.choice(len(pool), rows, replace=False)] for _ in range(providers)]


def housing() -> Floats:
    """California's eight features, longitude and latitude first."""
    frame = pl.read_csv(DATA / "california_housing" / "housing.csv").drop_nulls()
    return frame[:, :8].to_numpy().astype(np.float64)


def wine() -> Floats:
    """Red and white wines, without their quality."""
    paths = sorted((DATA / "wine_quality").glob("*.csv"))
    return np.vstack([np.loadtxt(path, delimiter=";", skiprows=1)[:, :-1] for path in paths])
