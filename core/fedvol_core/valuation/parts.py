"""The parts of blocks, and how much of its block's Gram matrix each is taken to have."""

from dataclasses import dataclass

import numpy as np

from fedvol_core.arrays import Bools, Floats, Ints, totals
from fedvol_core.cells.ledger import Ledger

# The most numbers in one temporary array: 8 MiB.
WORKSPACE = 1 << 20


class Sparse:
    """A matrix given by its entries, in ascending order of row and with some in every row."""

    def __init__(self, rows: Ints, columns: Ints, entries: Floats, width: int) -> None:
        self._starts = np.flatnonzero(np.diff(rows, prepend=-1))
        self._rows, self._columns, self._entries = rows, columns, entries
        self._dense = None
        # BLAS is so much faster per entry that a matrix of mostly zeros still wins.
        if len(self._starts) * width <= min(100 * len(rows), 4 * WORKSPACE):
            self._dense = np.zeros((len(self._starts), width))
            np.add.at(self._dense, (rows, columns), entries)

    def __matmul__(self, other: Floats) -> Floats:
        if self._dense is not None:
            return self._dense @ other
        if other.shape[1] < 32:
            sums = [np.bincount(self._rows, self._entries * x[self._columns]) for x in other.T]
            return np.array(sums, dtype=np.float64).T
        picked = other[self._columns]
        picked *= self._entries[:, None]
        return np.add.reduceat(picked, self._starts)


@dataclass(frozen=True)
class Parts:
    """Parts of blocks. Each is taken to have its share, by cells, of its block's Gram matrix."""

    block: Ints  # ascending
    owner: Ints
    set: Ints
    fraction: Floats
    holders: Ints  # in its set

    def where(self, chosen: Bools) -> "Parts":
        return Parts(*(array[chosen] for array in vars(self).values()))


def parts_of(ledger: Ledger) -> Parts:
    blocks = ledger.blocks
    cells = totals(blocks.part_block, blocks.part_cells, len(blocks.owner))
    return Parts(
        blocks.part_block,
        blocks.owner[blocks.part_block],
        blocks.part_set,
        blocks.part_cells / cells[blocks.part_block],
        ledger.overlap.set_size[blocks.part_set],
    )


def grand_weights(ledger: Ledger, parts: Parts) -> Floats:
    """(B,) each block's weight in the grand coalition."""
    if ledger.largest_holder_counts:
        weights = parts.fraction * ledger.is_largest(parts.set, parts.owner)
    else:
        weights = parts.fraction / parts.holders
    return np.bincount(parts.block, weights).astype(np.float64)


def by_owner(owner: Ints, amounts: Floats, providers: int) -> Floats:
    """(E, M) sums of the columns of (E, n) `amounts`, for ascending owners."""
    result = np.zeros((len(amounts), providers))
    starts = np.flatnonzero(np.diff(owner, prepend=-1))
    if len(starts):
        result[:, owner[starts]] = np.add.reduceat(amounts, starts, axis=1)
    return result
