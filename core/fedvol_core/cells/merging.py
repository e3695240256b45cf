"""Merging one provider's near-copies, so that rows closer than `merge_radius` count once.

Rows take turns, those nearest the pooled mean first. A row within the radius of an earlier *kept*
row merges into the first such row; any other row is kept. So:

- Kept rows are real rows, and providers that hold the same rows mostly keep the same ones.
- Of a row and its noisy copies the innermost stays, which is the one that adds least volume.
- Multiplicities, the order of rows and the cell edges play no part.

Trees and projections only propose pairs. Each decision is made by `_squared_length`, which rounds
alike on every machine.
"""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from fedvol_core.arrays import Floats, Ints, offsets, totals

if TYPE_CHECKING:
    from scipy.spatial import cKDTree

TREE_WIDTH = 12  # wider tables are searched along this many principal axes
PAIRS_PER_ROW = 16  # a run with more neighbours than this is halved rather than listed
SHORT_RUN = 512
SAMPLE = 256
CHUNK_VALUES = 1 << 20


def merge_rows(z: Floats, counts: Ints, radius: float, width: int) -> tuple[Floats, Ints]:
    """The rows kept out of standardised (n, d) `z`, and the sum of `counts` merged into each.

    Distance is Euclidean over the first `width` features. Any later feature (a target) becomes its
    mean over the distinct rows that lie at exactly the kept row's place.
    """
    if radius <= 0 or not len(z):
        return z, counts
    order = _turns(z, width)
    places, counts = _one_row_per_place(z[order], counts[order], width)
    cover = _Cover(places[:, :width], radius)
    kept = cover.keep(np.arange(len(places)))
    return places[kept], totals(cover.merged_into, counts, len(places))[kept]


