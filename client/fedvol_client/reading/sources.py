"""Opens whatever a provider hands over. A file's format is told by its content."""

import os
import re
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Protocol, TypeAlias

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fedvol_client.reading import limits
from fedvol_client.reading.formats import arrays, columnar, frames
from fedvol_client.reading.formats.delimited import open_delimited
from fedvol_client.reading.formats.records import open_records
from fedvol_client.reading.formats.textfile import TextFile
from fedvol_client.reading.formats.workbook import open_workbook
from fedvol_client.reading.matching import Wanted
from fedvol_client.reading.raw import RawTable
from fedvol_client.reading.report import Account
from fedvol_core.errors import InputError, nearest, printable, quoted


class ArrowStream(Protocol):
    """pandas and Polars frames, Arrow tables, DuckDB relations and the like."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> object: ...


Source: TypeAlias = str | os.PathLike[str] | NDArray[Any] | pl.LazyFrame | ArrowStream

_TABLE_SUFFIXES = frozenset(
    {".csv", ".tsv", ".tab", ".psv", ".data", ".dat", ".jsonl", ".ndjson", ".npy", ".npz"}
    | {".parquet", ".pq", ".arrow", ".arrows", ".feather", ".ipc"}
    | {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}
)
# Beside files of the kinds above, these are more often notes or metadata.
_LOOSE_SUFFIXES = frozenset({".txt", ".json"})
_OTHER_PACKING = (b"BZh91AY", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd", b"7z\xbc\xaf", b"Rar!\x1a")
_SHEET_EXTENT = re.compile(rb'<dimension ref="(?:[A-Z]+\d+:)?([A-Z]{1,3})(\d{1,9})"')


def expand(sources: Sequence[Source], accounts: list[Account] | None = None) -> list[Source]:
    """`sources`, with each folder replaced by the tables in and below it, in order of name."""
    accounts = [] if accounts is None else accounts
    expanded: list[Source] = []
    for source in sources:
        if isinstance(source, str) and not source:
            raise InputError("A file's name is empty. Give its path.")
        if isinstance(source, str | os.PathLike) and Path(source).is_dir():
            expanded += _folder(Path(source), accounts)
        else:
            expanded.append(source)
    return expanded


def _folder(folder: Path, accounts: list[Account]) -> list[Path]:
    files = []
    for root, folders, names in os.walk(folder, onerror=_raise):
        folders[:] = filter(_is_visible, folders)
        files += [Path(root, name) for name in filter(_is_visible, names)]
    files.sort()
    tables = [path for path in files if _suffix(path) in _TABLE_SUFFIXES]
    tables = tables or [path for path in files if _suffix(path) in _LOOSE_SUFFIXES]
    if not tables:
        raise InputError(
            f"The folder {printable(str(folder))} has no file with a table's extension, such as "
            ".csv, .parquet or .xlsx. Name the files themselves."
        )
    if rest := sorted(path.name for path in set(files) - set(tables)):
        accounts.append(account := Account(printable(str(folder))))
        account.note("files-unread", folder=account.label, files=rest)
    return tables


def _raise(error: OSError) -> None:
    raise InputError(f"{printable(str(error.filename))} cannot be read: {error.strerror}.")


def _is_visible(name: str) -> bool:
    """Not hidden, nor Excel's lock file, nor a marker that Spark or macOS leaves."""
    return not name.startswith((".", "~$", "_SUCCESS", "_temporary", "_delta_log", "__MACOSX"))


