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
    return f"In {folder}, {listed(files)} went unread."


@says("no-header")
def _no_header() -> str:
    return "It has no header, so its columns take the names given."


@says("header-found")
def _header_found(place: str) -> str:
    return f"Its header is on {place}."


@says("comments-skipped")
def _comments_skipped() -> str:
    return "Lines of comment, which start with #, are skipped."


@says("column-renamed")
def _column_renamed(own: str, column: str) -> str:
    return f"Its column {quoted(own)} is read as {quoted(column)}."


@says("columns-by-position")
def _columns_by_position(columns: Sequence[str]) -> str:
    return f"Its columns have no names and are taken in order as {listed(columns)}."


@says("decimal-commas")
def _decimal_commas() -> str:
    return "Numbers have decimal commas."


@says("date-order")
def _date_order(column: str, order: str) -> str:
    return f"Dates in {quoted(column)} have the {'day' if order == 'dmy' else 'month'} first."


@says("accountants-minus")
def _accountants_minus(column: str) -> str:
    return f"In {quoted(column)}, (12) and 12- are read as -12."


@says("currency-ignored")
def _currency_ignored(column: str, currency: str) -> str:
    return f"The {currency} in {quoted(column)} is ignored, not converted."


@says("undeclared-values")
def _undeclared_values(column: str, other: str, count: int) -> str:
    return f"Undeclared values of {quoted(column)} that count as {quoted(other)}: {count:,}."


@says("beyond-limit")
def _beyond_limit(column: str, below: str, count: int) -> str:
    value = "1.25" if below == "half" else "2.5"
    return (
        f"Values of {quoted(column)} beyond a limit of measurement, where <2.5 is read as {value} "
        f"and >90 as 90: {count:,}."
    )


@says("bottom-skipped")
def _bottom_skipped(count: int) -> str:
    return f"Rows skipped at the end: {count:,}."


@says("other-forms-skipped")
def _other_forms_skipped(count: int) -> str:
    return f"Rows of REDCap's other forms or events, which have none of the columns: {count:,}."


@says("labels-read")
def _labels_read(column: str) -> str:
    return f"The codes in {quoted(column)} are read as their labels."


@says("partition-columns")
def _partition_columns(columns: Sequence[str]) -> str:
    return f"It takes {listed(columns)} from the names of its folders."


@says("hidden-rows-skipped")
def _hidden_rows_skipped(count: int) -> str:
    return f"Hidden rows skipped: {count:,}."


@says("hidden-rows-unknown")
def _hidden_rows_unknown() -> str:
    return "Any hidden or filtered rows are read too: only in .xlsx can they be told apart."


@says("snapshot-read")
def _snapshot_read(taken: str) -> str:
    return f"The rows come from the snapshot of {taken}, and not from the source as it is now."


# What was filled in where the terms are silent.

_REASONS_TO_LEAVE = {
    "not-everywhere": "not in every file (--rename maps other spellings)",
    "beside-matrix": "not part of the archive's matrix",
    "identifier": "an identifier, a name or a site's code (name such a column to value it)",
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


@says("classes-chosen")
def _classes_chosen(column: str, classes: list[str]) -> str:
    return f"Reading {quoted(column)} as one of the classes {listed(classes)}."


@says("encoder-pinned")
def _encoder_pinned(column: str, model: str, fingerprint: str) -> str:
    return f"Embedding {quoted(column)} with {model}, whose fingerprint is {fingerprint}."
