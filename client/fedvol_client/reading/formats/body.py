"""The rows under the header of delimited text, with their line numbers.

A guess about the dialect is made from the first lines, and here every row is held to it. So one
more row can get a file refused, but cannot make it fit another guess.
"""

import csv
import re
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from fedvol_client.reading import limits
from fedvol_client.reading.formats.header import Row, is_filler
from fedvol_client.reading.formats.skipping import FOOTNOTE, Placed, Skipper, is_plain
from fedvol_client.reading.formats.textfile import TextFile
from fedvol_client.reading.raw import Chunk
from fedvol_client.reading.values.labels import first_cell, is_figure
from fedvol_core.errors import InputError

if TYPE_CHECKING:
    from _csv import Reader

# In order of preference: where commas and semicolons both fit, the commas are decimal.
SEPARATORS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas", " ": "spaces"}
NO_SEPARATOR = "\x1f"  # for a table of one column
_PIECE = 1 << 12  # values held as Python strings, few enough for the processor's cache

# What database shells and DOS programs put under a table.
_FOOTER = re.compile(r"\([0-9]+ rows?(?: affected)?\)|\x1a")


@dataclass(frozen=True)
class Dialect:
    """What a file's rows look like."""

    separator: str
    first_line: int
    headed: bool  # whether the names are the file's own
    row_names: bool  # whether a value that the header does not name comes first
    may_be_from_r: bool  # whether `row_names` was left to `starts_with_name` to decide
    width: int  # how many values a row has; any that have no name must be empty
    shortest: int  # the fewest that a row may have, leaving off empty ones


def split_lines(lines: Iterable[str], separator: str, strict: bool = False) -> "Reader":
    """A reader of rows. Columns lined up with spaces may be padded at either end."""
    spaced = (line.strip() + "\n" for line in lines) if separator == " " else lines
    strict |= separator == NO_SEPARATOR  # or "1" 500, a row's name and a value, would be 1500
    return csv.reader(spaced, delimiter=separator, skipinitialspace=True, strict=strict)


def starts_with_name(row: Row, line: str, names: int) -> bool:
    """Whether a row is as R writes it under a header of so many names."""
    return len(row) == names + 1 and line.startswith('"')


