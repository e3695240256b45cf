"""The pool of denoised Gram matrices: its games, and what the noise does to their shares.

All of this is the coordinator's work on what has already left, so none of it bears on privacy.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from fedvol_core.arrays import Floats
from fedvol_core.errors import InputError
from fedvol_core.games import Game
from fedvol_core.games.prediction.game import PredictionGame
from fedvol_core.games.solving import rough_shares
from fedvol_core.games.volume.game import VolumeGame
from fedvol_core.private.pool import PrivatePool
from fedvol_core.private.volume.estimates import Estimator, Received
from fedvol_core.private.volume.noise_error import noise_errors
from fedvol_core.utilities.volume import Volumes


@dataclass(frozen=True)
class GramPool(PrivatePool):
    denoised: Floats  # (M, w, w)
    estimator: Estimator
    received: Received

    @classmethod
    def of(cls, estimator: Estimator, received: Received) -> Self:
        profiles = tuple(map(estimator.profile, received.names, received.moments, received.shapes))
        terms, grams = estimator.mechanism.terms, estimator.grams(received)
        return cls(terms, profiles, received.scale, grams, estimator, received)

    def grams(self) -> Floats:
        return self.denoised

    def _volume_game(self) -> Game:
        grand = self.denoised.sum(axis=0)
        volumes = Volumes(self.terms, self.scale, grand, self.received.whitening)
        cells = np.array([profile.cells for profile in self.profiles], dtype=np.float64)
        return VolumeGame(volumes, volumes.whitened(self.denoised), cells)

    def _prediction_game(self) -> Game:
        return PredictionGame(self)

    def noise_errors(self, progress: Callable[[float], None] = lambda done: None) -> Floats:
        """(M,) half of a 95% interval for each share's distance from that without noise."""
        self.game()  # raises if these matrices give no game

        def shares(grams: Floats) -> Floats:
            try:
                game = replace(self, denoised=grams).game()
            except InputError:  # under this noise there is nothing to share
                return np.zeros(len(grams))
            return self.by_provider(rough_shares(game, self.terms))

        return noise_errors(self.estimator, self.received, self.profiles, shares, progress)
