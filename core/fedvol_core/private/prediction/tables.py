"""The inputs' matrices, the scores and the squares, as Gram matrices with a target; and their game.

With a pilot fit β₀, a table's products with the target are G·β₀ + s. So a coalition's fit is
β₀ + (G + Λ)⁻¹ (s - Λβ₀), in which an error in G multiplies only a small difference.
"""

from dataclasses import dataclass

import numpy as np

from fedvol_core.arrays import Floats
from fedvol_core.games.pool import Pool
from fedvol_core.games.prediction.game import BATCH_NUMBERS, PredictionGame
from fedvol_core.private.prediction.matrices import Matrices
from fedvol_core.private.prediction.scores import LikelyScores
from fedvol_core.utilities.prediction import centred

DOUBTS = 16  # random vectors that stand for the covariance of a table's scores
LEAST_LEFT = 0.02  # of a table's squared residuals: what its own best fit is taken to leave


@dataclass(frozen=True)
class LikelyTables:
    """What M tables' Gram matrices are likely to be, given all that was sent."""

    back: Floats  # (w, w) from whitened inputs and residuals to a row's vector
    residual_unit: float  # a residual of 1, in the units of the score
    inputs: Matrices
    scores: LikelyScores
    squares: Floats  # (M,) sums of squared residuals
    squares_error: Floats

    def mean(self) -> Floats:
        """(M, w, w) the best estimates."""
        return self._joined(self.inputs.mean, self.scores.mean, self.squares)

    def draw(self, random: np.random.Generator) -> Floats:
        """(M, w, w) matrices that the tables might have had before the noise."""
        squares = self.squares * np.exp(random.normal(scale=self.squares_error / self.squares))
        return self._joined(self.inputs.draw(random), self.scores.draw(random), squares)

    def doubts(self, random: np.random.Generator) -> Floats:
        """(M, p, k) vectors whose products add up to about the covariance of the scores.

        They are in the units of the score, and stand for all targets together.
        """
        tables, inputs, targets = self.scores.mean.shape
        signs = random.choice([-1.0, 1.0], size=(tables, inputs, DOUBTS))
        roots = self.back[:inputs, :inputs].T @ self.scores.own
        found: Floats = roots @ signs * (self.residual_unit * np.sqrt(targets / DOUBTS))
        return found

    def _joined(self, grams: Floats, scores: Floats, squares: Floats) -> Floats:
        """Only the trace of the residuals' products was sent, and only that enters a score."""
        targets, explained = scores.shape[2], scores.mT @ np.linalg.solve(grams, scores)
        most = (1 - LEAST_LEFT) * squares
        explained *= (most / np.maximum(np.einsum("mtt->m", explained), most))[:, None, None]
        left = (squares - np.einsum("mtt->m", explained)) / targets
        products = explained + left[:, None, None] * np.eye(targets)
        found: Floats = self.back.T @ np.block([[grams, scores], [scores.mT, products]]) @ self.back
        return found


class ExpectedGame(PredictionGame):
    """A coalition is worth its expected score, so the doubt about its fit is part of its loss.

    Otherwise a table that noise hides would be taken for one that agrees with everyone.
    """

    def __init__(self, pool: Pool, doubts: Floats) -> None:
        super().__init__(pool)
        inputs, tables = self.scores.inputs, self.scores.tables
        doubts = self.scores.basis[:inputs, :inputs] @ doubts
        if self.among_peers:
            doubts -= tables[:, :inputs, :1] / tables[:, :1, :1] * doubts[:, :1]
            tables = centred(tables)
        grams, judges = tables[:, :inputs, :inputs], self.scores.judges
        self._systems = np.concatenate([grams, doubts], axis=2)[pool.paid]
        self._losses = grams[judges] / self.scores.variation(tables[judges])[:, None, None]

    def values(self, members: Floats) -> Floats:
        found = super().values(members)
        step = max(1, BATCH_NUMBERS // self._systems[0].size)
        for start in range(0, members.shape[1], step):
            some = slice(start, start + step)
            moves = self.scores.fit(np.tensordot(members[:, some].T, self._systems, 1))
            found[:, some] -= np.tensordot(self._losses, moves @ moves.mT, ([1, 2], [1, 2]))
        return np.maximum(found, 0)
