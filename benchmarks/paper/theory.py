"""Experiment 4: the paper's propositions, checked on random tables."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from benchmarks.paper import page
from fedvol.research import robustness
from fedvol.research.baselines import least_squares, squared_error
from fedvol_core.arrays import Floats
from fedvol_core.games import shapley
from fedvol_core.utilities.cells import (
    Statistic,
    alpha_for,
    cell_of,
    discretise,
    log_robust_volume,
    log_volume,
)

DIMENSIONS = (1, 2, 5, 10)
SIZES = (20, 100, 500)
OMEGAS = (0.01, 0.1, 0.5, 1.0)
ALPHAS = (None, 0.001, 0.01, 0.1)


@dataclass(frozen=True)
class Theory:
    agreement: dict[tuple[str, int], Floats]  # by distribution and d: (SIZES, bias or error)
    smallest_growth: float
    tracking: dict[int, Floats]  # by d: (OMEGAS,)
    smallest_margin: float
    smallest_default_robustness: float
    dishonest: dict[tuple[str, int, float], Floats]  # by way of copying, d, ω: (mean or centre,)
    trials: int


def larger_is_better(first: Floats, second: Floats) -> tuple[bool, bool]:
    """Whether the table of larger volume has the nearer pseudo-inverse, and the lower error.

    Both are judged against the two tables together. The target is the last column.
    """
    small, large = sorted((first, second), key=lambda table: log_volume(table[:, :-1]))
    both = np.concatenate([small, large])
    whole = np.linalg.pinv(both[:, :-1])
    is_small = (np.arange(len(both)) < len(small))[:, None]
    # A part's pseudo-inverse is that of the whole with the other rows set to 0.
    bias = [np.linalg.norm(np.linalg.pinv(both[:, :-1] * m) - whole) for m in (is_small, ~is_small)]
    error = [squared_error(least_squares(table), both) for table in (small, large)]
    return bool(bias[1] <= bias[0]), error[1] <= error[0]


def agreement(kind: str, d: int, n: int, trials: int, rng: np.random.Generator) -> Floats:
    """How often each half of `larger_is_better` holds for two tables of one distribution."""
    outcomes = []
    for _ in range(trials):
        x = rng.normal(size=(2, n, d)) if kind == "normal" else rng.random((2, n, d))
        y = np.sin(x @ rng.normal(size=(d, 1)))
        outcomes.append(larger_is_better(*np.concatenate([x, y], axis=2)))
    return np.asarray(np.mean(outcomes, axis=0))


def growth(rng: np.random.Generator) -> float:
    """The factor by which one more row changes the volume of a random table."""
    d = rng.integers(1, 11)
    x = rng.normal(size=(rng.integers(d + 1, 200), d))
    return math.exp(log_volume(x) - log_volume(x[:-1]))


def tracking_error(d: int, omega: float, rng: np.random.Generator) -> float:
    """By what fraction `RV(a) / RV(b)` misses `Vol(a) / Vol(b)`, for 100 and 200 normal rows."""
    a, b = (
        log_robust_volume(x, omega) - log_volume(x)
        for x in (rng.normal(size=(100, d)), rng.normal(size=(200, d)))
    )
    return abs(math.expm1(a - b))


def robustness_margin(alpha: float | None, rng: np.random.Generator) -> tuple[float, float]:
    """γ of a random table, and its ratio to the bound `(1 − α)^cells`."""
    x = rng.normal(size=(rng.integers(30, 200), rng.integers(1, 7)))
    omega = float(rng.choice(OMEGAS))
    cells = len(discretise(x, omega)[1])
    gamma = robustness(x, omega, alpha)
    return gamma, gamma / (1 - alpha_for(cells, alpha)) ** cells


def dishonest_inflation(way: str, d: int, omega: float, rng: np.random.Generator) -> Floats:
    """RV after over before, by cell means and by centres, when 200 rows gain nine rough copies."""
    x = rng.normal(size=(200, d))
    if way == "outermost":
        outwards = x[np.argsort(-np.linalg.norm(x, axis=1))]
        _, first = np.unique(cell_of(outwards, omega), axis=0, return_index=True)
        copies = np.tile(outwards[first], (9, 1))
    else:
        copies = np.tile(x, (9, 1)) + rng.normal(scale=0.01, size=(9 * len(x), d))

    def ratio(statistic: Statistic) -> float:
        after = log_robust_volume(np.concatenate([x, copies]), omega, statistic=statistic)
        return math.exp(after - log_robust_volume(x, omega, statistic=statistic))

    return np.array([ratio("mean"), ratio("centre")])


def pooled_shares(tables: Sequence[Floats], omega: float, alpha: float | None) -> Floats:
    """RVSV straight from the definition, for standardised tables."""
    logs = [-math.inf]
    for mask in range(1, 1 << len(tables)):
        rows = np.concatenate([table for i, table in enumerate(tables) if mask >> i & 1])
        logs.append(log_robust_volume(rows, omega, alpha))
    return shapley(np.exp(np.array(logs) - logs[-1]))


def measure(data: Path, trials: int = 500) -> Theory:
    rng = np.random.default_rng(0)
    few = range(max(trials // 10, 1))
    margins = np.array([[robustness_margin(alpha, rng) for _ in few] for alpha in ALPHAS])
    return Theory(
        agreement={
            (kind, d): np.array([agreement(kind, d, n, trials, rng) for n in SIZES])
            for kind, d in itertools.product(("normal", "uniform"), DIMENSIONS)
        },
        smallest_growth=min(growth(rng) for _ in range(trials)),
        tracking={
            d: np.array([np.median([tracking_error(d, w, rng) for _ in few]) for w in OMEGAS])
            for d in DIMENSIONS
        },
        smallest_margin=margins[..., 1].min(),
        smallest_default_robustness=margins[0, :, 0].min(),
        dishonest={
            case: np.median([dishonest_inflation(*case, rng) for _ in few], axis=0)
            for case in itertools.product(("outermost", "noisy"), (2, 6), (0.1, 1.0))
        },
        trials=trials,
    )


def report(theory: Theory, figures: Path) -> dict[str, str]:
    sizes = " / ".join(map(str, SIZES))
    ways = {"outermost": "The outermost row of each cell", "noisy": "Every row, with noise"}
    return {
        "accuracy": page.table(
            ["Rows", "d", f"Nearer pseudo-inverse, n = {sizes}", f"Lower error, n = {sizes}"],
            (
                [kind, d, *(page.joined(rates, 2) for rates in by_size.T)]
                for (kind, d), by_size in theory.agreement.items()
            ),
        ),
        "bounds": page.table(
            ["Quantity", "Bound", "Smallest seen"],
            [
                ["Volume with one more row, over volume", "≥ 1", f"{theory.smallest_growth:.8f}"],
                ["γ over `(1 − α)^cells`", "≥ 1", f"{theory.smallest_margin:.4f}"],
                ["γ at the default α", "≥ 0.9", f"{theory.smallest_default_robustness:.4f}"],
            ],
        ),
        "tracking": page.table(
            ["d", *(f"ω = {omega:g}" for omega in OMEGAS)],
            ([d, *(f"{e:.1%}" for e in errors)] for d, errors in theory.tracking.items()),
        ),
        "dishonest": page.table(
            ["What is copied", "d", "ω", "Inflation by cell means / centres"],
            (
                [ways[way], d, f"{omega:g}", page.joined(ratios, 2)]
                for (way, d, omega), ratios in theory.dishonest.items()
            ),
        ),
    }
