"""CSV and its kin: what the first lines of a file say of its separator, header and rows."""

import csv
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from fedvol_client.reading import limits
from fedvol_client.reading.formats.body import Body, Dialect, split_line, split_lines
from fedvol_client.reading.formats.layout import (
    Layout,
    Row,
    describe,
    find_layout,
    headerless,
    is_filler,
)
from fedvol_client.reading.formats.textfile import TextFile
from fedvol_client.reading.matching import Wanted, is_id_name
from fedvol_client.reading.raw import RawTable, check_width
from fedvol_core.errors import InputError, quoted

# In order of preference: where commas and semicolons both fit, the commas are decimal.
_SEPARATORS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas", " ": "spaces"}
_HEAD_SIZE = 1 << 18
_FEWEST_ROW_NAMES = 3


@dataclass(frozen=True)
class _Reading:
    """The first rows of a file under one separator."""

    separator: str
    rows: list[Row]
    lines: list[int]  # where each row starts, and then where the next would
    layout: Layout | None
    width: int  # of most rows
    agreement: float  # the share of rows that are as wide
    row_names: bool = False


def open_delimited(file: TextFile, wanted: Wanted) -> RawTable:
    """The table in a text file. What the options leave open is taken from its first lines."""
    csv.field_size_limit(max(csv.field_size_limit(), limits.MAX_LINE))
    options = wanted.options
    head = _head(file, options.skip_top or 0)
    separator = options.separator
    # Excel's own hint. In a file that may have no header, that line could be a row.
    is_hint = len(head[0]) == 6 and head[0].lower().startswith("sep=")
    if is_hint and not (options.rowwise and wanted.names):
        separator, head[0] = separator or head[0][4], "\n"
    text = "".join(head)
    if not text.strip() and not (options.rowwise and wanted.names):
        raise InputError(f"{file.label} is empty.")
    if separator:
        reading = _try(file.label, head, separator, wanted)
    elif options.rowwise:
        reading = _by_header(file.label, head, wanted)
    else:
        present = [mark for mark in _SEPARATORS if mark in text]
        # A separator that is absent stands for a table of one column.
        absent = [mark for mark in _SEPARATORS if mark not in present]
        reading = _best(file.label, head, [*present, *absent[:1]], wanted)
    layout = reading.layout
    if layout is None:
        raise headerless(file.label)
    guessed = options.row_names is None and not options.rowwise
    row_names = _has_row_names(reading, head) if guessed else bool(options.row_names)
    dialect = _dialect(replace(reading, row_names=bool(row_names)), layout, wanted)
    body = Body(file, dialect, options)
    spelled = _SEPARATORS.get(reading.separator, quoted(reading.separator))
    shape = f"separated by {spelled}" if reading.width > 1 else "in one column"
    table = RawTable(
        file.label,
        f"text ({file.description}) {shape}",
        layout.names,
        body.chunks,
        unit="line",
        may_end_in_total=options.skip_bottom is None and not options.rowwise,
        point_is_usual=reading.separator != ";" or reading.width == 1,
        obeys=("skip_top", "skip_bottom"),
    )
    account = body.account = table.account
    file.describe(table)
    describe(layout, reading.lines, "line", account)
    if guessed and row_names is not False:
        account.assume("assumed-row-names", taken=bool(row_names))
    if dialect.row_names or dialect.width > dialect.named:
        account.detected["row_names"] = dialect.row_names
    if layout.header is None and (mark := reading.separator) != "," and reading.width > 1:
        account.detected["separator"] = {"\t": "tab", " ": "space"}.get(mark, mark)
    return table


def _head(file: TextFile, skipped: int) -> list[str]:
    """The first lines, of which the first `skipped` are made empty."""
    most = limits.HEAD_ROWS + skipped
    lines: list[str] = []
    for count, block in enumerate(file.blocks(_HEAD_SIZE)):
        lines += [line + "\n" for line in block.split("\n", most)[:-1]]
        if len(lines) >= most or (count >= 8 and len(lines) > skipped):
            break
    return ["\n"] * skipped + lines[skipped:most] or ["\n"]


def _by_header(label: str, head: list[str], wanted: Wanted) -> _Reading:
    """The reading under which the header has the most of the terms' names, or else commas."""

    def names_found(reading: _Reading) -> int:
        layout = reading.layout
        if layout is None or layout.header is None:
            return 0
        own = reading.rows[layout.header]
        # With one name to find, any separator that is absent finds it too.
        return 2 * wanted.count(own) + (reading.separator != " " and len(own) > 1)

    return max((_try(label, head, mark, wanted) for mark in ",\t;| "), key=names_found)


