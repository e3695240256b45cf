"""Tells labels from figures, without reading either."""

import re
from collections.abc import Sequence

from fedvol_client.reading.values.numbers import MISSING

# Loose on purpose: it tells data from labels, and reads nothing. Dates pass too.
_FIGURE = re.compile(r"[^\w]{0,3}\d[\d\s.,'’/:T+-]*(?:[eE][+-]?\d+)?[^\w]{0,3}Z?")
_TOTAL = re.compile(r"(?:(?:grand )?totals?|sum|summe|gesamt|totale?|totaal):?", re.IGNORECASE)


def is_total(row: Sequence[str]) -> bool:
    """Whether a row starts with a label such as Total, and has nothing else in it but figures."""
    cells = [cell.strip() for cell in row if cell.strip()]
    return bool(cells and _TOTAL.fullmatch(cells[0])) and not any(map(is_label, cells[1:]))


def is_figure(cell: str) -> bool:
    """Whether a cell looks like a number or a date."""
    return len(cell) < 64 and _FIGURE.fullmatch(cell.strip()) is not None


def is_label(cell: str) -> bool:
    """Whether a cell holds words, other than those for a gap."""
    return cell.strip().casefold() not in MISSING and not is_figure(cell)
