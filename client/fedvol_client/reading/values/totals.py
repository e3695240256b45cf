"""Rows of totals and of means that no label gives away. A total would be the largest row."""

from collections.abc import Sequence

import numpy as np

from fedvol_client.reading.raw import CellError
from fedvol_core.arrays import Floats

# Together these keep chance matches rare, even among small counts or in a heavy tail.
FEWEST_TERMS = 10  # values other than 0
TOWERS = 4  # times the largest of them
TOLERANCE = 1e-5

# Among a few distinct values, or small counts, a sum is matched by chance: twelve 1s, then a 6.
FEWEST_LEVELS = 5
SMALLEST_SURE = 100

BETWEEN = 4  # rows such as Average or Maximum that may stand between the data and its total

# A row of means is this near in every column, as a part both of the mean and of the deviation.
NEAR_MEAN, NEAR_IN_DEVIATIONS = 0.01, 0.02
LAST_ROWS = 8  # where it is looked for
SPREAD_ROWS = 1_000  # the last rows, from which deviations are taken

_ADVICE = (
    "so its row seems to be a total. Delete the rows of totals and subtotals, or pass "
    "--skip-bottom with the number of rows to skip at the end, or with 0 if every row is data."
)


class RunningSum:
    """One column's sum so far."""

    def __init__(self) -> None:
        self.sum = 0.0
        self._peak = 0.0
        self._terms = 0
        self._levels: set[float] = set()
        self.doubted: float | None = None  # a value that is a sum, though perhaps by chance

    def add(self, values: Floats) -> None:
        """Take in the next (n,) values, and refuse one that is the sum of the others."""
        if not np.isfinite(values).all():
            values = np.where(np.isfinite(values), values, 0.0)
        peak = max(-values.min(), values.max())
        with np.errstate(over="ignore", invalid="ignore"):
            if peak > TOWERS * self._peak:
                self._examine(values)
            self.sum += float(values.sum())
        self._peak = max(self._peak, float(peak))
        self._terms += int(np.count_nonzero(values))
        if len(self._levels) < FEWEST_LEVELS:
            self._levels.update(np.unique(values)[:FEWEST_LEVELS].tolist())

    def _examine(self, values: Floats) -> None:
        sizes = np.abs(values)
        peaks = np.maximum.accumulate(np.r_[self._peak, sizes[:-1]])
        for row in np.flatnonzero(sizes > TOWERS * peaks).tolist():
            if self._terms + np.count_nonzero(values[:row]) >= FEWEST_TERMS:
                above = self.sum + values[:row].sum()
                nearer = above - np.cumsum(values[:row][::-1][:BETWEEN])
                # Under subtotals, each value has been counted twice.
                if _is_among(values[row], np.r_[above, above / 2, nearer]):
                    if row == len(values) - 1 or self._is_sure(values[row], values[:row]):
                        raise CellError(row, f"is the sum of the values above it, {_ADVICE}")
                    self.doubted = float(values[row])
        if (
            not self._terms
            and np.count_nonzero(values[1:]) >= FEWEST_TERMS
            and sizes[0] > TOWERS * sizes[1:].max()
            and _is_among(values[0], np.r_[values[1:].sum()])
        ):
            raise CellError(0, f"is the sum of the values below it, {_ADVICE}")

    def _is_sure(self, value: float, above: Floats) -> bool:
        levels = self._levels.union(np.unique(above)[:FEWEST_LEVELS].tolist())
        return len(levels) >= FEWEST_LEVELS and (abs(value) >= SMALLEST_SURE or value % 1 != 0)


class RunningMeans:
    """Several columns' means so far. Rows such as SD usually follow a row of them."""

    def __init__(self, width: int) -> None:
        self._sums, self._counts = np.zeros(width), np.zeros(width)
        self._last = np.empty((0, width))

    def add(self, columns: Sequence[Floats]) -> None:
        """Take in each column's next (n,) values, with NaN for gaps."""
        for at, values in enumerate(columns):
            if np.isnan(total := values.sum()):
                values = values[~np.isnan(values)]
                total = values.sum()
            self._sums[at] += total
            self._counts[at] += len(values)
        last = np.column_stack([values[-SPREAD_ROWS:] for values in columns])
        self._last = np.concatenate([self._last, last])[-SPREAD_ROWS:]

    def rows_from_means(self) -> int:
        """How many rows end the table, from one that holds the means of all above it. Or 0."""
        above = self._last[:-LAST_ROWS]
        enough = np.isfinite(above).sum(axis=0) >= FEWEST_TERMS
        deviations = np.nanstd(above[:, enough], axis=0) if enough.any() else np.empty(0)
        varied, deviations = np.flatnonzero(enough)[deviations > 0], deviations[deviations > 0]
        for count in range(LAST_ROWS, 0, -1) if len(varied) > 1 else ():
            rows = self._last[-count:, varied]
            sums = self._sums[varied] - np.nansum(rows, axis=0)
            means = sums / (self._counts[varied] - np.isfinite(rows).sum(axis=0))
            near = np.minimum(NEAR_MEAN * np.abs(means), NEAR_IN_DEVIATIONS * deviations)
            if (np.abs(rows[0] - means) <= near).all():
                return count
        return 0


def _is_among(value: float, sums: Floats) -> bool:
    return bool((np.abs(sums - value) <= TOLERANCE * abs(value)).any())
