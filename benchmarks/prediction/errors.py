"""How often `data_error` covers the move of a share between two samples."""

import numpy as np

from benchmarks.prediction.data import FEDERATIONS, Tables, federation, thinned
from benchmarks.prediction.studies import JUDGE, judged
from fedvol_core.games import shares_of, value
from fedvol_core.trusted.ledger import Ledger

SEEDS = range(3)


def halves(name: str, random: np.random.Generator, named: bool) -> tuple[Tables, Tables]:
    """Two samples of the same sizes from every provider, with no row in common."""
    tables = thinned(federation(name), random)
    if named:
        held = random.permutation(np.vstack([t[: len(t) // 5] for t in tables.values()]))
        tables = {name: t[len(t) // 5 :] for name, t in tables.items()} | {JUDGE: held}
    first, second = ({n: t[at::2][: len(t) // 2] for n, t in tables.items()} for at in (0, 1))
    return first, second


def _study(tables: Tables, **settings: object) -> Ledger:
    paid = {name: rows for name, rows in tables.items() if name != JUDGE}
    return judged(paid, tables.get(JUDGE), **settings)


def data_cover(name: str, named: bool, seeds: range = SEEDS) -> float:
    """The part of shares that another sample moves by no more than their `data_error`."""
    covered = []
    for seed in seeds:
        first, second = halves(name, np.random.default_rng(seed), named)
        found = value(_study(first))
        moves = abs(shares_of(_study(second))[0] - found.shares)
        covered.append((moves <= found.scoring.data_error)[:8].mean())
    return float(np.mean(covered))


def main() -> None:
    print(f"| Judge | {' | '.join(FEDERATIONS)} | All |")
    for judge, named in (("Named", True), ("Peers", False)):
        found = [data_cover(name, named) for name in FEDERATIONS]
        print(f"| {judge} | {' | '.join(f'{part:.1%}' for part in [*found, np.mean(found)])} |")
