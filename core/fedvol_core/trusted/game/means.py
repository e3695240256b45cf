"""What a coalition holds of shared cells: of each, the mean over its holders in the coalition."""

from functools import cached_property

import numpy as np

from fedvol_core.arrays import Floats, Ints, offsets, spans
from fedvol_core.trusted.game.parts import BlockParts, sparse
from fedvol_core.trusted.game.rho import Rho
from fedvol_core.trusted.ledger import Ledger

MOST_NUMBERS = 1 << 25  # of all holders' matrices for all sets


class Means:
    """`members` is always (M, K): 1.0 where a provider is in a coalition, else 0.0."""

    def __init__(self, ledger: Ledger, parts: BlockParts, grams: Floats, rho: Rho) -> None:
        """`parts` are those with several holders, and `grams` is (E, B) for all blocks."""
        overlap, providers = ledger.overlap, len(ledger.profiles)
        self.parts, self.rho, self._providers = parts, rho, providers
        blocks, self.part_block = np.unique(parts.block, return_inverse=True)
        sets, part_set = np.unique(parts.set, return_inverse=True)
        self.block_grams, self._owner = grams.take(blocks, axis=1), ledger.blocks.owner[blocks]
        sizes = overlap.set_size[sets]
        self._sets = Queues(sizes, overlap.set_holders[spans(overlap.set_start[sets], sizes)])
        self._holders = sparse(self._sets.group, self._sets.holder, np.ones(sizes.sum()), providers)
        self._weights = sparse(self.part_block, part_set, parts.fraction, len(sets))
        places = self._sets.group * providers + self._sets.holder
        self._part_place = np.searchsorted(places, part_set * providers + parts.owner)

        shared = overlap.pattern_size > 1
        entries = shared[overlap.entry_pattern]
        self.patterns = Queues(overlap.pattern_size[shared], overlap.pattern_holders[entries])
        self.cells = overlap.pattern_cells[shared].astype(np.float64)
        self.rows = overlap.pattern_rows[entries].astype(np.float64)
        self._rows = sparse(self.patterns.group, self.patterns.holder, self.rows, providers)

        self.height = max(len(parts.block), len(self.cells))  # of a coalition's temporary arrays
        # Of one coalition, and of one order of arrival.
        self.work = len(parts.block) + len(self.cells) + 4 * len(blocks)
        numbers, counting = len(grams) * len(places), len(self.rows) * (rho.depth + 1)
        self.steps_work = 6 * (numbers + counting) if numbers <= MOST_NUMBERS else np.inf

    def grams(self, members: Floats) -> Floats:
        """(E, K) packed Gram matrices."""
        weights: Floats = self._weights @ (1 / np.maximum(self._holders @ members, 1))
        return self.block_grams @ (weights * members[self._owner])

    def tallies(self, members: Floats) -> Floats:
        """(depth + 1, K) for `Rho.log_product`."""
        rows = self._rows @ members
        return np.array([self.cells @ self.rho.tally(n, rows) for n in range(self.rho.depth + 1)])

    def steps(self, arrival: Ints) -> tuple[Floats, Floats]:
        """(E, M) and (depth + 1, M): what each adds, if provider i is in place `arrival[i]`."""
        sets, order = self._sets, self._sets.in_order(arrival)
        holders, grams, tallies = sets.holder[order], [], []
        present, earlier = sets.turn + 1.0, np.maximum(sets.turn, 1.0)
        for sent in (entry[order] for entry in self._sent):
            moves = (sent - sets.before(sent) / earlier) / present  # of each set's mean
            grams.append(np.bincount(holders, moves, self._providers))

        patterns, order = self.patterns, self.patterns.in_order(arrival)
        holders, cells, rows = patterns.holder[order], self.cells[patterns.group], self.rows[order]
        before = patterns.before(rows)
        for index in range(self.rho.depth + 1):
            changes = self.rho.tally(index, before + rows) - self.rho.tally(index, before)
            tallies.append(np.bincount(holders, cells * changes, self._providers))
        return np.array(grams, dtype=np.float64), np.array(tallies, dtype=np.float64)

    @cached_property
    def _sent(self) -> list[Floats]:
        """Entry by entry, the matrix that each holder of each set sent for its cells."""
        amounts = (entry[self.part_block] * self.parts.fraction for entry in self.block_grams)
        places = len(self._sets.holder)
        return [np.bincount(self._part_place, one, places).astype(np.float64) for one in amounts]

    def cell_values(self, first: Floats) -> Floats:
        """(M,) as in `VolumeGame.cell_values`. A cell is new with the first of its holders."""
        new = self.cells * first[np.bincount(self.patterns.group) - 1]
        values = np.bincount(self.patterns.holder, new[self.patterns.group], self._providers)
        return values.astype(np.float64)


class Queues:
    """Groups of holders: those of group 0, then those of group 1, and so on."""

    def __init__(self, sizes: Ints, holder: Ints) -> None:
        self.holder, self.group = holder, np.repeat(np.arange(len(sizes)), sizes)
        self._head = offsets(sizes)[self.group]
        self.turn = np.arange(len(holder)) - self._head

    def in_order(self, arrival: Ints) -> Ints:
        """The indices that sort each group, if provider i arrives in place `arrival[i]`."""
        return np.argsort(self.group * len(arrival) + arrival[self.holder], kind="stable")

    def before(self, amounts: Floats) -> Floats:
        """For each place, the sum of the amounts ahead of it in its group."""
        sums: Floats = amounts.cumsum() - amounts
        sums -= sums[self._head]
        return sums
