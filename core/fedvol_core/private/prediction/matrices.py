"""Gram matrices from a guess and noisy measurements of them.

Noise is as large in a thin direction as in a wide one, but a guess is wrong in proportion. So in
the guess's own axes, entry (a, b) is taken to be wrong with a variance of κ·λa·λb, where κ is
fitted by likelihood. Each entry then moves towards what was measured as far as that warrants.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from fedvol_core.arrays import Floats

Normal = Callable[[tuple[int, ...]], Floats]  # draws standard normal numbers in a shape

_KAPPAS = np.geomspace(1e-4, 1, 13)
THINNEST = 0.003  # of the mean eigenvalue: a direction that is guessed empty may hold so much
LEAST = 1e-9  # an eigenvalue or a variance that stands for 0


@dataclass(frozen=True)
class Measured:
    """(M, p, p) matrices with the noise d·TᵀZT, where Z has the deviation 1 on its diagonal."""

    matrices: Floats
    deviations: Floats  # (M,) d
    turn: Floats  # T

    def in_basis(self, basis: Floats) -> "Measured":
        """The same measurement, of the vectors' products with this matrix."""
        return Measured(basis.T @ self.matrices @ basis, self.deviations, self.turn @ basis)

    def pooled(self) -> "Measured":
        deviation = np.linalg.norm(self.deviations, axis=0, keepdims=True)
        return Measured(self.matrices.sum(axis=0, keepdims=True), deviation, self.turn)

    def variances(self, axes: Floats) -> Floats:
        """(M, p, p) of the noise on each entry, in each table's own axes."""
        turned = self.turn @ axes
        products = turned.mT @ turned
        own = np.einsum("mii->mi", products)
        shape = (own[:, :, None] * own[:, None, :] + products**2) / 2
        found: Floats = shape * self.deviations[:, None, None] ** 2 + LEAST
        return found


@dataclass(frozen=True)
class Matrices:
    """(M, p, p) estimates, and the deviation that is left on each entry in the tables' axes."""

    mean: Floats
    axes: Floats
    deviations: Floats

    @classmethod
    def of(cls, guesses: Floats, measurements: Sequence[Measured]) -> Self:
        spreads, axes = np.linalg.eigh(guesses)
        spreads = np.maximum(spreads, 0) + THINNEST * spreads.mean(axis=1, keepdims=True)
        shape = spreads[:, :, None] * spreads[:, None, :] * (1 + np.eye(spreads.shape[1])) / 2
        precision, pull = np.zeros(guesses.shape), np.zeros(guesses.shape)
        for one in measurements:
            own = 1 / one.variances(axes)
            precision += own
            pull += own * (axes.mT @ (one.matrices - guesses) @ axes)
        apart, noise = pull / precision, 1 / precision

        def misfit(kappa: float) -> float:
            variances = kappa * shape + noise
            return float((np.log(variances) + apart**2 / variances).sum())

        prior = min(_KAPPAS, key=misfit) * shape
        kept = prior / (prior + noise)
        mean = power(guesses + axes @ (kept * apart) @ axes.mT, 1)
        return cls(mean, axes, np.sqrt(kept * noise))

    def draw(self, normal: Normal) -> Floats:
        """Matrices that the tables might have."""
        upper = np.triu(normal(self.mean.shape)) * self.deviations
        return power(self.mean + self.axes @ (upper + np.triu(upper, 1).mT) @ self.axes.mT, 1)


def power(matrices: Floats, exponent: float) -> Floats:
    """A power of symmetric matrices, whose eigenvalues are kept above 0."""
    spreads, axes = np.linalg.eigh(matrices)
    found: Floats = axes * np.maximum(spreads, LEAST)[..., None, :] ** exponent @ axes.mT
    return found


def joined(rows: Floats, means: Floats, covariances: Floats) -> Floats:
    """(M, 1 + k, 1 + k) Gram matrices of [1, x], for (M,) rows and the moments of x."""
    means = np.column_stack([np.ones(len(means)), means])
    grams = means[:, :, None] * means[:, None, :]
    grams[:, 1:, 1:] += covariances
    found: Floats = grams * rows[:, None, None]
    return found


def moments(gram: Floats) -> tuple[Floats, Floats]:
    """The mean and covariance of x, for one Gram matrix of [1, x]."""
    mean = gram[0, 1:] / gram[0, 0]
    return mean, gram[1:, 1:] / gram[0, 0] - np.outer(mean, mean)