def _squared_length(vectors: Floats) -> Floats:
    """Summed strictly from left to right: `sum` and BLAS group terms by machine and layout."""
    lengths = np.empty(len(vectors))
    step = max(1, CHUNK_VALUES // vectors.shape[1])
    for start in range(0, len(vectors), step):
        squares = np.square(vectors[start : start + step])
        lengths[start : start + step] = np.add.accumulate(squares, axis=1)[:, -1]
    return lengths


def _turns(z: Floats, width: int) -> Ints:
    """Row indices from the innermost outwards; equally distant rows go by their values."""
    # Rounding lets mirror images tie whatever the units in which they were measured.
    length = _squared_length(z[:, :width]).astype(np.float32)
    order = np.argsort(length)
    same = np.diff(length[order]) == 0
    tied = np.append(same, False) | np.append(False, same)
    rows = order[tied]
    order[tied] = rows[np.lexsort((*z[rows].T[::-1], length[rows]))]
    return order


def _one_row_per_place(z: Floats, counts: Ints, width: int) -> tuple[Floats, Ints]:
    """Join neighbouring rows of `z` that differ in the target alone."""
    first = np.append(True, (z[1:, :width] != z[:-1, :width]).any(axis=1))
    if first.all():
        return z, counts
    place = np.cumsum(first) - 1
    places = z[first]
    for column in range(width, z.shape[1]):
        places[:, column] = np.bincount(place, weights=z[:, column]) / np.bincount(place)
    return places, totals(place, counts, len(places))


def _tree(points: Floats) -> "cKDTree":
    from scipy.spatial import cKDTree

    return cKDTree(points, leafsize=32, balanced_tree=False)  # quicker to build


def _projected(points: Floats) -> Floats:
    """The points along at most `TREE_WIDTH` orthonormal axes, which lengthens no distance."""
    if points.shape[1] <= TREE_WIDTH:
        return points
    sample = points[:: max(1, len(points) // 4096)]
    sample = sample - sample.mean(axis=0)
    axes: Floats = np.linalg.eigh(sample.T @ sample)[1][:, -TREE_WIDTH:]
    return points @ axes


class _Cover:
    """The greedy cover of distinct points, whose indices are their turns."""

    def __init__(self, points: Floats, radius: float) -> None:
        self.points = points
        self.projected = _projected(points)
        self.radius = radius
        # A little further than the radius, so that no rounding in the search can lose a pair.
        self.reach = radius * (1 + 1e-9) + 1e-9 * max(points.max(), -points.min())
        self.merged_into = np.arange(len(points))

    def keep(self, run: Ints) -> Ints:
        """Those kept of an ascending run of points, none of which is near an earlier kept one."""
        if not len(run):
            return run
        tree = _tree(self.projected[run])
        by_leaf = run[tree.indices]  # searches in this order stay within the processor's cache
        if len(run) <= SHORT_RUN or self._is_sparse(tree, run):
            tree = _tree(self.projected[by_leaf])  # with each leaf in one piece, twice as fast
            pairs = self._pairs(tree, by_leaf, by_leaf)
            early, late = map(np.concatenate, zip(*pairs, strict=True))
            self._take_turns(early, late)
            return self._unmerged(run)
        del tree
        early, late = np.array_split(run, 2)
        kept = self.keep(early)
        for first, near in self._pairs(
            _tree(self.projected[kept]), kept, by_leaf[by_leaf >= late[0]]
        ):
            np.minimum.at(self.merged_into, near, first)
        return np.concatenate((kept, self.keep(self._unmerged(late))))

    def _unmerged(self, run: Ints) -> Ints:
        unmerged: Ints = run[self.merged_into[run] == run]
        return unmerged

    def _is_sparse(self, tree: "cKDTree", run: Ints) -> bool:
        """Whether all near pairs fit in memory. The answer affects the speed, never the result."""
        # A crowd small enough to slip between the samples has few pairs per row of the run.
        size = max(SAMPLE, int(np.sqrt(len(run))))
        sample = np.random.default_rng(0).choice(run, size)
        found = 0
        for part in np.array_split(sample, 16):
            found += tree.query_ball_point(
                self.projected[part], self.reach, return_length=True
            ).sum()
            if found > PAIRS_PER_ROW * size:
                return False
        return True

    def _pairs(self, tree: "cKDTree", held: Ints, asking: Ints) -> Iterator[tuple[Ints, Ints]]:
        """In batches, each near pair of a point `held` in the tree and a later one of `asking`."""
        # Asking for the nearest few is up to 30 times as fast as SciPy's searches for all pairs.
        most = 12
        while len(asking):
            unfinished = []
            for part in np.array_split(asking, -(-len(asking) * most // CHUNK_VALUES)):
                _, nearest = tree.query(self.projected[part], most, distance_upper_bound=self.reach)
                found = np.asarray(nearest) < len(held)
                full = found[:, -1].copy()
                unfinished.append(part[full])
                found[full] = False
                early, late = held[np.asarray(nearest)[found]], part[np.nonzero(found)[0]]
                yield self._near(early[early < late], late[early < late])
            asking, most = np.concatenate(unfinished), most * 4

    def _near(self, early: Ints, late: Ints) -> tuple[Ints, Ints]:
        """The proposed pairs that do lie within the radius."""
        near = np.empty(len(early), dtype=bool)
        step = max(1, CHUNK_VALUES // self.points.shape[1])
        for start in range(0, len(early), step):
            part = slice(start, start + step)
            gaps = self.points[early[part]] - self.points[late[part]]
            near[part] = _squared_length(gaps) <= self.radius * self.radius
        return early[near], late[near]

    def _take_turns(self, early: Ints, late: Ints) -> None:
        """Play out the cover, given every near pair of a run."""
        late = late[np.argsort(early)]
        points, lengths = np.unique(early, return_counts=True)
        ends = offsets(lengths).tolist()
        for point, start, end in zip(points.tolist(), ends, ends[1:], strict=False):
            if self.merged_into[point] == point:
                self.merged_into[self._unmerged(late[start:end])] = point
