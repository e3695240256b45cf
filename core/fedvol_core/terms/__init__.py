"""The terms of a study: parsed once, frozen, and the same for every party."""

from fedvol_core.terms.terms import (
    DEFAULT_OMEGA,
    GRID_OFFSET,
    KEYS,
    Terms,
    checked_name,
    default_min_group,
    parse_terms,
    terms_from_json,
    with_implied_utility,
)

__all__ = [
    "DEFAULT_OMEGA",
    "GRID_OFFSET",
    "KEYS",
    "Terms",
    "checked_name",
    "default_min_group",
    "parse_terms",
    "terms_from_json",
    "with_implied_utility",
]
