"""What the coordinator makes of noisy Gram matrices. Nothing here bears on privacy.

A whitened matrix is an even part, which its trace gives, and an uneven part of trace 0. To second
order, a coalition's determinant depends on the uneven parts only through their inner products.
Noise leaves the product of two different parts as it was on average, and adds a known amount to
each one's square. So the parts are mixed and shrunk until that amount is gone.
"""

import math

import numpy as np

from fedvol_core.arrays import Floats
from fedvol_core.private.grams import DIAGONAL, OFF_DIAGONAL, TRACE, GramSums
from fedvol_core.utilities.influence import whitening_of

# Eigenvalues are raised to this many deviations of a diagonal entry's noise.
FLOOR = 0.5
_STRETCHES = 3
_LEAST = 1e-7  # and to this part of the mean eigenvalue, which matters only without noise


def whitening_for(layout: GramSums, shapes: Floats, noise: float) -> Floats:
    """The (w, w) whitening for (M, size) noisy shapes."""
    pooled = shapes.sum(axis=0, keepdims=True)
    deviation = layout.deviation(noise) * math.sqrt(len(shapes))
    shape = layout.matrices(pooled)
    even = np.trace(shape[0]) / layout.width * np.eye(layout.width)
    shape = even + _shrunk(shape - even, deviation)
    # Noise alone could explain an eigenvalue under this.
    least = deviation * math.sqrt(layout.width / 2)
    return whitening_of(shape[0], max(layout.counts(pooled)[0], 1), least)


def traces_of(layout: GramSums, sums: Floats, noise: float) -> Floats:
    """(M,) of the whitened matrices in (M, size) noisy sums."""
    summed, sent = np.einsum("mii->m", layout.matrices(sums)), sums[:, -1] / (TRACE * layout.unit)
    # The diagonal measures the trace too, with this many times the variance of the figure sent.
    worse = layout.width * (TRACE / DIAGONAL) ** 2
    least = FLOOR * layout.deviation(noise) + _LEAST
    traces: Floats = np.maximum((worse * sent + summed) / (worse + 1), least)
    return traces


def denoised(layout: GramSums, sums: Floats, noise: float, floor: float) -> Floats:
    """(M, w, w) positive definite Gram matrices for (M, size) noisy sums, the whitening undone."""
    width, deviation, identity = layout.width, layout.deviation(noise), np.eye(layout.width)
    grams, means = layout.matrices(sums), traces_of(layout, sums, noise)[:, None] / width
    uneven = grams - np.einsum("mii->m", grams)[:, None, None] / width * identity
    spreads, axes = np.linalg.eigh(_shrunk(uneven, deviation))

    # The terms' floor does the work of raising eigenvalues, as far as it reaches.
    least = np.maximum(np.minimum(FLOOR * deviation, means) - floor * means, _LEAST * means)
    spreads = _raised(means + spreads, least)
    axes = np.linalg.inv(layout.whitening).T @ axes
    estimates: Floats = axes * spreads[:, None, :] @ axes.transpose(0, 2, 1)
    return estimates


def _shrunk(uneven: Floats, deviation: float) -> Floats:
    """(M, w, w) matrices of trace 0, with the noise taken from each squared singular value."""
    providers, width, _ = uneven.shape
    entries = (width - 1) * (1 + width * (DIAGONAL / OFF_DIAGONAL) ** 2)
    left, lengths, right = np.linalg.svd(uneven.reshape(providers, -1), full_matrices=False)
    kept = np.sqrt(np.maximum(lengths**2 - deviation**2 * max(entries, providers), 0))
    shrunk: Floats = (left * kept @ right).reshape(uneven.shape)
    return shrunk


def _raised(spreads: Floats, least: Floats) -> Floats:
    """(M, w) eigenvalues of about `least` or more, with nearly the same mean and variance."""
    mean, deviation = spreads.mean(axis=1, keepdims=True), spreads.std(axis=1, keepdims=True)
    apart = spreads - mean
    for _ in range(_STRETCHES):
        spreads = np.maximum(mean + apart, least)
        spreads *= mean / spreads.mean(axis=1, keepdims=True)
        apart *= deviation / np.maximum(spreads.std(axis=1, keepdims=True), _LEAST * mean)
    return spreads
