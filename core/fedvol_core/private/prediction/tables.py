"""The inputs' matrices, the scores and the squares, as Gram matrices with a target; and their game.

With a pilot fit β₀, a table's products with the target are G·β₀ + s. So a coalition's fit is
β₀ + (G + Λ)⁻¹ (s - Λβ₀), in which an error in G multiplies only a small difference.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from fedvol_core.arrays import Floats
from fedvol_core.games.pool import Pool
from fedvol_core.games.prediction.game import PredictionGame
from fedvol_core.private.prediction.matrices import Matrices, Normal, power
from fedvol_core.private.prediction.scores import LikelyScores

LEAST_LEFT = 0.02  # of a table's squared residuals: what its own best fit is taken to leave


@dataclass(frozen=True)
class LikelyTables:
    """What M tables' Gram matrices are likely to be, given all that was sent."""

    back: Floats  # (w, w) from whitened inputs and residuals to a row's vector
    inputs: Matrices
    scores: LikelyScores
    squares: Floats  # (M,) sums of squared residuals
    squares_error: Floats

    def mean(self) -> Floats:
        """(M, w, w) the best estimates."""
        return self._joined(self.inputs.mean, self.scores.mean, self.squares)

    def draw(self, normal: Normal) -> Floats:
        """(M, w, w) matrices that the tables might have had before the noise."""
        spread = self.squares_error / self.squares
        squares = self.squares * np.exp(spread * normal(spread.shape))
        return self._joined(self.inputs.draw(normal), self.scores.draw(normal), squares)

    def opposite_draws(self, seed: int, pairs: int) -> Iterator[Floats]:
        """Draws in pairs that lie on either side of the mean, so that their average is steady."""
        one, other = np.random.default_rng(seed), np.random.default_rng(seed)
        for _ in range(pairs):
            yield self.draw(one.standard_normal)
            yield self.draw(lambda shape: -other.standard_normal(shape))

    def _joined(self, grams: Floats, scores: Floats, squares: Floats) -> Floats:
        """Only the trace of the residuals' products was sent, and only that enters a score."""
        targets, explained = scores.shape[2], scores.mT @ np.linalg.solve(grams, scores)
        most = (1 - LEAST_LEFT) * squares
        explained *= (most / np.maximum(np.einsum("mtt->m", explained), most))[:, None, None]
        left = (squares - np.einsum("mtt->m", explained)) / targets
        products = explained + left[:, None, None] * np.eye(targets)
        # Without this, parts that were estimated apart could give a negative sum of squares.
        whole = power(np.block([[grams, scores], [scores.mT, products]]), 1)
        found: Floats = self.back.T @ whole @ self.back
        return found


class ExpectedGame(PredictionGame):
    """A coalition is worth its mean score over tables that the providers might have had.

    The best estimates alone would take a table that noise hides for one that agrees with everyone.
    """

    def __init__(self, pool: Pool, possible: Iterable[Floats]) -> None:
        super().__init__(pool)
        self._plain, basis = PredictionGame(pool), self.scores.basis
        self._games = [self.with_tables(basis.T @ grams @ basis) for grams in possible]
        self.work *= len(self._games)

    def with_tables(self, tables: Floats, judges: Floats | None = None) -> PredictionGame:
        """Tables that are given are in no doubt."""
        return self._plain.with_tables(tables, judges)

    def values(self, members: Floats) -> Floats:
        mean: Floats = np.mean([game.values(members) for game in self._games], axis=0)
        return mean
