"""Three small studies on made-up tables: with two cheats, for a task, and with privacy."""

import numpy as np

from fedvol.api.demo.made_up import BOUNDS, JUDGE, SITES, TARGET, clinics
from fedvol.api.simulation import simulate
from fedvol_core.arrays import Floats
from fedvol_core.games import shapley
from fedvol_core.utilities.cells import volume

STORIES = {
    "north": "honest",
    "south": "honest",
    "east": "honest, but resold",
    "copier": "its rows ten times",
    "reseller": "east's rows",
}


def demo_tables() -> dict[str, Floats]:
    random = np.random.default_rng(0)
    north, south, east, own = (random.normal(size=(400, 4)) for _ in range(4))
    return dict(zip(STORIES, [north, south, east, np.tile(own, (10, 1)), east], strict=True))


def plain_shares(tables: list[Floats]) -> Floats:
    """Shapley shares of plain volume, from pooled rows."""
    values = np.zeros(2 ** len(tables))
    for mask in range(1, len(values)):
        values[mask] = volume(np.vstack([t for i, t in enumerate(tables) if mask >> i & 1]))
    shares: Floats = shapley(values) / values[-1]
    return shares


def cheating_rows() -> list[list[str]]:
    tables = demo_tables()
    robust = simulate(tables).shares
    plain = plain_shares(list(tables.values()))
    return [
        [name, STORIES[name], f"{len(table):,}", f"{share:.1%}", f"{robust[name]:.1%}"]
        for (name, table), share in zip(tables.items(), plain, strict=True)
    ]


def task_rows() -> list[list[str]]:
    """What each clinic is paid for its variety, and for predicting the registry's outcomes."""
    tables, columns = clinics(), list(BOUNDS)
    task = simulate(tables, columns=columns, utility="prediction", target=TARGET, judge=JUDGE)
    del tables[JUDGE]
    variety = simulate(tables, columns=columns, utility="per-dimension").shares
    return [
        [name, SITES[name].story, f"{len(rows):,}"]
        + [f"{shares[name]:.1%}" for shares in (variety, task.shares)]
        for name, rows in tables.items()
    ]


def private_rows() -> list[list[str]]:
    """The clinics' shares of variety from noisy summaries, beside those from exact ones."""
    tables = {name: rows for name, rows in clinics().items() if name != JUDGE}
    bounds = {column: {"min": low, "max": high} for column, (low, high) in BOUNDS.items()}
    result = simulate(tables, columns=list(bounds), column=bounds, epsilon=1, check=True)
    exact = result.pooled_shares or {}
    return [
        [one.name, f"{exact[one.name]:.1%}", f"{one.share:.1%}", f"{one.noise_error:.1%}"]
        for one in result.providers
    ]
