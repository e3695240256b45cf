"""How the shares move under other terms that the parties might as well have chosen."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from fedvol_core.errors import FedvolError, InputError, quoted
from fedvol_core.games import Pool, cost, shares_of
from fedvol_core.results.result import Outcome
from fedvol_core.terms import Terms

COLUMNS_WORK = 10 * cost.SECOND  # for all columns together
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


def column_variations(pool: Pool) -> Iterator[Variation]:
    """Each column left out in turn. Cells stay as they were, since only clients can redraw them."""
    varying = {
        name: features
        for name, features in column_features(pool.terms).items()
        if pool.scale.deviation[features].any()
    }
    if len(varying) < 2:
        return
    game, names = pool.game(), pool.names
    tolerance = max(pool.terms.tolerance or 0, COLUMN_TOLERANCE / game.players)
    pool = pool.with_terms(method="auto", tolerance=tolerance, max_evaluations=None)
    # However little it is allowed, a valuation sets its game up and takes the fewest samples.
    least = (2 * game.players + 20) * game.work
    least += min(game.exact_work, cost.FEWEST_SAMPLES * game.sample_work)
    for position, (column, features) in enumerate(varying.items(), 1):
        if position * least > COLUMNS_WORK:
            yield Variation("column", column, None, reason="Not tried: it would take too long.")
            continue
        try:
            found, errors = shares_of(pool.without_features(features), COLUMNS_WORK / len(varying))
        except InputError as error:
            yield Variation("column", column, None, reason=str(error))
        else:
            shares = {names[index]: float(found[index]) for index in pool.paid}
            yield Variation("column", column, shares, float(errors.max()))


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
