"""The directions in which tables are valued, found from the grand coalition's Gram matrix."""

from dataclasses import dataclass

import numpy as np

from fedvol_core.arrays import Floats, Ints
from fedvol_core.errors import InputError

# Eigenvalues of the grand coalition's Gram matrix, relative to the largest.
COLLINEAR = 1e-6
NEARLY_COLLINEAR = 1e-3

ALL_CONSTANT = (
    "There is nothing to value: every column is constant across all providers. "
    "Name columns that vary."
)


@dataclass(frozen=True)
class Directions:
    """The eigen-directions of some entries of a cell's vector, largest first."""

    places: Ints  # (n,) of those entries in the vector
    eigenvalues: Floats  # (n,)
    vectors: Floats  # (n, n) one per column
    whitening: Floats  # (w, r) from a block's coordinates to those where the grand matrix is I

    def rank(self, ratio: float) -> int:
        """How many eigenvalues exceed `ratio` times the largest."""
        return int((self.eigenvalues > ratio * self.eigenvalues[0]).sum())


def directions_of(grand: Floats, places: Ints, most: int | None) -> Directions:
    """At most `most` directions of the (w, w) Gram matrix of all cells, each counted once."""
    if not grand[places, places].any():
        raise InputError(ALL_CONSTANT)
    ascending, vectors = np.linalg.eigh(grand[np.ix_(places, places)])
    eigenvalues, vectors = ascending[::-1], vectors[:, ::-1]
    rank = int((eigenvalues > COLLINEAR * eigenvalues[0]).sum())
    kept = min(rank, most or rank)
    whitening = np.zeros((len(grand), kept))
    whitening[places] = vectors[:, :kept] / np.sqrt(eigenvalues[:kept])
    return Directions(places, eigenvalues, vectors, whitening)
