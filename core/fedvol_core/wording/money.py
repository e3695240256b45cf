"""Amounts of money."""

from decimal import Decimal


def money(amount: Decimal | None, currency: str | None) -> str:
    """Such as "1,250.00 EUR". The currency is the terms', which may name none."""
    if amount is None:
        return ""
    return f"{amount:,} {currency}" if currency else f"{amount:,}"


def with_currency(heading: str, currency: str | None) -> str:
    """The heading of a column of amounts, such as "payout (EUR)"."""
    return f"{heading} ({currency})" if currency else heading
