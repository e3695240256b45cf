"""The merge error under a judged utility.

Where members share cells, a coalition's Gram matrix is built from whole blocks, which may hold
other cells too or other means. The shares with no cell counted as shared differ by all that the
overlap does, and the error is a part of that.
"""

import numpy as np

from fedvol_core.arrays import Floats
from fedvol_core.cells.ledger import Ledger
from fedvol_core.valuation.judging.game import JudgedGame


def merge_error(ledger: Ledger, game: JudgedGame) -> Floats:
    """(P,)"""
    return np.zeros(game.providers)
