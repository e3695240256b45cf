"""What a valuation finds."""

from dataclasses import dataclass
from typing import Literal

from fedvol_core.arrays import Floats
from fedvol_core.notes import Note


@dataclass(frozen=True)
class Scoring:
    """R² as the judges find it, floored at 0. A provider's own table never scores it."""

    score: float  # of all providers' fit
    alone: Floats  # (M,) of each provider's own fit
    added: Floats  # (M,) what the others' fit gains with each provider
    data_error: Floats  # (M,) covers a share's move with other samples about nine times in ten
    pots: Floats | None  # (M, M) among peers: the part of each judge's pot that each provider gets


@dataclass(frozen=True)
class Valuation:
    """Arrays are (M,), in the order of `Ledger.accounts`. A named judge has zeros."""

    shares: Floats  # under the terms' utility and value; they sum to 1
    shares_by_utility: dict[str, Floats]
    sampling_error: Floats  # half of a 95% interval
    merge_error: Floats  # covers the distance from the pooled share about nine times in ten
    approximate: bool  # whether the blocks may differ from the pooled rows
    method: Literal["exact", "sampled"]
    evaluations: int
    dimension: int
    log_robust_volume: float  # of all providers, in standardised units and the kept directions
    log_robust_volumes: Floats  # of each alone; minus infinity for 0
    warnings: list[Note]  # fit for every provider to see
    flags: list[list[Note]]
    scoring: Scoring | None = None  # under a judged utility
