"""Studies whose terms name a budget and nothing else that bears on the value. Noise is seeded."""

from collections.abc import Iterable

import numpy as np

from benchmarks.prediction.data import Tables
from benchmarks.prediction.studies import JUDGE, settings_for
from fedvol.analysis.noise_trial import seeded_noise
from fedvol.analysis.private_replay import replayed
from fedvol_core.arrays import Floats
from fedvol_core.games import Pool, value
from fedvol_core.private.mode import PrivateMode
from fedvol_core.results.split import Split, split_of
from tests.support import ledger_of, table_of, terms_of

Random = np.random.Generator
MODES = {"Trusted": False, "Private": True}
# A label, whether the study is private, and whether it has a named judge.
SETTINGS = [
    (f"{mode}, {judges}", is_private, named)
    for mode, is_private in MODES.items()
    for judges, named in (("named judge", True), ("peers", False))
]


def pool_of(tables: Tables, is_private: bool, random: Random, **settings: object) -> Pool:
    settings |= {"budget": "100000"}
    if not is_private:
        return ledger_of(tables, **settings)
    terms = terms_of(tables, epsilon=3, **settings)
    own = {name: table_of([rows], terms) for name, rows in tables.items()}
    return replayed(PrivateMode(terms), own, seeded_noise(random))


def predicting(tables: Tables, is_private: bool, named: bool, random: Random) -> Pool:
    """A study of the last column. The table called `JUDGE` is left out among peers."""
    if not named:
        tables = {name: rows for name, rows in tables.items() if name != JUDGE}
    judge = {"judge": JUDGE} if named else {}
    return pool_of(tables, is_private, random, **settings_for(tables), **judge)


def paid(pool: Pool) -> tuple[Floats, Split]:
    """The paid providers' shares, and the split of the budget."""
    valuation = value(pool)
    return valuation.shares[pool.paid], split_of(pool, valuation)


def moved(one: Floats, other: Floats) -> float:
    """The part of the money that changes hands between two splits."""
    return float(np.abs(one - other).sum() / 2)


def row(label: str, figures: Iterable[float], style: str = ".3f") -> None:
    print(f"| {label} | {' | '.join(format(figure, style) for figure in figures)} |", flush=True)
