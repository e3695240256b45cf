"""How a provider's files were read: routine notes, assumptions, and the choice of columns."""

from collections.abc import Sequence

from fedvol_core.errors import listed, quoted
from fedvol_core.wording.table import says

# Routine notes. Those of one source are read together, after the first.


@says("read-as")
def _read_as(source: str, form: str) -> str:
    return f"{source} is read as {form}."


@says("files-unread")
def _files_unread(folder: str, files: Sequence[str]) -> str:
    return f"In the folder {folder}, {listed(files)} went unread."


@says("no-header")
def _no_header() -> str:
    return "It has no header, so its columns take the names given."


@says("header-found")
def _header_found(place: str) -> str:
    return f"Its header is on {place}."


@says("units-skipped")
def _units_skipped(place: str) -> str:
    return f"The units on {place} are skipped."


@says("comments-skipped")
def _comments_skipped() -> str:
    return "Lines of comment, which start with #, are skipped."


@says("total-skipped")
def _total_skipped(place: str) -> str:
    return f"The total on {place} is skipped."


@says("total-kept")
def _total_kept(place: str) -> str:
    return f"Though labelled a total, {place} is no sum, and is kept."


@says("column-renamed")
def _column_renamed(own: str, column: str) -> str:
    return f"Its column {quoted(own)} is read as {quoted(column)}."


@says("columns-by-position")
def _columns_by_position(columns: Sequence[str]) -> str:
    return f"Its columns have no names and are taken in order as {listed(columns)}."


@says("decimal-commas")
def _decimal_commas() -> str:
    return "Numbers have decimal commas."


@says("accountants-minus")
def _accountants_minus(column: str) -> str:
    return f"In {quoted(column)}, (12) and 12- are read as -12."


@says("currency-ignored")
def _currency_ignored(column: str, currency: str) -> str:
    return f"The {currency} in {quoted(column)} is ignored, not converted."


@says("undeclared-values")
def _undeclared_values(column: str, other: str, count: int) -> str:
    return f"Undeclared values of {quoted(column)} that count as {quoted(other)}: {count:,}."


# Assumptions. Each stands alone, and names what overrides it.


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


# What was filled in where the terms are silent.

_REASONS_TO_LEAVE = {
    "not-everywhere": "not in every file (--rename maps other spellings)",
    "beside-matrix": "not part of the archive's matrix",
    "row-id": "a row id",
    "empty": "empty",
    "not-numeric": "not numeric (name such a column to value it)",
}


@says("columns-chosen")
def _columns_chosen(columns: Sequence[str]) -> str:
    return f"Valuing the columns {listed(columns, 40)}."


@says("array-columns-chosen")
def _array_columns_chosen(count: int) -> str:
    return f"Valuing the arrays' {count} columns."


@says("columns-left-out")
def _columns_left_out(columns: Sequence[str], reason: str) -> str:
    return f"Leaving out {listed(columns, 20)}: {_REASONS_TO_LEAVE[reason]}."


@says("kind-chosen")
def _kind_chosen(column: str, kind: str, dimensions: int | None = None) -> str:
    held = f"lists of {dimensions} numbers" if dimensions else f"{kind}s"
    return f"Reading {quoted(column)} as {held}."


@says("encoder-pinned")
def _encoder_pinned(column: str, model: str, fingerprint: str) -> str:
    return f"Embedding {quoted(column)} with {model}, whose fingerprint is {fingerprint}."
