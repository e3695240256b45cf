"""The judges' games: how well any coalition's fit does on each judge's table."""

import copy

import numpy as np
from numpy.typing import ArrayLike

from fedvol_core.arrays import Floats
from fedvol_core.games import cost
from fedvol_core.trusted.game.holdings import Holdings
from fedvol_core.trusted.game.parts import parts_of
from fedvol_core.trusted.ledger import Ledger
from fedvol_core.utilities import packed
from fedvol_core.utilities.prediction import Prediction

# The numbers in one batch of coalitions' matrices or scores: 2 MiB.
BATCH_NUMBERS = 1 << 18
# A smaller R² is rounding.
LEAST_SCORE = 1e-9


class JudgedGame:
    """P players are paid, and J judges score them. Either a judge is no player, or all are both.

    `members` is always (P, K): 1.0 where a player is in a coalition, else 0.0.
    """

    def __init__(self, ledger: Ledger) -> None:
        utility, names = Prediction(ledger.terms), [account.name for account in ledger.accounts]
        utility.check_members(names)
        self.measure = utility.measure(ledger, ledger.blocks.gram.sum(axis=0))
        self.peers = utility.judge is None
        # Indices into `Ledger.accounts`.
        self.players = np.flatnonzero([name != utility.judge for name in names])
        self.names = tuple(names[index] for index in self.players)
        self.providers, self.judges = len(self.players), len(self.measure.judges)
        self.dimension = self.measure.dimension

        self._holdings = Holdings(
            ledger, parts_of(ledger), self.measure.summands(ledger.blocks.gram)
        )
        self._judges = self.measure.tables[self.measure.judges]
        self._shifts: Floats | None = None
        width = self.measure.features.width
        self.fit_seconds = (
            self.measure.factorisations * cost.factor_seconds(width)
            + cost.summing_seconds(self._holdings)
            + cost.SHARED_ENTRY * self._judges.size
        )
        # A coalition of half the peers is fitted once without each of them.
        self.seconds = self.fit_seconds * (1 + self.peers * self.providers / 2)
        self.score = float(self.worth(np.ones((self.providers, 1)))[0])

    def scores(self, members: Floats) -> Floats:
        """(J, K) each judge's R² for each coalition's fit. It is 0 if the judge is a member."""
        found = np.empty((self.judges, members.shape[1]))
        width = self._judges.shape[1]
        step = max(1, BATCH_NUMBERS // (width * max(width, self.judges)))
        for start in range(0, members.shape[1], step):
            some = members[:, start : start + step]
            inside = np.zeros((self._holdings.providers, some.shape[1]))
            inside[self.players] = some
            summands = self._holdings.grams(inside)
            if self._shifts is not None:
                summands += self._shifts @ inside
            found[:, start : start + step] = self.measure.scores(summands, self._judges)
        return found * (1 - members) if self.peers else found

    def worth(self, members: Floats) -> Floats:
        """(K,) the mean, over the judges, of a coalition's R² without that judge."""
        found = self.scores(members)
        if self.peers:
            judge, coalition = np.nonzero(members)
            step = max(1, BATCH_NUMBERS // self.providers)
            for start in range(0, len(judge), step):
                own, whose = judge[start : start + step], coalition[start : start + step]
                without = members[:, whose].astype(np.bool_)
                without[own, np.arange(len(own))] = False
                distinct, which = np.unique(without, axis=1, return_inverse=True)
                found[own, whose] = self.scores(distinct.astype(np.float64))[own, which.ravel()]
        mean: Floats = found.mean(axis=0)
        return mean

    def log_values(self, coalitions: ArrayLike) -> Floats:
        """(K,) for (K, P) booleans: the logarithm of `worth` over `score`, unless that is 0."""
        worth = self.worth(np.asarray(coalitions, dtype=np.float64).T)
        with np.errstate(divide="ignore"):
            return np.log(worth / (self.score if self.score > LEAST_SCORE else 1.0))

    def by_account(self, amounts: Floats) -> Floats:
        """The players' (P,) amounts as (M,), with 0 for a named judge."""
        every = np.zeros(self._holdings.providers)
        every[self.players] = amounts
        return every

    def with_tables(self, tables: Floats) -> "JudgedGame":
        """The game if `Scores.tables` were these (M, w, w) instead."""
        other = copy.copy(self)
        other._judges = tables[self.measure.judges]
        other._shifts = packed.pack(tables - self.measure.tables)
        return other
