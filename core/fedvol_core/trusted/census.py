"""Match every provider's tokens: who shares which cell."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from operator import attrgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fedvol_core import limits
from fedvol_core.arrays import Bools, Ints, number_rows, offsets, run_starts, totals
from fedvol_core.trusted.ledger import Overlap
from fedvol_core.trusted.tokens import Cells, halves

RANGE_CELLS = 1 << 16
MOST_RANGES = 128


@dataclass(frozen=True)
class Census:
    """The overlap, and where each shared cell lies in its holders' lists.

    An *entry* is one provider's hold on one shared cell. Entries go by cell, then provider. A cell
    that a provider emptied by merging is in the overlap, but is no entry and none of its cells.
    """

    overlap: Overlap
    provider_cells: Ints  # (M,)
    own_set: Ints  # (M,) the holder set of each provider alone; -1 if it shares all its cells
    # These are narrow, since they are most of the coordinator's memory when tables overlap.
    cell_size: NDArray[np.uint16]  # (C,) entries of each shared cell
    cell_set: NDArray[np.int32]  # (C,)
    cell_even: Bools  # (C,)
    entry_provider: NDArray[np.uint16]  # (E,)
    entry_place: NDArray[np.int32]  # (E,) index into the provider's cells
    entry_tag: NDArray[np.uint32]  # (E,)


def take_census(providers: Sequence[Cells]) -> Census:
    """Goes through the tokens range by range, so that the work needs little memory of its own."""
    sizes = np.array([len(cells) for cells in providers])
    count = min(MOST_RANGES, 1 + int(sizes.sum()) // RANGE_CELLS)
    first_keys = np.arange(count, dtype=np.uint64) * np.uint64((2**64 - 1) // count)
    starts = [np.searchsorted(halves(cells.tokens)[:, 0], first_keys) for cells in providers]
    cuts = np.column_stack([starts, sizes]).T
    ranges = [one for cut in pairwise(cuts) if (one := _census_of(providers, *cut))]
    census = ranges[0] if len(ranges) == 1 else _joined(ranges)
    for provider, cells in enumerate(providers):
        if not cells.counts.all():
            mine, before = census.entry_provider == provider, np.cumsum(cells.counts > 0) - 1
            census.entry_place[mine] = before[census.entry_place[mine]]
    return census


def _joined(ranges: Sequence[Census]) -> Census:
    sizes = np.sum([one.provider_cells for one in ranges], axis=0)

    def joined(field: str) -> Any:
        return np.concatenate([attrgetter(field)(one) for one in ranges])

    fields = ("size", "holders", "rows", "even", "cells")
    overlap, sets = overlap_of(*(joined(f"overlap.pattern_{field}") for field in fields))
    own_set = np.full(len(sizes), -1)
    first = offsets(np.array([len(one.overlap.pattern_set) for one in ranges]))
    for one, pattern_set in zip(ranges, np.split(sets, first[1:-1]), strict=True):
        new_set = np.empty(len(one.overlap.set_size), dtype=np.int32)
        new_set[one.overlap.pattern_set] = pattern_set
        one.cell_set[:] = new_set[one.cell_set]
        own_set[one.own_set >= 0] = new_set[one.own_set[one.own_set >= 0]]
    rest = ("cell_size", "cell_set", "cell_even", "entry_provider", "entry_place", "entry_tag")
    return Census(overlap, sizes, own_set, *map(joined, rest))


def _census_of(providers: Sequence[Cells], begin: Ints, end: Ints) -> Census | None:
    """Of each provider's list from `begin` to `end`, unless no cell there has rows."""
    cuts = list(zip(providers, map(slice, begin.tolist(), end.tolist()), strict=True))
    tokens = np.concatenate([cells.tokens[cut] for cells, cut in cuts])
    rows = np.concatenate(
        [cells.counts[cut] for cells, cut in cuts], dtype=np.int64, casting="unsafe"
    )
    holder = np.repeat(np.arange(len(providers)), end - begin)
    if not rows.any():
        return None
    shared, cell_size = _shared(halves(tokens).astype(np.uint64))
    kept = np.add.reduceat(rows[shared] > 0, offsets(cell_size)[:-1], dtype=np.int64)
    shared = shared[np.repeat(kept > 0, cell_size)]
    cell_size, kept = cell_size[kept > 0], kept[kept > 0]
    entries = shared[rows[shared] > 0]
    place = entries + (begin - offsets(end - begin)[:-1])[holder[entries]]
    tags = np.concatenate([cells.tags[cut] for cells, cut in cuts])[entries]

    cell = np.repeat(np.arange(len(cell_size)), kept)
    differs = tags != tags[offsets(kept)[cell]]
    even = np.bincount(cell[differs], minlength=len(cell_size)) == 0
    span = limits.MAX_ROWS + 1
    kinds, own_cells = np.unique(np.delete(holder * span + rows, shared), return_counts=True)
    kinds, own_cells = kinds[kinds % span > 0], own_cells[kinds % span > 0]
    own, own_rows = np.divmod(kinds, span)
    overlap, sets = overlap_of(
        size=np.concatenate([cell_size, np.ones_like(own)]),
        holders=np.concatenate([holder[shared], own]),
        rows=np.concatenate([rows[shared], own_rows]),
        even=np.concatenate([even, np.ones_like(own)]),
        cells=np.concatenate([np.ones_like(cell_size), own_cells]),
    )
    own_set = np.full(len(providers), -1)
    own_set[own] = sets[len(cell_size) :]
    return Census(
        overlap,
        end - begin - np.bincount(holder[rows == 0], minlength=len(providers)),
        own_set,
        kept.astype(np.uint16),
        sets[: len(cell_size)].astype(np.int32),
        even,
        holder[entries].astype(np.uint16),
        place.astype(np.int32),
        tags.astype(np.uint32),
    )


