"""How the time to read a table grows with its rows, in every format that can be written here."""

import gzip
import sqlite3
import tempfile
import time
import zipfile
from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path

import duckdb
import numpy as np
import polars as pl
import pyreadstat

from benchmarks.measuring import report
from fedvol_client.reading import ReadOptions, ReadReport, limits, read_table
from fedvol_core.terms import parse_terms

ROWS, COLUMNS, MOST = 5_000, list("abcd"), 13
PIECE = 4096  # values; even the small table then comes in several pieces, as a huge one does


def _zip(frame: pl.DataFrame, path: Path) -> None:
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("t.csv", frame.write_csv())


def _numpy(save: Callable[..., None], frame: pl.DataFrame, path: Path) -> None:
    with path.open("wb") as file:
        save(file, frame.to_numpy())


def _sqlite(frame: pl.DataFrame, path: Path) -> None:
    with closing(sqlite3.connect(path)) as link, link:
        link.execute("CREATE TABLE t (a, b, c, d)")
        link.executemany("INSERT INTO t VALUES (?, ?, ?, ?)", frame.rows())


def _duckdb(frame: pl.DataFrame, path: Path) -> None:
    with duckdb.connect(path) as link:
        link.from_arrow(frame).create("t")


WRITERS: dict[str, Callable[[pl.DataFrame, Path], object]] = {
    "CSV": pl.DataFrame.write_csv,
    "Gzipped CSV": lambda frame, path: path.write_bytes(gzip.compress(frame.write_csv().encode())),
    "Zipped CSV": _zip,
    "JSON Lines": pl.DataFrame.write_ndjson,
    "JSON": pl.DataFrame.write_json,
    "Parquet": pl.DataFrame.write_parquet,
    "Arrow": pl.DataFrame.write_ipc,
    "Delta Lake": pl.DataFrame.write_delta,
    "npy": partial(_numpy, np.save),
    "npz": partial(_numpy, np.savez),
    "Excel": pl.DataFrame.write_excel,
    "SQLite": _sqlite,
    "DuckDB": _duckdb,
    "Stata": pyreadstat.write_dta,
    "SPSS": pyreadstat.write_sav,
    "SPSS, compressed": partial(pyreadstat.write_sav, row_compress=True),
    "SPSS zsav": partial(pyreadstat.write_sav, compress=True),
    "SPSS portable": pyreadstat.write_por,
    "SAS transport": pyreadstat.write_xport,
}


def seconds(write: Callable[[pl.DataFrame, Path], object]) -> list[float]:
    """The least processor time for a small table and a large one, which take turns."""
    values = np.random.default_rng(0).normal(size=(10 * ROWS, len(COLUMNS))).round(6)
    terms = parse_terms({"name": "formats", "columns": COLUMNS})
    times: dict[int, list[float]] = {ROWS: [], 10 * ROWS: []}
    with tempfile.TemporaryDirectory() as folder:
        for rows in times:
            write(pl.DataFrame(values[:rows], COLUMNS), Path(folder, f"{rows}.data"))
        for rows in [*times] * 3:
            start = time.process_time()
            read = read_table([Path(folder, f"{rows}.data")], terms, ReadOptions(), ReadReport())
            times[rows].append(time.process_time() - start)
            np.testing.assert_allclose(read, values[:rows])
    return [min(each) for each in times.values()]


def main() -> None:
    limits.BATCH_BYTES, limits.TEXT_VALUES, limits.PASS_VALUES = 8 * PIECE, PIECE, PIECE
    for name, write in WRITERS.items():
        small, large = seconds(write)
        figure = f"{large / small:.1f}×, {large:.2f} s beside {small:.3f} s"
        report(f"{name}, ten times the rows", figure, f"at most {MOST}×", large <= MOST * small)


if __name__ == "__main__":
    main()
