"""CSV and its kin: what the first lines of a file say of its separator, header and rows."""

import csv
from bisect import bisect_right
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

from fedvol_client.reading import limits
from fedvol_client.reading.formats.body import (
    NO_SEPARATOR,
    SEPARATORS,
    Body,
    Dialect,
    row_names_unclear,
    split_lines,
    starts_with_name,
)
from fedvol_client.reading.formats.header import (
    Header,
    Row,
    describe,
    find_header,
    headerless,
    is_filler,
    naming_rows,
)
from fedvol_client.reading.formats.skipping import Skipper
from fedvol_client.reading.formats.textfile import TextFile
from fedvol_client.reading.matching import Wanted, is_id_name
from fedvol_client.reading.raw import RawTable, check_width
from fedvol_core.errors import InputError, quoted

_HEAD_SIZE = 4 << 20  # characters
_FEWEST_ROW_NAMES = 3


@dataclass(frozen=True)
class _Reading:
    """The first rows of a file under one separator."""

    separator: str
    rows: list[Row]
    lines: list[int]  # where each row starts, and then where the next would
    header: Header | None
    width: int  # of most rows
    agreement: float  # the share of rows that are as wide
    naming: list[int]  # the rows that name all the terms' columns


def open_delimited(file: TextFile, wanted: Wanted) -> RawTable:
    """The table in a text file. What the options leave open is taken from its first lines."""
    csv.field_size_limit(max(csv.field_size_limit(), limits.MAX_LINE))
    options = wanted.options
    head = _head(file, options.skip_top or 0)
    separator = options.separator
    if len(head[0]) == 6 and head[0].lower().startswith("sep="):  # Excel's own hint
        separator, head[0] = separator or head[0][4], "\n"
    if not (text := "".join(head)).strip():
        raise InputError(f"{file.label} is empty.")
    marks = [separator] if separator else [*(m for m in SEPARATORS if m in text), NO_SEPARATOR]
    readings = [_try(file.label, head, mark, wanted) for mark in marks]
    reading = max(readings, key=lambda each: _merit(each, wanted))
    if (header := reading.header) is None:
        raise headerless(file.label)
    dialect = _dialect(file.label, reading, header, head, wanted)
    spelled = SEPARATORS.get(reading.separator, quoted(reading.separator))
    shape = "in one column" if reading.separator == NO_SEPARATOR else f"separated by {spelled}"
    table = RawTable(
        file.label,
        f"text ({file.description}) {shape}",
        header.names,
        lambda positions, rows: Body(file, dialect, skipper).chunks(positions, rows),
        unit="line",
        may_hold_totals=options.skip_bottom is None,
        point_is_usual=reading.separator != ";",
        guessed_encoding=file.guessed_encoding,
        rivals=file.rivals,
        obeys=("skip_top", "skip_bottom"),
    )
    skipper = Skipper(table, wanted, dialect.row_names)
    naming = {each.lines[at] for each in readings for at in each.naming}
    rivals = [bisect_right(reading.lines[:-1], line) - 1 for line in sorted(naming)]
    skipper.check_header(header, reading.rows, reading.lines, rivals)
    describe(header, reading.lines, "line", table.report)
    if dialect.row_names and options.row_names is None:
        table.report.assume(
            "each row has one value more than the header, and the first is taken as the row's "
            "name, as R writes it. Pass --row-names to confirm."
        )
    return table


def _head(file: TextFile, skipped: int) -> list[str]:
    """The first lines, of which the first `skipped` are made empty."""
    lines, size = ["\n"] * skipped, 0
    for line in islice(file.lines(), skipped, skipped + limits.HEAD_ROWS):
        lines.append(line)
        if (size := size + len(line)) > _HEAD_SIZE:
            break
    return lines or ["\n"]


def _merit(reading: _Reading, wanted: Wanted) -> tuple[float, ...]:
    """The first line that names all the terms' columns shows the separator, whatever follows it.

    Where there is none, the separator is the one under which the rows agree best.
    """
    header, is_single = reading.header, reading.separator == NO_SEPARATOR
    if reading.naming:
        first = reading.naming[0]
        return 1, -reading.lines[first], len(reading.rows[first]) > 1, is_single
    agreement = min(reading.agreement, 0.9)  # decimal commas split every row alike too
    if header is None:
        return 0, 0, reading.width > 1 and agreement > 0.5, agreement
    slack = header.row is not None and reading.separator != " "
    fits = reading.width > 1 and abs(len(header.names) - reading.width) <= slack
    count = 0 if header.row is None else wanted.count(reading.rows[header.row])
    # Under a wrong separator the true header can pass for a title, so an earlier one wins.
    return 0, count, fits and agreement > 0.5, agreement, -header.start


