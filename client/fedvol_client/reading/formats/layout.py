"""Where the table starts in a sheet or a text file: under its titles and its header."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import takewhile

from fedvol_client.reading.matching import Wanted
from fedvol_client.reading.report import Account
from fedvol_client.reading.values.labels import are_statistics, is_figure, is_label, is_statistic
from fedvol_core.errors import InputError

Row = Sequence[str]

_UNIT = re.compile(r"[(\[]\D.*[)\]]|[$£€¥%]|USD|EUR|GBP|[kcmµ]?[gml]|°[CF]|years|days|mmHg")
_COLUMN_NUMBER = re.compile(r"[(\[-]?([0-9]{1,5})[)\]]?")  # a spreadsheet turns (1) into -1
_YEAR = re.compile(r"(?:18|19|20)[0-9]{2}")
_MOST_HEADER_ROWS = 4


@dataclass(frozen=True)
class Layout:
    """The columns' names; the header's index among the rows, if any; the first row of data."""

    names: list[str]
    header: int | None
    start: int
    replaced: Sequence[str] = ()  # the header, if the names given take its place
    header_rows: int = 1  # with those under the header that are skipped, but not empty ones
    doubts: Sequence[str] = ()  # "years" if they are its names, "rows" if those may be data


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


def _is_years(row: Row, below: Sequence[Row]) -> bool:
    """Whether a row's figures are years in order, over columns that hold something else."""
    years = {at: cell.strip() for at, cell in enumerate(row) if is_figure(cell)}
    values = list(years.values())
    ordered = sorted(set(values)) in (values, values[::-1])
    if len(years) < 2 or not ordered or not all(map(_YEAR.fullmatch, values)):
        return False
    under = [other[at].strip() for other in below for at in years if at < len(other)]
    return 4 * sum(bool(_YEAR.fullmatch(cell)) for cell in under) < len(under)


def _labels_over_figures(row: Row, below: Sequence[Row]) -> int:
    return sum(
        is_label(cell) and any(is_figure(other[at]) for other in below if at < len(other))
        for at, cell in enumerate(row)
    )


