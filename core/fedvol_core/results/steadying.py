"""Pay for prediction: start from size, and follow the measured value as far as the evidence goes.

A small table's share is mostly luck. So take the *gap* between each signed value and what size
alone would earn, and keep the part of it that its error e allows: τ² / (τ² + e²) if true gaps have
the deviation τ, or nearly all if it is many errors wide.

That gives a table the benefit of the doubt that it is like the others. Wrong outcomes show far more
clearly in the target's slope than in a value, so a table whose slope is flagged loses that benefit.
"""

import numpy as np

from fedvol_core.arrays import Bools, Floats
from fedvol_core.games.prediction.game import LEAST_SCORE
from fedvol_core.games.prediction.resampling import TAILS

# Further rows teach a model less and less, so size alone earns this power of itself.
SIZE_POWER = 0.75
TYPICAL_GAP = 0.6  # τ, as a part of an equal part
OUTLIER = 2.5  # errors, beyond which a gap soon counts in full
# A value that cannot be told from 0 may well be positive. So none is cut below this many errors,
# or this part of an equal part if that is less.
LEAST_ERRORS, LEAST_PART = 1.5, 1 / 3
_TINY = LEAST_SCORE**2


class Steadying:
    """J judges and P players. Among peers each judge divides an equal pot among the others."""

    def __init__(self, sizes: Floats, flagged: Bools, redrawn: Floats) -> None:
        """For (P,) sizes and flags, and the (K, J, P) semivalues of other samples and noise."""
        self._flagged = flagged
        judges, players = redrawn.shape[1:]
        start = sizes**SIZE_POWER * (1 - np.eye(players) if judges > 1 else np.ones((1, 1)))
        self._start = start / start.sum(axis=1, keepdims=True)
        totals, gaps = self._gaps(redrawn)
        # The judges' evidence on one provider adds up. A variance from few draws is itself
        # uncertain, so each is averaged with the providers' mean.
        variances = TAILS**2 * gaps.sum(axis=1).var(axis=0, ddof=1)
        self._variances = (variances + variances.mean()) / 2 + _TINY
        self._total_variances = TAILS**2 * totals.var(axis=0, ddof=1)

    @property
    def by_size(self) -> Floats:
        """(P,) the paid shares if there is no evidence."""
        shares: Floats = self._start.mean(axis=0)
        return shares

    def moves(self, values: Floats) -> Floats:
        """(P,) what these (J, P) semivalues add to each of those shares. The sum is 0."""
        totals, gaps = self._gaps(values)
        total, variances = totals.sum(), self._variances
        prior = (TYPICAL_GAP * total / len(variances)) ** 2
        as_outlier = 1 - OUTLIER**2 * variances / (gaps.sum(axis=0) ** 2 + _TINY)
        kept = np.maximum(prior / (prior + variances), as_outlier)
        error = np.sqrt(np.median(variances))  # not each one's own: a harmful table's is large
        least = min(LEAST_ERRORS * error / total, LEAST_PART / len(variances))
        claims = np.maximum(self._start + kept * gaps / totals, np.minimum(self._start, least))
        # A judge whose total is within its own error of 0 pays by size.
        trust = np.maximum(1 - self._total_variances / totals**2, 0) * (totals > 2 * LEAST_SCORE)
        moves = (trust * (_pots(claims) - self._start)).mean(axis=0)
        capped: Floats = moves + self._capping(self.by_size + moves, values)
        return capped

    def _capping(self, paid: Floats, values: Floats) -> Floats:
        """(P,) the moves that pay a flagged table no more than its share, and the rest its loss."""
        shares = _pots(np.maximum(values, _TINY * self._start)).mean(axis=0)
        cuts = np.maximum(paid - shares, 0) * self._flagged
        takers = paid * (cuts == 0)
        moves: Floats = cuts.sum() * takers / (takers.sum() + _TINY) - cuts
        return moves

    def _gaps(self, values: Floats) -> tuple[Floats, Floats]:
        """Each judge's (..., J, 1) sum of positive values, and the (..., J, P) gaps."""
        totals = np.maximum(values, 0).sum(axis=-1, keepdims=True) + LEAST_SCORE
        return totals, values - self._start * totals


def _pots(claims: Floats) -> Floats:
    parts: Floats = claims / claims.sum(axis=1, keepdims=True)
    return parts
