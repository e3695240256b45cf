"""The sellers as one buyer sees them: what sets are worth, how surely, and which to recommend.

Sets are boolean rows over the sellers. The recommendation is the one-standard-error rule that is
usual in choosing among models: the cheapest set whose gap from the best is within that error.
"""

from dataclasses import dataclass

import numpy as np

from fedvol.analysis.buying.choice import Basket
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

    def logs(self, sets: Bools) -> Floats:
        """(K,) the logarithms of the sets' values, with what the buyer owns."""
        return self.game._logs_from(self.owned, self._with_owned(sets))

    def margins(self, chosen: Bools, sellers: Ints) -> Floats:
        """What each of these sellers adds to the rest of `chosen`, on the same judges."""
        return self.game._margins(self._with_owned(chosen[None])[0], self.places[sellers])

    def margin_errors(self, chosen: Bools) -> Floats | None:
        """(n,) the errors of all sellers' `margins`."""
        drawn = self._drawn(np.vstack([chosen, chosen ^ np.eye(len(chosen), dtype=np.bool_)]))
        return None if drawn is None else _error(drawn[:, 1:] - drawn[:, :1])

    def without_harm(self, chosen: Bools) -> Bools:
        """Two sets of peers can have other judges. This drops sellers who, on the same, harm."""
        chosen = chosen.copy()
        while len(inside := np.flatnonzero(chosen)):
            if (margins := self.margins(chosen, inside)).min() >= -ROUNDING:
                break
            chosen[inside[margins.argmin()]] = False
        return chosen

    def cheapest_tie(self, best: Bools, bargains: Bools) -> Bools:
        """The first of the bargains that cannot be told from `best`, if that costs less."""
        sets = np.vstack([bargains[bargains @ self.cents < best @ self.cents], best])
        if len(sets) == 1 or (drawn := self._drawn(sets)) is None:
            return best
        values, errors = np.exp(self.logs(sets)), _error(drawn[:, -1:] - drawn)
        found: Bools = sets[np.argmax(values[-1] - values <= errors / STANDARD_ERRORS)]
        return found

    def most_gainful(self, bargains: Bools, cents_a_value: float) -> Bools:
        """The set whose worth to the buyer exceeds its cost by most."""
        gains = cents_a_value * np.exp(self.logs(bargains)) - bargains @ self.cents
        found: Bools = bargains[gains.argmax()]
        return found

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
