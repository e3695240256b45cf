"""What a reader of the shares should know about each provider. A flag never changes a share.

docs/reference/codes.md lists the codes. A provider reads its own flags, so they hold its own
figures, names of peers, and only rough ratios to what is typical of the others.

A constant marked "tuned" was chosen on random splits of the three data sets of
`benchmarks.integrity`, to flag the cheats there and at most one honest provider in twenty. One that
is neither marked nor derived is a judgement of what is worth a reader's attention.
"""

from fedvol_core.games.prediction.outcomes import outcome_flags
from fedvol_core.limits import HEAVY_LOSS
from fedvol_core.notes import Note
from fedvol_core.trusted.flags.categories import category_flags
from fedvol_core.trusted.flags.crowding import crowding_flags
from fedvol_core.trusted.flags.moments import moment_flags
from fedvol_core.trusted.flags.overview import Overview
from fedvol_core.trusted.flags.pairs import pair_flags
from fedvol_core.trusted.flags.shape import shape_flags
from fedvol_core.trusted.ledger import Ledger
from fedvol_core.utilities import utility_of
from fedvol_core.utilities.prediction import Prediction, Scores


def flag_providers(ledger: Ledger) -> list[list[Note]]:
    """The flags of each of `ledger.profiles`."""
    flags: list[list[Note]] = [[] for _ in ledger.profiles]
    if len(flags) < 2:
        return flags
    for own, profile in zip(flags, ledger.profiles, strict=True):
        if profile.losses:
            own.append(Note("rows-lost", {"losses": [*profile.losses], "fraction": HEAVY_LOSS}))
    overview = Overview(ledger)
    found = [*crowding_flags(overview), *pair_flags(overview)]
    moments = [*moment_flags(overview)]
    # An odd shape or a rare category earns volume, but nothing from a judge.
    if isinstance(utility := utility_of(ledger.terms), Prediction):
        scores = Scores(utility, ledger.scale, ledger.names, ledger.grams())
        of_task = [*outcome_flags(scores, ledger.scale)]
    else:
        # A column that lies elsewhere, or is stretched, gives an odd shape too.
        explained = {provider for provider, _ in moments}
        of_task = [one for one in shape_flags(overview) if one[0] not in explained]
        of_task += category_flags(overview)
    for provider, flag in (*found, *moments, *of_task):
        flags[provider].append(flag)
    return flags
