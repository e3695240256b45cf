"""What each seller adds to what a buyer owns, and the best set for a count or a sum of money."""

import dataclasses
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from numbers import Integral
from typing import Any, Literal

import numpy as np

from fedvol.analysis.analysed import AnalysedResult
from fedvol.analysis.search import Search
from fedvol_core.arrays import Bools, Floats
from fedvol_core.errors import InputError, listed, quoted
from fedvol_core.results.payout import amount_of, cents_of

FORMAT = 1
ROUNDING = 1e-9  # of a value
NOTABLE_ERROR = 0.01  # of all shares together

Amount = Decimal | str | int | float


@dataclass(frozen=True)
class Seller:
    """A provider whose data the buyer does not own."""

    name: str
    adds: float  # to what the buyer owns, if bought alone
    price: Decimal | None
    adds_to_best: float | None  # what the best set loses without it; None if it is not in that


@dataclass(frozen=True)
class Basket:
    """A set of sellers. `value` includes what the buyer owns."""

    names: tuple[str, ...]
    value: float
    cost: Decimal | None


@dataclass(frozen=True)
class Choice:
    """Values are fractions of all providers' together. See docs/reference/results.md."""

    study: str
    utility: str
    own: tuple[str, ...]
    own_value: float
    sellers: tuple[Seller, ...]  # those that add most first
    best: Basket | None
    runners_up: tuple[Basket, ...]
    method: Literal["exact", "greedy"] | None
    evaluations: int
    warnings: tuple[str, ...]
    score: float | None = None  # under prediction, the R² that a value of 1 stands for, unless 0
    currency: str | None = None  # of prices and costs, if the terms name one

    def to_json(self, indent: int | None = 2) -> str:
        values = {"format": FORMAT} | dataclasses.asdict(self)
        return json.dumps(values, indent=indent, allow_nan=False, default=str)

    def to_dict(self) -> dict[str, Any]:
        """The choice as JSON values."""
        return dict(json.loads(self.to_json()))


def choose(
    result: AnalysedResult,
    own: Sequence[str],
    pick: int | None,
    prices: Mapping[str, Amount] | None,
    spend: Amount | None,
) -> Choice:
    """The work of `Result.choose`, which describes the arguments."""
    if pick is not None and (prices is not None or spend is not None):
        raise InputError("Choose by count (pick) or by money (prices and spend), not both.")
    if spend is not None and prices is None:
        raise InputError("To spend a sum, give the sellers' prices too.")
    game, shares = result.game, result.shares
    if gone := [name for name in own if name in result.removed]:
        raise InputError(
            f"The study went on without {listed(gone)}, so nothing is known of that data. Leave it "
            "out of what you own, or run a new study with it."
        )
    if gone := [name for name in own if name in result._left]:
        raise InputError(
            f"{listed(gone)} left after the result, and what it had sent is erased. Leave it out "
            "of what you own, or use a receipt that you saved before then."
        )
    if (judge := result._utility.judge) in own:
        raise InputError(
            f"{quoted(judge)} is the judge, and no model is fitted to its rows. To count data that "
            "you own, enrol it as a further provider, with other rows than the judge's."
        )
    owned = game._members(own)
    prices = None if prices is None else _by_provider(prices, result)
    priced = ~owned if prices is None else game._members(prices)
    # Where nothing else decides, as between sellers worth 0 alone, the larger share goes first.
    places = sorted(np.flatnonzero(priced & ~owned), key=lambda i: -shares[game.providers[i]])
    names = [game.providers[place] for place in places]
    if not names:
        raise InputError("There is no seller to choose: every provider is owned or has no price.")
    cents = np.array(
        [1 if prices is None else cents_of(prices[n], f"The price of {quoted(n)}") for n in names]
    )

    def with_owned(sets: Bools) -> Bools:
        members = np.tile(owned, (len(sets), 1))
        members[:, places] = sets
        return members

    def logs(sets: Bools) -> Floats:
        return game._logs_from(owned, with_owned(sets))

    def losses(chosen: Bools) -> Floats:
        return game._losses(with_owned(chosen[None])[0], np.array(places)[chosen])

    def basket(members: Bools) -> Basket:
        inside = {names[index] for index in np.flatnonzero(members)}
        return Basket(
            tuple(name for name in game.providers if name in inside),
            float(np.exp(logs(members[None])[0])),
            None if prices is None else amount_of(int(cents @ members)),
        )

    baskets: list[Basket] = []
    lost: dict[int, float] = {}
    method: Literal["exact", "greedy"] | None = None
    evaluations = 0
    each = np.eye(len(names), dtype=np.bool_)
    if pick is not None or spend is not None:
        limit = _count(pick, len(names)) if spend is None else cents_of(spend, "The sum to spend")
        power = 1 / result._utility.growth(result.dimension)
        search = Search(logs, cents, limit, spend is None, game._work, power)
        sets, exact = search.best()
        method, evaluations = "exact" if exact else "greedy", search.evaluations
        best_set = sets[0].copy()
        if result._utility.is_judged and basket(best_set).value <= game.value(*own) + ROUNDING:
            best_set[:] = False
        # Two sets of peers can have other judges. Never pay for a seller who, on the same, harms.
        while (
            spend is not None and best_set.any() and (found := losses(best_set)).min() < -ROUNDING
        ):
            best_set[np.flatnonzero(best_set)[found.argmin()]] = False
        baskets = [*map(basket, [best_set, *sets[(sets != best_set).any(axis=1)]])]
        lost = dict(zip(np.flatnonzero(best_set).tolist(), losses(best_set).tolist(), strict=True))

    own_value, alone = game.value(*own), logs(each)
    sellers = tuple(
        Seller(
            names[index],
            float(np.exp(alone[index]) - own_value),
            None if prices is None else amount_of(int(cents[index])),
            lost.get(index),
        )
        for index in np.argsort(-alone, kind="stable").tolist()
    )
    unpriced = [game.providers[place] for place in np.flatnonzero(~priced & ~owned)]
    best = baskets[0] if baskets else None
    return Choice(
        study=result.study,
        utility=result.terms["utility"],
        own=tuple(dict.fromkeys(own)),
        own_value=own_value,
        score=result.score,
        sellers=sellers,
        best=best,
        runners_up=tuple(baskets[1:]),
        method=method,
        evaluations=evaluations,
        currency=result.terms.get("currency"),
        warnings=(*_best_warnings(result, best, sellers, own_value), *_warnings(result, unpriced)),
    )