def _shared(tokens: NDArray[np.uint64]) -> tuple[Ints, Ints]:
    """Which of (n, 2) tokens are repeated, in order of token; and how often each token is."""
    order = np.argsort(tokens[:, 0], kind="stable")
    starts = run_starts(tokens[order, 0])
    if (run_starts(tokens[order, 1]) & ~starts).any():
        order = np.lexsort((tokens[:, 1], tokens[:, 0]))
        starts = run_starts(tokens[order])
    sizes = np.diff(np.flatnonzero(starts), append=len(order))
    return order[np.repeat(sizes > 1, sizes)], sizes[sizes > 1]


def overlap_of(
    size: Ints, holders: Ints, rows: Ints, even: Ints, cells: Ints
) -> tuple[Overlap, Ints]:
    """Gather groups of like cells into holder sets and patterns; also return each group's set.

    Group g has `cells[g]` cells and `size[g]` consecutive entries of `holders` and `rows`. Sets are
    numbered as the plan takes them: more holders first, then by bit mask.
    """
    start = offsets(size)
    group_set = np.full(len(size), -1)
    fields: list[tuple[Ints, ...]] = []
    set_count = 0
    for width in np.unique(size[size > 0])[::-1]:
        groups = np.flatnonzero(size == width)
        entries = start[groups, None] + np.arange(width)
        sets, set_example = number_rows(holders[entries])
        group_set[groups] = set_count + sets
        patterns, example = number_rows(np.column_stack([rows[entries], even[groups], sets]))
        fields.append(
            (
                np.full(len(set_example), width),
                holders[entries[set_example]].ravel(),
                set_count + sets[example],
                totals(patterns, cells[groups], len(example)),
                even[groups[example]],
                rows[entries[example]].ravel(),
            )
        )
        set_count += len(set_example)
    return Overlap(*map(np.concatenate, zip(*fields, strict=True))), group_set


def without_provider(overlap: Overlap, provider: int) -> tuple[Overlap, Ints]:
    """The overlap as if `provider` had never been there, and what each old set has become.

    Later providers move up by one. A set of that provider alone becomes -1.
    """
    keep = overlap.pattern_holders != provider
    holders = overlap.pattern_holders[keep]
    size = np.bincount(overlap.entry_pattern[keep], minlength=len(overlap.pattern_set))
    reduced, pattern_set = overlap_of(
        size=size,
        holders=holders - (holders > provider),
        rows=overlap.pattern_rows[keep],
        even=np.where(size == 1, 1, overlap.pattern_even),
        cells=overlap.pattern_cells,
    )
    new_set = np.empty(len(overlap.set_size), dtype=np.int64)
    new_set[overlap.pattern_set] = pattern_set
    return reduced, new_set
