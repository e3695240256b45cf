"""A provider's table, read under a study's terms."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from fedvol_client.modes import wing_of
from fedvol_client.reading import ReadOptions, ReadReport, Source
from fedvol_client.reading.formats.arrays import Labelled
from fedvol_client.reading.snapshot import Snapshot
from fedvol_client.summary import Table
from fedvol_client.summary.loading import load_here, load_on_cluster
from fedvol_client.summary.outofcore.workspace import Status
from fedvol_client.summary.table import silent
from fedvol_core.errors import InputError, listed
from fedvol_core.limits import HEAVY_LOSS
from fedvol_core.notes import Note
from fedvol_core.terms import Terms

Data = Source | Sequence[Source]


@dataclass(frozen=True)
class Loaded:
    """A provider's table, and how it was read. Leaving its `with` block frees what it spilled."""

    table: Table
    report: ReadReport

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.table.close()

    def losses(self) -> list[str]:
        """A phrase for each way in which rows were left out or changed."""
        report, table = self.report, self.table
        missing = [column for column, count in report.missing.items() if count]
        clipped = {column: count for column, count in report.clipped.items() if count}
        phrases = []
        if report.rows_dropped:
            cause = f"for lack of {listed(missing)}{report.lone_aside}"
            phrases.append(f"{report.rows_dropped:,} dropped {cause}")
        if table.further_rows:
            phrases.append(f"{table.further_rows:,} left out as further rows of a person")
        if table.withheld:
            columns = listed(table.withheld_for)
            phrases.append(f"{table.withheld:,} withheld because {columns} would single them out")
        if clipped:
            count = sum(clipped.values())
            phrases.append(f"{count:,} value{'s' * (count > 1)} clipped in {listed([*clipped])}")
        return phrases

    def heavy_clipping(self) -> list[Note]:
        """A note on each column of which so much was clipped that it will shape the share."""
        return [
            Note("heavily-clipped", {"column": column, "fraction": fraction})
            for column, fraction in _clipped(self.report).items()
            if fraction >= HEAVY_LOSS
        ]

    def sentence(self) -> str:
        counts = f"{self.report.rows_read:,} rows read, {self.table.rows:,} used"
        return "; ".join([counts, *self.losses()]) + "."


def sources_of(data: Data) -> list[Source]:
    """One table may be given as one source, as a list of them, or as `(X, y)`."""
    if pair := Labelled.of(data):
        return [pair]
    if isinstance(data, list | tuple) and not (data and isinstance(data[0], list | tuple)):
        return list(data)
    return [data]  # type: ignore[list-item]


def options_of(reading: ReadOptions | None) -> ReadOptions:
    """The caller's reading options, or the defaults. Refuses anything of another type."""
    if not isinstance(reading, ReadOptions | None):
        raise InputError('reading must be a fedvol.ReadOptions, such as ReadOptions(decimal=",").')
    return reading or ReadOptions()


def load(
    sources: Sequence[Source],
    terms: Terms,
    options: ReadOptions,
    name: str,
    *,
    spill: Path | None = None,
    dask: str | None = None,
    status: Status = silent,
    threads: int | None = None,
    snapshot: Snapshot | None = None,
) -> Loaded:
    """Read and summarise a table, on the Dask cluster at the address `dask` if there is one.

    What memory cannot hold goes into the folder `spill`, which is made only if that happens. None
    is the system's temporary folder. `status` also hears of later work on the table. A `snapshot`
    is read in place of the sources, or else drafted from them.
    """
    status(Note("reading-files"))  # a workbook, say, gives no rows until it is read whole
    if dask is None:
        table, report = load_here(sources, terms, options, name, spill, threads, status, snapshot)
    else:
        table, report = load_on_cluster(sources, terms, options, name, dask, status)
    try:
        table = wing_of(terms).screened(table)
    except BaseException:
        table.close()
        raise
    clipped = max(report.clipped.values(), default=0)
    table = replace(table, dropped=report.rows_dropped, blank=report.rows_blank, clipped=clipped)
    return Loaded(table, report)


def _clipped(report: ReadReport) -> dict[str, float]:
    """For each column, the fraction of the kept rows whose value lay beyond a bound."""
    kept = max(report.rows_read - report.rows_dropped, 1)
    return {column: count / kept for column, count in report.clipped.items()}
