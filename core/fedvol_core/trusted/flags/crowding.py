"""Flags from how a provider's rows fall into cells: copies, near-copies and scattered rows."""

import math

import numpy as np

from fedvol_core.arrays import Floats, Ints, evenly
from fedvol_core.games.flagging import roughly
from fedvol_core.notes import Note
from fedvol_core.trusted.flags.overview import FEWEST_CELLS, Flags, Overview
from fedvol_core.trusted.ledger import COARSE_GRIDS, Overlap

PANEL = 8  # peers that stand for all the others
SURPLUS = 1.2  # the part of its rows that a small table keeps, over that of the largest

# Noisy copies show in one of two ways. All five thresholds are tuned. Where they fall into their
# originals' cells, a table has at least CROWDED times the peers' distinct rows per cell, under
# FEW_LONE times their fraction of one-row cells, and FEWER_CELLS fewer cells (in the logarithm)
# for as many rows.
CROWDED, FEW_LONE, FEWER_CELLS = 1.5, 0.6, 0.05
# Otherwise a row has CLUMPED times the expected neighbours on some grid, and FEWEST_NEIGHBOURS.
CLUMPED, FEWEST_NEIGHBOURS = 2.5, 0.2
# Rows added to a peer's table, which errs towards expecting neighbours: no event in a sample
# bounds their mean at 3 with 95% confidence.
UNSEEN_NEIGHBOURS = 3

SCATTERED = 1.08  # cells, over a peer's for as many rows; tuned
CHANCE = 2.2  # standard errors; tuned
# Thinning a merged table leaves a few more cells than merging a thinned one: this much, in the
# logarithm, per logarithm of the ratio of sizes. Tuned.
MERGING_BIAS = 0.06
# Added to the variance of a count of cells, so that a table with no lone rows has some. Tuned.
LEAST_VARIANCE = 4
# The variance of the median of n normal values is up to π/2 times that of their mean, and about
# this many times for the few peers of a panel.
MEDIAN_VARIANCE = 1.4
# A scattered table differs from every peer by at least this part of the median difference. Tuned.
FROM_EVERY_PEER = 1 / 3


class Occupancy:
    """How many of one provider's cells hold one row, two rows, and so on."""

    def __init__(self, overlap: Overlap, provider: int) -> None:
        own = np.flatnonzero(overlap.pattern_holders == provider)
        own = own[overlap.pattern_rows[own] > 0]
        self.rows, kind = np.unique(overlap.pattern_rows[own], return_inverse=True)
        self.cells = np.bincount(kind, overlap.entry_cells[own])
        self.total = float(self.rows @ self.cells)
        self.lone_fraction = float(self.cells[self.rows == 1].sum() / self.cells.sum())

    def thinned(self, size: float) -> tuple[float, float]:
        """The logarithm of the cells that `size` of its rows would occupy, and its variance."""
        kept = size / self.total
        cells = float(self.cells @ (1 - (1 - kept) ** self.rows))
        lone = float(self.cells @ (self.rows * kept * (1 - kept) ** (self.rows - 1)))
        # Another sample would differ in its lone rows, unless nearly every row is one.
        return math.log(cells), (lone * max(1 - lone / size, 0) + LEAST_VARIANCE) / cells**2


def crowding_flags(overview: Overview) -> Flags:
    for provider in np.flatnonzero(overview.copiers).tolist():
        rows, distinct = int(overview.rows[provider]), int(overview.distinct[provider])
        yield provider, Note("heavy-copying", {"rows": rows, "distinct_rows": distinct})

    occupancy = [Occupancy(overview.ledger.overlap, one) for one in range(overview.size)]
    comparable = overview.cells >= FEWEST_CELLS
    for look in (_near_copies, _scattered):
        by_size = np.argsort(overview.distinct, kind="stable")
        panel = evenly(by_size[(comparable & ~overview.copiers)[by_size]], PANEL)
        for provider in np.flatnonzero(comparable).tolist():
            peers = panel[panel != provider]
            if len(peers) and (flag := look(overview, occupancy, provider, peers)):
                comparable[provider] = False
                yield provider, flag


def small_providers_gain(overview: Overview) -> bool:
    """Whether several tables keep far more of their rows, once merged, than the largest does.

    The parts of one table cannot be told from honest providers of their size, so this is no flag.
    """
    kept, largest = overview.cells / overview.distinct, overview.distinct.argmax()
    is_small = 2 * overview.distinct <= overview.distinct[largest]
    return len(kept[is_small & (kept >= SURPLUS * kept[largest])]) > 1


def _cell_gaps(occupancy: list[Occupancy], provider: int, peers: Ints) -> tuple[Floats, float]:
    """The log ratio of its cells to each peer's for as many rows, and the error of their median."""
    own = occupancy[provider]
    gaps, variances = [], []
    for peer in (occupancy[index] for index in peers):
        size = min(own.total, peer.total)
        (mine, my_variance), (theirs, their_variance) = own.thinned(size), peer.thinned(size)
        gaps.append(mine - theirs)
        variances.append(my_variance + their_variance * min(1, MEDIAN_VARIANCE / len(peers)))
    return np.array(gaps), math.sqrt(np.median(variances))


def _near_copies(
    overview: Overview, occupancy: list[Occupancy], provider: int, peers: Ints
) -> Note | None:
    profiles, distinct = overview.ledger.profiles, int(overview.distinct[provider])
    # Among independent rows, a row's neighbours grow at most in step with the size of the table.
    grids = np.array([(profiles[i].cells, *profiles[i].coarse_cells) for i in (provider, *peers)])
    sizes = overview.rows[peers, None]  # a peer that rounds its values has copies for neighbours
    neighbours, theirs = distinct / grids[0] - 1, (sizes + UNSEEN_NEIGHBOURS) / grids[1:] - 1
    expected = np.median(theirs * np.maximum(distinct / sizes, 1), axis=0)
    clumped = neighbours > np.maximum(FEWEST_NEIGHBOURS, CLUMPED * expected)

    # A large honest table is crowded too, but has rows alone in its tails and thins to a peer's.
    crowding = overview.distinct / overview.cells
    lone = np.median([occupancy[peer].lone_fraction for peer in peers])
    gaps, error = _cell_gaps(occupancy, provider, peers)
    clumped[0] |= (
        crowding[provider] >= CROWDED * np.median(crowding[peers])
        and occupancy[provider].lone_fraction < FEW_LONE * lone
        and np.median(gaps) < -max(FEWER_CELLS, CHANCE * error)
    )
    if not clumped.any():
        return None
    grid = int(clumped.argmax())
    cells, side = int(grids[0, grid]), overview.ledger.terms.omega * (1, *COARSE_GRIDS)[grid]
    return overview.comparison("near-copies", distinct_rows=distinct, cells=cells, cell_side=side)


def _scattered(
    overview: Overview, occupancy: list[Occupancy], provider: int, peers: Ints
) -> Note | None:
    cells, rows = int(overview.cells[provider]), int(overview.rows[provider])
    gaps, error = _cell_gaps(occupancy, provider, peers)
    if overview.ledger.terms.merge_radius:
        gaps -= MERGING_BIAS * np.log(np.maximum(rows / overview.rows[peers], 1))
    gap = float(np.median(gaps))
    if gap < max(math.log(SCATTERED), CHANCE * error) or gaps.min() < FROM_EVERY_PEER * gap:
        return None
    ratio = roughly(math.exp(gap))
    return overview.comparison("scattered-rows", cells=cells, rows=rows, ratio=ratio)
