"""Typed access to a table of settings, with messages that name the key at fault."""

import math
from collections.abc import Collection, Mapping
from typing import NoReturn, TypeVar

from fedvol_core.errors import InputError, listed, nearest, quoted

Choice = TypeVar("Choice", bound=str)


class Fields:
    """One TOML or JSON table. A key that is absent or null reads as None."""

    def __init__(self, values: object, known: Collection[str], where: str) -> None:
        if not isinstance(values, Mapping):
            raise InputError(f"Expected a table of keys and values in {where}.")
        self.values: Mapping[str, object] = values
        self.where = where
        for key in values:
            if key not in known:
                guess = nearest(str(key), known)
                hint = f"Did you mean {quoted(guess)}?" if guess else f"Use {listed([*known], 40)}."
                raise InputError(f"Unknown key {quoted(key)} in {where}. {hint}")

    def refuse(self, key: str, wanted: str) -> NoReturn:
        """Raise an error that says what `key` must be."""
        raise InputError(
            f"In {self.where}, {key} must be {wanted}, not {quoted(self.values.get(key))}."
        )

    def text(self, key: str) -> str | None:
        value = self.values.get(key)
        if value is not None and not (isinstance(value, str) and value):
            self.refuse(key, "text in quotes")
        return value

    def texts(self, key: str) -> tuple[str, ...]:
        value = self.values.get(key)
        if value is None:
            return ()
        if not isinstance(value, list | tuple) or not all(isinstance(v, str) for v in value):
            self.refuse(key, 'a list of names in quotes, such as ["a", "b"]')
        return tuple(value)

    def flag(self, key: str, default: bool) -> bool:
        value = self.values.get(key)
        if value is not None and not isinstance(value, bool):
            self.refuse(key, "true or false")
        return default if value is None else value

    def number(self, key: str, low: float = -math.inf, high: float = math.inf) -> float | None:
        value = self.values.get(key)
        if value is None:
            return None
        number = as_number(value)
        if number is None or not low <= number <= high:
            bounded = math.isfinite(low) and math.isfinite(high)
            self.refuse(key, f"a number from {low:g} to {high:g}" if bounded else "a number")
        return number

    def whole(self, key: str, low: int, high: int) -> int | None:
        value = self.values.get(key)
        if value is None:
            return None
        number = as_number(value)
        if number is None or not number.is_integer() or not low <= number <= high:
            self.refuse(key, f"a whole number from {low:,} to {high:,}")
        return int(number)

    def choice(self, key: str, options: tuple[Choice, ...]) -> Choice:
        """One of `options`; the first is the default."""
        value = self.values.get(key)
        if value is None:
            return options[0]
        for option in options:
            if isinstance(value, str) and value == option:
                return option
        self.refuse(key, " or ".join(map(quoted, options)))


def as_number(value: object) -> float | None:
    """`value` as a finite float, or None if it is no such number."""
    if isinstance(value, bool | str | bytes) or not hasattr(value, "__float__"):
        return None
    try:
        number = float(value)
    except (OverflowError, TypeError, ValueError):
        return None
    return number if math.isfinite(number) else None
