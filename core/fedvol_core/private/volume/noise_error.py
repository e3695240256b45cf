"""How far noise may have moved each share, found by playing the study again with new noise.

The noise on the moments and the shapes matters as much as that on the last matrices, since it moves
the centre, the grid and the whitening. To follow it there the coordinator needs rows, and has none.
So it makes a *model* of each table: a few hundred normal vectors that give the table's mean and its
denoised Gram matrix. It values the models once without noise, and many times with it.

These draws protect nothing, so they are seeded: a receipt gives the same errors again.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from fedvol_core.arrays import Floats
from fedvol_core.private.scaling.moments import UNIT
from fedvol_core.private.volume.estimates import Estimator, Received
from fedvol_core.utilities.influence import Bound
from fedvol_core.utilities.scale import Profile, Scale

DRAWS = 60  # which give an error to within about 9% of itself
FEWEST_DRAWS = 12  # for studies so large that each costs seconds
# Moving the grid changes a table's number of cells in two ways. Common values change sides
# together, by REGROUPING of the rows that share a cell; and single rows meet or part, with a
# variance of BY_CHANCE for each. The sums do not show whether a table has such common values, so
# REGROUPING is set for one that has: docs/evaluation/privacy.md says on which tables.
REGROUPING = 0.05
BY_CHANCE = 2.5

_WORK = 2e10  # vectors × width², for all draws together: about half a minute
_MOST_PAIRS, _ALL_PAIRS = 128, 16_384  # of opposite vectors, in one model and in all
_FITTING_STEPS = 4
_MOST_OFFSET = 0.9  # of a second moment, the part that the mean may account for
_NORMAL_95 = 1.96


def noise_errors(
    estimator: Estimator,
    received: Received,
    profiles: Sequence[Profile],
    shares_of: Callable[[Floats], Floats],
    progress: Callable[[float], None],
) -> Floats:
    """(M,) half of a 95% interval. `shares_of` gives the shares for other (M, w, w) matrices."""
    random = np.random.default_rng(estimator.mechanism.terms.seed)
    models = _Models(received, profiles, _fitted(estimator, received, profiles, random), random)
    providers, count, width = models.vectors.shape
    draws = min(DRAWS, max(FEWEST_DRAWS, int(_WORK / (providers * count * width * (width + 50)))))
    centre, moves = shares_of(models.grams(estimator, noisy=False)), []
    for draw in range(draws):
        progress(draw / draws)
        moves.append(shares_of(models.grams(estimator)) - centre)
    errors: Floats = _NORMAL_95 * np.sqrt(np.mean(np.square(moves), axis=0))
    return errors


@dataclass(frozen=True)
class _Models:
    received: Received
    profiles: Sequence[Profile]
    vectors: Floats  # (M, K, w)
    random: np.random.Generator

    def grams(self, estimator: Estimator, noisy: bool = True) -> Floats:
        """(M, w, w) the matrices from one study of the models, with new noise or with none."""
        mechanism, received = estimator.mechanism, self.received
        vectors, cells, shapes = self.vectors, _cells(self.profiles), received.shapes
        if noisy and not mechanism.sums_rows:
            shape = mechanism.shape
            shapes = shapes - shape.sums_of(_grams(vectors, cells, shape.bound), cells)
            vectors, cells = self._on_another_scale(estimator)
            shapes = shapes + shape.sums_of(_grams(vectors, cells, shape.bound), cells)

        whitening = estimator.whitening(self._noisy(shapes, noisy * estimator.noise["shape"]))
        estimator = estimator if noisy else estimator.without_noise()
        blocks = mechanism.blocks(whitening)
        grams = blocks.whitening.T @ _grams(vectors, cells, blocks.bound) @ blocks.whitening
        sums = self._noisy(blocks.sums_of(grams, cells), estimator.noise["gram"])
        return estimator.grams(replace(received, blocks=sums, whitening=whitening))

    def _on_another_scale(self, estimator: Estimator) -> tuple[Floats, Floats]:
        """The vectors and counts of cells, had the moments been drawn again.

        A fit with an intercept hardly depends on the scale, and has no grid, so it is spared this.
        """
        old, cells = self.received.scale, _cells(self.profiles)
        new = estimator.scale(self._noisy(self.received.moments, estimator.noise["moments"]))
        stretch, shift = old.deviation / new.deviation, (old.mean - new.mean) / new.deviation
        # A few edges between common values decide most regrouping, so it grows as a random walk.
        moved = np.hypot(shift, stretch - 1).mean() / estimator.mechanism.terms.omega
        rows = np.array([profile.rows for profile in self.profiles])
        crowded = 1 - cells / rows
        variance = REGROUPING**2 * crowded**2 + BY_CHANCE * crowded / rows
        spread = np.sqrt(variance * min(moved, 1))
        return self.vectors * stretch + shift, cells * np.exp(self.random.normal(scale=spread))

    def _noisy(self, sums: Floats, scale: float) -> Floats:
        return sums + self.random.normal(scale=scale, size=sums.shape)


def _cells(profiles: Sequence[Profile]) -> Floats:
    return np.array([profile.cells for profile in profiles], dtype=np.float64)


def _grams(vectors: Floats, cells: Floats, bound: Bound) -> Floats:
    """(M, w, w) for (M, K, w) vectors that stand for (M,) cells."""
    short = bound.shortened(vectors.reshape(-1, vectors.shape[2])).reshape(vectors.shape)
    grams: Floats = short.transpose(0, 2, 1) @ short * (cells / vectors.shape[1])[:, None, None]
    return grams


def _fitted(
    estimator: Estimator,
    received: Received,
    profiles: Sequence[Profile],
    random: np.random.Generator,
) -> Floats:
    """(M, K, w) vectors whose shortened Gram matrices are close to the denoised ones."""
    grams, cells = estimator.grams(received, typical=True), _cells(profiles)
    providers, width, _ = grams.shape
    second = grams / cells[:, None, None]
    if estimator.mechanism.features.constant:
        means = second[:, 0] / np.sqrt(second[:, :1, 0])
    else:
        means = _means(estimator, profiles, received.scale, second)

    pairs = max(width + 8, min(_MOST_PAIRS, _ALL_PAIRS // providers))
    normal = np.linalg.qr(random.normal(size=(pairs, width)))[0] * np.sqrt(pairs)
    spread = _power(second - means[:, :, None] * means[:, None, :], 0.5)
    vectors: Floats = means[:, None, :] + np.vstack([normal, -normal]) @ spread

    # Shortening takes something from every matrix, so stretch each model until that is made up.
    blocks = estimator.mechanism.blocks(received.whitening)
    there, back = blocks.whitening, np.linalg.inv(blocks.whitening)
    wanted = _power(there.T @ grams @ there, 0.5)
    for _ in range(_FITTING_STEPS):
        found = there.T @ _grams(vectors, cells, blocks.bound) @ there
        vectors = vectors @ (there @ _power(found, -0.5) @ wanted @ back)
    return vectors


def _means(
    estimator: Estimator, profiles: Sequence[Profile], scale: Scale, second: Floats
) -> Floats:
    """(M, d) each table's mean z, without the part of its length that noise explains."""
    moments = [profile.moments for profile in profiles]
    means = (np.array([own.mean for own in moments]) - scale.mean) / scale.deviation
    step = estimator.noise["moments"] / UNIT * estimator.moments.reach / scale.deviation
    noise = np.square(step / np.array([own.count for own in moments])).sum(axis=1)
    means *= np.sqrt(1 - noise / np.maximum(np.square(means).sum(axis=1), noise + 1e-300))[:, None]
    offset = np.einsum("mi,mij,mj->m", means, _power(second, -1), means)
    fitting: Floats = means * np.sqrt(_MOST_OFFSET / np.maximum(offset, _MOST_OFFSET))[:, None]
    return fitting


def _power(matrices: Floats, exponent: float) -> Floats:
    """A power of each of (M, w, w) symmetric matrices, whose eigenvalues are kept above 0."""
    spreads, axes = np.linalg.eigh(matrices)
    spreads = np.maximum(spreads, 1e-12 * spreads[:, -1:] + 1e-100)
    powers: Floats = axes * spreads[:, None, :] ** exponent @ axes.transpose(0, 2, 1)
    return powers
