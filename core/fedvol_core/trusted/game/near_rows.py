"""How far each share may be from that of rows which are merged across providers too.

Under `merge_radius`, two providers' rows count as one only if they share a cell. Merging the pooled
rows would join all that lie within the radius. Shares then move in step with the part of the cells
that this would merge, and small providers lose most, since their own tables are sparse.
"""

import numpy as np

from fedvol_core.arrays import Floats
from fedvol_core.trusted.ledger import Ledger

# How far a share moves for each logarithm of its table's size, and because providers are seldom of
# one population. Both were chosen with benchmarks/merge_error.py.
BY_SIZE, UNLIKE = 0.65, 0.2


def near_rows_error(ledger: Ledger, shares: Floats, power: float) -> Floats:
    """(M,) where a coalition's worth grows as its number of cells to this `power`."""
    cells = np.array([profile.cells for profile in ledger.profiles], dtype=np.float64)
    rows = np.maximum([profile.moments.count.max() for profile in ledger.profiles], cells)
    # Pairs across tables are taken to be as often near as pairs within them. One is added to those,
    # since a small table may have none by chance.
    across = (np.sum(rows - cells) + 1) * (rows.sum() ** 2 / (rows @ rows) - 1)
    merged = across / (across + cells.sum())
    size = np.log(cells) - np.average(np.log(cells), weights=np.abs(shares))
    moves = merged * shares * np.hypot(BY_SIZE * size, UNLIKE * (1 - shares))
    by_chance = np.sqrt(min(across, cells.sum()) / len(cells)) / cells.sum()
    error: Floats = np.hypot(moves * np.sqrt(max(power, 1)), by_chance)
    return error
