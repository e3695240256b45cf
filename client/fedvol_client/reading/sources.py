"""Opens whatever a provider hands over. A file's format is told by its content."""

import os
import re
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from itertools import islice
from pathlib import Path
from typing import Any, Protocol, TypeAlias

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fedvol_client.reading import limits
from fedvol_client.reading.folders import (
    Partition,
    add_partition_columns,
    contents,
    is_delta,
    suffix,
    tables_in,
    unpack,
)
from fedvol_client.reading.formats import arrays, columnar, frames
from fedvol_client.reading.formats.databases import (
    database_format,
    is_url,
    open_database_file,
    open_server,
    refuse_password,
)
from fedvol_client.reading.formats.delimited import open_delimited
from fedvol_client.reading.formats.records import open_records
from fedvol_client.reading.formats.statistics.files import open_statistics, statistics_format
from fedvol_client.reading.formats.textfile import TextFile, not_text
from fedvol_client.reading.formats.workbook import open_workbook
from fedvol_client.reading.matching import Wanted
from fedvol_client.reading.raw import RawTable, refusing_bad_zip
from fedvol_client.reading.report import SourceReport
from fedvol_core.errors import InputError, listed, nearest, printable, quoted
from fedvol_io.scratch import scratch_folder


class ArrowStream(Protocol):
    """pandas and Polars frames, Arrow tables, DuckDB relations and the like."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> object: ...


Source: TypeAlias = (
    str | os.PathLike[str] | NDArray[Any] | pl.LazyFrame | ArrowStream | arrays.Labelled
)

_OTHER_PACKING = (b"BZh91AY", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd", b"7z\xbc\xaf", b"Rar!\x1a")
_CHOOSING_ROWS = ("query", "skip_top", "skip_bottom", "hidden_rows")
_R_SUFFIXES = (".rds", ".rda", ".rdata")
_MARKUP = re.compile(r"\s*<(?:!doctype|\?xml|html|head|meta|style|body|div|table)\b", re.IGNORECASE)
_JSON = re.compile(r'\s*(\[\s*)?\{\s*["}]')
_PRINTABLE = re.compile(rb"[ -~]{8}")  # a header may start with PAR1 too
_STRAY_NULS = 2  # text may have a few, and other files have many
_SHEET_EXTENT = re.compile(rb'<dimension ref="(?:[A-Z]+\d+:)?([A-Z]{1,3})(\d{1,9})"')


def expand(sources: Sequence[Source], reports: list[SourceReport] | None = None) -> list[Source]:
    """`sources`, with each folder replaced by the tables in and below it, in order of name."""
    reports = [] if reports is None else reports
    expanded: list[Source] = []
    for source in sources:
        if isinstance(source, str) and not source:
            raise InputError("A file's name is empty. Give its path.")
        if is_url(source):
            refuse_password(str(source))
            expanded.append(source)
        elif isinstance(source, str | os.PathLike) and Path(source).is_dir():
            expanded += tables_in(Path(source), reports)
        else:
            expanded.append(source)
    return expanded


def open_tables(
    sources: Sequence[Source], wanted: Wanted, label: str, reports: list[SourceReport]
) -> Iterator[RawTable]:
    """Each of a provider's sources in turn. `label` names those that are not files."""
    expanded = expand(sources, reports)
    name = printable(label) or "The table"
    if not expanded:
        raise InputError(f"{name} has no files. Name at least one.")
    for number, source in enumerate(expanded, start=1):
        with ExitStack() as unpacked:
            if is_url(source):
                table = open_server(str(source), wanted.options)
            elif isinstance(source, str | os.PathLike):
                table = _open_file(Path(source), printable(str(Path(source))), wanted, unpacked)
                if isinstance(source, Partition):
                    add_partition_columns(table, source)
            else:
                part = f"{name} (part {number})" if expanded[1:] else name
                table = _open_object(source, part, wanted)
            # One set of options serves all sources of a command, so this is no error.
            for option in _CHOOSING_ROWS:
                asked = getattr(wanted.options, option) not in (None, 0, "read")
                if asked and option not in table.obeys:
                    table.report.assume(
                        f"every row is read, because --{option.replace('_', '-')} does not apply "
                        "to its format. If some of its rows must not count, export it without them."
                    )
            yield table


