"""How the shares move under other terms that the parties might as well have chosen."""

import dataclasses
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from fedvol_core.arrays import Floats
from fedvol_core.errors import FedvolError, InputError, quoted
from fedvol_core.games import Game, cost, notes, without_features
from fedvol_core.games.engine import plain_shares
from fedvol_core.games.judging.game import JudgedGame
from fedvol_core.games.semivalues import semivalue_of
from fedvol_core.results.result import Outcome
from fedvol_core.terms import Terms
from fedvol_core.trusted.ledger import Ledger
from fedvol_core.utilities import utility_of

# For all columns together, by the valuation's formulas rather than a clock, so that every machine
# gives the same answer.
COLUMN_SECONDS = 10.0
FIRST_SECONDS = 0.4  # for one column's first sample, which is often within the tolerance
COLUMN_TOLERANCE = 0.05  # of the mean share, where shares are sampled
OMEGA_FACTORS = (0.5, 2.0)

Kind = Literal["utility", "column", "omega", "missing"]


@dataclass(frozen=True)
class Variation:
    """The shares with one thing changed, or the reason why there are none."""

    kind: Kind
    setting: str  # the term's new value, or the column left out
    shares: dict[str, float] | None
    sampling_error: float | None = None  # the largest of any share, noise included; None if unknown
    reason: str | None = None

    @property
    def label(self) -> str:
        if self.kind == "column":
            return f"without {quoted(self.setting)}"
        return f"{self.kind} = {self.setting if self.kind == 'omega' else quoted(self.setting)}"


def utility_variations(result: Outcome) -> Iterator[Variation]:
    """The other utilities, which every result carries."""
    error = 0.0 if result.method == "exact" else None
    others = dict(result.providers[0].shares_by_utility) if result.providers else {}
    others.pop(result._utility.name, None)
    for utility in others:
        shares = {p.name: p.shares_by_utility[utility] for p in result.providers}
        if any(shares.values()):
            yield Variation("utility", utility, shares, error)
        else:
            reason = "The providers' values do not add up to anything positive."
            if not lists_everyone(result):  # a result writes 0 for both
                reason = "Its share is 0, or the values do not add up to anything positive."
            yield Variation("utility", utility, None, reason=reason)


def lists_everyone(result: Outcome) -> bool:
    """Whether this copy of the result has an entry for each provider that is paid."""
    return len(result.providers) == len(result._paid)


def column_variations(ledger: Ledger) -> Iterator[Variation]:
    """Each column left out in turn. Cells stay as they were, since only clients can redraw them."""
    varying = {
        name: features
        for name, features in column_features(ledger.terms).items()
        if ledger.scale.deviation[features].any()
    }
    if len(varying) < 2:
        return
    tries, affordable = _quick_terms(ledger, len(varying))
    names = [account.name for account in ledger.accounts]
    for position, (column, features) in enumerate(varying.items()):
        if position >= affordable:
            yield Variation("column", column, None, reason="Not tried: it would take too long.")
            continue
        try:
            found, errors = _shares(without_features(ledger, features), tries)
        except InputError as error:
            yield Variation("column", column, None, reason=str(error))
        else:
            shares = dict(zip(names, found.tolist(), strict=True))
            shares.pop(utility_of(ledger.terms).judge or "", None)
            yield Variation("column", column, shares, float(errors.max()))


def _shares(ledger: Ledger, tries: Sequence[Terms]) -> tuple[Floats, Floats]:
    """(M,) shares and their errors, from the first try within its tolerance, or else the last."""
    for terms in tries:
        shares, errors = plain_shares(dataclasses.replace(ledger, terms=terms))
        if errors.max() <= cost.tolerance_of(terms, len(shares)):
            break
    if not shares.any():
        raise notes.nothing_to_share(ledger.terms)
    return shares, errors


def column_features(terms: Terms) -> dict[str, list[int]]:
    """For each column but the target, its places among `Terms.features`."""
    places, start = {}, 0
    for column in terms.columns:
        places[column.name] = [*range(start, start + column.width)]
        start += column.width
    return places


def _seconds(ledger: Ledger) -> tuple[int, float, float, float]:
    """The paid providers, and the cost of one coalition, of all, and of a pair of orders."""
    if utility_of(ledger.terms).is_judged:
        judged = JudgedGame(ledger)
        count, one = judged.providers, judged.fit_seconds
        return count, one, 2.0 ** min(count, 100) * one, 2 * count * one
    game = Game(ledger)
    one, exact = cost.coalition_seconds(game), cost.exact_plan(game).seconds
    return game.providers, one, exact, cost.pair_seconds(game)


def _quick_terms(ledger: Ledger, columns: int) -> tuple[list[Terms], int]:
    """Terms to try, under which `columns` valuations fit the time, and how many do if not all."""
    providers, one, exact, pair = _seconds(ledger)
    each = COLUMN_SECONDS / columns
    # Every valuation first finds its directions, and values each provider alone and absent.
    setup = (2 * providers + 20 + len(ledger.blocks.owner)) * one
    terms = dataclasses.replace(ledger.terms, method="exact", max_evaluations=None)
    tries = [terms]
    if semivalue_of(terms).last_only:
        seconds = 0.0
    elif exact <= max(each, cost.FEWEST_PAIRS * pair) or providers == 1:
        seconds = exact
    else:
        pairs = max(cost.FEWEST_PAIRS, int((each - setup) / pair))
        first = max(cost.FEWEST_PAIRS, int(FIRST_SECONDS / pair))
        tolerance = max(terms.tolerance or 0, COLUMN_TOLERANCE / providers)
        terms = dataclasses.replace(terms, method="sampled", tolerance=tolerance)
        tries = [
            dataclasses.replace(terms, max_evaluations=cost.sampled_evaluations(providers, count))
            for count in ([first, pairs] if 2 * first <= pairs else [pairs])
        ]
        seconds = pairs * pair
    return tries, int(1.5 * COLUMN_SECONDS / (setup + seconds))


def rerun_variations(
    result: Outcome, has_gaps: bool, rerun: Callable[[Mapping[str, Any]], Outcome]
) -> Iterator[Variation]:
    """What needs the rows: ω, and missing values if any. `rerun` simulates with terms changed."""
    changes: list[tuple[Kind, str, dict[str, Any]]] = [
        ("omega", f"{omega:g}", {"omega": omega})
        for omega in (factor * result.terms["omega"] for factor in OMEGA_FACTORS)
    ]
    if has_gaps:
        other = "drop" if result.terms["missing"] == "mean" else "mean"
        changes.append(("missing", other, {"missing": other, "max_dropped": 1}))
    for kind, setting, change in changes:
        try:
            found = rerun(change)
        except FedvolError as error:
            yield Variation(kind, setting, None, reason=str(error))
        else:
            largest = max(one.sampling_error + one.noise_error for one in found.providers)
            yield Variation(kind, setting, found.shares, largest)


def ranges(result: Outcome, variations: Sequence[Variation]) -> dict[str, tuple[float, float]]:
    """Each provider's least and greatest share, the agreed one included."""
    every = [result.shares, *(one.shares for one in variations if one.shares)]
    return {name: (min(s[name] for s in every), max(s[name] for s in every)) for name in every[0]}


def largest_move(result: Outcome, shares: Mapping[str, float]) -> tuple[str, float]:
    """Whose share differs most from the agreed one, and by how much, with its sign."""
    moves = ((p.name, shares[p.name] - p.share) for p in result.providers)
    return max(moves, key=lambda move: abs(move[1]))
