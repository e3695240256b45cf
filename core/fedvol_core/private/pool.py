"""The pool of a private study: its games, and what the noise does to their shares.

All of this is the coordinator's work on what has already left, so none of it bears on privacy.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from fedvol_core.arrays import Floats
from fedvol_core.errors import InputError
from fedvol_core.games import Game, Pool, Valuation
from fedvol_core.games.prediction.game import PredictionGame
from fedvol_core.games.solving import rough_shares
from fedvol_core.games.volume.game import VolumeGame
from fedvol_core.games.work import Work
from fedvol_core.notes import Note
from fedvol_core.private.estimates import Estimator, Received
from fedvol_core.private.noise_error import DRAWS, noise_errors
from fedvol_core.utilities.volume import Volumes

# A noise error over this part of the average share is too wide to pay by. It is a judgement.
PAYABLE = 0.1


@dataclass(frozen=True)
class PrivatePool(Pool):
    """Every figure in it is an estimate from noisy sums."""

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
        volumes = Volumes(self.terms, self.scale, self.denoised.sum(axis=0))
        cells = np.array([profile.cells for profile in self.profiles], dtype=np.float64)
        return VolumeGame(volumes, volumes.whitened(self.denoised), cells)

    def _prediction_game(self) -> Game:
        return PredictionGame(self)

    def with_errors(self, game: Game, valuation: Valuation, work: Work) -> Valuation:
        return replace(valuation, noise_error=self.noise_errors(work.progress))

    def noise_errors(
        self, progress: Callable[[float], None] = lambda done: None, most_draws: int = DRAWS
    ) -> Floats:
        """(M,) half of a 95% interval for each share's distance from that without noise."""
        self.game()  # raises if these matrices give no game

        def shares(grams: Floats) -> Floats:
            try:
                game = replace(self, denoised=grams).game()
            except InputError:  # under this noise there is nothing to share
                return np.zeros(len(grams))
            return self.by_provider(rough_shares(game, self.terms))

        return noise_errors(
            self.estimator, self.received, self.profiles, shares, progress, most_draws
        )

    def notes(self, valuation: Valuation) -> tuple[list[Note], list[list[Note]]]:
        shares, errors = valuation.shares[self.paid], valuation.noise_error[self.paid]
        warnings = [Note("noisy-result", {"epsilon": self.terms.epsilon})]
        if not is_payable(float(errors.max()), len(shares)):
            # Choosing needs only that the shares differ by more than a typical one's error.
            apart = bool(shares.std() > np.sqrt(np.mean(errors**2)))
            facts = {"error": float(errors.max()), "part": PAYABLE, "fit_for_choosing": apart}
            warnings.append(Note("too-noisy-to-pay", facts))
        # A flag is for exact figures. Only a share that is below 0 beyond doubt earns one.
        below = valuation.shares < -valuation.noise_error
        return warnings, [
            own if sure else [] for own, sure in zip(valuation.flags, below, strict=True)
        ]


def is_payable(error: float, providers: int) -> bool:
    """Whether a noise error is narrow enough to pay so many providers by."""
    return error <= PAYABLE / providers
