"""Linear algebra on many small symmetric matrices at once.

K matrices of side r are *packed* as (r (r + 1) / 2, K): the upper triangle, row by row. Each entry
is then one contiguous vector, and a factorisation is a few vector operations per row.
"""

from functools import lru_cache

import numpy as np

from fedvol_core.arrays import Bools, Floats, Ints

# From this side on, or with no more matrices than rows, one LAPACK call per matrix is faster than
# vectors across matrices.
LAPACK_SIDE = 24
# The most numbers that are unpacked at once, unless one matrix has more: 4 MiB.
UNPACKED_NUMBERS = 1 << 19


def entries(side: int) -> int:
    """How many numbers one triangle of a matrix with this side holds, with the diagonal."""
    return side * (side + 1) // 2


@lru_cache(maxsize=8)
def triangle(side: int) -> tuple[Ints, Ints]:
    """The row and the column of each packed entry."""
    return np.triu_indices(side)


@lru_cache(maxsize=8)
def _positions(side: int) -> Ints:
    """(r, r) where each entry of a matrix lies in its packed form."""
    rows, columns = triangle(side)
    positions = np.empty((side, side), dtype=np.int64)
    positions[rows, columns] = positions[columns, rows] = np.arange(len(rows))
    return positions


def diagonal(side: int) -> Ints:
    """(r,) where the diagonal lies in the packed form."""
    return _positions(side).diagonal()


def runs(count: int, side: int) -> list[slice]:
    """Runs of `count` matrices, each short enough to unpack."""
    step = max(1, UNPACKED_NUMBERS // side**2)
    return [slice(start, start + step) for start in range(0, count, step)]


def pack(matrices: Floats) -> Floats:
    """From (K, r, r)."""
    rows, columns = triangle(matrices.shape[-1])
    return matrices[:, rows, columns].T


def pack_in(basis: Floats, matrices: Floats) -> Floats:
    """`pack(basis.T @ matrices @ basis)`, without ever holding all of those products."""
    result = np.empty((entries(basis.shape[1]), len(matrices)))
    for run in runs(len(matrices), len(basis)):
        result[:, run] = pack(basis.T @ matrices[run] @ basis)
    return result


def weighted(packed: Floats, weights: Floats) -> Floats:
    """(E, K) sums of (E, M) matrices, for (M, K) weights."""
    # Many entries and few sums: let each matrix, not each entry, be contiguous.
    return (weights.T @ packed.T).T if len(packed) > weights.shape[1] else packed @ weights


def unpack(packed: Floats, side: int) -> Floats:
    """To (K, r, r)."""
    return np.take(np.ascontiguousarray(packed.T), _positions(side), axis=1)


def cholesky_rows(packed: Floats, side: int) -> Floats:
    """(r, r, K) upper factors U with UᵀU = G, unset below the diagonal; NaN if there is none."""
    upper = np.empty((side, side, packed.shape[1]))
    with np.errstate(invalid="ignore", divide="ignore", over="ignore"):
        for j, start in enumerate(diagonal(side)):
            row = upper[j, j:]
            rest = packed[start : start + side - j]
            if j:
                np.einsum("ik,ijk->jk", upper[:j, j], upper[:j, j:], out=row)
                rest = np.subtract(rest, row, out=row)
            np.multiply(rest, 1 / np.sqrt(rest[0]), out=row)
    return upper


def half_log_det(packed: Floats, side: int) -> Floats:
    """(K,) log sqrt(det G); NaN unless G is positive definite."""
    if side < min(LAPACK_SIDE, packed.shape[1]):
        # So few pivots cannot underflow as a product, and one logarithm is cheaper than many.
        result: Floats = np.log(np.einsum("jjk->jk", cholesky_rows(packed, side)).prod(axis=0))
    else:
        result = np.empty(packed.shape[1])
        for run in runs(len(result), side):
            result[run] = np.log(_lapack_pivots(unpack(packed[:, run], side))).sum(axis=1)
    return result


def _lapack_pivots(matrices: Floats) -> Floats:
    try:
        return np.einsum("kjj->kj", np.linalg.cholesky(matrices))  # type: ignore[no-any-return]
    except np.linalg.LinAlgError:
        # NumPy does not say which matrix of a stack failed.
        if len(matrices) == 1:
            return np.full(matrices.shape[:2], np.nan)
        return np.concatenate([_lapack_pivots(matrix[None]) for matrix in matrices])


def exceeds(packed: Floats, side: int, least: float) -> Bools:
    """(K,) whether every eigenvalue is above `least`."""
    result = np.empty(packed.shape[1], dtype=bool)
    for run in runs(len(result), side):
        shifted = packed[:, run].copy()
        shifted[diagonal(side)] -= least
        result[run] = np.isfinite(half_log_det(shifted, side))
    return result
