"""What every utility provides: the features that a client sums, and how their worth behaves."""

from collections.abc import Sequence
from functools import cached_property
from typing import ClassVar

from fedvol_core.errors import ProtocolError
from fedvol_core.terms import Terms
from fedvol_core.utilities.features import Features


class Utility:
    """What a set of providers is worth, under one study's terms. `utility_of` makes it."""

    name: ClassVar[str]  # as the terms spell it
    fits: ClassVar[bool] = False  # whether it fits a model of the terms' target
    # Whether fits are scored on other providers' tables. Rows then count, and not cells.
    is_judged: ClassVar[bool] = False
    rewards_splitting: ClassVar[bool] = False  # whether a table earns more under several names

    def __init__(self, terms: Terms) -> None:
        self.terms = terms

    @property
    def judge(self) -> str | None:
        """The provider who only judges: it is not paid, and is in no coalition."""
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

    def features_of(self, width: int) -> Features:
        """The features of a Gram matrix with this side."""
        for features in self.choices:
            if features.width == width:
                return features
        raise ProtocolError(f"Under these terms no Gram matrix has {width:,} rows and columns.")

    def work(self, features: Features) -> float:
        """The steps that one coalition's matrix takes, as `games.cost` counts them."""
        return (self.terms.components or features.width) ** 2

    def fits_each(self, providers: int) -> int:
        """How many matrices one coalition's value is the mean over."""
        return 1

    def growth(self, dimension: int) -> float:
        """The p for which a coalition with t times the cells is worth about t^p times as much."""
        return 1.0

    def check_members(self, present: Sequence[str]) -> None:
        """Raise InputError if a study cannot go on with only these providers, two or more."""


class Regression(Utility):
    """Only results and studies that an earlier release stored name it. They can be shown."""

    name = "regression"
    fits = True
