"""Where the table starts in a sheet or a text file: under its titles and its header."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from fedvol_client.reading.matching import Wanted
from fedvol_client.reading.report import SourceReport
from fedvol_client.reading.values.labels import is_figure, is_label
from fedvol_core.errors import InputError, listed

Row = Sequence[str]

_COLUMN_NUMBER = re.compile(r"[(\[-]?([0-9]{1,5})[)\]]?")  # a spreadsheet turns (1) into -1
_WORD = re.compile(r"[^\d\s.,+-]")
_MOST_HEADER_ROWS = 4


@dataclass(frozen=True)
class Header:
    """The columns' names; the header's index among the rows, if any; the first row of data."""

    names: list[str]
    row: int | None
    start: int
    replaced: Sequence[str] = ()  # the header, if the names given take its place
    guessed_rows: int = 0  # those under the header that are taken to be part of it
    is_numbered: bool = False  # whether the first row of data seems to number the columns


def is_filler(row: Row) -> bool:
    """Whether a row is empty, or only a ruled line."""
    text = "".join(row).strip()
    return not text or (_is_rule(text) and all(len(cell.strip()) != 1 for cell in row))


def _is_rule(text: str) -> bool:
    return not text.strip("-=_+|: ") and any(mark * 3 in text for mark in "-=_")


def _filled(row: Row) -> int:
    return sum(bool(cell.strip()) for cell in row)


def _counts_up(row: Row) -> bool:
    """Whether a row is 0, 1, 2, ..., as pandas heads the columns of an array."""
    cells = [cell.strip() for cell in row if cell.strip()]
    return cells == [str(index) for index in range(len(cells))]


def _labels_over_figures(row: Row, below: Sequence[Row]) -> int:
    return sum(
        is_label(cell) and any(is_figure(other[at]) for other in below if at < len(other))
        for at, cell in enumerate(row)
    )


def find_header(rows: Sequence[Row], wanted: Wanted, naming: Sequence[int]) -> Header | None:
    """That of a table with these first rows, or None if nothing names its columns.

    `naming` is from `naming_rows`. What this guesses, `Skipper.check_header` may still refuse.
    """
    options = wanted.options
    live = [at for at in range(options.skip_top or 0, len(rows)) if not is_filler(rows[at])]
    if not live:
        return Header(wanted.names, None, len(rows))
    if options.header_rows == 0:
        return Header(wanted.names, None, live[0]) if wanted.names else None
    if options.skip_top is not None:
        if (header := _stated_header(rows, live, wanted)) is None:
            return Header(wanted.names, None, live[0])
    elif naming:
        header = naming[0]
    elif (header := _likeliest_header(rows, live, wanted)) is None:
        header = top = _top(rows, live)
        row, below = rows[top], [rows[index] for index in live if index > top][:10]
        figures = any(map(is_figure, row))
        headed = _labels_over_figures(row, below) > (_filled(row) // 2 if wanted.names else 0)
        if wanted.names and (figures or not headed) and not options.header_rows:
            titles = [i for i in live if i < top and not any(map(is_figure, rows[i]))]
            return Header(wanted.names, None, next(i for i in live if i not in titles))
        if figures and not (headed or _counts_up(row) or options.header_rows):
            return None
    names, replaced = list(rows[header]), list[str]()
    if wanted.options.names and wanted.count(names) < max(1, len(wanted.columns)):
        own = {name.strip().casefold() for name in names}
        # Names that the header has elsewhere would swap columns silently.
        if all(
            new.casefold() not in own or new.casefold() == old.strip().casefold()
            for new, old in zip(wanted.names, names, strict=False)
        ):
            names, replaced = wanted.names, names
    heading = [index for index in live if index >= header]
    below = [rows[index] for index in heading[1:]]
    guessed = 0 if options.header_rows else _rows_under_header(below)
    is_numbered = not options.header_rows and _numbers_the_columns(below[guessed:])
    count = options.header_rows or 1 + guessed
    start = heading[count] if count < len(heading) else heading[-1] + 1
    return Header(names, header, start, replaced, guessed, is_numbered)


def naming_rows(rows: Sequence[Row], wanted: Wanted) -> list[int]:
    """The rows that name all the terms' columns. Columns called 0 and 1 make no row a header."""
    return [
        at
        for at, row in enumerate(rows)
        if len(row) >= len(wanted.columns) > 0
        and _WORD.search("".join(row))
        and wanted.count(row) == len(wanted.columns)
        and any(is_label(cell) for cell in row if wanted.owner(cell) is not None)
    ]


