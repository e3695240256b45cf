"""The rows under the header of delimited text, a block at a time, with their line numbers."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from fedvol_client.reading import limits
from fedvol_client.reading.formats.bottom import find_end
from fedvol_client.reading.formats.layout import Row, is_filler
from fedvol_client.reading.formats.splitting import regular_block
from fedvol_client.reading.formats.textfile import TextFile
from fedvol_client.reading.options import ReadOptions
from fedvol_client.reading.raw import Chunk
from fedvol_client.reading.report import Account
from fedvol_client.reading.values.labels import is_total
from fedvol_core.errors import InputError

if TYPE_CHECKING:
    from _csv import Reader

# What database shells and DOS programs put under a table.
_FOOTER = re.compile(r"\([0-9]+ rows?(?: affected)?\)|\x1a")


@dataclass(frozen=True)
class Dialect:
    """What a file's rows look like."""

    separator: str
    first_line: int
    headed: bool  # whether the names are the file's own
    row_names: bool  # whether a value that the header does not name comes first
    named: int  # how many values have a name, with that one
    width: int  # how many a row has; any past `named` must be empty
    shortest: int  # the fewest that a row may have, leaving off empty ones


def split_lines(lines: Iterable[str], separator: str) -> "Reader":
    """A reader of rows. Columns lined up with spaces may be padded at either end."""
    spaced = (line.strip() + "\n" for line in lines) if separator == " " else lines
    return csv.reader(spaced, delimiter=separator, skipinitialspace=True)


def split_line(line: str, separator: str) -> Row | None:
    """One line alone as a row, or None if a quoted value runs on past it."""
    with suppress(csv.Error):
        rows = list(split_lines([line, "\n"], separator))
        if len(rows) == 2:
            return rows[0]
    return None


