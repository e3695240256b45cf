"""Bounded influence: under `max_influence = k`, no cell counts for more than k average cells.

With w entries in a cell's vector v:

1. Each provider shortens its vectors to |v|² ≤ 2w, and sends their Gram matrix, its *shape*.
2. The coordinator pools the shapes into a *whitening* W, under which the average of those vectors'
   |Wᵀv|² is w.
3. Each provider shortens its vectors to |Wᵀv|² ≤ k·w, and forms its blocks of those.
"""

from dataclasses import dataclass

import numpy as np

from fedvol_core.arrays import Floats, strides
from fedvol_core.terms import Terms

SHAPE_INFLUENCE = 2.0  # step 1's limit, in average standardised rows
# A direction is stretched as if it had at least this part of the widest one's spread.
THINNEST = 1e-6


@dataclass(frozen=True)
class Bound:
    """How long a cell's vector may be."""

    influence: float  # in average cells
    whitening: Floats | None = None  # (w, w); None measures the vector as it is
    fills_gaps: bool = False  # whether an entry of exactly 0 is a gap, which was given the mean

    def shortened(self, vectors: Floats) -> Floats:
        """(n, w) vectors, with each that is too long scaled down to the limit."""
        if self.fills_gaps and self.whitening is not None:
            vectors = _filled(vectors, self.whitening @ self.whitening.T)
        kept = self.influence / np.maximum(self.influences(vectors), self.influence)
        result: Floats = vectors * np.sqrt(kept)[:, None]
        return result

    def influences(self, vectors: Floats) -> Floats:
        """(n,) how many average cells each of (n, w) vectors counts for."""
        measured = vectors if self.whitening is None else vectors @ self.whitening
        result: Floats = np.einsum("ij,ij->i", measured, measured) / vectors.shape[1]
        return result


def _filled(vectors: Floats, precision: Floats) -> Floats:
    """`vectors` with the values in their gaps that make vᵀ·precision·v least.

    Those are the values that the other entries predict. The mean, by contrast, breaks the
    correlations between columns, and so adds volume in the directions that they keep thin.
    """
    gaps = vectors == 0
    rows = np.flatnonzero(gaps.any(axis=1))
    if not len(rows):
        return vectors
    vectors, counts = vectors.copy(), gaps[rows].sum(axis=1)
    for count in np.unique(counts).tolist():
        alike = rows[counts == count]
        for some in strides(len(alike), count * max(count, vectors.shape[1])):
            chosen = alike[some]
            places = np.nonzero(gaps[chosen])[1].reshape(-1, count)
            pull = np.take_along_axis(vectors[chosen] @ precision, places, axis=1)
            among = precision[places[:, :, None], places[:, None, :]]
            vectors[chosen[:, None], places] = -np.linalg.solve(among, pull[..., None])[..., 0]
    return vectors


SHAPE_BOUND = Bound(SHAPE_INFLUENCE)


def block_bound(terms: Terms, whitening: Floats | None) -> Bound | None:
    """Step 3's bound, or None if the terms set none."""
    if not terms.max_influence:
        return None
    return Bound(terms.max_influence, whitening, fills_gaps(terms))


def fills_gaps(terms: Terms) -> bool:
    """Whether step 3 gives a gap the value that its row predicts."""
    is_bounded = bool(terms.max_influence) and not terms.epsilon  # a private study fills none
    return is_bounded and terms.missing == "mean"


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
