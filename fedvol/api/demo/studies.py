"""Three studies on made-up tables: two private ones of clinics, and the paper's value."""

import numpy as np

from fedvol.api.demo.made_up import BOUNDS, JUDGE, PERSON, SITES, TARGET, clinics
from fedvol.api.simulation import simulate
from fedvol_core.arrays import Floats
from fedvol_core.games import shapley
from fedvol_core.terms.defaults import DEFAULT_EPSILON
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


def clinic_rows() -> list[list[str]]:
    """What private studies give each clinic for its variety, and for predicting strokes."""
    tables, columns = clinics(), list(BOUNDS)
    task = simulate(
        tables, columns=columns, person=PERSON, epsilon=DEFAULT_EPSILON, target=TARGET, judge=JUDGE
    )
    del tables[JUDGE]
    variety = simulate(tables, columns=columns, person=PERSON, epsilon=DEFAULT_EPSILON).shares
    return [
        [
            one.name,
            SITES[one.name].story,
            f"{variety[one.name]:.0%}",
            f"{one.share:.0%}",
            ", ".join(flag.code for flag in one.flags),
        ]
        for one in task.providers
    ]
