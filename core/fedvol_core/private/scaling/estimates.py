"""What noisy moments say of each table. Nothing here bears on privacy."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from fedvol_core import limits
from fedvol_core.arrays import Floats
from fedvol_core.private.scaling.moments import TALLY, UNIT, MomentSums
from fedvol_core.utilities.scale import Moments, Scale

_FINEST = 1e-4  # of half a column's range: the least deviation, which rounding to UNIT can tell


@dataclass(frozen=True)
class Estimates:
    """For M tables, in the columns' own units. An error is the deviation of a figure's noise."""

    rows: Floats  # (M,) that the moments count: with copies, or distinct
    rows_error: float
    copies: Floats  # (M,) rows that repeat another; like the next two, it may be below 0
    dropped: Floats  # (M,) rows that lacked a value
    clipped: Floats  # (M,) rows beyond a bound of the terms, in the column with the most
    tally_error: float  # of each of those three
    count: Floats  # (M, d) rows with a value, as are the rest
    mean: Floats
    mean_error: Floats
    variance: Floats  # at least its own error: one far too small would make the cells too fine
    variance_error: Floats

    @classmethod
    def of(cls, layout: MomentSums, sums: Floats, noise: float) -> Self:
        """For (M, size) sums with noise of this scale."""
        rows, tallies, gaps, first, second = layout.parts(sums)
        rows, rows_error = np.clip(rows, 1, limits.MAX_ROWS), noise / layout.row_weight
        error = noise / UNIT
        count, count_error = np.broadcast_to(rows, first.shape), rows_error
        if layout.gap_counts:  # a count of gaps that noise could explain is taken as 0
            lacking = np.where(gaps > 2 * error, gaps, 0)[:, layout.column]
            count, count_error = np.maximum(rows - lacking, 1), math.hypot(rows_error, error)
        mean = np.clip(first / count, -1, 1)
        square = np.ones(mean.shape)
        for indicators in layout.terms.category_slices:
            square[:, indicators] = mean[:, indicators] = np.maximum(mean[:, indicators], 0)
        square[:, layout.numbers] = np.clip((second / count[:, layout.numbers] + 1) / 2, 0, 1)
        variance_error = (
            np.hypot(error * np.hypot(0.5, 2 * mean), count_error * (0.5 - square + 2 * mean**2))
            / count
        )
        variance = np.clip(np.maximum(square - mean**2, variance_error), _FINEST**2, 1)
        copies, dropped, clipped = tallies.T
        return cls(
            rows=rows[:, 0],
            rows_error=rows_error,
            copies=copies,
            dropped=dropped,
            clipped=clipped,
            tally_error=noise / TALLY,
            count=count,
            mean=layout.middle + mean * layout.reach,
            mean_error=np.hypot(error, count_error * mean) / count * layout.reach,
            variance=variance * layout.reach**2,
            variance_error=variance_error * layout.reach**2,
        )

    def moments(self, table: int) -> Moments:
        count = np.rint(self.count[table]).astype(np.int64)
        return Moments(count, self.mean[table], count * self.variance[table])


def estimated_scale(layout: MomentSums, sums: Floats, noise: float) -> Scale:
    """The scale for M tables' (M, size) sums. Noise hides whether a column is constant."""
    pooled = Estimates.of(layout, sums.sum(axis=0, keepdims=True), noise * math.sqrt(len(sums)))
    return Scale(pooled.mean[0], np.sqrt(pooled.variance[0]))
