"""Turns one column of a table into its features, by the column's kind."""

import re
from collections.abc import Sequence
from functools import partial

import numpy as np
import polars as pl

from fedvol_client.reading import limits
from fedvol_client.reading.raw import ColumnError, RawTable, number_text, refuse
from fedvol_client.reading.report import Extent
from fedvol_client.reading.values.categories import CategoryParser
from fedvol_client.reading.values.dates import (
    DateParser,
    are_compact_dates,
    read_date,
    typed_days,
    within_calendar,
)
from fedvol_client.reading.values.labels import is_figure
from fedvol_client.reading.values.numbers import (
    INFINITE,
    MISSING,
    NumberParser,
    NumberStyle,
    look_numeric,
    widened,
    without_missing,
)
from fedvol_client.reading.values.sentinels import Sentinels
from fedvol_client.reading.values.text import pinned_encoder
from fedvol_client.reading.values.totals import RunningSum
from fedvol_core.arrays import Bools, Floats
from fedvol_core.errors import quoted
from fedvol_core.terms.columns import Column, folded, level_key
from fedvol_core.utilities.projection import projected


def is_textual(values: pl.Series) -> bool:
    """Whether a column's type holds words. One with no values at all counts."""
    return isinstance(values.dtype, pl.String | pl.Categorical | pl.Enum | pl.Null)


def as_text(values: pl.Series) -> pl.Series:
    """A column as strings. Raises ColumnError for a type that has no plain spelling."""
    if values.dtype.is_nested() or isinstance(values.dtype, pl.Object | pl.Binary | pl.Duration):
        raise ColumnError(_unfit(values))
    return values.cast(pl.String)


def as_among_text(values: pl.Series) -> pl.Series:
    """Typed numbers and truths as text, spelled as they would be if a word stood among them.

    In JSON, SQLite and workbooks each cell has its own type, so one row can change its column's.
    """
    if not (values.dtype.is_float() and values.null_count() < len(values)):
        return values.cast(pl.String) if values.dtype == pl.Boolean else values
    numbers = pl.Series(widened(values), nan_to_null=True)
    # By their bits, which tell -0 from 0.
    distinct, places = np.unique(numbers.to_numpy().view(np.int64), return_inverse=True)
    spelled = pl.Series(map(number_text, distinct.view(np.float64).tolist()), dtype=pl.String)
    return spelled.gather(places).set(numbers.is_null(), None)


def may_hold(column: Column, cell: str) -> bool:
    """False only if the column would surely refuse this trimmed text."""
    key = level_key(cell)
    if key in MISSING or key in (level_key(str(value)) for value in column.missing_values):
        return True
    if column.kind in ("text", "category", "boolean", "embedding") or is_figure(cell):
        return True
    if column.kind == "date":
        return (read_date(key, "dmy"), read_date(key, "mdy")) != (None, None)
    return bool(re.search(r"\d", key) and look_numeric(without_missing(pl.Series([cell])))[0])


def _unfit(values: pl.Series) -> str:
    if isinstance(values.dtype, pl.Date | pl.Datetime):
        return 'holds dates. Give it kind = "date" in the terms.'
    if isinstance(values.dtype, pl.List | pl.Array):
        return "holds lists. Give their length in the terms, such as dimensions = 384."
    return f"has the type {values.dtype.base_type()}, which does not fit its kind. Convert it."


