"""Parquet and Arrow files."""

from pathlib import Path

import polars as pl

from fedvol_client.reading.formats.frames import open_frame, open_lazy, refusing_damage
from fedvol_client.reading.raw import RawTable

_SMALL_FILE = 1 << 20  # bytes; streaming costs more than such a file's whole read


def open_parquet(path: Path, label: str) -> RawTable:
    with refusing_damage(label, "Parquet"):
        # An absolute path cannot be taken for a URL.
        scan = pl.scan_parquet(path.absolute(), glob=False, hive_partitioning=False)
        return open_lazy(scan, label, "Parquet", small=path.stat().st_size < _SMALL_FILE)


def open_arrow(path: Path, label: str, is_stream: bool) -> RawTable:
    with refusing_damage(label, "Arrow"):
        if is_stream:
            with path.open("rb") as file:
                return open_frame(pl.read_ipc_stream(file), label, "an Arrow stream")
        scan = pl.scan_ipc(path.absolute(), glob=False, hive_partitioning=False)
        return open_lazy(scan, label, "Arrow", small=path.stat().st_size < _SMALL_FILE)
