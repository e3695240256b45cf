"""The best sets of sellers: by trying all where that is quick, and otherwise greedily.

Sets are boolean rows over the sellers. Worth is a logarithm, since the volume of a few providers
among many underflows. Prices are whole cents.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import numpy as np

from fedvol_core.arrays import Bools, Floats, Ints
from fedvol_core.errors import InputError
from fedvol_core.games.cost import SECOND

# Work is counted and not timed, so the method is the same on every machine.
EXACT_WORK, SWAP_WORK, MOST_GREEDY_WORK = 10 * SECOND, 5 * SECOND, 600 * SECOND
MOST_EXACT_SETS = 1 << 21
BATCH_NUMBERS = 1 << 20
KEPT = 5  # the best set and its runners-up
TIE_DIGITS = 11  # worths that agree this far differ only by rounding


def best_with_and_without(sets: Bools, gains: Floats) -> Ints:
    """(2, n) for each seller, which of the sets gains most with it, and which without it."""
    order = np.argsort(-gains, kind="stable")
    return np.array([order[sets[order].argmax(axis=0)], order[sets[order].argmin(axis=0)]])


@dataclass
class SellerSearch:
    """Sellers come in order of preference, which settles ties between sets of the same cost."""

    logs: Callable[[Bools], Floats]  # (K,) for (K, n), with what the buyer owns added
    prices: Ints  # (n,)
    limit: int  # on the sum of the prices
    count: int | None  # how many sellers a set must have, even if fewer are worth more
    work: float  # of valuing one set
    power: float  # of the worth that grows about in step with rows, and so compares with prices
    rate: float | None  # the cents that a value of 1 is worth to the buyer, if that is known
    evaluations: int = 0
    kept: Bools = field(init=False)  # the sets that may be an answer, best first
    _kept_worth: Floats = field(init=False)

    def run(self) -> bool:
        """Search, and say whether every set was tried."""
        self.kept, self._kept_worth = np.zeros((0, len(self.prices)), np.bool_), np.zeros(0)
        most = max(min(MOST_EXACT_SETS, int(EXACT_WORK / self.work)), len(self.prices) + 1)
        if (every := self._every(most)) is not None:
            for batch in every:
                self._worth(batch)
            return True
        affordable = int(np.searchsorted(np.cumsum(np.sort(self.prices)), self.limit, "right"))
        longest = self.count or affordable
        if longest * len(self.prices) * self.work > MOST_GREEDY_WORK:
            raise InputError(
                f"Choosing up to {longest:,} of {len(self.prices):,} sellers would take over "
                f"{MOST_GREEDY_WORK / SECOND / 60:.0f} minutes. Choose fewer, and then more with "
                "those as your own."
            )
        self._improve(self._greedy(per_price=False))
        if np.ptp(self.prices):
            self._improve(self._greedy(per_price=True))
        return False

    @property
    def bargains(self) -> Bools:
        """The sets that cost less than every better one, cheapest first."""
        return self.kept[self._are_bargains(self.kept)][::-1]

    def _are_bargains(self, ranked: Bools) -> Bools:
        least = np.minimum.accumulate(ranked @ self.prices)
        return np.diff(least, prepend=self.limit + 1) < 0

    def _worth(self, sets: Bools) -> Floats:
        """(K,) the sets' worths. Those that may be the answer are kept."""
        self.evaluations += len(sets)
        found = self.logs(sets).round(TIE_DIGITS)
        whole = sets.sum(axis=1) == self.count if self.count else slice(None)
        kept, worth = np.vstack([self.kept, sets[whole]]), np.r_[self._kept_worth, found[whole]]
        order = self._ranking(kept, worth)
        wanted = self._are_bargains(kept[order]) | (np.arange(len(order)) < KEPT)
        if self.rate is not None and len(order):
            gains = self.rate * np.exp(worth) - kept @ self.prices
            wanted |= np.isin(order, best_with_and_without(kept, gains))
        order = order[wanted]
        self.kept, self._kept_worth = kept[order], worth[order]
        return found

    def _ranking(self, sets: Bools, worth: Floats) -> Ints:
        """Among equals the cheaper wins, then the smaller, then the earlier."""
        return np.lexsort((sets.sum(axis=1), sets @ self.prices, -worth))

    def _every(self, most: int) -> Iterator[Bools] | None:
        """Every set that may be bought, if there are at most `most`."""
        # A set is stored as an earlier set and one more seller, so unfinished ones take room too.
        cost, size, parent, seller = np.zeros((4, max(most, MOST_EXACT_SETS)), dtype=np.int64)
        sellers, found = len(self.prices), 1
        for index, price in enumerate(self.prices):
            fits = cost[:found] <= self.limit - price
            if self.count:  # there must be room for this seller, and enough sellers left
                fits &= (size[:found] < self.count) & (size[:found] + sellers - index >= self.count)
            extended = np.flatnonzero(fits)
            new = slice(found, found + len(extended))
            if (found := new.stop) > len(cost):
                return None
            cost[new], size[new] = cost[extended] + price, size[extended] + 1
            parent[new], seller[new] = extended, index

        def sets_at(at: Ints) -> Bools:
            sets = np.zeros((len(at), sellers), dtype=np.bool_)
            while len(rows := np.flatnonzero(at)):
                sets[rows, seller[at[rows]]] = True
                at = parent[at]
            return sets

        whole = np.flatnonzero(size == self.count) if self.count else np.arange(found)
        batches = np.array_split(whole, 1 + len(whole) * sellers // BATCH_NUMBERS)
        return map(sets_at, batches) if len(whole) <= most else None

    def _additions(self, chosen: Bools) -> tuple[Ints, Bools]:
        """The sellers that still fit, and `chosen` with each."""
        needed = self.prices
        if self.count:  # the cheapest sellers that make up the count must fit too
            cheapest = np.sort(self.prices[~chosen])[: self.count - chosen.sum()]
            if not len(cheapest):
                return np.zeros(0, np.int64), np.zeros((0, len(chosen)), np.bool_)
            needed = np.maximum(self.prices, cheapest[-1]) + cheapest[:-1].sum()
        fitting = np.flatnonzero(~chosen & (needed <= self.limit - self.prices @ chosen))
        sets = np.tile(chosen, (len(fitting), 1))
        sets[np.arange(len(fitting)), fitting] = True
        return fitting, sets

    def _greedy(self, per_price: bool) -> Bools:
        chosen = np.zeros(len(self.prices), dtype=np.bool_)
        now = self._worth(chosen[None])[0]
        best, best_worth = chosen, now
        while len((found := self._additions(chosen))[0]):
            fitting, sets = found
            score = worth = self._worth(sets)
            if per_price:
                gain = np.exp(self.power * worth) - np.exp(self.power * now)
                score = gain / np.maximum(self.prices[fitting], 0.5)
            chosen, now = sets[score.argmax()], worth[score.argmax()]
            # Sellers that are worth nothing one by one may be worth something together, so the
            # walk goes on to the limit and keeps the best set on its way.
            if now > best_worth or self.count:
                best, best_worth = chosen, now
        return best

    def _improve(self, chosen: Bools) -> None:
        """Swap, add or drop one seller at a time while that helps."""
        last = self.evaluations + SWAP_WORK / self.work
        while self.evaluations < last:
            better = self._best_of(np.array([*map(self._best_of, self._neighbours(chosen, last))]))
            if (better == chosen).all():
                return
            chosen = better

    def _best_of(self, sets: Bools) -> Bools:
        best: Bools = sets[self._ranking(sets, self._worth(sets))[0]]
        return best

    def _neighbours(self, chosen: Bools, last: float) -> Iterator[Bools]:
        yield np.vstack([chosen, self._additions(chosen)[1]])
        for leaving in np.flatnonzero(chosen)[::-1]:
            if self.evaluations >= last:
                return
            rest = chosen.copy()
            rest[leaving] = False
            yield np.vstack([self._additions(rest)[1], *([] if self.count else [rest])])
