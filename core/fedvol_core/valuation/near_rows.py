"""How far each share may be from that of rows which are merged across providers too.

Under `merge_radius`, two providers' rows count as one only if they share a cell. Merging the pooled
rows would join all that lie within the radius, which costs small providers most, since their own
tables are sparse. The estimate takes the providers for samples of one population, whose kept cells
grow with its rows as they do from the smaller providers to the larger.
"""

import numpy as np

from fedvol_core.arrays import Floats
from fedvol_core.cells.ledger import Ledger

ORDERS = 64  # at least; each provider takes each place equally often
# Providers are seldom of one population. So a share may also move by this part of the fraction of
# cells that pooling would merge. It was chosen with benchmarks/merge_error.py.
UNLIKE = 0.3


def near_rows_error(ledger: Ledger, shares: Floats, power: float) -> Floats:
    """(M,) where a coalition's worth grows as its number of cells to this `power`."""
    count = len(ledger.accounts)
    cells = np.array([account.cells for account in ledger.accounts], dtype=np.float64)
    rows = np.maximum([account.moments.count.max() for account in ledger.accounts], cells)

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
    apart = cells[orders].cumsum(axis=1)
    left = np.minimum(kept(rows[orders].cumsum(axis=1)) / kept(rows)[orders].cumsum(axis=1), 1)

    def shapley(amounts: Floats) -> Floats:
        gains = np.diff((amounts / amounts[0, -1]) ** power, prepend=0)
        return np.bincount(orders.ravel(), gains.ravel()) / len(orders)

    shift = shapley(apart * left) - shapley(apart)
    unlike = UNLIKE * (1 - left[0, -1]) * np.abs(shares * (1 - shares))
    error: Floats = np.sqrt(shift**2 + unlike**2 + _by_chance(rows, cells) ** 2)
    return error


def _by_chance(rows: Floats, cells: Floats) -> float:
    """The deviation of a provider's number of near pairs with others, as a part of all cells.

    Pairs across tables are taken to be as often near as pairs within them. One is added to those,
    since a small table may have none by chance.
    """
    within = rows @ rows
    across = min((np.sum(rows - cells) + 1) * (rows.sum() ** 2 - within) / within, cells.sum())
    return float(np.sqrt(across / len(cells)) / cells.sum())
