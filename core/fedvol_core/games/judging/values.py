"""Each player's semivalue in each judge's game, from every coalition or from a sample.

Values are (J, P). A judge is no player in its own game, where its value is 0.

A fit gains most from its first few tables, so a sample goes by the size of a coalition and favours
the small ones. One *draw* is a random coalition S, together with S + i for every i outside it. It
shows what each such i adds for each judge outside S + i. Weighted by the inverse of the chance of
that, it is an unbiased estimate. What each player is worth alone is computed outright.
"""

from functools import partial

import numpy as np

from fedvol_core.arrays import Floats
from fedvol_core.games import cost
from fedvol_core.games.judging.game import JudgedGame
from fedvol_core.games.semivalues import Semivalue, contributions, members_of
from fedvol_core.games.work import Work

# 2 ** this many coalitions are the most in one task.
MOST_TASK_BITS = 13


def rivals(game: JudgedGame) -> int:
    """How many players each judge's game has."""
    return game.providers - game.peers


def _off_diagonal(game: JudgedGame, values: Floats) -> Floats:
    if game.peers:
        np.fill_diagonal(values, 0.0)
    return values


def exact_values(game: JudgedGame, semivalue: Semivalue, work: Work) -> Floats:
    """(judges, players) semivalues, from every coalition."""
    # A coalition with the judge in it scores 0, and so adds nothing whatever its weight.
    weights = np.zeros(game.providers)
    weights[: rivals(game)] = np.exp(semivalue.log_weights(rivals(game)))
    bits = cost.task_bits(game.fit_seconds, min(game.providers, MOST_TASK_BITS))
    total = np.zeros((game.judges, game.providers))
    for part in work.map(
        partial(_cube_values, game, bits, weights), range(0, 1 << game.providers, 1 << bits)
    ):
        total += part
    return _off_diagonal(game, total)


def _cube_values(game: JudgedGame, bits: int, weights: Floats, start: int) -> Floats:
    members = members_of(start, bits, game.providers)
    return contributions(game.scores(members), members, weights)


def first_values(game: JudgedGame) -> Floats:
    """What each player is worth alone."""
    return game.scores(np.eye(game.providers))


def last_values(game: JudgedGame) -> Floats:
    """What each player adds to all the others."""
    each_absent = 1 - np.eye(game.providers)
    if not game.peers:
        return game.scores(np.ones((game.providers, 1))) - game.scores(each_absent)
    without = np.zeros((game.providers, game.providers))
    for first in range(game.providers - 1):
        # One fit without two providers serves for either as the other's judge.
        later = np.arange(first + 1, game.providers)
        scores = game.scores(each_absent[:, later] * each_absent[:, first, None])
        without[first, later] = scores[first]
        without[later, first] = scores[later, np.arange(len(later))]
    return _off_diagonal(game, np.diagonal(game.scores(each_absent))[:, None] - without)


def last_evaluations(game: JudgedGame) -> int:
    """How many coalitions are fitted when only the last arrival counts."""
    return game.providers * (game.providers + 1) // 2 if game.peers else game.providers + 1


class Draws:
    """Estimates of the values, for games of at least two rivals."""

    def __init__(self, game: JudgedGame, semivalue: Semivalue, seed: int) -> None:
        self._game, self._seed = game, seed
        weights, sizes = semivalue.size_weights(rivals(game)), np.arange(1, rivals(game))
        self.first: Floats = weights[0] * first_values(game)
        # What a player adds varies about in inverse proportion to the size of the coalition.
        total = (weights[1:] / sizes).sum()
        self._ends = np.cumsum(weights[1:] / sizes) / total
        outside = (game.providers - sizes) / game.providers
        if game.peers:
            outside *= (game.providers - sizes - 1) / (game.providers - 1)
        self._factors = total * sizes / outside

    def later(self, count: int, number: int) -> tuple[Floats, int]:
        """An estimate of the values less `first`, from `count` draws, and the coalitions valued.

        Estimates with different numbers are independent.
        """
        game, random = self._game, np.random.default_rng([self._seed, number])
        values, evaluations = np.zeros((game.judges, game.providers)), 0
        spaced = (np.arange(count) + random.random(count)) / count
        for index in np.searchsorted(self._ends[:-1], spaced, side="right").tolist():
            inside, outside = np.split(random.permutation(game.providers), [index + 1])
            members = np.zeros((game.providers, len(outside) + 1))
            members[inside] = members[outside, np.arange(len(outside))] = 1.0
            scores = game.scores(members)
            values[:, outside] += self._factors[index] / count * (scores[:, :-1] - scores[:, -1:])
            evaluations += len(outside) + 1
        return _off_diagonal(game, values), evaluations
