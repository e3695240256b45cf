"""Bounded influence: under `max_influence = k`, no cell counts for more than k average cells.

With w entries in a cell's vector v:

1. Each provider shortens its vectors to |v|² ≤ 2w, and sends their Gram matrix, its *shape*.
2. The coordinator pools the shapes into a *whitening* W, under which the average of those vectors'
   |Wᵀv|² is w.
3. Each provider shortens its vectors to |Wᵀv|² ≤ k·w, and forms its blocks of those.
"""

from dataclasses import dataclass

import numpy as np

from fedvol_core.arrays import Floats
from fedvol_core.terms import Terms

SHAPE_INFLUENCE = 2.0  # step 1's limit, in average standardised rows
# A direction is stretched as if it had at least this part of the widest one's spread.
THINNEST = 1e-6


@dataclass(frozen=True)
class Bound:
    """How long a cell's vector may be."""

    influence: float  # in average cells
    whitening: Floats | None = None  # (w, w); None measures the vector as it is

    def shortened(self, vectors: Floats) -> Floats:
        """(n, w) vectors, with each that is too long scaled down to the limit."""
        measured = vectors if self.whitening is None else vectors @ self.whitening
        squares = np.einsum("ij,ij->i", measured, measured)
        most = self.influence * vectors.shape[1]
        result: Floats = vectors * np.sqrt(most / np.maximum(squares, most))[:, None]
        return result


SHAPE_BOUND = Bound(SHAPE_INFLUENCE)


def block_bound(terms: Terms, whitening: Floats | None) -> Bound | None:
    """Step 3's bound, or None if the terms set none."""
    return Bound(terms.max_influence, whitening) if terms.max_influence else None


def whitening_of(shape: Floats, cells: float, floor: float = 0.0) -> Floats:
    """W for the (w, w) sum of all providers' shapes, which hold so many cells.

    An eigenvalue of `shape` under `floor` is raised to it. W is symmetric, which makes it unique.
    """
    spreads, axes = np.linalg.eigh(shape)
    if max(spreads[-1], floor) <= 0:
        return np.eye(len(shape))
    floored = np.maximum(spreads, max(floor, THINNEST * spreads[-1]))
    # A direction in which nothing lies adds nothing to the length of an average cell.
    filled = (np.maximum(spreads, floor) / floored).mean()
    whitening: Floats = axes * np.sqrt(cells / (floored * filled)) @ axes.T
    return whitening
