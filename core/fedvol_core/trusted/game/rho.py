"""The product of ρ over a coalition's cells, from sums that add up cell by cell."""

import math
from dataclasses import dataclass

import numpy as np

from fedvol_core.arrays import Bools, Floats, Ints
from fedvol_core.utilities.cells import default_alpha

# The most that terms left out may add to the logarithm of the product.
NEGLIGIBLE = 1e-9


@dataclass(frozen=True)
class Rho:
    """log Π ρ = Σ log(1 - α^(φ + 1)) - cells · log(1 - α).

    The default α depends on the coalition, so the first sum is kept as the numbers of cells with
    1, 2, … rows, for as long as they matter. A fixed α needs only the sum itself.
    """

    alpha: float | None
    depth: int  # tallies after the first, which counts cells

    @classmethod
    def of(cls, alpha: float | None, fewest_cells: int) -> "Rho":
        if alpha is not None:
            return cls(alpha, 1)
        largest = default_alpha(max(fewest_cells, 1))
        return cls(None, max(1, math.ceil(math.log(10 * NEGLIGIBLE, largest)) - 1))

    def tally(self, index: int, rows: Floats | Ints) -> Floats:
        """What a cell with `rows` rows, possibly none, adds to one of the `depth + 1` tallies."""
        if index == 0:
            return (rows > 0).astype(np.float64)
        if self.alpha is None:
            return np.equal(rows, index).astype(np.float64)
        if self.alpha == 0:
            return np.zeros(rows.shape)
        return np.where(rows > 0, np.log(-np.expm1((rows + 1) * math.log(self.alpha))), 0.0)

    def tallies(self, group: Ints, cells: Ints, rows: Ints, groups: int) -> Floats:
        """(depth + 1, groups), where `cells[i]` cells of `rows[i]` rows belong to `group[i]`."""
        amounts = (cells * self.tally(index, rows) for index in range(self.depth + 1))
        return np.array([np.bincount(group, one, groups) for one in amounts], dtype=np.float64)

    def from_singles(self, cells: Floats, singles: Floats) -> Floats:
        """(depth + 1, K) tallies as if no cell with two rows or more fell short of 1 / (1 - α)."""
        tallies = np.zeros((self.depth + 1, len(cells)))
        tallies[0] = cells
        tallies[1] = singles * self.tally(1, np.ones(1))
        return tallies

    def singles_suffice(self, cells: Floats) -> Bools:
        """Whether `from_singles` is exact enough for coalitions with this many cells."""
        return cells * self._alphas(cells) ** 3 <= NEGLIGIBLE

    def log_product(self, tallies: Floats) -> Floats:
        """(K,) from (depth + 1, K) tallies."""
        alpha = self._alphas(tallies[0])
        total: Floats = -tallies[0] * np.log1p(-alpha)
        if self.alpha is not None:
            total += tallies[1]
            return total
        power = alpha
        for counted in tallies[1:]:
            power = power * alpha
            total += counted * np.log1p(-power)
        return total

    def _alphas(self, cells: Floats) -> Floats:
        if self.alpha is None:
            return default_alpha(1) / np.maximum(cells, 1)
        return np.full(len(cells), self.alpha)
