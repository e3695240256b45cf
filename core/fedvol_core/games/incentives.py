"""The warning for terms that pay out money without the protections against cheating."""

from fedvol_core.notes import Note
from fedvol_core.terms import Terms
from fedvol_core.utilities import utility_of


def unbounded_columns(terms: Terms) -> list[str]:
    """Names of the columns that could have a min and a max, but lack one."""
    return [
        column.name
        for column in terms.read_columns
        if column.kind in ("number", "date", "embedding") and None in (column.min, column.max)
    ]


def payment_warnings(terms: Terms) -> list[Note]:
    """A warning if the terms pay out a budget but leave a known way to inflate a share open."""
    if terms.budget is None:
        return []
    unbounded, judged = unbounded_columns(terms), utility_of(terms).is_judged
    unsafe = {
        "merge_radius": terms.can_merge and not (terms.merge_radius or judged),
        "max_influence": not (terms.max_influence or judged),
        "bounds": bool(unbounded) and not judged,
        "scale": bool(unbounded) and judged,
        "utility": utility_of(terms).rewards_splitting,
        "epsilon": not (terms.can_merge or judged),
    }
    settings = [setting for setting, is_unsafe in unsafe.items() if is_unsafe]
    facts = {"settings": settings, "unbounded_columns": unbounded}
    return [Note("terms-reward-cheating", facts)] if settings else []
