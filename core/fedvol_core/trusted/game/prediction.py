"""The prediction game in which a cell that several members occupy counts once, and its error.

Where members share cells, a coalition's Gram matrix is built from whole blocks, which may hold
other cells too, or other means. That acts like exchanging some of those cells for similar ones. So
the error is taken to grow as a sample's does: with the data error, and with the root of the part of
the cells that is shared.
"""

import numpy as np

from fedvol_core.arrays import Floats, Ints
from fedvol_core.games.pool import Pool
from fedvol_core.games.prediction.game import PredictionGame
from fedvol_core.trusted.census import without_provider
from fedvol_core.trusted.game.holdings import Holdings
from fedvol_core.trusted.game.parts import parts_of
from fedvol_core.trusted.ledger import Ledger
from fedvol_core.utilities import packed

# Of the data error, were every cell shared. It covers about nine cases in ten.
COVER = 0.17


class TrustedPredictionGame(PredictionGame):
    def __init__(self, pool: Pool, ledger: Ledger) -> None:
        super().__init__(pool)
        blocks = packed.pack_in(self.scores.basis, ledger.blocks.gram)
        self._holdings = Holdings(ledger, parts_of(ledger), blocks)
        self.work += self._holdings.work

    def held(self, inside: Floats) -> Floats:
        return self._holdings.grams(inside)


def prediction_error(ledger: Ledger, paid: Ints, data_error: Floats) -> Floats:
    """(P,) given the players' `data_error`. Cells shared with a named judge alone do no harm."""
    overlap = ledger.overlap
    for judge in np.setdiff1d(np.arange(len(ledger.profiles)), paid).tolist():
        overlap = without_provider(overlap, judge)[0]
    shared = overlap.shared_cells(len(paid)) / [ledger.profiles[index].cells for index in paid]
    errors: Floats = COVER * data_error * np.sqrt((shared + shared.mean()) / 2)
    return errors
