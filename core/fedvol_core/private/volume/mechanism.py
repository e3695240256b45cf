"""The topics of a private study of variety. Only the terms decide them."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fedvol_core.arrays import Floats, Ints
from fedvol_core.private.accounting import Privacy
from fedvol_core.private.grams import GramSums
from fedvol_core.private.questions import Question, Sums, Topic
from fedvol_core.private.scaling.stage import Scaling
from fedvol_core.private.volume import sketch
from fedvol_core.protocol.wire import require
from fedvol_core.terms import Terms
from fedvol_core.utilities.influence import SHAPE_BOUND, Bound
from fedvol_core.utilities.scale import Scale

SCALING_PART = 0.23  # of ρ, at most
SHAPE_PART = 1 / 6  # of the rest; the Gram matrix, its trace and the sketch take what is left
LARGEST_WHITENING = 1e12  # and its reciprocal is the least that the largest entry may be


@dataclass(frozen=True)
class Mechanism:
    terms: Terms

    @cached_property
    def scaling(self) -> Scaling:
        return Scaling(self.terms, SCALING_PART, counts_copies=False)

    @cached_property
    def shape(self) -> GramSums:
        return GramSums(len(self.terms.features), SHAPE_BOUND, is_shape=True)

    def blocks(self, whitening: Floats | None) -> GramSums:
        """Its size and sensitivity are the same for every whitening."""
        bound = Bound(self.terms.max_influence or 1.0, whitening)
        return GramSums(self.shape.width, bound, is_shape=False)

    @cached_property
    def topics(self) -> tuple[Topic, ...]:
        rest, size = self.scaling.rest, self.shape.size
        return (
            *self.scaling.topics,
            Topic("shape", SHAPE_PART * rest, size, self._shape),
            Topic("gram", (1 - SHAPE_PART) * rest, size + sketch.MOST_BUCKETS, self._gram),
        )

    @property
    def gram_noise(self) -> float:
        """The scale of the noise on each sum of the last answer, before it is asked for."""
        sensitivity = math.hypot(self.blocks(None).sensitivity, sketch.LONGEST)
        return Privacy.of(self.terms).noise(self.topics[-1].part, sensitivity).scale

    def shape_question(self, scale: Scale) -> Question:
        return Question("shape", self.scaling.figures(scale))

    def gram_question(self, scale: Scale, whitening: Floats, buckets: int) -> Question:
        figures = self.scaling.figures(scale), whitening.ravel(), [buckets]
        return Question("gram", np.concatenate(figures))

    def _shape(self, figures: Floats) -> Sums:
        return CellSums(self.shape, self.scaling.read(figures)[0], self.terms.omega)

    def _gram(self, figures: Floats) -> Sums:
        width = self.shape.width
        scale, (whitening, (buckets,)) = self.scaling.read(figures, width**2, 1)
        require(
            1 / LARGEST_WHITENING <= np.abs(whitening).max() <= LARGEST_WHITENING,
            "The whitening's entries are too large or too small.",
        )
        require(
            1 <= buckets <= sketch.MOST_BUCKETS and buckets == int(buckets),
            f"A sketch must have from 1 to {sketch.MOST_BUCKETS:,} buckets.",
        )
        layout = self.blocks(whitening.reshape(width, width))
        return CellSums(layout, scale, self.terms.omega, int(buckets))


@dataclass(frozen=True)
class CellSums(Sums):
    """A Gram matrix of the centres of cells with the side `omega`, and then their sketch."""

    layout: GramSums
    scale: Scale
    omega: float
    buckets: int = 0  # the shape has no sketch

    @property
    def grid(self) -> Scale:
        return self.scale

    @property
    def size(self) -> int:
        return self.layout.size + self.buckets

    @property
    def sensitivity(self) -> float:
        return math.hypot(self.layout.sensitivity, sketch.LONGEST if self.buckets else 0)

    def of(self, rows: Floats, counts: Ints) -> Ints:
        centres = rows + 0.5
        centres *= self.omega
        vectors = self.layout.integers(centres)
        sums = self.layout.of_integers(vectors)
        if not self.buckets:
            return sums
        return np.append(sums, sketch.sketch_of(rows, vectors, self.buckets))
