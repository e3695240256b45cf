"""What a valuation finds."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from fedvol_core.arrays import Floats
from fedvol_core.notes import Note

# Values whose sizes add up to more than this many times their sum mostly cancel.
CANCELLED = 3.0


@dataclass(frozen=True)
class Scoring:
    """R² as the judges find it, floored at 0. A provider's own table never scores it."""

    score: float  # of all providers' fit
    alone: Floats  # (M,) of each provider's own fit
    added: Floats  # (M,) what the others' fit gains with each provider
    data_error: Floats  # (M,) covers a share's move with other samples about nine times in ten
    pots: Floats | None  # (M, M) among peers: the part of each judge's pot that each provider gets
    values: Floats  # (J, P) each player's semivalue for each judge, with its sign
    redrawn: Floats  # (K, J, P) the same with other samples, and with other noise if there is any
    score_error: float = 0.0  # half of a 95% interval for the distance from the score without noise


@dataclass(frozen=True)
class Valuation:
    """Arrays are (M,), in the order of `Pool.profiles`. A named judge has zeros."""

    shares: Floats  # under the terms' utility and value; they sum to 1
    shares_by_utility: dict[str, Floats]
    sampling_error: Floats  # half of a 95% interval
    # Summaries only approximate the pooled rows. This covers the distance from those rows' share
    # about nine times in ten. A result calls it `merge_error`.
    approximation_error: Floats
    noise_error: Floats  # half of a 95% interval for the distance from the share without noise
    method: Literal["exact", "sampled"]
    evaluations: int
    dimension: int
    warnings: list[Note]  # fit for every provider to see
    flags: list[list[Note]]
    # In standardised units and the kept directions; minus infinity for 0, or if none is measured.
    log_robust_volumes: Floats
    log_robust_volume: float = -np.inf  # of all providers
    scoring: Scoring | None = None  # under a judged utility

    @property
    def error(self) -> Floats:
        """All four kinds together. They are independent, so their squares add up."""
        kinds = [self.sampling_error, self.approximation_error, self.noise_error]
        found: Floats = np.hypot.reduce(
            [*kinds, self.scoring.data_error] if self.scoring else kinds
        )
        return found

    @property
    def approximate(self) -> bool:
        return bool(self.approximation_error.any())
