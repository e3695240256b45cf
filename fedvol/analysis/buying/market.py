"""The sellers as one buyer sees them: what sets are worth, how surely, and which to recommend.

Sets are boolean rows over the sellers. The recommendation is the one-standard-error rule that is
usual in choosing among models: the cheapest set whose gap from the best is within that error.
"""

from dataclasses import dataclass

import numpy as np

from fedvol.analysis.buying.choice import Basket
from fedvol.analysis.buying.search import best_with_and_without
from fedvol.analysis.coalitions import CoalitionGame
from fedvol_core.arrays import Bools, Floats, Ints
from fedvol_core.games.prediction.resampling import TAILS
from fedvol_core.results.payout import amount_of

ROUNDING = 1e-9  # of a value
STANDARD_ERRORS = 1.96  # in an error


@dataclass(frozen=True)
class Market:
    game: CoalitionGame
    owned: Bools  # (M,) over the game's providers
    places: Ints  # (n,) the sellers among them
    cents: Ints  # (n,) all 1 if there are no prices
    has_prices: bool
    count: int | None  # how many sellers a set must have
    rate: float | None  # the cents that a value of 1 is worth to the buyer, if that is known

    def logs(self, sets: Bools) -> Floats:
        """(K,) the logarithms of the sets' values, with what the buyer owns."""
        if self.has_prices and not (self.count or self.owned.any()):  # sets of all sizes compete
            return self.game._levelled_logs(self._with_owned(sets))
        return self.game._logs_from(self.owned, self._with_owned(sets))

    def alone(self) -> Floats:
        """(n,) the logarithms for each seller by itself."""
        each = np.eye(len(self.places), dtype=np.bool_)
        return self.game._logs_from(self.owned, self._with_owned(each))

    def losses(self, chosen: Bools) -> Floats:
        """What `chosen` loses without each of its sellers, on the same judges."""
        return self.game._losses(self._with_owned(chosen[None])[0], self.places[chosen])

    def gap_errors(self, these: Bools, those: Bools) -> Floats | None:
        """(K,) the errors of the differences between two sets' values, pair by pair."""
        if (drawn := self._drawn(np.vstack([these, those]))) is None:
            return None
        return _error(drawn[:, : len(these)] - drawn[:, len(these) :])

    def without_harm(self, chosen: Bools) -> Bools:
        """Two sets of peers can have other judges. This drops sellers who, on the same, harm."""
        if self.count:  # the buyer wants so many, even if fewer are worth more
            return chosen
        chosen = chosen.copy()
        while chosen.any() and (losses := self.losses(chosen)).min() < -ROUNDING:
            chosen[np.flatnonzero(chosen)[losses.argmin()]] = False
        return chosen

    def cheapest_tie(self, best: Bools, bargains: Bools, widest: float) -> Bools:
        """The first of the bargains that ties with `best`, by a gap of at most `widest`."""
        sets = np.vstack([bargains[bargains @ self.cents < best @ self.cents], best])
        if len(sets) == 1 or (errors := self.gap_errors(sets, best[None])) is None:
            return best
        values = np.exp(self.logs(sets))
        ties = values[-1] - values <= np.minimum(errors / STANDARD_ERRORS, widest)
        found: Bools = sets[ties.argmax()]
        return found

    def gains(self, sets: Bools) -> Floats:
        """(K,) in cents, after their cost."""
        gains: Floats = (self.rate or 0) * np.exp(self.logs(sets))
        return gains - sets @ self.cents if self.has_prices else gains

    def most_to_pay(self, options: Bools) -> tuple[Floats, Floats | None]:
        """(n,) in cents, and their errors. `options` are the sets that the buyer could buy.

        That is the price at which the most gainful sets with the seller and without it gain the
        same. So one who can be replaced cheaply is worth little, whatever its data is worth alone.
        """
        with_it, without = options[best_with_and_without(options, self.gains(options))]
        in_none = ~with_it.diagonal()
        with_it[in_none] = np.eye(len(self.places))[in_none]
        most = self.gains(with_it) + self.cents * self.has_prices - self.gains(without)
        errors = self.gap_errors(with_it, without)
        return np.maximum(most, 0), None if errors is None else (self.rate or 0) * errors

    def baskets(self, sets: Bools) -> list[Basket]:
        """Gaps are measured from the first set."""
        values, drawn = [np.exp(self.logs(one[None])[0]) for one in sets], self._drawn(sets)
        errors = gap_errors = [None] * len(sets)
        if drawn is not None:
            errors, gap_errors = _error(drawn).tolist(), _error(drawn - drawn[:, :1]).tolist()
        return [
            Basket(
                names=tuple(self.game.providers[place] for place in sorted(self.places[one])),
                value=float(value),
                cost=amount_of(int(self.cents @ one)) if self.has_prices else None,
                error=error,
                gap=float(values[0] - value),
                gap_error=gap_error,
            )
            for one, value, error, gap_error in zip(sets, values, errors, gap_errors, strict=True)
        ]

    def _with_owned(self, sets: Bools) -> Bools:
        members = np.tile(self.owned, (len(sets), 1))
        members[:, self.places] = sets
        return members

    def _drawn(self, sets: Bools) -> Floats | None:
        return self.game._drawn(self._with_owned(sets)) if self.game._drawn else None


def _error(drawn: Floats) -> Floats:
    errors: Floats = STANDARD_ERRORS * TAILS * drawn.std(axis=0, ddof=1)
    return errors
