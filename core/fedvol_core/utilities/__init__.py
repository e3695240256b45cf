"""What a set of providers is worth. Each utility is one file, and one entry in `UTILITIES`."""

from functools import lru_cache

from fedvol_core.terms import Terms
from fedvol_core.utilities.base import Utility
from fedvol_core.utilities.features import Features
from fedvol_core.utilities.measure import Measure, Sums
from fedvol_core.utilities.prediction import Prediction
from fedvol_core.utilities.regression import Regression
from fedvol_core.utilities.volume import PerDimension, Volume

__all__ = ["UTILITIES", "Features", "Measure", "Sums", "Utility", "utility_of"]

UTILITIES: dict[str, type[Utility]] = {
    kind.name: kind for kind in (Volume, PerDimension, Regression, Prediction)
}


@lru_cache(maxsize=32)
def utility_of(terms: Terms) -> Utility:
    """The utility that the terms name."""
    return UTILITIES[terms.utility](terms)
