"""What the coordinator knows once all blocks are in. Valuation and flags need nothing else."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fedvol_core.arrays import Bools, Floats, Ints, offsets, spans, totals
from fedvol_core.games import Pool
from fedvol_core.utilities.scale import Profile


@dataclass(frozen=True)
class Overlap:
    """Who holds cells together, and with how many rows, once the tokens are forgotten.

    A *holder set* is the providers that occupy a cell; a cell that nobody shares has a set of one.
    A *pattern* is the cells of one holder set that have the same row count at each holder and are
    all even or all uneven. A cell is *even* if its holders have the same mean in it, as copies do.
    A holder has 0 rows in a cell if it merged all of them into rows elsewhere.
    """

    set_size: Ints  # (S,) holders in each set
    set_holders: Ints  # (sum of set_size,) provider indices, ascending within a set
    pattern_set: Ints  # (P,)
    pattern_cells: Ints  # (P,) cells that follow the pattern
    pattern_even: Ints  # (P,) 1 or 0
    pattern_rows: Ints  # rows at each holder of each pattern, laid out like `pattern_holders`

    @cached_property
    def set_start(self) -> Ints:
        """(S + 1,) where each set starts in `set_holders`."""
        return offsets(self.set_size)

    @cached_property
    def set_cells(self) -> Ints:
        """(S,) cells of each holder set."""
        return totals(self.pattern_set, self.pattern_cells, len(self.set_size))

    @cached_property
    def pattern_size(self) -> Ints:
        """(P,) holders in each pattern."""
        return self.set_size[self.pattern_set]

    @cached_property
    def pattern_holders(self) -> Ints:
        """The holders of pattern 0, then those of pattern 1, and so on."""
        return self.set_holders[spans(self.set_start[self.pattern_set], self.pattern_size)]

    @cached_property
    def entry_pattern(self) -> Ints:
        """The pattern of each *entry*: each place in `pattern_holders` and `pattern_rows`."""
        return np.repeat(np.arange(len(self.pattern_set)), self.pattern_size)

    @cached_property
    def entry_cells(self) -> Ints:
        return self.pattern_cells[self.entry_pattern]


@dataclass(frozen=True)
class Blocks:
    """Every provider's blocks, and the holder sets that each one's cells belong to.

    A *part* is the cells of one holder set inside one block. A block of several parts is *mixed*.
    """

    owner: Ints  # (B,) provider index, ascending
    gram: Floats  # (B, w, w) the sum of v vᵀ over the block's cells, for the utility's features v
    part_block: Ints  # (K,) ascending
    part_set: Ints  # (K,)
    part_cells: Ints  # (K,)


COARSE_GRIDS = (2, 4, 8)
# What can keep rows from counting as they were written. Each is told only as a yes or a no.
LOSSES = ("dropped", "withheld", "clipped")


@dataclass(frozen=True)
class TrustedProfile(Profile):
    """What one provider said of its table. Its moments are those of its distinct rows."""

    coarse_cells: tuple[int, ...]  # cells that it occupies at ω times each of `COARSE_GRIDS`
    emptied_cells: int = 0  # further cells, all of whose rows it merged into rows elsewhere
    losses: tuple[str, ...] = ()  # those of `LOSSES` that befell at least `HEAVY_LOSS` of its rows
    shape: Floats | None = None  # (w, w) under `max_influence`


def ranks_of(profiles: Sequence[TrustedProfile]) -> Ints:
    """(M,) each provider's place from the smallest, 0, up. The providers' order plays no part."""
    sizes = [(a.cells + a.emptied_cells, a.rows, a.moments.mean.tolist(), a.name) for a in profiles]
    return np.argsort(sorted(range(len(sizes)), key=sizes.__getitem__))


@dataclass(frozen=True)
class Ledger(Pool):
    """A study's submissions. A constant feature's row and column of every Gram matrix are 0."""

    profiles: tuple[TrustedProfile, ...]
    overlap: Overlap
    blocks: Blocks
    resales: Sequence[int] = ()  # pairs, one after another, that hold the same rows or nearly
    twins: Sequence[int] = ()  # providers whose table is within a few cells of another's block
    whitening: Floats | None = None  # (w, w) under `max_influence`

    def grams(self) -> Floats:
        """(M, w, w) the sum of each provider's blocks."""
        own = np.zeros((len(self.profiles), *self.blocks.gram.shape[1:]))
        np.add.at(own, self.blocks.owner, self.blocks.gram)
        return own

    def meeting(self, first: Bools, second: Bools) -> Floats:
        """At [a, b], the cells for which a has an entry among `first`, and b among `second`."""
        from scipy.sparse import csr_array

        overlap = self.overlap
        holders, patterns = overlap.pattern_holders, overlap.entry_pattern
        shape = len(self.profiles), len(overlap.pattern_set)
        one, other = (
            csr_array((amounts[chosen], (holders[chosen], patterns[chosen])), shape)
            for chosen, amounts in ((first, overlap.entry_cells), (second, 1.0 * second))
        )
        cells: Floats = csr_array(one @ other.T).toarray()
        return cells

    @property
    def largest_holder_counts(self) -> bool:
        """Whether a shared cell counts as its largest holder has it, and not as their mean."""
        return self.terms.merge_radius > 0

    @cached_property
    def ranks(self) -> Ints:
        return ranks_of(self.profiles)

    def is_own(self, sets: Ints, holders: Ints) -> Bools:
        """Whether each of `holders` has its set's cells count in full, whoever else is in."""
        overlap = self.overlap
        if self.largest_holder_counts:
            highest = np.maximum.reduceat(self.ranks[overlap.set_holders], overlap.set_start[:-1])
            return np.equal(self.ranks[holders], highest[sets])
        return np.equal(overlap.set_size[sets], 1)
