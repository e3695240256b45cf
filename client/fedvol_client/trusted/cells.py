"""Tasks that turn parts of rows into cells, and cells into blocks. They run where the rows are."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fedvol_client.summary.outofcore.grouping import Groups, nearly_sorted, range_offsets
from fedvol_client.summary.outofcore.workspace import Columns
from fedvol_client.trusted.shortening import Difference
from fedvol_core.arrays import Bytes, Floats, Ints, run_starts, strides
from fedvol_core.protocol.keys import StudyKeys
from fedvol_core.terms import Terms
from fedvol_core.trusted.disclosure import witnesses
from fedvol_core.trusted.ledger import COARSE_GRIDS
from fedvol_core.trusted.leverage import Spread
from fedvol_core.trusted.plan import Assignment
from fedvol_core.trusted.tokens import as_int32, halves, tags_of, tokens_of
from fedvol_core.utilities.cells import cell_of
from fedvol_core.utilities.hashing import Words, row_hashes
from fedvol_core.utilities.influence import Bound
from fedvol_core.utilities.scale import Scale

Block = tuple[int, int, Floats, float]  # its number, cells, Gram matrix and peak in one part


@dataclass(frozen=True)
class Ruler:
    """All that a task needs to place a row."""

    scale: Scale
    omega: float
    grid_width: int
    token_key: bytes
    tag_key: bytes

    @classmethod
    def of(cls, scale: Scale, keys: StudyKeys, terms: Terms) -> "Ruler":
        return cls(scale, terms.omega, terms.grid_width, keys.token, keys.tag)


def place_rows(part: Columns, ruler: Ruler) -> tuple[list[Columns], tuple[Ints, Ints]]:
    """Store two runs, and each row's cell. One has (token, count, sum of z) for each cell, and the
    other has the cells of the coarser grids.

    Also return, for each run, the offset at which each range of keys starts.
    """
    rows, counts = part
    z = np.empty(rows.shape)
    coordinates = np.empty((len(rows), ruler.grid_width), dtype="<i4")
    for some in strides(*rows.shape):
        standard = ruler.scale.standardise(rows[some], out=z[some])
        coordinates[some] = as_int32(cell_of(standard[:, : ruler.grid_width], ruler.omega))
    copied = np.flatnonzero(counts > 1)
    z[copied] *= counts[copied, None]

    tokens = tokens_of(ruler.token_key, coordinates)
    groups, firsts = _by_token(tokens)
    cells = (tokens.take(groups.leaders, axis=0), groups.sums(counts), groups.sums(z))
    if len(groups.leaders) < len(rows):
        coordinates = coordinates.take(groups.leaders, axis=0)
    coarse = _coarse_run(coordinates)
    offsets = range_offsets(firsts[groups.leaders]), range_offsets(coarse[0])
    return [cells, coarse, (groups.numbers(),)], offsets


def _by_token(tokens: Bytes) -> tuple[Groups, Words]:
    words = halves(tokens).astype(np.uint64)
    return Groups.of(words[:, 0], words[:, 1:]), words[:, 0]


def _coarse_run(coordinates: NDArray[np.int32]) -> Columns:
    """Each cell's hash on every one of `COARSE_GRIDS`, coarsest first, and sorted by that.

    A cell lies within one of each coarser grid, so a part has all that it needs to count its own.
    """
    count, width = coordinates.shape
    if width % 2:  # they are hashed two at a time
        coordinates = np.column_stack([coordinates, np.zeros(count, dtype=np.int32)])
    hashes = np.empty((len(COARSE_GRIDS), count), dtype=np.uint64)
    for some in strides(count, width):
        for grid, step in enumerate(reversed(COARSE_GRIDS)):
            hashes[grid, some] = row_hashes((coordinates[some] // step).view(np.uint64))
    return tuple(hashes.take(nearly_sorted(hashes[0])[0], axis=1))


def count_coarse(runs: Columns) -> tuple[list[Columns], Ints]:
    """Return how many cells of each of `COARSE_GRIDS` one part has."""
    return [], np.array([np.count_nonzero(run_starts(np.sort(hashes))) for hashes in runs[::-1]])


def merge_cells(
    runs: Columns, ruler: Ruler, count_type: np.dtype[Any]
) -> tuple[list[Columns], tuple[float, float]]:
    """Store one part's (token, count, tag), and each record's cell.

    Also return the largest |vector|² of a cell, and the sum over all cells.
    """
    groups, counts, means = _means(runs)
    tokens = runs[0].take(groups.leaders, axis=0)
    tags = tags_of(ruler.tag_key, tokens, means, ruler.omega)
    norms = _norms(means)
    kept: list[Columns] = [(tokens, counts.astype(count_type), tags), (groups.numbers(),)]
    return kept, (float(norms.max(initial=0.0)), float(norms.sum()))


def _means(runs: Columns) -> tuple[Groups, Ints, Floats]:
    """A part's cells with their counts and means. Doing this twice is quicker than a spill."""
    tokens, counts, sums = runs
    groups, _ = _by_token(tokens)
    counts, means = groups.sums(counts), groups.sums(sums)
    crowded = np.flatnonzero(counts > 1)
    means[crowded] /= counts[crowded, None]
    return groups, counts, means


def _norms(vectors: Floats) -> Floats:
    norms: Floats = np.einsum("ij,ij->i", vectors, vectors)
    return norms


def block_grams(
    runs: Columns, assignment: Assignment, bound: Bound | None
) -> tuple[list[Columns], list[Block]]:
    """Return each block that has cells in this part."""
    _, _, vectors = _means(runs)
    if bound:
        vectors = bound.shortened(vectors)
    norms = _norms(vectors)
    found = []
    for block, cells in _members(assignment):
        own = vectors[cells]
        found.append((block, len(own), own.T @ own, float(norms[cells].max())))
    return [], found


def shape_difference(runs: Columns, bound: Bound) -> tuple[list[Columns], Difference]:
    """Return what a part's cells leave when the blocks are subtracted from the shape."""
    return [], Difference.of(_means(runs)[2], bound)


def block_spreads(
    runs: Columns, assignment: Assignment
) -> tuple[list[Columns], list[tuple[int, Spread]]]:
    """Return the `Spread` of each block's cells in this part, labelled with their rows' counts."""
    _, counts, vectors = _means(runs)
    return [], [
        (block, Spread.of(vectors[own], counts[own])) for block, own in _members(assignment)
    ]


def block_witnesses(
    part: Columns, row_cells: Columns, assignment: Assignment, categories: Sequence[slice]
) -> tuple[list[Columns], list[tuple[int, Floats]]]:
    """Return the `witnesses` of each block's rows in this part. `assignment` is for its run."""
    found = []
    for block, members in _members(assignment[row_cells[0]]):
        rows = part[0][members]
        found.append((block, rows[witnesses(rows, categories)]))
    return [], found


def _members(assignment: Assignment) -> Iterator[tuple[int, NDArray[np.intp] | slice]]:
    if len(assignment) and not assignment.any():
        yield 0, slice(None)
        return
    order = np.argsort(assignment, kind="stable")
    starts = np.flatnonzero(run_starts(assignment[order])).tolist()
    for start, stop in zip(starts, [*starts[1:], len(order)], strict=False):
        yield int(assignment[order[start]]), order[start:stop]
