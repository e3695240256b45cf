"""What a reader of the shares should know about each provider. A flag never changes a share.

docs/explanation/integrity.md lists the codes.
A provider reads its own flags, so they hold its own figures,
names of peers, and only rough ratios to what is typical of the others.
"""

from itertools import chain

import numpy as np

from fedvol_core.arrays import Floats
from fedvol_core.cells.ledger import Ledger
from fedvol_core.flags.categories import category_flags
from fedvol_core.flags.crowding import crowding_flags
from fedvol_core.flags.moments import moment_flags
from fedvol_core.flags.pairs import pair_flags
from fedvol_core.flags.payment import payment_warnings
from fedvol_core.flags.shape import shape_flags
from fedvol_core.flags.splitting import splitting_note
from fedvol_core.flags.survey import Survey
from fedvol_core.flags.two import condensed
from fedvol_core.results.result import Flag

__all__ = ["flag_providers", "payment_warnings", "splitting_note"]


def flag_providers(ledger: Ledger, shares: Floats) -> list[list[Flag]]:
    """The flags of each of `ledger.accounts`, given their (M,) shares."""
    flags: list[list[Flag]] = [[] for _ in ledger.accounts]
    if len(flags) < 2:
        return flags
    survey = Survey(ledger)
    moments = list(moment_flags(survey))
    # A table that lies elsewhere has odd products about the pooled mean whatever its shape.
    displaced = np.zeros(len(flags), dtype=bool)
    displaced[[provider for provider, flag in moments if flag.code != "unusual-spread"]] = True
    for provider, flag in chain(
        crowding_flags(survey),
        pair_flags(survey),
        moments,
        shape_flags(survey, shares, displaced),
        category_flags(survey),
    ):
        flags[provider].append(flag)
    if len(flags) == 2:
        peers = ledger.accounts[::-1]
        return [condensed(own, peer.name) for own, peer in zip(flags, peers, strict=True)]
    return flags
