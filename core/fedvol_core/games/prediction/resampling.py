"""The data error: how far a share would move if every table were another sample of its size.

The coordinator has no rows to draw again. So it draws each table's Gram matrix as if its vectors
were Gaussian, with the mean and covariance that the matrix shows, and values the study again.
"""

from collections.abc import Iterable, Iterator

import numpy as np

from fedvol_core.arrays import Floats
from fedvol_core.games.pool import Pool
from fedvol_core.games.prediction.game import PredictionGame
from fedvol_core.games.solving import rough_values
from fedvol_core.terms import Terms

RESAMPLES = 32
TAILS = 1.2  # real tables vary this much more than Gaussian ones
# Nine differences in ten between two Gaussian values are within 1.645 · √2 deviations.
COVER = 1.645 * 2**0.5 * TAILS


def redrawn_values(game: PredictionGame, terms: Terms) -> Floats:
    """(K, J, P) the semivalues of other samples."""
    return np.array([rough_values(other, terms) for other in redrawn(game, terms.seed)])


def data_error(shares: Iterable[Floats]) -> Floats:
    """(P,) which covers about nine other samples in ten, given the shares of some."""
    errors: Floats = COVER * np.std([*shares], axis=0, ddof=1)
    return errors


def redrawn(game: PredictionGame, seed: int) -> Iterator[PredictionGame]:
    """The games of other samples of the same sizes. The seed fixes them."""
    tables, random = Resampler(game.scores.tables), np.random.default_rng(seed)
    return (game.with_tables(tables.draw(random)) for _ in range(RESAMPLES))


def rejudged(pool: Pool, count: int) -> Iterator[PredictionGame]:
    """What a buyer might find instead: the sellers' own rows, scored on other samples."""
    game, random = PredictionGame(pool), np.random.default_rng(pool.terms.seed)
    for _ in range(count):
        tables = game.scores.basis.T @ pool.possible_grams(random) @ game.scores.basis
        yield game.with_tables(tables, Resampler(tables[game.scores.judges]).draw(random))


class Resampler:
    """Gram matrices of [1, x] for other Gaussian samples, given (M, w, w) for the real ones."""

    def __init__(self, tables: Floats) -> None:
        self._count = tables[:, :1, :1]
        self._mean = tables[:, 1:, :1] / self._count
        covariance = tables[:, 1:, 1:] / self._count - self._mean * self._mean.mT
        variances, axes = np.linalg.eigh(covariance)
        # The symmetric root: any other would depend on how rounding turns the axes.
        self._root = axes * np.sqrt(np.maximum(variances, 0))[:, None, :] @ axes.mT

    def draw(self, random: np.random.Generator) -> Floats:
        count, (tables, side, _) = self._count, self._root.shape
        # Bartlett's decomposition of a Wishart matrix, which needs as many rows as columns.
        freedom = np.maximum(count, side)
        lower = np.tril(random.normal(size=self._root.shape), -1)
        lower += np.sqrt(random.chisquare(freedom - np.arange(side))) * np.eye(side)
        root = self._root @ lower * np.sqrt(count / freedom)
        mean = self._mean + self._root @ random.normal(size=(tables, side, 1)) / np.sqrt(count)
        sums = count * mean
        return np.block([[count, sums.mT], [sums, root @ root.mT + sums * mean.mT]])
