"""A table's exact sums under the private release. They leave only with noise added.

They are whole numbers, so they do not depend on how the table is cut into parts or where those lie.
"""

from collections.abc import Iterable, Sequence
from functools import reduce

import numpy as np

from fedvol_client.summary.outofcore.grouping import (
    Groups,
    cuts_of,
    part_count,
    parts_of,
    range_offsets,
)
from fedvol_client.summary.outofcore.hashing import row_hashes
from fedvol_client.summary.outofcore.workspace import Columns, Status, Stored, Workspace, counted
from fedvol_core.arrays import Floats, Ints, strides
from fedvol_core.private.grams import GramSums, cells_of, standardised
from fedvol_core.private.mechanism import Mechanism
from fedvol_core.private.moments import MomentSums
from fedvol_core.utilities import Features
from fedvol_core.utilities.scale import Scale


class Sums:
    """The sums of a table whose `parts` hold each distinct row once, with its count."""

    def __init__(
        self, parts: Sequence[Stored], mechanism: Mechanism, workspace: Workspace, status: Status
    ) -> None:
        self._parts, self._mechanism = parts, mechanism
        self._workspace, self._status = workspace, status
        self._placed: tuple[Scale, list[Stored]] | None = None

    def moments(self) -> Ints:
        jobs = ((part, self._mechanism.moments, self._mechanism.sums_rows) for part in self._parts)
        return _total(sums for _, sums in self._workspace.run(_moment_sums, jobs))

    def shape(self, scale: Scale) -> Ints:
        return self._gram(scale, self._mechanism.shape)

    def blocks(self, scale: Scale, whitening: Floats) -> Ints:
        return self._gram(scale, self._mechanism.blocks(whitening))

    def _gram(self, scale: Scale, layout: GramSums) -> Ints:
        features, omega = self._mechanism.features, self._mechanism.terms.omega
        if self._mechanism.sums_rows:
            parts = self._parts
            done = self._workspace.run(_row_sums, ((p, layout, features, scale) for p in parts))
        else:
            parts = self._cells(scale)
            done = self._workspace.run(_cell_sums, ((p, layout, features, omega) for p in parts))
        return _total(sums for _, sums in counted(done, len(parts), "forming-grams", self._status))

    def _cells(self, scale: Scale) -> list[Stored]:
        """Parts that hold each occupied cell once."""
        if not (self._placed and self._placed[0] is scale):
            terms, run = self._mechanism.terms, self._workspace.run
            placed = run(_place_rows, ((part, scale, terms.omega) for part in self._parts))
            done = list(counted(placed, len(self._parts), "placing-rows", self._status))
            runs, offsets = [kept[0] for kept, _ in done], [starts for _, starts in done]
            count = part_count(sum(map(len, runs)), len(terms.features) // 2)
            merged = run(_distinct_cells, ((p,) for p in parts_of(runs, cuts_of(offsets, count))))
            self._placed = scale, [kept[0] for kept, _ in merged]
        return self._placed[1]


def _total(pieces: Iterable[Ints]) -> Ints:
    return reduce(np.add, pieces)


def _moment_sums(part: Columns, layout: MomentSums, copies: bool) -> tuple[list[Columns], Ints]:
    rows, counts = part
    sums = np.zeros(layout.size, dtype=np.int64)
    for some in strides(*rows.shape):
        sums += layout.of_rows(rows[some], counts[some] if copies else None)
    return [], sums


def _row_sums(
    part: Columns, layout: GramSums, features: Features, scale: Scale
) -> tuple[list[Columns], Ints]:
    rows, counts = part
    pieces = (
        (features.vectors(standardised(rows[some], scale)), counts[some])
        for some in _pieces(len(rows), layout)
    )
    return [], layout.of_vectors(pieces)


def _cell_sums(
    part: Columns, layout: GramSums, features: Features, omega: float
) -> tuple[list[Columns], Ints]:
    cells = part[0][:, : len(features.inputs)]
    centres = ((cells[some] + 0.5) * omega for some in _pieces(len(cells), layout))
    return [], layout.of_vectors((features.vectors(z), None) for z in centres)


def _pieces(count: int, layout: GramSums) -> Iterable[slice]:
    # Wide vectors come in longer pieces than fit the cache, or their products would be slow.
    return strides(count, min(layout.width, 64))


def _place_rows(part: Columns, scale: Scale, omega: float) -> tuple[list[Columns], Ints]:
    """Keep a run of (hash, cell), and return the offset at which each part starts."""
    rows = part[0]
    count, width = rows.shape
    cells = np.zeros((count, width + width % 2), dtype=np.int32)  # they are hashed two at a time
    hashes = np.empty(count, dtype=np.uint64)
    for some in strides(count, width):
        cells[some, :width] = cells_of(rows[some], scale, omega)
        hashes[some] = row_hashes(cells[some].view(np.uint64))
    first = Groups.of(hashes, cells.view(np.uint64)).leaders
    return [(hashes[first], cells.take(first, axis=0))], range_offsets(hashes[first])


def _distinct_cells(runs: Columns) -> tuple[list[Columns], None]:
    """Keep each of a part's cells once. Cells are compared in full, not just by hash."""
    hashes, cells = runs
    first = Groups.of(hashes, cells.view(np.uint64), in_runs=True).leaders
    return [(cells if len(first) == len(cells) else cells.take(first, axis=0),)], None
