"""What any coalition of a study's providers is worth."""

import sys
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from typing import Annotated, Self

import msgspec
import numpy as np
from numpy.typing import ArrayLike

from fedvol_core.arrays import Bools, Floats, Ints
from fedvol_core.errors import InputError, listed, nearest, quoted
from fedvol_core.games import Game, Pool, cost
from fedvol_core.games.prediction.game import PredictionGame
from fedvol_core.games.prediction.resampling import rejudged
from fedvol_core.private.volume.pool import GramPool
from fedvol_core.results.result import Outcome

# A result's JSON lists every coalition's value only while that is short and quick.
MOST_LISTED_PROVIDERS = 12
MOST_LISTING_WORK = 5 * cost.SECOND
LEAST_LISTED_LOGARITHM = -700.0  # float64 holds nothing much smaller
DRAWS = 24
DRAWN_DIGITS = 6  # which keeps the JSON short

_Values = list[Annotated[float, msgspec.Meta(ge=0, le=sys.float_info.max)]]


class Listing(msgspec.Struct, omit_defaults=True):
    """A game in a result's JSON: values by bit mask, with the first provider as the lowest bit."""

    coalition_values: _Values
    judges_values: list[_Values] = []
    drawn_values: list[_Values] = []

    def check(self, result: Outcome) -> None:
        """Raise ValueError unless these can be the values of the result's providers."""
        count, lists = len(result.providers), [*self.judges_values, *self.drawn_values]
        # Sorting the entries, say by share, would give each the values of another.
        if [one.name for one in result.providers] != result._paid:
            raise ValueError("the providers are not those of the terms, in that order")
        if result.dimension < 1 or "utility" not in result.terms:
            raise ValueError("its dimension or its utility is missing")
        if {*map(len, [self.coalition_values, *lists])} != {2**count}:
            raise ValueError("the lists of values do not match the providers")
        if len(self.judges_values) not in (0, count) or len(self.drawn_values) == 1:
            raise ValueError("a list of values is missing")


@dataclass(frozen=True)
class CoalitionGame:
    """The value of any coalition, as a fraction of that of all providers."""

    providers: tuple[str, ...]
    _logs: Callable[[Bools], Floats] = field(repr=False)  # (K,) for (K, M); minus infinity for 0
    _work: float = field(repr=False)  # of one coalition
    # Among peers, (M, K) for (K, M): what each judge finds a coalition worth without that judge.
    _judged: Callable[[Bools], Floats] | None = field(default=None, repr=False)
    # (DRAWS, K) for (K, M): values that other noise, and under prediction other samples, give.
    _drawn: Callable[[Bools], Floats] | None = field(default=None, repr=False)
    _drawn_work: float = field(default=0, repr=False)

    @classmethod
    def _of(cls, pool: Pool) -> Self:
        game, names = pool.game(), tuple(pool.profiles[index].name for index in pool.paid)
        logs = partial(_log_worth, game)
        if isinstance(pool, GramPool):
            drawn = partial(_noisy_worth, pool)
            return cls(names, logs, game.worth_work, None, drawn, DRAWS * game.worth_work)
        if not isinstance(game, PredictionGame):
            return cls(names, logs, game.worth_work)
        judged = partial(_judged_worth, game) if game.among_peers else None
        drawn_work = DRAWS * PredictionGame(pool).worth_work
        drawn = partial(_drawn_worth, pool, game)
        return cls(names, logs, game.worth_work, judged, drawn, drawn_work)

    @classmethod
    def _from_listing(cls, providers: Sequence[str], listing: Listing) -> Self:
        with np.errstate(divide="ignore"):
            logs = np.log(listing.coalition_values)
        judged, drawn = (
            partial(_looked_up, np.array(lists)) if lists else None
            for lists in (listing.judges_values, listing.drawn_values)
        )
        return cls(tuple(providers), partial(_looked_up, logs), len(providers), judged, drawn)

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

    def _logs_from(self, base: Bools, sets: Bools) -> Floats:
        """(K,) `_logs` of (K, M) coalitions that contain `base`, fit to compare with its own.

        A peer scores a coalition without itself. So one that is all of `base` cannot score it, and
        one that is all that a set adds sees no change. A set's gain is the other judges' mean.
        """
        if not (self._judged and base.any()):
            return self._logs(sets)
        added = (sets & ~base).T
        can_tell = (added.sum(axis=0) > added) & (base.sum() > base)[:, None]
        gains = (self._judged(sets) - self._judged(base[None])) * can_tell
        gain = gains.sum(axis=0) / np.maximum(can_tell.sum(axis=0), 1)
        with np.errstate(divide="ignore"):
            logs: Floats = np.log(np.maximum(self(base) + gain, 0))
        return logs

    def _levelled_logs(self, sets: Bools) -> Floats:
        """(K,) `_logs`, with lone peers fit to compare with larger coalitions.

        A lone peer lacks one judge, itself, and would look best if that judge is hard to please. So
        it is taken as a part of what everyone scores with the remaining judges.
        """
        logs, lone = self._logs(sets), sets.sum(axis=1) == 1
        if self._judged and lone.any():
            ease = self._judged(np.ones_like(sets[:1]))[:, 0]
            others = ((ease.sum() - ease) / (len(ease) - 1))[sets[lone].argmax(axis=1)]
            ratio = np.divide(ease.mean(), others, out=np.ones_like(others), where=others > 0)
            logs[lone] += np.log(ratio)
        return logs

    def _losses(self, members: Bools, places: Ints) -> Floats:
        """What a coalition loses without the member at each of these places."""
        rests = members & (np.arange(len(members)) != places[:, None])
        if not self._judged:
            return self(members) - self(rests)
        return np.array([np.exp(self._logs_from(r, members[None])[0]) - self(r)[0] for r in rests])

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

    def _listed(self) -> Listing | None:
        """Every coalition's value, unless that is slow or some are too small for a float."""
        count = len(self.providers)
        if 2**count * self._work > MOST_LISTING_WORK:
            return None
        every = np.arange(2**count)[:, None] >> np.arange(count) & 1 == 1
        logs = self._logs(every)
        if (logs[np.isfinite(logs)] < LEAST_LISTED_LOGARITHM).any():
            return None
        listing = Listing(np.exp(logs).tolist())
        if self._judged:
            listing.judges_values = self._judged(every).tolist()
        if self._drawn and 2**count * self._drawn_work <= MOST_LISTING_WORK:
            listing.drawn_values = self._drawn(every).tolist()
        return listing


def _looked_up(listing: Floats, members: Bools) -> Floats:
    return listing[..., members @ (1 << np.arange(members.shape[1]))]


def _drawn_worth(pool: Pool, game: PredictionGame, coalitions: Bools) -> Floats:
    members = coalitions.T.astype(np.float64)
    drawn: Floats = np.array([other.worth(members) for other in rejudged(pool, DRAWS)])
    return (drawn / game.unit).round(DRAWN_DIGITS)


def _noisy_worth(pool: GramPool, coalitions: Bools) -> Floats:
    logs = [_log_worth(game, coalitions) for game in islice(pool.other_games(), DRAWS)]
    drawn: Floats = np.exp(logs).round(DRAWN_DIGITS)
    return drawn


def _log_worth(game: Game, coalitions: Bools) -> Floats:
    return game.log_worth(coalitions.T.astype(np.float64))


def _judged_worth(game: PredictionGame, coalitions: Bools) -> Floats:
    return game.judged(coalitions.T.astype(np.float64)) / game.unit
