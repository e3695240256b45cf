"""Regression: v(S) = max(0, R²), over all providers' cells, of a ridge fit to the cells of S.

A cell's vector is [1, z, y], with its mean target y. Valuing data by the score of a model fitted to
it follows Ghorbani and Zou, "Data Shapley: Equitable Valuation of Data for Machine Learning" (ICML
2019).
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from fedvol_core.arrays import Floats
from fedvol_core.errors import InputError, quoted
from fedvol_core.notes import Note
from fedvol_core.utilities import packed
from fedvol_core.utilities.base import Utility
from fedvol_core.utilities.directions import COLLINEAR
from fedvol_core.utilities.features import Features
from fedvol_core.utilities.measure import Measure, Sums
from fedvol_core.utilities.volume import Volumes

if TYPE_CHECKING:
    from fedvol_core.trusted.ledger import Ledger

LEAST_R_SQUARED = 1e-9


class Regression(Utility):
    """Pays for how well a model fitted to a coalition predicts all tables, its own too."""

    name = "regression"
    fits = True

    def measure(self, ledger: Ledger, grand: Floats) -> Measure:
        return Fits(self.features, ledger, grand)


class Fits(Volumes):
    """Fits in coordinates [1, u, y] where, over all cells, [1, u] is orthonormal and so is [1, y].

    A fit with coefficients β then has R² = |β*|² - |β - β*|², where β* is the least-squares fit
    to all cells. The same matrices give both volumes.
    """

    names = (*Volumes.names, Regression.name)
    factorisations = 3.0  # the volume's, and a larger one that is also solved

    def __init__(self, features: Features, ledger: Ledger, grand: Floats) -> None:
        super().__init__(features, ledger, grand)
        terms, whitening = ledger.terms, self.directions.whitening
        name, cells = quoted(terms.target_name), grand[0, 0]
        centring = np.eye(len(grand))
        centring[0] -= grand[0] / cells
        slopes, target = centring @ whitening, centring[:, -1]
        spreads, directions = np.linalg.eigh(slopes.T @ grand @ slopes)
        kept = spreads > COLLINEAR
        spread = target @ grand @ target
        if spread <= 1e-12 * cells:
            raise InputError(
                f"The target {name} has the same mean in every cell, so there "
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
                f"The columns predict nothing of the target {name}, even with "
                'all providers together. Name other columns, or use utility = "volume".'
            )

    def summands(self, grams: Floats, whitened: Floats) -> Floats:
        return np.concatenate([whitened, packed.pack(self.basis.T @ grams @ self.basis)])

    def log_values(self, sums: Sums) -> Floats:
        logs, filled = super().log_values(sums), sums.cells > 0.5
        if filled.any():
            fits = self._r_squared(sums.summands[packed.entries(self.dimension) :, filled])
            with np.errstate(divide="ignore"):
                logs[-1, filled] = np.log(fits)
        return logs

    def misfit(self, alone: Floats) -> float:
        return float(np.abs(1 - alone[-1]).mean() / self.best_r_squared)

    def share_warnings(self, shares: dict[str, Floats]) -> list[Note]:
        """Nobody is paid by either volume, so it does not matter if the two disagree."""
        return [Note("regression-scores-itself")]

    def _r_squared(self, grams: Floats) -> Floats:
        """(K,) for packed Gram matrices in `basis`, none of them empty. Floored at 0."""
        penalised = grams.copy()
        penalised[packed.diagonal(self.side)[1:]] += self._penalty
        miss = packed.solve_last(penalised, self.side) - self._best[:, None]
        result: Floats = np.maximum(self.best_r_squared - (miss * miss).sum(axis=0), 0.0)
        return result
