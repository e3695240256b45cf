"""Experiment 2: how far the five methods agree on the Hartmann function."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from benchmarks.paper import data as sets
from benchmarks.paper import page
from benchmarks.paper.methods import compared, shares_of
from fedvol.research import METHODS, Comparison
from fedvol.research.baselines import paper_scale
from fedvol_core.arrays import Floats

SETTINGS = {
    "iid": "I.i.d.",
    "ascending": "Ascending sizes",
    "disjoint": "Disjoint domains",
    "supersets": "Supersets",
}
LABEL_NOISE = 0.0005
VALIDATION_ROWS = 600


@dataclass(frozen=True)
class Agreement:
    comparison: Comparison
    published: dict[str, list[float]]
    random_start: Floats  # VLSV, had the empty coalition standard normal weights


def labelled(setting: str, points: Sequence[Floats]) -> tuple[list[Floats], Floats]:
    """The providers' tables and a validation table from their domain, with the target last."""
    rng = np.random.default_rng(0)
    # A point that several providers hold is one measurement, with one label.
    distinct, row = np.unique(np.concatenate(points), axis=0, return_inverse=True)
    labels = sets.hartmann(distinct) + rng.normal(scale=LABEL_NOISE, size=len(distinct))
    rows = np.column_stack([distinct, labels])[row.ravel()]
    x = rng.random((VALIDATION_ROWS, 6))
    if setting == "disjoint":
        x = (x + np.arange(VALIDATION_ROWS)[:, None] % 3) / 3
    tables = np.split(rows, np.cumsum([len(part) for part in points])[:-1])
    return tables, np.column_stack([x, sets.hartmann(x)])


def measure(data: Path, settings: Sequence[str] = tuple(SETTINGS)) -> dict[str, Agreement]:
    results = {}
    for setting in settings:
        tables, validation = labelled(setting, sets.hartmann_points(data, setting))
        comparison = compared(tables, validation)
        # On average, random weights add ‖z‖² to the empty coalition's error, and a Shapley value
        # splits that evenly.
        z = paper_scale(tables).standardise(validation)[:, :-1]
        values = np.array(list(comparison.values["VLSV"].values()))
        values += (z**2).sum(axis=1).mean() / len(tables)
        published = sets.published_hartmann(data)[setting]
        results[setting] = Agreement(comparison, published, values / values.sum())
    return results


def report(results: dict[str, Agreement], figures: Path) -> dict[str, str]:
    figure, axes = page.panels(1, len(results), sharey=True)
    axes[0, 0].set_ylabel("Share")
    rows = []
    for axis, (setting, result) in zip(axes[0], results.items(), strict=True):
        ours = {method: shares_of(result.comparison, method) for method in METHODS}
        for i in range(3):
            places = np.arange(len(METHODS)) + (i - 1) * 0.27
            heights = [ours[method][i] for method in METHODS]
            axis.bar(places, heights, 0.25, color=page.COLOURS[i], label=f"provider {i + 1}")
            theirs = [result.published[method][i] for method in METHODS]
            axis.plot(places, theirs, "k_", ms=9, label="" if i else "published")
        axis.set(title=SETTINGS[setting], xticks=range(len(METHODS)), xticklabels=METHODS)
        ours["VLSV, random start"] = result.random_start
        rows.append([SETTINGS[setting], *(_gap(m, ours[m], result) for m in ours)])
    page.save(figure, figures / "paper-agreement.png")
    return {"agreement": page.table(["Setting", *METHODS, "VLSV, random start"], rows)}


def _gap(method: str, ours: Floats, result: Agreement) -> str:
    gap = np.abs(ours - result.published[method.partition(",")[0]]).max()
    return page.joined([gap], 6 if method in ("RVSV", "VSV") else 3)
