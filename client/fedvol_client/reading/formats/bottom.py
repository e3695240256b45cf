"""Where a table ends: above its footnotes, and above rows of statistics such as Mean and SD."""

import re
from collections.abc import Sequence

from fedvol_client.reading.formats.layout import Row, is_filler
from fedvol_client.reading.options import ReadOptions
from fedvol_client.reading.report import Account
from fedvol_client.reading.values.labels import (
    are_statistics,
    is_figure,
    is_label,
    is_statistic,
    is_total,
)

FEWEST_ABOVE = 3  # rows of data, without which nothing shows what a table's rows look like

_MEANS = ("mean", "median", "mittelwert")  # unlike Average, no level of a rating
_FOOTNOTE = re.compile(
    r"[*†‡©]|(?:sources?|notes?|nb|quelle|anmerkung|fuente|legend|key) ?:", re.IGNORECASE
)


def find_end(rows: Sequence[Row], width: int, options: ReadOptions, account: Account) -> int:
    """How many of a table's last `rows`, empty ones included, come before what is not data.

    A total that stands alone is left, for its sums to be checked.
    """
    live = [index for index, row in enumerate(rows) if not is_filler(row)]
    if options.skip_bottom is not None:
        if skipped := live[max(0, len(live) - options.skip_bottom) :]:
            account.note("bottom-skipped", count=len(skipped))
        return skipped[0] if skipped else len(rows)
    end = _above_footnotes(rows, live, width)
    end = _above_statistics([rows[index] for index in live[:end]])
    if options.rowwise and end == len(live) and live and is_total(rows[live[-1]]):
        end -= 1
    if not options.rowwise:
        _doubt_means([rows[index] for index in live[:end]], len(live), account)
    if end == len(live):
        return len(rows)
    facts = {"count": len(live) - end, "first": _first(rows[live[end]])}
    if options.rowwise:
        account.assume("assumed-no-bottom", **facts)
        return len(rows)
    account.assume("assumed-bottom", **facts)
    account.detected["skip_bottom"] = facts["count"]
    return live[end]


def _doubt_means(kept: Sequence[Row], count: int, account: Account) -> None:
    """Name the last row of means among those `kept` of `count`, such as a group's."""
    for at in reversed(range(len(kept))):
        if (label := _first(kept[at])).casefold() in _MEANS and is_statistic(kept[at]):
            account.assume("assumed-no-bottom", count=count - at, first=label)
            return


def _first(row: Row) -> str:
    return next(cell.strip() for cell in row if cell.strip())


def _above_footnotes(rows: Sequence[Row], live: list[int], width: int) -> int:
    """How many of the rows `live` stand above a run of notes that ends the table."""
    if not live or not is_label(_first(rows[live[-1]])):
        return len(live)
    for start in range(1, len(live)):
        above = [rows[index] for index in live[max(0, start - 10) : start]]
        # An empty line sets notes apart, unless one follows every row.
        apart = live[start] > live[start - 1] + 1 and live[start - 1] == live[start - 2] + 1
        if _is_note(rows[live[start]], above, width, apart) and all(
            _is_note(rows[index], above, width, True) for index in live[start + 1 :]
        ):
            return start
    return len(live)


def _is_note(row: Row, above: Sequence[Row], width: int, apart: bool) -> bool:
    filled = [at for at, cell in enumerate(row) if cell.strip()]
    text = row[filled[0]].strip()
    marked = _FOOTNOTE.match(text) is not None
    if not (marked or apart or len(filled) == 1) or not is_label(text):
        return False
    if len(row) != width:
        return marked or apart or (" " in text and not text.startswith("#"))
    if any(map(is_figure, row)) or not any(is_figure(cell) for each in above for cell in each):
        return False
    over_figures = all(is_figure(each[filled[0]]) for each in above if len(each) == width)
    return marked or apart or (over_figures and width > 1 and " " in text)


def _above_statistics(rows: Sequence[Row]) -> int:
    """How many `rows` stand above a run of labelled statistics that ends the table."""
    labels = [_first(row).casefold() for row in rows]
    end = len(rows)
    # A label that also stands higher up is a category, as Average is among Good and Poor.
    while end and labels[end - 1] not in labels[: end - 1] and is_statistic(rows[end - 1]):
        end -= 1
    return end if end >= FEWEST_ABOVE and are_statistics(rows[end:]) else len(rows)
