"""A site's own choices about how its files are read."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

from msgspec import Meta

from fedvol_client.reading.limits import MAX_SKIPPED
from fedvol_core.errors import InputError, quoted
from fedvol_core.terms.fields import Fields

_Names = Annotated[Sequence[str], Meta(description='a list of names, such as ["a", "b"]')]
_Rows = Annotated[int, Meta(ge=0, le=MAX_SKIPPED)]
_Values = Annotated[
    Mapping[str, Sequence[int | float | str]],
    Meta(description='a mapping, such as {"pain": [7, 9]}'),
]
_Renames = Annotated[Mapping[Any, str], Meta(description='a mapping, such as {"tax(£)": "tax"}')]
_Separator = Annotated[str, Meta(pattern='^[^"\r\n]\\Z', description='one character, such as ";"')]
_AS_GIVEN = ("sheet", "array", "encoding", "model_folder", "table", "query", "password_file")


@dataclass(frozen=True)
class ReadOptions:
    """What a file cannot say for itself. None means detect. See docs/reference/files.md."""

    sheet: str | None = None
    array: str | None = None
    names: _Names = ()
    rename: _Renames = field(default_factory=dict)  # the file's name to the terms'
    separator: _Separator | None = None
    encoding: str | None = None
    decimal: Literal[".", ",", "point", "comma"] | None = None
    date_order: Literal["dmy", "mdy"] | None = None
    percent: Literal["number", "fraction"] | None = None
    model_folder: str | None = None
    skip_top: _Rows | None = None
    header_rows: _Rows | None = None
    skip_bottom: _Rows | None = None
    row_names: bool | None = None
    short_rows: bool | None = None
    hidden_rows: Literal["read", "skip"] | None = None
    table: str | None = None
    query: str | None = None
    password_file: str | None = None
    not_person: _Names = ()  # columns that look like identifiers, and are not of people
    missing_values: _Values = field(default_factory=dict)  # by column
    real_values: _Values = field(default_factory=dict)
    labels: _Names = ()  # columns of a statistics file that are read by their labels
    codes: _Names = ()
    date_numbers: Literal["unix", "unix-ms", "julian", "excel"] | None = None
    drop_flags: bool = False

    def __post_init__(self) -> None:
        given = vars(self)
        if given["decimal"] in ("point", "comma"):  # as on the command line
            given["decimal"] = "." if given["decimal"] == "point" else ","
        given |= Fields(given, given, "the reading options").typed(ReadOptions, but=_AS_GIVEN)
        if self.table is not None and self.query is not None:
            raise InputError("--table and --query both say what to read. Pass one.")
        if both := sorted({*self.labels} & {*self.codes}):
            raise InputError(f"--labels and --codes both name {quoted(both[0])}. Pass one.")
        if self.encoding is not None:
            try:
                b"\xff".decode(self.encoding, "replace")
            except (LookupError, ValueError) as error:
                raise InputError(
                    f"{quoted(self.encoding)} is not a text encoding. Use a name such as utf-8, "
                    "utf-16 or cp1252."
                ) from error
