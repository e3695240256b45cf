"""The pool of a private study, and what a result says of its noise.

All of this is the coordinator's work on what has already left, so none of it bears on privacy.
"""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from fedvol_core.arrays import Floats
from fedvol_core.games import Game, Pool, Valuation
from fedvol_core.games.work import Work
from fedvol_core.notes import Note

# A noise error over this part of the average share is too wide to pay by. It is a judgement.
PAYABLE = 0.1


@dataclass(frozen=True)
class PrivatePool(Pool):
    """Every figure in it is an estimate from noisy sums."""

    def with_errors(self, game: Game, valuation: Valuation, work: Work) -> Valuation:
        return replace(valuation, noise_error=self.noise_errors(work.progress))

    @abstractmethod
    def noise_errors(self, progress: Callable[[float], None] = lambda done: None) -> Floats:
        """(M,) half of a 95% interval for each share's distance from that without noise."""

    def notes(self, valuation: Valuation) -> tuple[list[Note], list[list[Note]]]:
        shares, errors = valuation.shares[self.paid], valuation.noise_error[self.paid]
        warnings = [Note("noisy-result", {"epsilon": self.terms.epsilon})]
        if not errors.max() <= PAYABLE / len(shares):
            # Choosing needs only that the shares differ by more than a typical one's error.
            apart = bool(shares.std() > np.sqrt(np.mean(errors**2)))
            facts = {"error": float(errors.max()), "part": PAYABLE, "fit_for_choosing": apart}
            warnings.append(Note("too-noisy-to-pay", facts))
        # A flag is for exact figures. Only a share that is below 0 beyond doubt earns one.
        below = valuation.shares < -valuation.noise_error
        return warnings, [
            own if sure else [] for own, sure in zip(valuation.flags, below, strict=True)
        ]
