"""What the coordinator makes of noisy Gram matrices. Nothing here bears on privacy.

A matrix is its trace times its *form*, a matrix of trace 1. The trace is known well, since half of
the message's budget went to it. The form is shrunk towards the pooled form by as much of their
difference as noise explains, as in the estimator of James and Stein.
"""

import math

import numpy as np

from fedvol_core.arrays import Floats
from fedvol_core.private.grams import DIAGONAL, OFF_DIAGONAL, TRACE, GramSums

# Eigenvalues are floored at this many deviations of a diagonal entry's noise.
FLOOR = 0.5
_LEAST = 1e-7  # and at this part of the mean eigenvalue, which matters only without noise


def shape_floor(layout: GramSums, noise: float, providers: int) -> float:
    """The eigenvalue of the pooled shape under which noise alone could explain it."""
    return layout.deviation(noise) * math.sqrt(providers * layout.width / 2)


def denoised(layout: GramSums, sums: Floats, noise: float, typical: bool = False) -> Floats:
    """(M, w, w) positive definite estimates of whitened Gram matrices, for (M, size) noisy sums.

    The best estimates differ less from each other than the true matrices do. `typical` ones are
    shrunk less, so that they differ about as much.
    """
    width, deviation = layout.width, layout.deviation(noise)
    grams, identity = layout.matrices(sums), np.eye(width)
    # The diagonal measures the trace too, with w times the variance of the figure sent for it.
    summed = np.einsum("mii->m", grams)
    traces = (width * sums[:, -1] / (TRACE * layout.unit) + summed) / (width + 1)
    traces = np.maximum(traces, FLOOR * deviation + _LEAST)
    grams += ((traces - summed) / width)[:, None, None] * identity

    expected = traces[:, None, None] * grams.sum(axis=0) / traces.sum()
    apart = grams - expected
    # The squared length that noise alone would give `apart`: the pool holds a part of it too.
    free = (width - 1) * (1 + width * (DIAGONAL / OFF_DIAGONAL) ** 2)
    part = traces / traces.sum()
    explained = deviation**2 * free * (1 - 2 * part + len(part) * part**2)
    kept = 1 - explained / np.maximum(np.einsum("mij,mij->m", apart, apart), explained + 1e-300)
    kept = np.sqrt(kept) if typical else kept
    spreads, axes = np.linalg.eigh(expected + kept[:, None, None] * apart)

    floors = np.maximum(np.minimum(FLOOR * deviation, traces / width), _LEAST * traces / width)
    spreads = np.maximum(spreads, floors[:, None])
    spreads *= (traces / spreads.sum(axis=1))[:, None]
    estimates: Floats = axes * spreads[:, None, :] @ axes.transpose(0, 2, 1)
    return estimates
