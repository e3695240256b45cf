"""A game: a batch of coalitions in, their values out. The solvers and `choose` need no more."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from fedvol_core.arrays import Floats
from fedvol_core.games import cost
from fedvol_core.games.semivalues import Semivalue

MOST_CUBE_BITS = 13  # bounds the memory of a task, however cheap each coalition is
MEAN_SHARE_TOLERANCE = 0.01  # the default tolerance, as a part of the mean share


class Samples(NamedTuple):
    """n independent samples, whose weighted mean estimates every player's semivalue."""

    values: Floats  # (n, R, P)
    controls: Floats  # (n, C, P) figures of mean 0 that move with the values; C may be 0
    weights: Floats  # (n,)


class Sampler(ABC):
    """A way of sampling one game. It is sent to workers."""

    first_evaluations: int  # the coalitions that it valued before any sample
    evaluations: int  # and those that it values for each

    @abstractmethod
    def draw(self, random: np.random.Generator, count: int) -> Samples:
        """So many samples."""


class Game(ABC):
    """P players, and R rows of values: one for each utility, or for each judge.

    `members` is always (P, K) for K coalitions: 1.0 where a player is in one, else 0.0. A subclass
    sets the attributes and gives the abstract methods. The others have defaults, which it may
    replace with faster routes. A game is sent to workers, so it keeps no pool.
    """

    players: int
    rows: int
    dimension: int  # the directions or features in which tables are valued
    work: float  # of one coalition, as `cost` counts it
    tolerance = MEAN_SHARE_TOLERANCE
    # Whether row j is a game of all but player j. It must then be 0 wherever j is a member.
    among_peers = False

    @abstractmethod
    def values(self, members: Floats) -> Floats:
        """(R, K) what coalitions are worth. Nobody is worth 0."""

    @abstractmethod
    def shares(self, semivalues: Floats) -> Floats:
        """(P,) shares that sum to 1, for (R, P) semivalues; zeros if there is nothing to share."""

    @abstractmethod
    def log_worth(self, members: Floats) -> Floats:
        """(K,) what a buyer compares: the logarithm of one worth, as a part of everyone's."""

    @property
    def worth_work(self) -> float:
        """Of one coalition's `log_worth`."""
        return self.work

    def last_values(self) -> tuple[Floats, int]:
        """(R, P) what each player adds to all the others, and how many coalitions that took."""
        everyone = self.values(np.ones((self.players, 1)))
        return everyone - self.values(1 - np.eye(self.players)), self.players + 1

    @property
    def exact_work(self) -> float:
        """Of all coalitions, by `cube_values`."""
        return cost.coalition_count(self.players) * self.work

    @property
    def cube_bits(self) -> int:
        """A *cube* is the coalitions that agree on all but so many first players: one task."""
        return cost.task_bits(self.work, min(self.players, MOST_CUBE_BITS))

    def cube_values(self, start: int, members: Floats) -> Floats:
        """`values` for the cube whose first coalition has the bit mask `start`."""
        return self.values(members)

    @property
    def sample_work(self) -> float:
        """Of one sample."""
        return (self.players + 1) * self.work + cost.CALL

    def sampler(self, semivalue: Semivalue) -> Sampler | None:
        """Its own way of being sampled, if it has a better one than `sampling.FlipSampler`."""
        return None
