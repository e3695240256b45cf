"""What was filled in where the terms are silent."""

from collections.abc import Sequence

from fedvol_core.errors import listed, quoted
from fedvol_core.wording.table import says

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
