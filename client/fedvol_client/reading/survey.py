"""A look at a table's first rows, to tell what its columns hold."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from fedvol_client.reading.table import Table
from fedvol_client.reading.values.dates import read_date
from fedvol_client.reading.values.features import BOOLEANS, is_textual, split_lists
from fedvol_client.reading.values.numbers import look_numeric, without_missing
from fedvol_core.terms.columns import Kind

_SAMPLE_ROWS = 20_000
_SAMPLE_VALUES = 2_000_000
_ID_WORD = re.compile(r"(?i:(?:^|[\W_])(?:id|uuid|guid)$|^id[\W_])|[a-z](?:Id|ID)$")
_INDEX_NAME = re.compile(
    r"|unnamed: \d+|__index_level_\d+__|index|idx|row ?_?(?:id|num|number|no|nr)?|rownames|#",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Finding:
    """What a column holds: a kind, "text" for any words, or None if it is empty or unusable."""

    kind: Kind | None
    dimensions: int | None = None


def sample(table: Table, positions: Sequence[int]) -> list[pl.Series]:
    """The first rows of some columns."""
    rows = max(100, min(_SAMPLE_ROWS, _SAMPLE_VALUES // max(1, len(positions))))
    if positions and table.head and len((head := table.head(positions, rows))[0]):
        return head
    for chunk in table.chunks(positions, rows) if positions else ():
        if length := len(chunk.places) - chunk.ends_in_total:
            return [column.head(min(rows, length)) for column in chunk.columns]
    return [pl.Series(dtype=pl.String) for _ in positions]


def examine(values: pl.Series) -> Finding:
    """The kind that most of `values` have. The rest are left for reading to report."""
    if values.dtype.is_numeric():
        numbers = values.to_numpy() if values.dtype.is_float() else None
        empty = values.null_count() == len(values) if numbers is None else np.isnan(numbers).all()
        return Finding(None if empty else "number")
    if values.dtype == pl.Boolean:
        return Finding("boolean")
    if isinstance(values.dtype, pl.Date | pl.Datetime):
        return Finding("date")
    if isinstance(values.dtype, pl.Array):
        return Finding("embedding", values.dtype.size)
    if isinstance(values.dtype, pl.List):
        return _lists(values) if values.dtype.inner.is_numeric() else Finding(None)
    return _examine_text(values.cast(pl.String)) if is_textual(values) else Finding(None)


def _examine_text(texts: pl.Series) -> Finding:
    if 2 * texts.cast(pl.Float64, strict=False).is_finite().sum() > len(texts):
        return Finding("number")
    texts = without_missing(texts).drop_nulls()
    if texts.is_empty():
        return Finding(None)
    if 2 * look_numeric(texts).sum() >= len(texts):
        return Finding("number")
    lowered = texts.str.to_lowercase()
    # A column of F alone is more likely a sex than a falsehood.
    if lowered.is_in(list(BOOLEANS)).all() and not (lowered == "f").all():
        return Finding("boolean")
    head = texts.head(50)
    if 2 * sum((read_date(t, "dmy"), read_date(t, "mdy")) != (None, None) for t in head) > len(
        head
    ):
        return Finding("date")
    if head.str.contains(r"^[\[{(][-+0-9.eE,;\s]+[\]})]$").all():
        return _lists(split_lists(head))
    # Numbers with their unit, such as 12 kg, are a numeric column that needs mending.
    if 2 * texts.str.contains(r"^-?[0-9][0-9.,]* [\p{L}°/]{1,5}$").sum() > len(texts) and (
        texts.str.extract(r" (.*)$").n_unique() <= 2 < texts.n_unique() // 10
    ):
        return Finding("number")
    return Finding("text")


def _lists(values: pl.Series) -> Finding:
    lengths = [length for length in values.list.len().head(1000) if length]
    return Finding("embedding", lengths[0]) if lengths else Finding(None)


def is_row_id(name: str, values: pl.Series) -> bool:
    """Whether a numeric column plainly numbers rows: by its name, or by counting 1, 2, 3."""
    numbers = values.cast(pl.String) if is_textual(values) else values
    whole = numbers.cast(pl.Float64, strict=False).drop_nulls().to_numpy()
    if not len(whole) or (whole != np.floor(whole)).any() or not np.isfinite(whole).all():
        return False
    if _ID_WORD.search(name):
        return True
    if _INDEX_NAME.fullmatch(name):
        return len(np.unique(whole)) > 0.9 * len(whole)
    return len(whole) >= 20 and whole[0] in (0, 1) and bool((np.diff(whole) == 1).all())
