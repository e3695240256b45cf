"""A study's release says what leaves a provider, and in which rounds."""

from functools import lru_cache

from fedvol_core.mode import Download, Mode, Round
from fedvol_core.private.accounting import Privacy
from fedvol_core.private.mode import PrivateMode
from fedvol_core.protocol.declaration import Item, Message
from fedvol_core.terms import Terms
from fedvol_core.trusted.mode import TrustedMode

__all__ = [
    "Download",
    "Item",
    "Message",
    "Mode",
    "Privacy",
    "PrivateMode",
    "Round",
    "TrustedMode",
    "mode_of",
]


@lru_cache(maxsize=64)
def mode_of(terms: Terms) -> Mode:
    """The release that the terms choose."""
    return PrivateMode(terms) if terms.epsilon else TrustedMode(terms)
