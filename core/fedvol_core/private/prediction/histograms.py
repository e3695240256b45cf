"""What the histograms say of each table: its size, its means, and how each column spreads."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from fedvol_core.arrays import Floats
from fedvol_core.private.prediction.matrices import joined, power
from fedvol_core.private.prediction.sums import BIN, EDGES, Histograms
from fedvol_core.utilities import Features

EMPTY = 2.0  # deviations of the noise, under which a bin may be empty
# A variance that is added before a column's own spread is divided out of the pooled covariance.
STEADYING = 0.003


@dataclass(frozen=True)
class Margins:
    """Of M tables' k features and targets, the constant aside."""

    means: Floats  # (M, k)
    within: Floats  # (M, k, k) covariances of two features of one column, and 0 elsewhere
    same_column: Floats  # (k, k) ones and zeros

    @classmethod
    def of(
        cls, layout: Histograms, features: Features, sums: Floats, noise: float, rows: Floats
    ) -> Self:
        """For (M, size) sums of tables with so many rows. A feature with no bins is standard."""
        width = features.width - 1
        means, same_column = np.zeros((len(sums), width)), np.eye(width)
        within = np.repeat(same_column[None], len(sums), axis=0)
        for column, own, bins in layout.columns:
            z = np.zeros((bins.stop - bins.start, len(features.inputs)))
            if column.has_levels:
                levels = np.eye(len(z))[:, 1:]
                z[:, own] = (levels - layout.scale.mean[own]) / layout.scale.deviation[own]
            else:
                z[:, own.start] = (EDGES[1:] + EDGES[:-1]) / 2
            places = features.made_from(np.arange(own.start, own.stop))
            values, block = features.vectors(z)[:, places], slice(places[0] - 1, places[-1])
            parts = _parts(sums[:, bins] / BIN, noise / BIN, rows)
            means[:, block] = parts @ values
            centred = values - means[:, None, block]
            within[:, block, block] = centred.mT * parts[:, None, :] @ centred
            same_column[block, block] = 1.0
        return cls(means, within, same_column)

    def pooled(self, rows: Floats) -> Floats:
        """The Gram matrix of all tables, if no two columns went together within a table."""
        found: Floats = joined(rows, self.means, self.within).sum(axis=0)
        return found

    def guesses(self, rows: Floats, covariance: Floats) -> Floats:
        """(M, p, p) Gram matrices of the inputs, if columns went together as in `covariance`."""
        inputs = slice(len(covariance))
        steadying = STEADYING * np.eye(len(covariance))
        pooled = power(covariance * self.same_column[inputs, inputs] + steadying, -0.5)
        stretch = power(self.within[:, inputs, inputs], 0.5) @ pooled
        return joined(rows, self.means[:, inputs], stretch @ (covariance + steadying) @ stretch.mT)


def _parts(counts: Floats, noise: float, rows: Floats) -> Floats:
    """(M, B) the part of each table in each bin, for noisy counts.

    A table moves towards the pooled one by as much of their difference as noise explains.
    """
    bins = counts.shape[1]
    counts = counts + (rows - counts.sum(axis=1))[:, None] / bins
    pooled = np.maximum(counts.sum(axis=0), noise * len(counts) ** 0.5 / 3)
    expected = rows[:, None] * pooled / pooled.sum()
    apart = np.square(counts - expected).sum(axis=1, keepdims=True)
    kept = np.maximum(1 - noise**2 * (bins - 1) / np.maximum(apart, 1e-9), 0)
    found = expected + kept * (counts - expected)
    found[found < np.minimum(EMPTY * noise * kept, expected / 2)] = 0.0
    parts: Floats = found / found.sum(axis=1, keepdims=True)
    return parts
