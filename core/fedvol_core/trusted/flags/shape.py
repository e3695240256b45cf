"""The flag for value that rests on a few rows, or on noise.

How far two honest samples differ depends on the tails of the data, which no moment reveals. So a
provider's distance from its peers is measured against the peers' distances from one another.
"""

import math
from itertools import combinations

import numpy as np

from fedvol_core.arrays import Bools, Floats, Ints
from fedvol_core.games.flagging import roughly
from fedvol_core.trusted.flags.overview import Flags, Overview

RIDGE = 1e-3  # keeps collinear and locally constant columns comparable

# The constants from here to MORE_GROUND are tuned.
LONE_PEER_NOISE = 3.0  # in Gaussian errors, assumed where there is no pair of peers to measure
DEAR_CELLS = 1.65  # standard errors
# Without bounds an honest sample may hold a wild row that no peer's does; a planted one is wilder.
DEAR_UNBOUNDED_CELLS = 2.7
SMALLEST_PREMIUM = 1.1  # the ratio of value per cell
# Merging and cells thin a crowded table's core, which widens what is left: this much, in the
# logarithm of value per cell, per logarithm of the ratio of rows per cell.
CROWDING_BIAS = 0.4
# The peers' noise n, in Gaussian errors, is widened by min(n, HEAVIEST_TAILS) ** TAIL_POWER: the
# heavier the tails, the more often one sample strays much further than the rest.
HEAVIEST_TAILS, TAIL_POWER = 2, 0.6
# Few pairs or few columns measure that noise poorly. With m measurements it is widened by a
# further 1 + POOR_MEASURE / m ** MEASURE_POWER.
POOR_MEASURE, MEASURE_POWER = 2, 0.75
# With fewer columns than this, the mean log ratio is noisier than the distance suggests.
STEADY_COLUMNS = 5
MORE_GROUND = 1.15  # cells on the coarsest grid, over the peers', that explain a premium
FEWEST_CELLS, CELLS_PER_COLUMN = 30, 2  # for a table to have a shape
TINY = 10  # the typical provider's distinct rows, over a tiny one's


class Shapes:
    """One (k, k) matrix per provider, each compared with the mean of its peers'."""

    def __init__(self, matrices: Floats, cells: Ints, panel: Ints) -> None:
        self.matrices = matrices + RIDGE * np.eye(matrices.shape[1])
        self.cells, self.panel = cells, panel
        self.freedom = matrices.shape[1] * (matrices.shape[1] + 1)
        self.pair_noise = {
            (a, b): self.distance(_log_ratios(self.matrices[a], self.matrices[b]))
            / math.sqrt(1 / cells[a] + 1 / cells[b])
            for a, b in combinations(panel.tolist(), 2)
        }

    def distance(self, log_ratios: Floats) -> float:
        """Between Gaussian samples of n and m rows this is about √(1/n + 1/m)."""
        return math.sqrt((log_ratios**2).sum() / self.freedom)

    def compare(self, provider: int) -> tuple[Floats, float]:
        """The log ratios of variance to the peers' matrix, and the error of `distance`."""
        peers = self.panel[self.panel != provider]
        usual = self.matrices[peers].mean(axis=0)
        noises = [noise for pair, noise in self.pair_noise.items() if provider not in pair]
        noise = max(float(np.median(noises)), 1.0) if noises else LONE_PEER_NOISE
        noise *= min(noise, HEAVIEST_TAILS) ** TAIL_POWER
        noise *= 1 + POOR_MEASURE / (self.freedom * max(len(peers) - 1, 1)) ** MEASURE_POWER
        error = math.sqrt(1 / self.cells[provider] + np.mean(1 / self.cells[peers]) / len(peers))
        return _log_ratios(self.matrices[provider], usual), noise * error


def _log_ratios(own: Floats, other: Floats) -> Floats:
    """Logarithms of the eigenvalues of `own` relative to `other`."""
    spectrum, axes = np.linalg.eigh(other)
    whitening = axes / np.sqrt(np.maximum(spectrum, RIDGE))
    return np.log(np.maximum(np.linalg.eigvalsh(whitening.T @ own @ whitening), 1e-12))


def shape_flags(overview: Overview, shares: Floats, displaced: Bools) -> Flags:
    """`displaced` marks the providers whose means are far from the others'."""
    width = len(overview.shape_features)
    fewest = max(FEWEST_CELLS, CELLS_PER_COLUMN * width)
    comparable = (overview.cells >= fewest) & ~displaced & (width > 0)
    premiums: dict[int, float] = {}
    if len(panel := overview.panel(comparable)) > 1:
        providers = np.flatnonzero(comparable).tolist()
        # An outlier shrinks everyone else's standardised values, so take the units from the panel.
        squares = np.median(np.einsum("mii->mi", overview.products[panel]), axis=0)
        unit = np.sqrt(np.maximum(squares, 1e-24))
        products = overview.products / np.outer(unit, unit)
        shapes = Shapes(products, overview.cells, panel)
        premiums = {p: ratio for p in providers if (ratio := _premium(overview, shapes, p))}

    typical_rows, typical_share = np.median(overview.distinct), np.median(shares)
    for provider, share in enumerate(shares.tolist()):
        rows = int(overview.distinct[provider])
        if provider in premiums:
            facts = {"distinct_rows": rows, "ratio": roughly(premiums[provider])}
        elif TINY * rows < typical_rows and share > typical_share > 0:
            facts = {"distinct_rows": rows}
        else:
            continue
        yield provider, overview.comparison("value-in-few-rows", **facts)


def _premium(overview: Overview, shapes: Shapes, provider: int) -> float | None:
    """Its per-dimension value per cell over the peers', if high without more ground covered."""
    log_ratios, error = shapes.compare(provider)
    error *= max(1, math.sqrt(STEADY_COLUMNS / len(log_ratios)))
    errors = DEAR_CELLS if overview.bounded else DEAR_UNBOUNDED_CELLS
    least = max(math.log(SMALLEST_PREMIUM), errors * error)
    peers, crowding = shapes.panel[shapes.panel != provider], overview.crowding
    bias = CROWDING_BIAS * max(crowding[provider] - crowding[peers].mean(), 0)
    if log_ratios.mean() < least + bias:
        return None
    profiles = overview.ledger.profiles
    ground = np.array(
        [(overview.cells[i], *profiles[i].coarse_cells)[-1] for i in (provider, *peers)]
    )
    larger = np.maximum(overview.distinct[provider] / overview.distinct[peers], 1)
    if ground[0] > MORE_GROUND * np.median(ground[1:] * larger):
        return None
    return math.exp(log_ratios.mean())
