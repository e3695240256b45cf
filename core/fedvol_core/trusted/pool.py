"""The pool of a trusted study: its games, its approximation error and its flags."""

from dataclasses import dataclass, replace

import numpy as np

from fedvol_core.arrays import Floats, Ints, totals
from fedvol_core.games import Game, Valuation
from fedvol_core.games.prediction.game import PredictionGame
from fedvol_core.games.prediction.outcomes import judge_warnings
from fedvol_core.games.prediction.resampling import data_error, redrawn_values
from fedvol_core.games.work import Work
from fedvol_core.notes import Note
from fedvol_core.trusted.flags import flag_providers
from fedvol_core.trusted.flags.crowding import small_providers_gain
from fedvol_core.trusted.flags.overview import Overview
from fedvol_core.trusted.game.approximation import is_approximate, volume_error
from fedvol_core.trusted.game.near_rows import near_rows_error
from fedvol_core.trusted.game.volume import TrustedVolumeGame
from fedvol_core.trusted.ledger import Ledger
from fedvol_core.utilities import utility_of

ROUGH = 0.25  # of the mean share: an approximation error that is worth a warning


@dataclass(frozen=True)
class TrustedPool(Ledger):
    """A ledger, as valuation sees it."""

    def game(self) -> Game:
        return PredictionGame(self) if utility_of(self.terms).is_judged else TrustedVolumeGame(self)

    def shared_cells(self) -> Ints:
        overlap = self.overlap
        shared = (overlap.pattern_size[overlap.entry_pattern] > 1) & (overlap.pattern_rows > 0)
        return totals(overlap.pattern_holders, overlap.entry_cells * shared, len(self.profiles))

    def common_cells(self) -> Floats:
        kept = self.overlap.pattern_rows > 0
        return self.meeting(kept, kept) * (1 - np.eye(len(self.profiles)))

    def with_errors(self, game: Game, valuation: Valuation, work: Work) -> Valuation:
        if isinstance(game, PredictionGame) and valuation.scoring:
            drawn = work.here(redrawn_values, game, self.terms)
            errors = self.by_provider(data_error(map(game.shares, drawn)))
            scoring = replace(valuation.scoring, data_error=errors, redrawn=drawn)
            return replace(valuation, scoring=scoring)
        assert isinstance(game, TrustedVolumeGame)
        errors = work.here(self._approximation_error, game, valuation.shares)
        warnings, alpha = [*valuation.warnings], self.terms.alpha
        if errors.max() > ROUGH / len(errors):
            warnings.append(Note("rough-shares", {"fraction": ROUGH}))
        if alpha and alpha * int(self.overlap.set_cells.sum()) > 1:
            warnings.append(Note("alpha-too-large", {"alpha": alpha}))
        return replace(valuation, approximation_error=errors, warnings=warnings)

    def _approximation_error(self, game: TrustedVolumeGame, shares: Floats) -> Floats:
        errors, power = np.zeros(game.players), utility_of(self.terms).growth(game.dimension)
        if is_approximate(self):
            errors = volume_error(self, game, shares, power)
        if self.terms.pools_near_rows:
            errors = np.hypot(errors, near_rows_error(self, shares, power))
        return errors

    def notes(self, valuation: Valuation) -> tuple[list[Note], list[list[Note]]]:
        found = flag_providers(self)
        flags = [[*own, *more] for own, more in zip(valuation.flags, found, strict=True)]
        for twin in set(self.twins):
            flags[twin].append(Note("near-identical-table"))
        warnings = []
        if judge := utility_of(self.terms).judge:
            warnings += judge_warnings(flags[self.names.index(judge)])
        merges = self.terms.merge_radius and not utility_of(self.terms).is_judged
        if merges and small_providers_gain(Overview(self)):
            warnings.append(Note("small-providers-gain"))
        if not self.terms.match_cells:
            warnings.append(Note("cells-not-matched"))
        return warnings, flags
