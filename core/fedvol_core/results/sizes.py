"""A provider's size: its people, or else its rows, less the repeats that chance cannot explain.

If rows are drawn from K equally likely ones, n of them hold about K (1 - exp(-n / K)) distinct
ones. So a table's distinct rows say how many rows it can honestly have. The terms bound K if every
column has few values, and the other tables' repeats estimate it.
"""

import math

import numpy as np

from fedvol_core.arrays import Floats
from fedvol_core.games import Pool
from fedvol_core.terms import Terms

# Rows are not equally likely, and one site's are more alike than another's. So K is taken as this
# part of the rows that the terms allow, or this part of what the other tables suggest.
OF_POSSIBLE, OF_PEERS = 1 / 8, 1 / 2
ERRORS = 3  # fewer repeats than so many deviations of the noise may be none


def sizes_of(pool: Pool) -> Floats:
    """(P,) each paid provider's size."""
    rows = np.array([profile.rows for profile in pool.profiles], dtype=np.float64)
    if pool.terms.person:
        return rows[pool.paid]
    distinct, slack = np.minimum(pool.distinct_rows(), rows), ERRORS * pool.repeats_error
    least_repeats = np.minimum(distinct + slack, rows)
    of_peers = _median_of_others(_kinds(rows, least_repeats))
    kinds = np.minimum(OF_POSSIBLE * _possible_rows(pool.terms), OF_PEERS * of_peers)
    most = least_repeats * _rows_for_each_distinct(least_repeats / kinds)
    # Rows beyond the most show that some repeats are copies, so each also cancels one of those.
    sizes: Floats = np.clip(2 * most - rows, distinct, rows).round()
    return sizes[pool.paid]


def _possible_rows(terms: Terms) -> float:
    return math.prod(one.width + 1.0 if one.has_levels else math.inf for one in terms.read_columns)


def _rows_for_each_distinct(filled: Floats) -> Floats:
    """If the distinct rows are this part of K. Any number of rows is likely once they fill it."""
    part = np.clip(filled, 1e-12, 1)
    with np.errstate(divide="ignore"):
        found: Floats = -np.log1p(-part) / part
    return found


def _kinds(rows: Floats, distinct: Floats) -> Floats:
    """(M,) the K that each table suggests, found by bisection. It is vast without repeats."""
    filled = np.zeros(len(rows))
    for step in 0.5 ** np.arange(1, 41):
        filled += step * (distinct * _rows_for_each_distinct(filled + step) < rows)
    found: Floats = distinct / np.maximum(filled, 1e-12)
    return found


def _median_of_others(values: Floats) -> Floats:
    """(M,) the upper median without each value, so that copiers must be most to set the norm."""
    if len(values) == 1:
        return np.full(1, np.inf)
    ordered, middle = np.sort(values), (len(values) - 1) // 2
    found: Floats = np.where(values > ordered[middle], ordered[middle], ordered[middle + 1])
    return found
