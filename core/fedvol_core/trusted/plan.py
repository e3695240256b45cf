"""The plan: which of a provider's cells go into which block. Block 0 is the main block."""

import hashlib
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fedvol_core import limits
from fedvol_core.arrays import Floats, Ints, number_rows, offsets, spans, totals
from fedvol_core.terms import Terms
from fedvol_core.trusted.census import Census, take_census, without_provider
from fedvol_core.trusted.disclosure import FEW
from fedvol_core.trusted.ledger import Blocks, Overlap, TrustedProfile, ranks_of
from fedvol_core.trusted.resale import resales
from fedvol_core.trusted.tokens import Cells
from fedvol_core.utilities import Features, utility_of
from fedvol_core.utilities.prediction import Prediction

Assignment = NDArray[np.uint16]  # (cells,) the block of each of a provider's cells
Indices = NDArray[np.signedinteger[Any]]  # as narrow as they can be, to save memory


@dataclass(frozen=True)
class Layout:
    """What the coordinator keeps of the plan: how many cells of which set each block has."""

    overlap: Overlap
    part_provider: Ints  # (K,) ascending
    part_block: Ints  # (K,) the provider's own block number
    part_set: Ints
    part_cells: Ints
    twins: Ints  # providers whose whole table is within a few cells of a block of another's
    resales: Ints = field(default_factory=lambda: np.zeros(0, dtype=np.int64))  # as in `Ledger`

    def without(self, provider: int) -> "Layout":
        """The layout with one provider forgotten; later ones move up by one."""
        overlap, new_set = without_provider(self.overlap, provider)
        keep = self.part_provider != provider
        owners, twins = self.part_provider[keep], self.twins[self.twins != provider]
        pairs = self.resales.reshape(-1, 2)
        resold = pairs[(pairs != provider).all(axis=1)].ravel()
        return Layout(
            overlap,
            owners - (owners > provider),
            self.part_block[keep],
            new_set[self.part_set[keep]],
            self.part_cells[keep],
            twins - (twins > provider),
            resold - (resold > provider),
        )

    def blocks(self, placements: Sequence[Ints], grams: Iterable[Floats]) -> Blocks:
        """Join each provider's answer to the plan: where each planned block went, and the Grams.

        `grams` may be made one provider at a time, so that the matrices are never held twice.
        """
        sent = offsets(np.array([placement.max() + 1 for placement in placements]))
        planned = offsets(np.array([len(placement) for placement in placements]))
        placed = np.concatenate(placements)[planned[self.part_provider] + self.part_block]
        block, gram = sent[self.part_provider] + placed, np.zeros(0)
        for (start, stop), own in zip(pairwise(sent), grams, strict=True):
            if not start:
                gram = np.empty((sent[-1], *own.shape[1:]))
            gram[start:stop] = own
        part, example = number_rows(np.column_stack([self.part_set, block]))
        return Blocks(
            owner=np.repeat(np.arange(len(placements)), np.diff(sent)),
            gram=gram,
            part_block=block[example],
            part_set=self.part_set[example],
            part_cells=totals(part, self.part_cells, len(example)),
        )


