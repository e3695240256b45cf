"""The best set of sellers: by trying all where that is quick, and otherwise greedily.

Sets are boolean rows over the sellers. Worth is a logarithm, since the volume of a few providers
among many underflows. Prices are whole cents.
"""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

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


@dataclass
class Search:
    """Sellers come in order of preference, which settles ties between sets of the same cost."""

    logs: Callable[[Bools], Floats]  # (K,) for (K, n), with what the buyer owns added
    prices: Ints  # (n,) all 1 when choosing by count
    limit: int  # on the sum of the prices
    by_count: bool  # whether the sum must reach the limit, even if fewer sellers are worth more
    work: float  # of valuing one set
    power: float  # of the worth that grows about in step with rows, and so compares with prices
    evaluations: int = 0

    def best(self) -> tuple[Bools, bool]:
        """The best sets found, best first, and whether every set was tried."""
        most = min(MOST_EXACT_SETS, int(EXACT_WORK / self.work))
        most = max(most, len(self.prices) + 1)
        every = self._of_size(most) if self.by_count else self._affordable(most)
        if every is not None:
            return self._top(every), True
        longest = int(np.searchsorted(np.cumsum(np.sort(self.prices)), self.limit, "right"))
        if longest * len(self.prices) * self.work > MOST_GREEDY_WORK:
            raise InputError(
                f"Choosing up to {longest:,} of {len(self.prices):,} sellers would take over "
                f"{MOST_GREEDY_WORK / SECOND / 60:.0f} minutes. Choose fewer, and then more with "
                "those as your own."
            )
        starts = [self._greedy(per_price) for per_price in (False, True)[: 2 - self.by_count]]
        return self._top(self._improved(start)[None] for start in starts)[:1], False

    @property
    def _step(self) -> int:
        return max(1, BATCH_NUMBERS // max(1, len(self.prices)))

    def _worth(self, sets: Bools) -> Floats:
        self.evaluations += len(sets)
        return self.logs(sets).round(TIE_DIGITS)

    def _top(self, batches: Iterable[Bools]) -> Bools:
        """The best few sets. Among equals the cheaper wins, then the smaller, then the earlier."""
        kept, worth = np.zeros((0, len(self.prices)), dtype=np.bool_), np.zeros(0)
        for batch in batches:
            found = self._worth(batch)
            hopeful = found >= (worth[-1] if len(worth) == KEPT else -np.inf)
            kept, worth = np.vstack([kept, batch[hopeful]]), np.append(worth, found[hopeful])
            order = np.lexsort((kept.sum(axis=1), kept @ self.prices, -worth))[:KEPT]
            kept, worth = kept[order], worth[order]
        return kept

    def _of_size(self, most: int) -> Iterator[Bools] | None:
        count = len(self.prices)
        if math.comb(count, self.limit) > most:
            return None

        def batches() -> Iterator[Bools]:
            combinations = itertools.combinations(range(count), self.limit)
            while chosen := [*itertools.islice(combinations, self._step)]:
                sets = np.zeros((len(chosen), count), dtype=np.bool_)
                np.put_along_axis(sets, np.array(chosen), True, axis=1)
                yield sets

        return batches()

    def _affordable(self, most: int) -> Iterator[Bools] | None:
        """Every set within the limit, each stored as an earlier set and one more seller."""
        cost, parent, seller = np.zeros((3, most), dtype=np.int64)
        size = 1
        for index, price in enumerate(self.prices):
            extended = np.flatnonzero(cost[:size] <= self.limit - price)
            new = slice(size, size + len(extended))
            if new.stop > most:
                return None
            cost[new], parent[new], seller[new] = cost[extended] + price, extended, index
            size = new.stop

        def batches() -> Iterator[Bools]:
            for start in range(0, size, self._step):
                at = np.arange(start, min(size, start + self._step))
                sets = np.zeros((len(at), len(self.prices)), dtype=np.bool_)
                while len(rows := np.flatnonzero(at)):
                    sets[rows, seller[at[rows]]] = True
                    at = parent[at]
                yield sets

        return batches()

    def _additions(self, chosen: Bools) -> tuple[Ints, Bools]:
        """The sellers that still fit, and `chosen` with each."""
        fitting = np.flatnonzero(~chosen & (self.prices <= self.limit - self.prices @ chosen))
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
            if now > best_worth or self.by_count:
                best, best_worth = chosen, now
        return best

    def _improved(self, chosen: Bools) -> Bools:
        """`chosen` after swapping, adding or dropping one seller at a time while that helps."""
        last = self.evaluations + SWAP_WORK / self.work
        while self.evaluations < last:
            better = self._top(self._neighbours(chosen, last))[0]
            if (better == chosen).all():
                break
            chosen = better
        return chosen

    def _neighbours(self, chosen: Bools, last: float) -> Iterator[Bools]:
        yield np.vstack([chosen, self._additions(chosen)[1]])
        for leaving in np.flatnonzero(chosen)[::-1]:
            if self.evaluations >= last:
                return
            rest = chosen.copy()
            rest[leaving] = False
            yield np.vstack([self._additions(rest)[1], *([] if self.by_count else [rest])])