class Body:
    """Reads a file's rows. What it finds goes into `account`."""

    def __init__(self, file: TextFile, dialect: Dialect, options: ReadOptions) -> None:
        self.file = file
        self.dialect = dialect
        self.options = options
        self.account = Account(file.label)

    def chunks(self, positions: Sequence[int], _rows: int) -> Iterator[Chunk]:
        positions = [position + self.dialect.row_names for position in positions]
        blocks = self._blocks()
        line, text = self.dialect.first_line, next(blocks, "")
        while text:
            following = _Following(next(blocks, ""), blocks)
            if (done := self._regular(text, line, positions, following)) is None:
                split = self._line_by_line if self.options.rowwise else self._careful
                done = split(text, line, positions, following)
            chunk, count = done
            line, text = line + count, following.rest()
            yield chunk

    def _blocks(self) -> Iterator[str]:
        """The lines of data. Each block waits for the next, so that the last can be cut short."""
        skipped, held = self.dialect.first_line - 1, ""
        tail = limits.TAIL_ROWS + 2 * (self.options.skip_bottom or 0)
        for block in self.file.blocks(limits.TEXT_BLOCK):
            if skipped:
                *above, block = block.split("\n", skipped)
                skipped -= len(above)
            if held and _start_of_last(block.rstrip("\n") + "\n", tail):
                yield held
                held = ""
            held += block
        if held := self._without_bottom(held, tail):
            yield held

    def _without_bottom(self, text: str, count: int) -> str:
        text = text.rstrip("\n") + "\n"
        start = _start_of_last(text, count)
        lines = text[start:].split("\n")[:-1]
        rows: list[Row] = []
        for line in reversed(lines):
            # The end of a quoted value of several lines, or a footer, is no footnote.
            if line.count('"') % 2 and self.options.skip_bottom is None:
                break
            row = (
                [] if _FOOTER.fullmatch(line.strip()) else split_line(line, self.dialect.separator)
            )
            rows.insert(0, [line] if row is None else row)
        end = find_end(rows, self.dialect.width, self.options, self.account)
        kept = lines[: len(lines) - len(rows) + end]
        return (text[:start] + "\n".join(kept)).rstrip("\n") + "\n"

    def _regular(
        self, text: str, line: int, positions: Sequence[int], following: "_Following"
    ) -> tuple[Chunk, int] | None:
        """A block by Polars, and how many lines it has, if no row in it needs a closer look."""
        named, width = self.dialect.named, self.dialect.width
        block = regular_block(text, self.dialect.separator, width) if width >= named else None
        if block is None or any(is_filler(block.row(index)) for index in block.wordless()):
            return None
        for index in np.flatnonzero(
            np.diff(block.lines) > (1 if self.options.rowwise else 2)
        ).tolist():
            if self.options.rowwise or self._swallows_rows(block.row(index)):
                return None
        columns = block.columns([*positions, *range(named, width)])
        if any(extra.str.strip_chars().ne("").any() for extra in columns[len(positions) :]):
            return None
        total = self._ends_in_total(block.row(len(block) - 1), following)
        chunk = Chunk(columns[: len(positions)], line + block.lines[:-1], total)
        return chunk, int(block.lines[-1])

    def _careful(
        self, text: str, line: int, positions: Sequence[int], following: "_Following"
    ) -> tuple[Chunk, int]:
        """A block row by row, and how many lines that took: a quoted value may run past it."""
        own = [each + "\n" for each in text[:-1].split("\n")]
        reader = split_lines(chain(own, following), self.dialect.separator)
        rows: list[Row] = []
        places, start = [], line
        try:
            for row in reader:
                if following.ended:
                    raise csv.Error("a quotation mark is never closed")
                if line + reader.line_num > start + 1:
                    self._check_quotes(own[start - line : reader.line_num], row)
                if not self._is_skipped(row):
                    if (whole := self._completed(row)) is None:
                        raise self._misfit(row, start)
                    rows.append(whole)
                    places.append(start)
                start = line + reader.line_num
                if reader.line_num >= len(own):
                    break
        except csv.Error as error:
            raise InputError(
                f"{self.file.label}, line {start}: {error}. Check the quotation marks there."
            ) from error
        total = bool(rows) and self._ends_in_total(rows[-1], following)
        return _chunk(rows, positions, places, total), reader.line_num

    def _line_by_line(
        self, text: str, line: int, positions: Sequence[int], _following: "_Following"
    ) -> tuple[Chunk, int]:
        """Each line alone, so that none can swallow another. A misfit becomes a row of gaps."""
        lines = text[:-1].split("\n")
        rows: list[Row] = []
        places, unfit = [], 0
        for place, each in enumerate(lines, start=line):
            row = split_line(each + "\n", self.dialect.separator)
            if row is None or not self._is_skipped(row):
                whole = None if row is None else self._completed(row)
                unfit += whole is None
                rows.append(whole or [""] * self.dialect.named)
                places.append(place)
        if unfit:
            self.account.count("lines-unreadable", unfit)
            self.account.assume("assumed-lines-dropped")
        return _chunk(rows, positions, places, False), len(lines)

    def _ends_in_total(self, last: Row, following: "_Following") -> bool:
        guessing = self.options.skip_bottom is None and not self.options.rowwise
        return guessing and is_total(last) and not following.rest().strip()

    def _check_quotes(self, lines: list[str], row: Row) -> None:
        """Two stray quotation marks would silently make one value of all the rows between."""
        if "".join(lines).count('"') % 2 and len(lines) > sum(cell.count("\n") for cell in row):
            raise csv.Error("its quotation marks do not pair up")
        if self._swallows_rows(row):
            raise csv.Error("a quoted value runs over what look like whole rows")

    def _swallows_rows(self, row: Row) -> bool:
        separator, width = self.dialect.separator, self.dialect.width
        return width > 2 and any(
            {inner.count(separator) + 1 for inner in cell.split("\n")[1:-1]} == {width}
            for cell in row
        )

    def _is_skipped(self, row: Row) -> bool:
        if not (row and row[0][-1:].isalnum()) and is_filler(row):
            return True
        if len(row) == self.dialect.width:
            return False
        if row[0].startswith("#") and len(row) < self.dialect.width:
            self.account.note("comments-skipped")
            return True
        return _FOOTER.fullmatch(self.dialect.separator.join(row).strip()) is not None

    def _completed(self, row: Row) -> Row | None:
        """`row` with a value for every name, or None if it does not fit."""
        dialect = self.dialect
        if "".join(row[dialect.named :]).strip():
            return None
        if len(row) != dialect.width:
            if not dialect.shortest <= len(row) < dialect.width:
                return None
            if not (self.options.short_rows or self.options.rowwise):
                self.account.assume("assumed-short-rows")
                self.account.detected["short_rows"] = True
        return row if len(row) >= dialect.named else [*row, *[""] * (dialect.named - len(row))]

    def _misfit(self, row: Row, line: int) -> InputError:
        named = self.dialect.named
        values = "1 value" if len(row) == 1 else f"{len(row)} values"
        names = "its header has" if self.dialect.headed else "the names given are"
        if len(row) < self.dialect.width:
            fault = "ends before"
            way = "Pass --short-rows if rows leave off empty values, or --skip-bottom for footnotes"
        else:
            fault = "runs on into"
            way = "Put quotes round values that hold the separator, or pass --row-names for R's"
        return InputError(
            f"{self.file.label}, line {line}: the row has {values}, but {names} "
            f"{named - self.dialect.row_names}; it {fault} column {min(len(row), named) + 1}. "
            f"{way}. Otherwise correct the row."
        )


def _chunk(rows: list[Row], positions: Sequence[int], places: list[int], total: bool) -> Chunk:
    columns = [pl.Series([row[at] or None for row in rows], dtype=pl.String) for at in positions]
    return Chunk(columns, np.array(places, dtype=np.int64), total)


def _start_of_last(text: str, count: int) -> int:
    """Where the last `count` lines of `text` start, or 0 if it has no more than these."""
    end = len(text) - 1
    for _ in range(count):
        if (end := text.rfind("\n", 0, end)) < 0:
            break
    return end + 1


class _Following:
    """The lines after a block, for a quoted value that crosses its end."""

    def __init__(self, held: str, blocks: Iterator[str]) -> None:
        self.text, self.at, self.blocks = held, 0, blocks
        self.ended = False

    def __iter__(self) -> Iterator[str]:
        while self.rest_exists():
            start, self.at = self.at, self.text.index("\n", self.at) + 1
            yield self.text[start : self.at]
        self.ended = True

    def rest_exists(self) -> bool:
        if self.at == len(self.text):
            self.text, self.at = next(self.blocks, ""), 0
        return bool(self.text)

    def rest(self) -> str:
        return self.text[self.at :] if self.rest_exists() else ""
