"""Typed access to a table of settings, with messages that name the key at fault."""

import dataclasses
import math
from collections.abc import Collection, KeysView, Mapping
from typing import Annotated, Any, NoReturn

import msgspec
from msgspec import Meta, inspect

from fedvol_core.errors import InputError, listed, nearest, quoted

# A description completes the sentence "KEY must be ...".
Text = Annotated[str, Meta(min_length=1, description="text in quotes")]
Texts = Annotated[
    tuple[str, ...], Meta(description='a list of names in quotes, such as ["a", "b"]')
]


class Fields:
    """One TOML or JSON table. A key that is null counts as absent."""

    def __init__(self, values: object, known: Collection[str], where: str) -> None:
        if not isinstance(values, Mapping):
            raise InputError(f"Expected a table of keys and values in {where}.")
        for key in values:
            if key not in known:
                guess = nearest(str(key), known)
                hint = f"Did you mean {quoted(guess)}?" if guess else f"Use {listed([*known], 40)}."
                raise InputError(f"Unknown key {quoted(key)} in {where}. {hint}")
        self.values = {key: value for key, value in values.items() if value is not None}
        self.where = where

    def refuse(self, key: str, wanted: str) -> NoReturn:
        """Raise an error that says what `key` must be."""
        raise InputError(
            f"In {self.where}, {key} must be {wanted}, not {quoted(self.values.get(key))}."
        )

    def read(self, key: str, kind: Any) -> Any:
        """The value of `key` as the type `kind`, or None if it is absent."""
        if key not in self.values:
            return None
        try:
            return msgspec.convert(_plain(self.values[key]), kind)
        except (ValueError, TypeError, OverflowError, RecursionError, msgspec.ValidationError):
            self.refuse(key, _wanted(inspect.type_info(kind)))

    def typed(self, record: Any, but: Collection[str] = ()) -> dict[str, Any]:
        """The values that are present, each as the field of its name in the dataclass `record`."""
        kinds = {field.name: field.type for field in dataclasses.fields(record)}
        return {key: self.read(key, kinds[key]) for key in self.values if key not in but}

    def text(self, key: str) -> str | None:
        return self.read(key, Text) or None

    def texts(self, key: str) -> tuple[str, ...]:
        return self.read(key, Texts) or ()


def _plain(value: Any) -> object:
    """msgspec takes nothing of NumPy or pandas, nor 1e6 for a whole number. People write both."""
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, list | tuple | KeysView):
        return [_plain(item) for item in value]
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, set | frozenset):
        raise TypeError("msgspec would take it for a list, in an order that varies")
    if isinstance(value, str):
        return str(value)
    if isinstance(value, bool | bytes) or not hasattr(value, "__float__"):
        return value
    if not math.isfinite(number := float(value)):
        raise ValueError("not a finite number")
    return int(number) if number.is_integer() else number


def _wanted(kind: inspect.Type) -> str:
    match kind:
        case inspect.Metadata(extra_json_schema={"description": words}):
            return str(words)
        case inspect.UnionType():
            return _wanted(kind.types[0])
        case inspect.LiteralType():
            return " or ".join(map(quoted, kind.values))
        case inspect.IntType():
            return f"a whole number from {kind.ge:,} to {kind.le:,}"
        case inspect.FloatType():
            return "a number" if kind.le is None else f"a number from {kind.ge:g} to {kind.le:g}"
        case inspect.BoolType():
            return "true or false"
    raise TypeError(f"{kind} needs a description")