def _try(label: str, head: list[str], separator: str, wanted: Wanted) -> _Reading:
    rows: list[Row] = []
    lines = [1]
    reader = split_lines(head, separator)
    with suppress(csv.Error):  # the body reports it, with its line
        for row in reader:
            if separator != " ":
                check_width(label, len(row))
            rows.append(row)
            lines.append(reader.line_num + 1)
    naming = naming_rows(rows, wanted) if wanted.options.header_rows != 0 else []
    if separator == " ":  # a title may mention every column, but has no rows of its width under it
        naming = [
            at for at in naming if any(len(row) - len(rows[at]) in (0, 1) for row in rows[at + 1 :])
        ]
    header = find_header(rows, wanted, naming)
    names = len(header.names) if header else 0
    widths = Counter(len(row) for row in rows[header.start if header else 0 :] if any(row))
    width, count = widths.most_common(1)[0] if widths else (names, 0)
    if names and (widths[names] == count or names == 1):
        width, count = names, widths[names]
    agreement = count / widths.total() if widths else 1.0
    return _Reading(separator, rows, lines, header, width, agreement, naming)


def _dialect(
    label: str, reading: _Reading, header: Header, head: list[str], wanted: Wanted
) -> Dialect:
    options, headed = wanted.options, header.row is not None and not header.replaced
    row_names, may_be_from_r = bool(options.row_names), False
    if options.row_names is None and header.row is not None:
        may_be_from_r = head[reading.lines[header.row] - 1].startswith('"')
        row_names = _has_row_names(label, reading, header, head, may_be_from_r)
    rows = [row for row in reading.rows[header.start :] if not is_filler(row)]
    named = shortest = width = len(header.names) + row_names
    # Some programs end every row, or the header alone, with a separator.
    labelled = [at + 1 + row_names for at, name in enumerate(header.names) if name.strip()]
    if max(labelled, default=0) <= reading.width < named or _is_padded(rows, named, reading.width):
        width = shortest = reading.width
    if options.short_rows:
        shortest = 1
    elif options.short_rows is None and reading.separator != " ":
        shortest = min(shortest, _shortest_row(rows, header, wanted, width))
    first_line = reading.lines[header.start]
    return Dialect(reading.separator, first_line, headed, row_names, may_be_from_r, width, shortest)


def _is_padded(rows: Sequence[Row], named: int, width: int) -> bool:
    return width > named and not any("".join(row[named:]).strip() for row in rows)


def _shortest_row(rows: Sequence[Row], header: Header, wanted: Wanted, width: int) -> int:
    """How short a row may be, if the file seems to leave off empty values at the end of a row."""
    if header.row is None or any(len(row) == width and not row[-1].strip() for row in rows):
        return width
    # One short row is more likely damaged, unless all that it lacks is of no use to the study.
    if sum(1 < len(row) < width and not row[0].startswith("#") for row in rows[:-1]) > 1:
        return 2
    used = [at + 1 for at, name in enumerate(header.names) if wanted.owner(name) is not None]
    return max([2, *used]) + width - len(header.names)


def _has_row_names(
    label: str, reading: _Reading, header: Header, head: list[str], in_quotes: bool
) -> bool:
    """Whether rows start with a name that the header lacks, as R writes them. Asks if unsure."""
    names = len(header.names)
    placed = [*zip(reading.rows, reading.lines, strict=False)][header.start :]
    wide = [(row, head[line - 1]) for row, line in placed if len(row) == names + 1]
    firsts = [row[0] for row, _ in wide]
    if len(set(firsts)) < max(len(firsts), _FEWEST_ROW_NAMES):
        return False
    # If the last value is empty, each row may instead end in a separator. But R alone puts quotes
    # round a row's number and round no other.
    shown = any(row[-1] or (row[0].isdigit() and line.count('"') < 2 * names) for row, line in wide)
    if in_quotes and shown and all(starts_with_name(row, line, names) for row, line in wide):
        return True
    # A subset of R's rows keeps their numbers.
    rising = all(map(str.isdecimal, firsts)) and firsts == sorted(firsts, key=lambda n: (len(n), n))
    if rising and not is_id_name(header.names[0]):
        raise row_names_unclear(label, reading.lines[header.start])
    return False
