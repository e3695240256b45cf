"""The merge error under a judged utility.

Where members share cells, a coalition's Gram matrix is built from whole blocks, which may hold
other cells too, or other means. That acts like exchanging some of those cells for similar ones. So
the error is taken to grow as a sample's does: with the data error, and with the root of the part of
the cells that is shared.
"""

import numpy as np

from fedvol_core.arrays import Floats, Ints
from fedvol_core.trusted.census import without_provider
from fedvol_core.trusted.game.merge_error import is_approximate
from fedvol_core.trusted.ledger import Ledger

# Of the data error, were every cell shared. It was set to cover nine cases in ten, on other seeds
# than those of benchmarks/prediction/errors.py.
COVER = 0.17


def merge_error(ledger: Ledger, players: Ints, data_error: Floats) -> Floats:
    """(P,) given each player's `data_error`. Cells shared with a named judge alone do no harm."""
    overlap = ledger.overlap
    for judge in np.setdiff1d(np.arange(len(ledger.accounts)), players).tolist():
        overlap = without_provider(overlap, judge)[0]
    shared = overlap.shared_cells(len(players)) / [ledger.accounts[i].cells for i in players]
    errors: Floats = COVER * data_error * np.sqrt((shared + shared.mean()) / 2)
    return errors * is_approximate(ledger)
