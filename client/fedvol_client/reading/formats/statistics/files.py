"""Opens a statistics file, and reads its rows in chunks."""

import io
import math
import mmap
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import polars as pl

from fedvol_client.reading import limits
from fedvol_client.reading.formats.statistics.labelled import unlabelled
from fedvol_client.reading.formats.statistics.periods import in_time, unit_of
from fedvol_client.reading.matching import Wanted
from fedvol_client.reading.raw import Chunk, RawTable, needs_extra, series_of
from fedvol_core.errors import InputError, printable, quoted

_CHUNK_VALUES = 4 << 20  # they arrive as Python objects, of about 32 bytes each
_ALL_ROWS = 2**31 - 1
_SAS_MAGIC = bytes(12) + bytes.fromhex("c2ea8160b31411cfbd92080009c7318c181f1011")
_XPORT_RECORD, _XPORT_MEMBER = 80, b"HEADER RECORD*******MEMB"
_XPORT_ROWS = b"HEADER RECORD*******OBS"
_FORMS = {
    "sav": "an SPSS file",
    "por": "an SPSS portable file",
    "dta": "a Stata file",
    "sas7bdat": "a SAS file",
    "xport": "a SAS transport file",
}


def statistics_format(start: bytes) -> str | None:
    """pyreadstat's name for the format of a file that starts so."""
    if start.startswith((b"$FL2", b"$FL3")):
        return "sav"
    if b"SPSS PORT FILE" in start[:200]:
        return "por"
    # Before Stata 13 a file starts with its version, its byte order, and 1.
    if start.startswith(b"<stata_dta>") or (
        start[1:3] in (b"\x01\x01", b"\x02\x01") and 104 <= start[0] <= 115
    ):
        return "dta"
    if start.startswith(_SAS_MAGIC):
        return "sas7bdat"
    return "xport" if start.startswith(b"HEADER RECORD*******LIB") else None


