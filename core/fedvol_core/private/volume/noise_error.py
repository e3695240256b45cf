"""How far noise may have moved each share, found by playing the study again with new noise.

The noise on the moments and the shapes matters as much as that on the last matrices, since it moves
the centre, the grid and the whitening. To follow it there the coordinator needs rows, and has none.
So it makes a *model* of each table: normal vectors that give the table's mean and its denoised Gram
matrix. It values the models many times with new noise, each time under another overlap that the
sketches allow. The distance is from the study's own shares, so the bias of denoising counts too.

These draws protect nothing, so they are seeded: a receipt gives the same errors again.
"""

from collections.abc import Callable, Iterator

import numpy as np

from fedvol_core.arrays import Floats
from fedvol_core.private.volume.denoising import denoised, whitening_for
from fedvol_core.private.volume.received import Received
from fedvol_core.utilities.influence import Bound

# One more draw would exceed all but one of 39, or all of 19, one time in 20.
DRAWS, FEWEST_DRAWS = 39, 19
# Moving the grid changes a table's number of cells in two ways. Common values change sides
# together, by REGROUPING of the rows that share a cell; and single rows meet or part, with a
# variance of BY_CHANCE for each. The sums do not show whether a table has such common values, so
# REGROUPING is set for one that has.
REGROUPING = 0.05
BY_CHANCE = 2.5

_WORK = 2e7  # vectors × width², in one draw: beyond it, the fewest are made
_PAIR_WORK = 100  # of valuing a draw, for each two providers
_MOST_PAIRS, _ALL_PAIRS = 64, 16_384  # of opposite vectors, in one model and in all
_LOADS, _MOST_GROWTH = np.geomspace(1e-9, 1e9, 200), 10.0
_FITTING_STEPS = 4
_MOST_OFFSET = 0.9  # of a second moment, the part that the mean may account for


def replays(
    received: Received,
    grams: Floats,
    random: np.random.Generator,
    progress: Callable[[float], None],
) -> Iterator[tuple[Floats, Floats]]:
    """The (M, w, w) matrices and whitening that other noise gives, for the denoised `grams`."""
    mechanism, shape = received.mechanism, received.mechanism.shape
    vectors, cells = _fitted(received, grams, random), received.cells
    providers, count, width = vectors.shape
    work = providers * count * width * (width + 50) + _PAIR_WORK * providers**2
    draws = DRAWS if work < _WORK else FEWEST_DRAWS
    # What the real shapes hold besides the models'.
    rest = received.shapes - shape.sums_of(_grams(vectors, cells, shape.bound), cells)
    misfit = grams - _grams(vectors, cells, received.last.layout.bound)
    tails = mechanism.scaling.hidden_tails(received.transcript)

    for draw in range(draws):
        progress(draw / draws)
        # Columns have their far rows together, so one exponential serves all. Its quantiles come
        # in a mixed order, since some callers stop early.
        hidden = tails * -np.log((7 * draw % draws + 0.5) / draws)
        moved, regrouped = _on_another_scale(received, vectors, hidden, random)
        shapes = rest + shape.sums_of(_grams(moved, regrouped, shape.bound), regrouped)
        shapes = random.normal(shapes, received.shape_noise)
        layout = mechanism.blocks(whitening_for(shape, shapes, received.shape_noise))
        white = layout.whitening.T @ (_grams(moved, regrouped, layout.bound) + misfit)
        sums = random.normal(layout.sums_of(white @ layout.whitening, cells), received.gram_noise)
        found = denoised(layout, sums, received.gram_noise, mechanism.terms.floor)
        yield found, layout.whitening


def _on_another_scale(
    received: Received, vectors: Floats, hidden: Floats, random: np.random.Generator
) -> tuple[Floats, Floats]:
    """The models' vectors and counts of cells, had the moments been drawn again.

    Rows beyond the ranges add (d,) `hidden` to the log deviations, which makes every cell larger.
    """
    scaling, transcript = received.mechanism.scaling, received.transcript
    old, new = received.scale, scaling.scale(transcript, random)
    stretch, shift = old.deviation / new.deviation, (old.mean - new.mean) / new.deviation
    # A few edges between common values decide most regrouping, so it grows as a random walk.
    moved = np.hypot(shift, stretch - 1).mean() / received.last.omega
    rows, cells = received.moments.rows, received.cells
    crowded = 1 - cells / rows
    variance = REGROUPING**2 * crowded**2 + BY_CHANCE * crowded / rows
    spread = np.sqrt(variance * min(moved, 1))
    sure = np.maximum(crowded - 2 * received.crowding_error / rows, 0)
    load = np.interp(sure, 1 - _kept(_LOADS), _LOADS)
    cells = cells * _kept(load * np.exp(min(hidden.sum(), _MOST_GROWTH))) / _kept(load)
    return vectors * stretch + shift, cells * np.exp(random.normal(scale=spread))


def _kept(load: Floats) -> Floats:
    """Cells for each row, in Fisher's logarithmic series. The load grows with a cell's volume."""
    kept: Floats = np.log1p(load) / load
    return kept


def _grams(vectors: Floats, cells: Floats, bound: Bound) -> Floats:
    """(M, w, w) for (M, K, w) vectors that stand for (M,) cells."""
    short = bound.shortened(vectors.reshape(-1, vectors.shape[2])).reshape(vectors.shape)
    grams: Floats = short.transpose(0, 2, 1) @ short * (cells / vectors.shape[1])[:, None, None]
    return grams


def _fitted(received: Received, grams: Floats, random: np.random.Generator) -> Floats:
    """(M, K, w) vectors whose shortened Gram matrices are close to `grams`."""
    cells, (providers, width, _) = received.cells, grams.shape
    second = grams / cells[:, None, None]
    means = _means(received, second)

    pairs = max(width + 8, min(_MOST_PAIRS, _ALL_PAIRS // providers))
    normal = np.linalg.qr(random.normal(size=(pairs, width)))[0] * np.sqrt(pairs)
    spread = _power(second - means[:, :, None] * means[:, None, :], 0.5)
    vectors: Floats = means[:, None, :] + np.vstack([normal, -normal]) @ spread

    # Shortening takes something from every matrix, so stretch each model until that is made up.
    blocks = received.last.layout
    there, back = blocks.whitening, np.linalg.inv(blocks.whitening)
    wanted = _power(there.T @ grams @ there, 0.5)
    for _ in range(_FITTING_STEPS):
        found = there.T @ _grams(vectors, cells, blocks.bound) @ there
        vectors = vectors @ (there @ _power(found, -0.5) @ wanted @ back)
    return vectors


def _means(received: Received, second: Floats) -> Floats:
    """(M, d) each table's mean z, without the part of its length that noise explains."""
    scale = received.last.scale
    means = (received.moments.mean - scale.mean) / scale.deviation
    noise = np.square(received.moments.mean_error / scale.deviation).sum(axis=1)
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
