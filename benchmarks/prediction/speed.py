"""Processor seconds to value a coalition, beside retraining on it, and for many providers."""

import time
from collections.abc import Callable

import numpy as np

from benchmarks.prediction.data import FEDERATIONS, OTHER_STATIONS, STATIONS, split, table
from benchmarks.prediction.retraining import all_coalitions, retrained
from benchmarks.prediction.studies import judged
from fedvol_core.games import Valuation, value


def seconds(work: Callable[..., object], *arguments: object) -> float:
    start = time.process_time()
    work(*arguments)
    return time.process_time() - start


def ratio(name: str) -> tuple[float, float]:
    """Seconds for a coalition: to value it, and to retrain on it. Both are means over the same."""
    one, random = split(name, 0), np.random.default_rng(0)
    tables, game = [*one.tables.values()], judged(one.tables, one.held_out).game()
    coalitions = random.permutation(all_coalitions(8)[1:])[:16]
    rows = [np.vstack([tables[i] for i in np.flatnonzero(members)]) for members in coalitions]
    ours = seconds(game.log_worth, 1.0 * np.tile(coalitions, (256, 1)).T) / 256
    return ours / 16, sum(seconds(retrained, own, [one.held_out]) for own in rows) / 16


def many(count: int, named: bool, **settings: object) -> tuple[Valuation, float]:
    """A valuation of the 16 stations' rows cut into `count` providers, and its seconds."""
    # In the order of the stations, so that neighbouring providers are alike and others are not.
    pool = np.vstack([table("weather_aus", name) for name in (*STATIONS, *OTHER_STATIONS)])
    held = np.arange(len(pool)) % 20 == 0
    tables = {f"p{i}": rows for i, rows in enumerate(np.array_split(pool[~held], count))}
    ledger, start = judged(tables, pool[held] if named else None, **settings), time.process_time()
    return value(ledger), time.process_time() - start


def main() -> None:
    print("| Data | Valuing | Retraining | Ratio |")
    for name in FEDERATIONS:
        ours, theirs = ratio(name)
        print(f"| {name} | {ours * 1e6:.0f} µs | {theirs * 1e3:.0f} ms | {theirs / ours:,.0f} |")
    print("\n| Providers | Judge | Features | Method | Coalitions | Seconds | `sampling_error` |")
    for count in (8, 16):
        for named in (True, False):
            found, spent = many(count, named)
            print(
                f"| {count} | {'named' if named else 'peers'} | {found.dimension} | "
                f"{found.method} | {found.evaluations:,} | {spent:.0f} | "
                f"{found.sampling_error.max():.5f} |"
            )
