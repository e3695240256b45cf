"""Split a budget by shares, to the cent."""

import math
from collections.abc import Sequence
from decimal import Decimal
from fractions import Fraction


def payouts(budget: Decimal, shares: Sequence[float]) -> list[Decimal]:
    """Amounts in proportion to `max(share, 0)` that sum to the budget exactly.

    Each gets its whole cents. The cents left over go to the largest remainders, and among equal
    remainders to the provider listed first.
    """
    weights = [Fraction(max(share, 0.0)) for share in shares]
    cents, whole = int(Fraction(budget) * 100), sum(weights)
    exact = [cents * weight / whole for weight in weights]
    paid = [math.floor(amount) for amount in exact]
    by_remainder = sorted(range(len(paid)), key=lambda index: paid[index] - exact[index])
    for index in by_remainder[: cents - sum(paid)]:
        paid[index] += 1
    return [amount_of(amount) for amount in paid]


def amount_of(cents: int) -> Decimal:
    """Built from text, because arithmetic would round to the caller's decimal precision."""
    return Decimal(f"{cents}e-2")
