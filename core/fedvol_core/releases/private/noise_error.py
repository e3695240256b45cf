"""How far noise may have moved each share, found by playing the study again with new noise.

The noise on the moments and the shapes matters as much as that on the last matrices, since it moves
the centre, the grid and the whitening. To follow it there the coordinator needs rows, and has none.
So it makes a *model* of each table: a few hundred normal vectors that give the table's mean and its
denoised Gram matrix. It values the models once without noise, and many times with it.

These draws protect nothing, so they are seeded: a receipt gives the same errors again.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from fedvol_core.arrays import Floats
from fedvol_core.cells.influence import Bound
from fedvol_core.cells.ledger import Ledger
from fedvol_core.errors import InputError
from fedvol_core.releases.private.estimates import Estimator, Received
from fedvol_core.valuation.engine import rough_shares

DRAWS = 60  # which give an error to within about 9% of itself
FEWEST_DRAWS = 12  # for studies so large that each costs seconds
# Moving the grid by one cell changes a table's number of cells by about this part of the rows that
# share a cell. It was fitted on other tables than the reported ones: docs/evaluation/privacy.md.
REGROUPING = 0.04

_WORK = 2e10  # vectors × width², for all draws together: about half a minute
_MOST_PAIRS, _ALL_PAIRS = 128, 16_384  # of opposite vectors, in one model and in all
_FITTING_STEPS = 4
_MOST_OFFSET = 0.9  # of a second moment, the part that the mean may account for
_NORMAL_95 = 1.96


def noise_errors(
    estimator: Estimator,
    received: Received,
    progress: Callable[[float], None] = lambda done: None,
    most_draws: int = DRAWS,
) -> Floats:
    """(M,) half of a 95% interval for each share's distance from that of a study without noise."""
    ledger = estimator.ledger(received)
    random = np.random.default_rng(ledger.terms.seed)
    models = _Models(received, ledger, _fitted(estimator, received, ledger, random), random)
    providers, count, width = models.vectors.shape
    draws = min(
        most_draws, max(FEWEST_DRAWS, int(_WORK / (providers * count * width * (width + 50))))
    )
    centre, moves = models.shares(estimator.without_noise()), []
    for draw in range(draws):
        progress(draw / draws)
        moves.append(models.shares(estimator) - centre)
    errors: Floats = _NORMAL_95 * np.sqrt(np.mean(np.square(moves), axis=0))
    return errors


@dataclass(frozen=True)
class _Models:
    received: Received
    ledger: Ledger
    vectors: Floats  # (M, K, w)
    random: np.random.Generator

    def shares(self, estimator: Estimator) -> Floats:
        """(M,) the shares of one study of the models, with the noise that `estimator` expects."""
        mechanism, received = estimator.mechanism, self.received
        vectors, cells = self.vectors, _cells(self.ledger)
        if estimator.noise["enrolment"] and not mechanism.sums_rows:
            vectors, cells = self._on_another_scale(estimator)

        shape = mechanism.shape
        sums = shape.sums_of(_grams(vectors, cells, shape.bound), cells)
        whitening = estimator.whitening(self._noisy(sums, estimator.noise["shape"]))
        blocks = mechanism.blocks(whitening)
        grams = blocks.whitening.T @ _grams(vectors, cells, blocks.bound) @ blocks.whitening
        sums = self._noisy(blocks.sums_of(grams, cells), estimator.noise["blocks"])
        grams = estimator.grams(replace(received, blocks=sums, whitening=whitening))
        try:
            return rough_shares(
                replace(self.ledger, blocks=replace(self.ledger.blocks, gram=grams))
            )
        except InputError:  # under this noise there is nothing to share
            return np.zeros(len(grams))

    def _on_another_scale(self, estimator: Estimator) -> tuple[Floats, Floats]:
        """The vectors and counts of cells, had the moments been drawn again.

        A fit with an intercept hardly depends on the scale, and has no grid, so it is spared this.
        """
        old, cells = self.received.scale, _cells(self.ledger)
        new = estimator.scale(self._noisy(self.received.moments, estimator.noise["enrolment"]))
        stretch, shift = old.deviation / new.deviation, (old.mean - new.mean) / new.deviation
        # A few edges between common values decide most regrouping, so it grows as a random walk.
        moved = np.hypot(shift, stretch - 1).mean() / self.ledger.terms.omega
        rows = np.array([account.rows for account in self.ledger.accounts])
        spread = REGROUPING * (1 - cells / rows) * np.sqrt(min(moved, 1))
        return self.vectors * stretch + shift, cells * np.exp(self.random.normal(scale=spread))

    def _noisy(self, sums: Floats, scale: float) -> Floats:
        return sums + self.random.normal(scale=scale, size=sums.shape)


def _cells(ledger: Ledger) -> Floats:
    return np.array([account.cells for account in ledger.accounts], dtype=np.float64)


def _grams(vectors: Floats, cells: Floats, bound: Bound) -> Floats:
    """(M, w, w) for (M, K, w) vectors that stand for (M,) cells."""
    short = bound.shortened(vectors.reshape(-1, vectors.shape[2])).reshape(vectors.shape)
    grams: Floats = short.transpose(0, 2, 1) @ short * (cells / vectors.shape[1])[:, None, None]
    return grams


def _fitted(
    estimator: Estimator, received: Received, ledger: Ledger, random: np.random.Generator
) -> Floats:
    """(M, K, w) vectors whose shortened Gram matrices are close to the ledger's."""
    grams, cells = ledger.blocks.gram, _cells(ledger)
    providers, width, _ = grams.shape
    second = grams / cells[:, None, None]
    if estimator.mechanism.features.constant:
        means = second[:, 0] / np.sqrt(second[:, :1, 0])
    else:
        means = np.array([account.moments.mean for account in ledger.accounts])
        means = (means - ledger.scale.mean) / ledger.scale.deviation
        offset = np.einsum("mi,mij,mj->m", means, _power(second, -1), means)
        means *= np.sqrt(_MOST_OFFSET / np.maximum(offset, _MOST_OFFSET))[:, None]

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


def _power(matrices: Floats, exponent: float) -> Floats:
    """A power of each of (M, w, w) symmetric matrices, whose eigenvalues are kept above 0."""
    spreads, axes = np.linalg.eigh(matrices)
    spreads = np.maximum(spreads, 1e-12 * spreads[:, -1:] + 1e-100)
    powers: Floats = axes * spreads[:, None, :] ** exponent @ axes.transpose(0, 2, 1)
    return powers
