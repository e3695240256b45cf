"""The volume game in which only each pair's overlap is known.

If j holds the part p of i, then beside j alone i's matrix should weigh 1 - p/2. That is 1 / (1 + a)
with the *rivalry* a = p / (2 - p). In a coalition, i weighs 1 / (1 + Σ a) over the other members.
This is exact for any two tables and for any number of whole copies. It also follows narrow tables,
whose central cells everyone holds, better than taking the holders of a cell to be independent.
"""

from itertools import pairwise

import numpy as np

from fedvol_core.arrays import Bools, Floats, Ints
from fedvol_core.games.volume.game import VolumeGame
from fedvol_core.utilities import packed
from fedvol_core.utilities.volume import Volumes

_PAIR_WORK = 3  # for each two overlapping players, along one order
# Among so many rivals each sample is slow, and the overlap's own error is far over this tolerance.
MANY_RIVALS, ROUGH_TOLERANCE = 200, 0.05


def rivalries(parts: Floats) -> Floats:
    """(M, M) for the part of each provider that each other one holds."""
    return parts / (2 - parts)


class OverlapGame(VolumeGame):
    """Its tallies only say whether a coalition is empty, so they ignore the overlap."""

    def __init__(self, volumes: Volumes, grams: Floats, cells: Floats, rivalry: Floats) -> None:
        self._own = volumes.whitened(grams)
        super().__init__(volumes, self._own / (1 + rivalry.sum(axis=1)), cells)
        self._is_rival: Bools = rivalry.sum(axis=1) > 0
        # By columns, since `steps` takes one for each arrival.
        self._rivalry = np.asfortranarray(rivalry[np.ix_(self._is_rival, self._is_rival)])
        self.work += self._rivalry.size // 16  # a product of matrices is quick
        self.steps_work += (_PAIR_WORK + len(self._own) / 32) * self._rivalry.size
        if len(self._rivalry) > MANY_RIVALS:
            self.tolerance = ROUGH_TOLERANCE

    def held(self, members: Floats) -> tuple[Floats, Floats]:
        weights = members.copy()
        weights[self._is_rival] /= 1 + self._rivalry @ members[self._is_rival]
        return packed.weighted(self._own, weights), self._cells[None] @ members

    def steps(self, order: Ints) -> tuple[Floats, Floats]:
        if not self._rivalry.size:
            return super().steps(order)
        rivals = order[self._is_rival[order]]
        places = (self._is_rival.cumsum() - 1)[rivals]
        # Row i has each rival's weight after the i-th arrival, or 0 if it has not yet come.
        weights = self._rivalry.T[places]
        weights[0] += 1
        for before, row in pairwise(weights):  # far quicker than `cumsum` down the columns
            row += before
        np.divide(np.arange(len(places))[:, None] >= np.argsort(places), weights, out=weights)
        steps = self._own.copy()
        steps[:, rivals] = np.diff(self._own[:, self._is_rival] @ weights.T, prepend=0)
        return steps, self._cells[None]
