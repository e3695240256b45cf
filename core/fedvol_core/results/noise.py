"""What a result says about the noise of a private study."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fedvol_core.notes import Note
from fedvol_core.results.result import ProviderResult
from fedvol_core.terms import Terms

# A noise error over this part of the average share is too wide to pay by. It is a judgement.
PAYABLE = 0.1


def privacy_entry(terms: Terms) -> dict[str, Any] | None:
    """A result's `privacy`."""
    guarantee = {"epsilon": terms.epsilon, "delta": terms.delta, "unit": terms.unit}
    return guarantee if terms.epsilon else None


def is_payable(error: float, providers: int) -> bool:
    """Whether a noise error is narrow enough to pay so many providers by."""
    return error <= PAYABLE / providers


def noise_warnings(epsilon: float, entries: Sequence[ProviderResult]) -> list[Note]:
    """That the shares are noisy, and whether they are too noisy to pay by."""
    shares, errors = np.array([(entry.share, entry.noise_error) for entry in entries]).T
    warnings = [Note("noisy-result", {"epsilon": epsilon})]
    if not is_payable(float(errors.max()), len(shares)):
        # Choosing needs only that the shares differ by more than a typical one's error.
        apart = bool(shares.std() > np.sqrt(np.mean(errors**2)))
        facts = {"error": float(errors.max()), "part": PAYABLE, "fit_for_choosing": apart}
        warnings.append(Note("too-noisy-to-pay", facts))
    return warnings
