"""Merging one provider's near-copies, so that rows closer than `merge_radius` count once.

Rows take turns, those nearest the pooled mean first. A row within the radius of an earlier *kept*
row merges into the first such row; any other row is kept. So:

- Kept rows are real rows, and providers that hold the same rows mostly keep the same ones.
- Of a row and its noisy copies the innermost stays, which is the one that adds least volume.
- Multiplicities, the order of rows and the cell edges play no part.

A gap is no sign that two rows differ, so rows are compared on the features that both have, with
the squared radius cut in proportion. Those with fewer gaps take their turns first, so a copy with
values blanked merges into its original.

`NearPairs` only proposes pairs. Each decision is made by `_squared_length`, which rounds alike on
every machine.
"""

from collections.abc import Callable

import numpy as np

from fedvol_core.arrays import Floats, Ints, offsets, totals
from fedvol_core.trusted.neighbours import NearPairs

# These affect the speed and the memory, never the result.
PAIRS_PER_ROW = 16  # a run with more neighbours than this is halved rather than listed
SHORT_RUN = 512  # rows, all of whose pairs can be listed
SAMPLE = 256  # the fewest rows whose neighbours are counted
CHUNK_VALUES = 1 << 20


def merge_rows(
    z: Floats,
    counts: Ints,
    radius: float,
    width: int,
    progress: Callable[[float], None] = lambda fraction: None,
) -> tuple[Floats, Ints]:
    """The rows kept out of standardised (n, d) `z`, and the sum of `counts` merged into each.

    Distance is Euclidean over the first `width` features, in which NaN is a gap.
    """
    if radius <= 0 or not len(z):
        return z, counts
    order = _turns(z, width)
    cover = _Cover(z[order, :width], radius, progress)
    kept = cover.keep(np.arange(len(z)))
    return z[order[kept]], totals(cover.merged_into, counts[order], len(z))[kept]


def _squared_length(vectors: Floats) -> Floats:
    """Summed strictly from left to right: `sum` and BLAS group terms by machine and layout."""
    lengths = np.empty(len(vectors))
    step = max(1, CHUNK_VALUES // vectors.shape[1])
    for start in range(0, len(vectors), step):
        squares = np.fmax(np.square(vectors[start : start + step]), 0)  # a gap adds nothing
        lengths[start : start + step] = np.add.accumulate(squares, axis=1)[:, -1]
    return lengths


def _turns(z: Floats, width: int) -> Ints:
    """Row indices by their gaps, then from the innermost outwards, then by their values."""
    # Rounding lets mirror images tie whatever the units in which they were measured.
    length = _squared_length(z[:, :width]).astype(np.float32)
    order = np.argsort(length)
    same = np.diff(length[order]) == 0
    tied = np.append(same, False) | np.append(False, same)
    rows = order[tied]
    order[tied] = rows[np.lexsort((*z[rows].T[::-1], length[rows]))]
    gaps = np.count_nonzero(np.isnan(z[:, :width]), axis=1)
    return order[np.argsort(gaps[order], kind="stable")] if gaps.any() else order


class _Cover:
    """The greedy cover of points, whose indices are their turns."""

    def __init__(self, points: Floats, radius: float, progress: Callable[[float], None]) -> None:
        self.points, self.radius, self.progress = points, radius, progress
        self.neighbours = NearPairs(points, radius)
        self.merged_into = np.arange(len(points))

    def keep(self, run: Ints) -> Ints:
        """Those kept of an ascending run of points, none of which is near an earlier kept one."""
        if not len(run):
            return run
        if len(run) <= SHORT_RUN or self._is_sparse(run):
            pairs = []
            for first, second, done in self.neighbours.pairs(run):
                pairs.append(self._near(first, second))
                self.progress(float(run[0] + done * (run[-1] - run[0])) / len(self.points))
            self._take_turns(*map(np.concatenate, zip(*pairs, strict=True)))
            return self._unmerged(run)
        early, late = np.array_split(run, 2)
        kept = self.keep(early)
        for first, second, _ in self.neighbours.pairs(kept, late):
            first, second = self._near(first, second)
            np.minimum.at(self.merged_into, second, first)
        return np.concatenate((kept, self.keep(self._unmerged(late))))

    def _unmerged(self, run: Ints) -> Ints:
        unmerged: Ints = run[self.merged_into[run] == run]
        return unmerged

    def _is_sparse(self, run: Ints) -> bool:
        """Whether all near pairs fit in memory."""
        # A crowd small enough to slip between the samples has few pairs per row of the run.
        size = max(SAMPLE, int(np.sqrt(len(run))))
        sample = np.random.default_rng(0).choice(run, size)
        found = 0
        for first, _, _ in self.neighbours.pairs(sample, run):
            found += len(first)
            if found > PAIRS_PER_ROW * size:
                return False
        return True

    def _near(self, first: Ints, second: Ints) -> tuple[Ints, Ints]:
        """The proposed pairs that lie within the radius, and whose first point is the earlier."""
        early, late = first[first < second], second[first < second]
        near = np.empty(len(early), dtype=bool)
        step = max(1, CHUNK_VALUES // self.points.shape[1])
        for start in range(0, len(early), step):
            part = slice(start, start + step)
            apart = self.points[early[part]] - self.points[late[part]]
            common = 1 - np.count_nonzero(np.isnan(apart), axis=1) / apart.shape[1]
            near[part] = _squared_length(apart) <= self.radius * self.radius * common
        return early[near], late[near]

    def _take_turns(self, early: Ints, late: Ints) -> None:
        """Play out the cover, given every near pair of a run."""
        late = late[np.argsort(early)]
        points, lengths = np.unique(early, return_counts=True)
        ends = offsets(lengths).tolist()
        for point, start, end in zip(points.tolist(), ends, ends[1:], strict=False):
            if self.merged_into[point] == point:
                self.merged_into[self._unmerged(late[start:end])] = point
