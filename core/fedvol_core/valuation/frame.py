"""The directions in which tables are valued, found from the grand coalition's Gram matrix."""

import dataclasses
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from fedvol_core.arrays import Floats, Ints
from fedvol_core.cells.ledger import Ledger
from fedvol_core.cells.scale import Scale
from fedvol_core.errors import InputError

# Eigenvalues of the grand coalition's Gram matrix, relative to the largest.
COLLINEAR = 1e-6
NEARLY_COLLINEAR = 1e-3


@dataclass(frozen=True)
class Frame:
    """The eigen-directions of the features that vary, largest first."""

    features: Ints  # (n,) indices into `Terms.features`
    eigenvalues: Floats  # (n,)
    directions: Floats  # (n, n) one per column
    whitening: Floats  # (w, r) from a block's coordinates to those where the grand matrix is I

    @property
    def dimension(self) -> int:
        return int(self.whitening.shape[1])

    def rank(self, ratio: float) -> int:
        """How many eigenvalues exceed `ratio` times the largest."""
        return int((self.eigenvalues > ratio * self.eigenvalues[0]).sum())


def frame_of(ledger: Ledger, grand: Floats) -> Frame:
    """The frame for `grand`, the (w, w) Gram matrix of all cells, each counted once."""
    terms = ledger.terms
    features = np.flatnonzero(ledger.scale.deviation[: terms.grid_width] > 0)
    rows = features + bool(terms.target)
    if not grand[rows, rows].any():
        raise InputError(
            "There is nothing to value: every column is constant across all providers. "
            "Name columns that vary."
        )
    ascending, vectors = np.linalg.eigh(grand[np.ix_(rows, rows)])
    eigenvalues, directions = ascending[::-1], vectors[:, ::-1]
    rank = int((eigenvalues > COLLINEAR * eigenvalues[0]).sum())
    kept = min(rank, terms.components or rank)
    whitening = np.zeros((len(grand), kept))
    whitening[rows] = directions[:, :kept] / np.sqrt(eigenvalues[:kept])
    return Frame(features, eigenvalues, directions, whitening)


def without_features(ledger: Ledger, indices: Iterable[int]) -> Ledger:
    """`ledger` with these of `Terms.features` treated as constant. Cells stay as they were."""
    left_out = np.array(list(indices), dtype=np.int64)
    width = ledger.terms.grid_width
    if ((left_out < 0) | (left_out >= width)).any():
        raise InputError(f"Only features 0 to {width - 1} can be left out, and never the target.")
    deviation, gram = ledger.scale.deviation.copy(), ledger.blocks.gram.copy()
    deviation[left_out] = 0.0
    rows = left_out + bool(ledger.terms.target)
    gram[:, rows, :] = gram[:, :, rows] = 0.0
    return dataclasses.replace(
        ledger,
        scale=Scale(ledger.scale.mean, deviation),
        blocks=dataclasses.replace(ledger.blocks, gram=gram),
    )
