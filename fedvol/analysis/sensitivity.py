"""How shares and payouts move under other terms that the parties might as well have chosen."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

from fedvol_core.errors import FedvolError, InputError, quoted
from fedvol_core.games import Pool, cost
from fedvol_core.games.engine import bare_value, value
from fedvol_core.games.prediction.game import PredictionGame
from fedvol_core.games.prediction.resampling import RESAMPLES
from fedvol_core.results.result import Outcome
from fedvol_core.results.split import split_of, starts_from_size
from fedvol_core.terms import Terms
from fedvol_core.terms.terms import PEERS

WORK = 10 * cost.SECOND  # for all columns together, and again for all judges
MOST_JUDGES = 8
TOLERANCE = 0.05  # of the mean share, where shares are sampled
OMEGA_FACTORS = (0.5, 2.0)

Varied = Literal["utility", "judge", "variety", "column", "omega", "missing"]
MEASURED, BY_DISTINCT_ROWS = "measured", "distinct rows"  # how variety is found
_Parts = dict[str, float]  # by provider


@dataclass(frozen=True)
class Variation:
    """The shares with one thing changed, or the reason why there are none."""

    kind: Varied
    setting: str  # the term's new value, or the column left out
    shares: dict[str, float] | None
    sampling_error: float | None = None  # the largest of any share, noise included; None if unknown
    reason: str | None = None
    paid_shares: dict[str, float] | None = None  # of the budget, if there is one and time allows

    @property
    def label(self) -> str:
        if self.kind == "column":
            return f"without {quoted(self.setting)}"
        if self.kind == "variety":
            return "variety instead" + f", as by {self.setting}" * (self.setting != MEASURED)
        return f"{self.kind} = {self.setting if self.kind == 'omega' else quoted(self.setting)}"


def utility_variations(result: Outcome) -> Iterator[Variation]:
    """The other utilities, which every result carries."""
    error = 0.0 if result.method == "exact" else None
    others = dict(result.providers[0].shares_by_utility) if result.providers else {}
    others.pop(result._utility.name, None)
    for utility in others:
        shares = {p.name: p.shares_by_utility[utility] for p in result.providers}
        if any(shares.values()):
            yield Variation("utility", utility, shares, error, paid_shares=_paid(result, shares))
        else:
            reason = "The providers' values do not add up to anything positive."
            if not lists_everyone(result):  # a result writes 0 for both
                reason = "Its share is 0, or the values do not add up to anything positive."
            yield Variation("utility", utility, None, reason=reason)


def lists_everyone(result: Outcome) -> bool:
    """Whether this copy of the result has an entry for each provider that is paid."""
    return len(result.providers) == len(result._paid)


def pool_variations(pool: Pool, result: Outcome) -> Iterator[Variation]:
    """Those that need everyone's submissions."""
    if result._utility.is_judged:
        yield from _judge_variations(pool, result)
        # A study of prediction measures no variety, which pays about as distinct rows do.
        distinct = pool.distinct_rows()[pool.paid]
        shares = dict(zip(result.shares, (distinct / distinct.sum()).tolist(), strict=True))
        yield Variation("variety", BY_DISTINCT_ROWS, shares, 0.0, paid_shares=_paid(result, shares))
    yield from column_variations(pool)


def column_variations(pool: Pool) -> Iterator[Variation]:
    """Each column left out in turn. Cells stay as they were, since only clients can redraw them."""
    varying = {
        name: features
        for name, features in column_features(pool.terms).items()
        if pool.scale.deviation[features].any()
    }
    if len(varying) < 2:
        return
    others = {column: pool.without_features(features) for column, features in varying.items()}
    yield from _tried("column", pool, others)


def _judge_variations(pool: Pool, result: Outcome) -> Iterator[Variation]:
    """The peers in place of a named judge, and each of the largest providers as the only judge.

    A provider that judges keeps its agreed share and pay, and the others divide the rest.
    """
    rows, agreed = {profile.name: profile.rows for profile in pool.profiles}, result.shares
    judges = sorted(agreed, key=rows.__getitem__, reverse=True)[:MOST_JUDGES]
    judges = [PEERS] * (pool.terms.judge != PEERS) + judges * (len(agreed) > 2)
    others = {name: pool.with_terms(judge=name, equal_part=0, rows_part=0) for name in judges}
    for other in _tried("judge", pool, others):
        judge, paid = other.setting, other.paid_shares
        if other.shares and (shares := _beside(judge, agreed, other.shares)):
            claims = paid and _beside(judge, _by_value(result), paid)
            yield replace(other, shares=shares, paid_shares=_paid(result, claims))
        else:
            reason = other.reason or "Only the agreed judge's table helps that judge."
            yield Variation("judge", judge, None, reason=reason)


def _beside(judge: str, agreed: _Parts, found: _Parts) -> _Parts | None:
    """The judge's agreed part, and the other agreed parts divided as `found` has them."""
    rest = [name for name in agreed if name != judge]
    if (total := sum(found[name] for name in rest)) <= 0:
        return None
    factor = sum(agreed[name] for name in rest) / total
    return agreed | {name: factor * found[name] for name in rest}


