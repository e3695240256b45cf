"""The moments: counts, sums and sums of squares, as integers.

A value is mapped from its column's range to x in [-1, 1]. A row adds to the sums, in units of UNIT:

    to the count of rows   a weight that the terms fix
    to each tally          1/2 if it is a copy of another row, was dropped, or was clipped
    for each column        1 if it has no value, and then nothing else for that column
    for each feature       x, or for a category its indicator
    for each number        2x² - 1, which spans [-1, 1] where x² would waste half of that

A dropped row adds to its tally alone. So a row's squared length is at most that of the weight, 1/4
for each of two tallies, 2 for each number, and 1 for each boolean or category.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fedvol_core.arrays import Floats, Ints, by_row
from fedvol_core.private.questions import Sums
from fedvol_core.terms import Terms

UNIT = 2**16
TALLY = UNIT // 2
TALLIES = 3  # copies, dropped rows and clipped rows


@dataclass(frozen=True)
class MomentSums(Sums):
    terms: Terms
    ranges: Floats  # (columns, 2) the values that are mapped to -1 and 1
    counts_copies: bool  # or else the moments are those of the distinct rows

    @cached_property
    def column(self) -> Ints:
        """(d,) the column of each feature."""
        widths = [column.width for column in self.terms.read_columns]
        return np.repeat(np.arange(len(widths)), widths)

    @cached_property
    def numbers(self) -> Ints:
        """The features that can have more than two values."""
        return np.flatnonzero([not column.has_levels for column in self.terms.feature_columns])

    @cached_property
    def middle(self) -> Floats:
        """(d,) the value that is mapped to 0."""
        middle: Floats = self.ranges.mean(axis=1)[self.column]
        return middle

    @cached_property
    def reach(self) -> Floats:
        """(d,) and how far from it the one is that is mapped to 1."""
        reach: Floats = np.diff(self.ranges)[self.column, 0] / 2
        return reach

    @property
    def gap_counts(self) -> int:
        """One for each column, if rows with missing values are kept."""
        return len(self.ranges) if self.terms.missing == "mean" else 0

    @cached_property
    def _entries(self) -> int:
        """The most that a row's values add to its squared length, in units of UNIT²."""
        two_valued = len(self.ranges) - len(set(self.column[self.numbers].tolist()))
        return 2 * len(self.numbers) + two_valued

    @property
    def row_weight(self) -> int:
        """Every mean is divided by the count, so it is worth more among more columns."""
        return math.isqrt(UNIT * math.isqrt(UNIT**2 * self._entries))

    @property
    def size(self) -> int:
        return 1 + TALLIES + self.gap_counts + len(self.column) + len(self.numbers)

    @property
    def sensitivity(self) -> float:
        return math.sqrt(self.row_weight**2 + 2 * TALLY**2 + self._entries * UNIT**2)

    def of(self, rows: Floats, counts: Ints) -> Ints:
        weights = counts.astype(np.float64) if self.counts_copies else np.ones(len(rows))
        with np.errstate(over="ignore"):
            x = by_row(np.subtract, rows, self.middle)
            np.clip(by_row(np.divide, x, self.reach / UNIT, x), -UNIT, UNIT, out=x)  # UNIT · x
        for indicators in self.terms.category_slices:  # only the first that is set counts
            own = x[:, indicators]
            first = (own > 0) & (np.cumsum(own > 0, axis=1) == 1)
            own[:] = np.where(np.isnan(own), np.nan, UNIT * first)
        lacking = np.zeros(len(self.ranges))
        if (gaps := np.isnan(x)).any():
            starts = np.flatnonzero(np.diff(self.column, prepend=-1))
            absent = np.logical_or.reduceat(gaps, starts, axis=1)
            lacking = weights @ absent
            x[absent[:, self.column]] = 0.0
        # Whole numbers add up exactly in floating point, in any order, while they are under 2^53.
        values = weights @ np.rint(x, out=x)
        np.square(x, out=x)
        x *= 2 / UNIT
        squares = weights @ np.rint(x, out=x) - UNIT * (weights.sum() - lacking[self.column])
        sums = [
            np.array([self.row_weight * weights.sum(), TALLY * (counts.sum() - len(rows)), 0, 0]),
            UNIT * lacking[: self.gap_counts],
            values,
            squares[self.numbers],
        ]
        return np.concatenate(sums).astype(np.int64)

    def of_losses(self, dropped: int, clipped: int) -> Ints:
        sums = super().of_losses(dropped, clipped)
        if not self.terms.person:  # one person may have any number of such rows
            sums[2:4] = TALLY * dropped, TALLY * clipped
        return sums

    def parts(self, sums: Floats) -> list[Floats]:
        """(M, size) sums as rows, tallies, gaps, Σx and Σ(2x² - 1), without their weights."""
        ends = np.cumsum([1, TALLIES, self.gap_counts, len(self.column)])
        weights = self.row_weight, TALLY, UNIT, UNIT, UNIT
        return [part / w for part, w in zip(np.split(sums, ends, axis=1), weights, strict=True)]
