"""What a reader of the shares should know about each provider. A flag never changes a share.

docs/reference/codes.md lists the codes. A provider reads its own flags, so they hold its own
figures, names of peers, and only rough ratios to what is typical of the others.

A constant marked "tuned" was chosen on random splits of the three data sets of
`benchmarks.integrity`, to flag the cheats there and at most one honest provider in twenty. One that
is neither marked nor derived is a judgement of what is worth a reader's attention.
"""

from itertools import chain

import numpy as np

from fedvol_core.arrays import Floats
from fedvol_core.games.prediction.outcomes import outcome_flags
from fedvol_core.limits import HEAVY_LOSS
from fedvol_core.notes import Note
from fedvol_core.trusted.flags.categories import category_flags
from fedvol_core.trusted.flags.crowding import crowding_flags
from fedvol_core.trusted.flags.moments import moment_flags
from fedvol_core.trusted.flags.overview import Flags, Overview
from fedvol_core.trusted.flags.pairs import pair_flags
from fedvol_core.trusted.flags.shape import shape_flags
from fedvol_core.trusted.flags.small_providers import small_providers
from fedvol_core.trusted.ledger import Ledger
from fedvol_core.utilities import utility_of
from fedvol_core.utilities.prediction import Prediction, Scores

__all__ = ["flag_providers", "small_providers"]


def flag_providers(ledger: Ledger, shares: Floats) -> list[list[Note]]:
    """The flags of each of `ledger.profiles`, given their (M,) shares."""
    flags: list[list[Note]] = [[] for _ in ledger.profiles]
    if len(flags) < 2:
        return flags
    for own, profile in zip(flags, ledger.profiles, strict=True):
        if profile.losses:
            own.append(Note("rows-lost", {"losses": [*profile.losses], "fraction": HEAVY_LOSS}))
    overview = Overview(ledger)
    moments = list(moment_flags(overview))
    # A table that lies elsewhere has odd products about the pooled mean whatever its shape.
    displaced = np.zeros(len(flags), dtype=bool)
    displaced[[provider for provider, flag in moments if flag.code != "unusual-spread"]] = True
    for provider, flag in chain(
        crowding_flags(overview),
        pair_flags(overview),
        moments,
        shape_flags(overview, shares, displaced),
        _task_flags(overview),
    ):
        flags[provider].append(flag)
    return flags


def _task_flags(overview: Overview) -> Flags:
    """A rare category earns volume, but nothing from a judge."""
    ledger = overview.ledger
    if not isinstance(utility := utility_of(ledger.terms), Prediction):
        return category_flags(overview)
    names = [profile.name for profile in ledger.profiles]
    return outcome_flags(Scores(utility, ledger.scale, names, ledger.grams()), ledger.scale)
