"""Where the table lies in a sheet or a text file: under titles, above totals."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from fedvol_client.reading.matching import Wanted
from fedvol_client.reading.report import Account
from fedvol_client.reading.values.numbers import MISSING
from fedvol_core.errors import InputError

Row = Sequence[str]

# Loose on purpose: it tells data from labels, and reads nothing. Dates pass too.
_FIGURE = re.compile(r"[^\w]{0,3}\d[\d\s.,'’/:T+-]*(?:[eE][+-]?\d+)?[^\w]{0,3}Z?")
_UNIT = re.compile(r"[(\[]\D.*[)\]]|[$£€¥%]|USD|EUR|GBP|[kcmµ]?[gml]|°[CF]|years|days|mmHg")
_TOTAL = re.compile(r"(?:(?:grand )?totals?|sum|summe|gesamt|totale?|totaal):?", re.IGNORECASE)


@dataclass(frozen=True)
class Layout:
    """The columns' names; the header's index among the rows, if any; the first row of data."""

    names: list[str]
    header: int | None
    start: int
    replaced: Sequence[str] = ()  # the header, if the names given take its place


def is_filler(row: Row) -> bool:
    """Whether a row is empty, or only a ruled line."""
    text = "".join(row).strip()
    return not text or (all(len(cell.strip()) != 1 for cell in row) and _is_rule(text))


def _is_rule(text: str) -> bool:
    return not text.strip("-=_+|: ") and any(mark * 3 in text for mark in "-=_")


def is_total(row: Row) -> bool:
    """Whether a row starts with a label such as Total, and has nothing else in it but figures."""
    cells = [cell.strip() for cell in row if cell.strip()]
    return bool(cells and _TOTAL.fullmatch(cells[0])) and not any(map(_is_label, cells[1:]))


def _is_figure(cell: str) -> bool:
    return len(cell) < 64 and _FIGURE.fullmatch(cell.strip()) is not None


def _is_label(cell: str) -> bool:
    return cell.strip().casefold() not in MISSING and not _is_figure(cell)


def _filled(row: Row) -> int:
    return sum(bool(cell.strip()) for cell in row)


def _counts_up(row: Row) -> bool:
    """Whether a row is 0, 1, 2, ..., as pandas heads the columns of an array."""
    cells = [cell.strip() for cell in row if cell.strip()]
    return cells == [str(index) for index in range(len(cells))]


def _labels_over_figures(row: Row, below: Sequence[Row]) -> int:
    return sum(
        _is_label(cell) and any(_is_figure(other[at]) for other in below if at < len(other))
        for at, cell in enumerate(row)
    )


def find_layout(rows: Sequence[Row], wanted: Wanted) -> Layout | None:
    """The layout of a table whose first rows these are, or None if nothing names its columns."""
    live = [index for index, row in enumerate(rows) if not is_filler(row)]
    if not live:
        return Layout(wanted.names, None, len(rows))
    header = _named_header(rows, live, wanted)
    if header is None:
        top = _top(rows, live)
        row, below = rows[top], [rows[index] for index in live if index > top][:10]
        figures = any(map(_is_figure, row))
        headed = _labels_over_figures(row, below) > (_filled(row) // 2 if wanted.names else 0)
        if wanted.names and (figures or not headed):
            titles = [i for i in live if i < top and not any(map(_is_figure, rows[i]))]
            return Layout(wanted.names, None, next(i for i in live if i not in titles))
        if figures and not headed and not _counts_up(row):
            return None
        header = top
    names, replaced = list(rows[header]), list[str]()
    if wanted.options.names and wanted.count(names) < max(1, len(wanted.columns)):
        own = {name.strip().casefold() for name in names}
        # Names that the header has elsewhere would swap columns silently.
        if all(
            new.casefold() not in own or new.casefold() == old.strip().casefold()
            for new, old in zip(wanted.names, names, strict=False)
        ):
            names, replaced = wanted.names, names
    after = [index for index in live if index > header]
    units = bool(after) and _is_units(rows[after[0]], [rows[index] for index in after[1:6]])
    return Layout(names, header, after[0] + 1 if units else header + 1, replaced)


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
        if any(_is_label(cell) for cell in row if wanted.owner(cell) is not None):
            plausible = complete or not (wanted.names and any(map(_is_figure, row)))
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
        if any(map(_is_figure, row)) or not _labels_over_figures(
            row, [rows[index] for index in live[at + 2 : at + 7]]
        ):
            break
        at += 1
    return live[at]


def _is_units(row: Row, below: Sequence[Row]) -> bool:
    """Whether the row under a header holds units, with no figure where the rest have them."""
    if any(map(_is_figure, row)):
        return False
    plainly = all(_UNIT.fullmatch(cell.strip()) for cell in row if _is_label(cell))
    return _labels_over_figures(row, below) >= (1 if plainly else 2)


def headerless(label: str) -> InputError:
    return InputError(
        f"{label} seems to have no header: it starts with numbers. Name its columns with "
        "--names a,b,c, or with names in the terms."
    )


def describe(layout: Layout, places: Sequence[int], unit: str, account: Account) -> None:
    """Record a layout, given each row's line or row number."""
    if layout.header is None:
        account.note("no-header")
        return
    account.note("header-found", place=f"{unit} {places[layout.header]}")
    if layout.start > layout.header + 1:
        account.note("units-skipped", place=f"{unit} {places[layout.start - 1]}")
    if layout.replaced and list(layout.replaced) != layout.names:
        account.assume("assumed-order", header=list(layout.replaced), names=layout.names)
