"""How often `data_error` and `merge_error` cover what they stand for."""

from collections.abc import Iterator
from unittest import mock

import numpy as np

from benchmarks.prediction.data import FEDERATIONS, Tables, federation, split, thinned
from benchmarks.prediction.studies import JUDGE, judged
from fedvol_core.arrays import Floats
from fedvol_core.games import shares_of, value
from fedvol_core.reference.pooled import pooled_shares
from fedvol_core.trusted.ledger import Ledger
from fedvol_core.utilities.ramps import Ramps

SEEDS = range(5)
MERGE_SEEDS = range(4)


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


def data_cover(name: str, named: bool, seeds: range = SEEDS) -> Floats:
    """The part of shares within `data_error`: from another sample, and from a bootstrap sample."""
    covered = []
    for seed in seeds:
        first, second = halves(name, random := np.random.default_rng(seed), named)
        again = {n: t[random.integers(len(t), size=len(t))] for n, t in first.items()}
        found = value(_study(first))
        moves = [abs(shares_of(_study(other))[0] - found.shares) for other in (second, again)]
        covered.append([(move <= found.scoring.data_error)[:8].mean() for move in moves])
    return np.mean(covered, axis=0)


def overlapping(name: str, seed: int) -> Iterator[tuple[str, Tables, dict[str, object]]]:
    """Studies of three to six providers who share cells, in several ways."""
    random = np.random.default_rng(seed)
    count = int(random.integers(3, 7))
    tables = thinned(federation(name), random, 12_000)
    pool = random.permutation(np.vstack([*tables.values()]))
    judge = {JUDGE: pool[-1000:]} if seed % 2 else {}
    real = dict([*tables.items()][:count]) | judge
    sizes = random.integers(400, 2000, count)
    drawn = {f"p{i}": pool[random.choice(4000, n, replace=False)] for i, n in enumerate(sizes)}
    yield "Samples of one table", drawn | judge, {}
    yield "Real providers, `omega = 0.5`", real, {"omega": 0.5}
    yield "Real providers, three columns", {n: t[:, [0, 1, 2, -1]] for n, t in real.items()}, {}


def merge_ratios(seeds: range = MERGE_SEEDS) -> dict[str, list[tuple[float, float]]]:
    """For each kind of overlap, every share's distance from the pooled one, and its error."""
    found: dict[str, list[tuple[float, float]]] = {}
    for name in FEDERATIONS:
        for seed in seeds:
            for kind, tables, settings in overlapping(name, seed):
                # A flattened ramp moves a share too, and the pooled computation has none.
                with mock.patch.object(Ramps, "flattened", lambda self, *_: self):
                    valuation = value(ledger := _study(tables, **settings))
                distance = abs(valuation.shares - pooled_shares([*tables.values()], ledger.terms))
                paid = [valuation.approximate and name != JUDGE for name in tables]
                pairs = zip(distance[paid], valuation.approximation_error[paid], strict=True)
                found.setdefault(kind, []).extend(pairs)
    return found


def flattening(name: str) -> float:
    """The most that a share moves because providers flatten ramps on which few cells lie."""
    one = split(name, 0)
    with mock.patch.object(Ramps, "flattened", lambda self, *_: self):
        whole = shares_of(judged(one.tables, one.held_out))[0]
    return float(abs(shares_of(judged(one.tables, one.held_out))[0] - whole).max())


def main() -> None:
    print("| Data | Named judge: another sample | bootstrap | Peers: another sample | bootstrap |")
    every = [np.r_[data_cover(name, True), data_cover(name, False)] for name in FEDERATIONS]
    for name, found in zip([*FEDERATIONS, "All"], [*every, np.mean(every, axis=0)], strict=True):
        print(f"| {name} | {' | '.join(f'{part:.1%}' for part in found)} |")
    print("\n| Overlap | Shares | Covered | Median distance | Median `merge_error` |")
    for kind, pairs in merge_ratios().items():
        distance, error = np.array(pairs).T
        medians = f"{np.median(distance):.4f} | {np.median(error):.4f}"
        print(f"| {kind} | {len(pairs)} | {(distance <= error).mean():.0%} | {medians} |")
    print("\n| Data | Largest move of a share from flattening |")
    for name in FEDERATIONS:
        print(f"| {name} | {flattening(name):.4f} |")
