"""The nearest rows to a few of a table's rows, found in one pass wherever the table lies."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from fedvol_client.summary.outofcore.workspace import Columns
from fedvol_client.summary.table import Table
from fedvol_core.arrays import Bools, Floats

NEAREST = 48  # neighbours kept for each probe
THINNING = 16  # each sample of the table is so many times the last, which must be under NEAREST
FEWEST_ROWS = 100  # in a sample
_BLOCK_VALUES = 1 << 19  # distances held at once


@dataclass(frozen=True)
class Probes:
    """Rows whose neighbours are sought, and the table's own scale."""

    rows: Floats  # (P, d)
    mean: Floats  # (d,)
    unit: Floats  # (d,) deviations; infinite for a constant
    chances: Floats  # (P, d) that another row has each value
    is_category: Bools  # (d,)

    def scaled(self, rows: Floats) -> Floats:
        return (rows - self.mean) / self.unit


@dataclass(frozen=True)
class Neighbours:
    """(P, NEAREST) arrays, nearest first. Two rows are compared in the columns that both have.

    A neighbour has at least half of the probe's columns, or a blank row would be nearest to all.
    """

    distance: Floats  # in deviations; infinite where the rows run out
    differing: Floats  # in how many columns; 0 if in a category, which no noise changes
    chance: Floats  # that another row has the probe's values in all the columns compared


def neighbours_in_samples(table: Table, probes: Probes) -> Iterator[Neighbours]:
    """Among ever more of the distinct rows, and lastly among all. No probe is its own neighbour.

    Rows lie in order of hash, so the first ones are a fair sample. What is found among them spares
    the rest of the search most of its work.
    """
    ends = [table.distinct_rows]
    while ends[0] // THINNING >= FEWEST_ROWS:
        ends.insert(0, ends[0] // THINNING)
    firsts = np.cumsum([0, *map(len, table.parts)]).tolist()
    found = np.full((3, len(probes.rows), NEAREST), np.inf)
    for start, end in zip([0, *ends], ends, strict=False):
        jobs = [
            (part.cut(max(start - first, 0), min(end - first, len(part))), probes, found[0, :, -1])
            for part, first in zip(table.parts, firsts, strict=False)
            if max(start, first) < min(end, first + len(part))
        ]
        for _, more in table.workspace.run(_search, jobs):
            both = np.concatenate([found, more], axis=2)
            found = np.take_along_axis(both, both[:1].argsort(axis=2)[:, :, :NEAREST], axis=2)
        yield Neighbours(*found)


def _search(part: Columns, probes: Probes, reach: Floats) -> tuple[list[Columns], Floats]:
    """The fields of `Neighbours` in any order, for a part. Rows beyond `reach` may be left out."""
    rows, own = part[0], probes.scaled(probes.rows)
    kept = NEAREST + 1  # one may be the probe itself
    squares, places = np.full((len(own), kept), np.inf), np.zeros((len(own), kept), dtype=np.int64)
    step = max(1, _BLOCK_VALUES // max(own.shape))
    for start in range(0, len(rows), step):
        block = _squared_distances(own, probes.scaled(rows[start : start + step]))
        limit = np.minimum(reach**2, squares.max(axis=1))
        near = np.flatnonzero((block < limit[:, None]).any(axis=0))
        squares = np.hstack([squares, block[:, near]])
        places = np.hstack([places, np.broadcast_to(start + near, (len(own), len(near)))])
        best = squares.argpartition(kept - 1, axis=1)[:, :kept]
        squares, places = (np.take_along_axis(one, best, axis=1) for one in (squares, places))

    found = np.full((3, len(own), kept), np.inf)
    for rank in range(kept):  # again, and exactly
        others = rows[places[:, rank]]
        gaps = np.nan_to_num((others - probes.rows) / probes.unit)
        is_itself = (others.view(np.int64) == probes.rows.view(np.int64)).all(axis=1)
        real = np.isfinite(squares[:, rank]) & ~is_itself
        chance = probes.chances.prod(axis=1, where=~np.isnan(others))
        differing = (gaps != 0).sum(axis=1) * ~gaps[:, probes.is_category].any(axis=1)
        figures = np.linalg.norm(gaps, axis=1), differing, chance
        found[:, real, rank] = np.array(figures)[:, real]
    return [], found


def _squared_distances(these: Floats, those: Floats) -> Floats:
    """(P, n), by products of matrices. Infinite where two rows share too few columns."""
    here, there = ~np.isnan(these), ~np.isnan(those)
    if here.all() and there.all():
        left = [-2 * these, np.ones(len(these)), np.einsum("ij,ij->i", these, these)]
        right = [those, np.einsum("ij,ij->i", those, those), np.ones(len(those))]
        return np.column_stack(left) @ np.column_stack(right).T
    these, those = np.nan_to_num(these), np.nan_to_num(those)
    squares = np.hstack([-2 * these, here, these**2]) @ np.hstack([those, those**2, there]).T
    shared = here.astype(np.float32) @ there.T.astype(np.float32)
    return np.where(2 * shared >= here.sum(axis=1, keepdims=True), squares, np.inf)
