"""A study's valuation, from start to finish."""

from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import replace

import numpy as np

from fedvol_core.arrays import Floats
from fedvol_core.errors import InputError
from fedvol_core.games.cost import check_feasible
from fedvol_core.games.game import Game
from fedvol_core.games.pool import Pool
from fedvol_core.games.prediction.findings import with_scores
from fedvol_core.games.prediction.game import PredictionGame
from fedvol_core.games.semivalues import semivalue_of
from fedvol_core.games.solving import Solution, solve, tolerance_of
from fedvol_core.games.valuation import Valuation
from fedvol_core.games.volume.findings import with_volumes
from fedvol_core.games.volume.game import VolumeGame
from fedvol_core.games.work import UNWATCHED, Work
from fedvol_core.notes import Note
from fedvol_core.terms import Terms
from fedvol_core.utilities import utility_of

NEGATIVE = -1e-12  # a negative share that is any smaller in size is rounding


def value(
    pool: Pool,
    progress: Callable[[float], None] = lambda fraction: None,
    executor: Executor | None = None,
) -> Valuation:
    """Value a study. `progress` hears the fraction done, and raises to cancel."""
    terms, work = pool.terms, Work(progress, executor)
    check_feasible(terms, len(pool.profiles))
    game = work.part(0, 0.02).here(pool.game)
    found = solve(game, terms, work.part(0.02, 0.8))
    valuation = _bare(pool, game, found)
    if isinstance(game, VolumeGame):
        valuation = with_volumes(pool, game, found, valuation, work.part(0.8, 0.9))
    elif isinstance(game, PredictionGame):
        valuation = with_scores(pool, game, found, valuation, work.part(0.8, 0.9))
    valuation = pool.with_errors(game, valuation, work.part(0.9, 1))
    progress(1.0)
    return _with_negative_shares(valuation, terms)


def shares_of(pool: Pool, allowance: float = 0) -> tuple[Floats, Floats]:
    """(M,) shares and their sampling errors, without the cost of the rest of a valuation."""
    valuation = bare_value(pool, allowance)
    return valuation.shares, valuation.sampling_error


def bare_value(pool: Pool, allowance: float = 0) -> Valuation:
    """A valuation with no scores, and no error but that of sampling."""
    game = pool.game()
    return _bare(pool, game, solve(game, pool.terms, UNWATCHED, allowance))


def _bare(pool: Pool, game: Game, found: Solution) -> Valuation:
    """What holds under every utility and in both modes."""
    terms, count = pool.terms, len(pool.profiles)
    if not (shares := pool.by_provider(game.shares(found.values))).any():
        raise _nothing_to_share(terms)
    warnings = []
    if (constant := np.flatnonzero(pool.scale.deviation[: terms.grid_width] == 0)).size:
        names = [terms.features[index] for index in constant]
        warnings.append(Note("constant-columns", {"columns": names}))
    if found.error.max() > (tolerance := tolerance_of(terms, game.players, game.tolerance)):
        facts = {"evaluations": found.evaluations, "tolerance": tolerance}
        warnings.append(Note("sampling-stopped", facts))
    return Valuation(
        shares=shares,
        shares_by_utility={utility_of(terms).name: shares},
        sampling_error=pool.by_provider(found.error),
        approximation_error=np.zeros(count),
        noise_error=np.zeros(count),
        method=found.method,
        evaluations=found.evaluations,
        dimension=game.dimension,
        warnings=warnings,
        flags=[[] for _ in range(count)],
        log_robust_volumes=np.full(count, -np.inf),
    )


def _with_negative_shares(valuation: Valuation, terms: Terms) -> Valuation:
    if not (negative := np.flatnonzero(valuation.shares < NEGATIVE)).size:
        return valuation
    errors = valuation.sampling_error + valuation.approximation_error + valuation.noise_error
    cause = "worse-for-judge" if utility_of(terms).is_judged else "shared-cells"
    flags = [[*own] for own in valuation.flags]
    for index in negative:
        share = float(valuation.shares[index])
        facts = {"share": share, "cause": "within-errors" if -share <= errors[index] else cause}
        flags[index].append(Note("negative-share", facts))
    warnings = [*valuation.warnings, Note("some-share-negative")]
    return replace(valuation, warnings=warnings, flags=flags)


def _nothing_to_share(terms: Terms) -> InputError:
    cause = (
        "The others can replace any one provider"
        if semivalue_of(terms).last_only
        else "The coalitions that it weighs are worth next to nothing, or gain nothing"
    )
    return InputError(
        f'With value = "{terms.value}" the providers\' values do not add up to anything positive, '
        f'so they cannot be made into shares. {cause}. Use value = "shapley", which always can.'
    )
