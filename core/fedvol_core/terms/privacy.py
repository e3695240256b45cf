"""What the other terms must be in a private study."""

import math

from fedvol_core.errors import InputError, listed, quoted
from fedvol_core.terms.columns import Column
from fedvol_core.terms.defaults import default_min_group
from fedvol_core.terms.terms import Terms

_OR_TRUST = (
    "Remove it. Or, if every site trusts the coordinator with exact summaries, set "
    "trust_coordinator = true and no epsilon."
)
_WIDEST_BOUND = 1e100  # so that the squares of a scale within the bounds stay finite
_NARROWEST_RANGE = 1e-100


def check_private(terms: Terms, where: str) -> None:
    """Refuse terms that do not go with the study's mode."""
    if terms.epsilon is None:
        if terms.delta is not None:
            raise InputError(f"In {where}, delta goes with epsilon. Give both, or neither.")
        return
    if terms.trust_coordinator:
        raise InputError(
            f"In {where}, epsilon makes the study private, and trust_coordinator = true makes it "
            "send exact summaries. Keep one."
        )
    if terms.max_influence is None and not terms.target:
        raise InputError(
            f"In {where}, max_influence cannot be false in a private study, whose noise hides a "
            f"row only if its influence is bounded. {_OR_TRUST}"
        )
    sets_min_group = terms.min_group != default_min_group(len(terms.features))
    for key, is_set, why in (
        ("merge_radius", terms.merge_radius, "one row could change which others merge"),
        ("match_cells", terms.match_cells, "no cell's token leaves"),
        ("alpha", terms.alpha, "no cell's count leaves"),
        ("min_group", sets_min_group and not terms.is_from_earlier_release, "no block leaves"),
    ):
        if is_set:
            raise InputError(
                f"In {where}, {key} = {str(getattr(terms, key)).lower()} cannot go with a private "
                f"study: {why}. {_OR_TRUST}"
            )
    _check_bounds(terms.read_columns, where)


def _check_bounds(columns: tuple[Column, ...], where: str) -> None:
    if texts := [column.name for column in columns if column.kind == "text"]:
        raise InputError(
            f"In {where}, the text in {listed(texts)} cannot go with a private study: its features "
            "vary with the texts that are embedded with it. Embed each text yourself, and declare "
            f"an embedding. Otherwise: {_OR_TRUST}"
        )
    numbers = [column for column in columns if not column.has_levels]
    for column in numbers:
        given = [bound for bound in (column.min, column.max) if bound is not None]
        size = max(map(abs, given), default=0.0)
        width = given[1] - given[0] if len(given) == 2 else math.inf
        if size > _WIDEST_BOUND or width < max(_NARROWEST_RANGE, 1e-9 * size):
            raise InputError(
                f"In {where}, the bounds of {quoted(column.name)} are too large or too close "
                "together for a private study. Use another unit or origin."
            )
