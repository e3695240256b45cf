"""How far each share may be from that of rows which are merged across providers too.

Under `merge_radius`, two providers' rows count as one only if they share a cell. Merging the pooled
rows would join all that lie within the radius, which costs small providers most, since their own
tables are sparse. The estimate takes the providers for samples of one population, whose kept cells
grow with its rows as they do from the smaller providers to the larger.

A table that lies mostly in larger providers' cells may be another sample, or a copy of their rows.
A copy leaves the error to fewer providers, so both readings are tried and the worse one counts.
"""

import numpy as np

from fedvol_core.arrays import Floats, Ints, totals
from fedvol_core.trusted.ledger import Ledger

ORDERS = 64  # at least; each provider takes each place equally often
# Providers are seldom of one population. So a share may also move by this part of the fraction of
# cells that pooling would merge. It was chosen with benchmarks/merge_error.py.
UNLIKE = 0.3
MOSTLY = 0.5  # of a provider's kept cells


def near_rows_error(ledger: Ledger, shares: Floats, power: float) -> Floats:
    """(M,) where a coalition's worth grows as its number of cells to this `power`."""
    count = len(ledger.profiles)
    cells = np.array([profile.cells for profile in ledger.profiles], dtype=np.float64)
    rows = np.maximum([profile.moments.count.max() for profile in ledger.profiles], cells)

    def kept(pooled: Floats) -> Floats:
        by_size = np.lexsort((cells, rows))
        x, y = np.log(np.append(1, rows[by_size])), np.log(np.append(1, cells[by_size]))
        # Of a further row, about as much is kept as of the largest table's rows.
        beyond = np.maximum(np.log(pooled) - x[-1], 0) * np.exp(y[-1] - x[-1])
        result: Floats = np.exp(np.interp(np.log(pooled), x, y) + beyond)
        return result

    rng, places, by_rank = np.random.default_rng(0), np.arange(count), np.argsort(ledger.ranks)
    starts = places[:: max(1, count // ORDERS)]
    squares = [
        by_rank[rng.permutation(count)][(starts[:, None] + places) % count]
        for _ in range(max(1, ORDERS // count))
    ]
    orders = np.vstack([*squares, *(square[:, ::-1] for square in squares)])

    def shapley(amounts: Floats) -> Floats:
        gains = np.diff((amounts / amounts[0, -1]) ** power, prepend=0)
        return np.bincount(orders.ravel(), gains.ravel()) / len(orders)

    def pooling(new: Floats) -> tuple[Floats, float]:
        """Each share's shift, and the part of all cells left. `new` of each table is no copy."""
        apart, pooled, alone = (
            (new * amounts)[orders].cumsum(axis=1) for amounts in (cells, rows, kept(rows))
        )
        left = np.minimum(kept(np.maximum(pooled, 1)) / np.maximum(alone, 1), 1)
        return np.abs(shapley(apart * left) - shapley(apart)), float(left[0, -1])

    shift, left = pooling(np.ones(count))
    inside = _inside_larger(ledger) / cells
    if (inside > MOSTLY).any():
        shift = np.maximum(shift, pooling(1 - np.where(inside > MOSTLY, inside, 0))[0])
    unlike = UNLIKE * (1 - left) * np.abs(shares * (1 - shares))
    error: Floats = np.sqrt(shift**2 + unlike**2 + _by_chance(rows, cells) ** 2)
    return error


def _inside_larger(ledger: Ledger) -> Ints:
    """(M,) how many of each provider's kept cells a larger provider occupies."""
    overlap = ledger.overlap
    holders, sets = overlap.pattern_holders, overlap.pattern_set[overlap.entry_pattern]
    inside = (overlap.pattern_rows > 0) & ~ledger.is_own(sets, holders)
    return totals(holders, overlap.entry_cells * inside, len(ledger.profiles))


def _by_chance(rows: Floats, cells: Floats) -> float:
    """The deviation of a provider's number of near pairs with others, as a part of all cells.

    Pairs across tables are taken to be as often near as pairs within them. One is added to those,
    since a small table may have none by chance.
    """
    within = rows @ rows
    across = min((np.sum(rows - cells) + 1) * (rows.sum() ** 2 - within) / within, cells.sum())
    return float(np.sqrt(across / len(cells)) / cells.sum())
