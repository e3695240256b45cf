"""The coalitions along an order of arrival: the first provider, the first two, and so on."""

from collections.abc import Iterable
from itertools import pairwise

import numpy as np

from fedvol_core.arrays import Floats, Ints, offsets
from fedvol_core.games.cost import chain_seconds, coalition_seconds
from fedvol_core.games.game import Game
from fedvol_core.trusted.game.parts import WORKSPACE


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
    """Values all of an order's coalitions in one pass over the shared cells, where that pays."""

    def __init__(self, game: Game) -> None:
        self.game, holdings, providers = game, game.holdings, game.providers
        self._running = chain_seconds(game) < providers * coalition_seconds(game)
        if not self._running:
            return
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

    def walk(self, orders: Ints) -> tuple[Floats, Floats]:
        """For (n, M) orders: (U, n, M) values after each arrival, and (n, M) cells occupied."""
        if self._running:
            walks = [self._follow(order) for order in orders]
            logs = np.stack([logs for logs, _ in walks], axis=1)
            return np.exp(logs), np.array([cells for _, cells in walks])
        game, ranks = self.game, np.argsort(orders, axis=1)
        which, step = np.divmod(np.arange(orders.size), game.providers)
        logs, cells = np.empty((len(game.utilities), orders.size)), np.empty(orders.size)
        for batch in game.batches(orders.size):
            members = (ranks[which[batch]] <= step[batch, None]).T.astype(np.float64, order="C")
            tallies = game.holdings.tallies(members)
            logs[:, batch] = game.evaluate_sums(
                game.holdings.grams(members), tallies, game.regular @ members
            )
            cells[batch] = tallies[0]
        return np.exp(logs).reshape(-1, *orders.shape), cells.reshape(orders.shape)

    def alone(self) -> Floats:
        """(U, M) log values of each provider alone: the first coalitions of all orders."""
        game, holdings = self.game, self.game.holdings
        if not self._running or holdings.claims:
            return game.evaluate(np.eye(game.providers))
        grams = self._own_grams_with(self._sent)
        tallies = holdings.own_tallies + self._added(slice(None), 0 * holdings.entry_rows)
        return game.evaluate_sums(grams, tallies, game.regular)

    def without(self) -> Floats:
        """(U, M) log values of all providers but one."""
        game, holdings = self.game, self.game.holdings
        if not self._running or holdings.claims:
            return game.evaluate(1 - np.eye(game.providers))
        size, rows = holdings.set_size[self._sets], holdings.entry_rows
        steps = (
            (sent - np.bincount(self._sets, sent)[self._sets] / size) / (size - 1)
            for sent in self._sent
        )
        others = np.bincount(holdings.entry_pattern, rows)[holdings.entry_pattern] - rows
        added = self._added(slice(None), others)
        everyone = np.ones((game.providers, 1))
        grand, lost = holdings.grams(everyone), self._own_grams_with(steps)
        tallies = holdings.tallies(everyone) - holdings.own_tallies - added
        regular = game.regular @ everyone - game.regular
        return np.hstack(
            [
                game.evaluate_sums(grand - lost[:, batch], tallies[:, batch], regular[batch])
                for batch in game.batches(game.providers)
            ]
        )

    def _own_grams_with(self, entries: Iterable[Floats]) -> Floats:
        """(E, M) each provider's own matrix, plus its amounts among the holders of all sets."""
        holdings = self.game.holdings
        if not holdings.sets:
            return holdings.own_grams
        sums = [np.bincount(holdings.set_holders, entry, holdings.providers) for entry in entries]
        return holdings.own_grams + np.array(sums, dtype=np.float64)

    def _follow(self, order: Ints) -> tuple[Floats, Floats]:
        game, holdings = self.game, self.game.holdings
        grams, tallies = holdings.own_grams, holdings.own_tallies
        if holdings.sets:
            rank = np.argsort(order)
            grams, tallies = grams + self._gram_steps(rank), tallies + self._tally_steps(rank)
        if holdings.claims:
            gram_steps, tally_steps = holdings.claims.steps(np.argsort(order))
            grams, tallies = grams + gram_steps, tallies + tally_steps
        tallies, regular = tallies[:, order].cumsum(axis=1), game.regular[order].cumsum()
        logs, before = [], np.zeros((len(grams), 1))
        for batch in game.batches(len(order)):
            sums = grams[:, order[batch]]
            np.cumsum(sums, axis=1, out=sums)
            sums += before
            logs.append(game.evaluate_sums(sums, tallies[:, batch], regular[batch]))
            before = sums[:, -1:].copy()
        return np.hstack(logs), tallies[0]

    def _gram_steps(self, rank: Ints) -> Floats:
        """(E, M) how each provider's arrival moves the means, over holders, of shared matrices."""
        arrival = self._set_queues.arrivals(rank)
        holders, (first, *later) = self.game.holdings.set_holders[arrival], self._set_queues.turns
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
        holdings, arrival = self.game.holdings, self._pattern_queues.arrivals(rank)
        rows, before = holdings.entry_rows[arrival], np.zeros(len(arrival))
        for last, turn in pairwise(self._pattern_queues.turns):
            ahead = slice(last.start, last.start + turn.stop - turn.start)
            before[turn] = before[ahead] + rows[ahead]
        return self._added(arrival, before)

    def _added(self, entries: Ints | slice, before: Floats) -> Floats:
        """(depth + 1, M) what holders add to the tallies of shared cells with `before` rows."""
        holdings, rho = self.game.holdings, self.game.holdings.rho
        holders, after = holdings.entry_holder[entries], before + holdings.entry_rows[entries]
        cells = holdings.pattern_cells[holdings.entry_pattern[entries]]
        changes = (rho.tally(n, after) - rho.tally(n, before) for n in range(rho.depth + 1))
        return np.array([np.bincount(holders, cells * c, holdings.providers) for c in changes])
