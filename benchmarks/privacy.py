"""What privacy does to shares of variety: python -m benchmarks.privacy [NAME...]

A run plays a whole study's questions and sums, with seeded noise in place of OpenDP's.
"""

import sys
import time
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain
from typing import Any

import numpy as np

from benchmarks.prediction.data import federation
from benchmarks.valuation_data import DATA
from fedvol.analysis.private_replay import AddNoise, replayed
from fedvol_client.summary import Table
from fedvol_core.arrays import Floats, strides
from fedvol_core.games import value
from fedvol_core.private.mode import PrivateMode
from fedvol_core.private.volume.pool import GramPool
from fedvol_core.private.volume.sketch import MOST_BUCKETS
from fedvol_core.reference.pooled import pooled_shares
from fedvol_core.terms import parse_terms
from fedvol_core.utilities.cells import cell_of

Random = np.random.Generator
Tables = Sequence[Floats]

RUNS = 20
SIZES = (300, 1_000, 2_000, 5_000)


def seeded_noise(seed: int) -> AddNoise:
    random = np.random.default_rng(seed)
    return lambda sums, noise: sums + np.rint(random.normal(0, noise.scale, len(sums))).astype(int)


class Study:
    """A private study with no bounds. With `categories`, the last features are one column."""

    def __init__(self, tables: Tables, categories: int = 0, **settings: Any) -> None:
        plain = np.vstack(tables).T[: tables[0].shape[1] - max(categories - 1, 0)]
        columns: dict[str, Any] = {
            f"x{number}": {"kind": "boolean"} if np.isin(values, (0, 1)).all() else {}
            for number, values in enumerate(plain)
        }
        if categories:
            columns["kind"] = {"categories": [f"kind {n}" for n in range(categories)]}
        names = [f"site-{number}" for number in range(len(tables))]
        usual = {"name": "benchmark", "providers": names, "columns": [*columns], "column": columns}
        self.rows, self.terms = tables, parse_terms(usual | settings)
        self.tables = {
            name: Table.of([rows.copy()], self.terms)
            for name, rows in zip(names, tables, strict=True)
        }

    def run(self, seed: int) -> GramPool:
        pool = replayed(PrivateMode(self.terms), self.tables, seeded_noise(seed))
        assert isinstance(pool, GramPool)
        return pool

    def pooled(self) -> Floats:
        return pooled_shares(self.rows, self.terms)


@dataclass(frozen=True)
class Case:
    tables: Callable[[Random], Tables]
    limit: float | None = None  # of the median of the largest error
    is_drawn: bool = True  # whether each run has new tables
    settings: dict[str, Any] = field(default_factory=dict)

    def errors(self, seeds: Sequence[int]) -> tuple[Floats, Floats]:
        """(runs, M) the shares' distances from the pooled rows', and the intervals stated."""
        errors, stated = [], []
        for seed in seeds:
            if self.is_drawn or seed == seeds[0]:
                study = Study(self.tables(np.random.default_rng([seed, 1])), **self.settings)
                pooled = study.pooled()
            found = value(study.run(seed))
            errors.append(np.abs(found.shares - pooled))
            stated.append(found.noise_error)
        return np.array(errors), np.array(stated)


def public(name: str, limit: float) -> Case:
    """A federation without its target."""
    return Case(lambda random: [rows[:, :-1] for rows in federation(name).values()], limit, False)


def hospitals(random: Random) -> Tables:
    """Age, blood pressure, peak heart rate and ST depression, which all four mostly have."""
    paths = sorted((DATA / "heart_disease").glob("processed.*.data"))
    tables = [np.genfromtxt(path, delimiter=",", usecols=(0, 3, 7, 9)) for path in paths]
    return [rows[~np.isnan(rows).any(axis=1)] for rows in tables]


def normal(random: Random, sizes: Sequence[int] = SIZES, width: int = 6) -> Tables:
    return [random.normal(size=(size, width)) for size in sizes]


def resold(random: Random, rows: int, part: float = 1) -> Tables:
    """The last of four tables holds this part of the first one's rows."""
    first, second, third, own = normal(random, [rows] * 4)
    taken = int(part * rows)
    return [first, second, third, np.vstack([first[:taken], own[taken:]])]