def _suffix(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def open_tables(
    sources: Sequence[Source], wanted: Wanted, label: str, accounts: list[Account]
) -> Iterator[RawTable]:
    """Each of a provider's sources in turn. `label` names those that are not files."""
    expanded = expand(sources, accounts)
    name = printable(label) or "The table"
    if not expanded:
        raise InputError(f"{name} has no files. Name at least one.")
    for number, source in enumerate(expanded, start=1):
        if isinstance(source, str | os.PathLike):
            yield _open_file(Path(source), wanted)
        else:
            yield _open_object(source, f"{name} (part {number})" if expanded[1:] else name, wanted)


def _open_object(source: Any, label: str, wanted: Wanted) -> RawTable:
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


def _open_file(path: Path, wanted: Wanted) -> RawTable:
    label = printable(str(path))
    try:
        if not path.is_file():
            raise _absent(path, label)
        with path.open("rb") as file:
            start = file.read(8)
    except OSError as error:
        raise InputError(f"{label} cannot be read: {error.strerror}.") from error
    if start.startswith(b"PAR1") and (not start[4:].isascii() or not start.decode().isprintable()):
        return columnar.open_parquet(path, label)
    if start.startswith((b"ARROW1\0", b"\xff\xff\xff\xff")):
        return columnar.open_arrow(path, label, is_stream=start[0] == 0xFF)
    if start.startswith(b"\x93NUMPY"):
        return arrays.open_npy(path, label, wanted)
    if start.startswith(b"PK\x03\x04"):
        return _open_archive(path, label, wanted)
    if start.startswith(b"\xd0\xcf\x11\xe0"):
        return open_workbook(path, label, wanted)
    if start.startswith(_OTHER_PACKING):
        raise InputError(f"{label} is compressed, but not with gzip. Unpack it first.")
    text = TextFile(lambda: path.open("rb"), path.stat().st_size, label, wanted.options)
    opening = next(text.blocks(4096), "")
    if not wanted.options.rowwise and (json := re.match(r'\s*(\[\s*)?\{\s*["}]', opening)):
        return open_records(text, wanted, is_array=bool(json[1]))
    if _suffix(path) in (".json", ".jsonl", ".ndjson"):
        is_array = opening.lstrip().startswith("[")
        if wanted.options.rowwise:
            is_array &= _suffix(path) == ".json"
        elif not opening.strip():
            raise InputError(f"{label} is empty.")
        return open_records(text, wanted, is_array=is_array)
    return open_delimited(text, wanted)


def _absent(path: Path, label: str) -> InputError:
    if path.exists():
        return InputError(f"{label} is a pipe or a device, which cannot be read twice. Save it.")
    beside = [other.name for other in path.parent.iterdir()] if path.parent.is_dir() else []
    guess = nearest(path.name, beside[:10_000])
    hint = f"Did you mean {quoted(guess)}?" if guess else "Check the path."
    return InputError(f"There is no file {label}. {hint}")


def _open_archive(path: Path, label: str, wanted: Wanted) -> RawTable:
    try:
        with zipfile.ZipFile(path) as archive:
            members = archive.infolist()
            if (size := sum(member.file_size for member in members)) > limits.MAX_LOADED_BYTES:
                raise InputError(
                    f"{label} unpacks to {size:,} bytes; the limit is "
                    f"{limits.MAX_LOADED_BYTES:,}. Save it as Parquet, CSV or .npy."
                )
            for member in members:
                if member.filename.startswith("xl/worksheets/"):
                    with archive.open(member) as sheet:
                        _check_extent(sheet.read(4096), label)
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise InputError(f"{label} is damaged or encrypted. Save it again.") from error
    names = [member.filename for member in members]
    if all(name.endswith(".npy") for name in names):
        return arrays.open_npz(path, label, wanted)
    if any(name.startswith("xl/") or name == "content.xml" for name in names):
        return open_workbook(path, label, wanted)
    raise InputError(f"{label} is a zip archive. Unpack it, and name the files or their folder.")


def _check_extent(start: bytes, label: str) -> None:
    """A sheet loads as a full rectangle, so one stray cell far away could exhaust memory."""
    if extent := _SHEET_EXTENT.search(start):
        width = sum((letter - 64) * 26**power for power, letter in enumerate(extent[1][::-1]))
        if width * int(extent[2]) > limits.MAX_SHEET_CELLS:
            raise InputError(
                f"A sheet of {label} reaches to cell {(extent[1] + extent[2]).decode()}; the limit "
                f"is {limits.MAX_SHEET_CELLS:,} cells. Delete stray cells, or save it as CSV."
            )
