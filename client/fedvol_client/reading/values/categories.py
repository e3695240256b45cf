"""Categories and booleans: from how a site spells a value to its place among those declared."""

import re

import polars as pl

from fedvol_client.reading.limits import HANDFUL
from fedvol_client.reading.raw import RawTable, number_text, refuse
from fedvol_client.reading.values.numbers import MISSING, widened
from fedvol_core.arrays import Floats
from fedvol_core.errors import listed, nearest, quoted
from fedvol_core.terms.columns import Column, level_key

BOOLEANS = dict.fromkeys(("true", "t", "yes", "y", "1", "checked"), 1.0) | dict.fromkeys(
    ("false", "f", "no", "n", "0", "unchecked"), 0.0
)
# An undeclared value this common is more likely another spelling than a stray.
COMMON_ROWS, COMMON_PART = 5, 0.05
_STRAY_PART = 0.1  # of a file's rows may be unlisted, or a handful if that is at most twice as much
_THOUSANDS = re.compile(r"[1-9][0-9]{0,2}[.,]000")
_FRACTION = re.compile(r"-?[0-9]+\.[0-9]+")


def codes_of(column: Column) -> dict[str, float]:
    """A boolean's value or a category's index, by `level_key`."""
    if column.kind == "boolean":
        return BOOLEANS
    codes = {level_key(level): float(at) for at, level in enumerate(column.categories)}
    return {_typed(key): at for key, at in codes.items()} | codes


def _typed(key: str) -> str:
    """Among words, a typed 2.5 arrives as 25e-1."""
    return number_text(float(key)) if _FRACTION.fullmatch(key) else key


class CategoryParser:
    """Parses one column of text.

    An unlisted value counts as the `other` category, or without one as a gap. How many there are
    decides only whether the file is refused, and never how one of them is read.
    """

    def __init__(self, column: Column, table: RawTable) -> None:
        self.column = column
        self.report = table.report
        self.guessed_encoding, self.rivals = table.guessed_encoding, table.rivals
        self.codes = codes_of(column)
        self.other = self.codes[level_key(column.other)] if column.other else None
        self.missing = {level_key(str(value)) for value in column.missing_values}
        self.missing |= {*map(_typed, self.missing)}
        self.doubted = False
        self.rows = self.strays = 0

    def parse(self, texts: pl.Series) -> Floats:
        """Each value's code, or NaN where it is missing."""
        texts = texts.fill_null("")
        distinct = texts.unique(maintain_order=True)
        found: list[float | None] = []
        strangers, doubtful = [], []
        for text in distinct:
            key = level_key(text)
            if _THOUSANDS.fullmatch(text.strip()) and f"{key}000" in self.codes:
                if key in self.codes:
                    doubtful.append(text)
                key += "000"
            # A declared category may well be spelled "None" or "NA".
            if key in self.missing or (key in MISSING and key not in self.codes):
                found.append(None)
            else:
                found.append(self.codes.get(key, self.other))
                if key not in self.codes:
                    strangers.append(text)
        if doubtful:
            refuse(texts.is_in(doubtful), lambda row: _either(texts[row]))
        if self.guessed_encoding and (garbled := [t for t in strangers if not t.isascii()]):
            refuse(
                texts.is_in(garbled),
                f"is no declared category if the file is in {self.guessed_encoding}. Name its "
                "encoding, such as --encoding utf-8 or --encoding cp1250, or pass --encoding "
                f"{self.guessed_encoding} to confirm.",
            )
        if self.rivals:
            self._check_encoding(texts, distinct, *self.rivals)
        self.rows += len(texts)
        if strangers and self.other is None:
            self._allow_few(texts, texts.is_in(strangers))
        elif strangers:
            self._note_undeclared(texts.filter(texts.is_in(strangers)), len(texts))
        return widened(texts.replace_strict(distinct, pl.Series(found, dtype=pl.Float64)))

    def _check_encoding(self, texts: pl.Series, distinct: pl.Series, used: str, other: str) -> None:
        """One row decides between UTF-8 and a named encoding, so no category may rest on that."""
        for text in distinct:
            key = level_key(meant := text.encode(used, "replace").decode(other, "replace"))
            if key != level_key(text) and any(
                key in known for known in (self.codes, self.missing, MISSING)
            ):
                refuse(
                    texts == text,
                    f"would be {quoted(meant)} in {other}, but the file is read as {used}. Save "
                    "all of it as UTF-8, and leave out --encoding.",
                )

    def _allow_few(self, texts: pl.Series, unlisted: pl.Series) -> None:
        self.strays += int(unlisted.sum())
        commonest = texts.filter(unlisted).mode().sort()[0]
        part = _STRAY_PART * self.rows
        if self.strays > max(part, min(HANDFUL, 2 * part)):
            refuse(texts == commonest, self._undeclared(commonest))
        if not self.doubted:
            self.doubted = True
            self.report.assume(
                f"the column {quoted(self.column.name)} has a few values that the terms do not "
                f"list, such as {quoted(commonest)}. They count as missing. If one means a listed "
                "value, spell it so."
            )

    def _note_undeclared(self, strangers: pl.Series, rows: int) -> None:
        name, other = quoted(self.column.name), quoted(self.column.other)
        self.report.count(f"Undeclared values of {name} that count as {other}", len(strangers))
        counts = strangers.alias("value").value_counts()
        text, count = counts.sort("count", "value", descending=[True, False]).row(0)
        if count >= max(COMMON_ROWS, COMMON_PART * rows) and not self.doubted:
            self.doubted = True
            levels = [level for level in self.column.categories if level != self.column.other]
            self.report.assume(
                f"the column {name} often has {quoted(text)}, which is not declared and counts as "
                f"{other}. If it means a declared category ({listed(levels)}), spell it so."
                + ("" if text.isascii() else " If its letters look wrong, pass --encoding.")
            )

    def _undeclared(self, text: str) -> str:
        if self.column.kind == "boolean":
            return "is not true or false, yes or no, 1 or 0. Correct it, or use categories."
        guess = nearest(text, self.column.categories)
        return (
            f"is not among the categories {listed(self.column.categories)}. "
            + (f"Did you mean {quoted(guess)}? " if guess else "")
            + 'Correct it, or in the terms add it to categories or set other = "Other".'
            + ("" if text.isascii() else " If its letters look wrong, pass --encoding.")
        )


def _either(text: str) -> str:
    key = level_key(text)
    return f"could be the category {key} or {key}000. Write it as one of them."
