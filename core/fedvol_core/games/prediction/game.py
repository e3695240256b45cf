"""The judges' games: how well any coalition's fit does on each judge's table."""

import copy
from functools import cached_property

import numpy as np

from fedvol_core.arrays import Bools, Floats
from fedvol_core.games.game import Game
from fedvol_core.games.pool import Pool
from fedvol_core.utilities import packed
from fedvol_core.utilities.prediction import Prediction, Scores, centred

# The numbers in one batch of coalitions' matrices or scores: 2 MiB.
BATCH_NUMBERS = 1 << 18
LEAST_SCORE = 1e-9  # a smaller R² is rounding


class PredictionGame(Game):
    """A row is one judge's R² for each coalition's fit. One judge is named, or every player is one.

    Sites differ in their rate of the target, so among peers each table is centred on its own means.
    """

    def __init__(self, pool: Pool) -> None:
        utility = Prediction(pool.terms)
        utility.check_members(pool.names)
        self.scores = Scores(utility, pool.scale, pool.names, pool.grams())
        self.among_peers, self._paid = utility.judge is None, pool.paid
        self.players, self.rows = len(self._paid), len(self.scores.judges)
        self.dimension = self.scores.inputs - 1
        self.work = utility.work(self.scores.features) + self.players
        self._play_on(self.scores.tables)

    def _play_on(self, tables: Floats, judges: Floats | None = None) -> None:
        own, judges = tables[self._paid], tables[self.scores.judges] if judges is None else judges
        if self.among_peers:
            own, judges = centred(own), centred(judges)
        self._own, self._judges = packed.pack(own), judges

    def with_tables(self, tables: Floats, judges: Floats | None = None) -> "PredictionGame":
        """The game if `Scores.tables` were these (M, w, w), and fits were scored on `judges`."""
        other = copy.copy(self)
        vars(other).pop("score", None)
        other._play_on(tables, judges)
        return other

    def values(self, members: Floats) -> Floats:
        found = np.empty((self.rows, members.shape[1]))
        width = self._judges.shape[1]
        step = max(1, BATCH_NUMBERS // (width * max(width, self.rows)))
        for start in range(0, members.shape[1], step):
            grams = packed.weighted(self._own, members[:, start : start + step])
            found[:, start : start + step] = self.scores.of(grams, self._judges)
        return found * (1 - members) if self.among_peers else found

    def pots(self, semivalues: Floats) -> Floats:
        """(R, P) the part of each judge's pot that each player gets. Every row sums to 1.

        Negative values count as 0, unless a named judge's values have a positive sum. A judge whom
        nobody helps divides equally.
        """
        signed = not self.among_peers and semivalues.sum() > LEAST_SCORE
        claims = semivalues if signed else np.maximum(semivalues, 0.0)
        others = 1 - np.eye(self.rows) if self.among_peers else 1.0
        claims = np.where(unhelped(semivalues)[:, None], others, claims)
        parts: Floats = claims / claims.sum(axis=1, keepdims=True)
        return parts

    def shares(self, semivalues: Floats) -> Floats:
        """Every judge has an equal pot."""
        shares: Floats = self.pots(semivalues).mean(axis=0)
        return shares

    @cached_property
    def score(self) -> float:
        """The worth of all players."""
        return float(self.worth(np.ones((self.players, 1)))[0])

    @property
    def unit(self) -> float:
        """What worths are fractions of: all players' score, unless that is 0."""
        return score if (score := self.score) > LEAST_SCORE else 1.0

    def log_worth(self, members: Floats) -> Floats:
        with np.errstate(divide="ignore"):
            return np.log(self.worth(members) / self.unit)

    @property
    def worth_work(self) -> float:
        """A coalition of half the peers is fitted once without each of them."""
        return self.work * (1 + self.among_peers * self.players / 2)

    def worth(self, members: Floats) -> Floats:
        """(K,) the mean of `judged`. A lone peer cannot judge itself, so it has one judge fewer."""
        judges = self.rows - self.among_peers * (members.sum(axis=0) == 1)
        mean: Floats = self.judged(members).sum(axis=0) / judges
        return mean

    def judged(self, members: Floats) -> Floats:
        """(R, K) each judge's R² for each coalition's fit without that judge."""
        found = self.values(members)
        if self.among_peers:
            judge, coalition = np.nonzero(members)
            step = max(1, BATCH_NUMBERS // self.players)
            for start in range(0, len(judge), step):
                own, whose = judge[start : start + step], coalition[start : start + step]
                without = members[:, whose].astype(np.bool_)
                without[own, np.arange(len(own))] = False
                distinct, which = np.unique(without, axis=1, return_inverse=True)
                found[own, whose] = self.values(distinct.astype(np.float64))[own, which.ravel()]
        return found

    def last_values(self) -> tuple[Floats, int]:
        if not self.among_peers:
            return super().last_values()
        players, each_absent = self.players, 1 - np.eye(self.players)
        without = np.zeros((players, players))
        for first in range(players - 1):
            # One fit without two providers serves for either as the other's judge.
            later = np.arange(first + 1, players)
            scores = self.values(each_absent[:, later] * each_absent[:, first, None])
            without[first, later] = scores[first]
            without[later, first] = scores[later, np.arange(len(later))]
        added = np.diagonal(self.values(each_absent))[:, None] - without
        return added * each_absent, players * (players + 1) // 2


def unhelped(semivalues: Floats) -> Bools:
    """(R,) the judges for whom no player has a positive value."""
    found: Bools = semivalues.max(axis=1) <= LEAST_SCORE
    return found
