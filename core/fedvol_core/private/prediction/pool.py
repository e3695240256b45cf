"""The pool of a private study of prediction: its game, and its errors.

The errors come from tables that the providers might have had, given what they sent. Those draws
protect nothing, so they are seeded: a receipt gives the same errors again.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from fedvol_core.arrays import Floats
from fedvol_core.games import Game, Valuation
from fedvol_core.games.prediction.game import PredictionGame
from fedvol_core.games.prediction.outcomes import judge_warnings, outcome_flags
from fedvol_core.games.prediction.resampling import COVER, Resampler
from fedvol_core.games.solving import rough_values
from fedvol_core.games.work import Work
from fedvol_core.notes import Note
from fedvol_core.private.pool import PrivatePool
from fedvol_core.private.prediction.estimates import Sizes
from fedvol_core.private.prediction.tables import ExpectedGame, LikelyTables
from fedvol_core.utilities.prediction import Prediction, Scores

DRAWS = 24
# The caps weigh rows unequally, and a steep slope in a thin direction is partly taken for noise. No
# draw shows either. They lower an R² by up to the first of these times √(R²(1 - R²)), and move a
# provider's part of it by up to the second times as much.
CAPS_ON_SCORE, CAPS_ON_SHARE = 0.15, 0.25
_NORMAL_95 = 1.96


@dataclass(frozen=True)
class PredictionPool(PrivatePool):
    tables: LikelyTables
    sizes: Sizes
    ease: float  # how many times wider than their tightest the caps were
    flags: list[list[Note]]  # from the questions on the scale

    def grams(self) -> Floats:
        return self.tables.mean()

    def distinct_rows(self) -> Floats:
        return self.sizes.distinct

    @property
    def repeats_error(self) -> float:
        return self.sizes.distinct_error

    def possible_grams(self, random: np.random.Generator) -> Floats:
        return self.tables.draw(random.standard_normal)

    def game(self) -> ExpectedGame:
        pairs = Prediction(self.terms).fits_each(len(self.profiles)) // 2
        return ExpectedGame(self, self.tables.opposite_draws(self.terms.seed, pairs))

    def with_errors(self, game: Game, valuation: Valuation, work: Work) -> Valuation:
        assert valuation.scoring
        noise, data, score, drawn = self._errors(work.progress)
        scoring = replace(valuation.scoring, data_error=data, score_error=score, redrawn=drawn)
        return replace(valuation, noise_error=noise, scoring=scoring)

    def noise_errors(self, progress: Callable[[float], None] = lambda done: None) -> Floats:
        return self._errors(progress)[0]

    def _errors(self, progress: Callable[[float], None]) -> tuple[Floats, Floats, float, Floats]:
        """Each share's noise error and data error, the score's, and the draws' semivalues."""
        game, random = self.game(), np.random.default_rng(self.terms.seed)
        exact, resampled, scores = [], [], []
        for done in range(DRAWS):
            progress(done / DRAWS)
            tables = self._possible(game.scores, random)
            possible = game.with_tables(tables)
            other_sample = game.with_tables(Resampler(tables).draw(random))
            exact.append(rough_values(possible, self.terms))
            resampled.append(rough_values(other_sample, self.terms))
            scores.append(possible.score)
        shares, moved = (np.array([*map(game.shares, drawn)]) for drawn in (exact, resampled))
        # The mean of these draws stands for the study's game, so that their sampling errors cancel.
        by_noise = _NORMAL_95 * _typical(shares - game.shares(np.mean(exact, axis=0)))
        by_caps = CAPS_ON_SCORE / self.ease * np.sqrt(game.score * (1 - game.score))
        by_noise = np.hypot(by_noise, CAPS_ON_SHARE * min(by_caps / game.unit, 1) / game.players)
        of_score = np.hypot(_NORMAL_95 * _typical(np.array(scores) - game.score), by_caps)
        by_sampling = self.by_provider(COVER * _typical(moved - shares))
        return self.by_provider(by_noise), by_sampling, float(of_score), np.array(resampled)

    def notes(self, valuation: Valuation) -> tuple[list[Note], list[list[Note]]]:
        warnings, flags = super().notes(valuation)
        flags = [[*own, *more] for own, more in zip(flags, self.flags, strict=True)]
        for provider, flag in self.outcome_flags():
            flags[provider].append(flag)
        if judge := Prediction(self.terms).judge:
            warnings += judge_warnings(flags[self.names.index(judge)])
        return warnings, flags

    def outcome_flags(self) -> Iterator[tuple[int, Note]]:
        """Each provider whose target is unusual by more than noise explains, and its flag."""
        scores, random = PredictionGame(self).scores, np.random.default_rng(self.terms.seed)
        possible = (self._possible(scores, random) for _ in range(DRAWS))
        return outcome_flags(scores, self.scale, possible)

    def _possible(self, scores: Scores, random: np.random.Generator) -> Floats:
        """What `scores.tables` might have been without the noise."""
        tables: Floats = scores.basis.T @ self.possible_grams(random) @ scores.basis
        return tables


def _typical(moves: Floats) -> Floats:
    """The root mean square. Signed shares can move without limit, so a move counts as at most 1."""
    found: Floats = np.sqrt(np.minimum(np.square(moves), 1).mean(axis=0))
    return found
