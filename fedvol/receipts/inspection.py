"""Look at delivered rows for what no summary shows: near-copies, and rows of noise.

Each finding is a reason to look closer, not a proof. Well-made fake rows pass.
"""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from fedvol_core.arrays import Bools, Floats, evenly
from fedvol_core.notes import Note
from fedvol_core.trusted.resale import beyond_chance
from fedvol_core.utilities.scale import Scale

PROBES = 1_000  # rows whose neighbours are searched
MOST_ROWS = 200_000  # rows that the other tests look at
COMPARED_ROWS, COMPARED_WIDTH = 20_000, 8  # looked up, and features used, between tables
EQUAL_DECIMALS = 4  # of a deviation: a workbook or a float32 changes a copy's last digits
NEIGHBOURS = 64  # enough to see past 32 copies of a row
GAP = 2.0  # the ratio of one neighbour's distance to the last one's that ends a clump
JITTERED = 0.6  # of the columns, in which a noisy copy differs from its nearest neighbour
NEAR_COPIES = 0.25  # of rows, beyond what chance gives
NOISY = 0.03  # of rows

RECORDED_DIGITS = 8  # the most that a value has if it was written down, or printed from a float32
COMPUTED_COLUMN = 0.95  # with this part of its values longer, a column is computed throughout
# A row is lengthened or not if at least this part of its values agree. Rows in between may be at
# most PARTLY_LENGTHENED times as many as the lengthened ones.
WHOLE_ROW, PARTLY_LENGTHENED = 0.75, 0.25

VARIED_PERCENTILES = (85, 15)  # a column that is equal at both is nearly constant
ROWS_PER_COLUMN = 10  # to estimate correlations
REFITS, CORE = 5, 0.8  # times that the correlations are fitted, each on this part of the rows
THIN = 0.05  # the variance of a direction, in standardised units, that a correlation keeps thin
RARE_VALUE = 0.0005  # of the other rows, which may share a value of rounded noise by chance
STRAY = 8  # deviations of a thin direction, for each deviation of a row's most extreme column


def inspect_rows(rows: Floats, scale: Scale, features: Sequence[str]) -> list[Note]:
    """Findings on (n, d) distinct, unscaled rows, whose order must not follow their values."""
    varies = scale.deviation > 0
    z = scale.standardise(rows)[:, varies]
    if len(rows) <= 2 * NEIGHBOURS or not varies.any():
        return []
    complete = ~np.isnan(rows[:MOST_ROWS]).any(axis=1)  # a gap breaks correlations too
    findings = [
        _near_copies(z),
        _added_decimals(rows[:MOST_ROWS], features),
        _broken_correlations(z[:MOST_ROWS][complete]),
    ]
    return [finding for finding in findings if finding]


def compare_tables(tables: Mapping[str, Floats], scale: Scale) -> Iterator[tuple[str, Note]]:
    """For each table, the peers beside whose rows many of its own lie. Rows are as above.

    Take the pairs of rows, from all tables, that are each other's nearest neighbour. Between
    independent tables these obey the bound of `cells.resale`. Identical rows are left out, since
    the study has counted them once.
    """
    from scipy.spatial import cKDTree

    names, varies = list(tables), np.flatnonzero(scale.deviation > 0)
    if len(names) < 2 or not len(varies):
        return
    # An indicator takes no noise, so the columns with most values are the telling ones.
    some = np.vstack([rows[:PROBES, varies] for rows in tables.values()])
    graded = varies[[len(np.unique(column)) > 2 for column in some.T]]
    features = evenly(graded if len(graded) else varies, COMPARED_WIDTH)
    z = np.vstack([scale.standardise(rows)[:, features] for rows in tables.values()])
    owner = np.repeat(np.arange(len(names)), [len(rows) for rows in tables.values()])
    z, first_row, copies = np.unique(
        z.round(EQUAL_DECIMALS), axis=0, return_index=True, return_counts=True
    )
    z, owner = z[copies == 1], owner[first_row[copies == 1]]
    if len(z) < 2:
        return
    tree = cKDTree(z, balanced_tree=False)
    probes = np.arange(0, len(z), max(1, len(z) // COMPARED_ROWS))
    nearest = np.asarray(tree.query(z[probes], 2)[1])[:, 1]
    mutual = np.asarray(tree.query(z[nearest], 2)[1])[:, 1] == probes
    pairs, beside = np.zeros((2, len(names), len(names)))
    once = np.unique(np.sort(np.column_stack([probes, nearest])[mutual]), axis=0)
    np.add.at(pairs, tuple(owner[once].T), 1)
    np.add.at(beside, (owner[probes[mutual]], owner[nearest[mutual]]), 1)
    within = np.tile(np.diag(pairs)[:, None], len(names))
    across = (pairs + pairs.T) * (1 - np.eye(len(names)))
    tried = np.maximum(np.bincount(owner[probes], minlength=len(names)), 1)
    for first, second in np.argwhere(beyond_chance(across, within)).tolist():
        fraction = float(beside[first, second] / tried[first])
        yield names[first], Note("rows-beside-peer", {"peer": names[second], "fraction": fraction})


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


def _rare_values(z: Floats) -> Bools:
    """(n, d) whether next to no other row has the same value in that column."""
    columns = (np.unique(column, return_inverse=True, return_counts=True) for column in z.T)
    repeats = np.column_stack([counts[which] for _, which, counts in columns])
    rare: Bools = repeats <= 1 + RARE_VALUE * len(z)
    return rare


def _broken_correlations(z: Floats) -> Note | None:
    """Independent noise is ordinary in each column, but ignores what ties the columns together."""
    if not len(z):
        return None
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
    # Others follow a rule of their own, or are one person's visits. They repeat their values.
    weights = (axes[:, thin] ** 2).sum(axis=1) / thin.sum()
    strays &= _rare_values(z) @ weights > JITTERED
    if strays.mean() <= NOISY:
        return None
    return Note("uncorrelated-rows", {"fraction": float(strays.mean())})
