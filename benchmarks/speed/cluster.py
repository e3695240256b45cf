"""One provider's private study, with its rows on a Dask cluster of two workers on loopback."""

import tempfile
from contextlib import ExitStack
from pathlib import Path

from benchmarks.measuring import PYTHON, Child, Usage, report, report_ratio, run
from benchmarks.speed.served import free_port, study_of
from benchmarks.speed.simulations import WORKLOAD

COLUMNS, FILE_ROWS = 8, 1_000_000
DASK = [*PYTHON, "-m", "dask"]


def cluster(rows: int = 100_000_000) -> None:
    small, large = _measured(rows // 10), _measured(rows)
    report_ratio(f"{rows:,} rows × {COLUMNS} on Dask, beside a tenth as many", large, small, 12)
    report("A worker's peak", f"{large.peak / 2**30:.2f} GiB", "under 2 GiB", large.peak < 2**31)


def _measured(rows: int) -> Usage:
    """The time of the client and of the whole cluster, and the greater of the workers' peaks."""
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        run(*WORKLOAD, "parts", folder / "large", rows // FILE_ROWS, FILE_ROWS, COLUMNS)
        run(*WORKLOAD, "write", folder / "small.parquet", 10_000, COLUMNS, 1)
        address, processes = _started(stack, folder)
        before = sum(process.processor() for process in processes)
        providers = [[folder / "large", "--dask", address], [folder / "small.parquet"]]
        study = study_of(providers, columns=COLUMNS)
        spent = sum(process.processor() for process in processes) - before
        peak = max(worker.stop().peak for worker in processes[1:])
    study.check_cells(rows)
    return Usage(study.clients[0].seconds, study.clients[0].processor + spent, peak, "")


def _started(stack: ExitStack, folder: Path) -> tuple[str, list[Child]]:
    """The scheduler's address, and its process and then the workers', once both have joined it."""
    port = free_port()
    address = f"tcp://127.0.0.1:{port}"
    loopback = "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"
    # With no nanny, a worker is the process that is measured, and is not restarted if it dies.
    size = "--no-nanny", "--nthreads", 1, "--memory-limit", "2GiB", "--local-directory", folder
    worker = "env", "OPENBLAS_NUM_THREADS=1", *DASK, "worker", address, *loopback, *size
    commands = (*DASK, "scheduler", "--port", port, *loopback), worker, worker
    processes = [stack.enter_context(Child(*command)) for command in commands]
    run(*WORKLOAD, "await_workers", address, 2)
    return address, processes
