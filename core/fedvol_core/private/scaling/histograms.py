"""Histograms between edges that the coordinator chooses, as integers.

A row adds UNIT to one bin of each column that is asked about, and a weight to a count of rows. A
missing value has a bin of its own. The entries of an embedding share one histogram, and one UNIT.
"""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from fedvol_core.arrays import Floats, Ints, totals
from fedvol_core.private.questions import Sums, split
from fedvol_core.private.scaling.moments import UNIT
from fedvol_core.protocol.wire import require
from fedvol_core.terms import Terms

MOST_EDGES = 80  # for one column


@dataclass(frozen=True)
class Histogram:
    """One column of all the tables together. Every count has noise of the deviation `error`."""

    edges: Floats  # (k,)
    counts: Floats  # (k + 1,) from below the first edge to above the last
    gaps: float
    error: float


@dataclass(frozen=True)
class HistogramSums(Sums):
    terms: Terms
    edges: dict[int, Floats]  # by the column's place in the terms
    counts_copies: bool

    @classmethod
    def read(cls, terms: Terms, figures: Floats, counts_copies: bool) -> Self:
        """For the figures that `figures_of` gives."""
        sizes = figures[: len(terms.read_columns)]
        require(
            len(sizes) == len(terms.read_columns)
            and sizes.any()
            and np.isin(sizes, np.arange(MOST_EDGES + 1)).all(),
            f"A histogram must have from 1 to {MOST_EDGES} edges.",
        )
        _, *edges = split(figures, len(sizes), *sizes.astype(int))
        require(all((e[1:] > e[:-1]).all() for e in edges), "A histogram's edges must rise.")
        return cls(terms, {place: e for place, e in enumerate(edges) if len(e)}, counts_copies)

    @staticmethod
    def figures_of(terms: Terms, edges: dict[int, Floats]) -> Floats:
        """How many edges each column has, and then all of them."""
        every = [edges.get(place, np.empty(0)) for place in range(len(terms.read_columns))]
        return np.concatenate([[len(one) for one in every], *every])

    @property
    def row_weight(self) -> int:
        """The count of rows takes a tenth of the budget."""
        return math.isqrt(len(self.edges) * UNIT**2 // 9)

    @property
    def size(self) -> int:
        return 1 + sum(len(edges) + 2 for edges in self.edges.values())

    @property
    def sensitivity(self) -> float:
        return math.sqrt(self.row_weight**2 + len(self.edges) * UNIT**2)

    def of(self, rows: Floats, counts: Ints) -> Ints:
        sums = self._of_values(rows, None)
        if self.counts_copies and (copied := counts > 1).any():  # weights make it far slower
            sums += self._of_values(rows[copied], counts[copied].astype(np.int64) - 1)
        return sums

    def _of_values(self, rows: Floats, weights: Ints | None) -> Ints:
        total = len(rows) if weights is None else int(weights.sum())
        sums = [np.array([self.row_weight * total])]
        features = rows.T.copy()  # in one pass, since each would touch every row
        for place, edges in self.edges.items():
            values = features[self.terms.placed_columns[place][1]]
            each = None if weights is None else np.tile(weights, len(values))
            sums.append(UNIT // len(values) * _binned(values.ravel(), edges, each))
        return np.concatenate(sums)

    def pooled(self, sums: Floats, noise: float) -> tuple[float, float, dict[int, Histogram]]:
        """For M tables' (M, size) sums: their rows, that count's error, and the histograms."""
        total = sums.sum(axis=0)
        noise = max(noise * math.sqrt(len(sums)), UNIT / 10)  # a rehearsal may have none
        rows, *columns = split(total, 1, *(len(edges) + 2 for edges in self.edges.values()))
        histograms = {}
        for (place, edges), counts in zip(self.edges.items(), columns, strict=True):
            unit = UNIT - UNIT % self.terms.read_columns[place].width
            histograms[place] = Histogram(
                edges, counts[:-1] / unit, counts[-1] / unit, noise / unit
            )
        return rows[0] / self.row_weight, noise / self.row_weight, histograms


def _binned(values: Floats, edges: Floats, weights: Ints | None) -> Ints:
    """(k + 2,) the counts of a `Histogram`, and then its gaps. It may reorder the (n,) values."""
    limits = np.concatenate([edges, [np.nan]])  # NumPy sorts NaN after every number
    if weights is not None:
        return totals(limits.searchsorted(values, side="right"), weights, len(limits) + 1)
    values.sort()
    ends: Ints = np.concatenate([[0], values.searchsorted(limits), [len(values)]])
    return ends[1:] - ends[:-1]
