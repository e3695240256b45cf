"""A file of sellers' prices, as spreadsheets save it."""

import io
import re
from decimal import Decimal
from pathlib import Path

from fedvol_client.reading import ReadOptions
from fedvol_client.reading.formats.delimited import open_delimited
from fedvol_client.reading.formats.textfile import TextFile
from fedvol_client.reading.matching import Wanted
from fedvol_core.errors import InputError, listed, quoted
from fedvol_core.results.payout import amount_of, cents_of
from fedvol_io.files import read_small

MAX_PRICES_BYTES = 1 << 20

# The codes that each sign can stand for. Many currencies besides dollars are written with $.
_CURRENCIES = {
    "$": "(?!EUR|GBP|JPY|CNY|INR|CHF)...",
    "£": "..P",
    "€": "EUR",
    "¥": "JPY|CNY",
    "₹": "INR",
}
_SAVED = re.compile(r"([$£€¥₹]?)\s*([0-9][0-9.,\s]*?)\s*([$£€¥₹]?)")
# One or two digits after the last mark make it a decimal one, and so any other a separator.
_DECIMAL = re.compile(
    r"(?P<whole>[0-9]+|[0-9]{1,3}(?P<group>[.,\s])[0-9]{3}(?:(?P=group)[0-9]{3})*)"
    r"(?!(?P=group))[.,](?P<cents>[0-9]{1,2})"
)


def read_prices(
    path: Path, currency: str | None = None, encoding: str | None = None
) -> dict[str, Decimal]:
    """Names and prices, under an optional heading. A name with an empty price is left out.

    `currency` is the study's, if it names one. Prices with the sign of another are refused.
    """
    rows = _rows(path, encoding)
    if rows and _is_heading(rows[0][2]):
        del rows[0]
    prices: dict[str, Decimal] = {}
    seen, currencies = set(), set()
    for line, name, price in rows:
        if name in seen:
            raise InputError(f"Line {line} of {path} prices {quoted(name)} again. Keep one.")
        seen.add(name)
        if price:
            signs, plain = _plain(price)
            currencies |= {*signs}
            prices[name] = amount_of(cents_of(plain, f"The price on line {line} of {path}"))
    if len(currencies) > 1:
        raise InputError(f"{path} has prices in {listed(sorted(currencies))}. Use one currency.")
    for sign in currencies:
        if currency and not re.fullmatch(_CURRENCIES[sign], currency):
            raise InputError(
                f"{path} has prices in {sign}, but the study is in {currency}. Convert them."
            )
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


def _rows(path: Path, encoding: str | None) -> list[tuple[int, str, str]]:
    """Each row's line number, name and price."""
    data = read_small(path, "a file of prices, with lines such as audi,1200.50", MAX_PRICES_BYTES)
    options = ReadOptions(skip_bottom=0, encoding=encoding)
    file = TextFile(lambda: io.BytesIO(data), len(data), str(path), options)
    table = open_delimited(file, Wanted(options, names=["name", "price"]))
    if len(table.names) < 2:
        raise InputError(f"{path} has one column. Write lines such as audi,1200.50.")
    return [
        (int(line), (name or "").strip(), (price or "").strip())
        for chunk in table.chunks([0, 1], len(data))
        for line, name, price in zip(chunk.places, *chunk.columns, strict=True)
    ]