def _best(label: str, head: list[str], separators: list[str], wanted: Wanted) -> _Reading:
    best, best_score = None, (-1, False, 0.0, 0)
    for separator in separators:
        reading = _try(label, head, separator, wanted)
        layout = reading.layout
        headed = layout is not None and layout.header is not None
        fits = reading.width > 1 and reading.agreement > 0.5
        if layout and layout.names:
            fits &= abs(len(layout.names) - reading.width) <= (headed and separator != " ")
        count = wanted.count(layout.names) if layout and headed else 0
        # Under a wrong separator the true header can pass for a title, so an earlier one wins.
        start = layout.header or 0 if layout else 0
        if (score := (count, fits, reading.agreement, -start)) > best_score:
            best, best_score = reading, score
        if (
            fits
            and reading.agreement > 0.9
            and count == len(wanted.columns)
            and (count or not start)
        ):
            return reading
    assert best is not None
    return best


def _try(label: str, head: list[str], separator: str, wanted: Wanted) -> _Reading:
    rows: list[Row] = []
    lines = [1]
    if wanted.options.rowwise:
        rows = [split_line(line, separator) or [line] for line in head]
        layout = find_layout(rows, wanted)
        width = len(layout.names) if layout else 0
        return _Reading(separator, rows, list(range(1, len(head) + 2)), layout, width, 1.0)
    reader = split_lines(head, separator)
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


def _dialect(reading: _Reading, layout: Layout, wanted: Wanted) -> Dialect:
    options, headed = wanted.options, layout.header is not None
    rows = [row for row in reading.rows[layout.start :] if not is_filler(row)]
    named = width = len(layout.names) + reading.row_names
    # Some programs end every row, or the header alone, with a separator.
    labelled = [at + 1 + reading.row_names for at, name in enumerate(layout.names) if name.strip()]
    shortest = max(labelled, default=0)
    if options.rowwise:
        if options.row_names is False:
            width += 1
    elif shortest <= reading.width < named or _is_padded(rows, named, reading.width):
        width = shortest = reading.width
    else:
        shortest = width
    if options.short_rows:
        shortest = 1
    elif options.short_rows is None and not options.rowwise and reading.separator != " ":
        shortest = min(shortest, _shortest_row(rows, layout, wanted, width))
    first_line = reading.lines[layout.start]
    return Dialect(reading.separator, first_line, headed, reading.row_names, named, width, shortest)


def _is_padded(rows: Sequence[Row], named: int, width: int) -> bool:
    return width > named and not any("".join(row[named:]).strip() for row in rows)


def _shortest_row(rows: Sequence[Row], layout: Layout, wanted: Wanted, width: int) -> int:
    """How short a row may be, if the file seems to leave off empty values at the end of a row."""
    if layout.header is None or any(len(row) == width and not row[-1].strip() for row in rows):
        return width
    # One short row is more likely damaged, unless all that it lacks is of no use to the study.
    if sum(1 < len(row) < width and not row[0].startswith("#") for row in rows[:-1]) > 1:
        return 2
    used = [at + 1 for at, name in enumerate(layout.names) if wanted.owner(name) is not None]
    return max([2, *used]) + width - len(layout.names)


def _has_row_names(reading: _Reading, head: list[str]) -> bool | None:
    """Whether rows start with a name that the header lacks, as R writes them. None if unsure."""
    layout = reading.layout
    if layout is None or layout.header is None or reading.width != len(layout.names) + 1:
        return False
    body = range(layout.start, len(reading.rows))
    whole = [at for at in body if len(reading.rows[at]) == reading.width]
    names = [reading.rows[at][0] for at in whole]
    if len(set(names)) < max(len(names), _FEWEST_ROW_NAMES) or not all(names):
        return False
    lines = [head[reading.lines[at] - 1] for at in (layout.header, *whole)]
    in_quotes = all(line.startswith('"') for line in lines)
    counted = names == [str(number + 1) for number in range(len(names))]
    if not _is_padded([reading.rows[at] for at in whole], len(layout.names), reading.width):
        return in_quotes or counted
    # The last column may be empty, or each row may end in a separator.
    # A subset of R's rows keeps their numbers.
    rising = all(map(str.isdecimal, names)) and names == sorted(names, key=lambda n: (len(n), n))
    if not (in_quotes or rising) or is_id_name(layout.names[0]):
        return False
    # R puts quotes round a row's number, and round no other.
    bare_figures = any(line.count('"') < 2 * (reading.width - 1) for line in lines[1:])
    return True if in_quotes and bare_figures and all(map(str.isdigit, names)) else None
