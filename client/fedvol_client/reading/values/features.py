"""Turns one column of a table into its features, by the column's kind."""

import math
import re
from collections.abc import Sequence

import numpy as np
import polars as pl

from fedvol_client.reading import limits
from fedvol_client.reading.formats.layout import is_total
from fedvol_client.reading.raw import CellError, ColumnError, first
from fedvol_client.reading.values.dates import DateParser, read_date, typed_days
from fedvol_client.reading.values.numbers import (
    INFINITE,
    MISSING,
    NumberParser,
    NumberStyle,
    widened,
    without_missing,
)
from fedvol_client.reading.values.text import pinned_encoder
from fedvol_client.reading.values.totals import RunningSum
from fedvol_core.arrays import Bools, Floats
from fedvol_core.errors import listed, nearest, quoted
from fedvol_core.terms.columns import Column, folded, level_key

BOOLEANS = dict.fromkeys(("true", "t", "yes", "y", "1"), 1.0) | dict.fromkeys(
    ("false", "f", "no", "n", "0"), 0.0
)
# An undeclared value this common is more likely another spelling than a stray.
COMMON_ROWS, COMMON_PART = 5, 0.05
_THOUSANDS = re.compile(r"[1-9][0-9]{0,2}[.,]000")


def is_textual(values: pl.Series) -> bool:
    return isinstance(values.dtype, pl.String | pl.Categorical | pl.Enum | pl.Null)


def as_text(values: pl.Series) -> pl.Series:
    if values.dtype.is_nested() or isinstance(values.dtype, pl.Object | pl.Binary | pl.Duration):
        raise ColumnError(_unfit(values))
    return values.cast(pl.String)


def _unfit(values: pl.Series) -> str:
    if isinstance(values.dtype, pl.Date | pl.Datetime):
        return 'holds dates. Give it kind = "date" in the terms.'
    if isinstance(values.dtype, pl.List | pl.Array):
        return "holds lists. Give their length in the terms, such as dimensions = 384."
    return f"has the type {values.dtype.base_type()}, which does not fit its kind. Convert it."


