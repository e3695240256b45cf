"""Volume and robust volume of one table, as Xu, Wu, Foo and Low (2021) define them."""

import math
from typing import Literal, get_args

import numpy as np
from numpy.typing import ArrayLike

from fedvol_core.arrays import Floats, Ints
from fedvol_core.errors import InputError, quoted
from fedvol_core.terms import DEFAULT_OMEGA, GRID_OFFSET

Statistic = Literal["mean", "centre"]


def cell_of(z: Floats, omega: float) -> Floats:
    """The cell of each row, as whole-valued floats of the same shape."""
    cell = z / omega
    cell += GRID_OFFSET
    return np.floor(cell, out=cell)


def default_alpha(cells: int) -> float:
    """The paper's α where the terms fix none: 1 / (10 · cells)."""
    return 1 / (10 * cells)


def log_rho(counts: Ints, alpha: float) -> float:
    """The logarithm of Π ρ over cells with these row counts, where ρ = 1 + α + … + α^count."""
    return float(np.log1p(-(alpha ** (counts + 1.0))).sum() - len(counts) * math.log1p(-alpha))


def log_volume(x: ArrayLike) -> float:
    """The logarithm of `volume(x)`; minus infinity if the rows span fewer than d dimensions."""
    rows = _matrix(x)
    size = np.abs(rows).max(axis=0, initial=0.0)
    if len(rows) < rows.shape[1] or not size.all():
        return -math.inf
    # Singular values of evenly scaled columns: forming XᵀX would square the rounding error.
    singular = np.linalg.svd(rows / size, compute_uv=False)
    if singular[-1] <= singular[0] * max(rows.shape) * np.finfo(np.float64).eps:
        return -math.inf
    return float(np.log(singular).sum() + np.log(size).sum())


def volume(x: ArrayLike) -> float:
    """`sqrt(det(XᵀX))` of an (n, d) table as given, unscaled."""
    return _exp(log_volume(x))


def discretise(
    x: ArrayLike, omega: float = DEFAULT_OMEGA, *, statistic: Statistic = "mean"
) -> tuple[Floats, Ints]:
    """The paper's X̃ and φ: the (cells, d) statistics and (cells,) row counts of occupied cells."""
    rows = _matrix(x)
    if not 0 < omega < math.inf:
        raise InputError(f"omega must be a positive number, not {omega}.")
    if statistic not in get_args(Statistic):
        raise InputError(f'statistic must be "mean" or "centre", not {quoted(statistic)}.')
    cells, cell, counts = np.unique(
        cell_of(rows, omega), axis=0, return_inverse=True, return_counts=True
    )
    if statistic == "centre":
        # GRID_OFFSET only settles which side of an edge a row is on; it does not move the centre.
        return (cells + 0.5) * omega, counts
    sums = np.zeros(cells.shape)
    np.add.at(sums, cell.ravel(), rows)
    return sums / counts[:, None], counts


def alpha_for(cells: int, alpha: float | None) -> float:
    """`alpha` if it is given and in range, or else the default for this many occupied cells."""
    if alpha is None:
        return default_alpha(max(cells, 1))
    if not 0 <= alpha < 1:
        raise InputError(f"alpha must be at least 0 and below 1, not {alpha}.")
    return alpha


def log_robust_volume(
    x: ArrayLike,
    omega: float = DEFAULT_OMEGA,
    alpha: float | None = None,
    *,
    statistic: Statistic = "mean",
) -> float:
    """The logarithm of `robust_volume(x)`, which stays finite where that overflows."""
    statistics, counts = discretise(x, omega, statistic=statistic)
    return log_volume(statistics) + log_rho(counts, alpha_for(len(counts), alpha))


def robust_volume(
    x: ArrayLike,
    omega: float = DEFAULT_OMEGA,
    alpha: float | None = None,
    *,
    statistic: Statistic = "mean",
) -> float:
    """The volume of one row per occupied cell of an (n, d) table as given, times Π ρ.

    `omega` is the side of a cell, in the table's units. `alpha` is what each further copy of a row
    counts for; the default is 1 / (10 · occupied cells). `statistic` says what stands for a cell:
    the "mean" of its rows, as in a study, or its "centre".
    """
    return _exp(log_robust_volume(x, omega, alpha, statistic=statistic))


def _exp(logarithm: float) -> float:
    try:
        return math.exp(logarithm)
    except OverflowError:
        raise InputError(
            f"The volume is about 1e{logarithm / math.log(10):.0f}, too large for a float. "
            "Use log_robust_volume, or scale the table down."
        ) from None


def _matrix(x: ArrayLike) -> Floats:
    try:
        rows = np.asarray(x, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"The table must hold numbers only: {error}.") from error
    if rows.ndim == 1:
        rows = rows[:, None]
    if rows.ndim != 2 or not rows.shape[1]:
        raise InputError(f"The table must have rows and columns, not the shape {rows.shape}.")
    if not np.isfinite(rows).all():
        raise InputError("The table has missing or infinite values. Drop or fill them first.")
    return rows
