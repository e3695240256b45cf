"""A small federation with two cheats, and what plain and robust volume would pay each member."""

import numpy as np

from fedvol.api.simulation import simulate
from fedvol_core.arrays import Floats
from fedvol_core.cells.volume import volume
from fedvol_core.valuation import shapley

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


def demo_rows() -> list[list[str]]:
    tables = demo_tables()
    robust = simulate(tables).shares
    plain = plain_shares(list(tables.values()))
    return [
        [name, STORIES[name], f"{len(table):,}", f"{share:.1%}", f"{robust[name]:.1%}"]
        for (name, table), share in zip(tables.items(), plain, strict=True)
    ]
