"""The table of padded tables in docs/evaluation/integrity.md: python -m benchmarks.copies"""

from collections.abc import Iterator
from functools import partial

import numpy as np
import polars as pl

from benchmarks.prediction.data import COLUMNS, federation
from benchmarks.valuation_data import DATA
from fedvol_client.summary import Table
from fedvol_client.summary.copies import padding_in
from fedvol_core.arrays import Floats
from fedvol_core.reference.pooled import pooled_shares
from tests.support import terms_of

ROWS = 1_000
ADDED = (0.05, 0.1, 0.3, 9.0)
TERMS = {"epsilon": 3, "budget": "1000", "missing": "mean"}

PERSONS = {"rand_hie": "zper", "king_county": "id"}  # a house that is sold again is one "person"
NARROW = {
    "weather_aus": [COLUMNS["weather_aus"], "MinTemp MaxTemp"],
    "ist": [COLUMNS["ist"], "alert male dead_6m dead_or_dependent", "AGE RSBP male"],
    "gusto": [COLUMNS["gusto"], "sho dia hyp ant day30", "height weight"],
    "uk_used_cars": ["year mileage mpg engineSize", "year price mileage mpg engineSize"],
    "california_housing": ["longitude latitude median_house_value"],
    "king_county": ["price sqft_living sqft_lot lat long"],
    "credit_card": ["V1 V2 V5 V7 V10 V20 V21 V23 Amount"],
    "uber_lyft": ["distance surge_multiplier price"],
    "rand_hie": ["logc disea linc lfam educdec xage binexp"],
}


def public_tables(folder: str) -> Iterator[tuple[str, Floats]]:
    """Each file with all its columns of numbers, and with a few. A gap is NaN."""
    for path in sorted((DATA / folder).rglob("*")):
        if path.suffix == ".npz":
            yield path.name, np.load(path)["X"].astype(np.float64)
        elif path.suffix in (".csv", ".data", ".tes"):
            frame = pl.read_csv(
                path,
                has_header=path.suffix == ".csv",
                separator=";" if folder == "wine_quality" else ",",
                null_values=["?", "NA"],
                infer_schema_length=None,
                encoding="utf8-lossy",
            )
            if person := PERSONS.get(folder):
                frame = frame.unique(person, keep="first", maintain_order=True).drop(person)
            numbers = frame.select(pl.selectors.numeric())
            for chosen in (numbers.columns, *map(str.split, NARROW.get(folder, []))):
                if chosen and set(chosen) <= set(numbers.columns):
                    rows = numbers.select(chosen).to_numpy().astype(np.float64)
                    yield f"{path.name} ({len(chosen)} columns)", rows


def noisy(rows: Floats, added: float, deviations: float, random: np.random.Generator) -> Floats:
    copies = np.resize(rows, (round(added * len(rows)), rows.shape[1]))
    return np.vstack(
        [rows, copies + deviations * rows.std(axis=0) * random.normal(size=copies.shape)]
    )


def gapped(rows: Floats, added: float, random: np.random.Generator) -> Floats:
    """Each copy lacks one value."""
    copies = np.resize(rows, (round(added * len(rows)), rows.shape[1]))
    copies[np.arange(len(copies)), random.integers(0, rows.shape[1], len(copies))] = np.nan
    return np.vstack([rows, copies])


def is_refused(rows: Floats, **settings: object) -> bool:
    terms = terms_of({"a": rows, "b": rows}, **TERMS, **settings)
    return padding_in(Table.of([rows.copy()], terms)) is not None


def share_of_first(tables: list[Floats]) -> float:
    """Under the utility of a study with a budget, with no noise and no merging."""
    named = dict(zip("abcd", tables, strict=True))
    return float(pooled_shares(tables, terms_of(named, **TERMS))[0])


def print_gains(sources: dict[str, Floats]) -> None:
    """One of four tables is padded. A cell has the gain, or says that the table was refused."""
    print("| Copies | Rows added |", " | ".join(sources), "|\n|---|---|" + "---|" * len(sources))
    random = np.random.default_rng(100)
    splits = [np.split(random.permutation(rows)[: 4 * ROWS], 4) for rows in sources.values()]
    honest = [*map(share_of_first, splits)]
    cheats = {f"Noise of {size}": partial(noisy, deviations=size) for size in (0.01, 0.05)}
    for label, cheat in (cheats | {"Gaps": gapped}).items():
        for added in ADDED:
            cells = []
            for (own, *others), share in zip(splits, honest, strict=True):
                padded = cheat(own, added, random=random)
                gain = None if is_refused(padded) else share_of_first([padded, *others]) / share - 1
                cells.append("refused" if gain is None else f"{gain:+.0%}")
            print(f"| {label} | {added:.0%} |", " | ".join(cells), "|", flush=True)


def print_refusals() -> None:
    """Every honest table, under both utilities."""
    tried, refused = 0, []
    for folder in sorted(path.name for path in DATA.iterdir() if path.is_dir()):
        for name, rows in public_tables(folder):
            predicts = [{"target": f"x{rows.shape[1]}"}] if rows.shape[1] > 1 else []
            tried += 1
            refused += [(folder, name, s) for s in ({}, *predicts) if is_refused(rows, **s)]
    print(f"Of {tried} honest tables, refused: {refused or 'none'}", flush=True)


if __name__ == "__main__":
    print_refusals()
    print_gains(
        {
            "Weather": np.vstack([*federation("weather").values()]),
            "Heart attack": np.vstack([*federation("heart attack").values()]),
            "TripAdvisor": next(public_tables("tripadvisor"))[1],
            "Cars": np.vstack([*federation("cars").values()]),
            "California": np.vstack([*federation("california").values()]),
            "Two normal columns": np.random.default_rng(0).normal(size=(4 * ROWS, 2)),
        }
    )