def find_layout(rows: Sequence[Row], wanted: Wanted) -> Layout | None:
    """The layout of a table whose first rows these are, or None if nothing names its columns."""
    options = wanted.options
    live = [at for at in range(options.skip_top or 0, len(rows)) if not is_filler(rows[at])]
    if not live:
        return Layout(wanted.names, None, len(rows))
    doubts = []
    if options.header_rows == 0:
        return Layout(wanted.names, None, live[0]) if wanted.names else None
    if options.rowwise or options.skip_top is not None:
        if (header := _stated_header(rows, live, wanted)) is None:
            return Layout(wanted.names, None, live[0])
    elif (header := _named_header(rows, live, wanted)) is None:
        header = top = _top(rows, live)
        row, below = rows[top], [rows[index] for index in live if index > top][:10]
        figures = any(map(is_figure, row))
        headed = _labels_over_figures(row, below) > (_filled(row) // 2 if wanted.names else 0)
        if wanted.names and (figures or not headed) and not options.header_rows:
            titles = [i for i in live if i < top and not any(map(is_figure, rows[i]))]
            return Layout(wanted.names, None, next(i for i in live if i not in titles))
        if figures and not (headed or _counts_up(row) or options.header_rows):
            if not _is_years(row, below):
                return None
            doubts.append("years")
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
    count = options.header_rows or 1
    if not (options.header_rows or options.rowwise):
        count += _rows_under_header([rows[index] for index in heading[1:]])
        count += _statistics_on_top([rows[index] for index in heading[count:]])
        if count > 1 and not all(_is_plainly_units(rows[index]) for index in heading[1:count]):
            doubts.append("rows")
    return Layout(names, header, heading[:count][-1] + 1, replaced, count, doubts)


def _stated_header(rows: Sequence[Row], live: list[int], wanted: Wanted) -> int | None:
    """The header, found without a look at the rows of data. None if the names given serve."""
    if wanted.names and not wanted.options.header_rows:
        own = [cell for cell in rows[live[0]] if is_label(cell)]
        return live[0] if wanted.count(own) >= max(1, len(wanted.columns)) else None
    if wanted.options.skip_top is not None:
        return live[0]
    return next((at for at in live if wanted.count(rows[at]) == len(wanted.columns)), live[0])


def _named_header(rows: Sequence[Row], live: list[int], wanted: Wanted) -> int | None:
    """The first row with the most of the terms' names."""
    best, most, top = None, 0, _top(rows, live)
    for index in live if wanted.columns else ():
        row = rows[index]
        count = wanted.count(row)
        complete = count == len(wanted.columns)
        # A title may repeat a column's name, so on a tie the table's own top row wins.
        if count < most + (index != top) or not count:
            continue
        # Neither columns called 0 and 1, nor a category called as a column is, make data a header.
        if any(is_label(cell) for cell in row if wanted.owner(cell) is not None):
            plausible = complete or not (wanted.names and any(map(is_figure, row)))
        else:
            plausible = index == top and (complete or _counts_up(row))
        if plausible:
            best, most = index, count
            if complete and index >= top:
                break
    return best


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
    """How many of the first `rows` hold units, questions or the numbers of the columns."""
    count = 0
    while count < min(len(rows), _MOST_HEADER_ROWS - 1) and (
        _is_units(rows[count], rows[count + 1 : count + 6])
        or _numbers_the_columns(rows[count], rows[count + 1 :])
    ):
        count += 1
    return count


def _statistics_on_top(rows: Sequence[Row]) -> int:
    """How many of the first `rows` are such as Mean and SD, with labels that no later row has."""
    run = list(takewhile(is_statistic, rows))
    rest = rows[len(run) :]
    return (
        len(run)
        if len(rest) >= 10 and are_statistics(run) and not any(map(is_statistic, rest))
        else 0
    )


def _is_plainly_units(row: Row) -> bool:
    return not any(map(is_figure, row)) and all(
        _UNIT.fullmatch(cell.strip()) for cell in row if is_label(cell)
    )


def _is_units(row: Row, below: Sequence[Row]) -> bool:
    """Whether a row describes the columns, with no figure where the rest have them."""
    if any(map(is_figure, row)):
        return False
    return _labels_over_figures(row, below) >= (1 if _is_plainly_units(row) else 2)


def _numbers_the_columns(row: Row, below: Sequence[Row]) -> bool:
    """Whether a row is 1, 2, 3, ..., as official tables have it, and is unlike the data."""
    cells = {at: cell.strip() for at, cell in enumerate(row) if cell.strip()}
    if cells.get(0) in ("A", "0"):  # over the rows' names
        del cells[0]
    numbers = [match[1] for cell in cells.values() if (match := _COLUMN_NUMBER.fullmatch(cell))]
    if len(row) < 3 or len(cells) < 2 or numbers != [str(n + 1) for n in range(len(cells))]:
        return False
    if all(cell.startswith(("(", "[")) for cell in cells.values()) and len(cells) > 2:
        return True
    return len(below) >= 10 and any(
        _stands_out(
            -number if cells[at].startswith("-") else number,
            [other[at] for other in below if at < len(other)],
        )
        for number, at in enumerate(cells, start=1)
    )


def _stands_out(number: int, column: list[str]) -> bool:
    """Whether `number` is over words, or farther from the values than their spacing explains."""
    values = set()
    for cell in column:
        with suppress(ValueError):
            values.add(float(cell.replace(",", ".")))
    if len(values) < 5:
        return all(map(is_label, column))
    low, high = min(values), max(values)
    return max(low - number, number - high) > 5 * (high - low) / len(values)


def headerless(label: str) -> InputError:
    return InputError(
        f"{label} seems to have no header: it starts with numbers. Name its columns with "
        "--names a,b,c, or with names in the terms. If the numbers are names, pass "
        "--header-rows 1, or choose among them with --columns."
    )


def describe(layout: Layout, places: Sequence[int], unit: str, account: Account) -> None:
    """Record a layout, given each row's line or row number."""
    if layout.header is None:
        account.note("no-header")
        return
    place = f"{unit} {places[layout.header]}"
    account.note("header-found", place=place)
    if "years" in layout.doubts:
        account.assume("assumed-header", place=place)
    if "rows" in layout.doubts:
        account.assume("assumed-header-rows", count=layout.header_rows)
    elif layout.header_rows > 1:
        account.note("units-skipped", place=f"{unit} {places[layout.start - 1]}")
    if layout.header_rows > 1 or layout.replaced:
        account.detected["header_rows"] = layout.header_rows
    if layout.replaced and list(layout.replaced) != layout.names:
        account.assume("assumed-order", header=list(layout.replaced), names=layout.names)
