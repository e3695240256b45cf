"""From the providers' noisy sums to a scale, a whitening, and each one's profile and matrix.

All of this is the coordinator's work on what has already left, so none of it bears on privacy.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from fedvol_core.arrays import Floats
from fedvol_core.private.scaling.estimates import Estimates, pooled_scale
from fedvol_core.private.scaling.moments import MomentSums
from fedvol_core.private.volume.denoising import denoised, shape_floor
from fedvol_core.private.volume.mechanism import Mechanism
from fedvol_core.utilities.influence import whitening_of
from fedvol_core.utilities.scale import Profile, Scale


@dataclass(frozen=True)
class Received:
    """All that M providers sent, with what the coordinator issued in between."""

    names: Sequence[str]
    moments: Floats  # (M, size) sums, as are the next two
    shapes: Floats
    blocks: Floats
    scale: Scale
    whitening: Floats


@dataclass(frozen=True)
class Estimator:
    mechanism: Mechanism
    noise: Mapping[str, float]  # the scale of the noise on each kind of message
    moments: MomentSums

    def without_noise(self) -> "Estimator":
        """The estimator for exact sums."""
        return Estimator(self.mechanism, dict.fromkeys(self.noise, 0.0), self.moments)

    def scale(self, moments: Floats) -> Scale:
        """The scale for (M, size) sums."""
        return pooled_scale(self.moments, moments, self.noise["moments"])

    def whitening(self, shapes: Floats) -> Floats:
        """The (w, w) whitening for (M, size) sums."""
        layout, pooled = self.mechanism.shape, shapes.sum(axis=0, keepdims=True)
        floor = shape_floor(layout, self.noise["shape"], len(shapes))
        return whitening_of(layout.matrices(pooled)[0], max(layout.counts(pooled)[0], 1), floor)

    def profile(self, name: str, moments: Floats, shape: Floats) -> Profile:
        """One provider's figures, all of them estimates. Its rows are those that its sums count."""
        own = Estimates.of(self.moments, moments[None], self.noise["moments"]).moments(0)
        rows, cells = int(own.count.max()), round(self.mechanism.shape.counts(shape[None])[0])
        return Profile(name, own, rows, min(max(cells, 1), rows))

    def grams(self, received: Received, typical: bool = False) -> Floats:
        """(M, w, w) the denoised Gram matrices, with the whitening undone."""
        layout = self.mechanism.blocks(received.whitening)
        inverse = np.linalg.inv(layout.whitening)
        grams: Floats = (
            inverse.T @ denoised(layout, received.blocks, self.noise["gram"], typical) @ inverse
        )
        return (grams + grams.transpose(0, 2, 1)) / 2
