"""Flags for rows that did not count as they were written, as each provider's client reports it."""

from fedvol_core.notes import Note
from fedvol_core.trusted.flags.overview import Findings, Overview
from fedvol_core.trusted.ledger import HEAVY_LOSS


def loss_flags(overview: Overview) -> Findings:
    ledger = overview.ledger
    for provider, account in enumerate(ledger.accounts):
        if account.losses:
            facts = {"losses": list(account.losses), "fraction": HEAVY_LOSS}
            yield provider, Note("rows-lost", facts)
