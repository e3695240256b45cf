"""Parquet and Arrow files, and Delta Lake tables."""

from functools import partial
from pathlib import Path

import polars as pl

from fedvol_client.reading.folders import refuse_versioned
from fedvol_client.reading.formats.databases import open_with_duckdb
from fedvol_client.reading.formats.frames import open_frame, open_lazy, refusing_damage
from fedvol_client.reading.matching import Wanted
from fedvol_client.reading.raw import RawTable, needs_extra

_SMALL_FILE = 1 << 20  # bytes; streaming costs more than such a file's whole read
_INTERVAL = pl.Struct({"months": pl.Int32, "days": pl.Int32, "nanoseconds": pl.Duration("ns")})


def open_parquet(path: Path, label: str, wanted: Wanted) -> RawTable:
    """The table in one Parquet file, read as its chunks are asked for."""
    with refusing_damage(label, "Parquet"):
        refuse_versioned(path, label)
        # An absolute path cannot be taken for a URL.
        scan_file = partial(pl.scan_parquet, path.absolute(), glob=False, hive_partitioning=False)
        scan = scan_file()
        try:
            schema = scan.collect_schema()
        except pl.exceptions.ComputeError as error:
            if "LogicalType" not in str(error):
                raise
            return open_with_duckdb(path, label)
        intervals = [name for name, dtype in schema.items() if dtype == _INTERVAL]
        if wanted.count(intervals):
            return open_with_duckdb(path, label)
        # Spark's timestamps reach the year 9999, and nanoseconds only 2262.
        if finest := [name for name, dtype in schema.items() if dtype == pl.Datetime("ns", None)]:
            scan = scan_file(
                schema={**schema, **dict.fromkeys(finest, pl.Datetime("us"))},
                cast_options=pl.ScanCastOptions(datetime_cast="nanosecond-downcast"),
            )
        if intervals:  # which Polars cannot read
            scan = scan.with_columns(pl.lit(None).alias(name) for name in intervals)
        return open_lazy(scan, label, "Parquet", small=path.stat().st_size < _SMALL_FILE)


def open_delta(folder: Path, label: str) -> RawTable:
    """The latest version of a Delta Lake table."""
    try:
        import deltalake
    except ImportError as error:
        raise needs_extra(label, "a Delta Lake table", "delta") from error
    with refusing_damage(label, "a Delta Lake table", deltalake.exceptions.DeltaError):
        table = deltalake.DeltaTable(folder.absolute())
        form = f"a Delta Lake table, at version {table.version()}"
        return open_lazy(pl.scan_delta(table), label, form)


def open_arrow(path: Path, label: str, is_stream: bool) -> RawTable:
    """The table in an Arrow file. A stream is loaded whole."""
    with refusing_damage(label, "Arrow"):
        if is_stream:
            with path.open("rb") as file:
                return open_frame(pl.read_ipc_stream(file), label, "an Arrow stream")
        scan = pl.scan_ipc(path.absolute(), glob=False, hive_partitioning=False)
        return open_lazy(scan, label, "Arrow", small=path.stat().st_size < _SMALL_FILE)
