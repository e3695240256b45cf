"""What each table's scores s = Σ u·residual are likely to be, given the noisy ones.

If a table's own coefficients lie b from the pilot's, its scores are G·b, and luck adds a covariance
of σ²G. A part of b is common to all tables: it is the pilot's own error. The rest differs between
tables, in the constant, along the pilot fit, and in every direction. Those four variances are
fitted by likelihood, with the steps of MacKay, "Bayesian Interpolation" (1992).
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from fedvol_core.arrays import Floats
from fedvol_core.private.prediction.matrices import LEAST, Normal, power

# What each of the four parts adds to a residual's variance, as a part of it, before any is
# measured. Each counts as one observation, so that tables which noise hides are not taken as alike.
EXPECTED = np.array([0.3, 0.06, 0.02, 0.25])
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
        identity, slopes = np.eye(inputs), np.vstack([np.zeros(targets), fit[1:]])
        constant = np.diag(identity[0])
        shapes = np.array(
            [identity, constant, slopes @ slopes.T + LEAST * identity, identity - constant]
        )
        # Scaled so that a size of 1 adds σ² to the variance of an average row's residual.
        shapes *= variance * rows / np.einsum("kij,mij->k", shapes, grams)[:, None, None]
        parts = grams @ shapes[1:, None] @ grams
        noise = (deviations[:, None, None] ** 2 + LEAST) * identity
        sizes = EXPECTED
        for _ in range(_STEPS):
            prior = np.tensordot(sizes[1:], parts, 1) + variance * grams
            precision = np.linalg.inv(prior + noise)
            pull = precision @ grams
            common = sizes[0] * shapes[0, 0, 0]
            doubt = np.linalg.inv((grams @ pull).sum(axis=0) + identity / common)
            shift = doubt @ (pull.mT @ noisy).sum(axis=0)
            left = precision @ (noisy - grams @ shift)
            # For each part: the squared length of its estimate, and the directions measured.
            lengths = sizes[1:] ** 2 * np.einsum("kmij,mij->k", parts, left @ left.mT)
            free = sizes[1:] * np.einsum("kmij,mij->k", parts, precision - pull @ doubt @ pull.mT)
            lengths = np.append(np.square(shift).sum() / shapes[0, 0, 0], lengths)
            free = np.append(inputs - np.trace(doubt) / common, free)
            sizes = (lengths + EXPECTED) / (targets * free + 1)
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
