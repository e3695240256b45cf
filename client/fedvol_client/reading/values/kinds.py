"""What kind of values a column holds, as far as the first rows of every source show it."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from fedvol_client.reading import limits
from fedvol_client.reading.matching import Wanted, name_key
from fedvol_client.reading.raw import RawTable
from fedvol_client.reading.values.categories import BOOLEANS
from fedvol_client.reading.values.dates import are_compact_dates, may_be_date
from fedvol_client.reading.values.features import is_textual, split_lists
from fedvol_client.reading.values.identifiers import (
    are_serial_numbers,
    are_site_codes,
    are_whole,
    few_codes,
    is_identifying_name,
    is_identifying_text,
)
from fedvol_client.reading.values.numbers import look_numeric, widened, without_missing
from fedvol_core.arrays import Floats
from fedvol_core.errors import InputError
from fedvol_core.terms.columns import Kind

IDENTIFIER = "an identifier, a name or a site's code"
NOT_EVERYWHERE = "not in every file"

_SAMPLE_ROWS = 20_000
_SAMPLE_VALUES = 2_000_000
# Where sources disagree, the earlier kind wins, and reading reports the values that do not fit it.
_PRECEDENCE = ("number", "embedding", "date", "boolean", "text", None)


@dataclass(frozen=True)
class Finding:
    """What a column holds: a kind, "text" for any words, or None if it is empty or unusable."""

    kind: Kind | None
    dimensions: int | None = None


@dataclass
class Seen:
    """One column across all sources."""

    name: str
    files: int = 0  # how many have it
    beside: bool = False  # whether an archive holds it beside its matrix
    whole: bool = True  # whether all its numbers are
    serial: bool = False  # whether they were handed out, as some file shows
    codes: list[frozenset[float]] = field(default_factory=list)  # each file's, if it has few
    binary: bool = True  # whether all its numbers are 0 or 1
    findings: set[Finding] = field(default_factory=set)
    texts: list[pl.Series] = field(default_factory=list)  # the samples that hold words

    def add(self, values: pl.Series) -> None:
        if isinstance(values.dtype, pl.Duration):
            values = pl.Series(widened(values))
        self.findings.add(finding := examine(values))
        if finding.kind == "number":
            numbers = plain_numbers(values)
            self.whole &= are_whole(numbers)
            self.serial |= self.whole and are_serial_numbers(self.name, numbers)
            self.codes.append(few_codes(numbers) if self.whole else frozenset())
            self.binary &= len(numbers) > 0 and bool(((numbers == 0) | (numbers == 1)).all())
        elif finding.kind == "text":
            self.texts.append(values.cast(pl.String))

    @property
    def has_numbers(self) -> bool:
        return Finding("number") in self.findings

    @property
    def is_settled(self) -> bool:
        """Whether it is known to hold measurements, which other sources can only confirm."""
        return self.has_numbers and not self.whole

    @property
    def is_identifier(self) -> bool:
        """Whether it tells rows, people or sites apart, and measures nothing."""
        if not self.has_numbers:
            is_text = self.finding.kind == "text"
            return is_text and is_identifying_text(self.name, pl.concat(self.texts))
        is_named = is_identifying_name(self.name) and not self.binary
        return self.whole and (is_named or self.serial or are_site_codes(self.codes))

    @property
    def finding(self) -> Finding:
        """The column's kind, whatever the order of the sources."""
        if Finding("boolean") in self.findings and self.has_numbers and self.binary:
            return Finding("boolean")
        return min(
            self.findings or [Finding(None)],
            key=lambda finding: (_PRECEDENCE.index(finding.kind), finding.dimensions),
        )

    def reason_to_leave(self, files: int) -> str:
        """Why it is not valued unless it is asked for, whatever its kind, among `files` sources."""
        if self.files < files:
            return NOT_EVERYWHERE
        if self.beside:
            return "not part of the archive's matrix"
        if self.is_identifier:
            return IDENTIFIER
        return "" if self.finding.kind else "empty, or of a type that cannot be valued"


def look_at(
    table: RawTable, wanted: Wanted, seen: dict[str, Seen], only: Collection[str] | None = None
) -> None:
    """Add what `table` shows to `seen`, whose keys are `name_key`s of the terms' spellings."""
    if only is None and len(table.names) > limits.MAX_CANDIDATES:
        raise InputError(
            f"{table.label} has {len(table.names):,} columns, and fedvol chooses among at most "
            f"{limits.MAX_CANDIDATES:,}. Keep only those to value, or name them in the terms."
        )
    own = [wanted.spelling(name) for name in table.names]
    columns = {name_key(name): (at, name) for at, name in enumerate(own) if name}
    unsettled = {}
    for key, (at, name) in columns.items():
        if only is None or name in only:
            column = seen.setdefault(key, Seen(name))
            column.files += 1
            column.beside |= at >= len(own) - table.beside
            if not column.is_settled:
                unsettled[at] = column
    for column, values in zip(unsettled.values(), sample(table, list(unsettled)), strict=True):
        column.add(values)


def sample(table: RawTable, positions: Sequence[int]) -> list[pl.Series]:
    """The first rows of some columns."""
    rows = max(100, min(_SAMPLE_ROWS, _SAMPLE_VALUES // max(1, len(positions))))
    if positions and table.head and len((head := table.head(positions, rows))[0]):
        return head
    for chunk in table.chunks(positions, rows) if positions else ():
        if len(chunk.places):
            return [column.head(rows) for column in chunk.columns]
    return [pl.Series(dtype=pl.String) for _ in positions]


def examine(values: pl.Series) -> Finding:
    """The kind that most of `values` have. The rest are left for reading to report."""
    if values.dtype.is_numeric():
        return _examine_numbers(values)
    if values.dtype == pl.Boolean:
        return Finding("boolean")
    if isinstance(values.dtype, pl.Date | pl.Datetime):
        return Finding("date")
    if isinstance(values.dtype, pl.Array):
        return Finding("embedding", values.dtype.size)
    if isinstance(values.dtype, pl.List):
        return _lists(values) if values.dtype.inner.is_numeric() else Finding(None)
    return _examine_text(values.cast(pl.String)) if is_textual(values) else Finding(None)


def _examine_numbers(values: pl.Series) -> Finding:
    numbers = plain_numbers(values)
    if not len(numbers):
        return Finding(None)
    return Finding("date" if are_compact_dates(numbers, numbers.min(), numbers.max()) else "number")


def _examine_text(texts: pl.Series) -> Finding:
    numbers = texts.cast(pl.Float64, strict=False)
    if 2 * numbers.is_finite().sum() > len(texts):
        return _examine_numbers(numbers)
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
    if 2 * sum(map(may_be_date, head)) > len(head):
        return Finding("date")
    if head.str.contains(r"^[\[{(][-+0-9.eE,;\s]+[\]})]$").all():
        return _lists(split_lists(head))
    return Finding("text")


def _lists(values: pl.Series) -> Finding:
    lengths = [length for length in values.list.len().head(1000) if length]
    return Finding("embedding", lengths[0]) if lengths else Finding(None)


def plain_numbers(values: pl.Series) -> Floats:
    """Those of `values` that are plain numbers."""
    plain = values.cast(pl.String) if is_textual(values) else values
    cast = plain.cast(pl.Float64, strict=False)
    if cast.null_count() > plain.null_count() and is_textual(plain):
        cast = plain.str.strip_chars().cast(pl.Float64, strict=False)
    numbers = widened(cast)
    return numbers[~np.isnan(numbers)]
