"""The choice between every coalition and a sample, and when a sample is large enough."""

from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np

from fedvol_core.arrays import Floats
from fedvol_core.games import cost
from fedvol_core.games.judging import values
from fedvol_core.games.judging.game import JudgedGame
from fedvol_core.games.judging.pots import shares_of
from fedvol_core.games.sampling.sampled import MOST_GROWTH, OVERSHOOT, student
from fedvol_core.games.semivalues import semivalue_of
from fedvol_core.games.work import Work
from fedvol_core.terms import Terms

# Independent estimates, whose spread gives the sampling error.
GROUPS = cost.FEWEST_PAIRS
# Of each group, in the first round, and at most in one task.
FIRST_DRAWS, TASK_DRAWS = 8, 32


@dataclass(frozen=True)
class Solution:
    """The value of each of P players to each of J judges, and how it was found."""

    values: Floats  # (J, P)
    error: Floats  # (P,) half of a 95% interval for a share
    method: Literal["exact", "sampled"]
    evaluations: int


def solve(game: JudgedGame, terms: Terms, work: Work) -> Solution:
    """Walk every coalition or sample them, as the terms and the cost decide."""
    semivalue, no_error = semivalue_of(terms), np.zeros(game.providers)
    if semivalue.last_only:
        last = work.here(values.last_values, game)
        return Solution(last, no_error, "exact", values.last_evaluations(game))
    seconds = cost.coalition_count(game.providers) * game.fit_seconds
    if cost.goes_exact(game.providers, seconds, terms):
        exact = values.exact_values(game, semivalue, work)
        return Solution(exact, no_error, "exact", 2**game.providers)
    return _sample(game, terms, work)


def _sample(game: JudgedGame, terms: Terms, work: Work) -> Solution:
    draws = work.part(0, 0).here(values.Draws, game, semivalue_of(terms), terms.seed)
    tolerance = cost.tolerance_of(terms, game.providers)
    seconds = cost.TOLERANCE_SECONDS if terms.tolerance else cost.SAMPLING_SECONDS
    # A draw values at most one coalition for each player.
    affordable = terms.max_evaluations or int(seconds / game.fit_seconds)
    most = max(1, (affordable - game.providers) // (GROUPS * game.providers))

    sums = np.zeros((GROUPS, game.judges, game.providers))
    made, tasks, evaluations, more = 0, 0, game.providers, min(FIRST_DRAWS, most)
    while True:
        batches = -(-more // TASK_DRAWS)
        count = more // batches
        stage = work.part(made / most, (made + more) / most)
        numbers = range(tasks, tasks + batches * GROUPS)
        outcomes = stage.map(partial(draws.later, count), numbers)
        for number, (later, valued) in zip(numbers, outcomes, strict=True):
            sums[number % GROUPS] += count * later
            evaluations += valued
        made, tasks = made + count * batches, numbers.stop
        estimates = draws.first + sums / made
        error = _jackknife(estimates, game.peers)
        shortfall = float(error.max() / tolerance)
        if shortfall <= 1 or made >= most:
            return Solution(estimates.mean(axis=0), error, "sampled", evaluations)
        # The error falls with the root of the draws. Its estimate is rough, so go in steps.
        growth = min(OVERSHOOT * shortfall**2 - 1, MOST_GROWTH)
        more = min(int(made * growth) + 1, most - made)


def _jackknife(estimates: Floats, peers: bool) -> Floats:
    """(P,) the error of the shares of the mean of (GROUPS, J, P) independent estimates."""
    total = estimates.sum(axis=0)
    shares = np.array([shares_of((total - one) / (GROUPS - 1), peers) for one in estimates])
    error: Floats = student(GROUPS - 1) * np.sqrt((GROUPS - 1) * shares.var(axis=0))
    return error
