"""A provider's answer to a plan: the Gram matrices that the disclosure rules let leave."""

from collections.abc import Callable

import numpy as np

from fedvol_client.trusted.grid import Grid
from fedvol_core.arrays import Floats, Ints
from fedvol_core.terms import Terms
from fedvol_core.trusted.disclosure import joined_grams, settle
from fedvol_core.trusted.leverage import Spread
from fedvol_core.trusted.plan import Assignment
from fedvol_core.utilities import Features, utility_of
from fedvol_core.utilities.influence import Bound


def answer_plan(
    grid: Grid,
    terms: Terms,
    provider: str,
    features: Features,
    assignment: Assignment,
    bound: Bound | None = None,
) -> tuple[Ints, Floats]:
    """The matrix that each planned block goes into, and the (B, w, w) matrices."""
    utility = utility_of(terms)
    is_judge = provider == utility.judge
    if terms.min_group > 1 and features.can_flatten:
        features = _flattened(features, grid.row_spread if is_judge else grid.cell_spread)
    if is_judge:
        # It is in no coalition, so nobody needs to tell its shared cells from the others.
        return np.zeros(int(assignment.max()) + 1, dtype=np.int64), grid.row_gram(features)[None]
    planned = grid.with_features(features).planned(assignment, bound)
    placement = settle(planned, utility.least_cells(features))
    return placement, joined_grams(planned, placement)


def _flattened(features: Features, spread_of: Callable[[Features], Spread]) -> Features:
    """`features`, with those held flat through which a few of the table's vectors stand alone.

    It is too late to withhold such rows: the moments have left, and the difference would be them.
    """
    while True:
        spread = spread_of(features)
        if not (groups := spread.alone()):
            return features
        root = spread.root[:, 1:]
        flatter = features.flattened(np.array([one.direction for one in groups]), root.T @ root)
        if flatter == features:
            return features
        features = flatter