def most_blocks(gram_width: int, providers: int) -> int:
    """How many blocks one provider may be asked for. Terms for `check` may name no provider."""
    each = limits.MAX_GRAM_BYTES // max(providers, 1)
    return min(limits.MAX_BLOCKS, each // (8 * gram_width**2))


def plan_study(
    lists: Iterable[Cells], profiles: Sequence[TrustedProfile], terms: Terms
) -> tuple[Layout, list[Assignment]]:
    """The layout, and each provider's plan, from everyone's list of cells."""
    lists = list(lists)
    census, resold = take_census(lists), resales([cells.sample for cells in lists])
    del lists  # they are most of the memory
    ranks, by_largest, utility = ranks_of(profiles), terms.merge_radius > 0, utility_of(terms)
    layout, assignments = make_plan(
        census, terms.min_group, utility.width, ranks, by_largest, whole=utility.is_judged
    )
    return replace(layout, resales=resold.ravel()), assignments


def features_asked(profiles: Sequence[TrustedProfile], terms: Terms) -> Features:
    """What the Gram matrices are to hold. Under prediction, the smallest table decides."""
    if isinstance(utility := utility_of(terms), Prediction):
        return utility.features_for(min(profile.rows for profile in profiles))
    return utility.features


def make_plan(
    census: Census,
    min_group: int,
    gram_width: int,
    ranks: Ints,
    by_largest: bool = False,
    whole: bool = False,
) -> tuple[Layout, list[Assignment]]:
    """Cells that count alike in every coalition go into the same block, where there are enough.

    `ranks` is as in `Ledger`, and `by_largest` is `largest_holder_counts`. Where rows count, every
    table stays `whole`, and the layout only records the overlap.
    """
    providers = len(census.provider_cells)
    index = np.int32 if len(census.entry_provider) < 2**31 else np.int64
    bounds = offsets(np.bincount(census.entry_provider, minlength=providers))
    order: Indices = np.argsort(census.entry_provider, kind="stable").astype(index)
    entries = np.split(order, bounds[1:-1])
    cell: Indices = np.repeat(np.arange(len(census.cell_size), dtype=index), census.cell_size)
    own = census.provider_cells - np.diff(bounds)

    overlap, block = census.overlap, np.zeros(len(cell), dtype=np.uint16)
    set_order = _in_order(overlap.set_size, ranks[overlap.set_holders])
    for provider, mine in enumerate([] if whole else entries):
        least = max(min_group, math.ceil(len(mine) / (most_blocks(gram_width, providers) - 1)))
        sets = census.cell_set[cell[mine]]
        if by_largest:
            kinds = _larger_holders(overlap, sets, ranks, provider)
            block[mine[kinds >= 0]] = _group(kinds[kinds >= 0], least)
        else:
            # Uneven cells stand apart, or a set's holders' blocks would differ in just those few.
            block[mine] = _group(2 * set_order[sets] + ~census.cell_even[cell[mine]], least)
        if own[provider] + np.count_nonzero(block[mine] == 0) < min_group:
            _take_largest(block, mine)
    twins = _separate_twins(census, cell, entries, own, block) if min_group > 1 else []
    # Tables of a few yes-or-no columns have nearly the same cells by nature.
    twins = [twin for twin in twins if census.provider_cells[twin] >= min_group]

    assignments, parts = [], []
    for provider, mine in enumerate(entries):
        used = np.bincount(block[mine], minlength=1) > 0
        used[0] = True
        blocks = (np.cumsum(used) - 1).astype(np.uint16)[block[mine]]
        assignment = np.zeros(census.provider_cells[provider], dtype=np.uint16)
        assignment[census.entry_place[mine]] = blocks
        assignments.append(assignment)
        parts.append(_parts(census, provider, blocks, census.cell_set[cell[mine]], own[provider]))
    holders, numbers, part_sets, cells = map(np.concatenate, zip(*parts, strict=True))
    alike = np.array(twins, dtype=np.int64)
    return Layout(census.overlap, holders, numbers, part_sets, cells, alike), assignments


def _in_order(sizes: Ints, ranks: Ints) -> Indices:
    """Number sets of ranks, given one after another: larger sets first, then by bit mask.

    Equal sets get the same number, and an empty one gets -1.
    """
    numbers, starts, count = np.full(len(sizes), -1, dtype=np.int32), offsets(sizes), 0
    for size in np.unique(sizes[sizes > 0])[::-1]:
        sets = np.flatnonzero(sizes == size)
        number, distinct = number_rows(np.sort(ranks[starts[sets, None] + np.arange(size)]))
        numbers[sets] = count + number
        count += len(distinct)
    return numbers


def _larger_holders(overlap: Overlap, sets: Indices, ranks: Ints, provider: int) -> Indices:
    """For each of a provider's holder sets, the number of its larger holders' set; -1 if none."""
    known, index = np.unique(sets, return_inverse=True)
    sizes = overlap.set_size[known]
    holders = ranks[overlap.set_holders[spans(overlap.set_start[known], sizes)]]
    larger = holders > ranks[provider]
    counts = np.bincount(np.repeat(np.arange(len(known)), sizes)[larger], minlength=len(known))
    return _in_order(counts, holders[larger])[index]


def _parts(
    census: Census, provider: int, blocks: Assignment, sets: Indices, own: int
) -> tuple[Ints, Ints, Ints, Ints]:
    """One provider's rows of the layout, by block and then set, given those of its entries."""
    pairs = blocks.astype(np.int64)
    pairs <<= 32
    pairs |= sets
    pairs, cells = np.unique(pairs, return_counts=True)
    if own:
        place = np.searchsorted(pairs, census.own_set[provider])
        pairs, cells = (
            np.insert(pairs, place, census.own_set[provider]),
            np.insert(cells, place, own),
        )
    return np.full(len(pairs), provider), pairs >> 32, pairs & 0xFFFFFFFF, cells


def _group(kinds: Indices, least: int) -> Assignment:
    """A block for each kind of at least `least` cells, and for each such run of shorter kinds."""
    known, sizes = np.unique(kinds, return_counts=True)
    block = np.zeros(len(sizes), dtype=np.uint16)
    long = sizes >= least
    count = int(long.sum())
    block[long] = np.arange(1, count + 1)
    run: list[int] = []
    cells = 0
    for short, size in zip(np.flatnonzero(~long).tolist(), sizes[~long].tolist(), strict=True):
        run.append(short)
        cells += size
        if cells >= least:
            count += 1
            block[run] = count
            run, cells = [], 0
    return block[np.searchsorted(known, kinds)]


def _take_largest(block: Assignment, mine: Indices) -> bool:
    """Move a provider's largest other block into its main one, if it has another."""
    sizes = np.bincount(block[mine], minlength=1)
    sizes[0] = 0
    block[mine[block[mine] == sizes.argmax()]] = 0
    return bool(sizes.any())


def _separate_twins(
    census: Census, cell: Indices, entries: Sequence[Indices], own: Ints, block: Assignment
) -> list[int]:
    """Fold away blocks that differ in only a few cells. Returns the providers with no way left."""
    while True:
        pairs = _find_twins(census, cell, entries, own, block)
        loose = {member for pair in pairs for member in pair if member[1]}
        for provider, number in loose:
            mine = entries[provider]
            block[mine[block[mine] == number]] = 0
        if loose:
            continue
        stuck = sorted({provider for pair in pairs for provider, _ in pair})
        grown = [_take_largest(block, entries[provider]) for provider in stuck]
        if not any(grown):
            return stuck


def _find_twins(
    census: Census, cell: Indices, entries: Sequence[Indices], own: Ints, block: Assignment
) -> list[list[tuple[int, int]]]:
    """Groups of (provider, block) in which some differ from the others in 1 to `FEW` cells."""
    names: list[tuple[int, int]] = []
    members: list[Indices] = []  # each block's entries, in order of cell
    number = np.empty(len(block), dtype=np.int32)
    for provider, mine in enumerate(entries):
        sizes = np.bincount(block[mine])
        used = np.flatnonzero(sizes)
        number[mine] = (len(names) + np.cumsum(sizes > 0) - 1).astype(np.int32)[block[mine]]
        names += [(provider, local) for local in used.tolist()]
        ordered, ends = mine[np.argsort(block[mine], kind="stable")], offsets(sizes[used]).tolist()
        members += [ordered[start:end] for start, end in pairwise(ends)]
    alone = np.array([0 if local else own[provider] for provider, local in names], dtype=np.int64)
    size = np.array([len(mine) for mine in members], dtype=np.int64) + alone

    # Equal blocks are compared once, which matters when hundreds of providers hold the same rows.
    equals: dict[bytes | int, list[int]] = {}
    for index in np.flatnonzero(alone <= FEW).tolist():
        content = hashlib.sha256(cell[members[index]].data)
        content.update(census.entry_tag[members[index]].data)
        equals.setdefault(index if alone[index] else content.digest(), []).append(index)
    classes = {same[0]: same for same in equals.values()}
    leads = np.zeros(len(members), dtype=np.bool_)
    leads[list(classes)] = True

    groups = []
    for index in classes:
        mine = members[index]
        # A twin lacks at most FEW of this block's cells, so it holds one of any FEW + 1.
        probes = cell[mine[: FEW + 1]]
        holders = spans(np.searchsorted(cell, probes), census.cell_size[probes].astype(np.int64))
        others = np.unique(number[holders])
        close = (others > index) & leads[others] & (np.abs(size[others] - size[index]) <= FEW)
        for other in others[close].tolist():
            theirs = members[other]
            nearest = theirs[np.searchsorted(cell[theirs][:-1], cell[mine])]
            common = cell[nearest] == cell[mine]
            equal = common & (census.entry_tag[nearest] == census.entry_tag[mine])
            if 0 < size[index] + size[other] - common.sum() - equal.sum() <= FEW:
                groups.append([names[b] for b in classes[index] + classes[other]])
    return groups
