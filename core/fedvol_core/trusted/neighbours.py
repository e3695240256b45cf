"""Propose every pair of points within a radius of each other, in nearly linear time.

Space is cut into boxes. The midpoint of a near pair lies in one box, and both points lie within
half the radius of that box. So each box takes the points that are that close, and compares them
all with one matrix product. A k-d tree's search, by contrast, visits most of a wide table.

NaN is a gap. Two points are compared on the coordinates that both have.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from fedvol_core.arrays import Floats, Ints, number_rows

# These affect the speed, never the pairs found.
BOX_PAIRS = 1 << 20  # a box with no more pairs than this is not cut
FEW_POINTS = 48  # nor is one with so few on either side, for which a cut costs more than it saves
CACHED_PAIRS = 1 << 16  # compared at a time: their distances fill 256 KiB
WORTHWHILE = 0.9  # a cut must leave at most this part of a box's pairs
SAMPLE = 64  # points of each side from which a cut is chosen


@dataclass(frozen=True)
class _Side:
    """The points in or near a box."""

    points: Ints
    outside: Floats  # each one's squared distance from the box


@dataclass(frozen=True)
class _Box:
    sides: tuple[_Side, ...]  # two, or one whose points are compared with one another
    low: Floats
    high: Floats
    part: float  # of the whole search


class NearPairs:
    """A search among (n, d) `points`. It may propose a pair twice, or one a little too far."""

    def __init__(self, points: Floats, radius: float) -> None:
        # A little further than the radius, so that no rounding in the search can lose a pair.
        largest = np.fmax.reduce(np.abs(points), axis=None, initial=0.0)
        self._reach = radius * (1 + 1e-9) + 1e-9 * largest
        self._points = _with_codes(points, 2 * self._reach)
        self._columns = np.ascontiguousarray(self._points.T)
        self._gaps = bool(np.isnan(self._points).any())

    def pairs(self, *sides: Ints) -> Iterator[tuple[Ints, Ints, float]]:
        """Batches of pairs, and the fraction done.

        Pairs join a point of the first side to one of the second. Given one side, which must
        ascend, they join each of its points to later ones, and some to earlier ones too.
        """
        far = np.full(len(self._columns), np.inf)
        boxes = [_Box(tuple(_Side(side, np.zeros(len(side))) for side in sides), -far, far, 1.0)]
        done = 0.0
        while boxes:
            box = boxes.pop()
            if cut := self._best_cut(box):
                boxes += self._halves(box, *cut)
                continue
            done += box.part
            for first, second in self._compare(box.sides[0].points, box.sides[-1].points):
                yield first, second, done

    def _best_cut(self, box: _Box) -> tuple[int, float] | None:
        """The coordinate and the place at which a cut leaves fewest pairs, if one is worthwhile."""
        first, second = len(box.sides[0].points), len(box.sides[-1].points)
        if first * second <= BOX_PAIRS or min(first, second) <= FEW_POINTS:
            return None
        chosen = [side.points[:: max(1, len(side.points) // SAMPLE)] for side in box.sides]
        sample = np.sort(self._points[np.concatenate(chosen)], axis=0)  # gaps come last
        present = np.count_nonzero(~np.isnan(sample), axis=0)
        median = sample[present // 2, np.arange(sample.shape[1])]
        # Where many points equal the median, a cut beside it keeps them all on one side.
        half = self._reach / 2
        places = median + half * np.array([[0], [-1.01], [1.01]])
        below = 1 - (sample > places[:, None] + half).mean(axis=1)
        above = 1 - (sample < places[:, None] - half).mean(axis=1)
        left = np.where((box.low < places) & (places < box.high), below**2 + above**2, np.inf)
        best = np.unravel_index(left.argmin(), left.shape)
        return (int(best[1]), float(places[best])) if left[best] <= WORTHWHILE else None

    def _halves(self, box: _Box, column: int, place: float) -> list[_Box]:
        lower: list[_Side] = []
        upper: list[_Side] = []
        for side in box.sides:
            values = self._columns[column].take(side.points)
            # `fmax` makes a gap's distance 0, so that its point goes both ways.
            before = np.fmax(np.fmax(box.low[column] - values, values - box.high[column]), 0)
            elsewhere = side.outside - before**2
            for half, beyond in ((lower, values - place), (upper, place - values)):
                outside = elsewhere + np.fmax(beyond, before) ** 2
                near = np.flatnonzero(outside <= (self._reach / 2) ** 2)
                half.append(_Side(side.points.take(near), outside.take(near)))
        low, high = box.low.copy(), box.high.copy()
        low[column] = high[column] = place
        return [
            _Box(tuple(lower), box.low, high, box.part / 2),
            _Box(tuple(upper), low, box.high, box.part / 2),
        ]

    def _compare(self, first: Ints, second: Ints) -> Iterator[tuple[Ints, Ints]]:
        if not len(first) or not len(second):
            return
        origin, within = np.nan_to_num(self._points[first[0]]), first is second
        squares, values, present = self._terms(first, origin)
        left = np.hstack([squares, values, present])
        if not within:
            squares, values, present = self._terms(second, origin)
        right = np.hstack([present, -2 * values, squares])
        step = max(FEW_POINTS, CACHED_PAIRS // len(first))
        found, count = [], 0
        for start in range(0, len(second), step):
            some = right[start : start + step]
            distances = left[: start + step if within else None] @ some.T
            rows, columns = np.divmod(np.flatnonzero(distances <= self._reach**2), len(some))
            found.append((first[rows], second[start + columns]))
            count += len(rows)
            if count > BOX_PAIRS or start + step >= len(second):
                yield np.concatenate([a for a, _ in found]), np.concatenate([b for _, b in found])
                found, count = [], 0

    def _terms(self, points: Ints, origin: Floats) -> tuple[NDArray[np.float32], ...]:
        """What (a − b)² = a² − 2ab + b² needs of each point. Rounding only shortens a distance."""
        values = (self._points.take(points, axis=0) - origin).astype(np.float32)
        # A float32 sum of k products is off by at most k · 2⁻²⁴ of their sizes, which add up to at
        # most twice a² + b². There are at most 3d products, and a few roundings before them.
        shrink = 1 - (3 * values.shape[1] + 8) * 2.0**-23
        if not self._gaps:
            squares = np.einsum("ij,ij->i", values, values)[:, None]
            return shrink * squares, values, np.ones_like(squares)
        present = ~np.isnan(values)
        values[~present] = 0
        return shrink * values**2, values, present.astype(np.float32)


def _with_codes(points: Floats, step: float) -> Floats:
    """`points` with their indicators replaced by codes, which lie `step` apart.

    Points that differ in a coordinate with two distant values are never near. A cut along one of a
    category's many indicators would set aside only a few points; a cut along its code halves them.
    """
    low, high = np.fmin.reduce(points), np.fmax.reduce(points)
    is_high, gaps = points == high, np.isnan(points)
    indicator = (is_high | (points == low) | gaps).all(axis=0) & (high - low > step / 2)
    if not indicator.any():
        return points
    together: dict[bytes, list[int]] = {}  # indicators that have their gaps in the same rows
    for column in np.flatnonzero(indicator).tolist():
        together.setdefault(np.packbits(gaps[:, column]).tobytes(), []).append(column)
    codes = []
    for columns in together.values():
        code = number_rows(np.packbits(is_high[:, columns], axis=1).astype(np.int64))[0]
        codes.append(np.where(gaps[:, columns[0]], np.nan, step * code))
    return np.column_stack([points[:, ~indicator], *codes])
