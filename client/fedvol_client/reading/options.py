"""A site's own choices about how its files are read."""

import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from fedvol_client.reading.limits import MAX_SKIPPED
from fedvol_core.errors import InputError, quoted

_CHOICES = {
    "decimal": (".", ","),
    "date_order": ("dmy", "mdy"),
    "date_numbers": ("unix", "unix-ms", "julian", "excel"),
    "percent": ("number", "fraction"),
    "hidden_rows": ("read", "skip"),
    "row_names": (True, False),
    "short_rows": (True, False),
}


@dataclass(frozen=True)
class ReadOptions:
    """What a file cannot say for itself. None means detect. See docs/reference/files.md."""

    sheet: str | None = None
    array: str | None = None
    names: Sequence[str] = ()
    rename: Mapping[str, str] = field(default_factory=dict)  # the file's name to the terms'
    separator: str | None = None
    encoding: str | None = None
    decimal: str | None = None
    date_order: str | None = None
    percent: str | None = None
    model_folder: str | None = None
    skip_top: int | None = None
    header_rows: int | None = None
    skip_bottom: int | None = None
    row_names: bool | None = None
    short_rows: bool | None = None
    hidden_rows: str | None = None
    table: str | None = None
    query: str | None = None
    password_file: str | None = None
    not_person: Sequence[str] = ()  # columns that look like identifiers, and are not of people
    missing_values: Mapping[str, Sequence[float | str]] = field(default_factory=dict)  # by column
    real_values: Mapping[str, Sequence[float | str]] = field(default_factory=dict)
    labels: Sequence[str] = ()  # columns of a statistics file that are read by their labels
    codes: Sequence[str] = ()
    date_numbers: str | None = None
    drop_flags: bool = False

    def __post_init__(self) -> None:
        if self.decimal in ("point", "comma"):  # as on the command line
            object.__setattr__(self, "decimal", "." if self.decimal == "point" else ",")
        for key, choices in _CHOICES.items():
            if (value := getattr(self, key)) not in (None, *choices):
                wanted = " or ".join(map(quoted, choices))
                raise InputError(f"The option {key} must be {wanted}, not {quoted(value)}.")
        for key in ("skip_top", "header_rows", "skip_bottom"):
            value = getattr(self, key)
            if value is not None and not (type(value) is int and 0 <= value <= MAX_SKIPPED):
                raise InputError(
                    f"The option {key} must be a whole number from 0 to {MAX_SKIPPED:,}, not "
                    f"{quoted(value)}."
                )
        if self.table is not None and self.query is not None:
            raise InputError("--table and --query both say what to read. Pass one.")
        for key in ("missing_values", "real_values"):
            given = getattr(self, key)
            if not isinstance(given, Mapping) or not all(map(_are_values, given.items())):
                raise InputError(f'The option {key} must be a mapping, such as {{"pain": [7, 9]}}.')
        if both := sorted({*self.labels} & {*self.codes}):
            raise InputError(f"--labels and --codes both name {quoted(both[0])}. Pass one.")
        for key in ("names", "labels", "codes", "not_person"):
            names = getattr(self, key)
            if isinstance(names, str) or not all(isinstance(name, str) for name in names):
                raise InputError(f'The option {key} must be a list of names, such as ["a", "b"].')
        if not isinstance(self.rename, Mapping):
            raise InputError('The option rename must be a mapping, such as {"tax(£)": "tax"}.')
        if self.separator is not None and (len(self.separator) != 1 or self.separator in '"\r\n'):
            raise InputError(
                f'The separator must be one character, such as ";", not {quoted(self.separator)}.'
            )
        if self.encoding is not None:
            try:
                io.TextIOWrapper(io.BytesIO(), self.encoding)
            except (LookupError, ValueError) as error:
                raise InputError(
                    f"{quoted(self.encoding)} is not a text encoding. Use a name such as utf-8, "
                    "utf-16 or cp1252."
                ) from error


def _are_values(pair: tuple[object, object]) -> bool:
    name, values = pair
    return (
        isinstance(name, str)
        and isinstance(values, list | tuple)
        and all(isinstance(value, int | float | str) for value in values)
    )
