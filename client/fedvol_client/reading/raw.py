"""What every format is opened as: named columns that arrive in chunks."""

import errno
import json
import lzma
import math
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import date, timedelta
from decimal import Decimal

import numpy as np
import polars as pl

from fedvol_client.reading import limits
from fedvol_client.reading.report import SourceReport
from fedvol_core.arrays import Bools, Ints
from fedvol_core.errors import InputError
from fedvol_core.terms.columns import DAY


@dataclass(frozen=True)
class Chunk:
    """Consecutive rows of the columns asked for, and each row's line or row number."""

    columns: Sequence[pl.Series]
    places: Ints | range

    def part(self, start: int, stop: int) -> "Chunk":
        return Chunk([column[start:stop] for column in self.columns], self.places[start:stop])


@dataclass
class RawTable:
    """A source that is open, with its values as they are stored.

    `chunks(positions, rows)` yields those columns, about `rows` at a time.
    """

    label: str
    form: str  # "Parquet"
    names: list[str]
    chunks: Callable[[Sequence[int], int], Iterator[Chunk]]
    unit: str = "row"  # what `Chunk.places` count
    unnamed: int = 0  # how many leading columns are an array's, with generated names
    may_hold_totals: bool = False  # whether a row that sums the others is refused
    beside: int = 0  # how many trailing columns are vectors that an archive holds beside its matrix
    point_is_usual: bool = True  # whether 1.234 may be taken as a decimal without evidence
    guessed_encoding: str | None = None  # where the bytes would fit other encodings as well
    rivals: tuple[str, str] | None = None  # the encoding used, and one that a row could switch to
    obeys: tuple[str, ...] = ()  # those of the options that choose rows which its format has
    labels: dict[str, dict[float, str]] = field(default_factory=dict)  # of numbers, by column
    report: SourceReport = field(init=False)
    # The first rows of some columns, where `chunks` would read far ahead of them.
    head: Callable[[Sequence[int], int], list[pl.Series]] | None = None

    def __post_init__(self) -> None:
        check_width(self.label, len(self.names))
        self.report = SourceReport(self.label)
        self.report.note(f"{self.label} is read as {self.form}.")


class SheetChoice(InputError):
    """A workbook whose table could be on any of `sheets`, which a form can offer."""

    def __init__(self, message: str, sheets: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.sheets = tuple(sheets)


class CellError(Exception):
    """A value that cannot be read: its row in the chunk, and what follows it in the message."""

    def __init__(self, row: int, problem: str) -> None:
        super().__init__(problem)
        self.row = row
        self.problem = problem


class ColumnError(Exception):
    """A column whose type does not fit its kind. The message follows the column's name."""


def check_width(label: str, width: int) -> None:
    if width > limits.MAX_COLUMNS:
        raise InputError(
            f"{label} has {width:,} columns; the limit is {limits.MAX_COLUMNS:,}. "
            "Export only those that the study needs."
        )


def needs_extra(label: str, what: str, extra: str) -> InputError:
    """The error for a source whose library is not installed. `what` has its article."""
    return InputError(
        f'{label} is {what}. Install the extra with pip install "fedvol[{extra}]", or export the '
        "table as CSV."
    )


@contextmanager
def refusing_bad_zip(label: str) -> Iterator[None]:
    """Turn what a damaged zip archive raises, whatever its compression, into an InputError."""
    faults = (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, RuntimeError, OSError)
    try:
        yield
    except InputError:
        raise
    except (*faults, ValueError, OverflowError) as error:
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise InputError(
                f"The temporary folder has no room to unpack {label}. Set TMPDIR to another, or "
                "unpack it yourself."
            ) from error
        raise InputError(
            f"{label} is damaged, encrypted, or compressed in an unusual way. Save it again, or "
            "unpack it first."
        ) from error


def first(mask: pl.Series) -> int | None:
    """The first row where `mask` is true."""
    return int(mask.arg_true()[0]) if mask.any() else None


def refuse(rows: pl.Series | Bools, problem: str | Callable[[int], str]) -> None:
    """Raise for the first row where `rows` is true, if there is one."""
    if (row := first(pl.Series(rows))) is not None:
        raise CellError(row, problem if isinstance(problem, str) else problem(row))


def number_text(number: float) -> str:
    """A typed number as text with no decimal mark, 25e-1, so that a file's own mark is free."""
    text = repr(number).removesuffix(".0")
    if "." not in text:
        return text
    sign, digits, exponent = Decimal(text).as_tuple()
    return f"{'-' * sign}{''.join(map(str, digits))}e{exponent}"


def series_of(values: Sequence[object]) -> pl.Series:
    """Python values as one column: typed if they agree, or else as text, so that none is lost."""
    types = set(map(type, values)) - {type(None)}
    if types <= {str}:
        try:
            return pl.Series(values, dtype=pl.String)
        except UnicodeError:
            pass
    elif types == {bool}:
        return pl.Series(values, dtype=pl.Boolean)
    elif types == {float}:
        return pl.Series(values, dtype=pl.Float64)
    elif types == {date}:
        return pl.Series(values, dtype=pl.Date)
    elif types == {int}:
        with suppress(OverflowError, TypeError):  # past 64 bits
            return pl.Series(values, dtype=pl.Int64)
    return pl.Series([_text(value) for value in values], dtype=pl.String)


def _text(value: object) -> str | None:
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return None
    if isinstance(value, Decimal):
        return str(int(value)) if value.is_finite() and value == int(value) else _text(float(value))
    if isinstance(value, float):
        return number_text(float(value))
    if isinstance(value, timedelta):
        return number_text(value / DAY)
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, np.ndarray) and value.ndim == 1:
        return f"[{', '.join(map(str, value))}]"
    if isinstance(value, list | tuple):
        return json.dumps(value, default=str).replace('"', "")
    return str(value).encode(errors="replace").decode()
