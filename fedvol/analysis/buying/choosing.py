"""A buyer's question, checked and answered, with what the buyer should be warned of."""

from collections.abc import Mapping, Sequence
from decimal import Decimal
from numbers import Integral
from typing import Literal

import numpy as np

from fedvol.analysis.analysed import AnalysedResult
from fedvol.analysis.buying.choice import Basket, Choice, Seller
from fedvol.analysis.buying.market import ROUNDING, Market
from fedvol.analysis.buying.search import KEPT, SellerSearch
from fedvol_core.arrays import Bools
from fedvol_core.errors import InputError, listed, quoted
from fedvol_core.results.payout import amount_of, cents_of

NOTABLE_ERROR = 0.01  # of all shares together
# Of R². However large its error, a gap is the loss to expect; and noise makes gaps look smaller.
WIDEST_TIE, WIDEST_NOISY_TIE = 0.02, 0.005

Amount = Decimal | str | int | float


def choose(
    result: AnalysedResult,
    own: Sequence[str],
    pick: int | None,
    prices: Mapping[str, Amount] | None,
    spend: Amount | None,
    point_worth: Amount | None,
) -> Choice:
    """The work of `Result.choose`, which describes the arguments."""
    if spend is not None and prices is None:
        raise InputError("To spend a sum, give the sellers' prices too.")
    if point_worth is not None and result.score is None:
        raise InputError(
            "Only a study with a target has a score, so a point of it has no worth here. Leave "
            "that out, or run the study with a target."
        )
    point = None if point_worth is None else cents_of(point_worth, "The worth of a point")
    rate = None if point is None else point * 100 * (result.score or 1)
    market = _market(result, own, prices, pick, rate)
    # With no prices, nothing is known of the buyer's alternatives.
    by_gain = rate is not None and market.has_prices
    best = np.zeros(len(market.places), dtype=np.bool_)
    options = best[None]  # to buy nothing
    baskets: list[Basket] = []
    method: Literal["exact", "greedy"] | None = None
    evaluations = 0
    if market.count or spend is not None or by_gain:
        limit, power = _limit(market, spend), 1 / result._utility.growth(result.dimension)
        search = SellerSearch(
            market.logs, market.cents, limit, market.count, market.game._work, power, rate
        )
        method, evaluations = "exact" if search.run() else "greedy", search.evaluations
        best, chosen = _best_and_cheapest_tie(result, market, search)
        if by_gain:
            options = np.vstack([options, search.kept])
            chosen = market.without_harm(options[market.gains(options).argmax()])
        top = search.kept[: KEPT * (method == "exact")]
        others = top[(top != best).any(axis=1)]
        baskets = market.baskets(np.array([best, chosen, *others]))

    own_value = market.game.value(*own)
    sellers = _sellers(market, own_value, best, options)
    advice = _advice(result, baskets[0], baskets[1], sellers, own_value) if baskets else []
    if baskets and chosen.any():
        errors = market.gap_errors(chosen[None], np.zeros_like(chosen[None]))
        if errors is not None and 0 < baskets[1].value - own_value < errors[0]:
            advice.append("All that this set adds is within its error, so it could be chance.")
    return Choice(
        study=result.study,
        utility=result.terms["utility"],
        own=tuple(dict.fromkeys(own)),
        own_value=own_value,
        score=result.score,
        sellers=sellers,
        recommended=baskets[1] if baskets else None,
        best=baskets[0] if baskets else None,
        runners_up=tuple(baskets[2:]),
        method=method,
        evaluations=evaluations,
        currency=result.terms.get("currency"),
        point_worth=None if point is None else amount_of(point),
        warnings=(*advice, *_warnings(result, {*own, *(seller.name for seller in sellers)})),
    )


