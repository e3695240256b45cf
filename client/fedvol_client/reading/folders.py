"""The tables in a folder or a zip archive, and the columns that subfolders' names hold."""

import os
import zipfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote

import polars as pl

from fedvol_client.reading import limits
from fedvol_client.reading.matching import name_key
from fedvol_client.reading.raw import Chunk, RawTable
from fedvol_client.reading.report import SourceReport
from fedvol_core.errors import InputError, listed, printable

_TABLE_SUFFIXES = frozenset(
    {".csv", ".tsv", ".tab", ".psv", ".data", ".dat", ".jsonl", ".ndjson", ".npy", ".npz"}
    | {".parquet", ".pq", ".arrow", ".arrows", ".feather", ".ipc"}
    | {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}
    | {".sav", ".zsav", ".por", ".dta", ".sas7bdat", ".xpt"}
)
# Beside files of the kinds above, these are more often notes, metadata or copies.
_LOOSE_SUFFIXES = frozenset({".txt", ".json", ".zip", ".sqlite", ".sqlite3", ".db", ".duckdb"})
_NO_VALUE = "__HIVE_DEFAULT_PARTITION__"


@dataclass(frozen=True)
class Partition(os.PathLike[str]):
    """A file below folders such as year=2021, which give each of its rows a value."""

    path: Path
    values: tuple[tuple[str, str | None], ...]  # by column

    def __fspath__(self) -> str:
        return str(self.path)


def is_delta(folder: Path) -> bool:
    """Whether a folder is one Delta Lake table, whose log says which of its files count."""
    return (folder / "_delta_log").is_dir()


def refuse_versioned(path: Path, label: str) -> None:
    """Such a table keeps the files of rows that were deleted or replaced; only its log knows."""
    for folder in path.resolve().parents:
        if is_delta(folder):
            form, way = "Delta Lake", "Name that folder"
        elif (folder / ".hoodie").is_dir():
            form, way = "Hudi", "Export the table as Parquet"
        elif any(folder.glob("metadata/*.metadata.json")):
            form, way = "Iceberg", "Export the table as Parquet"
        else:
            continue
        raise InputError(
            f"{label} is a piece of the {form} table {printable(str(folder))}, and may hold rows "
            f"that were since deleted or replaced. {way}."
        )


def tables_in(folder: Path, reports: list[SourceReport]) -> list[Path | Partition]:
    """The tables in and below a folder, in order of name."""
    tables, rest = contents(folder)
    if not tables:
        raise InputError(
            f"The folder {printable(str(folder))} has no file with a table's extension, such as "
            ".csv, .parquet or .xlsx. Name the files themselves."
        )
    if rest:
        reports.append(report := SourceReport(printable(str(folder))))
        report.note(f"In {report.label}, {listed(rest)} went unread.")
    return tables


def contents(folder: Path) -> tuple[list[Path | Partition], list[str]]:
    """A folder's tables, and the names of what else it shows."""
    files, deltas, links = [], [], []
    for root, folders, names in os.walk(folder, onerror=_raise):
        if is_delta(Path(root)):
            deltas.append(Path(root))
            folders.clear()
        else:
            folders[:] = filter(_is_visible, folders)
            links += [name for name in folders if Path(root, name).is_symlink()]  # not followed
            files += [Path(root, name) for name in filter(_is_visible, names)]
    tables = sorted([*deltas, *_likely_tables(files)])
    others = [path.name for path in set(files) - set(tables)]
    # A database reads its own log.
    rest = [name for name in others if not name.endswith(("-wal", "-shm", "-journal", ".wal"))]
    return [_partition(path, folder) for path in tables], sorted([*links, *rest])


def unpack(archive: zipfile.ZipFile, size: int, label: str, folder: Path) -> None:
    """Unpack all of an archive of `size` bytes: a table may need the log that lies beside it."""
    members = archive.infolist()
    if sum(member.file_size for member in members) > (most := limits.most_unpacked(size)):
        raise InputError(
            f"{label} unpacks to over {most:,} bytes, which is the limit for a compressed file of "
            "its size. If it is a real table, unpack it first."
        )
    if len(members) > limits.MAX_MEMBERS:
        raise InputError(f"{label} holds over {limits.MAX_MEMBERS:,} files. Unpack it first.")
    for member in members:
        # Windows may write backslashes, and an ASCII locale takes other letters only as bytes.
        member.filename = os.fsdecode(member.filename.replace("\\", "/").encode())
        archive.extract(member, folder)  # which keeps it inside, and makes no links


def _likely_tables(files: Sequence[Path]) -> list[Path]:
    """Those of `files` that their extensions show to be tables."""
    tables = [path for path in files if suffix(path) in _TABLE_SUFFIXES]
    return tables or [path for path in files if suffix(path) in _LOOSE_SUFFIXES]


def _partition(path: Path, folder: Path) -> Path | Partition:
    pairs = [name.partition("=") for name in path.relative_to(folder).parent.parts]
    values = tuple(
        (unquote(key), None if value == _NO_VALUE else unquote(value))
        for key, equals, value in pairs
        if key and equals
    )
    return Partition(path, values) if values else path


def add_partition_columns(table: RawTable, partition: Partition) -> None:
    """Give `table` the columns of its folders, unless it has them itself."""
    own, width, chunks = set(map(name_key, table.names)), len(table.names), table.chunks
    added = [(name, value) for name, value in partition.values if name_key(name) not in own]
    if not added or table.unnamed:
        return

    def with_added(positions: Sequence[int], rows: int) -> Iterator[Chunk]:
        stored = [position for position in positions if position < width] or [0]
        for chunk in chunks(stored, rows):
            columns = dict(zip(stored, chunk.columns, strict=True))
            for position, (_, value) in enumerate(added, start=width):
                columns[position] = pl.repeat(value, len(chunk.places), dtype=pl.String, eager=True)
            yield Chunk([columns[at] for at in positions], chunk.places)

    table.names = [*table.names, *(name for name, _ in added)]
    table.chunks, table.head = with_added, None
    table.report.note(f"It takes {listed(table.names[width:])} from the names of its folders.")


def _raise(error: OSError) -> None:
    raise InputError(f"{printable(str(error.filename))} cannot be read: {error.strerror}.")


def _is_visible(name: str) -> bool:
    """Not hidden, nor Excel's lock file, nor a marker that Spark or macOS leaves."""
    return not name.startswith((".", "~$", "_SUCCESS", "_temporary", "_delta_log", "__MACOSX"))


def suffix(path: Path) -> str:
    """A file's extension, in lower case and before any .gz."""
    return Path(path.name.lower().removesuffix(".gz")).suffix
