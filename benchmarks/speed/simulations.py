"""Whole simulations, each in a process of its own."""

import json
import tempfile
from pathlib import Path

from benchmarks.measuring import FEDVOL, PYTHON, Usage, quickest, report, report_ratio, run

WORKLOAD = [*PYTHON, "-m", "benchmarks.speed.workloads"]
COLUMNS = 16


def table(folder: str, rows: int, seed: int) -> Path:
    path = Path(folder, f"table{seed}-{rows}.parquet")
    if not path.exists():
        run(*WORKLOAD, "write", path, rows, COLUMNS, seed)
    return path


def bounds(columns: int) -> str:
    return "".join(f"[column.x{number + 1}]\nmin = -6\nmax = 6\n" for number in range(columns))


def _timed_inside(*arguments: object) -> tuple[Usage, list[float]]:
    """A workload that times itself, to leave out making its tables; and what else it prints."""
    usage = run(*WORKLOAD, *arguments)
    seconds, processor, *rest = json.loads(usage.output)
    return Usage(seconds, processor, usage.peak, ""), rest


def private(rows: int = 500_000, repeats: int = 5) -> None:
    with tempfile.TemporaryDirectory() as folder:
        files = [table(folder, rows, seed) for seed in range(4)]
        given, found = Path(folder, "given.toml"), Path(folder, "found.toml")
        given.write_text(f"epsilon = 3\n{bounds(COLUMNS)}")
        found.write_text("epsilon = 3\n")
        studies = ([*FEDVOL, "simulate", *files, "--json", "--study", t] for t in (given, found))
        *ours, theirs = quickest(repeats, *studies, [*WORKLOAD, "polars", *files])
    for usage, case, most in zip(ours, ("bounds given", "no bounds"), (1.4, 1.7), strict=True):
        if not json.loads(usage.output)["privacy"]:
            raise RuntimeError("The study was not private.")
        what = f"A private study, 4 × {rows:,} × {COLUMNS}, {case}, beside Polars"
        report_ratio(what, usage, theirs, most)


def simulate(rows: int = 500_000) -> None:
    with tempfile.TemporaryDirectory() as folder:
        files = [table(folder, rows, seed) for seed in range(4)]
        ours, theirs = quickest(
            3, [*FEDVOL, "simulate", *files, "--json"], [*WORKLOAD, "polars", *files]
        )
    cells = sum(entry["cells"] for entry in json.loads(ours.output)["providers"])
    if cells != int(theirs.output):
        raise RuntimeError(f"fedvol finds {cells:,} cells and Polars {int(theirs.output):,}.")
    report_ratio(f"Plain simulate, 4 × {rows:,} × {COLUMNS}, beside Polars", ours, theirs, 1.8)


def crowd(providers: int = 1_000) -> None:
    usage, _ = _timed_inside("crowd", providers, "private")
    figure = f"{usage.seconds:.0f} s by the clock, and {usage.processor:.0f} s of processor time"
    report(f"{providers:,} private providers", figure, "120 s by the clock", usage.seconds <= 120)


def trusted(providers: int = 1_000) -> None:
    counts = providers, providers // 10
    (many, (error,)), (few, _) = (_timed_inside("crowd", count, "trusted") for count in counts)
    report_ratio(f"{providers:,} trusted providers, beside a tenth as many", many, few, 20)
    figure = f"±{100 * error:.2g}% of the mean share"
    report("Their largest sampling error", figure, "at most ±5%", error <= 0.05)


def embeddings(rows: int = 20_000) -> None:
    (ours, _), (theirs, _) = (_timed_inside("wide", side, rows) for side in ("fedvol", "numpy"))
    report_ratio(f"Plain simulate, 10 × {rows:,} × 384, beside Gram and Cholesky", ours, theirs, 5)


def page(providers: int = 50) -> None:
    with tempfile.TemporaryDirectory() as folder:
        run(*WORKLOAD, "cars", folder, providers, 2_000)
        plain = [*FEDVOL, "simulate", *sorted(Path(folder).glob("*.parquet")), "--json"]
        plain += ["--real-values", "column_2=555"]  # a road tax that looks like a code
        ours, theirs = quickest(2, [*plain, "--report", Path(folder, "report.html")], plain)
    report_ratio(f"A report on {providers} providers of cars, beside no report", ours, theirs, 1.5)


def start() -> None:
    ours, theirs = quickest(10, [*FEDVOL, "--help"], [*PYTHON, "-c", "import numpy"])
    report_ratio("fedvol --help, beside importing NumPy", ours, theirs, 2)
