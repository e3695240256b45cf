"""A study's valuation, from start to finish."""

from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from fedvol_core.arrays import Floats
from fedvol_core.errors import FedvolError, InputError
from fedvol_core.games import cost, notes
from fedvol_core.games.exact.enumeration import exact_values
from fedvol_core.games.findings import Valuation
from fedvol_core.games.game import Game
from fedvol_core.games.judging.engine import judged_shares, value_judged
from fedvol_core.games.judging.game import JudgedGame
from fedvol_core.games.judging.resampling import quick_shares
from fedvol_core.games.sampling.chains import Chains
from fedvol_core.games.sampling.sampled import estimates
from fedvol_core.games.semivalues import semivalue_of
from fedvol_core.games.work import Work
from fedvol_core.trusted.game.merge_error import is_approximate, merge_error
from fedvol_core.trusted.game.near_rows import near_rows_error
from fedvol_core.trusted.ledger import Ledger
from fedvol_core.utilities import utility_of

# Relative differences this small are rounding.
ROUNDING = 1e-11
# A sampling error up to this part of the merge error is not worth a slow exact valuation.
NEGLIGIBLE = 0.25
ROUGH_PAIRS = 24  # orders, each with its reverse, that `rough_shares` follows


def value(
    ledger: Ledger,
    progress: Callable[[float], None] = lambda fraction: None,
    executor: Executor | None = None,
) -> Valuation:
    """Value a study. `progress` hears the fraction done, and raises to cancel."""
    terms, work = ledger.terms, Work(progress, executor)
    cost.check_feasible(terms, len(ledger.accounts))
    if utility_of(terms).is_judged:
        return value_judged(ledger, work)
    chains, alone = work.part(0, 0.02).here(_prepare, ledger)
    game = chains.game
    thick = game.measure.thick_dimension()
    halfway = 0.5 if thick < game.dimension else 0.98
    found = _solve(chains, ledger, alone, work.part(0.02, halfway))
    by_utility = dict(zip(game.utilities, map(_normalised, found.values), strict=True))
    shares = by_utility[game.utility.name]
    if not shares.any():
        raise notes.nothing_to_share(terms)

    warnings = game.measure.column_warnings(ledger)
    if thick < game.dimension and _thin_directions_matter(
        ledger, thick, shares, found.error, work.part(halfway, 0.98)
    ):
        warnings += game.measure.thin_warnings(ledger, notes.NEARLY_COLLINEAR_MOVE)
    warnings += notes.share_warnings(game, by_utility)
    warnings += notes.sum_warnings(terms, found.values[game.paid])
    if found.error.max() > (tolerance := cost.tolerance_of(terms, game.providers)):
        warnings.append(notes.stopped_short_warning(found.evaluations, tolerance))
    errors = np.zeros(game.providers)
    if approximate := is_approximate(ledger):
        errors = work.part(0.98, 1).here(merge_error, ledger, game, np.exp(alone), shares)
    if terms.pools_near_rows:
        power = game.utility.growth(game.dimension)
        approximate, errors = True, np.hypot(errors, near_rows_error(ledger, shares, power))
    if approximate:
        warnings += notes.approximation_warnings(errors, ledger)
    flags = work.part(1, 1).here(notes.flags, ledger, game, shares, found.error + errors, alone)
    return Valuation(
        shares=shares,
        shares_by_utility=by_utility,
        sampling_error=found.error,
        merge_error=errors,
        approximate=approximate,
        method=found.method,
        evaluations=found.evaluations,
        dimension=game.dimension,
        log_robust_volume=game.log_robust_volume,
        log_robust_volumes=alone[0] + game.log_robust_volume,
        warnings=warnings,
        flags=flags,
    )


def coalition_values(ledger: Ledger) -> tuple[Callable[[ArrayLike], Floats], float]:
    """A function for the log values of coalitions, and the seconds that one coalition costs.

    It takes (K, P) booleans, with a column for each of `ledger.accounts` but a named judge.
    """
    if utility_of(ledger.terms).is_judged:
        judged = JudgedGame(ledger)
        return judged.log_values, judged.seconds
    game = Game(ledger)
    return game.log_values, cost.coalition_seconds(game)


