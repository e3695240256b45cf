"""Gram matrices, as integers.

Each cell or row becomes a vector q of whole numbers with |q| ≤ LENGTH, and adds to the sums:

    5·qᵢ² on the diagonal and 7·qᵢqⱼ above it    squared length ≤ 25·|q|⁴, since 7² ≤ 2 × 5²
    in the shape, a count of 2·LENGTH²
    in the blocks, a trace of 6·|q|²

The weights 5 and 7 stand for 1 and √2, under which the noise has no favoured direction.

A vector must not depend on the others that it is computed with, as the rounding of a matrix product
can. So every step is either one IEEE operation on each number, or a sum of whole numbers that stays
under 2^53, which is exact in any order.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fedvol_core.arrays import Floats, Ints
from fedvol_core.utilities.cells import cell_of
from fedvol_core.utilities.influence import Bound
from fedvol_core.utilities.packed import triangle
from fedvol_core.utilities.scale import Scale

LENGTH = 2**12
DIAGONAL, OFF_DIAGONAL, COUNT, TRACE = 5, 7, 2, 6
FARTHEST = 2.0**10  # deviations: no value lies farther out, whatever the scale

_VECTOR_STEP = 2.0**-12  # so an entry of a vector, before whitening, has at most 22 bits
_PRODUCT_BITS = 30  # what is left of 52 for a whitening's entry and the sum over w of them
_LARGEST_ENTRY = 2.0**20  # of a vector before it is shortened: w ≤ 2^12 squares add up exactly


def standardised(rows: Floats, scale: Scale) -> Floats:
    """(n, d) z. No scale makes this fail, since a failure would tell of the row that caused it."""
    with np.errstate(all="ignore"):
        z = scale.standardise(rows)
    return np.clip(z, -FARTHEST, FARTHEST, out=z)


def cells_of(rows: Floats, scale: Scale, omega: float) -> Floats:
    """(n, d) whole numbers under 2^24 in size, which name each row's cell."""
    return cell_of(standardised(rows, scale), omega)


def farthest_cell(omega: float) -> int:
    """Every number that `cells_of` gives is smaller than this in size."""
    return math.ceil(FARTHEST / omega) + 2


@dataclass(frozen=True)
class GramSums:
    """The layout of the sums: those of the shape, or under a whitening those of the blocks."""

    width: int
    bound: Bound
    is_shape: bool

    @property
    def size(self) -> int:
        """How many sums there are: the upper triangle, and then the count or the trace."""
        return self.width * (self.width + 1) // 2 + 1

    @property
    def sensitivity(self) -> float:
        """The longest vector that one cell or row can add."""
        return LENGTH**2 * math.hypot(DIAGONAL, COUNT if self.is_shape else TRACE)

    @property
    def unit(self) -> float:
        """What |q|² is for a vector whose squared length, once whitened, is 1."""
        return LENGTH**2 / (self.bound.influence * self.width)

    @cached_property
    def whitening(self) -> Floats:
        """(w, w) the bound's whitening as it is applied: rounded to whole steps."""
        steps, step = self._steps
        return steps * step

    @cached_property
    def _steps(self) -> tuple[Floats, float]:
        matrix = np.eye(self.width) if self.bound.whitening is None else self.bound.whitening
        step = np.abs(matrix).max() / 2 ** (_PRODUCT_BITS - self.width.bit_length())
        return np.rint(matrix / step), float(step)

    def integers(self, vectors: Floats) -> Floats:
        """(n, w) whole numbers q with |q| ≤ LENGTH, for (n, w) finite vectors."""
        if self.bound.whitening is None:
            q = vectors * math.sqrt(self.unit)
        else:
            steps, step = self._steps
            q = np.clip(vectors, -FARTHEST, FARTHEST)
            q *= 1 / _VECTOR_STEP
            q = (steps.T @ np.rint(q, out=q).T).T  # by columns, the rows' lengths are quicker
            q *= _VECTOR_STEP * step * math.sqrt(self.unit)
        np.rint(np.clip(q, -_LARGEST_ENTRY, _LARGEST_ENTRY, out=q), out=q)
        return shortened(q)

    def of_integers(self, q: Floats, counts: Ints | None = None) -> Ints:
        """(size,) for under 2^29 vectors from `integers`, each taken once or by its count."""
        gram, total = (q.T @ q).astype(np.int64), len(q)
        if counts is not None and (copied := np.flatnonzero(counts > 1)).size:
            again, more = q[copied].astype(np.int64), counts[copied].astype(np.int64) - 1
            gram += (again.T * more) @ again
            total += int(more.sum())
        rows, columns = triangle(self.width)
        last = COUNT * LENGTH**2 * total if self.is_shape else TRACE * np.trace(gram)
        return np.append(gram[rows, columns] * self._weights, last)

    @cached_property
    def _weights(self) -> Ints:
        rows, columns = triangle(self.width)
        return np.where(rows == columns, DIAGONAL, OFF_DIAGONAL)

    def matrices(self, sums: Floats) -> Floats:
        """(M, w, w) Gram matrices of the shortened, whitened vectors, for (M, size) sums."""
        rows, columns = triangle(self.width)
        grams = np.empty((len(sums), self.width, self.width))
        entries = sums[:, :-1] / (self._weights * self.unit)
        grams[:, rows, columns] = grams[:, columns, rows] = entries
        return grams

    def sums_of(self, grams: Floats, counts: Floats) -> Floats:
        """The reverse of `matrices` and `counts`."""
        rows, columns = triangle(self.width)
        traces = TRACE * self.unit * np.einsum("mii->m", grams)
        last = COUNT * LENGTH**2 * counts if self.is_shape else traces
        return np.column_stack([self.unit * grams[:, rows, columns] * self._weights, last])

    def counts(self, sums: Floats) -> Floats:
        """(M,) how many cells or rows the (M, size) sums of shapes hold."""
        return sums[:, -1] / (COUNT * LENGTH**2)

    def deviation(self, noise: float) -> float:
        """The deviation of a diagonal entry of `matrices`, under noise of this scale."""
        return noise / (DIAGONAL * self.unit)


def shortened(q: Floats) -> Floats:
    """Whole-numbered rows, scaled down in place to a length of at most LENGTH.

    Rounding towards zero never lengthens. The three roundings before it can lengthen |q|² by less
    than 2^-50 of itself, which is too little to reach the next whole number.
    """
    squares = np.einsum("ij,ij->i", q, q)
    q *= (LENGTH / np.sqrt(np.maximum(squares, LENGTH**2)))[:, None]
    return np.trunc(q, out=q)