class ColumnReader:
    """Reads one column of one table. Each chunk is given to `take`, then fetched by `features`."""

    def __init__(
        self, column: Column, style: NumberStyle, table: RawTable, sentinels: Sentinels | None
    ) -> None:
        summed = table.may_hold_totals and column.kind == "number"
        self.running = RunningSum() if summed else None
        self.column = column
        self.options = style.options
        self.words = frozenset(folded(v) for v in column.missing_values if isinstance(v, str))
        self.codes = numbers_of(column.missing_values, column)
        self.keys = {level_key(str(value)) for value in column.missing_values}
        self.numbers = NumberParser(column, style, self.words)
        self.dates = DateParser(column.name, self.options, table.report)
        self.categories = CategoryParser(column, table)
        self.parts: Sequence[pl.Series] = ()
        self.report = style.report
        self.sentinels, self.labels = sentinels, table.labels

    def take(self, parts: Sequence[pl.Series]) -> None:
        is_dated = isinstance(parts[0].dtype, pl.Date | pl.Datetime)
        self.parts = [within_calendar(parts[0])] if is_dated else parts
        if self.column.kind == "number" and is_textual(self.parts[0]):
            self.numbers.study(as_text(self.parts[0]))

    def features(self) -> tuple[Floats, Bools | None, Bools | None]:
        """Values (n, width); then which rows are missing and which clipped, or None for none."""
        values = self._values(self.parts[0]).reshape(-1, self.column.length)
        if self.running:
            self.running.add(values[:, 0])
        if self.codes and self.column.kind in ("number", "date"):
            values = np.where(np.isin(values, self.codes), np.nan, values)
        # A NaN or an infinity spreads to the extremes, so clean columns need no other pass.
        missing, present = None, values
        low, high = values.min(), values.max()
        extreme = np.maximum(-low, high)
        if not np.isfinite(extreme):
            refuse(_in_any(np.isinf(values)), INFINITE)
            missing = _in_any(np.isnan(values))
            values = np.where(missing[:, None], np.nan, values)
            present = values[~missing]
            low, high = present.min(initial=np.inf), present.max(initial=-np.inf)
        if self.column.kind not in ("category", "text") and present.size:
            self._describe(present, float(low), float(high))
        clipped = None
        least, most = self.column.min, self.column.max
        if (least is not None and low < least) or (most is not None and high > most):
            bounded = np.clip(values, least, most)
            clipped = _in_any((bounded < values) | (bounded > values))
            values = bounded
        if self.column.transform == "log":
            problem = (
                "has no logarithm. Give the column a min above 0, or list it in missing_values."
            )
            refuse(_in_any(values <= 0), problem)
            values = np.log(values)
        if clipped is not None or not extreme <= limits.MAX_MAGNITUDE:
            problem = (
                f"is too large to square; the limit is {limits.MAX_MAGNITUDE:g}. Correct it, or "
                "give the column bounds or missing_values in the terms."
            )
            refuse(_in_any(np.abs(values) > limits.MAX_MAGNITUDE), problem)
        if self.column.components:
            values = projected(values, self.column.components)
        return values, missing, clipped

    def _describe(self, present: Floats, low: float, high: float) -> None:
        """Tell the site what the column holds, and what in it may not be a measurement."""
        name, kind = self.column.name, self.column.kind
        with np.errstate(over="ignore", invalid="ignore"):
            extent = Extent(low, high, float(present.sum()), present.size)
        self.report.extents[name] = self.report.extents.get(name, Extent()) + extent
        if kind == "number" and are_compact_dates(present[:, 0], low, high):
            self.report.assume(
                f"the column {quoted(name)} is read as numbers, though they look like dates such "
                'as 20190314. If they are, give it kind = "date" in the terms.'
            )
        if kind in ("number", "date") and self.sentinels:
            self.sentinels.add(present[:, 0], self.labels.get(name, {}))

    def _values(self, values: pl.Series) -> Floats:
        match self.column.kind:
            case "number":
                return self._number(values)
            case "boolean":
                return self.categories.parse(as_text(as_among_text(values)))
            case "date":
                return self._date(values)
            case "category":
                return self._category(values)
            case "embedding":
                return self._embedding(values)
            case "text":
                return self._text(values)

    def _number(self, values: pl.Series) -> Floats:
        if values.dtype.is_numeric() or isinstance(values.dtype, pl.Boolean | pl.Duration):
            return widened(values)
        if is_textual(values):
            return self.numbers.parse()
        raise ColumnError(_unfit(values))

    def _date(self, values: pl.Series) -> Floats:
        if isinstance(values.dtype, pl.Date | pl.Datetime):
            return typed_days(values)
        texts = as_text(values).str.replace(r"^(-?[0-9]+)\.0$", "${1}")
        return self.dates.parse(without_missing(texts, self.words | self.keys))

    def _category(self, values: pl.Series) -> Floats:
        codes = self.categories.parse(as_text(as_among_text(values)))[:, None]
        indicators = codes == np.arange(1, len(self.column.categories))
        return np.where(np.isnan(codes), np.nan, indicators)

    def _embedding(self, values: pl.Series) -> Floats:
        width = self.column.length
        if len(self.parts) == width and not values.dtype.is_nested():  # a column for each entry
            if not self.words and all(part.dtype.is_numeric() for part in self.parts):
                return np.column_stack([widened(part) for part in self.parts])
            entries = (as_text(as_among_text(part)) for part in self.parts)
            values = pl.select(pl.concat_str(map(pl.lit, entries), separator=" ")).to_series()
        if is_textual(values):
            values = split_lists(without_missing(as_text(values), self.words))
        elif isinstance(values.dtype, pl.Array) and len(values.dtype.shape) == 1:
            values = values.arr.to_list()
        if not isinstance(values.dtype, pl.List):
            raise ColumnError("does not hold lists of numbers, as an embedding must.")
        lengths = values.list.len().fill_null(0)
        refuse(
            (lengths != width) & (lengths != 0),
            lambda row: f"has {lengths[row]} numbers, but the terms say {width}.",
        )
        rows = (lengths == width).arg_true()
        matrix = np.full((len(values), width), np.nan)
        if len(rows):
            items = values.gather(rows).explode()
            if is_textual(items):
                texts = as_text(items).replace("null", None)
                items = texts.cast(pl.Float64, strict=False)
                words = (items.is_null() & texts.is_not_null()).to_numpy()
                faulty = np.zeros(len(values), bool)
                faulty[rows.to_numpy()] = _in_any(words.reshape(-1, width))
                refuse(
                    faulty, lambda _: f"has {quoted(texts[int(words.argmax())])} among its numbers."
                )
            if not items.dtype.is_numeric():
                raise ColumnError("does not hold lists of numbers, as an embedding must.")
            matrix[rows.to_numpy()] = widened(items).reshape(-1, width)
        return matrix

    def _text(self, values: pl.Series) -> Floats:
        encoder = pinned_encoder(self.column, self.options.model_folder)
        matrix = np.full((len(values), self.column.length), np.nan)
        seen: dict[str, int] = {}
        for row, text in enumerate(without_missing(as_text(values), self.words)):
            if text is not None:
                earlier = seen.setdefault(text, row)
                matrix[row] = encoder.embed(text) if earlier == row else matrix[earlier]
        return matrix


def split_lists(texts: pl.Series) -> pl.Series:
    """Lists as JSON, NumPy and PostgreSQL print them, as lists of text."""
    return texts.str.extract_all(r"[^\s,;\[\]{}()]+")


def numbers_of(values: Sequence[float | str], column: Column) -> list[float]:
    """Those of a setting's values that are numbers, or dates, as the column's values are read."""
    read = partial(read_date, order="dmy") if column.kind == "date" else _float
    numbers = [read(folded(value)) if isinstance(value, str) else value for value in values]
    return [number for number in numbers if number is not None]


def _float(word: str) -> float | None:
    try:
        return float(word)
    except ValueError:
        return None


def _in_any(cells: Bools) -> Bools:
    return np.asarray(cells.any(axis=1))
