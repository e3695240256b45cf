"""The coalitions along an order of arrival: the first provider, the first two, and so on."""

from collections.abc import Iterable
from itertools import pairwise

import numpy as np

from fedvol_core.arrays import Floats, Ints, offsets
from fedvol_core.trusted.game.holdings import Holdings
from fedvol_core.trusted.game.parts import WORKSPACE

MOST_NUMBERS = 1 << 25  # of all holders' matrices for all sets


def chain_work(holdings: Holdings) -> float:
    """Of following the shared cells along one order: three passes over what each holder sent."""
    holders, entries = len(holdings.set_holders), len(holdings.own_grams)
    if holders * entries > MOST_NUMBERS:
        return np.inf
    queued = len(holdings.claims.queue) if holdings.claims else 0
    tallies = len(holdings.entry_rows) * (holdings.rho.depth + 1)
    return 3 * (holders * entries + tallies) + queued * (entries + 20)


class Queues:
    """Groups of holders, rearranged as every group's first arrival, then every second, and so on.

    Longer groups come first in each turn, so that a turn's groups lead those of the turn before.
    """

    def __init__(self, sizes: Ints, holders: Ints, providers: int) -> None:
        """`holders` lists the members of group 0, then those of group 1, and so on."""
        group = np.repeat(np.arange(len(sizes)), sizes)
        self._first = offsets(sizes)[group]
        turn = np.arange(len(group)) - self._first
        self._holders, self._bits = holders, int(sizes.max(initial=1)).bit_length()
        self._keys = (group * providers << self._bits) + turn
        self._by_turn = np.lexsort((-sizes[group], turn))
        self._first = self._first[self._by_turn]
        self.turns = [slice(*ends) for ends in pairwise(offsets(np.bincount(turn)).tolist())]

    def arrivals(self, rank: Ints) -> Ints:
        """Indices into `holders`, turn by turn, when provider i arrives in place `rank[i]`."""
        # Each key carries its own index, and a stable sort is quick on keys so nearly in order.
        keys = np.sort(self._keys + (rank << self._bits)[self._holders], kind="stable")
        indices: Ints = self._first + (keys[self._by_turn] & ((1 << self._bits) - 1))
        return indices


class Chains:
    """What each provider adds to a coalition's matrix and tallies, in one pass over shared cells.

    Matrices are (E, M) and tallies (depth + 1, M).
    """

    def __init__(self, holdings: Holdings) -> None:
        self._holdings, providers = holdings, holdings.providers
        parts = holdings.parts
        sets = np.repeat(np.arange(holdings.sets), holdings.set_size)
        self._sets = sets
        self._set_queues = Queues(holdings.set_size, holdings.set_holders, providers)
        self._pattern_queues = Queues(
            np.bincount(holdings.entry_pattern), holdings.entry_holder, providers
        )
        # (E, holders of all sets): what each holder sent for each set's cells.
        slot = np.searchsorted(
            sets * providers + holdings.set_holders, parts.set * providers + parts.owner
        )
        self._sent = np.zeros((len(holdings.own_grams), len(sets)))
        for entry, blocks in enumerate(holdings.shared_grams if holdings.sets else ()):
            self._sent[entry] = np.bincount(slot, blocks[parts.block] * parts.fraction, len(sets))

    def steps(self, order: Ints) -> tuple[Floats, Floats]:
        """What each adds if they arrive in this order."""
        holdings, rank = self._holdings, np.argsort(order)
        grams, tallies = holdings.own_grams, holdings.own_tallies
        if holdings.sets:
            grams, tallies = grams + self._gram_steps(rank), tallies + self._tally_steps(rank)
        if holdings.claims:
            gram_steps, tally_steps = holdings.claims.steps(rank)
            grams, tallies = grams + gram_steps, tallies + tally_steps
        return grams, tallies

    def alone(self) -> tuple[Floats, Floats]:
        """What each adds to nobody. It takes no account of claims."""
        added = self._added(slice(None), 0 * self._holdings.entry_rows)
        return self._own_grams_with(self._sent), self._holdings.own_tallies + added

    def last(self) -> tuple[Floats, Floats]:
        """What each adds to all the others. It takes no account of claims."""
        holdings = self._holdings
        size, rows = holdings.set_size[self._sets], holdings.entry_rows
        steps = (
            (sent - np.bincount(self._sets, sent)[self._sets] / size) / (size - 1)
            for sent in self._sent
        )
        others = np.bincount(holdings.entry_pattern, rows)[holdings.entry_pattern] - rows
        return self._own_grams_with(steps), holdings.own_tallies + self._added(slice(None), others)

    def _own_grams_with(self, entries: Iterable[Floats]) -> Floats:
        """(E, M) each provider's own matrix, plus its amounts among the holders of all sets."""
        holdings = self._holdings
        if not holdings.sets:
            return holdings.own_grams
        sums = [np.bincount(holdings.set_holders, entry, holdings.providers) for entry in entries]
        return holdings.own_grams + np.array(sums, dtype=np.float64)

    def _gram_steps(self, rank: Ints) -> Floats:
        """(E, M) how each provider's arrival moves the means, over holders, of shared matrices."""
        arrival = self._set_queues.arrivals(rank)
        holders, (first, *later) = self._holdings.set_holders[arrival], self._set_queues.turns
        steps, height = [], max(1, WORKSPACE // 4 // len(arrival))
        for start in range(0, len(self._sent), height):
            changes = self._sent[start : start + height].take(arrival, axis=1)
            means = changes[:, first].copy()
            for present, turn in enumerate(later, 2):
                change, mean = changes[:, turn], means[:, : turn.stop - turn.start]
                change -= mean
                change *= 1 / present
                mean += change
            steps += [np.bincount(holders, change, len(rank)) for change in changes]
        return np.array(steps, dtype=np.float64)

    def _tally_steps(self, rank: Ints) -> Floats:
        holdings, arrival = self._holdings, self._pattern_queues.arrivals(rank)
        rows, before = holdings.entry_rows[arrival], np.zeros(len(arrival))
        for last, turn in pairwise(self._pattern_queues.turns):
            ahead = slice(last.start, last.start + turn.stop - turn.start)
            before[turn] = before[ahead] + rows[ahead]
        return self._added(arrival, before)

    def _added(self, entries: Ints | slice, before: Floats) -> Floats:
        """(depth + 1, M) what holders add to the tallies of shared cells with `before` rows."""
        holdings, rho = self._holdings, self._holdings.rho
        holders, after = holdings.entry_holder[entries], before + holdings.entry_rows[entries]
        cells = holdings.pattern_cells[holdings.entry_pattern[entries]]
        changes = (rho.tally(n, after) - rho.tally(n, before) for n in range(rho.depth + 1))
        return np.array([np.bincount(holders, cells * c, holdings.providers) for c in changes])
