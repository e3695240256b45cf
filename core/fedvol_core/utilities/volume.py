"""Robust volume: v(S) = √det(G_S) · Π ρ, over the cells that the providers in S occupy.

G_S is the sum of μμᵀ over those cells' means μ, and ρ = 1 + α + … + α^φ for a cell with φ rows.
From Xu, Wu, Foo and Low, "Validation Free and Replication Robust Volume-based Data Valuation"
(NeurIPS 2021). Per dimension, a coalition is worth v(S)^(2/r) in r directions, which grows in step
with the number of cells.

A determinant is 0 if one direction is empty, and pays without limit for owning a direction. So a
`floor` replaces the whitened G_S by G_S + floor · trace(G_S) / r · I. That is linear in G_S, and is
applied once to each matrix before any are added up.
"""

import numpy as np

from fedvol_core.arrays import Bools, Floats
from fedvol_core.terms import Terms
from fedvol_core.utilities import packed
from fedvol_core.utilities.base import Utility
from fedvol_core.utilities.directions import directions_of
from fedvol_core.utilities.scale import Scale

# A coalition whose least whitened eigenvalue is no more than this spans too few directions.
SINGULAR = 1e-9


class Volume(Utility):
    """The paper's robust volume."""

    name = "volume"
    rewards_splitting = True

    def growth(self, dimension: int) -> float:
        return dimension / 2


class PerDimension(Utility):
    name = "per-dimension"


class Volumes:
    """Both utilities for one study, since they come from one determinant."""

    names = (Volume.name, PerDimension.name)

    def __init__(
        self, terms: Terms, scale: Scale, grand: Floats, whitening: Floats | None = None
    ) -> None:
        """`grand` is the (w, w) Gram matrix of all cells, each counted once.

        The floor is level under the `whitening` that bounded the cells, or else under `grand`'s.
        """
        self.paid, self._ridge = self.names.index(terms.utility), terms.ridge
        self.directions = directions_of(grand, np.flatnonzero(scale.deviation), terms.components)
        basis, self._floor = self.directions.whitening, terms.floor
        self.dimension: int = basis.shape[1]
        level = np.ones(self.dimension)
        if terms.floor and whitening is not None:
            lengths, axes = np.linalg.svd(np.linalg.solve(whitening, basis), False)[1:]
            level, basis = lengths**2, basis @ axes.T
        # In this basis `grand` is the identity and the floor is diagonal, and so is their sum.
        raised = 1 + terms.floor * level * np.mean(1 / level)
        self._basis, self._level = basis / np.sqrt(raised), (level / raised)[:, None]
        # The logarithm of the volume that whitening makes 1.
        spreads = self.directions.eigenvalues[: self.dimension]
        self.log_unit = float(np.log(spreads * raised).sum() / 2)

    def whitened(self, grams: Floats) -> Floats:
        """(B, w, w) matrices with their floors, packed, where the grand one is the identity."""
        white, diagonal = packed.pack_in(self._basis, grams), packed.diagonal(self.dimension)
        white[diagonal] += self._floor * self._level * (white[diagonal] / self._level).mean(axis=0)
        return white

    def log_values(self, grams: Floats, log_rho: Floats, filled: Bools, spanning: Bools) -> Floats:
        """(2, K) for coalitions' `whitened` matrices; minus infinity for 0.

        `filled` marks the coalitions with any cell, and `spanning` some that are sure to span every
        direction, which saves looking.
        """
        side = self.dimension
        if self._ridge:
            grams = grams / (1 + self._ridge)
            grams[packed.diagonal(side)] += self._ridge / (1 + self._ridge)
        worthy, doubtful = filled.copy(), filled & ~spanning
        if self._ridge <= 2 * SINGULAR and doubtful.any():
            worthy[doubtful] = packed.exceeds(grams[:, doubtful], side, SINGULAR)
        logs = np.full((2, len(filled)), -np.inf)
        if worthy.all():
            logs[0] = packed.half_log_det(grams, side)
        elif worthy.any():
            logs[0, worthy] = packed.half_log_det(grams[:, worthy], side)
        logs[0] += log_rho
        logs[1] = logs[0] * (2 / side)
        return logs
