"""Values from every coalition that they depend on. Memory does not grow with their number."""

from functools import partial

import numpy as np

from fedvol_core.arrays import Floats
from fedvol_core.games.cost import exact_plan
from fedvol_core.games.game import Game
from fedvol_core.games.semivalues import contributions, members_of, semivalue_of
from fedvol_core.games.work import Work
from fedvol_core.terms import Terms
from fedvol_core.trusted.game.cube import Cube


def exact_values(game: Game, terms: Terms, work: Work) -> Floats:
    """(U, M) semivalues under each utility, not yet normalised."""
    plan = exact_plan(game)
    cube = Cube(game.holdings, plan.bits) if plan.transform else None
    weights = np.exp(semivalue_of(terms).log_weights(game.providers))
    task = partial(_cube_values, game, cube, plan.bits, weights)
    total = np.zeros((len(game.utilities), game.providers))
    for outcome in work.map(task, range(0, 1 << game.providers, 1 << plan.bits)):
        total += outcome
    return total


def _cube_values(game: Game, cube: Cube | None, bits: int, weights: Floats, start: int) -> Floats:
    members = members_of(start, bits, game.providers)
    if cube:
        grams, tallies = cube.grams(start, members), cube.tallies(start, members)
        logs = game.evaluate_sums(grams, tallies, game.regular @ members)
    else:
        logs = game.evaluate(members)
    return contributions(np.exp(logs), members, weights)
