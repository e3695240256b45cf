"""A provider's own stray values, found before they inflate its share and get it flagged.

A skewed column has values many deviations out that are no mistake. So a value is a stray only if
a gap parts it from the rest that is wider than their whole range, and wider than the spacing of
that tail would lead one to expect.
"""

from collections.abc import Sequence

import numpy as np

from fedvol_core.arrays import Floats
from fedvol_core.notes import Note
from fedvol_core.terms.columns import Column, as_written

FEWEST_VALUES = 20
MOST_STRAYS = 0.05  # of a column's values, at each end; more are a population of their own
TAIL = 30  # values whose spacing tells how heavy a tail is
SURPRISE = 6.0  # a power-law tail has such a gap with probability about exp(-6)
# To have a tail, a column needs this part of its values off the median, and so many distinct.
VARIED, FEWEST_DISTINCT = 0.1, 3
MOST_NOTES = 8


def own_outliers(
    rows: Floats, features: Sequence[str], columns: Sequence[Column] = ()
) -> list[Note]:
    """Notes on the features of unscaled (n, d) rows that have strays. NaN is missing.

    With `columns`, dates and logarithms are quoted as the file has them.
    """
    by_name = {column.name: column for column in columns}
    notes: list[Note] = []
    more = []
    for column, name in zip(rows.T, features, strict=True):
        values = np.sort(column[np.isfinite(column)])
        if len(values) < FEWEST_VALUES:
            continue
        start, end = _strays(-values[::-1]), len(values) - _strays(values)
        if end - start == len(values):
            continue
        if len(notes) < MOST_NOTES:
            strays = np.concatenate((values[:start], values[end:]))
            notes.append(_note(name, strays, values[start:end], by_name.get(name) or Column(name)))
        else:
            more.append(name)
    if more:
        notes[-1] = Note("stray-values", {**notes[-1].facts, "more_columns": more})
    return notes


def _strays(ascending: Floats) -> int:
    """How many values at the upper end are strays."""
    most = int(MOST_STRAYS * len(ascending))
    falling = ascending[::-1]
    # The range is taken from within the other end, whose own strays would hide these.
    floor, middle = ascending[most], ascending[len(ascending) // 2]
    gaps = falling[:most] - falling[1 : most + 1]
    for count in (np.flatnonzero(gaps > falling[1 : most + 1] - floor)[::-1] + 1).tolist():
        rest = falling[count:]
        # Any gap looks wide beside an indicator or a column that is nearly all one value.
        varied = np.count_nonzero(rest != middle) / len(rest)
        if varied < VARIED or len(np.unique(rest)) < FEWEST_DISTINCT:
            continue
        tail = rest[: min(TAIL, len(rest) // 4) + 1] - floor
        logs = np.log(tail[tail > 0])
        # Hill's estimate. In a power-law tail, each log gap times its rank has this mean.
        heaviness = (logs[:-1] - logs[-1]).mean() if len(logs) > 1 else 0.0
        if count * (np.log(falling[count - 1] - floor) - logs[0]) > SURPRISE * heaviness:
            return int(count)
    return 0


def _note(name: str, strays: Floats, rest: Floats, column: Column) -> Note:
    farthest = strays[np.abs(strays - rest[len(rest) // 2]).argmax()]
    values = np.array([farthest, rest[0], rest[-1]])
    values = np.exp(values) if column.transform == "log" else values
    worst, low, high = (as_written(value, column.kind) for value in values.tolist())
    facts = {"column": name, "count": len(strays), "farthest": worst, "low": low, "high": high}
    return Note("stray-values", facts)
