"""Where a table ends: above its footnotes, and above rows of statistics such as Mean and SD."""

import re
from collections.abc import Sequence

from fedvol_client.reading.formats.layout import Row, is_filler
from fedvol_client.reading.options import ReadOptions
from fedvol_client.reading.report import Account
from fedvol_client.reading.values.labels import is_figure, is_label, is_total

FEWEST_ABOVE = 3  # rows of data, without which nothing shows what a table's rows look like

_STATISTIC = re.compile(
    r"mean|average|avg|median|minimum|maximum|variance|st(?:d|andard)?\.? ?(?:dev(?:iation)?|error)"
    r"|mittelwert|durchschnitt|standardabweichung|moyenne|m[ée]diane?|[ée]cart[- ]type|promedio"
)
# Each of these is also a name or a place: Max, or South Dakota.
_SHORT_STATISTIC = re.compile(r"sd|std|sem?|min|max|n|count|range|iqr|q[13]|media|[0-9]{1,2}%")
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
    if end == len(live):
        return len(rows)
    facts = {"count": len(live) - end, "first": _first(rows[live[end]])}
    if options.rowwise:
        account.assume("assumed-no-bottom", **facts)
        return len(rows)
    account.assume("assumed-bottom", **facts)
    account.detected["skip_bottom"] = facts["count"]
    return live[end]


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
    labels = [_first(row).casefold().rstrip(":.") for row in rows]
    end = len(rows)
    # A label that also stands higher up is a category, as Average is among Good and Poor.
    while end and labels[end - 1] not in labels[: end - 1] and _is_statistic(rows[end - 1]):
        end -= 1
    run = labels[end:]
    plain = any(map(_STATISTIC.fullmatch, run))
    # Codes such as SD, SE and N may well end a list of places, so they need a partner.
    paired = {"min", "max"} <= set(run) or (len(run) > 1 and any(map(is_total, rows[end:])))
    return end if end >= FEWEST_ABOVE and (plain or paired) else len(rows)


def _is_statistic(row: Row) -> bool:
    label, *rest = (cell.strip() for cell in row if cell.strip())
    key = label.casefold().rstrip(":.")
    named = _STATISTIC.fullmatch(key) or _SHORT_STATISTIC.fullmatch(key)
    return is_total(row) or (bool(named) and bool(rest) and not any(map(is_label, rest)))
