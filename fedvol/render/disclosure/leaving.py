"""What leaves a provider, in words. It follows the mode's declaration, item by item."""

from collections.abc import Callable

from fedvol_core.modes import mode_of
from fedvol_core.protocol.declaration import Item, Message
from fedvol_core.terms import Terms
from fedvol_core.trusted.disclosure import FEW
from fedvol_core.trusted.mode import TrustedMode
from fedvol_core.trusted.resale import SAMPLE_CELLS
from fedvol_core.wording.utilities import describe_utility

_YES_OR_NO = ("losses",)  # items whose figures are not numbers


def what_leaves(terms: Terms) -> list[tuple[str, str]]:
    """A label and a few sentences for each message, in the order in which they are sent."""
    return [
        (kind.capitalize(), " ".join(filter(None, (ITEMS[i.code](terms) for i in message.items))))
        for kind, message in mode_of(terms).messages.items()
    ]


def amounts(terms: Terms, cells: int) -> list[str]:
    """How much each message says of a table that occupies about so many cells."""
    return [_amount(message, terms, cells) for message in mode_of(terms).messages.values()]


def _amount(message: Message, terms: Terms, cells: int) -> str:
    items: list[Item] = [item for item in message.items if item.reveals != "nothing"]
    answers = sum(item.numbers for item in items if item.code in _YES_OR_NO)
    items, phrases = [item for item in items if item.code not in _YES_OR_NO], []
    for per in dict.fromkeys(item.per for item in items):
        phrase = f"{sum(item.numbers for item in items if item.per == per):,} numbers"
        if per == "cell":
            phrase += f" for each of about {cells:,} cells"
        elif per == "block":
            most = min(max(1, cells // terms.min_group), TrustedMode(terms).most_blocks)
            phrase += f" for each of 1 to {most:,} blocks" if most > 1 else ""
        phrases.append(phrase)
    if answers:
        phrases.append(f"{answers} yes-or-no answers")
    return ", and ".join(phrases) or "nothing of the table"


def _grams(terms: Terms) -> str:
    rules = (
        f"Each sums at least {terms.min_group:,} cells, and is tested for a category, or an "
        f"exception to a linear pattern among the columns, in just 1 to {FEW} rows."
        if terms.min_group > 1
        else "THE DISCLOSURE RULES ARE OFF (min_group = 1): a matrix may spell out a single row."
    )
    more = describe_utility(terms).discloses
    return f"Gram matrices: sums of products of your cells' means. {rules} {more}".rstrip()


def _fixed(text: str) -> Callable[[Terms], str]:
    return lambda terms: text


# Every item that a mode declares must be here. One that says nothing of the table may be empty.
ITEMS: dict[str, Callable[[Terms], str]] = {
    "identity": _fixed("Your name in the study, and public keys."),
    "binding": _fixed(""),
    "noisy-sums": lambda terms: (
        "Totals over your whole table, such as counts and sums of products of columns, each with "
        f"random noise added. {describe_utility(terms).discloses}"
    ).rstrip(),
    "moments": _fixed("For each column, an exact count, mean and sum of squares."),
    "losses": _fixed(
        "Whether a tenth or more of your rows were dropped, were withheld, or were clipped to a "
        "bound: a yes or a no for each."
    ),
    "sealed-secret": _fixed(
        "Perhaps a random secret, sealed to the other providers. Nothing of your table."
    ),
    "cell-tokens": _fixed(
        "For each cell of the grid that your rows occupy, a keyed token and a keyed tag, but not "
        "where the cell is."
    ),
    "cell-counts": _fixed("How many rows each cell holds."),
    "cell-totals": _fixed("How many rows and cells you have, also on coarser grids."),
    "emptied-cells": _fixed("Which of those cells lost all their rows to merging, and how many."),
    "cell-sample": _fixed(
        f"Keyed tokens of up to {SAMPLE_CELLS:,} cells of a coarser grid, and whether each holds "
        "one row, two or more. They show whether another provider holds nearly the same rows."
    ),
    "cell-digest": _fixed("A digest of that list."),
    "placement": _fixed("Which of the coordinator's planned blocks you have joined into one."),
    "shape": lambda terms: (
        "One Gram matrix of all your cells, with the longest shortened. It shows how your columns "
        "vary together."
    ),
    "grams": _grams,
}