def lacking(random: Random, categories: int) -> Tables:
    """Three numbers and a category, of which two of the four tables have only the first half."""
    held = [categories, categories, categories // 2, categories // 2]
    return [
        np.hstack([numbers, np.eye(categories)[random.integers(count, size=len(numbers)), 1:]])
        for numbers, count in zip(normal(random, [1_000] * 4, 3), held, strict=True)
    ]


def with_column(random: Random, change: Callable[[Floats], Floats]) -> Tables:
    """Four normal columns, of which the first is changed."""
    return [np.c_[change(rows[:, 0]), rows[:, 1:]] for rows in normal(random, width=4)]


CASES = {
    "Weather": public("weather", 0.003),
    "Heart attack": public("heart attack", 0.003),
    "California": public("california", 0.003),
    "Stroke": public("stroke", 0.01),
    "Hospitals": Case(hospitals, 0.01, is_drawn=False),
    "Cars": public("cars", 0.02),
    "One of four tables of 4,000 rows resold": Case(partial(resold, rows=4_000)),
    "The same with 1,000 rows": Case(partial(resold, rows=1_000), 0.02),
    "The same with 500 rows": Case(partial(resold, rows=500)),
    "Half of a table of 4,000 rows resold": Case(partial(resold, rows=4_000, part=0.5)),
    "Two sites lack half of 20 categories": Case(
        partial(lacking, categories=20), 0.01, settings={"categories": 20}
    ),
    "The same with 50 categories": Case(
        partial(lacking, categories=50), settings={"categories": 50}
    ),
    "Two normal columns": Case(partial(normal, width=2)),
    "Ten yes/no columns": Case(
        lambda random: [np.heaviside(t - 0.4, 0) for t in normal(random, width=10)]
    ),
    "Lognormal columns of unlike spread": Case(
        lambda random: [np.exp(s * random.normal(size=(2_000, 4))) for s in (0.6, 0.8, 1, 1.2)]
    ),
    "A year": Case(partial(with_column, change=lambda x: np.rint(2015 + 3 * x))),
    "A column with 10⁶ added": Case(partial(with_column, change=lambda x: x + 1e6)),
    "A column in units of 10⁻⁹": Case(partial(with_column, change=lambda x: x * 1e-9)),
}
REAL = [name for name, case in CASES.items() if not case.is_drawn]


def accuracy() -> None:
    _row("Case", "Largest error", "Limit", "Interval", "Covered")
    covered = []
    for name, case in CASES.items():
        errors, stated = case.errors(range(RUNS))
        largest = np.median(errors.max(axis=1))
        covered += [*(errors <= stated).ravel()]
        limit = f"{case.limit:g}{' MISSED' * int(largest > case.limit)}" if case.limit else ""
        within = f"{np.mean(errors <= stated):.0%}"
        _row(name, f"{largest:.4f}", limit, f"{np.median(stated):.4f}", within)
    _row("All", "", "", "", f"{np.mean(covered):.1%}")


def overlap() -> None:
    """How often overlap is found where there is none, and where a table was resold."""
    _row("Tables", "Studies", "With overlap found", "With a flag")
    cases: list[tuple[str, Callable[[Random], Tables], int]] = [
        ("4 of 1,000 rows, none in common", partial(normal, sizes=[1_000] * 4), 100),
        *(
            (f"4 of {rows:,} rows, one resold", partial(resold, rows=rows), 20)
            for rows in (250, 500, 1_000)
        ),
        ("200 of 300 rows, none in common", partial(normal, sizes=[300] * 200), 100),
    ]
    for name, tables, runs in cases:
        found = flagged = 0
        for seed in range(runs):
            pool = Study(tables(np.random.default_rng([seed, 2]))).run(seed)
            found += bool(pool.shared_cells().any())
            flagged += any(pool.overlap_flags())
        _row(name, str(runs), str(found), str(flagged))


def cells() -> None:
    """How far shares lie from shares of distinct cells, where holders split a cell equally."""
    _row("Federation", "Money that lies elsewhere", "Largest distance")
    for name in REAL:
        study = Study(CASES[name].tables(np.random.default_rng(0)))
        pooled = np.vstack(study.rows)
        mean, deviation = pooled.mean(axis=0), pooled.std(axis=0)
        held = [
            set(map(bytes, cell_of((rows - mean) / deviation, study.terms.omega)))
            for rows in study.rows
        ]
        holders = Counter(chain(*held))
        of_cells = [sum(1 / holders[cell] for cell in own) / len(holders) for own in held]
        distance = np.abs(study.pooled() - of_cells)
        _row(name, f"{distance.sum() / 2:.1%}", f"{distance.max():.4f}")


def many() -> None:
    """The coordinator's time for 1,000 providers, from their answers to shares and errors."""
    _row("Columns", "Providers that overlap", "Processor seconds", "Sampling error", "Noise error")
    for width in (16, 2):
        random = np.random.default_rng(0)
        pool = Study(normal(random, random.integers(200, 600, 1_000).tolist(), width)).run(0)
        start = time.process_time()
        found = value(pool)
        seconds = time.process_time() - start
        rivals = np.count_nonzero(pool.shared_cells())
        errors = (f"{np.median(one):.1e}" for one in (found.sampling_error, found.noise_error))
        _row(str(width), f"{rivals:,}", f"{seconds:.0f}", *errors)


def sketching() -> None:
    """A client's processor time for its last sums over 500,000 × 16 rows."""
    random = np.random.default_rng(0)
    cells, counts = random.integers(-30, 30, (500_000, 16)).astype(float), np.ones(500_000, int)
    last = Study(normal(random, width=16)).run(0).received.last
    _row("Buckets", "Processor seconds")
    for buckets in (0, MOST_BUCKETS):
        sums, start = replace(last, buckets=buckets), time.process_time()
        for some in strides(*cells.shape):
            sums.of(cells[some], counts[some])
        _row(f"{buckets:,}", f"{time.process_time() - start:.2f}")


def _row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


BENCHMARKS = {work.__name__: work for work in (accuracy, overlap, cells, many, sketching)}


def main(names: list[str]) -> None:
    if unknown := set(names) - set(BENCHMARKS):
        sys.exit(f"No benchmark is called {min(unknown)}. Choose from {', '.join(BENCHMARKS)}.")
    for name in names or BENCHMARKS:
        print(f"\n{name}")
        BENCHMARKS[name]()


if __name__ == "__main__":
    main(sys.argv[1:])
