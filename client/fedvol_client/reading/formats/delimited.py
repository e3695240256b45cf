"""CSV and its kin, a block at a time, with every row's line number."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain

import numpy as np
import polars as pl

from fedvol_client.reading import limits
from fedvol_client.reading.formats.layout import (
    Layout,
    Row,
    describe,
    find_layout,
    headerless,
    is_filler,
    is_total,
)
from fedvol_client.reading.formats.textfile import TextFile
from fedvol_client.reading.matching import Wanted
from fedvol_client.reading.raw import Chunk, RawTable, check_width
from fedvol_client.reading.report import Account
from fedvol_core.errors import InputError, quoted

# In order of preference: where commas and semicolons both fit, the commas are decimal.
_SEPARATORS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas", " ": "spaces"}
_HEAD_SIZE = 1 << 18
# What database shells and DOS programs put under a table.
_FOOTER = re.compile(r"\([0-9]+ rows?(?: affected)?\)|\x1a")
_IS_ALNUM = np.array([bytes([code]).isalnum() for code in range(256)])


@dataclass(frozen=True)
class _Reading:
    """The first rows of a file under one separator."""

    separator: str
    rows: list[list[str]]
    lines: list[int]  # where each row starts, and then where the next would
    layout: Layout | None
    width: int  # of most rows
    agreement: float  # the share of rows that are as wide


def open_delimited(file: TextFile, wanted: Wanted) -> RawTable:
    csv.field_size_limit(max(csv.field_size_limit(), limits.MAX_LINE))
    head = _head(file)
    separator = wanted.options.separator
    if len(head[0]) == 6 and head[0].lower().startswith("sep="):  # Excel's own hint
        separator, head[0] = separator or head[0][4], "\n"
    text = "".join(head)
    if not text.strip():
        raise InputError(f"{file.label} is empty.")
    present = [mark for mark in _SEPARATORS if mark in text]
    # A separator that is absent stands for a table of one column.
    candidates = [*present, *[mark for mark in _SEPARATORS if mark not in present][:1]]
    reading = _best(file.label, head, [separator] if separator else candidates, wanted)
    layout = reading.layout
    if layout is None:
        raise headerless(file.label)
    body = _Body(file, reading, layout)
    spelled = _SEPARATORS.get(reading.separator, quoted(reading.separator))
    shape = f"separated by {spelled}" if reading.width > 1 else "in one column"
    table = RawTable(
        file.label,
        f"text ({file.description}) {shape}",
        layout.names,
        body.chunks,
        unit="line",
        may_end_in_total=True,
        point_is_usual=reading.separator != ";" or reading.width == 1,
    )
    body.account = table.account
    describe(layout, reading.lines, "line", table.account)
    return table


def _head(file: TextFile) -> list[str]:
    lines: list[str] = []
    for count, block in enumerate(file.blocks(_HEAD_SIZE)):
        lines += [line + "\n" for line in block.split("\n", limits.HEAD_ROWS)[:-1]]
        if len(lines) >= limits.HEAD_ROWS or count >= 8:
            break
    return lines[: limits.HEAD_ROWS] or ["\n"]


def _best(label: str, head: list[str], separators: list[str], wanted: Wanted) -> _Reading:
    best, best_score = None, (-1, False, 0.0)
    for separator in separators:
        reading = _try(label, head, separator, wanted)
        layout = reading.layout
        headed = layout is not None and layout.header is not None
        fits = reading.width > 1 and reading.agreement > 0.5
        if layout and layout.names:
            fits &= abs(len(layout.names) - reading.width) <= (headed and separator != " ")
        count = wanted.count(layout.names) if layout and headed else 0
        if (score := (count, fits, reading.agreement)) > best_score:
            best, best_score = reading, score
        if fits and reading.agreement > 0.9 and count == len(wanted.columns):
            return reading
    assert best is not None
    return best


def _try(label: str, head: list[str], separator: str, wanted: Wanted) -> _Reading:
    rows, lines = [], [1]
    reader = csv.reader(_spaced(head, separator), delimiter=separator, skipinitialspace=True)
    with suppress(csv.Error):  # the body reports it, with its line
        for row in reader:
            if separator != " ":
                check_width(label, len(row))
            rows.append(row)
            lines.append(reader.line_num + 1)
    layout = find_layout(rows, wanted)
    widths = Counter(len(row) for row in rows[layout.start if layout else 0 :] if any(row))
    if not widths:
        return _Reading(separator, rows, lines, layout, len(layout.names) if layout else 0, 1.0)
    width, count = widths.most_common(1)[0]
    if layout and (widths[len(layout.names)] == count or len(layout.names) == 1):
        width, count = len(layout.names), widths[len(layout.names)]
    return _Reading(separator, rows, lines, layout, width, count / widths.total())


def _spaced(lines: Iterable[str], separator: str) -> Iterable[str]:
    """Columns lined up with spaces may be padded at either end."""
    return (line.strip() + "\n" for line in lines) if separator == " " else lines


class _Body:
    """The rows under the header."""

    def __init__(self, file: TextFile, reading: _Reading, layout: Layout) -> None:
        self.file = file
        self.separator = reading.separator
        self.first_line = reading.lines[layout.start]
        self.named = len(layout.names)
        self.source = "its header has" if layout.header is not None else "the names given are"
        # Some programs end every row, or the header alone, with a separator.
        needed = max((at + 1 for at, name in enumerate(layout.names) if name.strip()), default=0)
        padded = reading.width > self.named and not any(
            "".join(row[self.named :]).strip() for row in reading.rows[layout.start :]
        )
        self.width = reading.width if padded or needed <= reading.width < self.named else self.named
        self.account = Account(file.label)

    def chunks(self, positions: Sequence[int], _rows: int) -> Iterator[Chunk]:
        blocks = self.file.blocks(limits.TEXT_BLOCK)
        line, held = 1, ""
        # Each block waits for the next, so that a total is known to end the file.
        for block in chain(blocks, [None]):
            if block is not None and not held:
                held = block
                continue
            text, held = held, block or ""
            while line < self.first_line and text:
                text, line = text[text.index("\n") + 1 :], line + 1
            if not text:
                continue
            chunk = self._plain(text, line, positions, last=not held.strip())
            if chunk is None:
                following = _Following(held, blocks)
                chunk, count = self._careful(text, line, positions, following)
                held = following.rest()
            else:
                count = len(chunk.places)
            line += count
            yield chunk

    def _plain(self, text: str, line: int, positions: Sequence[int], last: bool) -> Chunk | None:
        """A block by Polars, if each line is one full row and no quotes need interpreting."""
        separator = self.separator
        if '"' in text or "\0" in text or separator == " " or not separator.isascii():
            return None
        # The empty line in front keeps Polars from taking the first bytes for a compressed file's.
        data = b"\n" + text.encode()
        codes = np.frombuffer(data, np.uint8)
        ends = np.flatnonzero(codes == ord("\n"))
        marks = np.searchsorted(np.flatnonzero(codes == ord(separator)), ends)
        if (np.diff(marks) != self.width - 1).any():
            return None

        def row(index: int) -> Row:
            return data[ends[index] + 1 : ends[index + 1]].decode().split(separator)

        count = len(ends) - 1
        worded = _IS_ALNUM[codes[ends[:-1] + 1]] | _IS_ALNUM[codes[ends[1:] - 1]]
        if any(is_filler(row(index)) for index in np.flatnonzero(~worded).tolist()):
            return None
        if self.width > self.named and any(
            "".join(row(index)[self.named :]).strip() for index in range(count)
        ):
            return None
        split = pl.read_csv(
            data,
            skip_lines=1,
            has_header=False,
            separator=separator,
            quote_char=None,
            infer_schema=False,
            columns=(order := sorted(set(positions))),
        )
        columns = dict(zip(order, split.get_columns(), strict=True))
        total = last and is_total(row(count - 1))
        return Chunk([columns[at] for at in positions], range(line, line + count), total)

    def _careful(
        self, text: str, line: int, positions: Sequence[int], following: "_Following"
    ) -> tuple[Chunk, int]:
        """A block row by row, and how many lines that took: a quoted value may run past it."""
        own = [each + "\n" for each in text[:-1].split("\n")]
        lines = _spaced(chain(own, following), self.separator)
        reader = csv.reader(lines, delimiter=self.separator, skipinitialspace=True)
        rows: list[Row] = []
        places, start = [], line
        try:
            for row in reader:
                if following.ended:
                    raise csv.Error("a quotation mark is never closed")
                if line + reader.line_num > start + 1:
                    self._check_quotes(own[start - line : reader.line_num], row)
                if self._is_data(row, start):
                    rows.append(row)
                    places.append(start)
                start = line + reader.line_num
                if reader.line_num >= len(own):
                    break
        except csv.Error as error:
            raise InputError(
                f"{self.file.label}, line {start}: {error}. Check the quotation marks there."
            ) from error
        total = bool(rows) and is_total(rows[-1]) and not following.rest().strip()
        columns = [
            pl.Series([row[at] or None for row in rows], dtype=pl.String) for at in positions
        ]
        return Chunk(columns, np.array(places, dtype=np.int64), total), reader.line_num

    def _check_quotes(self, lines: list[str], row: Row) -> None:
        """Two stray quotation marks would silently make one value of all the rows between."""
        if "".join(lines).count('"') % 2 and len(lines) > sum(cell.count("\n") for cell in row):
            raise csv.Error("its quotation marks do not pair up")
        for cell in row:
            inner = cell.split("\n")[1:-1]
            widths = {each.count(self.separator) + 1 for each in inner}
            if self.width > 2 and widths == {self.width}:
                raise csv.Error("a quoted value runs over what look like whole rows")

    def _is_data(self, row: Row, line: int) -> bool:
        if not (row and row[0][-1:].isalnum()) and is_filler(row):
            return False
        if len(row) == self.width and not "".join(row[self.named :]).strip():
            return True
        if row[0].startswith("#") and len(row) < self.width:
            self.account.note("comments-skipped")
            return False
        if _FOOTER.fullmatch(self.separator.join(row).strip()):
            return False
        values = "1 value" if len(row) == 1 else f"{len(row)} values"
        raise InputError(
            f"{self.file.label}, line {line}: the row has {values}, but {self.source} "
            f"{self.named}; it {'ends before' if len(row) < self.width else 'runs on into'} "
            f"column {min(len(row), self.named) + 1}. Correct the row, or put quotes round values "
            "that hold the separator."
        )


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
