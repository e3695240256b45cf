"""The three topics that follow the scale in a study of prediction, and the sums that answer them.

Each row adds one term of whole numbers, copies included. No figure of the coordinator's can make a
term longer than the sensitivity, or make a row fail. docs/privacy.md derives each bound.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fedvol_core.arrays import Floats, Ints
from fedvol_core.private.grams import LENGTH, GramSums, shortened, standardised
from fedvol_core.private.questions import Sums, Topic
from fedvol_core.private.scaling.stage import Scaling
from fedvol_core.protocol.wire import require
from fedvol_core.terms import Terms
from fedvol_core.terms.columns import Column
from fedvol_core.utilities import Features, packed, utility_of
from fedvol_core.utilities.influence import Bound
from fedvol_core.utilities.ramps import SIX_RAMPS
from fedvol_core.utilities.scale import Scale

# Of the part of ρ that the scale leaves.
HISTOGRAMS, PILOT, RESIDUALS = 0.12, 0.11, 0.77

# A number has two bins for each ramp. The outer ones also hold all that lies beyond.
EDGES = np.interp(np.arange(0, len(SIX_RAMPS) - 0.5, 0.5), range(len(SIX_RAMPS)), SIX_RAMPS)
BIN = 16  # what a row adds to a bin
SCORE, SQUARE = 6, 2  # weights beside those of the Gram matrix
REACH = 2  # a residual is cut to a length of 1 in the scores, and of this in the squares
SCORE_UNIT, SQUARE_UNIT = 1 / (SCORE * LENGTH**2), REACH**2 / (SQUARE * LENGTH**2)
_LARGEST_FIGURE = 1e12
_LARGEST_ENTRY = 2.0**20  # as in `GramSums.integers`, so that squares add up exactly


@dataclass(frozen=True)
class Histograms(Sums):
    """The distinct rows, the rows that repeat one, and the bins of all but embeddings."""

    terms: Terms
    scale: Scale

    @cached_property
    def columns(self) -> list[tuple[Column, slice, slice]]:
        """Each column that has bins, with its place in a row and its place in the sums."""
        found, start = [], 2
        for column, place in self.terms.placed_columns:
            if not column.dimensions:
                bins = column.width + 1 if column.has_levels else len(EDGES) - 1
                found.append((column, place, slice(start, start + bins)))
                start += bins
        return found

    @property
    def row_weight(self) -> int:
        """What a row adds to one of the first two sums. They take about a quarter of the budget."""
        return math.isqrt(BIN**2 * len(self.columns) // 3)

    @property
    def size(self) -> int:
        return int(self.columns[-1][2].stop)  # the target always has bins

    @property
    def sensitivity(self) -> float:
        return math.sqrt(self.row_weight**2 + BIN**2 * len(self.columns))

    def of(self, rows: Floats, counts: Ints) -> Ints:
        z, sums = standardised(rows, self.scale), np.zeros(self.size, dtype=np.int64)
        sums[:2] = self.row_weight * len(rows), self.row_weight * (counts.sum() - len(rows))
        for column, own, bins in self.columns:
            if column.has_levels:
                is_set = rows[:, own] > 0.5
                place = is_set.any(axis=1) * (1 + is_set.argmax(axis=1))
            else:
                place = np.searchsorted(EDGES[1:-1], z[:, own.start], side="right")
            np.add.at(sums[bins], place, BIN * counts.astype(np.int64))
        return sums


@dataclass(frozen=True)
class Pilot(Sums):
    """The Gram matrix of the whitened features and target, and a count."""

    features: Features
    scale: Scale
    gram: GramSums

    @property
    def size(self) -> int:
        return self.gram.size

    @property
    def sensitivity(self) -> float:
        return self.gram.sensitivity

    def of(self, rows: Floats, counts: Ints) -> Ints:
        vectors = self.features.vectors(standardised(rows, self.scale))
        return self.gram.of_integers(self.gram.integers(vectors), counts)


@dataclass(frozen=True)
class Residuals(Sums):
    """The Gram matrix of the whitened features and a count, the scores, and a sum of squares.

    A row that is shortened by √w has the weight w in the matrix. The first entry of its vector is
    the constant, shortened alike, and a product with that gives the rest the same weight.
    """

    features: Features
    scale: Scale
    gram: GramSums
    fit: Floats  # (w, t): a row's vector times this gives its t residuals

    @property
    def size(self) -> int:
        return self.gram.size + self.gram.width * len(self.fit.T) + 1

    @property
    def sensitivity(self) -> float:
        return math.hypot(self.gram.sensitivity, SCORE * LENGTH**2, SQUARE * LENGTH**2)

    def of(self, rows: Floats, counts: Ints) -> Ints:
        vectors = self.features.vectors(standardised(rows, self.scale))
        inputs, copies = vectors[:, : self.gram.width], counts.astype(np.int64)
        q, residuals = self.gram.integers(inputs), np.zeros((len(rows), self.fit.shape[1]))
        for entries, weights in zip(vectors.T, self.fit, strict=True):
            residuals += entries[:, None] * weights  # a matrix product would round by batch
        residuals *= q[:, :1] / REACH
        far = shortened(np.rint(np.clip(residuals, -_LARGEST_ENTRY, _LARGEST_ENTRY)))
        near = shortened(REACH * far)
        scores = q.astype(np.int64).T @ (near.astype(np.int64) * copies[:, None])
        squares = np.einsum("ij,ij->i", far, far).astype(np.int64) @ copies
        gram = self.gram.of_integers(q, counts)
        return np.concatenate([gram, SCORE * scores.ravel(), [SQUARE * squares]])

    def parts(self, sums: Floats) -> tuple[Floats, Floats, Floats]:
        """Of (M, size) sums: the Gram matrix's, the (M, p, t) scores and the (M,) squares."""
        gram, scores, squares = np.split(sums, [self.gram.size, self.size - 1], axis=1)
        scores = scores.reshape(len(sums), self.gram.width, -1)
        return gram, scores * SCORE_UNIT, squares[:, 0] * SQUARE_UNIT


