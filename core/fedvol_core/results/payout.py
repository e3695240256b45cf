"""Amounts of money: a budget split by shares to the cent, and amounts as a user types them."""

import math
import re
from collections.abc import Sequence
from dataclasses import astuple
from decimal import Decimal
from fractions import Fraction

from fedvol_core.errors import InputError, quoted
from fedvol_core.results.result import Parts

# Nothing that reads two ways: 1.200 and 1,200 are a thousand to some and one to others.
_AMOUNT = re.compile(r"([0-9]{1,13})(?:\.([0-9]{1,2}))?")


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


def part_of(budget: Decimal, part: float) -> Decimal:
    """To the nearest cent."""
    return amount_of(round(Fraction(budget) * 100 * Fraction(part)))


def in_money(parts: Parts[float], payout: Decimal, budget: Decimal) -> Parts[Decimal]:
    """Amounts that sum to the payout. The largest takes up the odd cent."""
    cents = [round(Fraction(budget) * 100 * Fraction(part)) for part in astuple(parts)]
    cents[cents.index(max(cents))] += int(Fraction(payout) * 100) - sum(cents)
    return Parts(*map(amount_of, cents))


def amount_of(cents: int) -> Decimal:
    """Built from text, because arithmetic would round to the caller's decimal precision."""
    return Decimal(f"{cents}e-2")


def cents_of(amount: object, what: str) -> int:
    """An amount such as 1200.50 in whole cents. `what` names it in the error."""
    match = _AMOUNT.fullmatch(str(amount).strip())
    if not match:
        raise InputError(
            f"{what} is {quoted(amount)}. Write an amount such as 1200 or 1200.50: up to 13 digits "
            "and two decimals, with no sign, currency or separator of thousands."
        )
    return int(match[1]) * 100 + int((match[2] or "").ljust(2, "0"))
