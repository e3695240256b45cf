"""The moments: counts, sums and sums of squares, as integers.

A value is mapped from its column's bounds to x in [-1, 1]. A row adds to the sums:

    for each column       1 if it has a value; a column with no value adds nothing at all
    for each feature      x, or for a category its indicator
    for each number       2x² - 1, which spans [-1, 1] where x² would waste half of that

Each is rounded to a whole number of 1 / UNIT, and none exceeds 1 in size. So a row adds a vector of
squared length at most UNIT² × (3 for a number, 2 for a boolean or a category).
"""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from fedvol_core import limits
from fedvol_core.arrays import Floats, Ints, by_row
from fedvol_core.terms import Terms
from fedvol_core.terms.columns import Column
from fedvol_core.utilities.scale import Moments, Scale

UNIT = 2**16
# A pooled variance is taken to be at least this many of its own standard errors. One that came out
# far too small would stretch its column, and make the cells too fine.
LEAST_VARIANCE = 1.0
_FINEST = 1e-4  # of half a column's range: the least deviation, which rounding to UNIT can tell


@dataclass(frozen=True)
class MomentSums:
    """The layout of the sums, for one study's columns."""

    middle: Floats  # (d,) the value that is mapped to 0
    reach: Floats  # (d,) and how far from it the one is that is mapped to 1
    column: Ints  # (d,) the column of each feature
    categories: tuple[slice, ...]  # the indicators of each category column
    numbers: Ints  # the features that can have more than two values
    gaps: bool  # whether rows with missing values are kept

    @classmethod
    def of(cls, terms: Terms) -> Self:
        columns = terms.read_columns
        column = np.repeat(np.arange(len(columns)), [one.width for one in columns])
        low, high = np.array([_ends(one) for one in columns])[column].T
        ends = np.cumsum([one.width for one in columns]).tolist()
        categories = tuple(
            slice(end - one.width, end)
            for one, end in zip(columns, ends, strict=True)
            if one.is_category
        )
        two_valued = np.array([one.kind in ("category", "boolean") for one in columns])
        numbers = np.flatnonzero(~two_valued[column])
        return cls(
            low / 2 + high / 2,
            high / 2 - low / 2,
            column,
            categories,
            numbers,
            terms.missing == "mean",
        )

    @property
    def columns(self) -> int:
        return int(self.column[-1]) + 1

    @property
    def size(self) -> int:
        """How many sums there are."""
        return self.columns + len(self.column) + len(self.numbers)

    @property
    def sensitivity(self) -> float:
        """The longest vector that one row can add."""
        idle = sum(one.stop - one.start - 1 for one in self.categories)  # indicators that are 0
        return UNIT * math.sqrt(self.size - idle)

    def of_rows(self, rows: Floats, counts: Ints | None = None) -> Ints:
        """(size,) for (n, d) rows with NaN for gaps, each taken once or `counts` times."""
        weights = np.ones(len(rows)) if counts is None else counts.astype(np.float64)
        with np.errstate(over="ignore"):
            x = by_row(np.subtract, rows, self.middle)
            np.clip(by_row(np.divide, x, self.reach, x), -1, 1, out=x)
        for indicators in self.categories:  # only the first that is set counts
            own = x[:, indicators]
            own[:] = np.where(np.isnan(own), np.nan, (own > 0) & (np.cumsum(own > 0, axis=1) == 1))
        squares = 2 * np.square(x if len(self.numbers) == x.shape[1] else x[:, self.numbers]) - 1
        present = np.full(self.columns, weights.sum())
        if (gaps := np.isnan(x)).any():
            starts = np.flatnonzero(np.diff(self.column, prepend=-1))
            absent = np.logical_or.reduceat(gaps, starts, axis=1)
            present -= weights @ absent
            x[absent[:, self.column]] = 0.0
            squares[absent[:, self.column[self.numbers]]] = 0.0
        # Whole numbers add up exactly in floating point, in any order, while they are under 2^53.
        sums = [UNIT * present, weights @ np.rint(UNIT * x), weights @ np.rint(UNIT * squares)]
        return np.concatenate(sums).astype(np.int64)

    def estimate(self, sums: Floats, noise: float) -> Moments:
        """The moments, in the columns' own units, that sums with noise of this scale suggest.

        Without gaps every column counts the same rows, so their counts are averaged.
        """
        present, first, second = np.split(
            sums / UNIT, [self.columns, self.size - len(self.numbers)]
        )
        count = np.clip(present[self.column] if self.gaps else present.mean(), 1, limits.MAX_ROWS)
        count = np.broadcast_to(count, first.shape)
        mean = np.clip(first / count, -1, 1)
        square = np.ones(len(mean))
        for indicators in self.categories:
            square[indicators] = mean[indicators] = np.maximum(mean[indicators], 0)
        square[self.numbers] = (second / count[self.numbers] + 1) / 2
        error = noise / UNIT / count * np.sqrt(1 / 4 + 4 * mean**2)
        variance = np.clip(np.maximum(square - mean**2, LEAST_VARIANCE * error), _FINEST**2, 1)
        rounded = np.rint(count).astype(np.int64)
        return Moments(rounded, self.middle + mean * self.reach, rounded * variance * self.reach**2)

    def admits(self, scale: Scale) -> bool:
        """Whether `scale` could be one that `self.scale` gave. No row is looked at."""
        slack, deviation = 1 + 1e-6, scale.deviation / self.reach
        inside = np.abs(scale.mean - self.middle) <= slack * self.reach
        return bool((inside & (deviation >= _FINEST / slack) & (deviation <= slack)).all())

    def scale(self, sums: Floats, noise: float) -> Scale:
        """The scale from all providers' sums added up. Noise hides whether a column is constant."""
        moments = self.estimate(sums, noise)
        return Scale(moments.mean, np.sqrt(moments.squares / moments.count))


def _ends(column: Column) -> tuple[float, float]:
    """The values that are mapped to -1 and 1."""
    if column.is_category:
        return -1.0, 1.0  # an indicator stays 0 or 1
    if column.kind == "boolean":
        return 0.0, 1.0
    assert column.min is not None and column.max is not None  # terms with epsilon have bounds
    if column.transform == "log":
        return math.log(column.min), math.log(column.max)
    return column.min, column.max