def _open_object(source: Any, label: str, wanted: Wanted) -> RawTable:
    if isinstance(source, arrays.Labelled):
        return source.open(label, wanted)
    if isinstance(source, pl.Series) or (hasattr(source, "iloc") and source.ndim == 1):
        source = source.to_frame()
    if isinstance(source, np.ndarray):
        return arrays.open_array(source, label, wanted)
    if isinstance(source, pl.DataFrame):
        return frames.open_frame(source, label, "a Polars frame")
    if isinstance(source, pl.LazyFrame):
        return frames.open_lazy(source, label, "a Polars query")
    if hasattr(source, "iloc"):
        return frames.open_pandas(source, label, wanted)
    if hasattr(source, "__arrow_c_stream__") or hasattr(source, "__arrow_c_array__"):
        return frames.open_arrow_object(source, label)
    if hasattr(source, "__array__"):
        return arrays.open_array(np.asarray(source), label, wanted)
    raise InputError(
        f"{label} is a {type(source).__name__}. Pass a path, a NumPy array, a pandas or Polars "
        "frame, or an Arrow table."
    )


def is_database(source: Source) -> bool:
    """Whether a source is a database, whose rows may change from one day to the next."""
    if is_url(source) or not isinstance(source, str | os.PathLike):
        return is_url(source)
    path = Path(source)
    return is_delta(path) or (path.is_file() and bool(database_format(_start(path, str(path)))))


def _start(path: Path, label: str) -> bytes:
    try:
        if not path.is_file():
            raise _absent(path, label)
        with path.open("rb") as file:
            return file.read(256)
    except OSError as error:
        raise InputError(f"{label} cannot be read: {error.strerror}.") from error


def _open_file(path: Path, label: str, wanted: Wanted, unpacked: ExitStack | None) -> RawTable:
    """`unpacked` keeps what is taken out of a zip archive. It is None inside one."""
    if path.is_dir():
        return columnar.open_delta(path, label)
    start = _start(path, label)
    if kind := database_format(start):
        return open_database_file(path, label, kind, wanted.options)
    if kind := statistics_format(start):
        return open_statistics(path, label, kind, wanted)
    if suffix(path) in _R_SUFFIXES:
        raise InputError(
            f"{label} is in R's own format (RDS or RData), which fedvol does not read. In R, save "
            "the table with write.csv or arrow::write_parquet."
        )
    if start.startswith(b"PAR1") and not _PRINTABLE.match(start):
        return columnar.open_parquet(path, label, wanted)
    if start.startswith((b"ARROW1\0", b"\xff\xff\xff\xff")):
        return columnar.open_arrow(path, label, is_stream=start[0] == 0xFF)
    if start.startswith(b"\x93NUMPY"):
        return arrays.open_npy(path, label, wanted)
    if start.startswith(b"PK\x03\x04"):
        return _open_archive(path, label, wanted, unpacked)
    if start.startswith(b"\xd0\xcf\x11\xe0"):
        return open_workbook(path, label, wanted)
    if start.startswith(_OTHER_PACKING):
        raise InputError(f"{label} is compressed, but not with gzip. Unpack it first.")
    return _open_text(path, label, wanted)


