"""What a term is when it is not named.

Each function gets the terms that are named, and how many features their columns make. A term that
it does not mention takes the default of its field in `Terms`.
"""

from collections.abc import Mapping
from typing import Any

DEFAULT_OMEGA = 0.1


def default_min_group(features: int) -> int:
    """The fewest cells in a block that a client accepts without its user's say."""
    return max(20, 2 * features)


def todays_defaults(named: Mapping[str, Any], features: int) -> dict[str, Any]:
    """For terms that a user writes. This is the one place in which to change a default."""
    defaults: dict[str, Any] = {"omega": DEFAULT_OMEGA, "min_group": default_min_group(features)}
    if "epsilon" in named:
        defaults |= {"delta": 1e-6, "max_influence": 1.0, "match_cells": False, "alpha": 0.0}
    if named.get("utility") == "prediction":
        defaults["model"] = "linear" if "epsilon" in named else "flexible"
    return defaults


def stored_defaults(named: Mapping[str, Any], features: int) -> dict[str, Any]:
    """For stored terms: the defaults of releases 0.1 and 0.2, which left some out. Never edit."""
    defaults: dict[str, Any] = {"min_group": max(20, 2 * features)}
    if "epsilon" in named:
        defaults |= {"delta": 1e-6, "max_influence": 1.0, "match_cells": False, "alpha": 0.0}
    if named.get("utility") == "prediction":
        defaults["model"] = "linear" if "epsilon" in named else "flexible"
    return defaults
