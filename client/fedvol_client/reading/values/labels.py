"""Tells labels from figures, without reading either."""

import re
from collections.abc import Sequence

from fedvol_client.reading.values.numbers import FLAGS, MISSING

# Loose on purpose: it tells data from labels, and reads nothing. Dates pass too.
_FIGURE = re.compile(
    r"[^\w]{0,3}\d[\d\s.,'’/:T+-]*(?:[eE][+-]?\d+)?[^\w]{0,3}Z?" rf"|(?:-?[\d.,]+|:){FLAGS}"
)
_STATISTIC = re.compile(
    r"(?:grand )?totals?|sum|summe|gesamt|totale|totaal|"
    r"(?:overall |grand )?(?:mean|median)(?: \(.*\))?|average|avg|minimum|maximum|variance"
    r"|st(?:d|andard)?\.? ?(?:dev(?:iation)?|error)"
    r"|mittelwert|durchschnitt|standardabweichung|moyenne|m[ée]diane?|[ée]cart[- ]type|promedio"
)
# Each of these is also a name or a place: Max, or South Dakota.
_SHORT_STATISTIC = re.compile(
    r"sd|std|sem?|cv|min|max|(?:valid )?n|count|range|iqr|q[13]|media|95% ci"
)


def first_cell(row: Sequence[str]) -> str:
    """The first value of a row that is not empty, trimmed."""
    return row[0].strip() or next(cell.strip() for cell in row if cell.strip())


def statistic_of(row: Sequence[str]) -> str:
    """A label such as total, mean or sd, if the row has figures alone after it. Otherwise ""."""
    label = first_cell(row).casefold().rstrip(":.")
    if not (_STATISTIC.fullmatch(label) or _SHORT_STATISTIC.fullmatch(label)):
        return ""
    rest = [cell for cell in row if cell.strip()][1:]
    return label if rest and not any(map(is_label, rest)) else ""


def is_surely_statistic(label: str) -> bool:
    return _STATISTIC.fullmatch(label) is not None


def is_figure(cell: str) -> bool:
    """Whether a cell looks like a number or a date."""
    return len(cell) < 64 and _FIGURE.fullmatch(cell.strip()) is not None


def is_label(cell: str) -> bool:
    """Whether a cell holds words, other than those for a gap."""
    return cell.strip().casefold() not in MISSING and not is_figure(cell)