def _market(
    result: AnalysedResult,
    own: Sequence[str],
    prices: Mapping[str, Amount] | None,
    pick: int | None,
    rate: float | None,
) -> Market:
    game = result.game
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
    owned, shares = game._members(own), result.shares
    prices = None if prices is None else _by_provider(prices, result)
    priced = ~owned if prices is None else game._members(prices)
    # Where nothing else decides, as between sellers worth 0 alone, the larger share goes first.
    places = sorted(np.flatnonzero(priced & ~owned), key=lambda i: -shares[game.providers[i]])
    if not places:
        raise InputError("There is no seller to choose: every provider is owned or has no price.")
    names = (game.providers[place] for place in places)
    cents = [cents_of(prices[n], f"The price of {quoted(n)}") if prices else 1 for n in names]
    count = None if pick is None else _count(pick, len(places))
    return Market(game, owned, np.array(places), np.array(cents), prices is not None, count, rate)


def _limit(market: Market, spend: Amount | None) -> int:
    cents, count = market.cents, market.count
    limit = int(cents.sum()) if spend is None else cents_of(spend, "The sum to spend")
    if count and (least := int(np.sort(cents)[:count].sum())) > limit:
        raise InputError(
            f"The cheapest {count:,} of the sellers cost {amount_of(least):,}, which is more than "
            "the sum to spend. Pick fewer, or spend more."
        )
    return limit


def _best_and_cheapest_tie(
    result: AnalysedResult, market: Market, search: SellerSearch
) -> tuple[Bools, Bools]:
    best, bargains = search.kept[0], search.bargains
    if result._utility.is_judged:
        # Data can harm a model, so buying nothing is an answer even to a count.
        nothing = np.zeros_like(best)
        bargains = np.vstack([nothing, bargains])
        if np.diff(np.exp(market.logs(np.array([nothing, best]))))[0] <= ROUNDING:
            best = nothing
    best = market.without_harm(best)
    widest = WIDEST_NOISY_TIE if result._mode.adds_noise else WIDEST_TIE
    tie = market.cheapest_tie(best, bargains, widest / (result.score or 1))
    return best, market.without_harm(tie)


def _sellers(market: Market, own_value: float, best: Bools, options: Bools) -> tuple[Seller, ...]:
    alone = market.alone()
    lost = dict(zip(np.flatnonzero(best).tolist(), market.losses(best).tolist(), strict=True))
    most, errors = (None, None) if market.rate is None else market.most_to_pay(options)
    return tuple(
        Seller(
            name=market.game.providers[market.places[index]],
            adds=float(np.exp(alone[index]) - own_value),
            price=amount_of(int(market.cents[index])) if market.has_prices else None,
            adds_to_best=lost.get(index),
            most_to_pay=None if most is None else amount_of(round(most[index])),
            most_to_pay_error=None if errors is None else amount_of(round(errors[index])),
        )
        for index in np.argsort(-alone, kind="stable").tolist()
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


def _advice(
    result: AnalysedResult, best: Basket, buy: Basket, sellers: Sequence[Seller], own_value: float
) -> list[str]:
    if not best.names:
        return []
    warnings = []
    harmful = [s.name for s in sellers if (s.adds_to_best or 0) < -ROUNDING * best.value]
    if best.value <= own_value * (1 + ROUNDING):
        warnings.append("Even this set adds no value, so do not buy it. Try another number.")
    elif harmful and buy == best:
        any_of = "any one of " * (len(harmful) > 1)
        warnings.append(f"The set is worth more without {any_of}{listed(harmful)}. Pick fewer.")
    if flagged := [p.name for p in result.providers if p.flags and p.name in buy.names]:
        warnings.append(f"The result has flags on {listed(flagged)}. Read them before you buy.")
    return warnings


def _warnings(result: AnalysedResult, considered: set[str]) -> list[str]:
    warnings = []
    if unpriced := [name for name in result.game.providers if name not in considered]:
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
    elif (result._utility.is_judged or result._mode.adds_noise) and not result.game._drawn:
        warnings.append(
            "This JSON holds no errors, so a cheaper set may do as well as the best. Choose from "
            "the study, the operator's receipt (--receipt), or in Python the simulated result."
        )
    if not result._mode.matches_cells:
        warnings.append(
            "The tables were not matched, so a seller gets full value for rows that you or another "
            "seller already have."
        )
    elif result._mode.adds_noise:
        warnings.append("The noise hides small overlaps, so a seller gets full value for those.")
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