class ColumnReader:
    """Reads one column of one table. Each chunk is given to `take`, then fetched by `features`."""

    def __init__(self, column: Column, style: NumberStyle, summed: bool) -> None:
        self.running = RunningSum() if summed and column.kind == "number" else None
        self.column = column
        self.options = style.options
        self.words = frozenset(folded(v) for v in column.missing_values if isinstance(v, str))
        self.codes = [value for value in column.missing_values if not isinstance(value, str)]
        self.keys = {level_key(str(value)) for value in column.missing_values}
        for word in self.words:
            code = read_date(word, "dmy") if column.kind == "date" else _float(word)
            self.codes += [] if code is None else [code]
        self.numbers = NumberParser(column.name, style, self.words)
        self.dates = DateParser(self.options.date_order)
        self.parts: Sequence[pl.Series] = ()
        self.account = style.account
        self.doubted = False

    def take(self, parts: Sequence[pl.Series]) -> None:
        self.parts = parts
        if self.column.kind == "number" and is_textual(parts[0]):
            self.numbers.study(as_text(parts[0]))

    def holds_total(self) -> bool:
        """Whether the one row just taken has a label such as Total, or the sum of those above."""
        values = self.parts[0]
        if self.column.kind != "text" and is_textual(values) and is_total([values[0] or ""]):
            return level_key(values[0]) not in map(level_key, self.column.categories)
        if not (self.running and self.running.sum):
            return False
        try:
            return math.isclose(self._number(values)[0], self.running.sum, rel_tol=1e-3)
        except CellError:
            return False

    def features(self) -> tuple[Floats, Bools | None, Bools | None]:
        """Values (n, width); then which rows are missing and which clipped, or None for none."""
        values = self._values(self.parts[0]).reshape(-1, self.column.width)
        if self.running:
            self.running.add(values[:, 0])
        if self.codes and self.column.kind in ("number", "date"):
            values = np.where(np.isin(values, self.codes), np.nan, values)
        # A NaN or an infinity spreads to the extremes, so clean columns need no other pass.
        missing = None
        extreme = np.maximum(-values.min(), values.max())
        if not np.isfinite(extreme):
            _refuse(np.isinf(values), INFINITE)
            missing = _in_any(np.isnan(values))
            values = np.where(missing[:, None], np.nan, values)
        clipped = None
        if self.column.min is not None or self.column.max is not None:
            bounded = np.clip(values, self.column.min, self.column.max)
            clipped = _in_any((bounded < values) | (bounded > values))
            values = bounded
        if self.column.transform == "log":
            _refuse(
                values <= 0,
                "has no logarithm. Give the column a min above 0, or list it in missing_values.",
            )
            values = np.log(values)
        if clipped is not None or not extreme <= limits.MAX_MAGNITUDE:
            _refuse(
                np.abs(values) > limits.MAX_MAGNITUDE,
                f"is too large to square; the limit is {limits.MAX_MAGNITUDE:g}. Correct it, or "
                "give the column bounds or missing_values in the terms.",
            )
        return values, missing, clipped

    def _values(self, values: pl.Series) -> Floats:
        match self.column.kind:
            case "number":
                return self._number(values)
            case "boolean":
                return self._boolean(values)
            case "date":
                return self._date(values)
            case "category":
                return self._category(values)
            case "embedding":
                return self._embedding(values)
            case "text":
                return self._text(values)

    def _number(self, values: pl.Series) -> Floats:
        if values.dtype.is_numeric() or values.dtype == pl.Boolean:
            return widened(values)
        if is_textual(values):
            return self.numbers.parse()
        raise ColumnError(_unfit(values))

    def _date(self, values: pl.Series) -> Floats:
        if isinstance(values.dtype, pl.Date | pl.Datetime):
            return typed_days(values)
        texts = as_text(values).str.replace(r"^(-?[0-9]+)\.0$", "${1}")
        return self.dates.parse(without_missing(texts, self.words | self.keys))

    def _coded(self, values: pl.Series, codes: dict[str, float], other: float | None) -> Floats:
        """Each value's code, or NaN where it is missing. An unknown value takes `other`."""
        texts = as_text(values).fill_null("")
        distinct = texts.unique(maintain_order=True)
        found, strangers = [], []
        for text in distinct:
            key = level_key(text)
            if _THOUSANDS.fullmatch(text.strip()) and f"{key}000" in codes:
                if key in codes:
                    problem = f"could be the category {key} or {key}000. Write it as one of them."
                    raise CellError(first(texts == text) or 0, problem)
                key += "000"
            # A declared category may well be spelled "None" or "NA".
            absent = key in self.keys or (key in MISSING and key not in codes)
            code = np.nan if absent else codes.get(key, other)
            if code is None:
                raise CellError(first(texts == text) or 0, self._undeclared(text))
            if not absent and key not in codes:
                strangers.append(text)
            found.append(code)
        if strangers:
            self._note_undeclared(texts.filter(texts.is_in(strangers)), len(texts))
        return widened(texts.replace_strict(distinct, pl.Series(found, dtype=pl.Float64)))

    def _note_undeclared(self, strangers: pl.Series, rows: int) -> None:
        facts = {"column": self.column.name, "other": self.column.other}
        self.account.count("undeclared-values", len(strangers), **facts)
        counts = strangers.alias("value").value_counts()
        text, count = counts.sort("count", "value", descending=[True, False]).row(0)
        if count >= max(COMMON_ROWS, COMMON_PART * rows) and not self.doubted:
            self.doubted = True
            levels = [level for level in self.column.categories if level != self.column.other]
            self.account.assume("assumed-other", value=text, levels=levels, **facts)

    def _undeclared(self, text: str) -> str:
        if self.column.kind == "boolean":
            return "is not true or false, yes or no, 1 or 0. Correct it, or use categories."
        guess = nearest(text, self.column.categories)
        return (
            f"is not among the categories {listed(self.column.categories)}. "
            + (f"Did you mean {quoted(guess)}? " if guess else "")
            + 'Correct it, or in the terms add it to categories or set other = "Other".'
        )

    def _boolean(self, values: pl.Series) -> Floats:
        return self._coded(values, BOOLEANS, None)

    def _category(self, values: pl.Series) -> Floats:
        levels, other = self.column.categories, self.column.other
        known = {level_key(level): float(index) for index, level in enumerate(levels)}
        codes = self._coded(values, known, known[level_key(other)] if other else None)[:, None]
        return np.where(np.isnan(codes), np.nan, codes == np.arange(1, len(levels)))

    def _embedding(self, values: pl.Series) -> Floats:
        width = self.column.width
        if len(self.parts) == width and all(part.dtype.is_numeric() for part in self.parts):
            return np.column_stack([widened(part) for part in self.parts])
        if is_textual(values):
            values = split_lists(without_missing(as_text(values), self.words))
        elif isinstance(values.dtype, pl.Array) and len(values.dtype.shape) == 1:
            values = values.arr.to_list()
        if not isinstance(values.dtype, pl.List):
            raise ColumnError("does not hold lists of numbers, as an embedding must.")
        lengths = values.list.len().fill_null(0)
        if (row := first((lengths != width) & (lengths != 0))) is not None:
            raise CellError(row, f"has {lengths[row]} numbers, but the terms say {width}.")
        rows = (lengths != 0).arg_true()
        matrix = np.full((len(values), width), np.nan)
        if len(rows):
            items = values.gather(rows).explode()
            if is_textual(items):
                texts = as_text(items).replace("null", None)
                items = texts.cast(pl.Float64, strict=False)
                if (at := first(items.is_null() & texts.is_not_null())) is not None:
                    raise CellError(
                        rows[at // width], f"has {quoted(texts[at])} among its numbers."
                    )
            if not items.dtype.is_numeric():
                raise ColumnError("does not hold lists of numbers, as an embedding must.")
            matrix[rows.to_numpy()] = widened(items).reshape(-1, width)
        return matrix

    def _text(self, values: pl.Series) -> Floats:
        encoder = pinned_encoder(self.column, self.options.model_folder)
        matrix = np.full((len(values), self.column.width), np.nan)
        seen: dict[str, int] = {}
        for row, text in enumerate(without_missing(as_text(values), self.words)):
            if text is not None:
                earlier = seen.setdefault(text, row)
                matrix[row] = encoder.embed(text) if earlier == row else matrix[earlier]
        return matrix


def split_lists(texts: pl.Series) -> pl.Series:
    """Lists as JSON, NumPy and PostgreSQL print them, as lists of text."""
    return texts.str.extract_all(r"[^\s,;\[\]{}()]+")


def _float(word: str) -> float | None:
    try:
        return float(word)
    except ValueError:
        return None


def _in_any(cells: Bools) -> Bools:
    return np.asarray(cells.any(axis=1))


def _refuse(faults: Bools, problem: str) -> None:
    if faults.any():
        raise CellError(int(_in_any(faults).argmax()), problem)
