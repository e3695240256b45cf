"""The noise of a private study: OpenDP's discrete Gaussian, drawn from the operating system.

OpenDP marks the constructor as "contrib", which means that its own review of it is not complete.
"""

from importlib.util import find_spec

import numpy as np

from fedvol_core.arrays import Ints
from fedvol_core.errors import FedvolError, InputError
from fedvol_core.private.accounting import Noise


def check_installed() -> None:
    if not find_spec("opendp"):
        raise InputError(
            "The terms set epsilon, and the noise for that comes from OpenDP, which is not "
            "installed. Run: pip install 'fedvol[private]'"
        )


def with_noise(sums: Ints, noise: Noise) -> Ints:
    """`sums` with fresh noise on each. There is no seed."""
    check_installed()
    # Not `opendp.prelude`, which takes seconds to import what it finds of scikit-learn and others.
    from opendp import domains, measurements, metrics, mod

    mod.enable_features("contrib")
    integers = domains.vector_domain(domains.atom_domain(T="i64"))
    gaussian = measurements.make_gaussian(integers, metrics.l2_distance(T="f64"), noise.scale)
    if not gaussian.map(noise.sensitivity) <= noise.rho:  # type: ignore[no-untyped-call]
        raise FedvolError("OpenDP finds the noise too small for the terms. Nothing was sent.")
    return np.array(gaussian(sums.tolist()), dtype=np.int64)
