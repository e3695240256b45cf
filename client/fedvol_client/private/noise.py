"""The noise of a private study: OpenDP's discrete Gaussian, drawn from the operating system.

OpenDP marks the constructor as "contrib", which means that its own review of it is not complete.
"""

from collections.abc import Callable
from functools import lru_cache

import numpy as np

from fedvol_core.arrays import Ints
from fedvol_core.errors import FedvolError
from fedvol_core.private.accounting import Noise

_SLICE = 8192  # values in one call to OpenDP, which Ctrl-C cannot interrupt: a fifth of a second


def with_noise(sums: Ints, noise: Noise) -> Ints:
    """`sums` with fresh noise on each. There is no seed.

    Each value's noise is independent, so slices have the same distribution as one call.
    """
    gaussian, noisy = _gaussian(noise), np.empty(len(sums), dtype=np.int64)
    for start in range(0, len(sums), _SLICE):
        noisy[start : start + _SLICE] = gaussian(sums[start : start + _SLICE].astype(np.int64))
    return noisy


@lru_cache(maxsize=64)  # it holds no randomness, and making it costs as much as 20 values
def _gaussian(noise: Noise) -> Callable[[Ints], list[int]]:
    # Not `opendp.prelude`, which takes seconds to import what it finds of scikit-learn and others.
    from opendp import domains, measurements, metrics, mod

    mod.enable_features("contrib")
    integers = domains.vector_domain(domains.atom_domain(T="i64"))
    gaussian = measurements.make_gaussian(integers, metrics.l2_distance(T="f64"), noise.scale)
    if not gaussian.map(noise.sensitivity) <= noise.rho:  # type: ignore[no-untyped-call]
        raise FedvolError("OpenDP finds the noise too small for the terms. Nothing was sent.")
    return gaussian
