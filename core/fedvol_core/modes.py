"""The one place in the core that knows both wings."""

from functools import lru_cache

from fedvol_core.mode import Mode
from fedvol_core.private.mode import PrivateMode
from fedvol_core.retired import RetiredMode, is_retired
from fedvol_core.terms import Terms
from fedvol_core.trusted.mode import TrustedMode


@lru_cache(maxsize=64)
def mode_of(terms: Terms) -> Mode:
    """The mode that the terms choose."""
    if is_retired(terms):
        return RetiredMode(terms)
    return PrivateMode(terms) if terms.epsilon else TrustedMode(terms)