def rough_shares(ledger: Ledger) -> Floats:
    """(M,) shares at little cost, to compare between ledgers that differ only in their matrices.

    Unless the providers are few they are sampled, along the same orders for every such ledger, so
    that most of the sampling error cancels.
    """
    if utility_of(ledger.terms).is_judged:
        return quick_shares(ledger)
    providers = len(ledger.accounts)
    most = cost.sampled_evaluations(providers, ROUGH_PAIRS)
    method: Literal["exact", "sampled"] = "exact" if 2**providers <= 2 * most else "sampled"
    terms = replace(ledger.terms, method=method, tolerance=1e-9, max_evaluations=most)
    return plain_shares(replace(ledger, terms=terms))[0]


def plain_shares(ledger: Ledger) -> tuple[Floats, Floats]:
    """(M,) shares and their sampling errors, without the cost of the rest of a valuation.

    The shares are all 0 if there is nothing to share.
    """
    if utility_of(ledger.terms).is_judged:
        return judged_shares(ledger)
    chains, alone = _prepare(ledger)
    found = _solve(chains, ledger, alone, Work(lambda fraction: None))
    return _normalised(found.values[chains.game.paid]), found.error


@dataclass(frozen=True)
class _Solution:
    values: Floats  # (U, M)
    error: Floats
    method: Literal["exact", "sampled"]
    evaluations: int


def _prepare(ledger: Ledger) -> tuple[Chains, Floats]:
    chains = Chains(Game(ledger))
    return chains, chains.alone()


def _solve(chains: Chains, ledger: Ledger, alone: Floats, work: Work) -> _Solution:
    game, terms = chains.game, ledger.terms
    providers, no_error = game.providers, np.zeros(game.providers)
    if semivalue_of(terms).last_only:
        lost = -np.expm1(work.here(chains.without))
        lost[np.abs(lost) < ROUNDING] = 0.0
        return _Solution(lost, no_error, "exact", providers + 1)
    walk = cost.goes_exact(providers, cost.exact_plan(game).seconds, terms)
    if walk and not (is_approximate(ledger) and cost.is_slow(game, terms)):
        return _Solution(exact_values(game, terms, work), no_error, "exact", 2**providers)
    rounds = estimates(chains, terms, np.exp(alone), work)
    estimate, needed = next(rounds)
    if walk and not needed:
        shares = _normalised(estimate.values[game.paid])
        merging = work.part(0.25, 0.25).here(merge_error, ledger, game, np.exp(alone), shares)
        walk = not (estimate.error <= NEGLIGIBLE * merging).all()
    if walk or cost.exact_is_quicker(game, terms, needed):
        exact = exact_values(game, terms, work.part(0.25, 1))
        return _Solution(exact, no_error, "exact", 2**providers)
    while needed:
        estimate, needed = next(rounds)
    evaluations = cost.sampled_evaluations(providers, estimate.pairs)
    return _Solution(estimate.values, estimate.error, "sampled", evaluations)


def _normalised(values: Floats) -> Floats:
    """Values over their sum, or zeros if that is not clearly positive."""
    total = values.sum()
    if not np.isfinite(total):
        raise FedvolError(
            "Some coalition has no finite value, so the blocks cannot all be Gram matrices of real "
            "tables. Have the providers check their clients, and run the study again."
        )
    return values / total if total > ROUNDING * np.abs(values).sum() else np.zeros(len(values))


def _thin_directions_matter(
    ledger: Ledger, thick: int, shares: Floats, error: Floats, work: Work
) -> bool:
    """Whether a share moves by more than sampling explains with only `thick` directions kept."""
    move = notes.NEARLY_COLLINEAR_MOVE
    terms = replace(ledger.terms, components=thick, method="auto", tolerance=move / 10)
    ledger = replace(ledger, terms=terms)
    try:
        chains, alone = work.part(0, 0).here(_prepare, ledger)
    except InputError:  # the thin directions alone predict the target
        return True
    found = _solve(chains, ledger, alone, work)
    again = _normalised(found.values[chains.game.paid])
    return bool((np.abs(again - shares) - np.hypot(error, found.error) > move).any())
