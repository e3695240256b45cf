"""What a coalition holds: its Gram matrix from weighted blocks, and its tallies of cells."""

import numpy as np

from fedvol_core.arrays import Floats, Ints, spans, totals
from fedvol_core.trusted.game.parts import WORKSPACE, BlockParts, Sparse
from fedvol_core.trusted.game.precedence import Claims
from fedvol_core.trusted.game.rho import Rho
from fedvol_core.trusted.ledger import Ledger
from fedvol_core.utilities import packed


def by_owner(owner: Ints, amounts: Floats, weights: Floats, providers: int) -> Floats:
    """(E, M) weighted sums of the columns of (E, n) `amounts`, for ascending owners.

    Where there is nothing to weigh or add, the result is `amounts` itself and not a copy.
    """
    starts = np.flatnonzero(np.diff(owner, prepend=-1))
    if len(starts) == len(owner) == providers and (weights == 1).all():
        return amounts
    result, height = np.zeros((len(amounts), providers)), max(1, WORKSPACE // len(owner))
    for start in range(0, len(amounts), height):
        rows = slice(start, start + height)
        result[rows, owner[starts]] = np.add.reduceat(amounts[rows] * weights, starts, axis=1)
    return result


class Holdings:
    """Sums over coalitions. What nobody shares simply adds up; the rest depends on who is in.

    A shared cell counts as the mean over its holders in the coalition, unless it is among `claims`.
    `members` is always (M, K): 1.0 where a provider is in a coalition, else 0.0.
    """

    def __init__(self, ledger: Ledger, parts: BlockParts, grams: Floats) -> None:
        """`grams` is (E, B): the packed entries of each block."""
        overlap = ledger.overlap
        self.providers = len(ledger.profiles)
        self.provider_cells = totals(parts.owner, ledger.blocks.part_cells, self.providers)
        self.rho = Rho.of(ledger.terms.alpha, int(self.provider_cells.min()))

        entry_pattern = np.repeat(np.arange(len(overlap.pattern_set)), overlap.pattern_size)
        self.claims = None
        # A part or an entry is a provider's own if it counts whenever that provider is in.
        if ledger.largest_holder_counts:
            own_part = ledger.is_largest(parts.set, parts.owner)
            own_entry = ledger.is_largest(
                overlap.pattern_set[entry_pattern], overlap.pattern_holders
            )
            shared, shared_pattern = (
                np.zeros_like(own_part),
                np.zeros(len(overlap.pattern_set), bool),
            )
            if not own_part.all():
                self.claims = Claims(ledger, parts.where(~own_part), grams, self.rho)
        else:
            shared, shared_pattern = parts.holders > 1, overlap.pattern_size > 1
            own_part, own_entry = ~shared, ~shared_pattern[entry_pattern]

        own = np.bincount(parts.block, parts.fraction * own_part).astype(np.float64)
        self.own_grams = by_owner(ledger.blocks.owner, grams, own, self.providers)
        blocks, block = np.unique(parts.block[shared], return_inverse=True)
        sets, set_index = np.unique(parts.set[shared], return_inverse=True)
        self.shared_grams = grams.take(blocks, axis=1)
        self.parts = BlockParts(
            block, parts.owner[shared], set_index, parts.fraction[shared], parts.holders[shared]
        )
        self.sets = len(sets)
        self._block_owner = ledger.blocks.owner[blocks]
        self.set_size = overlap.set_size[sets]
        self.set_holders = overlap.set_holders[spans(overlap.set_start[sets], self.set_size)]
        self._holders = Sparse(
            np.repeat(np.arange(self.sets), self.set_size),
            self.set_holders,
            np.ones(len(self.set_holders)),
            self.providers,
        )
        self._weights = Sparse(block, set_index, self.parts.fraction, self.sets)

        self.own_tallies = self.rho.tallies(
            overlap.pattern_holders[own_entry],
            overlap.pattern_cells[entry_pattern[own_entry]],
            overlap.pattern_rows[own_entry],
            self.providers,
        )
        sizes = overlap.pattern_size[shared_pattern]
        where = shared_pattern[entry_pattern]
        self.pattern_cells = overlap.pattern_cells[shared_pattern].astype(np.float64)
        # One entry per holder of each shared pattern.
        self.entry_pattern = np.repeat(np.arange(len(sizes)), sizes)
        self.entry_holder = overlap.pattern_holders[where]
        self.entry_rows = overlap.pattern_rows[where].astype(np.float64)
        self._rows = Sparse(self.entry_pattern, self.entry_holder, self.entry_rows, self.providers)

    @property
    def work(self) -> float:
        """What the shared cells add to the work of a coalition. A queue takes four passes."""
        queued = len(self.claims.queue) if self.claims else 0
        return len(self.parts.block) + len(self.pattern_cells) + 4 * queued

    def grams(self, members: Floats) -> Floats:
        """(E, K) packed Gram matrices."""
        result = packed.weighted(self.own_grams, members)
        for batch in self._batches(members, len(self.parts.block)):
            inside = members[:, batch]
            weights = self._weights @ (1 / np.maximum(self._holders @ inside, 1))
            result[:, batch] += self.shared_grams @ (weights * inside[self._block_owner])
        if self.claims:
            for batch in self._batches(members, len(self.claims.queue)):
                result[:, batch] += self.claims.grams(members[:, batch])
        return result

    def tallies(self, members: Floats) -> Floats:
        """(depth + 1, K) for `Rho.log_product`."""
        result: Floats = self.own_tallies @ members
        for batch in self._batches(members, len(self.entry_rows)):
            rows = self._rows @ members[:, batch]
            for index in range(len(result)):
                result[index, batch] += self.pattern_cells @ self.rho.tally(index, rows)
        if self.claims:
            for batch in self._batches(members, len(self.claims.queue)):
                result[:, batch] += self.claims.tallies(members[:, batch])
        return result

    def _batches(self, members: Floats, height: int) -> list[slice]:
        if not height:
            return []
        step = max(1, WORKSPACE // height)
        return [slice(start, start + step) for start in range(0, members.shape[1], step)]
