"""Padded tables in docs/evaluation/integrity.md: python -m benchmarks.copies [PART...]"""

import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from itertools import chain

import numpy as np
import polars as pl

import fedvol
from benchmarks.prediction.data import COLUMNS, federation
from benchmarks.valuation_data import DATA
from fedvol_client.summary import Table
from fedvol_client.summary.copies import padding_in
from fedvol_core.arrays import Floats
from fedvol_core.private.volume.refusals import FEWEST_CELLS
from fedvol_core.reference.pooled import pooled_shares
from tests.core.integrity.cheats import housing
from tests.support import as_read, terms_of

ROWS = 1_000
ADDED = (0.1, 0.3, 1.0, 9.0)
TERMS = {"epsilon": 3, "budget": "1000", "missing": "mean"}
UNTUNED = ("breast_cancer", "diabetes", "digits", "iris", "linnerud", "wine")
CUTS, FILE_CUTS, WIDTHS = 200, 70, (2, 3, 4, 5, 8, 20)
WITH_WORDS = ("weather_aus", "ist", "uk_used_cars", "uber_lyft", "california_housing")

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


def untuned_tables() -> dict[str, Floats]:
    """Those that scikit-learn ships. None had a part in choosing the search's constants."""
    from sklearn import datasets  # the tests import this module, and need none of it

    return {name: getattr(datasets, f"load_{name}")().data for name in UNTUNED}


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


def blanked(rows: Floats, copies: int, part: float, random: np.random.Generator) -> Floats:
    """Each value of each copy is missing with the chance `part`. The originals are left out."""
    every = np.tile(rows, (copies, 1))
    return np.where(random.random(every.shape) < part, np.nan, every)


