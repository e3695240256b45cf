"""Tells labels from figures, without reading either."""

import re
from collections.abc import Sequence

from fedvol_client.reading.values.numbers import MISSING

# Loose on purpose: it tells data from labels, and reads nothing. Dates pass too.
_FIGURE = re.compile(r"[^\w]{0,3}\d[\d\s.,'’/:T+-]*(?:[eE][+-]?\d+)?[^\w]{0,3}Z?")
_TOTAL = re.compile(r"(?:(?:grand )?totals?|sum|summe|gesamt|totale?|totaal):?", re.IGNORECASE)
_STATISTIC = re.compile(
    r"(?:overall |grand )?(?:mean|median)(?: \(.*\))?|average|avg|minimum|maximum|variance"
    r"|st(?:d|andard)?\.? ?(?:dev(?:iation)?|error)"
    r"|mittelwert|durchschnitt|standardabweichung|moyenne|m[ée]diane?|[ée]cart[- ]type|promedio"
)
# Each of these is also a name or a place: Max, or South Dakota.
_SHORT_STATISTIC = re.compile(
    r"sd|std|sem?|cv|min|max|(?:valid )?n|count|range|iqr|q[13]|media|[0-9]{1,2}%(?: ci)?"
)


def is_statistic(row: Sequence[str]) -> bool:
    """Whether a row that is not empty has figures alone, after a label such as Mean or SD."""
    label, *rest = (cell for cell in row if cell.strip())
    named = _STATISTIC.fullmatch(_key(label)) or _SHORT_STATISTIC.fullmatch(_key(label))
    return is_total(row) or (bool(named) and bool(rest) and not any(map(is_label, rest)))


def are_statistics(run: Sequence[Sequence[str]]) -> bool:
    """Whether the labels of rows that each pass `is_statistic` together leave no doubt."""
    keys = {_key(next(cell for cell in row if cell.strip())) for row in run}
    # Codes such as SD, SE and N may well end a list of places, so they need a partner.
    paired = {"min", "max"} <= keys or (len(run) > 1 and any(map(is_total, run)))
    return paired or any(map(_STATISTIC.fullmatch, keys))


def _key(label: str) -> str:
    return label.strip().casefold().rstrip(":.")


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
