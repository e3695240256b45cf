"""The topics of a private study. Only the terms decide them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fedvol_core.arrays import Floats, Ints
from fedvol_core.private.grams import GramSums, standardised
from fedvol_core.private.questions import Question, Sums, Topic
from fedvol_core.private.scaling.stage import Scaling
from fedvol_core.protocol.wire import require
from fedvol_core.terms import Terms
from fedvol_core.utilities import Features, utility_of
from fedvol_core.utilities.influence import SHAPE_BOUND, Bound
from fedvol_core.utilities.scale import Scale

LARGEST_WHITENING = 1e12  # and its reciprocal is the least that the largest entry may be


@dataclass(frozen=True)
class Mechanism:
    terms: Terms

    @property
    def features(self) -> Features:
        return utility_of(self.terms).features

    @property
    def sums_rows(self) -> bool:
        """Whether each row adds a term, copies included, rather than each occupied cell.

        A model must see how often each outcome occurs, which removing repeats would change.
        """
        return utility_of(self.terms).fits

    @cached_property
    def scaling(self) -> Scaling:
        return Scaling(self.terms, 0.23, counts_copies=self.sums_rows)

    @cached_property
    def shape(self) -> GramSums:
        return GramSums(self.features.width, SHAPE_BOUND, is_shape=True)

    def blocks(self, whitening: Floats | None) -> GramSums:
        """Its size and sensitivity are the same for every whitening."""
        bound = Bound(self.terms.max_influence or 1.0, whitening)
        return GramSums(self.features.width, bound, is_shape=False)

    @cached_property
    def topics(self) -> tuple[Topic, ...]:
        return (
            *self.scaling.topics,
            Topic("shape", 0.235 * self.scaling.rest, self.shape.size, self._shape),
            Topic("gram", 0.765 * self.scaling.rest, self.shape.size, self._gram),
        )

    def shape_question(self, scale: Scale) -> Question:
        return Question("shape", self.scaling.figures(scale))

    def gram_question(self, scale: Scale, whitening: Floats) -> Question:
        return Question("gram", np.append(self.scaling.figures(scale), whitening))

    def _shape(self, figures: Floats) -> Sums:
        return self._products(self.shape, self.scaling.read(figures)[0])

    def _gram(self, figures: Floats) -> Sums:
        width = self.features.width
        scale, (whitening,) = self.scaling.read(figures, width**2)
        require(
            1 / LARGEST_WHITENING <= np.abs(whitening).max() <= LARGEST_WHITENING,
            "The whitening's entries are too large or too small.",
        )
        return self._products(self.blocks(whitening.reshape(width, width)), scale)

    def _products(self, layout: GramSums, scale: Scale) -> Sums:
        return Products(layout, self.features, scale, None if self.sums_rows else self.terms.omega)


@dataclass(frozen=True)
class Products(Sums):
    """A Gram matrix of the centres of cells with the side `omega`, or of rows if that is None."""

    layout: GramSums
    features: Features
    scale: Scale
    omega: float | None

    @property
    def grid(self) -> Scale | None:
        return self.scale if self.omega else None

    @property
    def size(self) -> int:
        return self.layout.size

    @property
    def sensitivity(self) -> float:
        return self.layout.sensitivity

    def of(self, rows: Floats, counts: Ints) -> Ints:
        z = (rows + 0.5) * self.omega if self.omega else standardised(rows, self.scale)
        return self.layout.of_vectors([(self.features.vectors(z), counts)])
