"""Flags for rows that did not count as they were written, as each provider's client reports it."""

from fedvol_core.cells.ledger import HEAVY_LOSS
from fedvol_core.flags.overview import Findings, Overview
from fedvol_core.notes import Note


def loss_flags(overview: Overview) -> Findings:
    ledger = overview.ledger
    for provider, account in enumerate(ledger.accounts):
        if account.losses:
            facts = {"losses": list(account.losses), "fraction": HEAVY_LOSS}
            yield provider, Note("rows-lost", facts)
        if ledger.largest_holder_counts and not account.edition:
            yield provider, Note("merged-by-earlier-rules")
