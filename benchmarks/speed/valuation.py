"""The valuation's speed, memory and accuracy, each beside its yardstick and its target.

Run from the repository's root: python -m benchmarks.speed.valuation [NAME...]
Times are processor time, so set OPENBLAS_NUM_THREADS=1 to keep idle threads out of them.
"""

import itertools
import os
import sys
import time
import tracemalloc
import warnings
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial

import numpy as np

from benchmarks.measuring import PYTHON, Child, report, run
from benchmarks.valuation_data import MAKES, cars, drawn_cars, housing
from fedvol_core.arrays import Floats
from fedvol_core.games import shapley, value
from fedvol_core.trusted.pool import TrustedPool
from tests.core.valuation.studies import worths
from tests.support import ledger_of


def ledger(tables: Iterable[Floats], **settings: object) -> TrustedPool:
    return ledger_of({f"p{number}": table for number, table in enumerate(tables)}, **settings)


def seconds(work: Callable[[], object], repeats: int = 3) -> float:
    times = []
    for _ in range(repeats):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times)


def report_ratio(what: str, ours: float, theirs: float, most: float) -> None:
    figure = f"{ours / theirs:.2f}×, {ours:.2f} s beside {theirs:.2f} s"
    report(what, figure, f"at most {most}×", ours <= most * theirs)


def slogdet_seconds(side: int) -> float:
    """For 2²⁰ matrices, in batches that fit the cache."""
    rows = np.random.default_rng(0).normal(size=(4096, 4 * side, side))
    matrices = rows.transpose(0, 2, 1) @ rows
    return seconds(lambda: [np.linalg.slogdet(matrices) for _ in range(256)])


def gaussian(providers: int, rows: int, columns: int) -> list[Floats]:
    rng = np.random.default_rng(0)
    spreads = rng.uniform(0.7, 1.3, (providers, columns))
    return [rng.normal(size=(rows, columns)) * spread for spread in spreads]


def exact() -> None:
    study = ledger(gaussian(20, 500, 8), method="exact")
    report_ratio(
        "Exact, 20 providers, beside slogdet", seconds(lambda: value(study)), slogdet_seconds(8), 2
    )


def dealt() -> None:
    rows = np.random.default_rng(0).permutation(np.vstack([cars(make)[:, :-1] for make in MAKES]))
    study = ledger(np.array_split(rows, 20), method="exact")
    sets = len(study.overlap.set_size)
    what = f"Exact, used cars dealt to 20 ({sets:,} holder sets), beside slogdet"
    report_ratio(what, seconds(lambda: value(study)), slogdet_seconds(5), 20)


def auto() -> None:
    study = ledger(drawn_cars(25, 5_000))
    sampled = replace(study, terms=replace(study.terms, method="sampled"))
    ours, theirs = (seconds(partial(value, one), repeats=2) for one in (study, sampled))
    report_ratio("auto, 25 providers of 5,000 overlapping cars, beside sampled", ours, theirs, 2)


def threads() -> None:
    workload = [*PYTHON, "-m", "benchmarks.speed.workloads", "exact"]
    with Child(*PYTHON, "-c", "while True: pass"):
        ours, theirs = (
            float(run("env", f"OPENBLAS_NUM_THREADS={count}", *workload).output)
            for count in (os.cpu_count(), 1)
        )
    report_ratio("Exact while a core is busy, beside one BLAS thread", ours, theirs, 1.2)


def memory() -> None:
    study = ledger(gaussian(24, 500, 8), method="exact")
    tracemalloc.start()
    took = seconds(lambda: value(study), repeats=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    figure = f"{peak / 2**20:.0f} MiB allocated at the peak, in {took:.1f} s"
    report("Exact, 24 providers", figure, "under 2 GiB", peak < 2**31)


def thousand() -> None:
    for columns in (8, 4):
        study = ledger(gaussian(1000, 1000, columns), tolerance=0.05 / 1000)
        start = time.process_time()
        result = value(study)
        took = time.process_time() - start
        error = result.sampling_error.max() * 1000
        what = f"1,000 providers, {columns} columns ({len(study.overlap.set_size):,} holder sets)"
        figure = f"±{100 * error:.2g}% of the mean share in {took:.1f} s"
        report(what, figure, "±5% in under 10 s", error <= 0.05 and took < 10)


def shapiq_errors(values: Floats, seeds: int) -> dict[str, float]:
    """The root mean square error of each of shapiq's Shapley estimators at 1,000 evaluations."""
    import shapiq

    truth, errors = shapley(values), {}
    names = ("OwenSamplingSV", "StratifiedSamplingSV", "SVARM", "UnbiasedKernelSHAP",
             "PermutationSamplingSV", "KernelSHAP", "kADDSHAP")  # fmt: skip
    for name, paired in itertools.product(names, (False, True)):
        misses = []
        for seed in range(seeds):
            estimator = getattr(shapiq, name)(n=16, random_state=seed, pairing_trick=paired)
            with warnings.catch_warnings(action="ignore"):
                found = estimator.approximate(
                    1000, lambda inside: values[np.atleast_2d(inside) @ (1 << np.arange(16))]
                )
            misses.append([found[(provider,)] for provider in range(16)] - truth)
        errors[name + " (paired)" * paired] = float(np.sqrt(np.mean(np.square(misses))))
    return errors


def sampled() -> None:
    rng, rows = np.random.default_rng(0), housing()
    sizes = rng.permutation(np.geomspace(1, 20, 16))
    cuts = (np.cumsum(sizes) / sizes.sum() * len(rows)).astype(int)[:-1]
    orders = {
        "at random": rng.permutation(len(rows)),
        "by region": rows[:, 1].argsort(kind="stable"),
    }
    coalitions = np.arange(2**16)[:, None] >> np.arange(16) & 1
    for (split, order), utility in itertools.product(orders.items(), ("volume", "per-dimension")):
        study = ledger(
            np.split(rows[order], cuts), utility=utility, method="sampled", max_evaluations=1000
        )
        values = worths(study, coalitions)
        runs = [value(replace(study, terms=replace(study.terms, seed=seed))) for seed in range(50)]
        misses = np.array([one.shares for one in runs]) - shapley(values)
        ours = np.sqrt(np.mean(misses**2))
        best, theirs = min(shapiq_errors(values, 10).items(), key=lambda entry: entry[1])
        what = f"Sampled, California {split}, {utility}"
        figure = f"RMS error {theirs / ours:.1f}× lower, {ours:.1e} beside {theirs:.1e} of {best}"
        report(what, figure, "10× lower", theirs >= 10 * ours)
        covered = np.mean(np.abs(misses) <= [one.sampling_error for one in runs])
        report(what, f"intervals cover {covered:.1%}", "90 to 99%", 0.9 <= covered <= 0.99)


BENCHMARKS = {w.__name__: w for w in (exact, dealt, auto, threads, memory, thousand, sampled)}

if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - set(BENCHMARKS):
        sys.exit(f"No benchmark is called {min(unknown)}. Choose from {', '.join(BENCHMARKS)}.")
    for name in sys.argv[1:] or BENCHMARKS:
        BENCHMARKS[name]()
