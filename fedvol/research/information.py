"""Information gain under a Gaussian process with an RBF kernel."""

import importlib
import math
import warnings
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fedvol_core.arrays import Floats, Ints
from fedvol_core.errors import FedvolError

FIT_ROWS = 500
# Without a floor, a target free of noise sends σ² to 0 and every gain to infinity.
MIN_NOISE = 1e-4


@dataclass(frozen=True)
class Kernel:
    """`k(a, b) = signal · exp(−‖a − b‖² / 2 length²)`, seen through noise of variance `noise`."""

    signal: float
    length: float
    noise: float

    def matrix(self, x: Floats) -> Floats:
        """The (n, n) `K / σ²` of (n, d) rows."""
        from sklearn.metrics.pairwise import rbf_kernel  # type: ignore[import-untyped]

        matrix: Floats = rbf_kernel(x, gamma=0.5 / self.length**2)
        matrix *= self.signal / self.noise
        return matrix


def require_scikit_learn() -> None:
    """Load scikit-learn, or say how to get it."""
    try:
        importlib.import_module("sklearn.gaussian_process")
    except ImportError:
        raise FedvolError('IGSV needs scikit-learn. Run: pip install "fedvol[paper]"') from None


def fit_kernel(rows: Floats, rng: np.random.Generator) -> Kernel:
    """The kernel of greatest marginal likelihood for standardised rows with the target last."""
    from sklearn.exceptions import ConvergenceWarning  # type: ignore[import-untyped]
    from sklearn.gaussian_process import (  # type: ignore[import-untyped]
        GaussianProcessRegressor,
        kernels,
    )

    # An exact copy is no second measurement: counting it would pass for proof that σ² is 0.
    rows = np.unique(rows, axis=0)
    rows = rows[rng.permutation(len(rows))[:FIT_ROWS]]
    # Standardised rows lie about √(2d) apart; from a much shorter length the gradient is flat.
    shape = kernels.RBF(math.sqrt(rows.shape[1] - 1), (1e-2, 1e3))
    noise = kernels.WhiteKernel(0.1, (MIN_NOISE, 10.0))
    process = GaussianProcessRegressor(kernels.ConstantKernel(1.0, (1e-3, 1e3)) * shape + noise)
    with warnings.catch_warnings():
        # A linear or noiseless target rightly ends on a bound. The kernel is reported either way.
        warnings.simplefilter("ignore", ConvergenceWarning)
        fitted = process.fit(rows[:, :-1], rows[:, -1]).kernel_
    return Kernel(*map(float, np.exp(fitted.theta)))


def distinct_rows(tables: Sequence[Floats]) -> tuple[Floats, Ints]:
    """The (n, d) distinct rows of all tables, and how often each table holds each: (M, n)."""
    rows, row = np.unique(np.concatenate(tables), axis=0, return_inverse=True)
    held = np.split(row.ravel(), np.cumsum([len(table) for table in tables])[:-1])
    return rows, np.array([np.bincount(part, minlength=len(rows)) for part in held])


def information_gains(rows: Floats, counts: Ints, kernel: Kernel) -> Floats:
    """`½ log det(I + K/σ²)` of each coalition by bit mask, from what `distinct_rows` returns."""
    matrix = kernel.matrix(rows)
    gains = np.zeros(1 << len(counts))
    for mask in range(1, len(gains)):
        count = counts[[i for i in range(len(counts)) if mask >> i & 1]].sum(axis=0)
        (held,) = np.nonzero(count)
        # A row seen c times is one row seen with noise σ²/c, so copies cost no time.
        weight = np.sqrt(count[held])
        part = matrix[np.ix_(held, held)]
        part *= weight
        part *= weight[:, None]
        part[np.diag_indices_from(part)] += 1
        gains[mask] = np.log(np.linalg.cholesky(part).diagonal()).sum()
    return gains