class Topics:
    """Only the terms decide them, and a question is judged by its form alone."""

    def __init__(self, terms: Terms, scaling: Scaling) -> None:
        self.terms, self.scaling, self.features = terms, scaling, utility_of(terms).features
        self.targets = len(terms.features) - terms.grid_width
        self.inputs = self.features.width - self.targets  # the constant among them

    @property
    def all(self) -> tuple[Topic, ...]:
        rest, nowhere = self.scaling.rest, Scale(np.empty(0), np.empty(0))
        bins = Histograms(self.terms, nowhere).size
        entries = packed.entries(self.features.width)
        residuals = packed.entries(self.inputs) + self.inputs * self.targets + 2
        return (
            *self.scaling.topics,
            Topic("histograms", HISTOGRAMS * rest, bins, self._histograms),
            Topic("pilot", PILOT * rest, entries + 1, self._pilot),
            Topic("residuals", RESIDUALS * rest, residuals, self._residuals),
        )

    def _histograms(self, figures: Floats) -> Sums:
        return Histograms(self.terms, self.scaling.read(figures)[0])

    def _pilot(self, figures: Floats) -> Sums:
        scale, (whitening,) = self.scaling.read(figures, self.features.width**2)
        return Pilot(self.features, scale, _gram(whitening, self.features.width))

    def _residuals(self, figures: Floats) -> Sums:
        sizes = self.inputs**2, self.features.width * self.targets
        scale, (whitening, fit) = self.scaling.read(figures, *sizes)
        require(np.abs(fit).max() <= _LARGEST_FIGURE, "The pilot fit's entries are too large.")
        gram = _gram(whitening, self.inputs)
        return Residuals(self.features, scale, gram, fit.reshape(-1, self.targets))


def _gram(whitening: Floats, width: int) -> GramSums:
    """The sums of vectors that are at most 1 long once whitened."""
    require(
        1 / _LARGEST_FIGURE <= np.abs(whitening).max() <= _LARGEST_FIGURE,
        "The whitening's entries are too large or too small.",
    )
    return GramSums(width, Bound(1 / width, whitening.reshape(width, width)), is_shape=True)
