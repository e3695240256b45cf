"""What sets gain a buyer after their cost, once a point of the score has a worth in money."""

import numpy as np

from fedvol.analysis.buying.market import Market
from fedvol_core.arrays import Bools, Floats


class Gains:
    """Of all the sets that it is shown, this keeps the most gainful with each seller and without.

    The most to pay for a seller is the price at which those two gain the same. So a seller who can
    be replaced cheaply is worth little, however much its data is worth alone.
    """

    def __init__(self, market: Market, rate: float) -> None:
        """`rate` is the cents that a value of 1 is worth."""
        self._market, self._rate = market, rate
        sellers = len(market.places)
        # Until others are shown: each seller alone, and buying nothing.
        self._sets = np.array([np.eye(sellers), np.zeros((sellers, sellers))], dtype=np.bool_)
        nothing = self._gains(self._sets[1, :1])[0]
        self._most = np.array([[-np.inf], [nothing]]).repeat(sellers, axis=1)

    def _gains(self, sets: Bools, logs: Floats | None = None) -> Floats:
        values = np.exp(self._market.logs(sets) if logs is None else logs)
        gains: Floats = self._rate * values - sets @ self._market.cents * self._market.has_prices
        return gains

    def logs(self, sets: Bools) -> Floats:
        """`Market.logs`, for a search that shows its sets here as it goes."""
        logs = self._market.logs(sets)
        gains = self._gains(sets, logs)
        if count := self._market.count:
            gains[sets.sum(axis=1) != count] = -np.inf
        for side, holds in enumerate((sets, ~sets)):
            each = np.where(holds, gains[:, None], -np.inf)
            better = each.max(axis=0) > self._most[side]
            self._most[side, better] = each.max(axis=0)[better]
            self._sets[side, better] = sets[each.argmax(axis=0)[better]]
        return logs

    @property
    def most_gainful(self) -> Bools:
        found: Bools = self._sets[self._most[:, 0].argmax(), 0]
        return found

    def most_to_pay(self) -> tuple[Floats, Floats | None]:
        """(n,) in cents, and their errors."""
        with_it, without = self._sets
        asked = self._market.cents * self._market.has_prices
        errors = self._market.gap_errors(with_it, without)
        most = np.maximum(self._gains(with_it) + asked - self._gains(without), 0)
        return most, None if errors is None else self._rate * errors
