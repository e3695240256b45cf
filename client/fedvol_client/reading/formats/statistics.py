"""The files of SPSS, Stata and SAS, with their value labels and declared missing codes."""

import mmap
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import polars as pl

from fedvol_client.reading.matching import Wanted
from fedvol_client.reading.raw import Chunk, RawTable, needs_extra, series_of
from fedvol_client.reading.values.categories import codes_of
from fedvol_core.errors import InputError, printable
from fedvol_core.terms.columns import Column, level_key

_CHUNK_VALUES = 4 << 20  # they arrive as Python objects, of about 32 bytes each
_SAS_MAGIC = bytes(12) + bytes.fromhex("c2ea8160b31411cfbd92080009c7318c181f1011")
_XPORT_RECORD, _XPORT_MEMBER = 80, b"HEADER RECORD*******MEMB"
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
    try:
        import pyreadstat
    except ImportError as error:
        raise needs_extra(label, _FORMS[kind], "statistics") from error
    if kind == "xport":
        _check_transport(path, label)
    encoding = wanted.options.encoding
    settings: dict[str, object] = {"encoding": encoding} if encoding and kind != "por" else {}

    @contextmanager
    def refusing_damage() -> Iterator[None]:
        try:
            yield
        except (
            pyreadstat.ReadstatError,
            pyreadstat.PyreadstatError,
            ValueError,
            OverflowError,
        ) as error:
            raise InputError(
                f"{label} cannot be read as {_FORMS[kind]} ({printable(str(error)[:200])}). Export "
                "it again, or if its text is at fault, name its encoding with --encoding."
            ) from error

    def read(**which: object) -> tuple[dict[str, list[object]], Any]:
        with refusing_damage():
            reader = getattr(pyreadstat, f"read_{kind}")
            values, about = reader(path, output_format="dict", **settings, **which)
        return values, about

    about = read(metadataonly=True)[1]
    names: list[str] = list(about.column_names)
    if kind == "dta":  # the library knows %td and %tc, but not their forms such as %tdDD/NN/CCYY
        forms = [form for form in about.original_variable_types.values() if form]
        settings["extra_date_formats"] = [form for form in forms if re.match("%-?t?d", form)]
        settings["extra_datetime_formats"] = [form for form in forms if re.match("%-?tc", form)]

    def column(name: str, values: list[object]) -> pl.Series:
        owner = wanted.owner(name)
        declared = None if owner is None else wanted.columns[owner]
        # A code that the terms call missing stays a code, so that it is still known by them.
        gaps = {level_key(str(value)) for value in declared.missing_values} if declared else ()
        every = about.variable_value_labels.get(name, {})
        labels = {code: text for code, text in every.items() if level_key(str(code)) not in gaps}
        if _takes_labels(declared, labels, values):
            table.report.note("labels-read", column=name)
            return series_of([labels.get(value, value) for value in values])
        is_number = declared is not None and declared.kind == "number"
        if is_number and not (labels.keys() - {0, 1}).isdisjoint(values):
            meanings = [f"{level_key(str(code))} = {text}" for code, text in labels.items()]
            table.report.assume("assumed-codes", column=name, labels=meanings)
        series = series_of(values)
        is_single = about.readstat_variable_types[name] == "float" and series.dtype.is_float()
        return series.cast(pl.Float32) if is_single else series

    def chunks(positions: Sequence[int], rows: int) -> Iterator[Chunk]:
        chosen = [names[position] for position in positions]
        start, rows = 0, max(1, min(rows, _CHUNK_VALUES // len(chosen)))
        while about.number_rows is None or not 0 < about.number_rows <= start:
            values = read(usecols=chosen, row_offset=start, row_limit=rows)[0]
            if count := len(values.get(chosen[0], ())):
                columns = [column(name, values[name]) for name in chosen]
                yield Chunk(columns, range(start + 1, start + 1 + count))
            if count < rows:
                return
            start += count

    table = RawTable(label, _FORMS[kind], names, chunks)
    return table


def _check_transport(path: Path, label: str) -> None:
    """The format has no count of rows, and the library takes all that follows for rows."""
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        if len(data) % _XPORT_RECORD:
            raise InputError(f"{label} is a SAS transport file that is cut short. Copy it again.")
        if data.find(_XPORT_MEMBER) != data.rfind(_XPORT_MEMBER):
            raise InputError(f"{label} holds several SAS data sets. Export the one to value alone.")


def _takes_labels(column: Column | None, labels: Mapping[Any, str], values: list[object]) -> bool:
    """Whether codes are read as their labels: if the terms use those, or if all have one."""
    if not labels:
        return False
    if column is None:
        return all(value is None or value in labels for value in values)
    if column.kind not in ("category", "boolean"):
        return column.kind == "text"
    declared = codes_of(column).keys() - {level_key(column.other or "")}
    by_label = sum(level_key(label) in declared for label in labels.values())
    by_code = sum(level_key(str(code)) in declared for code in labels)
    # Beside the categories 1, 2 and 3, one label "Other" or "2" does not mean that labels are used.
    return by_label > 0 and (column.kind == "boolean" or by_label >= by_code)
