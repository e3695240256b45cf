"""The figures that the page shows, cut down to what can be read."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from fedvol.analysis.analysed import AnalysedResult
from fedvol.render.explaining import RowSummary
from fedvol_core.arrays import Floats
from fedvol_core.results.result import ProviderResult

FEW = 16  # up to this many providers are each named in every section
MOST_COLUMNS = 10
MOST_PAIRS = 8
NOTABLE_AT_EACH_END = 2


@dataclass(frozen=True)
class Corner:
    """Those rows and columns of a table of figures that have most to show."""

    rows: list[str]
    columns: list[str]
    values: Floats
    shades: Floats  # from -1 to 1, where 0 is no colour
    is_whole: bool


def bar(start: float, end: float, scale: Sequence[float]) -> str:
    """The style of a bar, on an axis that holds 0 and all of `scale`."""
    low, high = min(0, *scale), max(0, *scale)
    span = (high - low) or 1
    return f"left: {(min(start, end) - low) / span:.1%}; width: {abs(end - start) / span:.1%}"


def extent(result: AnalysedResult, entries: Sequence[ProviderResult]) -> list[float]:
    """All that the bars of these providers' shares must reach."""
    ends = ((e.share - e.error, e.share + e.error, e.rows / result.rows) for e in entries)
    return [end for own in ends for end in own]


def notable(result: AnalysedResult, entries: list[ProviderResult]) -> list[ProviderResult]:
    """All of a few. Of many, the first, the last and those furthest from their share of rows."""
    if len(entries) <= FEW:
        return entries
    gaps = np.argsort([entry.share - entry.rows / result.rows for entry in entries]).tolist()
    ends = {0, len(entries) - 1, *gaps[:NOTABLE_AT_EACH_END], *gaps[-NOTABLE_AT_EACH_END:]}
    return [entries[index] for index in sorted(ends)]


def flags_of(entries: Sequence[ProviderResult]) -> dict[str, list[tuple[str, str]]]:
    """By code, each flagged provider's name and message."""
    flags: dict[str, list[tuple[str, str]]] = {}
    for entry in entries:
        for flag in entry.flags:
            flags.setdefault(flag.code, []).append((entry.name, flag.message))
    return flags


def alone_and_missed(result: AnalysedResult) -> dict[str, tuple[float, float]]:
    """Each one's worth alone and what the rest lose without it, if this copy can tell."""
    if result.score is not None:
        return {p.name: (p.score_alone or 0, p.score_added or 0) for p in result.providers}
    if not (result._has_pool or result._listing):
        return {}
    game = result.game
    each = np.eye(len(game.providers), dtype=bool)
    figures = zip(game(each).tolist(), (1 - game(~each)).tolist(), strict=True)
    return dict(zip(game.providers, figures, strict=True))


def closest_pairs(result: AnalysedResult) -> list[tuple[str, str, int, float, float]]:
    """Two names, their cells in common, and those as a fraction of each one's."""
    if not result._has_pool or not any(entry.shared_cells for entry in result.providers):
        return []
    pool = result._pool
    names, cells = pool.names, [profile.cells for profile in pool.profiles]
    common = np.triu(pool.common_cells())
    closeness = common / np.maximum(np.minimum.outer(cells, cells), 1)
    closest = np.argsort(-closeness, axis=None, kind="stable")[:MOST_PAIRS]
    return [
        (names[a], names[b], count, count / cells[a], count / cells[b])
        for a, b in zip(*np.unravel_index(closest, common.shape), strict=True)
        if (count := int(common[a, b]))
    ]


def helping_of(entries: Sequence[ProviderResult]) -> Corner | None:
    """The part of each column's say that goes to each row, where the peers judge."""
    if len(entries) < 2 or not entries[0].helps:
        return None
    names = [entry.name for entry in entries[:FEW]]
    parts = np.array([[(e.helps or {}).get(name, 0) for name in names] for e in entries[:FEW]])
    return Corner(names, names, parts, parts / (parts.max() or 1), len(entries) <= FEW)


def spread_of(entries: Sequence[ProviderResult], known: Mapping[str, RowSummary]) -> Corner | None:
    """The providers and columns whose spread is furthest from the pool's."""
    names = [entry.name for entry in entries if entry.name in known]
    if not (columns := names and [*known[names[0]].spread]):
        return None
    values = np.array([[*known[name].spread.values()] for name in names])
    doublings = np.log2(np.maximum(values, 0.1))
    across = np.sort(np.argsort(-abs(doublings).max(axis=0), kind="stable")[:MOST_COLUMNS])
    down = np.sort(np.argsort(-abs(doublings).max(axis=1), kind="stable")[:FEW])
    return Corner(
        [names[index] for index in down],
        [columns[index] for index in across],
        values[np.ix_(down, across)],
        doublings[np.ix_(down, across)].clip(-1, 1),
        len(down) * len(across) == values.size,
    )
