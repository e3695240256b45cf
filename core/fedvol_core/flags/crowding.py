"""Flags from how a provider's rows fall into cells: copies, near-copies and scattered rows."""

import math

import numpy as np

from fedvol_core.arrays import Bools, Floats, Ints, offsets
from fedvol_core.cells.ledger import COARSE_GRIDS
from fedvol_core.flags.survey import Findings, Survey, figure, roughly
from fedvol_core.results.result import Flag

HEAVY_COPYING = 2.0  # rows per distinct row, over what is usual in the study
FEWEST_CELLS = 30
CHANCE = 2.2  # standard errors
SCATTERED = 1.08  # cells, over a peer's for as many rows
# Thinning a merged table leaves a few more cells than merging a thinned one: this much, in the
# logarithm, per logarithm of the ratio of sizes.
MERGING_BIAS = 0.06


class Occupancy:
    """How many of one provider's cells hold one row, two rows, and so on."""

    def __init__(self, rows: Ints, cells: Ints) -> None:
        self.rows, kind = np.unique(rows, return_inverse=True)
        self.cells = np.bincount(kind, weights=cells)
        self.total = float(self.rows @ self.cells)
        self.lone_fraction = float(self.cells[self.rows == 1].sum() / max(self.cells.sum(), 1))

    def thinned(self, size: float) -> tuple[float, float]:
        """The logarithm of the cells that `size` of its rows would occupy, and its variance."""
        kept = size / self.total
        cells = float(self.cells @ (1 - (1 - kept) ** self.rows))
        lone = float(self.cells @ (self.rows * kept * (1 - kept) ** (self.rows - 1)))
        # Another sample would differ in its lone rows, unless nearly every row is one.
        return math.log(cells), (lone * max(1 - lone / size, 0) + 4) / cells**2


def crowding_flags(survey: Survey) -> Findings:
    repeats = survey.rows / survey.distinct
    # The lower median, so that of two providers the one that copies does not set the norm.
    usual = np.quantile(repeats, 0.5, method="lower")
    copier = repeats >= HEAVY_COPYING * usual
    for provider in np.flatnonzero(copier).tolist():
        rows, distinct = int(survey.rows[provider]), int(survey.distinct[provider])
        message = (
            f"Only {distinct:,} of its {rows:,} rows are distinct. Exact copies earn next to "
            "nothing, but may mean that a file was read twice or the table padded."
        )
        yield provider, Flag("heavy-copying", message, {"rows": rows, "distinct_rows": distinct})

    occupancy = occupancies(survey)
    comparable: Bools = ~copier & (survey.cells >= FEWEST_CELLS)
    panel = survey.panel(comparable)
    for provider in np.flatnonzero(survey.cells >= FEWEST_CELLS).tolist():
        peers = panel[panel != provider]
        if len(peers) and (flag := _near_copies(survey, occupancy, provider, peers)):
            comparable[provider] = False
            yield provider, flag
    panel = survey.panel(comparable)
    for provider in np.flatnonzero(comparable).tolist():
        peers = panel[panel != provider]
        if len(peers) and (flag := _scattered(survey, occupancy, provider, peers)):
            yield provider, flag


def occupancies(survey: Survey) -> list[Occupancy]:
    overlap = survey.ledger.overlap
    order = np.argsort(overlap.pattern_holders, kind="stable")
    ends = offsets(np.bincount(overlap.pattern_holders, minlength=survey.size))[1:-1]
    rows = np.split(overlap.pattern_rows[order], ends)
    cells = np.split(np.repeat(overlap.pattern_cells, overlap.pattern_size)[order], ends)
    return [Occupancy(*pair) for pair in zip(rows, cells, strict=True)]


def _cell_gaps(occupancy: list[Occupancy], provider: int, peers: Ints) -> tuple[Floats, float]:
    """The log ratio of its cells to each peer's for as many rows, and the error of their median."""
    own = occupancy[provider]
    gaps, variances = [], []
    for peer in (occupancy[index] for index in peers):
        size = min(own.total, peer.total)
        (mine, my_variance), (theirs, their_variance) = own.thinned(size), peer.thinned(size)
        gaps.append(mine - theirs)
        variances.append(my_variance + their_variance * min(1, 1.4 / len(peers)))
    return np.array(gaps), math.sqrt(np.median(variances))


def _near_copies(
    survey: Survey, occupancy: list[Occupancy], provider: int, peers: Ints
) -> Flag | None:
    accounts = survey.ledger.accounts
    distinct = int(survey.distinct[provider])
    crowding = survey.distinct / survey.cells
    lone = np.median([occupancy[peer].lone_fraction for peer in peers])
    # A large honest table is crowded too, but has rows alone in its tails and thins to a peer's.
    merged = (
        crowding[provider] >= 1.5 * np.median(crowding[peers])
        and occupancy[provider].lone_fraction < 0.6 * lone
    )
    if merged:
        gaps, error = _cell_gaps(occupancy, provider, peers)
        merged = np.median(gaps) < -max(0.05, CHANCE * error)

    # Among independent rows, a row's neighbours grow at most in step with the size of the table.
    grids = np.array([(survey.cells[i], *accounts[i].coarse_cells) for i in (provider, *peers)])
    sizes = survey.rows[peers, None]  # a peer that rounds its values has copies for neighbours
    neighbours = distinct / np.maximum(grids[0], 1) - 1
    theirs = (sizes + 3) / np.maximum(grids[1:], 1) - 1
    expected = np.median(theirs * np.maximum(distinct / sizes, 1), axis=0)
    clumped = np.flatnonzero(neighbours > np.maximum(0.2, 2.5 * expected))
    if not merged and not len(clumped):
        return None
    grid = 0 if merged else int(clumped[0])
    cells = int(grids[0, grid])
    side = survey.ledger.terms.omega * (1, *COARSE_GRIDS)[grid]
    return survey.flag(
        "near-copies",
        f"Its {distinct:,} distinct rows come down to {cells:,} cells of side {side:g}, far fewer "
        "than the others' tables suggest. Many may be noisy copies of one another.",
        distinct_rows=distinct,
        cells=cells,
        cell_side=side,
    )


def _scattered(
    survey: Survey, occupancy: list[Occupancy], provider: int, peers: Ints
) -> Flag | None:
    gaps, error = _cell_gaps(occupancy, provider, peers)
    if survey.ledger.terms.merge_radius:
        larger = np.maximum(survey.rows[provider] / survey.rows[peers], 1)
        gaps -= MERGING_BIAS * np.log(larger)
    gap = float(np.median(gaps))
    if gap < max(math.log(SCATTERED), CHANCE * error) or gaps.min() < gap / 3:
        return None
    ratio = roughly(math.exp(gap))
    return survey.flag(
        "scattered-rows",
        f"Its rows occupy about {figure(ratio)} times as many cells as the same number of the "
        "others' rows do. It may hold more varied records, or added noise.",
        cells=int(survey.cells[provider]),
        rows=int(survey.rows[provider]),
        ratio=ratio,
    )
