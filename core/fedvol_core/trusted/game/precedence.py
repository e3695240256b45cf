"""What a coalition holds under `merge_radius`: of each shared cell, what its largest holder kept.

Merging keeps different rows of a table and of a part of that table, so their kept cells barely
match. But each provider also names the cells whose rows it merged away. A kept cell then counts
only while no larger member of the coalition occupies it, and a part of a table adds nothing to the
whole.

A *claim* is one provider's kept cells of one holder set that has a larger holder.
"""

import numpy as np

from fedvol_core.arrays import Floats, Ints, offsets, spans
from fedvol_core.trusted.game.parts import BlockParts, sparse
from fedvol_core.trusted.game.rho import Rho
from fedvol_core.trusted.ledger import Ledger


class Claims:
    """`members` is always (M, K): 1.0 where a provider is in a coalition, else 0.0."""

    def __init__(self, ledger: Ledger, parts: BlockParts, grams: Floats, rho: Rho) -> None:
        """`parts` are those with a larger holder, and `grams` is (E, B) for all blocks."""
        overlap, self._providers = ledger.overlap, len(ledger.profiles)
        sets, part_set = np.unique(parts.set, return_inverse=True)
        sizes = overlap.set_size[sets]
        holders = overlap.set_holders[spans(overlap.set_start[sets], sizes)]
        self._set = np.repeat(np.arange(len(sets)), sizes)
        # A queue of each set's holders, largest first. A claim has its owner's place in it.
        behind = self._providers - 1 - ledger.ranks
        keys = self._set * self._providers + behind[holders]
        order = np.argsort(keys)
        self.queue, keys = holders[order], keys[order]

        def place_of(set_index: Ints, provider: Ints) -> Ints:
            return np.searchsorted(keys, set_index * self._providers + behind[provider])

        self._place, self._part_claim = np.unique(
            place_of(part_set, parts.owner), return_inverse=True
        )
        self._owner, self._head = self.queue[self._place], offsets(sizes)[self._set[self._place]]
        blocks, self._part_block = np.unique(parts.block, return_inverse=True)
        self._fraction, self.block_grams = parts.fraction, np.ascontiguousarray(grams[:, blocks])
        self._weights = sparse(self._part_block, self._part_claim, self._fraction, len(self._place))

        entry_set = overlap.pattern_set[overlap.entry_pattern]
        claimed = (overlap.pattern_rows > 0) & ~ledger.is_own(entry_set, overlap.pattern_holders)
        owners, cells = overlap.pattern_holders[claimed], overlap.entry_cells[claimed]
        places = place_of(np.searchsorted(sets, entry_set[claimed]), owners)
        claim = np.searchsorted(self._place, places)
        self._tallies = rho.tallies(claim, cells, overlap.pattern_rows[claimed], len(self._place))

        # A coalition takes four passes over the queues.
        self.height, self.work = len(self.queue), 4 * len(self.queue)
        self.steps_work = len(self.queue) * (len(grams) + 20)

    def grams(self, members: Floats) -> Floats:
        """(E, K) the packed Gram matrices of the claims that count."""
        weights: Floats = self._weights @ self._counting(members)
        return self.block_grams @ weights

    def tallies(self, members: Floats) -> Floats:
        """(depth + 1, K) their tallies."""
        return self._tallies @ self._counting(members)

    def _counting(self, members: Floats) -> Floats:
        """(claims, K) 1.0 where a claim's owner is in a coalition, and nobody ahead of it is."""
        present = members.astype(np.int16)[self.queue]
        # The running count wraps around, but its differences within a set are right.
        ahead = np.cumsum(present, axis=0, dtype=np.int16) - present
        counting: Floats = members[self._owner] * (ahead[self._place] == ahead[self._head])
        return counting

    def steps(self, arrival: Ints) -> tuple[Floats, Floats]:
        """(E, M) and (depth + 1, M): what each provider adds, if i arrives in place `arrival[i]`.

        A claim counts from its owner's arrival until that of the first larger holder.
        """
        from scipy.sparse import coo_array

        drop = self._set * self._providers  # makes the running minimum start anew in each set
        first = (np.minimum.accumulate(arrival[self.queue] - drop) + drop)[self._place - 1]
        counts = (arrival[self._owner] < first).astype(np.float64)
        successor = np.argsort(arrival)[first]
        tallies = [
            np.bincount(self._owner, tally, self._providers)
            - np.bincount(successor, tally, self._providers)
            for tally in self._tallies * counts
        ]
        claim = self._part_claim
        amounts = self._fraction * counts[claim]
        where = np.concatenate([self._owner[claim], successor[claim]]), np.tile(self._part_block, 2)
        shape = self._providers, self.block_grams.shape[1]
        moved = coo_array((np.concatenate([amounts, -amounts]), where), shape)
        return (moved @ self.block_grams.T).T, np.array(tallies, dtype=np.float64)

    def cell_values(self, first: Floats) -> Floats:
        """(M,) semivalues of the game that counts the claims' cells.

        `first[k]` is the weight of the coalitions that have none of k given other providers.
        """
        ahead, cells = self._place - self._head, self._tallies[0]
        # Each larger holder ends the claim where it joins the owner, and none of the rest is in.
        ended = cells * (first[ahead - 1] - first[ahead])
        length = len(self.queue)
        lost = np.bincount(self._head, ended, length) - np.bincount(self._place, ended, length)
        gained = np.bincount(self._owner, cells * first[ahead], self._providers)
        values = gained - np.bincount(self.queue, lost.cumsum(), self._providers)
        return values.astype(np.float64)
