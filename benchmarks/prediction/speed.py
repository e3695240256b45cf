"""Processor seconds to value a coalition, beside retraining on it, and for many providers."""

import time
from collections.abc import Callable

import numpy as np

from benchmarks.prediction.data import FEDERATIONS, federation, split
from benchmarks.prediction.retraining import all_coalitions, retrained
from benchmarks.prediction.studies import judged
from fedvol_core.valuation import coalition_values, value


def seconds(work: Callable[..., object], *arguments: object) -> float:
    start = time.process_time()
    work(*arguments)
    return time.process_time() - start


def ratio(name: str) -> tuple[float, float]:
    """Seconds for a coalition: to value it, and to retrain on it. Both are means over the same."""
    one, random = split(name, 0), np.random.default_rng(0)
    tables, logs = [*one.tables.values()], coalition_values(judged(one.tables, one.held_out))[0]
    coalitions = random.permutation(all_coalitions(8)[1:])[:16]
    rows = [np.vstack([tables[i] for i in np.flatnonzero(members)]) for members in coalitions]
    ours = seconds(logs, np.tile(coalitions, (256, 1))) / 256
    return ours / 16, sum(seconds(retrained, own, [one.held_out]) for own in rows) / 16


def main() -> None:
    print("| Data | Valuing | Retraining | Ratio |")
    for name in FEDERATIONS:
        ours, theirs = ratio(name)
        print(f"| {name} | {ours * 1e6:.0f} µs | {theirs * 1e3:.0f} ms | {theirs / ours:,.0f} |")
    print("\n| Providers | Judge | Method | Coalitions | Seconds | Largest `sampling_error` |")
    # In the order of the stations, so that neighbouring providers are alike and others are not.
    pool = np.vstack([*federation("weather").values()])
    held = np.arange(len(pool)) % 20 == 0
    for count in (16, 100):
        tables = {f"p{i}": rows for i, rows in enumerate(np.array_split(pool[~held], count))}
        for sample in (pool[held], None):
            ledger, start = judged(tables, sample), time.process_time()
            found = value(ledger)
            print(
                f"| {count} | {'peers' if sample is None else 'named'} | {found.method} | "
                f"{found.evaluations:,} | {time.process_time() - start:.0f} | "
                f"{found.sampling_error.max():.5f} |"
            )
