"""A provider's answer to a plan: the Gram matrices that the disclosure rules let leave."""

import numpy as np

from fedvol_client.summary import Table
from fedvol_client.trusted.grid import Grid
from fedvol_client.trusted.row_matrix import row_matrix
from fedvol_core.arrays import Floats, Ints
from fedvol_core.trusted.disclosure import joined_grams, settle
from fedvol_core.trusted.plan import Assignment
from fedvol_core.utilities import Features, utility_of
from fedvol_core.utilities.influence import Bound
from fedvol_core.utilities.scale import Scale


def answer_plan(
    table: Table,
    grid: Grid,
    scale: Scale,
    features: Features,
    assignment: Assignment,
    bound: Bound | None = None,
) -> tuple[Ints, Floats]:
    """The matrix that each planned block goes into, and the (B, w, w) matrices."""
    if utility_of(table.terms).is_judged:
        return np.zeros(1, dtype=np.int64), row_matrix(table, scale, features)[None]
    planned = grid.planned(assignment, bound)
    placement = settle(planned, table.terms.min_group)
    return placement, joined_grams(planned, placement)
