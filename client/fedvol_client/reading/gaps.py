"""Which rows the terms drop for their gaps. Each row is judged alone, by which values it lacks."""

import numpy as np

from fedvol_core.arrays import Bools
from fedvol_core.terms import Terms
from fedvol_core.utilities import utility_of

# A number is taken to have so many values. Three of them tell the rows of most tables apart.
LEVELS, FEWEST_KINDS = 60, 200_000


def lacking(gaps: Bools, terms: Terms) -> Bools:
    """For (n, columns) gaps, with the target's and then the person's last: the rows of no use."""
    on_grid, others = gaps[:, : len(terms.columns)], gaps[:, len(terms.columns) :]
    if terms.missing == "drop":
        return np.asarray(gaps.any(axis=1))
    return np.asarray(on_grid.all(axis=1) | others.any(axis=1))


def too_thin(gaps: Bools, terms: Terms) -> Bools:
    """The rows that have too little left to be paid for.

    Blanking a row in different places makes many rows of it, each in a cell of its own. No search
    can tell those from honest ones unless any two still share values that few other rows have.
    """
    if not terms.refuses_padding:
        return np.zeros(len(gaps), dtype=np.bool_)
    columns = terms.read_columns
    has = ~gaps[:, : len(columns)]
    values = np.array([1 if column.has_levels else column.width for column in columns])
    is_thin: Bools = 2 * (has @ values) <= values.sum()
    if not utility_of(terms).is_judged:
        levels = [column.width + 1 if column.has_levels else LEVELS for column in columns]
        is_thin |= (has @ (values * np.log(levels)) < np.log(FEWEST_KINDS)) & ~has.all(axis=1)
    return is_thin
