"""The terms of the private release, and what they mean for the others."""

from typing import Any

from fedvol_core.errors import InputError, listed, quoted
from fedvol_core.terms.columns import Column
from fedvol_core.terms.fields import Fields

DEFAULT_DELTA = 1e-6
_WIDEST_BOUND = 1e100  # so that the squares of a scale within the bounds stay finite
_NARROWEST_RANGE = 1e-100


def private_settings(fields: Fields, columns: tuple[Column, ...]) -> dict[str, Any]:
    """What `epsilon` makes of the terms, as fields of `Terms`; nothing if it is not set."""
    epsilon, delta = fields.number("epsilon", 0.01, 100), fields.number("delta", 1e-15, 1e-3)
    if epsilon is None:
        if delta is not None:
            raise InputError(f"In {fields.where}, delta goes with epsilon. Give both, or neither.")
        return {}
    for key, is_set, why in (
        ("merge_radius", bool, "one row could change which others merge"),
        ("match_cells", bool, "no cell's token leaves, so none can be matched"),
        ("alpha", bool, "no cell's count leaves, so copies count for nothing"),
        ("utility", lambda name: name == "regression", 'use "prediction" instead'),
    ):
        if is_set(value := fields.values.get(key)):
            shown = quoted(value) if isinstance(value, str) else str(value).lower()
            raise InputError(
                f"In {fields.where}, {key} = {shown} cannot go with epsilon: {why}. Remove one of "
                "the two."
            )
    _check_bounds(columns, fields.where)
    return {
        "epsilon": epsilon,
        "delta": delta or DEFAULT_DELTA,
        "max_influence": fields.number("max_influence") or 1.0,
        "match_cells": False,
        "alpha": 0.0,
    }


def _check_bounds(columns: tuple[Column, ...], where: str) -> None:
    if texts := [column.name for column in columns if column.kind == "text"]:
        raise InputError(
            f"In {where}, epsilon cannot go with the text in {listed(texts)}: a text's features "
            "have no bounds, and vary with the texts that are embedded with it. Embed each text "
            "yourself, and declare an embedding with min and max."
        )
    numbers = [column for column in columns if column.kind not in ("boolean", "category")]
    if lacking := [column.name for column in numbers if column.min is None or column.max is None]:
        raise InputError(
            f"With epsilon, every column needs bounds or categories, and {listed(lacking)} in "
            f"{where} {'has' if len(lacking) == 1 else 'have'} none. Give each a min and a max "
            "that do not come from the private rows, in the terms or in the data dictionary."
        )
    for column in numbers:
        low, high = column.min or 0.0, column.max or 0.0
        size = max(abs(low), abs(high))
        if size > _WIDEST_BOUND or high - low < max(_NARROWEST_RANGE, 1e-9 * size):
            raise InputError(
                f"In {where}, the bounds of {quoted(column.name)} are too large or too close "
                "together for epsilon. Use another unit or origin."
            )
