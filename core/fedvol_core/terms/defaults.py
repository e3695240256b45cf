"""What a term is when it is not named.

Each function gets the terms that are named, and how many features their columns make. A term that
it does not mention takes the default of its field in `Terms`.
"""

from collections.abc import Mapping
from typing import Any

DEFAULT_OMEGA = 0.1
DEFAULT_EPSILON, DEFAULT_DELTA = 3.0, 1e-6
RETENTION_DAYS = 90
# Of an embedding under prediction. A few hundred rows can fit the first, and under noise every
# further one costs more than it tells.
COMPONENTS, PRIVATE_COMPONENTS = 64, 16


def default_min_group(features: int) -> int:
    """The fewest cells in a block that a client accepts without its user's say."""
    return max(20, 2 * features)


def todays_defaults(named: Mapping[str, Any], features: int) -> dict[str, Any]:
    """For a real study, which is private unless its terms trust the coordinator."""
    defaults = _valuing(named, features, is_private=not named.get("trust_coordinator"))
    return defaults | {"review": "budget" in named, "retention_days": RETENTION_DAYS}


def simulation_defaults(named: Mapping[str, Any], features: int) -> dict[str, Any]:
    """Terms that name a mode rehearse it. Otherwise no row needs protecting from anyone."""
    if "epsilon" in named or named.get("trust_coordinator"):
        return _valuing(named, features, is_private="epsilon" in named)
    return _valuing(named, features, is_private=False) | {"min_group": 1}


def _valuing(named: Mapping[str, Any], features: int, is_private: bool) -> dict[str, Any]:
    defaults: dict[str, Any] = {"omega": DEFAULT_OMEGA, "min_group": default_min_group(features)}
    if is_private:
        defaults |= {"epsilon": DEFAULT_EPSILON, "delta": DEFAULT_DELTA}
        defaults |= {"match_cells": False, "alpha": 0.0}
    if "target" in named:
        defaults |= {"utility": "prediction", "model": "flexible"}
    elif is_private or "budget" in named:
        # The paper's value bears neither noise nor cheating.
        defaults |= {"utility": "per-dimension", "max_influence": 0.25, "floor": 0.5}
        if not is_private:
            defaults["merge_radius"] = 0.4
    return defaults


def stored_defaults(named: Mapping[str, Any], features: int) -> dict[str, Any]:
    """For stored terms: the defaults of releases 0.1 and 0.2, which left some out. Never edit."""
    defaults: dict[str, Any] = {"min_group": max(20, 2 * features)}
    defaults["trust_coordinator"] = "epsilon" not in named
    if "epsilon" in named:
        defaults |= {"delta": 1e-6, "max_influence": 1.0, "match_cells": False, "alpha": 0.0}
    if named.get("utility") == "prediction":
        defaults["model"] = "linear" if "epsilon" in named else "flexible"
    return defaults
