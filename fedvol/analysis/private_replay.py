"""A private study played from everyone's tables, with no messages and with or without noise."""

from collections.abc import Callable, Mapping

import numpy as np

from fedvol_client.summary import Table
from fedvol_core.arrays import Floats, Ints
from fedvol_core.modes import PrivateMode
from fedvol_core.private.accounting import Noise
from fedvol_core.private.estimates import Estimator, Received


def replayed(
    mode: PrivateMode,
    tables: Mapping[str, Table],
    add_noise: Callable[[Ints, Noise], Ints] | None = None,
) -> tuple[Estimator, Received]:
    """How the coordinator would read, and what it would receive. By default there is no noise."""
    mechanism, estimator = mode.mechanism, mode.estimator
    if add_noise is None:
        estimator = estimator.without_noise()

    def sent(kind: str, exact: list[Ints]) -> Floats:
        noisy = [add_noise(sums, mechanism.noise(kind)) for sums in exact] if add_noise else exact
        return np.array(noisy, dtype=np.float64)

    own = [table.sums(mechanism) for table in tables.values()]
    moments = sent("enrolment", [sums.moments() for sums in own])
    scale = estimator.scale(moments)
    shapes = sent("shape", [sums.shape(scale) for sums in own])
    whitening = estimator.whitening(shapes)
    blocks = sent("blocks", [sums.blocks(scale, whitening) for sums in own])
    return estimator, Received([*tables], moments, shapes, blocks, scale, whitening)