def halved(rows: Floats) -> Floats:
    """Two copies that keep only the middle column or two in common."""
    first, second, blank = rows.copy(), rows.copy(), max((rows.shape[1] - 1) // 2, 1)
    first[:, :blank] = second[:, -blank:] = np.nan
    return np.vstack([first, second])


def is_refused(rows: Floats, **settings: object) -> bool:
    terms = terms_of({"a": rows, "b": rows}, **TERMS, **settings)
    return padding_in(Table.of([as_read(rows, terms)], terms)) is not None


def share_of_first(tables: list[Floats]) -> float:
    """Under the utility of a study with a budget, with no noise and no merging."""
    terms = terms_of(dict(zip("abcd", tables, strict=True)), **TERMS)
    read = [as_read(rows, terms) for rows in tables]
    return float(pooled_shares(read, terms)[0]) if len(read[0]) else 0.0


def print_gains() -> None:
    """One of four tables is padded. A cell has the gain, or says that the table was refused."""
    random = np.random.default_rng(200)
    names = ("weather", "heart attack", "cars", "california")
    sources = {name: np.vstack([*federation(name).values()]) for name in names}
    sources["tripadvisor"] = next(public_tables("tripadvisor"))[1]
    sources |= {name: rows for name, rows in untuned_tables().items() if len(rows) > 400}
    sources["two normal columns"] = random.normal(size=(4 * ROWS, 2))
    sources["two temperatures"] = sources["weather"][:, :2]
    sources["a filled square"] = np.random.default_rng(1).random((4 * ROWS, 2))
    print("| Copies | Rows added |", " | ".join(sources), "|\n|---|---|" + "---|" * len(sources))
    splits = [np.array_split(random.permutation(rows)[: 4 * ROWS], 4) for rows in sources.values()]
    honest = [*map(share_of_first, splits)]
    cheats = {f"Noise of {size}": partial(noisy, deviations=size) for size in (0.01, 0.05, 0.2)}
    for label, cheat in (cheats | {"Gaps": gapped}).items():
        for added in ADDED:
            cells = []
            for (own, *others), share in zip(splits, honest, strict=True):
                padded = cheat(own, added, random=random)
                gain = None if is_refused(padded) else share_of_first([padded, *others]) / share - 1
                cells.append("refused" if gain is None else f"{gain:+.0%}")
            print(f"| {label} | {added:.0%} |", " | ".join(cells), "|", flush=True)


def print_gains_of_cuts() -> None:
    """How often a cheat passes and gains over 10%, in four tables of random rows and columns."""
    random, tables = np.random.default_rng(306), [one for _, one in every_table()]
    cheats = {
        "Ten copies with noise of 0.01": lambda own: noisy(own, 9, 0.01, random),
        "Ten copies with noise of 0.05": lambda own: noisy(own, 9, 0.05, random),
        "Nine more copies, each lacking one value": lambda own: gapped(own, 9, random),
        "30% more rows of that kind": lambda own: gapped(own, 0.3, random),
        "Ten such copies, no originals": lambda own: gapped(own, 10, random)[len(own) :],
        "Two copies, a fifth blanked, no originals": lambda own: blanked(own, 2, 0.2, random),
        "Four copies, a fifth blanked, no originals": lambda own: blanked(own, 4, 0.2, random),
        "Two copies that lack different columns": halved,
        "Ten copies, half blanked, no originals": lambda own: blanked(own, 10, 0.5, random),
    }
    gains: dict[str, list[float]] = {label: [] for label in cheats}
    for _ in range(CUTS):
        own, *others = four_of(tables, random)
        share = share_of_first([own, *others])
        for label, cheat in cheats.items():
            if not is_refused(padded := cheat(own)):
                gains[label].append(share_of_first([padded, *others]) / share - 1)
    for label, passed in gains.items():
        print(f"| {label} | {sum(gain > 0.1 for gain in passed)} | {max(passed, default=0):.0%} |")


def print_gains_in_crowds() -> None:
    """The same for ten copies with noise of 0.05, in long tables of few columns."""
    random, tables = np.random.default_rng(307), [one for _, one in every_table()]
    for width in (2, 3, 4):
        real = [four_of(tables, random, (1_000, 2_000, 5_000), (width,)) for _ in range(CUTS // 2)]
        even = [list(random.random((4, size, width))) for size in (500, 1_000, 2_000, 5_000)]
        cells = []
        for federations in (real, even):
            gains = [
                share_of_first([padded, *others]) / share_of_first([own, *others]) - 1
                for own, *others in federations
                if not is_refused(padded := noisy(own, 9, 0.05, random))
            ]
            paid = sum(gain > 0.1 for gain in gains)
            cells.append(f"{paid} of {len(federations)}, up to {max(gains, default=0):.0%}")
        print(f"| {width} |", " | ".join(cells), "|", flush=True)


def four_of(
    tables: list[Floats],
    random: np.random.Generator,
    sizes: tuple[int, ...] = (200, 500),
    widths: tuple[int, ...] = WIDTHS,
) -> list[Floats]:
    """Complete rows of random columns, with enough different ones for a study of variety."""
    while True:
        rows, size = tables[random.integers(len(tables))], 4 * random.choice(sizes)
        rows = rows[:, random.permutation(rows.shape[1])[: random.choice(widths)]]
        rows = random.permutation(rows[~np.isnan(rows).any(axis=1)])[:size]
        if len(rows) == size and rows.shape[1] > 1 and len(np.unique(rows, axis=0)) >= FEWEST_CELLS:
            return np.split(rows, 4)


def every_table() -> Iterator[tuple[str, Floats]]:
    for folder in sorted(path.name for path in DATA.iterdir() if path.is_dir()):
        yield from public_tables(folder)


def cuts_of(tables: list[tuple[str, Floats]], seed: int = 200) -> Iterator[tuple[str, Floats]]:
    """Random columns of the tables, in rows that are random or that follow one another."""
    random = np.random.default_rng(seed)
    for number in range(CUTS):
        name, rows = tables[random.integers(len(tables))]
        columns = random.permutation(rows.shape[1])[: random.choice(WIDTHS)]
        rows = random.permutation(rows) if number % 2 else rows[random.integers(len(rows) // 2) :]
        rows = rows[: random.choice([100, 300, 1_000, 3_000]), columns]
        yield f"{name}: {len(rows)} rows of {columns}", rows


def is_frame_refused(frame: pl.DataFrame, target: str | None = None) -> bool:
    """Through the reader, with each column of words as a category."""
    column = {
        own.name: {"categories": own.drop_nulls().unique().sort().to_list()}
        if _is_words(own)
        else {"kind": "number"}
        for own in frame
    }
    columns = [name for name in frame.columns if name != target]
    checked = fedvol.check(
        frame, columns=columns, column=column, target=target, max_dropped=1, **TERMS
    )
    return "Remove the copies" in (checked.obstacle or "")


def print_refusals_of_files() -> None:
    """Random columns of numbers or words. Those of words or with gaps are drawn more often."""
    random, tried, refused = np.random.default_rng(311), 0, []
    paths = [path for folder in WITH_WORDS for path in sorted((DATA / folder).glob("*.csv"))]
    for path in paths:
        frame = pl.read_csv(path, null_values="NA", infer_schema_length=None)
        frame = frame.select(own for own in frame if _is_usable(own))
        odds = np.array(
            [own.null_count() / len(own) + 0.03 * (1 + _is_words(own)) for own in frame]
        )
        for number in range(FILE_CUTS):
            width = min(random.choice(WIDTHS), frame.width)
            names = random.choice(frame.columns, width, replace=False, p=odds / odds.sum()).tolist()
            size = min(random.choice([300, 1_000, len(frame)]), len(frame))
            cut = frame.select(names).sample(size, seed=number)
            with suppress(fedvol.InputError):  # the cut suits no study, as when no row is left
                if is_frame_refused(cut, names[-1] if number % 2 else None):
                    refused.append(f"{path.name}: {size} rows of {names}")
                tried += 1
    print(f"Of {tried} honest tables, refused: {refused or 'none'}", flush=True)


def _is_words(values: pl.Series) -> bool:
    return values.dtype == pl.String


def _is_usable(values: pl.Series) -> bool:
    kinds = values.drop_nulls().n_unique()
    return values.null_count() < 0.9 * len(values) and 1 < kinds <= (
        30 if _is_words(values) else 1e9
    )


def print_refusals(tables: Iterable[tuple[str, Floats]]) -> None:
    """Honest tables, under both utilities."""
    tried, refused = 0, []
    for name, rows in tables:
        known = rows[~np.isnan(rows[:, -1])]  # a row with no target is dropped
        tried += 1
        if is_refused(rows) or (rows.shape[1] > 1 and is_refused(known, target=f"x{len(rows.T)}")):
            refused.append(name)
    print(f"Of {tried} honest tables, refused: {refused or 'none'}", flush=True)


PARTS = {
    "whole": lambda: print_refusals(chain(every_table(), untuned_tables().items())),
    "cuts": lambda: print_refusals(cuts_of([*every_table()])),
    "untuned": lambda: print_refusals(cuts_of([*untuned_tables().items()])),
    "files": print_refusals_of_files,
    "map": lambda: print_refusals(cuts_of([("map", housing(DATA)[:, :2])], seed=201)),
    "gains": print_gains,
    "cut-gains": print_gains_of_cuts,
    "crowds": print_gains_in_crowds,
}

if __name__ == "__main__":
    for part in sys.argv[1:] or PARTS:
        PARTS[part]()
