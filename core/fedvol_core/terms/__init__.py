"""The terms of a study: parsed once, frozen, and the same for every party."""

from fedvol_core.terms.defaults import DEFAULT_OMEGA, default_min_group
from fedvol_core.terms.parsing import parse_terms, simulated_terms, stored_terms, terms_from_json
from fedvol_core.terms.terms import GRID_OFFSET, KEYS, Terms

__all__ = [
    "DEFAULT_OMEGA",
    "GRID_OFFSET",
    "KEYS",
    "Terms",
    "default_min_group",
    "parse_terms",
    "simulated_terms",
    "stored_terms",
    "terms_from_json",
]
