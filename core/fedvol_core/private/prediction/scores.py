"""What each table's scores s = Σ u·residual are likely to be, given the noisy ones.

If a table's own coefficients lie b from the pilot's, its scores are G·b, and luck adds a covariance
of σ²G. A part of b is common to all tables: it is the pilot's own error. The rest differs between
tables: in each coefficient, and along the best fit. Those variances are fitted by likelihood, with
the steps of MacKay, "Bayesian Interpolation" (1992). Each table has its own for each coefficient,
so that one with wrong outcomes, or with a steep slope of its own, is not drawn back to the others.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from fedvol_core.arrays import Floats
from fedvol_core.private.prediction.matrices import LEAST, Normal, power

# What a part of b adds to a residual's variance, as a part of it, before any is measured. Each
# counts as one observation, so that tables which noise hides are not taken as alike.
COMMON, CONSTANT, SLOPES, ALONG_FIT = 0.3, 0.06, 0.25, 0.02
ALIKE = 2.0  # the observations that all tables' variance counts for, in one table's
_STEPS = 12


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
        variances: Floats,
        fit: Floats,
    ) -> Self:
        """For noise of (M,) deviations, so many rows in all, each σ², and the (p, t) pilot fit."""
        _, inputs, targets = noisy.shape
        identity, per_row = np.eye(inputs), grams.sum(axis=0) / rows
        noise = (deviations[:, None, None] ** 2 + LEAST) * identity
        unit = variances.mean() / np.trace(per_row)
        common, shift = np.full(inputs, COMMON * unit), np.zeros(fit.shape)
        sizes = np.ones((len(noisy), inputs + targets))  # of each table's variances, over the guess
        for _ in range(_STEPS):
            parts = grams @ _ways_to_differ(per_row, fit + shift)
            parts *= np.sqrt(variances[:, None] * sizes)[:, None, :]
            prior = parts @ parts.mT + variances[:, None, None] * grams
            precision = np.linalg.inv(prior + noise)
            pull = precision @ grams
            doubt = np.linalg.inv((grams @ pull).sum(axis=0) + identity / common)
            shift = doubt @ (pull.mT @ noisy).sum(axis=0)
            left = precision @ (noisy - grams @ shift)

            # A variance is the squared length of its estimate, over the directions measured.
            measured = targets * (1 - np.diag(doubt) / common)
            usual = (np.square(shift).sum() + COMMON * unit) / (measured.sum() + 1)
            common = (np.square(shift).sum(axis=1) + usual) / (measured + 1)
            lengths = sizes * np.square(parts.mT @ left).sum(axis=2)
            free = targets * (parts * ((precision - pull @ doubt @ pull.mT) @ parts)).sum(axis=1)
            sizes = _sizes(lengths, free, slopes=slice(1, inputs))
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


def _ways_to_differ(per_row: Floats, fit: Floats) -> Floats:
    """(p, p + t) directions of b, each as long as it is guessed to be where σ is 1."""
    slopes = np.vstack([np.zeros_like(fit[:1]), fit[1:]])
    each = np.full(len(fit), SLOPES / (np.trace(per_row[1:, 1:]) + LEAST))
    each[0] = CONSTANT / per_row[0, 0]
    along = ALONG_FIT / (np.trace(slopes.T @ per_row @ slopes) + LEAST)
    return np.column_stack([np.diag(np.sqrt(each)), slopes * np.sqrt(along)])


def _sizes(lengths: Floats, free: Floats, slopes: slice) -> Floats:
    """(M, K) variances. A table's leans on all tables', and that of a slope on all slopes'."""
    overall = np.ones(lengths.shape[1])
    # Only halfway from the guess: noise hides the thin directions, where tables differ most.
    overall[slopes] = np.sqrt((lengths[:, slopes].sum() + 1) / (free[:, slopes].sum() + 1))
    usual = (lengths.sum(axis=0) + overall) / (free.sum(axis=0) + 1)
    sizes: Floats = (lengths + ALIKE * usual) / (free + ALIKE)
    return sizes
