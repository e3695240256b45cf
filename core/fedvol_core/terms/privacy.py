"""What the other terms must be in a private study."""

from fedvol_core.errors import InputError, listed, quoted
from fedvol_core.terms.columns import Column
from fedvol_core.terms.terms import Terms

_WIDEST_BOUND = 1e100  # so that the squares of a scale within the bounds stay finite
_NARROWEST_RANGE = 1e-100


def check_private(terms: Terms, where: str) -> None:
    """Refuse terms that cannot go with `epsilon`, or without it."""
    if terms.epsilon is None:
        if terms.delta is not None:
            raise InputError(f"In {where}, delta goes with epsilon. Give both, or neither.")
        return
    for key, why in (
        ("merge_radius", "one row could change which others merge"),
        ("match_cells", "no cell's token leaves, so none can be matched"),
        ("alpha", "no cell's count leaves, so copies count for nothing"),
    ):
        if value := getattr(terms, key):
            raise InputError(
                f"In {where}, {key} = {str(value).lower()} cannot go with epsilon: {why}. Remove "
                "one of the two."
            )
    _check_bounds(terms.read_columns, where)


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
