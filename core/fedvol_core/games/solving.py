"""A game's semivalues: from every coalition, or from samples where that is too much work."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

import numpy as np

from fedvol_core.arrays import Floats
from fedvol_core.games import cost
from fedvol_core.games.game import MEAN_SHARE_TOLERANCE, Game
from fedvol_core.games.sampling import FlipSampler, estimates
from fedvol_core.games.semivalues import contributions, members_of, semivalue_of
from fedvol_core.games.work import UNWATCHED, Work
from fedvol_core.terms import Terms

# Sampling gives up after so much work, or after an hour's if the terms name a tolerance.
ALLOWANCE = 60 * cost.SECOND
ROUGH_ALLOWANCE = 0.15 * cost.SECOND
# `method = "auto"` is exact from the start if that takes this part of the allowance.
EXACT_PART = 1 / 6
# The first round fits the control variates. It has so many samples, or more if that gives the
# players fewer values than this between them, unless that is too much work.
FIRST_SAMPLES, FIRST_VALUES, FIRST_WORK = 64, 4096, 5 * cost.SECOND


@dataclass(frozen=True)
class Solution:
    values: Floats  # (R, P) semivalues
    error: Floats  # (P,) half of a 95% interval for a share
    method: Literal["exact", "sampled"]
    evaluations: int


def tolerance_of(terms: Terms, players: int, part: float = MEAN_SHARE_TOLERANCE) -> float:
    """The sampling error to stop at."""
    return terms.tolerance or part / players


def solve(game: Game, terms: Terms, work: Work = UNWATCHED, allowance: float = 0) -> Solution:
    """By the terms' method. An `allowance` of work replaces the usual one."""
    semivalue = semivalue_of(terms)
    if semivalue.last_only:
        values, evaluations = work.here(game.last_values)
        return Solution(values, np.zeros(game.players), "exact", evaluations)
    if terms.method == "exact" or game.players == 1:
        cost.check_exact(game.players, game.exact_work)
        return _exact(game, terms, work)

    allowance = allowance or (cost.HOUR if terms.tolerance else ALLOWANCE)
    first = max(FIRST_SAMPLES, FIRST_VALUES // game.players)
    first = min(first, _affordable(game, min(allowance, FIRST_WORK)))
    may_walk = terms.method == "auto" and 2**game.players <= (terms.max_evaluations or np.inf)
    exact_work = game.exact_work if may_walk else np.inf
    if exact_work <= max(EXACT_PART * min(allowance, ALLOWANCE), first * game.sample_work):
        return _exact(game, terms, work)

    sampler = work.part(0, 0).here(lambda: game.sampler(semivalue) or FlipSampler(game, semivalue))
    most = _affordable(game, allowance)
    if terms.max_evaluations:
        most = (terms.max_evaluations - sampler.first_evaluations) // sampler.evaluations
    tolerance = tolerance_of(terms, game.players, game.tolerance)
    rounds = estimates(game, sampler, terms.seed, min(first, most), most, tolerance, work)
    found = next(rounds)
    if exact_work <= found.needed * game.sample_work:
        return _exact(game, terms, work.part(0.2, 1))
    while found.needed:
        found = next(rounds)
    evaluations = sampler.first_evaluations + found.samples * sampler.evaluations
    return Solution(found.values, found.error, "sampled", evaluations)


def rough_values(game: Game, terms: Terms) -> Floats:
    """(R, P) semivalues at little cost, to compare games that differ only in their matrices.

    Unless the players are few they come from one round of samples, with the same seed for every
    such game, so that most of the sampling error cancels.
    """
    terms = replace(terms, method="auto", tolerance=1.0, max_evaluations=None)
    return solve(game, terms, allowance=ROUGH_ALLOWANCE).values


def rough_shares(game: Game, terms: Terms) -> Floats:
    """(P,) the shares of `rough_values`."""
    return game.shares(rough_values(game, terms))


def _affordable(game: Game, work: float) -> int:
    return max(cost.FEWEST_SAMPLES, int(work / game.sample_work))


def _exact(game: Game, terms: Terms, work: Work) -> Solution:
    """Memory does not grow with the number of coalitions."""
    players, rivals = game.players, game.players - game.among_peers
    # Among peers the coalition of everyone has every judge in it, and so needs no weight.
    weights = np.zeros(players)
    weights[:rivals] = np.exp(semivalue_of(terms).log_weights(rivals))
    total, starts = np.zeros((game.rows, players)), range(0, 1 << players, 1 << game.cube_bits)
    for part in work.map(partial(_cube, game, weights), starts):
        total += part
    if game.among_peers:
        np.fill_diagonal(total, 0.0)
    return Solution(total, np.zeros(players), "exact", 2**players)


def _cube(game: Game, weights: Floats, start: int) -> Floats:
    members = members_of(start, game.cube_bits, game.players)
    return contributions(game.cube_values(start, members), members, weights)
