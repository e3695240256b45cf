"""What every utility provides: to the client, to the coordinator's checks and to the valuation."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from fedvol_core.arrays import Floats
from fedvol_core.errors import ProtocolError
from fedvol_core.terms import Terms
from fedvol_core.utilities.features import Features
from fedvol_core.utilities.influence import fills_gaps
from fedvol_core.utilities.measure import Measure
from fedvol_core.utilities.scale import Moments, Scale

if TYPE_CHECKING:
    from fedvol_core.trusted.ledger import Account, Ledger

# Relative to the largest eigenvalue: what rounding can take from the smallest.
EIGENVALUE_ROUNDING = 1e-9
# How far a sum of squares may exceed its bound through rounding.
SPREAD_SLACK = 1.001


class Utility(ABC):
    """What a set of providers is worth, under one study's terms. `utility_of` makes it."""

    name: ClassVar[str]  # as the terms spell it
    fits: ClassVar[bool] = False  # whether it fits a model of the terms' target
    is_judged: ClassVar[bool] = False  # whether fits are scored on other providers' tables
    rewards_splitting: ClassVar[bool] = False  # whether a table earns more under several names

    def __init__(self, terms: Terms) -> None:
        self.terms = terms

    @property
    def judge(self) -> str | None:
        """The provider who only judges: it is not paid, is in no coalition and counts its rows."""
        return None

    @cached_property
    def choices(self) -> tuple[Features, ...]:
        """What a provider may sum the products of: the best first, and each of another width."""
        return (Features(self.terms.features, constant=self.fits),)

    @property
    def features(self) -> Features:
        """The features of a study whose tables are all large enough."""
        return self.choices[0]

    @property
    def width(self) -> int:
        """The side of a Gram matrix of `features`. No other choice is wider."""
        return self.features.width

    @property
    def widths(self) -> list[int]:
        return [features.width for features in self.choices]

    def least_cells(self, features: Features) -> int:
        """The fewest cells of which an exact Gram matrix of these features may leave."""
        return self.terms.min_group

    def features_for(self, cells: int) -> Features:
        """The best features of a study whose smallest table has this many cells."""
        allowed = (one for one in self.choices if self.least_cells(one) <= cells)
        return next(allowed, self.choices[-1])

    def features_of(self, width: int) -> Features:
        """The features of a Gram matrix with this side."""
        for features in self.choices:
            if features.width == width:
                return features
        raise ProtocolError(f"Under these terms no Gram matrix has {width:,} rows and columns.")

    @abstractmethod
    def measure(self, ledger: Ledger, grand: Floats) -> Measure:
        """The batched evaluation. `grand` is the Gram matrix of all cells, each counted once."""

    def growth(self, dimension: int) -> float:
        """The p for which a coalition with t times the cells is worth about t^p times as much."""
        return 1.0

    def check_members(self, present: Sequence[str]) -> None:  # noqa: B027
        """Raise InputError if a study cannot go on with only these providers, two or more."""

    def check_grams(self, grams: Floats, account: Account, scale: Scale) -> None:
        """Raise ProtocolError unless the table that `account` describes can have given `grams`.

        `grams` is (B, w, w): all of one provider's blocks, free of noise.
        """
        excess = grams[:, 0, 0].sum() - account.cells
        # A cell that was shortened counts for less than one.
        if (
            self.features.constant
            and not (excess if self.terms.max_influence else abs(excess)) < 0.5
        ):
            raise ProtocolError("The Gram matrices count other cells than the provider sent.")
        check_semidefinite(grams)
        places = self.features_of(grams.shape[1]).places
        squares = np.diagonal(grams.sum(axis=0))[places]
        bound = SPREAD_SLACK * most_squares(account.moments, scale) + 1e-9
        # The moments leave out the gaps, so they do not bound the values that fill them.
        if not (fills_gaps(self.terms) or (squares <= bound)[places >= 0].all()):
            raise ProtocolError(
                "The Gram matrices hold more spread than the moments that the provider enrolled "
                "with."
            )


def check_semidefinite(grams: Floats) -> None:
    """Raise ProtocolError if one of (K, d, d) matrices has an eigenvalue clearly below 0."""
    spectra = np.linalg.eigvalsh(grams)
    if not (spectra[:, 0] >= -EIGENVALUE_ROUNDING * np.abs(spectra[:, -1])).all():
        raise ProtocolError("A Gram matrix is not positive semi-definite.")


def most_squares(moments: Moments, scale: Scale) -> Floats:
    """(d,) the largest sum of z² over a table's cells.

    A cell's mean is no farther out than its farthest row, so the rows' moments bound the sum. The
    spacing covers the rounding of a mean that is large beside its deviation.
    """
    unit = np.where(scale.deviation > 0, scale.deviation, np.inf)
    apart = (np.abs(moments.mean - scale.mean) + 4 * np.spacing(np.abs(scale.mean))) / unit
    with np.errstate(over="ignore"):
        between = np.where(moments.count > 0, apart, 0) ** 2 * moments.count
        bound: Floats = moments.squares / unit / unit + between
    return bound
