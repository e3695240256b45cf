"""The public tables as federations, complete rows only. Their folder's README credits them."""

from dataclasses import dataclass
from functools import cache

import numpy as np
import polars as pl

from benchmarks.valuation_data import DATA, MAKES, cars
from fedvol_core.arrays import Floats

Tables = dict[str, Floats]  # the target is the last column

FEDERATIONS = ("cars", "california", "weather", "stroke", "heart attack")
MOST_ROWS = 24_000
HELD_OUT = 0.3

LATITUDE_CUTS = (1_500, 5_500, 9_000, 11_000, 12_000, 15_500, 19_000)
STATIONS = (
    *("albury", "cairns", "goldcoast", "mildura"),
    *("norahhead", "perthairport", "sydneyairport", "watsonia"),
)
OTHER_STATIONS = (
    *("ballarat", "coffsharbour", "launceston", "mountginini"),
    *("pearceraaf", "sale", "uluru", "wollongong"),
)
COUNTRIES = ("arge", "czec", "indi", "ital", "neth", "pola", "swit", "uk")
COLUMNS = {
    "weather_aus": "MinTemp MaxTemp Rainfall WindSpeed9am Humidity9am Humidity3pm Temp3pm "
    "RainTomorrow",
    "ist": "AGE RSBP RDELAY alert male deficits dead_or_dependent",
    "gusto": "age pulse sysbp height weight ste sho dia hyp ant day30",
}


@dataclass(frozen=True)
class Split:
    """Each provider's rows to train on, and the rows held out from all of them."""

    tables: Tables
    held_out: Floats


@cache
def table(folder: str, name: str) -> Floats:
    frame = pl.read_csv(DATA / folder / f"{name}.csv", infer_schema_length=None)
    return frame.select(COLUMNS[folder].split()).drop_nulls().to_numpy().astype(np.float64)


@cache
def federation(name: str) -> Tables:
    if name == "cars":
        return {make: cars(make) for make in MAKES if make != "vw"}
    if name == "california":
        frame = pl.read_csv(DATA / "california_housing" / "housing.csv").drop_nulls()
        rows = frame.sort("latitude", maintain_order=True)[:, :9].to_numpy().astype(np.float64)
        rows[:, -1] = np.log(rows[:, -1])
        return {f"band{n}": part for n, part in enumerate(np.split(rows, LATITUDE_CUTS), 1)}
    folder, names = {
        "weather": ("weather_aus", STATIONS),
        "stroke": ("ist", COUNTRIES),
        "heart attack": ("gusto", [f"region{number:02}" for number in range(2, 17, 2)]),
    }[name]
    return {provider: table(folder, provider) for provider in names}


def thinned(tables: Tables, random: np.random.Generator, most: int = MOST_ROWS) -> Tables:
    """The same part of every table, in random order, so that `most` rows are left in all."""
    part = min(1.0, most / sum(map(len, tables.values())))
    return {name: random.permutation(t)[: int(part * len(t))] for name, t in tables.items()}


def split(name: str, seed: int, most: int = MOST_ROWS) -> Split:
    tables = thinned(federation(name), np.random.default_rng(seed), most)
    held = {provider: int(HELD_OUT * len(rows)) for provider, rows in tables.items()}
    return Split(
        {provider: rows[held[provider] :] for provider, rows in tables.items()},
        np.vstack([rows[: held[provider]] for provider, rows in tables.items()]),
    )


def is_yes_or_no(values: Floats) -> bool:
    return bool(np.isin(values, (0, 1)).all())
