"""The regression utility: the R², over all providers' cells, of a coalition's ridge fit."""

import numpy as np

from fedvol_core.arrays import Floats
from fedvol_core.errors import InputError, quoted
from fedvol_core.terms import Terms
from fedvol_core.valuation import packed
from fedvol_core.valuation.frame import COLLINEAR

LEAST_R_SQUARED = 1e-9


class Regression:
    """Fits in coordinates [1, u, y] where, over all cells, [1, u] is orthonormal and so is [1, y].

    A fit with coefficients β then has R² = |β*|² - |β - β*|², where β* is the least-squares fit
    to all cells.
    """

    def __init__(self, terms: Terms, grand: Floats, whitening: Floats) -> None:
        """`grand` is the (w, w) Gram matrix of [1, z, y]; `whitening` is the frame's."""
        assert terms.target is not None
        cells = grand[0, 0]
        centring = np.eye(len(grand))
        centring[0] -= grand[0] / cells
        slopes, target = centring @ whitening, centring[:, -1]
        spreads, directions = np.linalg.eigh(slopes.T @ grand @ slopes)
        kept = spreads > COLLINEAR
        spread = target @ grand @ target
        if spread <= 1e-12 * cells:
            raise InputError(
                f"The target {quoted(terms.target.name)} has the same mean in every cell, so there "
                "is nothing to predict. Name a target that varies."
            )
        self.basis: Floats = np.column_stack(
            [
                np.eye(len(grand))[0] / np.sqrt(cells),
                slopes @ directions[:, kept] / np.sqrt(spreads[kept]),
                target / np.sqrt(spread),
            ]
        )
        self.side: int = self.basis.shape[1]
        self._best = self.basis[:, :-1].T @ grand @ self.basis[:, -1]
        self.best_r_squared = float(self._best @ self._best)
        # One average cell's worth keeps every fit defined, and fades as a coalition grows.
        self._penalty = 1 / cells + terms.ridge
        if self.best_r_squared <= LEAST_R_SQUARED:
            raise InputError(
                f"The columns predict nothing of the target {quoted(terms.target.name)}, even with "
                'all providers together. Name other columns, or use utility = "volume".'
            )

    def r_squared(self, grams: Floats) -> Floats:
        """(K,) for packed Gram matrices in `basis`, none of them empty. Floored at 0."""
        penalised = grams.copy()
        penalised[packed.diagonal(self.side)[1:]] += self._penalty
        miss = packed.solve_last(penalised, self.side) - self._best[:, None]
        result: Floats = np.maximum(self.best_r_squared - (miss * miss).sum(axis=0), 0.0)
        return result
