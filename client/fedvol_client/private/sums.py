"""A table's exact sums. They leave only with noise added.

They are whole numbers, so they do not depend on how the table is cut into parts or where those lie.
"""

from functools import reduce

import numpy as np

from fedvol_client.summary import Table
from fedvol_client.summary.outofcore.grouping import (
    Groups,
    cuts_of,
    part_count,
    parts_of,
    range_offsets,
)
from fedvol_client.summary.outofcore.workspace import Columns, Stored, counted
from fedvol_core.arrays import Ints, strides
from fedvol_core.private.grams import cells_of, farthest_cell
from fedvol_core.private.questions import Sums
from fedvol_core.utilities.hashing import row_hashes
from fedvol_core.utilities.scale import Scale

# Wider rows come in longer pieces than fit the cache, or their products would be slow.
_WIDEST_STRIDE = 64
_STRIDE_VALUES = 1 << 17  # more than usual, since each piece takes dozens of calls to NumPy


class TableSums:
    """Takes sums over one table. It keeps the cells of the last grid for the next question."""

    def __init__(self, table: Table) -> None:
        self._table = table
        self._placed: tuple[Scale, list[Stored]] | None = None

    def exact(self, sums: Sums) -> Ints:
        table = self._table
        if sums.grid is None:
            parts = table.parts
            done = table.workspace.run(_row_sums, ((part, sums) for part in parts))
        else:
            parts, width = self._cells(sums.grid), len(table.terms.features)
            done = table.workspace.run(_cell_sums, ((part, sums, width) for part in parts))
        pieces = (found for _, found in counted(done, len(parts), "forming-grams", table.status))
        # Whether a row with no value is dropped, or skipped as a note, can depend on other rows.
        return reduce(np.add, pieces, sums.of_losses(table.dropped - table.blank, table.clipped))

    def _cells(self, scale: Scale) -> list[Stored]:
        """Parts that hold each occupied cell once."""
        if not (self._placed and _same(self._placed[0], scale)):
            table, run = self._table, self._table.workspace.run
            placed = run(_place_rows, ((part, scale, table.terms.omega) for part in table.parts))
            done = list(counted(placed, len(table.parts), "placing-rows", table.status))
            runs, offsets = [kept[0] for kept, _ in done], [starts for _, starts in done]
            count = part_count(sum(map(len, runs)), len(table.terms.features) // 2)
            merged = run(_distinct_cells, ((p,) for p in parts_of(runs, cuts_of(offsets, count))))
            self._placed = scale, [kept[0] for kept, _ in merged]
        return self._placed[1]


def _same(one: Scale, other: Scale) -> bool:
    return np.array_equal([one.mean, one.deviation], [other.mean, other.deviation])


def _row_sums(part: Columns, sums: Sums) -> tuple[list[Columns], Ints]:
    rows, counts = part
    total = np.zeros(sums.size, dtype=np.int64)
    for some in strides(len(rows), min(rows.shape[1], _WIDEST_STRIDE), _STRIDE_VALUES):
        # A program may have NumPy raise on underflow, which a question could aim at one value.
        with np.errstate(all="ignore"):
            total += sums.of(rows[some], counts[some])
    return [], total


def _cell_sums(part: Columns, sums: Sums, width: int) -> tuple[list[Columns], Ints]:
    cells = part[0][:, :width]
    return _row_sums((cells, np.ones(len(cells), dtype=np.int64)), sums)


def _place_rows(part: Columns, scale: Scale, omega: float) -> tuple[list[Columns], Ints]:
    """Keep a run of (hash, cell), and return the offset at which each part starts."""
    rows = part[0]
    count, width = rows.shape
    kind = np.min_scalar_type(-farthest_cell(omega))
    cells = np.zeros((count, width + -width % (8 // kind.itemsize)), kind)  # rows of whole words
    hashes = np.empty(count, dtype=np.uint64)
    for some in strides(count, width, _STRIDE_VALUES):
        with np.errstate(all="ignore"):
            cells[some, :width] = cells_of(rows[some], scale, omega)
        hashes[some] = row_hashes(cells[some].view(np.uint64))
    first = Groups.of(hashes, cells.view(np.uint64)).leaders
    hashes = hashes.take(first)
    return [(hashes, cells.take(first, axis=0))], range_offsets(hashes)


def _distinct_cells(runs: Columns) -> tuple[list[Columns], None]:
    """Keep each of a part's cells once. Cells are compared in full, not just by hash."""
    hashes, cells = runs
    first = Groups.of(hashes, cells.view(np.uint64)).leaders
    return [(cells if len(first) == len(cells) else cells.take(first, axis=0),)], None
