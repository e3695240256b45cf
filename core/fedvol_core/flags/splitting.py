"""Small providers that gain by being several, because rows merge only within a provider.

The parts of one table cannot be told from honest providers of their size, so this is no flag: it
says what is at stake, and leaves who they are to the operator. It holds peers' counts, which are
for the operator alone.
"""

import math

import numpy as np

from fedvol_core.cells.ledger import Ledger
from fedvol_core.errors import listed
from fedvol_core.flags.crowding import FEWEST_CELLS, occupancies
from fedvol_core.flags.survey import Survey

SURPLUS = 1.2  # cells, over one provider's for as many rows
NEARLY_AS_LARGE = 0.8  # a yardstick's distinct rows, over the group's


def splitting_note(ledger: Ledger) -> str | None:
    """A sentence on the smallest providers, if they keep more cells apart than as one."""
    if not ledger.terms.merge_radius or len(ledger.accounts) < 3:
        return None
    survey, overlap = Survey(ledger), ledger.overlap
    occupancy = occupancies(survey)
    by_size = np.argsort(survey.distinct, kind="stable")
    first_holder = np.minimum.reduceat(
        np.argsort(by_size)[overlap.set_holders], overlap.set_start[:-1]
    )
    apart = np.bincount(first_holder, overlap.set_cells, survey.size).cumsum()
    rows = survey.distinct[by_size].cumsum()

    def cells_for(distinct: int, peer: int) -> float:
        """Errs on the high side, both in thinning a merged table and in scaling one up."""
        part = distinct / survey.distinct[peer]
        if part >= 1:
            return float(part * survey.cells[peer])
        return math.exp(occupancy[peer].thinned(part * occupancy[peer].total)[0])

    found = []
    for last in range(1, survey.size - 1):
        large = survey.distinct >= NEARLY_AS_LARGE * rows[last]
        large[by_size[: last + 1]] = False
        if not large.any():
            break
        together = np.median([cells_for(rows[last], peer) for peer in survey.panel(large)])
        if apart[last] >= max(SURPLUS * together, together + FEWEST_CELLS):
            found.append((apart[last] - together, last, together))
    if not found:
        return None
    _, last, together = max(found)
    names = [ledger.accounts[index].name for index in sorted(by_size[: last + 1])]
    return (
        f"{listed(names)} keep {apart[last]:,.0f} cells of their {rows[last]:,} distinct rows, "
        f"where one provider keeps about {together:,.0f} of as many: rows merge only within a "
        "provider. Honest small providers gain so too. Check that they are separate organisations."
    )
