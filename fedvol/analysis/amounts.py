"""Amounts of money, as a user types them."""

import re

from fedvol_core.errors import InputError, quoted

# Nothing that reads two ways: 1.200 and 1,200 are a thousand to some and one to others.
_AMOUNT = re.compile(r"([0-9]{1,13})(?:\.([0-9]{1,2}))?")


def cents_of(amount: object, what: str) -> int:
    """An amount such as 1200.50 in whole cents. `what` names it in the error."""
    match = _AMOUNT.fullmatch(str(amount).strip())
    if not match:
        raise InputError(
            f"{what} is {quoted(amount)}. Write an amount such as 1200 or 1200.50: up to 13 digits "
            "and two decimals, with no sign, currency or separator of thousands."
        )
    return int(match[1]) * 100 + int((match[2] or "").ljust(2, "0"))
