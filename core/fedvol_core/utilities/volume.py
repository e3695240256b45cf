"""Robust volume: v(S) = √det(G_S) · Π ρ, over the cells that the providers in S occupy.

G_S is the sum of μμᵀ over those cells' means μ, and ρ = 1 + α + … + α^φ for a cell with φ rows.
From Xu, Wu, Foo and Low, "Validation Free and Replication Robust Volume-based Data Valuation"
(NeurIPS 2021). Per dimension, a coalition is worth v(S)^(2/r) in r directions, which grows in step
with the number of cells.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from fedvol_core.arrays import Floats
from fedvol_core.notes import Note
from fedvol_core.utilities import packed
from fedvol_core.utilities.base import Utility
from fedvol_core.utilities.directions import COLLINEAR, NEARLY_COLLINEAR
from fedvol_core.utilities.features import Features
from fedvol_core.utilities.measure import SINGULAR, Measure, Sums

if TYPE_CHECKING:
    from fedvol_core.trusted.ledger import Ledger

# The difference in a share that is worth a warning. It is a judgement, not a measurement.
UTILITY_GAP = 0.05
# A feature takes a real part in some directions if it has this much of the largest one's weight.
INVOLVED = 0.05


class Volume(Utility):
    """The paper's robust volume."""

    name = "volume"
    rewards_splitting = True

    def measure(self, ledger: Ledger, grand: Floats) -> Measure:
        return Volumes(self.features, ledger, grand)

    def growth(self, dimension: int) -> float:
        return dimension / 2


class PerDimension(Utility):
    name = "per-dimension"

    def measure(self, ledger: Ledger, grand: Floats) -> Measure:
        return Volumes(self.features, ledger, grand)


class Volumes(Measure):
    """Both come from one determinant."""

    names: tuple[str, ...] = (Volume.name, PerDimension.name)

    def __init__(self, features: Features, ledger: Ledger, grand: Floats) -> None:
        super().__init__(features, ledger, grand)
        self._ridge = ledger.terms.ridge
        self.log_volume = float(np.log(self.directions.eigenvalues[: self.dimension]).sum() / 2)

    def log_values(self, sums: Sums) -> Floats:
        side, filled = self.dimension, sums.cells > 0.5
        grams = sums.summands[: packed.entries(side)]
        if self._ridge:
            grams = grams / (1 + self._ridge)
            grams[packed.diagonal(side)] += self._ridge / (1 + self._ridge)
        worthy = filled.copy()
        doubtful = filled & (sums.regular == 0)
        if self._ridge <= 2 * SINGULAR and doubtful.any():
            worthy[doubtful] = packed.exceeds(grams[:, doubtful], side, SINGULAR)
        logs = np.full((len(self.names), len(filled)), -np.inf)
        if worthy.all():
            logs[0] = packed.half_log_det(grams, side)
        elif worthy.any():
            logs[0, worthy] = packed.half_log_det(grams[:, worthy], side)
        logs[0] += sums.log_rho
        logs[1] = logs[0] * (2 / side)
        return logs

    def thick_dimension(self) -> int:
        return min(self.directions.rank(NEARLY_COLLINEAR), self.dimension)

    def thin_warnings(self, ledger: Ledger, move: float) -> list[Note]:
        thick = self.thick_dimension()
        names = self._involved(ledger, self.directions.vectors[:, thick : self.dimension])
        facts = {"columns": names, "move": move, "components": thick}
        return [Note("nearly-collinear-columns", facts)]

    def column_warnings(self, ledger: Ledger) -> list[Note]:
        """Constant columns, collinear columns and a fixed α that is too large."""
        warnings, alpha = super().column_warnings(ledger), ledger.terms.alpha
        rank = self.directions.rank(COLLINEAR)
        if rank < len(self.varying) and rank == self.dimension:
            names = self._involved(ledger, self.directions.vectors[:, rank:])
            facts = {"columns": names, "dimension": rank, "features": len(self.varying)}
            warnings.append(Note("collinear-columns", facts))
        if alpha and alpha * int(ledger.overlap.set_cells.sum()) > 1:
            warnings.append(Note("alpha-too-large", {"alpha": alpha}))
        return warnings

    def share_warnings(self, shares: dict[str, Floats]) -> list[Note]:
        if np.abs(shares[Volume.name] - shares[PerDimension.name]).max() > UTILITY_GAP:
            return [Note("utilities-disagree", {"gap": UTILITY_GAP})]
        return []

    def flags(self, ledger: Ledger, provider: int, log_alone: Floats) -> list[Note]:
        if log_alone[0] == -np.inf:
            return [self._worth_zero(ledger, provider)]
        if not self._ridge and (columns := self._unvaried(ledger, provider)):
            return [Note("constant-alone", {"columns": columns})]
        return []

    def _worth_zero(self, ledger: Ledger, provider: int) -> Note:
        directions, side = self.directions, self.dimension
        gram = ledger.blocks.gram[ledger.blocks.owner == provider].sum(axis=0)
        eigenvalues, vectors = np.linalg.eigh(directions.whitening.T @ gram @ directions.whitening)
        missing = max(1, int((eigenvalues <= SINGULAR).sum()))
        flat = directions.whitening[directions.places] @ vectors[:, :missing]
        facts = {
            "columns": self._involved(ledger, np.linalg.qr(flat)[0]),
            "dimensions_spanned": side - missing,
            "dimension": side,
            "too_few_cells": ledger.accounts[provider].cells < side,
        }
        return Note("worth-zero-alone", facts)

    def _unvaried(self, ledger: Ledger, provider: int) -> list[str]:
        """The features that vary in the study but not in this provider's table."""
        moments, features = ledger.accounts[provider].moments, self.varying
        spread = np.sqrt(moments.squares[features] / np.maximum(moments.count[features], 1))
        flat = spread <= SINGULAR * ledger.scale.deviation[features]
        return [ledger.terms.features[index] for index in features[flat]]

    def _involved(self, ledger: Ledger, directions: Floats) -> list[str]:
        """The features that take a real part in the span of orthonormal (n, k) directions."""
        weight = np.linalg.norm(directions, axis=1)
        involved = self.varying[weight >= INVOLVED * weight.max()]
        return [ledger.terms.features[index] for index in involved]
