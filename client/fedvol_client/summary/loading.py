"""From a provider's sources to its table, on this machine or on its cluster."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from fedvol_client.reading import ReadOptions, ReadReport, Source, expand, read_batches
from fedvol_client.reading.batches import batch_width, check_losses, kept_batches
from fedvol_client.reading.folders import Partition
from fedvol_client.reading.snapshot import Snapshot
from fedvol_client.reading.sources import is_database
from fedvol_client.summary.outofcore.cluster import ClusterWorkspace
from fedvol_client.summary.outofcore.workspace import Columns, LocalWorkspace, Status, counted
from fedvol_client.summary.table import Table, sorting_task
from fedvol_core.arrays import Ints
from fedvol_core.errors import InputError, printable
from fedvol_core.terms import Terms

SHARE_BYTES = 64 << 20  # of small files, read in one task

File = tuple[Partition, int]  # with its size as the client sees it


def load_here(
    sources: Sequence[Source],
    terms: Terms,
    options: ReadOptions,
    name: str,
    spill: Path | None,
    threads: int | None,
    status: Status,
    snapshot: Snapshot | None,
) -> tuple[Table, ReadReport]:
    """Read the sources on this machine. What does not fit in memory goes to `spill`."""
    report, workspace = ReadReport(), LocalWorkspace(spill, threads)
    try:
        batches = read_batches(sources, terms, options, report, name)
        if snapshot:
            batches = snapshot.batches(batches, batch_width(terms), report)
        return Table.of(batches, terms, workspace, status), report
    except BaseException:
        workspace.close()
        raise


def load_on_cluster(
    sources: Sequence[Source],
    terms: Terms,
    options: ReadOptions,
    name: str,
    address: str,
    status: Status,
) -> tuple[Table, ReadReport]:
    """Have the Dask cluster at `address` read the files and keep the rows."""
    report = ReadReport()
    files = [_file(source) for source in expand(sources, report.sources)]
    if not files:
        raise InputError(f"{printable(name) or 'The table'} has no files. Name at least one.")
    workspace = ClusterWorkspace(address)
    try:
        jobs = [(share, terms, options) for share in _shares(files, workspace.threads)]
        runs, offsets = [], []
        done = counted(workspace.run(_read_share, jobs), len(jobs), "reading-files", status)
        for kept, (run_offsets, part) in done:
            runs.append(kept.pop())
            offsets.append(run_offsets)
            report.add(part)
        check_losses([printable(str(file.path)) for file, _ in files], name, report, terms)
        rows = report.rows_read - report.rows_dropped
        return Table.of_runs(runs, offsets, rows, terms, workspace, status), report
    except BaseException:
        workspace.close()
        raise


def _file(source: Source) -> File:
    if not isinstance(source, str | os.PathLike):
        raise InputError(
            f"A Dask cluster reads files, and this table is a {type(source).__name__}. Save it as "
            "Parquet where the workers can see it, or leave out dask."
        )
    if is_database(source):
        raise InputError(
            "A Dask cluster reads files, and not a database or a Delta Lake table. Leave out dask, "
            "or export the table as Parquet where the workers can see it."
        )
    path = Path(source).absolute()
    if not path.is_file():
        raise InputError(f"There is no file {printable(str(source))}. Check the path.")
    values = source.values if isinstance(source, Partition) else ()
    return Partition(path, values), path.stat().st_size


def _shares(files: Sequence[File], threads: int) -> Iterator[list[File]]:
    """Consecutive files for each task. Every run is cut once a part, so fewer runs are quicker."""
    most = min(SHARE_BYTES, sum(size for _, size in files) // max(1, threads))
    share: list[File] = []
    held = 0
    for path, size in files:
        if share and held + size > most:
            yield share
            share, held = [], 0
        share.append((path, size))
        held += size
    yield share


def _read_share(
    files: Sequence[File], terms: Terms, options: ReadOptions
) -> tuple[list[Columns], tuple[Ints, ReadReport]]:
    for file, size in files:
        if not (path := file.path).is_file() or path.stat().st_size != size:
            raise InputError(
                f"A Dask worker does not see {printable(str(path))} as this machine does. Put the "
                "files where both have them under the same path, and leave them unchanged."
            )
    report = ReadReport()
    batches = kept_batches([path for path, _ in files], terms, options, report, "", [])
    rows = np.concatenate([np.empty((0, batch_width(terms))), *batches])
    kept, (offsets, _) = sorting_task(terms)(rows)
    return list(kept), (offsets, report)