def _stated_header(rows: Sequence[Row], live: list[int], wanted: Wanted) -> int | None:
    """The header, found without a look at the rows of data. None if the names given serve."""
    if wanted.names and not wanted.options.header_rows:
        own = [cell for cell in rows[live[0]] if is_label(cell)]
        return live[0] if wanted.count(own) >= max(1, len(wanted.columns)) else None
    return live[0]


def _likeliest_header(rows: Sequence[Row], live: list[int], wanted: Wanted) -> int | None:
    """The table's top row, if it has some of the terms' names. With none, others must decide."""
    top = _top(rows, live)
    row, count = rows[top], wanted.count(rows[top])
    if any(is_label(cell) for cell in row if wanted.owner(cell) is not None):
        # A category that is called as a column is does not make its row a header.
        return None if wanted.names and any(map(is_figure, row)) else top
    return top if count and (count == len(wanted.columns) or _counts_up(row)) else None


def _top(rows: Sequence[Row], live: list[int]) -> int:
    """The first row that is about as full as the table, and is not a heading over the header."""
    filled = [_filled(rows[index]) for index in live[:30]]
    usual = sorted(filled)[len(filled) * 3 // 4]
    at = next(at for at, count in enumerate(filled) if 2 * count > usual)
    while at + 1 < len(filled) and filled[at + 1] > filled[at]:
        row = rows[live[at + 1]]
        if any(map(is_figure, row)) or not _labels_over_figures(
            row, [rows[index] for index in live[at + 2 : at + 7]]
        ):
            break
        at += 1
    return live[at]


def _rows_under_header(rows: Sequence[Row]) -> int:
    """How many of the first `rows` hold units or questions: words, where the rest have figures."""
    for at, row in enumerate(rows[: _MOST_HEADER_ROWS - 1]):
        if any(map(is_figure, row)) or not _labels_over_figures(row, rows[at + 1 : at + 6]):
            return at
    return min(len(rows), _MOST_HEADER_ROWS - 1)


def _numbers_the_columns(rows: Sequence[Row]) -> bool:
    """Whether the first of many rows is 1, 2, 3, ..., as official tables have it."""
    cells = [cell.strip() for cell in rows[0] if cell.strip()] if len(rows) > 10 else []
    if cells[:1] in (["A"], ["0"]):  # over the rows' names
        del cells[0]
    numbers = [match and match[1] for match in map(_COLUMN_NUMBER.fullmatch, cells)]
    return len(cells) > 2 and numbers == [str(number + 1) for number in range(len(cells))]


def headerless(label: str) -> InputError:
    return InputError(
        f"{label} seems to have no header: it starts with numbers. Name its columns with "
        "--names a,b,c, or with names in the terms. If the numbers are names, pass "
        "--header-rows 1, or choose among them with --columns."
    )


def describe(header: Header, places: Sequence[int], unit: str, report: SourceReport) -> None:
    """Record a header, given each row's line or row number."""
    if header.row is None:
        report.note("It has no header, so its columns take the names given.")
        return
    report.note(f"Its header is on {unit} {places[header.row]}.")
    if more := header.guessed_rows:
        rows = "row under the header is" if more == 1 else f"{more} rows under the header are"
        report.assume(
            f"the {rows} skipped as part of it. Pass --header-rows {more + 1} to confirm, or "
            "--header-rows 1 to read all that follows the header as data."
        )
    if header.replaced and list(header.replaced) != header.names:
        report.assume(
            f"the columns headed {listed(header.replaced)} are taken in order as "
            f"{listed(header.names)}. To match them by name, pass --rename instead of --names."
        )
