"""How the shares move under other terms that the parties might as well have chosen."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from fedvol_core.errors import FedvolError, InputError, quoted
from fedvol_core.games import Pool, cost, shares_of
from fedvol_core.results.result import Outcome
from fedvol_core.terms import Terms
from fedvol_core.terms.terms import PEERS

WORK = 10 * cost.SECOND  # for all columns together, and again for all judges
MOST_JUDGES = 8
TOLERANCE = 0.05  # of the mean share, where shares are sampled
OMEGA_FACTORS = (0.5, 2.0)

Kind = Literal["utility", "judge", "variety", "column", "omega", "missing"]
MEASURED, BY_DISTINCT_ROWS = "measured", "distinct rows"  # how variety is found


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
            yield Variation("utility", utility, shares, error)
        else:
            reason = "The providers' values do not add up to anything positive."
            if not lists_everyone(result):  # a result writes 0 for both
                reason = "Its share is 0, or the values do not add up to anything positive."
            yield Variation("utility", utility, None, reason=reason)


def lists_everyone(result: Outcome) -> bool:
    """Whether this copy of the result has an entry for each provider that is paid."""
    return len(result.providers) == len(result._paid)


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
    for column, found in _tried(pool, others):
        yield _variation("column", column, found, [pool.names[index] for index in pool.paid])


def judge_variations(pool: Pool, agreed: Mapping[str, float]) -> Iterator[Variation]:
    """The peers in place of a named judge, and each of the largest providers as the only judge.

    A provider that judges keeps its agreed share, and the others divide the rest.
    """
    rows = {profile.name: profile.rows for profile in pool.profiles}
    judges = sorted(agreed, key=rows.__getitem__, reverse=True)[:MOST_JUDGES]
    judges = [PEERS] * (pool.terms.judge != PEERS) + judges * (len(agreed) > 2)
    for judge, found in _tried(pool, {name: pool.with_terms(judge=name) for name in judges}):
        kept = {judge: agreed[judge]} if judge in agreed else {}
        other = _variation("judge", judge, found, [name for name in agreed if name != judge])
        if other.shares and (total := sum(other.shares.values())) > 0:
            rest = (1 - sum(kept.values())) / total
            scaled = {name: share * rest for name, share in other.shares.items()} | kept
            yield replace(other, shares={name: scaled[name] for name in agreed})
        else:
            reason = other.reason or "Only the agreed judge's table helps that judge."
            yield Variation("judge", judge, None, reason=reason)


def by_distinct_rows(pool: Pool) -> Variation:
    """A study of prediction measures no variety, which pays about as distinct rows do."""
    distinct = pool.distinct_rows()[pool.paid]
    names = [pool.names[index] for index in pool.paid]
    shares = dict(zip(names, (distinct / distinct.sum()).tolist(), strict=True))
    return Variation("variety", BY_DISTINCT_ROWS, shares, 0.0)


_Found = tuple[dict[str, float], float] | str  # shares and their largest error, or why not


def _tried(pool: Pool, others: Mapping[str, Pool]) -> Iterator[tuple[str, _Found]]:
    """Value pools like this one, as many as `WORK` allows."""
    game = pool.game()
    tolerance = max(pool.terms.tolerance or 0, TOLERANCE / game.players)
    # However little it is allowed, a valuation sets its game up and takes the fewest samples.
    least = (2 * game.players + 20) * game.work
    least += min(game.exact_work, cost.FEWEST_SAMPLES * game.sample_work)
    for position, (setting, other) in enumerate(others.items(), 1):
        if position * least > WORK:
            yield setting, "Not tried: it would take too long."
            continue
        quick = other.with_terms(method="auto", tolerance=tolerance, max_evaluations=None)
        try:
            shares, errors = shares_of(quick, WORK / len(others))
        except InputError as error:
            yield setting, str(error)
        else:
            yield setting, (dict(zip(pool.names, shares.tolist(), strict=True)), errors.max())


def _variation(kind: Kind, setting: str, found: _Found, names: Sequence[str]) -> Variation:
    if isinstance(found, str):
        return Variation(kind, setting, None, reason=found)
    shares, error = found
    return Variation(kind, setting, {name: shares[name] for name in names}, float(error))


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
    changes: list[tuple[Kind, str, dict[str, Any]]] = [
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
            yield Variation(kind, setting, found.shares, largest)


def _for_variety(terms: Terms) -> dict[str, Any]:
    """The terms of a paid study of the same columns' variety, without the target or a judge."""
    unset = dict.fromkeys(("target", "judge", "model", "utility"))
    return unset | {
        "columns": [column.name for column in terms.columns],
        "column": {column.name: column.to_mapping() for column in terms.columns},
        "names": [*terms.names],
        "budget": terms.budget or 1,
    }


def ranges(result: Outcome, variations: Sequence[Variation]) -> dict[str, tuple[float, float]]:
    """Each provider's least and greatest share, the agreed one included."""
    every = [result.shares, *(one.shares for one in variations if one.shares)]
    return {name: (min(s[name] for s in every), max(s[name] for s in every)) for name in every[0]}


def largest_move(result: Outcome, shares: Mapping[str, float]) -> tuple[str, float]:
    """Whose share differs most from the agreed one, and by how much, with its sign."""
    moves = ((p.name, shares[p.name] - p.share) for p in result.providers)
    return max(moves, key=lambda move: abs(move[1]))