def _by_provider(prices: Mapping[str, Amount], result: AnalysedResult) -> dict[str, Amount]:
    """Prices under the providers' own spelling, but for those that the study went on without."""
    # No two providers' names differ only in case.
    spelling = {name.casefold(): name for name in (*result.shares, *result.removed)}
    found: dict[str, Amount] = {}
    for given, price in prices.items():
        name = spelling.get(str(given).casefold(), given)
        if name in found:
            raise InputError(f"There are two prices for {quoted(name)}. Keep one.")
        found[name] = price
    gone = {*result.removed, *result._left}
    return {name: price for name, price in found.items() if name not in gone}


def _best_warnings(
    result: AnalysedResult, best: Basket | None, sellers: Sequence[Seller], own_value: float
) -> list[str]:
    if not best or not best.names:
        return []
    warnings = []
    harmful = [s.name for s in sellers if (s.adds_to_best or 0) < -ROUNDING * best.value]
    if best.value <= own_value * (1 + ROUNDING):
        warnings.append("Even this set adds no value, so do not buy it. Try another number.")
    elif harmful:
        any_of = "any one of " * (len(harmful) > 1)
        warnings.append(f"The set is worth more without {any_of}{listed(harmful)}. Pick fewer.")
    if flagged := [p.name for p in result.providers if p.flags and p.name in best.names]:
        warnings.append(f"The result has flags on {listed(flagged)}. Read them before you buy.")
    return warnings


def _warnings(result: AnalysedResult, unpriced: Sequence[str]) -> list[str]:
    warnings = []
    if unpriced:
        warnings.append(f"Left out for having no price: {listed(unpriced)}.")
    if result._left:
        warnings.append(
            f"Left out for having left after the result: {listed(result._left)}. Values are "
            "fractions of what the remaining providers are worth together."
        )
    if result.removed:
        warnings.append(f"Left out because the study went on without: {listed(result.removed)}.")
    if result._utility.is_judged and not (result._utility.judge or result.game._judged):
        warnings.append(
            "An earlier release made this result. Its values make every second seller seem to "
            "help, so run the study again before you buy."
        )
    if not result._mode.matches_cells:
        warnings.append(
            "Cells were not matched, so a seller gets full value for rows that you or another "
            "seller already have."
        )
    if not result._utility.fits:
        warnings.append(
            "Volume measures diversity, not fitness for a task. To choose data for predicting a "
            'column, run the study with utility = "prediction" and a target.'
        )
    if sum(provider.merge_error for provider in result.providers) > NOTABLE_ERROR:
        warnings.append(
            "Providers hold similar rows, so the values approximate those of the pooled rows. "
            "Treat sets of nearly the same value as tied."
        )
    if result._terms.pools_near_rows and not result._utility.fits:
        warnings.append(
            "Rows merge only within a provider, so a seller's rows count as new even where they "
            "lie beside another's. Merged with the rest, each seller might add far less."
        )
    return warnings


def _count(pick: object, sellers: int) -> int:
    if isinstance(pick, bool) or not isinstance(pick, Integral) or not 1 <= int(pick) <= sellers:
        raise InputError(f"Pick from 1 to {sellers:,}, the number of sellers, not {quoted(pick)}.")
    return int(pick)
