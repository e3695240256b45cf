"""What any coalition of a study's providers is worth."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from fedvol_core.arrays import Bools, Floats
from fedvol_core.errors import InputError, listed, nearest, quoted
from fedvol_core.games import Game, Pool, cost

# A result's JSON lists every coalition's value only while that is short and quick.
MOST_LISTED_PROVIDERS = 12
MOST_LISTING_WORK = 5 * cost.SECOND
LEAST_LISTED_LOGARITHM = -700.0  # float64 holds nothing much smaller


@dataclass(frozen=True)
class CoalitionGame:
    """The value of any coalition, as a fraction of that of all providers."""

    providers: tuple[str, ...]
    _logs: Callable[[Bools], Floats] = field(repr=False)  # (K,) for (K, M); minus infinity for 0
    _work: float = field(repr=False)  # of one coalition

    @classmethod
    def _of(cls, pool: Pool) -> Self:
        game, names = pool.game(), tuple(pool.profiles[index].name for index in pool.paid)
        return cls(names, partial(_log_worth, game), game.worth_work)

    @classmethod
    def _from_listing(cls, providers: Sequence[str], values: Sequence[float]) -> Self:
        with np.errstate(divide="ignore"):
            logs = np.log(values)
        bits = 1 << np.arange(len(providers))
        return cls(tuple(providers), lambda members: logs[members @ bits], len(providers))

    def __call__(self, coalitions: ArrayLike) -> Floats:
        """The (K,) values of a boolean (K, M) matrix whose columns follow `providers`."""
        given = np.atleast_2d(coalitions)
        if given.dtype.kind not in "biuf" or not np.isin(given, (0, 1)).all():
            raise InputError(
                "Coalitions are rows of booleans, one for each provider. To give names instead, "
                'call game.value("audi", "bmw").'
            )
        if given.ndim != 2 or given.shape[1] != len(self.providers):
            raise InputError(
                f"Coalitions need one column for each of the {len(self.providers)} providers, "
                f"not the shape {given.shape}."
            )
        return np.exp(self._logs(given.astype(np.bool_)))

    def value(self, *names: str) -> float:
        """The value of the named providers together."""
        return float(self(self._members(names))[0])

    def _members(self, names: Iterable[str]) -> Bools:
        positions = {name: index for index, name in enumerate(self.providers)}
        members = np.zeros(len(self.providers), dtype=np.bool_)
        for name in names:
            if not isinstance(name, str) or name not in positions:
                guess = nearest(name, positions) if isinstance(name, str) else None
                hint = f"Did you mean {quoted(guess)}?" if guess else None
                raise InputError(
                    f"The result has no provider {quoted(name)}. "
                    + (hint or f"It has {listed(self.providers)}.")
                )
            members[positions[name]] = True
        return members

    def _listing(self) -> list[float] | None:
        """Every coalition's value by bit mask, the first provider being the lowest bit."""
        count = len(self.providers)
        if count > MOST_LISTED_PROVIDERS or 2**count * self._work > MOST_LISTING_WORK:
            return None
        logs = self._logs(np.arange(2**count)[:, None] >> np.arange(count) & 1 == 1)
        if (logs[np.isfinite(logs)] < LEAST_LISTED_LOGARITHM).any():
            return None
        values: list[float] = np.exp(logs).tolist()
        return values


def _log_worth(game: Game, coalitions: Bools) -> Floats:
    return game.log_worth(coalitions.T.astype(np.float64))
