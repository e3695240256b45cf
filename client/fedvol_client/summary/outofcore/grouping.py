"""Bringing equal records together, within one array and across a table that is held in pieces.

A *run* is a piece of a table sorted by a key that is spread evenly over 64 bits. A *part* is one
range of keys, cut from every run. Equal records have equal keys, so they meet in one part.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from fedvol_client.summary.outofcore.workspace import Stored
from fedvol_core.arrays import Ints, run_starts, spans, strides
from fedvol_core.utilities.hashing import Words

Number = TypeVar("Number", np.int64, np.float64)

# The number of parts fixes the order in which sums are taken, and so the last bits of what is sent.
# It must not depend on the machine, and a change stops a client from resuming a study under way.
PART_BYTES = 16 << 20
MANY_PARTS = 32  # every run is cut once a part, so from here on parts grow before more are made
MOST_GROWTH = 4
MOST_PARTS = 1 << 12

_RANGE_STARTS = np.arange(MOST_PARTS, dtype=np.uint64) * np.uint64(2**64 // MOST_PARTS)


def nearly_sorted(keys: Words) -> tuple[Ints, Words]:
    """The stable order of keys by all but their lowest bits, and the sorted keys without those."""
    # Sorting keys that carry their record's number is several times as fast as `argsort`.
    low = np.uint64((1 << len(keys).bit_length()) - 1)
    packed = keys & ~low
    packed |= np.arange(len(keys), dtype=np.uint64)
    packed.sort()
    order = (packed & low).view(np.int64)
    packed &= ~low
    return order, packed


@dataclass(frozen=True)
class Groups:
    """Records in order of key, in groups of equal ones. Within a group they keep their order."""

    order: Ints  # (n,) record numbers
    starts: Ints  # (groups,) where each begins in `order`
    leaders: Ints  # (groups,) the first record of each

    @classmethod
    def of(cls, keys: Words, rest: Words) -> "Groups":
        """Group records by (n,) `keys`; the (n, k) `rest` tells apart those whose keys collide."""
        order, packed = nearly_sorted(keys)
        first = run_starts(packed)
        later = np.flatnonzero(~first)
        differs = _differs(keys, rest, order[later], order[later - 1])
        if differs.any():
            mixed = np.unique(packed[later[differs]])
            begin = np.searchsorted(packed, mixed)
            places = spans(begin, np.searchsorted(packed, mixed, side="right") - begin)
            records = order[places]
            order[places] = records = records[np.lexsort((*rest[records].T, keys[records]))]
            first[places[1:]] = _differs(keys, rest, records[1:], records[:-1])
        starts = np.flatnonzero(first)
        return cls(order, starts, order if len(starts) == len(order) else order[starts])

    def sizes(self) -> Ints:
        return np.diff(self.starts, append=len(self.order))

    def numbers(self) -> NDArray[np.uint32]:
        """Each record's group."""
        numbers = np.empty(len(self.order), dtype=np.uint32)
        numbers[self.order] = np.repeat(np.arange(len(self.starts), dtype=np.uint32), self.sizes())
        return numbers

    def sums(self, values: NDArray[Number]) -> NDArray[Number]:
        """The sum over each group of (n,) or (n, d) `values`."""
        sums = values.take(self.leaders, axis=0)
        if len(self.starts) < len(self.order):
            sizes = self.sizes()
            crowded = np.flatnonzero(sizes > 1)
            sizes = sizes[crowded]
            members = values.take(self.order[spans(self.starts[crowded], sizes)], axis=0)
            sums[crowded] = np.add.reduceat(members, np.cumsum(sizes) - sizes)
        return sums


def _differs(keys: Words, rest: Words, these: Ints, those: Ints) -> NDArray[np.bool_]:
    differs: NDArray[np.bool_] = keys[these] != keys[those]
    for some in strides(len(these), rest.shape[1]):
        unequal = rest.take(these[some], axis=0) != rest.take(those[some], axis=0)
        if unequal.any():
            differs[some] |= unequal.any(axis=1)
    return differs


def range_offsets(keys: Words) -> Ints:
    """Where each of `MOST_PARTS` equal ranges begins among nearly sorted keys, and their end."""
    return np.append(np.searchsorted(keys, _RANGE_STARTS), len(keys))


def part_count(records: int, width: int) -> int:
    """The power of two that cuts records of `width` 8-byte values into parts of a good size."""
    # Keys, counts and indices weigh as much as a few more values.
    needed = -(-records * 8 * (width + 4) // PART_BYTES)
    needed = max(min(needed, MANY_PARTS), -(-needed // MOST_GROWTH))
    return min(MOST_PARTS, 1 << max(0, needed - 1).bit_length())


def cuts_of(offsets: Sequence[Ints], parts: int) -> Ints:
    """(runs, parts + 1): where each part begins in each run."""
    return np.array([run[:: MOST_PARTS // parts] for run in offsets])


def parts_of(runs: Sequence[Stored], cuts: Ints) -> Iterator[Stored]:
    """Each part of a table, joined from all runs. `cuts` is (runs, parts + 1) offsets."""
    for begin, end in zip(cuts.T, cuts.T[1:], strict=False):
        yield Stored.joined(map(Stored.cut, runs, begin.tolist(), end.tolist()))
