"""What each table's scores s = Σ u·residual are likely to be, given the noisy ones.

If a table's own coefficients lie b from the pilot's, its scores are G·b, and luck adds a covariance
of σ²G. A part of b is common to all tables: it is the pilot's own error. The rest differs between
tables: in the constant, along the best fit, and in every direction. Those variances are fitted by
likelihood, with the steps of MacKay, "Bayesian Interpolation" (1992). Each table has its own, so
that one with wrong outcomes is not drawn back to the others.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from fedvol_core.arrays import Floats
from fedvol_core.private.prediction.matrices import LEAST, Normal, power

# What a part of b adds to a residual's variance, as a part of it, before any is measured. Each
# counts as one observation, so that tables which noise hides are not taken as alike.
COMMON, DIFFERING = 0.3, np.array([[0.06], [0.02], [0.25]])
ALIKE = 2.0  # the observations that all tables' variance counts for, in one table's
_STEPS = 8


@dataclass(frozen=True)
class LikelyScores:
    """A normal distribution of M tables' (p, t) scores. The t targets are independent and alike."""

    mean: Floats  # (M, p, t)
    own: Floats  # (M, p, p) roots of each table's covariance, given the common part
    common: Floats  # (M, p, p) what one standard normal vector adds to every table

    @classmethod
    def of(
        cls,
        noisy: Floats,
        deviations: Floats,
        grams: Floats,
        rows: float,
        variance: float,
        fit: Floats,
    ) -> Self:
        """For noise of (M,) deviations, so many rows in all, σ², and the (p, t) pilot fit."""
        _, inputs, targets = noisy.shape
        identity, per_row = np.eye(inputs), grams.sum(axis=0) / rows
        constant, noise = np.diag(identity[0]), (deviations[:, None, None] ** 2 + LEAST) * identity
        unit = variance / np.trace(per_row)
        common, sizes, shift = COMMON * unit, DIFFERING, np.zeros(fit.shape)
        for _ in range(_STEPS):
            slopes = (identity - constant) @ (fit + shift)
            shapes = np.array([constant, slopes @ slopes.T + LEAST * identity, identity - constant])
            # Scaled so that a size of 1 adds σ² to the variance of an average row's residual.
            shapes *= variance / np.tensordot(shapes, per_row)[:, None, None]
            parts = sizes[:, :, None, None] * (grams @ shapes[:, None] @ grams)
            prior = parts.sum(axis=0) + variance * grams
            precision = np.linalg.inv(prior + noise)
            pull = precision @ grams
            doubt = np.linalg.inv((grams @ pull).sum(axis=0) + identity / common)
            shift = doubt @ (pull.mT @ noisy).sum(axis=0)
            left = precision @ (noisy - grams @ shift)

            # A variance is the squared length of its estimate, over the directions measured.
            measured = targets * (inputs - np.trace(doubt) / common)
            common = (np.square(shift).sum() + COMMON * unit) / (measured + 1)
            lengths = sizes * np.einsum("kmij,mij->km", parts, left @ left.mT)
            free = targets * np.einsum("kmij,mij->km", parts, precision - pull @ doubt @ pull.mT)
            usual = (lengths.sum(axis=1)[:, None] + DIFFERING) / (free.sum(axis=1)[:, None] + 1)
            sizes = (lengths + ALIKE * usual) / (free + ALIKE)
        return cls(
            mean=grams @ shift + prior @ left,
            own=power(prior @ precision @ noise, 0.5),
            common=noise @ pull @ power(doubt, 0.5),
        )

    def draw(self, normal: Normal) -> Floats:
        """Scores that the tables might have."""
        own = self.own @ normal(self.mean.shape)
        found: Floats = self.mean + own + self.common @ normal(self.mean.shape[1:])
        return found