def open_statistics(path: Path, label: str, kind: str, wanted: Wanted) -> RawTable:
    """`kind` is from `statistics_format`. The library turns declared missing codes into gaps."""
    file = _File(path, label, kind, wanted.options.encoding)
    about = file.about
    stored: list[str] = list(about.column_names)

    def column(position: int, values: list[Any]) -> pl.Series:
        key, name = stored[position], table.names[position]
        owner = wanted.owner(name)
        declared = None if owner is None else wanted.columns[owner]
        labels = about.variable_value_labels.get(key, {})
        if file.has_bad_bytes:
            labels = {file.text(code): file.text(text) for code, text in labels.items()}
            values = list(map(file.text, values))
        series = series_of(unlabelled(values, labels, name, table, wanted))
        if series.dtype == pl.String:
            if declared and file.has_bad_bytes and series.str.contains("\ufffd").any():
                raise file.failure(f"the column {quoted(name)} has a byte that is no letter")
            return series
        if unit := unit_of(kind, about.original_variable_types[key] or "", declared):
            codes = (
                [v for v in declared.missing_values if not isinstance(v, str)] if declared else []
            )
            counts = series.cast(pl.Float64)
            counts = counts.set(counts.is_in(list(map(float, codes))).fill_null(False), None)
            return in_time(counts, unit, kind)
        return series.cast(pl.Float32) if about.readstat_variable_types[key] == "float" else series

    def rows_from(positions: Sequence[int], start: int, count: int) -> list[pl.Series]:
        values = file.rows([stored[position] for position in positions], start, count)
        return [column(at, values.pop(stored[at], [])) for at in positions]

    def chunks(positions: Sequence[int], rows: int) -> Iterator[Chunk]:
        start, rows = 0, max(1, min(rows, _CHUNK_VALUES // len(positions)))
        if not file.can_skip:
            rows = max(limits.PASS_VALUES // len(positions), file.length // limits.MOST_PASSES + 1)
            rows = rows if file.length else _ALL_ROWS  # a portable file has no count
        while not file.length or start < file.length:
            columns = rows_from(positions, start, rows)
            if count := len(columns[0]):
                yield Chunk(columns, range(start + 1, start + 1 + count))
            if count < rows and not file.length:
                return
            start += rows

    table = RawTable(label, _FORMS[kind], list(map(file.text, stored)), chunks)
    table.head = lambda positions, rows: rows_from(positions, 0, rows)
    return table


class _File:
    """Calls the library."""

    def __init__(self, path: Path, label: str, kind: str, encoding: str | None) -> None:
        try:
            import pyreadstat
        except ImportError as error:
            raise needs_extra(label, _FORMS[kind], "statistics") from error
        self.path, self.label, self.kind, self.encoding = path, label, kind, encoding
        self._library = pyreadstat
        self.has_bad_bytes = False
        self._header, filled = _transport_parts(path, label) if kind == "xport" else (b"", 0)
        try:
            self.about = self._read(path, metadataonly=True)[1]
        except InputError:
            # The library refuses a whole file for one bad byte in any label, unless it is told
            # that every byte is a letter. `text` then decodes what the study uses.
            self.has_bad_bytes = True
            self.about = self._read(path, metadataonly=True)[1]
        self._row_bytes = sum(self.about.variable_storage_width.values())
        # Rows, if that is known. A transport file has no count.
        self.length: int = max(0, self.about.number_rows or 0)
        if kind == "xport":
            self.length = math.ceil(filled / max(1, self._row_bytes))
        with path.open("rb") as file:
            is_compressed = any(file.read(76)[72:])
        self.can_skip = kind in ("dta", "xport") or (kind == "sav" and not is_compressed)

    def text(self, value: Any) -> Any:
        if self.has_bad_bytes and isinstance(value, str):
            return value.encode("latin-1", "replace").decode(self.encoding or "utf-8", "replace")
        return value

    def rows(self, names: list[str], start: int, count: int) -> dict[str, list[Any]]:
        if self.kind != "xport":
            return self._read(self.path, usecols=names, row_offset=start, row_limit=count)[0]
        # The library would parse every row above them, so it is shown a file of these alone.
        count = min(count, self.length - start)
        with self.path.open("rb") as file:
            file.seek(len(self._header) + start * self._row_bytes)
            part = self._header + file.read(count * self._row_bytes)
        return self._read(io.BytesIO(part), usecols=names)[0]

    def _read(self, source: Path | io.BytesIO, **which: object) -> tuple[dict[str, list[Any]], Any]:
        library = self._library
        if self.kind != "por":
            which["encoding"] = "ISO-8859-1" if self.has_bad_bytes else self.encoding
        try:
            values, about = getattr(library, f"read_{self.kind}")(
                source, output_format="dict", disable_datetime_conversion=True, **which
            )
        except (library.ReadstatError, library.PyreadstatError, ValueError, OverflowError) as error:
            raise self.failure(printable(str(error)[:200])) from error
        return values, about

    def failure(self, cause: str) -> InputError:
        return InputError(
            f"{self.label} cannot be read as {_FORMS[self.kind]} ({cause}). Export it again, or if "
            "its text is at fault, name its encoding with --encoding."
        )


def _transport_parts(path: Path, label: str) -> tuple[bytes, int]:
    """All that is above the rows, and the bytes of these without the spaces that pad the file."""
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        if len(data) % _XPORT_RECORD:
            raise InputError(f"{label} is a SAS transport file that is cut short. Copy it again.")
        if data.find(_XPORT_MEMBER) != data.rfind(_XPORT_MEMBER):
            raise InputError(f"{label} holds several SAS data sets. Export the one to value alone.")
        header = data[: data.find(_XPORT_ROWS) + _XPORT_RECORD]
        padding = _XPORT_RECORD - len(data[-_XPORT_RECORD:].rstrip(b" "))
        return header, max(0, len(data) - len(header) - padding)
