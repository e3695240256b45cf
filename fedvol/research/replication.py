"""The paper's measures of what copying a table's rows can gain."""

import math
from numbers import Integral
from typing import Literal, get_args

import numpy as np
from numpy.typing import ArrayLike

from fedvol_core.arrays import Ints
from fedvol_core.errors import InputError, quoted
from fedvol_core.terms import DEFAULT_OMEGA
from fedvol_core.utilities.cells import Statistic, alpha_for, discretise, log_volume

Measure = Literal["robust-volume", "volume"]


def inflation(
    x: ArrayLike,
    copies: int,
    omega: float = DEFAULT_OMEGA,
    alpha: float | None = None,
    *,
    measure: Measure = "robust-volume",
    statistic: Statistic = "mean",
) -> float:
    """`ν(x copied this many times) / ν(x)` for an (n, d) table as given; one copy gives 1.

    `measure` chooses ν. `omega`, `alpha` and `statistic` are as for `robust_volume`.
    """
    if not isinstance(copies, Integral) or not 1 <= copies <= 10**18:
        raise InputError(f"copies must be a whole number from 1 to 1e18, not {quoted(copies)}.")
    logarithm = _log_inflation(x, float(copies), omega, alpha, measure, statistic)
    try:
        return math.exp(logarithm)
    except OverflowError:
        raise InputError(
            f"The inflation is about 1e{logarithm / math.log(10):.0f}, too large for a float. "
            "Try fewer copies or a smaller alpha."
        ) from None


def robustness(
    x: ArrayLike,
    omega: float = DEFAULT_OMEGA,
    alpha: float | None = None,
    *,
    measure: Measure = "robust-volume",
    statistic: Statistic = "mean",
) -> float:
    """`γ = 1 / sup_c inflation(x, c)`: 1 if copying gains nothing, 0 if its gain has no bound."""
    # Inflation rises with the number of copies, so the supremum is its limit.
    return math.exp(-_log_inflation(x, math.inf, omega, alpha, measure, statistic))


def _log_inflation(
    x: ArrayLike,
    copies: float,
    omega: float,
    alpha: float | None,
    measure: Measure,
    statistic: Statistic,
) -> float:
    if measure not in get_args(Measure):
        raise InputError(f'measure must be "robust-volume" or "volume", not {quoted(measure)}.')
    statistics, counts = discretise(x, omega, statistic=statistic)
    alpha = alpha_for(len(counts), alpha)
    if log_volume(x if measure == "volume" else statistics) == -math.inf:
        raise InputError(
            f"The table's {measure.replace('-', ' ')} is 0, so copying it has no ratio. "
            "Drop columns that depend on others, add rows, or lower omega."
        )
    if measure == "volume":
        return len(statistics.T) / 2 * math.log(copies)
    # Copying every row alike moves no cell's statistic and occupies no new cell: only ρ changes.
    return _log_rho_ratio(counts, copies, alpha)


def _log_rho_ratio(counts: Ints, copies: float, alpha: float) -> float:
    after, before = (np.log1p(-(alpha ** (counts * c + 1))) for c in (copies, 1.0))
    return float((after - before).sum())
