"""Small providers that gain by being several, because rows merge only within a provider.

The parts of one table cannot be told from honest providers of their size, so this is no flag: it
says what is at stake, and leaves who they are to the operator. It holds peers' counts, which are
for the operator alone.
"""

import math

import numpy as np

from fedvol_core.notes import Note
from fedvol_core.trusted.flags.crowding import FEWEST_CELLS, occupancies
from fedvol_core.trusted.flags.overview import Overview
from fedvol_core.trusted.ledger import Ledger
from fedvol_core.utilities import utility_of

SURPLUS = 1.2  # cells, over one provider's for as many rows; tuned
NEARLY_AS_LARGE = 0.8  # a yardstick's distinct rows, over the group's


def small_providers(ledger: Ledger) -> Note | None:
    """A note on the smallest providers, if they keep more cells apart than as one."""
    terms = ledger.terms
    if not terms.merge_radius or utility_of(terms).is_judged or len(ledger.profiles) < 3:
        return None
    overview = Overview(ledger)
    overlap = overview.overlap
    occupancy = occupancies(overview)
    by_size = np.argsort(overview.distinct, kind="stable")
    first_holder = np.minimum.reduceat(
        np.argsort(by_size)[overlap.set_holders], overlap.set_start[:-1]
    )
    apart = np.bincount(first_holder, overlap.set_cells, overview.size).cumsum()
    rows = overview.distinct[by_size].cumsum()

    def cells_for(distinct: int, peer: int) -> float:
        """Errs on the high side, both in thinning a merged table and in scaling one up."""
        part = distinct / overview.distinct[peer]
        if part >= 1:
            return float(part * overview.cells[peer])
        return math.exp(occupancy[peer].thinned(part * occupancy[peer].total)[0])

    found = []
    for last in range(1, overview.size - 1):
        large = overview.distinct >= NEARLY_AS_LARGE * rows[last]
        large[by_size[: last + 1]] = False
        if not large.any():
            break
        together = np.median([cells_for(rows[last], peer) for peer in overview.panel(large)])
        if apart[last] >= max(SURPLUS * together, together + FEWEST_CELLS):
            found.append((apart[last] - together, last, together))
    if not found:
        return None
    _, last, together = max(found)
    names = [ledger.profiles[index].name for index in sorted(by_size[: last + 1])]
    facts = {
        "providers": names,
        "cells": round(apart[last]),
        "distinct_rows": int(rows[last]),
        "cells_as_one": round(together),
    }
    return Note("small-providers-gain", facts)
