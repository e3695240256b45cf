"""A study's release says what leaves a provider, and in which rounds."""

from functools import lru_cache

from fedvol_core.releases.accounting import Privacy
from fedvol_core.releases.aggregate import AggregateRelease
from fedvol_core.releases.declaration import Item, Message
from fedvol_core.releases.private.release import PrivateRelease
from fedvol_core.releases.release import Download, Release, Round
from fedvol_core.terms import Terms

__all__ = [
    "AggregateRelease",
    "Download",
    "Item",
    "Message",
    "Privacy",
    "PrivateRelease",
    "Release",
    "Round",
    "release_of",
]


@lru_cache(maxsize=64)
def release_of(terms: Terms) -> Release:
    """The release that the terms choose."""
    return PrivateRelease(terms) if terms.epsilon else AggregateRelease(terms)
