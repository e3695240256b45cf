"""The reader's guesses that could move a share. Each stands alone, and names what overrides it."""

from collections.abc import Sequence
from contextlib import suppress

from fedvol_core.errors import listed, quoted
from fedvol_core.terms.columns import DAY, EPOCH
from fedvol_core.wording.table import says


def as_written(value: float, kind: str) -> str:
    """A number of a column of this kind, as a file would have it."""
    if kind == "date":
        with suppress(OverflowError):
            return (EPOCH + value * DAY).date().isoformat()
    return f"{value:.10g}"


@says("assumed-decimal")
def _assumed_decimal(source: str, column: str, example: str, mark: str) -> str:
    taken, other = ("point", "comma") if mark == "." else ("comma", "point")
    return (
        f"In {source}, the column {quoted(column)} has values such as {example}, which are read "
        f"as decimals. Pass --decimal {other} if they are thousands, or --decimal {taken} to "
        "confirm."
    )


@says("assumed-percent")
def _assumed_percent(source: str, column: str) -> str:
    return (
        f"In {source}, the column {quoted(column)} has percent signs, and 12% is read as 12. Pass "
        "--percent fraction if the other providers have 0.12, as a workbook does, or --percent "
        "number to confirm."
    )


@says("assumed-other")
def _assumed_other(source: str, column: str, value: str, other: str, levels: Sequence[str]) -> str:
    return (
        f"In {source}, the column {quoted(column)} often has {quoted(value)}, which is not "
        f"declared and counts as {quoted(other)}. If it means a declared category "
        f"({listed(levels)}), spell it so."
        + ("" if value.isascii() else " If its letters look wrong, pass --encoding.")
    )


@says("assumed-unlisted")
def _assumed_unlisted(source: str, column: str, value: str) -> str:
    return (
        f"In {source}, the column {quoted(column)} has a few values that the terms do not list, "
        f"such as {quoted(value)}. They count as missing. If one means a listed value, spell it so."
    )


@says("assumed-order")
def _assumed_order(source: str, header: Sequence[str], names: Sequence[str]) -> str:
    return (
        f"In {source}, the columns headed {listed(header)} are taken in order as {listed(names)}. "
        "To match them by name, pass --rename instead of --names."
    )


@says("assumed-sheet")
def _assumed_sheet(source: str, sheet: str, others: Sequence[str]) -> str:
    return (
        f"In {source}, only the sheet {quoted(sheet)} is read, though most of its columns are on "
        f"{listed(others)} too. Pass --sheet to confirm, or put all rows on one sheet."
    )


@says("assumed-header-rows")
def _assumed_header_rows(source: str, count: int) -> str:
    rows = "row under the header is" if count == 2 else f"{count - 1} rows under the header are"
    return (
        f"In {source}, the {rows} skipped as part of it. Pass --header-rows {count} to confirm, "
        "or --header-rows 1 to read all that follows the header as data."
    )


@says("assumed-bottom")
def _assumed_bottom(source: str, count: int, first: str) -> str:
    rows = "row is" if count == 1 else f"{count} rows are"
    return (
        f"In {source}, the last {rows} skipped as notes or statistics, from {quoted(first)}. "
        f"Pass --skip-bottom {count} to confirm, or --skip-bottom 0 to read every row as data."
    )


@says("assumed-row-names")
def _assumed_row_names(source: str) -> str:
    return (
        f"In {source}, each row has one value more than the header, and the first is taken as the "
        "row's name, as R writes it. Pass --row-names to confirm."
    )


@says("assumed-short-rows")
def _assumed_short_rows(source: str) -> str:
    return (
        f"In {source}, rows with too few values are taken to have left off empty ones at the end. "
        "Pass --short-rows to confirm, or --no-short-rows to have them refused."
    )


@says("assumed-hidden-rows")
def _assumed_hidden_rows(source: str, count: int) -> str:
    rows = "one hidden row is" if count == 1 else f"{count:,} hidden rows are"
    return (
        f"In {source}, {rows} read with the rest. Pass --hidden-rows skip to read only what the "
        "sheet shows, or --hidden-rows read to confirm."
    )


@says("assumed-all-rows")
def _assumed_all_rows(source: str, option: str) -> str:
    return (
        f"{source} is read whole, because --{option.replace('_', '-')} does not apply to its "
        "format. If some of its rows must not count, export it without them."
    )


@says("assumed-codes")
def _assumed_codes(source: str, column: str, labels: Sequence[str]) -> str:
    return (
        f"In {source}, the column {quoted(column)} is read as numbers, though the file labels "
        f'them {listed(labels, 20)}. If a code means "not known", list it in the column\'s '
        f"missing_values in the terms. Pass --codes {quoted(column)} to confirm."
    )


@says("assumed-no-code")
def _assumed_no_code(source: str, column: str, kind: str, values: Sequence[float]) -> str:
    written = ", ".join(as_written(value, kind) for value in values)
    return (
        f"In {source}, the column {quoted(column)} repeats {written}, far from its other values, "
        'and this is valued as data. If it means "not known", empty those cells, or give the '
        f"column missing_values = [{written}] in the terms. Its real_values confirm it."
    )


@says("assumed-no-dates")
def _assumed_no_dates(source: str, column: str) -> str:
    return (
        f"In {source}, the column {quoted(column)} is read as numbers, though they look like "
        'dates such as 20190314. If they are, give it kind = "date" in the terms.'
    )
