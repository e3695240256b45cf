"""Rows of totals that no label gives away. A total would be the largest row."""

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
                # Under subtotals, each value has been counted twice.
                if _is_among(values[row], np.r_[above, above / 2]) and (
                    row == len(values) - 1 or self._is_sure(values[row], values[:row])
                ):
                    raise CellError(row, f"is the sum of the values above it, {_ADVICE}")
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


def _is_among(value: float, sums: Floats) -> bool:
    return bool((np.abs(sums - value) <= TOLERANCE * abs(value)).any())
