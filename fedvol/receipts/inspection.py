"""Look at delivered rows for what no summary shows: noisy copies of a peer's.

Each finding is a reason to look closer, not a proof. Well-made fake rows pass.
"""

from collections.abc import Iterator, Mapping

import numpy as np

from fedvol_core.arrays import Floats, evenly
from fedvol_core.notes import Note
from fedvol_core.trusted.resale import beyond_chance
from fedvol_core.utilities.scale import Scale

PROBES = 1_000  # rows that tell which columns have many values
COMPARED_ROWS, COMPARED_WIDTH = 20_000, 8  # looked up, and features used, between tables
EQUAL_DECIMALS = 4  # of a deviation: a workbook or a float32 changes a copy's last digits


def compare_tables(tables: Mapping[str, Floats], scale: Scale) -> Iterator[tuple[str, Note]]:
    """For each table, the peers beside whose rows many of its own lie.

    Tables are (n, d) distinct, unscaled rows, whose order must not follow their values.
    Take the pairs of rows, from all tables, that are each other's nearest neighbour. Between
    independent tables these obey the bound of `trusted.resale`. Identical rows are left out, since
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