def _tried(kind: Varied, pool: Pool, others: Mapping[str, Pool]) -> Iterator[Variation]:
    """Value pools like this one, as many as `WORK` allows."""
    game = pool.game()
    tolerance = max(pool.terms.tolerance or 0, TOLERANCE / game.players)
    # However little it is allowed, a valuation sets its game up and takes the fewest samples.
    least = (2 * game.players + 20) * game.work
    least += min(game.exact_work, cost.FEWEST_SAMPLES * game.sample_work)
    with_pay, with_errors = bool(pool.terms.budget), False
    if with_pay and starts_from_size(pool.terms):  # its errors take many more games
        each = least + 2 * RESAMPLES * PredictionGame(pool).exact_work
        with_pay = with_errors = len(others) * each <= WORK
    for position, (setting, other) in enumerate(others.items(), 1):
        if position * least > WORK:
            yield Variation(kind, setting, None, reason="Not tried: it would take too long.")
            continue
        quick = other.with_terms(method="auto", tolerance=tolerance, max_evaluations=None)
        try:
            found = value(quick) if with_errors else bare_value(quick, WORK / len(others))
        except InputError as error:
            yield Variation(kind, setting, None, reason=str(error))
            continue
        names = [quick.names[index] for index in quick.paid]
        shares, paid = dict(zip(names, found.shares[quick.paid].tolist(), strict=True)), None
        if with_pay:
            paid = dict(zip(names, split_of(quick, found).paid.tolist(), strict=True))
        yield Variation(kind, setting, shares, float(found.sampling_error.max()), paid_shares=paid)


def _fixed(result: Outcome) -> _Parts:
    """What `equal_part` and `rows_part` pay each provider, of the budget."""
    terms = result._terms
    base = terms.equal_part / len(result._paid)
    return {p.name: base + terms.rows_part * p.size / result.size for p in result.providers}


def _by_value(result: Outcome) -> _Parts:
    """The rest of each paid share."""
    fixed = _fixed(result)
    return {p.name: p.paid_share - fixed[p.name] for p in result.providers}


def _paid(result: Outcome, claims: _Parts | None) -> _Parts | None:
    """The paid shares if all but the fixed parts went in proportion to the positive `claims`."""
    if not (claims and result._terms.budget and lists_everyone(result)):
        return None
    rate = result._terms.value_part / (sum(max(claim, 0) for claim in claims.values()) or 1)
    return {name: fixed + rate * max(claims[name], 0) for name, fixed in _fixed(result).items()}


def column_features(terms: Terms) -> dict[str, list[int]]:
    """For each column but the target, its places among `Terms.features`."""
    places, start = {}, 0
    for column in terms.columns:
        places[column.name] = [*range(start, start + column.width)]
        start += column.width
    return places


def rerun_variations(
    result: Outcome, has_gaps: bool, rerun: Callable[[Mapping[str, Any]], Outcome]
) -> Iterator[Variation]:
    """What needs the rows. `rerun` simulates with some terms changed."""
    changes: list[tuple[Varied, str, dict[str, Any]]] = [
        ("omega", f"{omega:g}", {"omega": omega})
        for omega in (factor * result.terms["omega"] for factor in OMEGA_FACTORS)
    ]
    if result._utility.is_judged:  # where rows count, whatever omega is
        changes = [("variety", MEASURED, _for_variety(result._terms))]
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
            yield Variation(
                kind, setting, found.shares, largest, paid_shares=_paid(result, _by_value(found))
            )


def _for_variety(terms: Terms) -> dict[str, Any]:
    """The terms of a paid study of the same columns' variety, without the target or a judge."""
    unset = dict.fromkeys(("target", "judge", "model", "utility"))
    return unset | {
        "columns": [column.name for column in terms.columns],
        "column": {column.name: column.to_mapping() for column in terms.columns},
        "names": [*terms.names],
        "budget": terms.budget or 1,
    }


@dataclass(frozen=True)
class WhatIfs:
    """Each provider's figure as agreed, and under each variation that has one, by its label."""

    agreed: _Parts
    tried: dict[str, _Parts]
    is_money: bool  # the figures are payouts, or else shares

    @classmethod
    def of(cls, result: Outcome, variations: Sequence[Variation]) -> Self:
        """Of the payouts if every variation has them."""
        shares = {one.label: one.shares for one in variations if one.shares}
        paid = {one.label: one.paid_shares for one in variations if one.paid_shares}
        if not (paid and len(paid) == len(shares)):
            return cls(result.shares, shares, is_money=False)
        budget = float(result._terms.budget or 1)
        agreed = {p.name: float(p.payout or 0) for p in result.providers}
        tried = {label: {n: budget * one[n] for n in one} for label, one in paid.items()}
        return cls(agreed, tried, is_money=True)

    def extremes(self, name: str) -> tuple[float, float]:
        """A provider's least and greatest figure, the agreed one included."""
        every = [one[name] for one in (self.agreed, *self.tried.values())]
        return min(every), max(every)

    def largest_move(self, label: str) -> tuple[str, float]:
        """Whose figure differs most from the agreed one, and by how much, with its sign."""
        moves = ((name, self.tried[label][name] - self.agreed[name]) for name in self.agreed)
        return max(moves, key=lambda move: abs(move[1]))
