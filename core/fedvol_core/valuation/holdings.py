"""What a coalition holds: its Gram matrix from weighted blocks, and its tallies of cells."""

from dataclasses import dataclass

import numpy as np

from fedvol_core.arrays import Floats, Ints, offsets, spans, totals
from fedvol_core.cells.ledger import Ledger
from fedvol_core.valuation.rho import Rho

# The most numbers in one temporary array: 8 MiB.
WORKSPACE = 1 << 20


class Sparse:
    """A matrix given by its entries, in ascending order of row and with some in every row."""

    def __init__(self, rows: Ints, columns: Ints, entries: Floats, width: int) -> None:
        self._starts = np.flatnonzero(np.diff(rows, prepend=-1))
        self._rows, self._columns, self._entries = rows, columns, entries
        self._dense = None
        # BLAS is so much faster per entry that a matrix of mostly zeros still wins.
        if len(self._starts) * width <= min(100 * len(rows), 4 * WORKSPACE):
            self._dense = np.zeros((len(self._starts), width))
            np.add.at(self._dense, (rows, columns), entries)

    def __matmul__(self, other: Floats) -> Floats:
        if self._dense is not None:
            return self._dense @ other
        if other.shape[1] < 32:
            sums = [np.bincount(self._rows, self._entries * x[self._columns]) for x in other.T]
            return np.array(sums, dtype=np.float64).T
        picked = other[self._columns]
        picked *= self._entries[:, None]
        return np.add.reduceat(picked, self._starts)


@dataclass(frozen=True)
class Parts:
    """Parts of blocks. Each is taken to have its share, by cells, of its block's Gram matrix."""

    block: Ints  # ascending
    owner: Ints
    set: Ints
    fraction: Floats
    holders: Ints  # in its set


def parts_of(ledger: Ledger) -> Parts:
    blocks = ledger.blocks
    cells = totals(blocks.part_block, blocks.part_cells, len(blocks.owner))
    return Parts(
        blocks.part_block,
        blocks.owner[blocks.part_block],
        blocks.part_set,
        blocks.part_cells / cells[blocks.part_block],
        ledger.overlap.set_size[blocks.part_set],
    )


def grand_weights(parts: Parts) -> Floats:
    """(B,) each block's weight in the grand coalition."""
    return np.bincount(parts.block, parts.fraction / parts.holders).astype(np.float64)


def by_owner(owner: Ints, amounts: Floats, providers: int) -> Floats:
    """(E, M) sums of the columns of (E, n) `amounts`, for ascending owners."""
    result = np.zeros((len(amounts), providers))
    starts = np.flatnonzero(np.diff(owner, prepend=-1))
    if len(starts):
        result[:, owner[starts]] = np.add.reduceat(amounts, starts, axis=1)
    return result


class Holdings:
    """Sums over coalitions. What nobody shares simply adds up; the rest depends on who is in.

    `members` is always (M, K): 1.0 where a provider is in a coalition, else 0.0.
    """

    def __init__(self, ledger: Ledger, grams: Floats) -> None:
        """`grams` is (E, B): the packed entries of each block."""
        overlap, parts = ledger.overlap, parts_of(ledger)
        self.providers = len(ledger.accounts)
        self.provider_cells = totals(parts.owner, ledger.blocks.part_cells, self.providers)
        self.rho = Rho.of(ledger.terms.alpha, int(self.provider_cells.min()))

        shared = parts.holders > 1
        own = np.bincount(parts.block, parts.fraction * ~shared)
        self.own_grams = by_owner(ledger.blocks.owner, grams * own, self.providers)
        blocks, block = np.unique(parts.block[shared], return_inverse=True)
        sets, set_index = np.unique(parts.set[shared], return_inverse=True)
        self.shared_grams = np.ascontiguousarray(grams[:, blocks])
        self.parts = Parts(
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

        alone, starts = overlap.pattern_size == 1, offsets(overlap.pattern_size)[:-1]
        holder, rows = overlap.pattern_holders[starts[alone]], overlap.pattern_rows[starts[alone]]
        cells = overlap.pattern_cells[alone]
        self.own_tallies = np.array(
            [
                np.bincount(holder, cells * self.rho.tally(index, rows), self.providers)
                for index in range(self.rho.depth + 1)
            ],
            dtype=np.float64,
        )
        sizes = overlap.pattern_size[~alone]
        where = spans(starts[~alone], sizes)
        self.pattern_cells = overlap.pattern_cells[~alone].astype(np.float64)
        # One entry per holder of each shared pattern.
        self.entry_pattern = np.repeat(np.arange(len(sizes)), sizes)
        self.entry_holder = overlap.pattern_holders[where]
        self.entry_rows = overlap.pattern_rows[where].astype(np.float64)
        self._rows = Sparse(self.entry_pattern, self.entry_holder, self.entry_rows, self.providers)

    def grams(self, members: Floats) -> Floats:
        """(E, K) packed Gram matrices."""
        # Many entries and few coalitions: let each matrix, not each entry, be contiguous.
        wide = len(self.own_grams) > members.shape[1]
        result = (members.T @ self.own_grams.T).T if wide else self.own_grams @ members
        for batch in self._batches(members, len(self.parts.block)):
            inside = members[:, batch]
            weights = self._weights @ (1 / np.maximum(self._holders @ inside, 1))
            result[:, batch] += self.shared_grams @ (weights * inside[self._block_owner])
        return result

    def tallies(self, members: Floats) -> Floats:
        """(depth + 1, K) for `Rho.log_product`."""
        result: Floats = self.own_tallies @ members
        for batch in self._batches(members, len(self.entry_rows)):
            rows = self._rows @ members[:, batch]
            for index in range(len(result)):
                result[index, batch] += self.pattern_cells @ self.rho.tally(index, rows)
        return result

    def _batches(self, members: Floats, height: int) -> list[slice]:
        if not height:
            return []
        step = max(1, WORKSPACE // height)
        return [slice(start, start + step) for start in range(0, members.shape[1], step)]
