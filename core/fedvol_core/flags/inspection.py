"""Look at delivered rows for what no summary shows: near-copies, and rows of noise.

Each finding is a reason to look closer, not a proof. Well-made fake rows pass.
"""

from collections.abc import Sequence

import numpy as np

from fedvol_core.arrays import Floats
from fedvol_core.cells.scale import Scale
from fedvol_core.notes import Note

PROBES = 1_000  # rows whose neighbours are searched
MOST_ROWS = 200_000  # rows that the other tests look at
NEIGHBOURS = 64  # enough to see past 32 copies of a row
GAP = 2.0  # the ratio of one neighbour's distance to the last one's that ends a clump
JITTERED = 0.6  # of the columns, in which a noisy copy differs from its nearest neighbour
NEAR_COPIES = 0.25  # of rows, beyond what chance gives
NOISY = 0.03  # of rows

RECORDED_DIGITS = 6  # the most that a value written down by a person or an instrument usually has
COMPUTED_COLUMN = 0.95  # with this part of its values longer, a column is computed throughout
# A row is lengthened or not if at least this part of its values agree. Rows in between may be at
# most PARTLY_LENGTHENED times as many as the lengthened ones.
WHOLE_ROW, PARTLY_LENGTHENED = 0.75, 0.25

VARIED_PERCENTILES = (85, 15)  # a column that is equal at both is nearly constant
ROWS_PER_COLUMN = 10  # to estimate correlations
REFITS, CORE = 5, 0.8  # times that the correlations are fitted, each on this part of the rows
THIN = 0.05  # the variance of a direction, in standardised units, that a correlation keeps thin
STRAY = 8  # deviations of a thin direction, for each deviation of a row's most extreme column


def inspect_rows(rows: Floats, scale: Scale, features: Sequence[str]) -> list[Note]:
    """Findings on (n, d) distinct, unscaled rows, whose order must not follow their values."""
    varies = scale.deviation > 0
    z = scale.standardise(rows)[:, varies]
    if len(rows) <= 2 * NEIGHBOURS or not varies.any():
        return []
    findings = [
        _near_copies(z),
        _added_decimals(rows[:MOST_ROWS], features),
        _broken_correlations(z[:MOST_ROWS]),
    ]
    return [finding for finding in findings if finding]


def _near_copies(z: Floats) -> Note | None:
    """Copies with noise form tight clumps: beyond the last copy, neighbours jump in distance."""
    from scipy.spatial import cKDTree

    probes = z[:PROBES]
    distances, neighbours = map(np.asarray, cKDTree(z).query(probes, NEIGHBOURS + 1))
    distances = np.maximum(distances[:, 1:], 1e-12)
    half = NEIGHBOURS // 2
    clumped = (distances[:, 1 : half + 1] > GAP * distances[:, :half]).any(axis=1)
    # Honest rows of whole numbers clump too, but their neighbours agree exactly in most columns.
    jittered = (z[neighbours[:, 1]] != probes).mean(axis=1) > JITTERED
    # In m dimensions, the gap follows the k-th neighbour by chance with probability GAP^(-mk).
    dimensions = np.log(2) / max(np.median(np.log(distances[:, -1] / distances[:, half - 1])), 1e-3)
    chance = 1 - np.prod(1 - GAP ** (-dimensions * np.arange(1, half + 1)))
    fraction = np.mean(clumped & jittered)
    if fraction <= chance + NEAR_COPIES:
        return None
    distance = np.median(distances[clumped & jittered, 0])
    return Note("clumped-rows", {"fraction": float(fraction), "distance": float(distance)})


def _added_decimals(rows: Floats, features: Sequence[str]) -> Note | None:
    """Recorded values have few decimals; those with noise added have as many as a float holds."""
    size = np.maximum(np.abs(rows), 1e-300)
    scaled = rows / 10.0 ** (np.floor(np.log10(size)) - (RECORDED_DIGITS - 1))
    # Few digits, give or take rounding in float64. Zeros and ones say nothing.
    short = np.abs(scaled - np.round(scaled)) < 1e-6
    telling = np.isfinite(rows) & (rows != 0) & (np.abs(rows) != 1)
    long = (telling & ~short).sum(axis=0) / np.maximum(telling.sum(axis=0), 1)
    mixed = (long > NOISY) & (long < COMPUTED_COLUMN)
    if mixed.sum() < 2:
        return None
    # One column may be a ratio that is only sometimes round. Noise lengthens whole rows.
    lengthened = (telling & ~short)[:, mixed].mean(axis=1)
    fraction = np.mean(lengthened > WHOLE_ROW)
    partly = np.mean((lengthened > 1 - WHOLE_ROW) & (lengthened <= WHOLE_ROW))
    if fraction <= NOISY or partly > PARTLY_LENGTHENED * fraction:
        return None
    names = [name for name, flagged in zip(features, mixed, strict=True) if flagged]
    return Note("computed-rows", {"fraction": float(fraction), "columns": names})


def _broken_correlations(z: Floats) -> Note | None:
    """Independent noise is ordinary in each column, but ignores what ties the columns together."""
    z = z[:, np.subtract(*np.percentile(z, VARIED_PERCENTILES, axis=0)) > 0]
    if z.shape[1] < 2 or len(z) < ROWS_PER_COLUMN * z.shape[1]:
        return None
    z = (z - z.mean(axis=0)) / z.std(axis=0)
    core = z
    for _ in range(REFITS):  # refit on the rows that fit best, so that the noise cannot hide itself
        spreads, axes = np.linalg.eigh(np.cov(core.T))
        scores = (z - core.mean(axis=0)) @ axes / np.sqrt(np.maximum(spreads, 1e-6))
        distance = (scores**2).sum(axis=1)
        core = z[distance <= np.quantile(distance, CORE)]
    thin = spreads < THIN
    if not thin.any():
        return None
    # Honest rows that stray in a thin direction are mostly large ones, which stray in all.
    strays = np.abs(scores[:, thin]).max(axis=1) > STRAY * np.maximum(1, np.abs(z).max(axis=1))
    if strays.mean() <= NOISY:
        return None
    return Note("uncorrelated-rows", {"fraction": float(strays.mean())})