def _open_text(path: Path, label: str, wanted: Wanted) -> RawTable:
    text = TextFile(lambda: path.open("rb"), path.stat().st_size, label, wanted.options)
    opening = "".join(line[:1000] for line in islice(text.lines(), limits.HEAD_ROWS))
    if opening[:1000].count("\0") > _STRAY_NULS:
        raise not_text(label)
    if _MARKUP.match(opening):
        raise InputError(
            f"{label} is a web page (HTML) or XML, whatever its extension says. Open it in a "
            "spreadsheet, and save it as .xlsx or CSV."
        )
    is_json = suffix(path) in (".json", ".jsonl", ".ndjson")
    if _JSON.match(opening) or (is_json and opening.strip()):
        return open_records(text, wanted, is_array=opening.lstrip().startswith("["))
    return open_delimited(text, wanted)


def _absent(path: Path, label: str) -> InputError:
    if path.exists():
        return InputError(f"{label} is a pipe or a device, which cannot be read twice. Save it.")
    refuse_password(str(path))  # it may be a database's address in another form, such as JDBC's
    beside = [other.name for other in path.parent.iterdir()] if path.parent.is_dir() else []
    guess = nearest(path.name, beside[:10_000])
    hint = f"Did you mean {quoted(guess)}?" if guess else "Check the path."
    return InputError(f"There is no file {label}. {hint}")


def _open_archive(path: Path, label: str, wanted: Wanted, unpacked: ExitStack | None) -> RawTable:
    with refusing_bad_zip(label), zipfile.ZipFile(path) as archive:
        names, size = archive.namelist(), sum(member.file_size for member in archive.infolist())
        is_arrays = all(name.endswith(".npy") for name in names)
        is_workbook = any(name.startswith("xl/") or name == "content.xml" for name in names)
        if (is_arrays or is_workbook) and size > limits.MAX_LOADED_BYTES:
            raise InputError(
                f"{label} unpacks to {size:,} bytes; the limit is "
                f"{limits.MAX_LOADED_BYTES:,}. Save it as Parquet, CSV or .npy."
            )
        for name in names:
            if name.startswith("xl/worksheets/"):
                with archive.open(name) as sheet:
                    _check_extent(sheet.read(4096), label)
    if is_arrays:
        return arrays.open_npz(path, label, wanted)
    if is_workbook:
        return open_workbook(path, label, wanted)
    if unpacked is None:
        raise InputError(f"{label} is a zip archive inside another. Unpack it first.")
    return _open_zipped(path, label, wanted, unpacked.enter_context(scratch_folder()).resolve())


def _open_zipped(path: Path, label: str, wanted: Wanted, folder: Path) -> RawTable:
    """The one table of a zip archive, read as it would be from the `folder` that it unpacks to."""
    with refusing_bad_zip(label), zipfile.ZipFile(path) as archive:
        unpack(archive, path.stat().st_size, label, folder)
    tables, rest = contents(folder)
    if len(tables) != 1:
        raise InputError(
            f"{label} is a zip archive that does not hold exactly one table. Unpack it, and name "
            "the files or their folder."
        )
    inner = Path(tables[0])
    name = f"{printable(inner.relative_to(folder).as_posix())} in {label}"
    try:
        table = _open_file(inner, label if inner == folder else name, wanted, None)
    except InputError as error:
        error.args = (str(error).replace(str(folder), label),)
        raise
    if isinstance(tables[0], Partition):
        add_partition_columns(table, tables[0])
    if rest:
        table.report.note(f"In {label}, {listed(rest)} went unread.")
    return table


def _check_extent(start: bytes, label: str) -> None:
    """A sheet loads as a full rectangle, so one stray cell far away could exhaust memory."""
    if extent := _SHEET_EXTENT.search(start):
        width = sum((letter - 64) * 26**power for power, letter in enumerate(extent[1][::-1]))
        if width * int(extent[2]) > limits.MAX_SHEET_CELLS:
            raise InputError(
                f"A sheet of {label} reaches to cell {(extent[1] + extent[2]).decode()}; the limit "
                f"is {limits.MAX_SHEET_CELLS:,} cells. Delete stray cells, or save it as CSV."
            )
