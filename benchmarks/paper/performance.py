"""Experiment 1: do providers of higher robust volume give a better least-squares fit?"""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from scipy import stats

from benchmarks.paper import data as sets
from benchmarks.paper import page
from fedvol.research.baselines import least_squares, paper_scale, squared_error
from fedvol_core.arrays import Floats
from fedvol_core.utilities.cells import log_robust_volume

PROVIDERS, ROWS, TEST_ROWS = 8, 50, 250
ORDERS = (
    "add highest RV first, or remove lowest first",
    "add lowest RV first, or remove highest first",
    "random order",
)
ERRORS = ("Train", "Test")


def draw(pools: Sequence[Floats], rng: np.random.Generator) -> tuple[list[Floats], Floats]:
    """Standardised providers and test rows, with no row in two places, from one pool or eight."""
    size = (ROWS + TEST_ROWS) * PROVIDERS // len(pools)
    rows = np.concatenate([rng.choice(pool, size, replace=False) for pool in pools])
    parts = np.split(rows, PROVIDERS)
    scale = paper_scale([part[:ROWS] for part in parts])
    parts = [scale.standardise(part) for part in parts]
    return [part[:ROWS] for part in parts], np.concatenate([part[ROWS:] for part in parts])


def curves(tables: Sequence[Floats], test: Floats, rng: np.random.Generator) -> Floats:
    """(order, train or test, providers kept − 1): the error of a fit to the first providers."""
    train = np.concatenate(tables)
    shuffled = rng.permutation(len(tables))
    values = np.array([log_robust_volume(tables[i][:, :-1]) for i in shuffled])
    rising = shuffled[np.argsort(values, kind="stable")]
    errors = np.zeros((len(ORDERS), len(ERRORS), len(tables)))
    for o, order in enumerate((rising[::-1], rising, shuffled)):
        for last in range(len(tables)):
            weights = least_squares(np.concatenate([tables[i] for i in order[: last + 1]]))
            errors[o, :, last] = squared_error(weights, train), squared_error(weights, test)
    return errors


def measure(data: Path, draws: int = 50) -> dict[str, Floats]:
    """For each data set, the `curves` of each draw."""
    pools = {
        "Credit card": [sets.credit_card(data)],
        "Uber and Lyft": [sets.uber_and_lyft(data)],
        "Used cars": sets.used_cars(data),
        "TripAdvisor": [sets.tripadvisor(data)],
    }
    return {
        name: np.array(
            [curves(*draw(pool, rng), rng) for rng in map(np.random.default_rng, range(draws))]
        )
        for name, pool in pools.items()
    }


def interval(samples: Floats) -> tuple[Floats, Floats]:
    """The mean over the first axis, and half of its 95% t interval."""
    half = stats.t.ppf(0.975, len(samples) - 1) * stats.sem(samples)
    return samples.mean(axis=0), np.asarray(half)


def report(results: dict[str, Floats], figures: Path) -> dict[str, str]:
    figure, axes = page.panels(len(ERRORS), len(results), sharex=True)
    kept = np.arange(1, PROVIDERS + 1)
    rows = []
    for column, (name, errors) in enumerate(results.items()):
        axes[0, column].set_title(name)
        axes[-1, column].set(xlabel="Providers kept", xticks=kept)
        for e, kind in enumerate(ERRORS):
            axis = axes[e, column]
            for o, order in enumerate(ORDERS):
                mean, half = interval(errors[:, o, e])
                axis.plot(kept, mean, c=page.COLOURS[o], marker=page.MARKERS[o], ms=4, label=order)
                axis.fill_between(
                    kept, mean - half, mean + half, fc=page.COLOURS[o], alpha=0.15, lw=0
                )
            axes[e, 0].set_ylabel(f"{kind} error")
            # With all eight kept, every order gives the same fit.
            rows.append([name, kind, *_summary(errors[:, :, e, :-1].mean(axis=2))])
    page.save(figure, figures / "paper-performance.png")
    header = ["Data", "Error", "Lowest − highest", "Random − highest"]
    return {"performance": page.table(header, rows)}


def _summary(errors: Floats) -> list[str]:
    highest, lowest, random = errors.T
    gaps = (interval(other - highest) for other in (lowest, random))
    return [f"{mean:+.3f} ± {half:.3f}" for mean, half in gaps]
