"""What a set of providers is worth. `fedvol_core.games` plays these out for many coalitions."""

from functools import lru_cache

from fedvol_core.terms import Terms
from fedvol_core.utilities.base import Regression, Utility
from fedvol_core.utilities.features import Features
from fedvol_core.utilities.prediction import Prediction
from fedvol_core.utilities.volume import PerDimension, Volume

__all__ = ["UTILITIES", "Features", "Utility", "utility_of"]

UTILITIES: dict[str, type[Utility]] = {
    kind.name: kind for kind in (Volume, PerDimension, Prediction)
}


@lru_cache(maxsize=32)
def utility_of(terms: Terms) -> Utility:
    """The utility that the terms name."""
    return (UTILITIES | {Regression.name: Regression})[terms.utility](terms)