class Body:
    """Reads a file's rows."""

    def __init__(self, file: TextFile, dialect: Dialect, skipper: Skipper) -> None:
        self.file = file
        self.dialect = dialect
        self.skipper = skipper
        self.options = skipper.wanted.options
        self.report = skipper.table.report
        self.names = skipper.width - dialect.row_names
        self._cells: list[str] = []  # the latest values, row after row
        self._places: list[int] = []  # the lines of the chunk's rows

    def chunks(self, positions: Sequence[int], _rows: int) -> Iterator[Chunk]:
        cells, places, width = self._cells, self._places, self.skipper.width
        is_regular, count = width == self.dialect.width, max(1, limits.TEXT_VALUES // width)
        rows = self.skipper.data_rows(self._rows())
        while True:
            pieces = []
            for place, row in rows:
                places.append(place)
                cells += row if is_regular and len(row) == width else self._completed(row, place)
                if len(places) >= count:
                    break
                if len(cells) >= _PIECE:
                    pieces.append(pl.Series(cells, dtype=pl.String))
                    cells.clear()
            if not places:
                return
            values = pl.concat([*pieces, pl.Series(cells, dtype=pl.String)], rechunk=True)
            columns = [values.gather_every(width, at + self.dialect.row_names) for at in positions]
            yield Chunk([column.replace("", None) for column in columns], np.array(places))
            del cells[:], places[:]

    def _rows(self) -> Iterator[Placed]:
        """Every row that the skipper must see, with [] for one that holds no values."""
        dialect, place = self.dialect, self.dialect.first_line
        taken: list[str] = []  # the lines of the row being read
        ahead: deque[str] = deque()  # the rest of their block
        is_tried = False  # whether `_take_plain` has seen that block

        def lines() -> Iterator[str]:
            nonlocal is_tried
            above = dialect.first_line - 1
            # The empty line at the end shows a quoted value that is still open.
            for block in chain(self.file.blocks(), [[""]]):
                ahead.extend(block[above:])
                above, is_tried = max(0, above - len(block)), False
                while ahead:
                    taken.append(ahead.popleft())
                    yield taken[-1]

        is_guess = not (dialect.headed or self.options.separator) and self.names > 1
        try:
            for row in split_lines(lines(), dialect.separator):
                if len(taken) > 1:
                    self._check_quotes(row, taken)
                if not (row and row[0][-1:].isdigit() and row[0][0].isalnum()):
                    row = [] if self._holds_no_values(row) else row
                if row and dialect.may_be_from_r:
                    self._check_row_name(row, taken[0], place)
                if row and is_guess:
                    self._check_separator("".join(taken), place)
                yield place, row
                is_through = place in self._places[-1:]  # so the skipper holds no row back
                place += len(taken)
                taken.clear()
                if is_through and not (is_tried or is_guess):
                    is_tried = True
                    place += self._take_plain(ahead, place)
        except csv.Error as error:
            raise InputError(
                f"{self.file.label}, line {place}: {error}. Check the quotation marks there."
            ) from error

    def _take_plain(self, lines: deque[str], place: int) -> int:
        """If each line is a row that no check could touch, add them at once. Returns how many.

        This only saves time. The last line stays, since the skipper looks at the row above a note.
        """
        dialect, width = self.dialect, self.skipper.width
        if dialect.row_names or width != dialect.width:
            return 0
        try:
            rows = list(split_lines(lines, dialect.separator))
        except csv.Error:  # which is met again at its own line
            return 0
        is_regular = len(rows) == len(lines) and set(map(len, rows)) == {width}
        if not (is_regular and all(map(is_plain, rows))):
            return 0
        self._cells += chain.from_iterable(rows[:-1])
        self._places += range(place, place + len(rows) - 1)
        last = lines.pop()
        lines.clear()
        lines.append(last)
        return len(rows) - 1

    def _holds_no_values(self, row: Row) -> bool:
        if row and row[0].startswith("#") and len(row) < self.skipper.named:
            self.report.note("Lines of comment, which start with #, are skipped.")
            return True
        if row and row[0][:1].isalnum():
            return False
        return is_filler(row) or bool(_FOOTER.fullmatch(" ".join(row).strip()))

    def _check_quotes(self, row: Row, lines: list[str]) -> None:
        """A stray quotation mark would silently make one value of the rows that follow it."""
        if not lines[-1]:
            raise csv.Error("a quotation mark is never closed")
        separator, inner = self.dialect.separator, lines[1:]
        if "\n" in row[0]:  # what follows that value on its last line is this row's own
            inner = [*row[0].split("\n"), *lines[row[0].count("\n") + 1 :]]
        # Any words would pass for a text column's.
        has_text = any(column.kind == "text" for column in self.skipper.valued.values())
        for line in inner:
            if line.count(separator) + 1 >= self.dialect.shortest:
                alone = next(split_lines([line], separator), [])
                if (
                    self._fits(alone)
                    and self.skipper.could_be_data(alone)
                    and (not has_text or any(map(is_figure, alone)))
                ):
                    raise csv.Error("a quoted value runs over what look like whole rows")
        if "\n" in row[0]:  # the next row's opening mark would close a stray one
            try:
                next(split_lines(lines, separator, strict=True))
            except csv.Error:
                raise csv.Error("a quoted value runs on into the next row") from None

    def _check_row_name(self, row: Row, line: str, place: int) -> None:
        has_name = starts_with_name(row, line, self.names)
        if has_name != self.dialect.row_names and self._fits(row):
            raise row_names_unclear(self.file.label, place)

    def _check_separator(self, text: str, place: int) -> None:
        """With no header to show the separator, it is the first that each row has enough of."""
        own = next((mark for mark in SEPARATORS if text.count(mark) >= self.names - 1), None)
        if own not in (None, " ", self.dialect.separator):
            raise InputError(
                f"{self.file.label}, line {place}: the row could be separated by "
                f"{SEPARATORS[own]}, unlike others. Correct it, or pass --separator."
            )

    def _fits(self, row: Row) -> bool:
        fits = self.dialect.shortest <= len(row) <= self.dialect.width
        return fits and not "".join(row[self.skipper.width :]).strip()

    def _completed(self, row: Row, line: int) -> Row:
        """`row` with a value for every name."""
        width, is_short = self.skipper.width, len(row) < self.skipper.named
        if not self._fits(row) or (is_short and FOOTNOTE.match(first_cell(row))):
            raise self._misfit(row, line)
        if len(row) < self.dialect.width and not self.options.short_rows:
            self.report.assume(
                "rows with too few values are taken to have left off empty ones at the end. Pass "
                "--short-rows to confirm, or --no-short-rows to have them refused."
            )
        return [*row[:width], *[""] * (width - len(row))]

    def _misfit(self, row: Row, line: int) -> InputError:
        values = "1 value" if len(row) == 1 else f"{len(row)} values"
        names = "its header has" if self.dialect.headed else "the names given are"
        if len(row) < self.dialect.width:
            fault = "ends before"
            way = "Pass --short-rows if rows leave off empty values, or --skip-bottom for footnotes"
        else:
            fault = "runs on into"
            way = "Put quotes round values that hold the separator, or pass --row-names for R's"
        return InputError(
            f"{self.file.label}, line {line}: the row has {values}, but {names} {self.names}; it "
            f"{fault} column {min(len(row), self.skipper.width) + 1}. {way}. Otherwise correct "
            "the row."
        )


def row_names_unclear(label: str, line: int) -> InputError:
    return InputError(
        f"{label}, line {line}: rows have one value more than the header. Pass --row-names if the "
        "first is the row's name, as R writes it, or --no-row-names if rows end in a separator."
    )
