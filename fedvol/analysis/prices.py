"""Amounts of money, and a file of sellers' prices as spreadsheets save it."""

import csv
import io
import re
from decimal import Decimal
from pathlib import Path

from fedvol_core.errors import InputError, listed, quoted
from fedvol_core.results.payout import amount_of
from fedvol_io.files import read_small

MAX_PRICES_BYTES = 1 << 20

# Nothing that reads two ways: 1.200 and 1,200 are a thousand to some and one to others.
_AMOUNT = re.compile(r"([0-9]{1,13})(?:\.([0-9]{1,2}))?")
_SAVED = re.compile(r"([$£€¥₹]?)\s*([0-9][0-9.,\s]*?)\s*([$£€¥₹]?)")
# One or two digits after the last mark make it a decimal one, and so any other a separator.
_DECIMAL = re.compile(
    r"(?P<whole>[0-9]+|[0-9]{1,3}(?P<group>[.,\s])[0-9]{3}(?:(?P=group)[0-9]{3})*)"
    r"(?!(?P=group))[.,](?P<cents>[0-9]{1,2})"
)


def cents_of(amount: object, what: str) -> int:
    match = _AMOUNT.fullmatch(str(amount).strip())
    if not match:
        raise InputError(
            f"{what} is {quoted(amount)}. Write an amount such as 1200 or 1200.50: up to 13 digits "
            "and two decimals, with no sign, currency or separator of thousands."
        )
    return int(match[1]) * 100 + int((match[2] or "").ljust(2, "0"))


def read_prices(path: Path) -> dict[str, Decimal]:
    """Names and prices, under an optional heading. A name with an empty price is left out."""
    rows = _rows(path)
    if rows and len(rows[0][1]) == 2 and _is_heading(rows[0][1][1]):
        del rows[0]
    prices: dict[str, Decimal] = {}
    seen, currencies = set(), set()
    for line, row in rows:
        if len(row) != 2:
            raise InputError(
                f"Line {line} of {path} has {listed(row)}. Write a name and a price with one "
                "comma between them, such as audi,1200.50."
            )
        name, price = row
        if name in seen:
            raise InputError(f"Line {line} of {path} prices {quoted(name)} again. Keep one.")
        seen.add(name)
        if price:
            currency, plain = _plain(price)
            currencies |= {*currency}
            prices[name] = amount_of(cents_of(plain, f"The price on line {line} of {path}"))
    if len(currencies) > 1:
        raise InputError(f"{path} has prices in {listed(sorted(currencies))}. Use one currency.")
    if not prices:
        raise InputError(f"{path} has no prices. Write lines such as audi,1200.50.")
    return prices


def _is_heading(cell: str) -> bool:
    return cell.casefold().startswith("price") or (
        cell[:1].isalpha() and not re.search(r"\d", cell)
    )


def _plain(price: str) -> tuple[str, str]:
    """The currency's sign, and the amount as `cents_of` takes it if it can mean only one thing."""
    if not (saved := _SAVED.fullmatch(price)):
        return "", price
    before, figure, after = saved.groups()
    if parts := _DECIMAL.fullmatch(figure):
        figure = re.sub(r"\D", "", parts["whole"]) + "." + parts["cents"]
    return before + after, figure


def _rows(path: Path) -> list[tuple[int, list[str]]]:
    """The lines that hold anything, with their numbers and without empty cells past the second."""
    data = read_small(path, "a file of prices, with lines such as audi,1200.50", MAX_PRICES_BYTES)
    try:
        text = _decoded(data)
        if "\0" in text:
            raise csv.Error
        readings = [_split(text, delimiter) for delimiter in ";\t,"]
    except (UnicodeError, csv.Error):
        raise InputError(f"{path} is not CSV. Save the prices as CSV in UTF-8.") from None
    # The comma comes last, or audi;1200,50 would be a seller "audi;1200" at 50.
    return max(readings, key=lambda rows: sum(len(row) > 1 for _, row in rows))


def _decoded(data: bytes) -> str:
    if data.startswith((b"\xff\xfe", b"\xfe\xff")):
        return data.decode("utf-16")
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError:
        return data.decode("cp1252")  # a wrong guess misspells a name, which is then refused


def _split(text: str, delimiter: str) -> list[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    rows = [(reader.line_num, [cell.strip() for cell in row]) for row in reader]
    return [(line, row if any(row[2:]) else row[:2]) for line, row in rows if any(row)]
