"""Experiment 3: what each method pays a provider for copying its rows."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from benchmarks.paper import data as sets
from benchmarks.paper import page
from benchmarks.paper.methods import compared, shares_of
from fedvol.research import METHODS
from fedvol_core.arrays import Floats

DATA_SETS = ("TripAdvisor", *sets.FEATURE_FILES)
FACTORS = (1, 2, 10)
SWEEP = (1, 2, 5, 10, 30, 100)
VALIDATION_ROWS = 3000


@dataclass(frozen=True)
class Copying:
    before: dict[str, Floats]  # by data set: (METHODS, providers)
    after: dict[str, Floats]
    copies: Sequence[int]
    sweep: dict[str, Floats]  # by data set: the copier's share, (copies, METHODS)
    published: dict[str, dict[str, list[float]]]


def authors_draw(pool: Floats) -> tuple[list[Floats], Floats]:
    """Three providers of 30 rows and 18 validation rows, drawn with the authors' seed."""
    # They shuffle, then hold out a fifth with a second shuffle from the same seed.
    order = np.random.RandomState(1234).permutation(len(pool))
    validation, train = np.split(pool[order][order], [math.ceil(len(pool) / 5)])
    return np.split(train[:90], 3), validation[:18]


def draw(pool: Floats, rows: int) -> tuple[list[Floats], Floats]:
    """Three providers and a validation table, with no row of the pool in two places."""
    drawn = np.random.default_rng(0).choice(pool, 3 * rows + VALIDATION_ROWS, replace=False)
    return np.split(drawn[: 3 * rows], 3), drawn[3 * rows :]


def shares(tables: Sequence[Floats], validation: Floats, factors: Sequence[int]) -> Floats:
    """(METHODS, providers), when each table is copied by its factor."""
    copied = [np.tile(table, (c, 1)) for table, c in zip(tables, factors, strict=True)]
    # Some features are 0 in all but a few rows. A study would withhold those; the paper does not.
    comparison = compared(copied, validation, min_group=1)
    return np.array([shares_of(comparison, method) for method in METHODS])


def measure(
    data: Path, names: Sequence[str] = DATA_SETS, rows: int = 1000, copies: Sequence[int] = SWEEP
) -> Copying:
    result = Copying({}, {}, copies, {}, sets.published_copying(data))
    for name in names:
        reviews = name == "TripAdvisor"
        pool = sets.tripadvisor(data) if reviews else sets.network_features(data, name)
        tables, validation = draw(pool, rows)
        three = authors_draw(pool) if reviews else (tables, validation)
        result.before[name] = shares(*three, (1, 1, 1))
        result.after[name] = shares(*three, FACTORS)
        twins = [tables[0], tables[0], tables[1]]
        result.sweep[name] = np.array([shares(twins, validation, (c, 1, 1))[:, 0] for c in copies])
    return result


def report(result: Copying, figures: Path) -> dict[str, str]:
    figure, axes = page.panels(1, len(result.sweep), sharey=True)
    axes[0, 0].set_ylabel("The copier's share")
    for axis, (name, sweep) in zip(axes[0], result.sweep.items(), strict=True):
        for m, method in enumerate(METHODS):
            style = {"c": page.COLOURS[m], "marker": page.MARKERS[m], "zorder": 9 - m}
            axis.plot(result.copies, sweep[:, m], ms=4, label=method, **style)
        axis.set(title=name, xscale="log", xlabel="Copies")
        axis.xaxis.set_major_formatter("{x:g}")
    page.save(figure, figures / "paper-copying.png")

    rows = (
        [
            name,
            *(f"{a:.3f} → {b:.3f}" for a, b in zip(before[:, -1], after[:, -1], strict=True)),
        ]
        for (name, before), after in zip(result.before.items(), result.after.values(), strict=True)
    )
    return {"copying": page.table(["Data", *METHODS], rows)}
