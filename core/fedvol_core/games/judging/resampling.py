"""The data error: how far a share would move if every table were another sample of its size.

The coordinator has no rows to draw again. So it draws each table's Gram matrix as if its vectors
were Gaussian, with the mean and covariance that the matrix shows, and values the study again.
"""

import numpy as np

from fedvol_core.arrays import Floats
from fedvol_core.games.judging import values
from fedvol_core.games.judging.game import JudgedGame
from fedvol_core.games.judging.pots import shares_of
from fedvol_core.games.semivalues import Semivalue, semivalue_of
from fedvol_core.games.work import Work
from fedvol_core.terms import Terms
from fedvol_core.trusted.ledger import Ledger

RESAMPLES = 32
# For all resamples together, by the cost formulas. Beyond it, all value one sample of coalitions.
SECONDS = 5.0
FEWEST_DRAWS = 4
# Nine differences in ten between two Gaussian values are within 1.645 · √2 deviations. Real
# tables have heavier tails: the last factor comes from other seeds than those of
# benchmarks/prediction/errors.py.
COVER = 1.645 * 2**0.5 * 1.2


def data_error(game: JudgedGame, terms: Terms) -> Floats:
    """(P,) which covers about nine other samples in ten."""
    semivalue, random = semivalue_of(terms), np.random.default_rng(terms.seed)
    tables = Resampler(game.measure.tables)
    games = (game.with_tables(tables.draw(random)) for _ in range(RESAMPLES))
    shares = np.array([shares_of(quick_values(one, semivalue), game.peers) for one in games])
    errors: Floats = COVER * shares.std(axis=0, ddof=1)
    return errors


def quick_shares(ledger: Ledger) -> Floats:
    """(M,) for each of `ledger.accounts`, from `quick_values`."""
    game = JudgedGame(ledger)
    return game.by_account(shares_of(quick_values(game, semivalue_of(ledger.terms)), game.peers))


def quick_values(game: JudgedGame, semivalue: Semivalue) -> Floats:
    """(J, P) from the same coalitions for every resample, so that only the tables differ."""
    if semivalue.last_only:
        return values.last_values(game)
    affordable = SECONDS / RESAMPLES / game.fit_seconds
    count = max(FEWEST_DRAWS, int(affordable / game.providers))
    if 2**game.providers <= count * game.providers:
        return values.exact_values(game, semivalue, Work(lambda done: None))
    draws = values.Draws(game, semivalue, seed=0)
    return draws.first + draws.later(count, 0)[0]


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
