"""The figures that the page shows, cut down to what can be read."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from fedvol.analysis.analysed import AnalysedResult
from fedvol.analysis.sensitivity import Comparison
from fedvol.render.explaining import RowSummary, reasons
from fedvol.render.paying import conclusion
from fedvol_client.row_counts import RowCounts
from fedvol_core.arrays import Floats
from fedvol_core.results.result import ProviderResult

FEW = 16  # up to this many providers are each named in every chart
MOST_COLUMNS = 10
MOST_PAIRS = 8
EXPLAINED_AT_EACH_END = 2


@dataclass(frozen=True)
class ProviderFacts:
    """One provider. What this copy of the result cannot tell is None or empty."""

    result: ProviderResult
    of_rows: float
    conclusion: Sequence[str]
    least: float  # under any variation
    most: float
    spread: Mapping[str, float]
    reasons: Sequence[str]
    counts: RowCounts | None

    @property
    def name(self) -> str:
        return self.result.name

    @property
    def share(self) -> float:
        return self.result.share


@dataclass(frozen=True)
class Coalitions:
    """Values as fractions of everyone's, in the order of the entries."""

    names: list[str]
    alone: list[float]
    lost: list[float]  # by all the others, without it


@dataclass(frozen=True)
class Corner:
    """A corner of a table of figures: those rows and columns that have most to show."""

    rows: list[str]
    columns: list[str]
    values: Floats
    all_rows: int
    all_columns: int


@dataclass(frozen=True)
class Overlaps:
    grid: Corner  # the fraction of the row's cells that the column occupies too
    pairs: list[tuple[str, str, int, float, float]]  # cells in common, and as a fraction of each
    shared: float  # the fraction of the providers' cells that another occupies too


def entries_of(
    result: AnalysedResult, counts: Mapping[str, RowCounts], known: Mapping[str, RowSummary]
) -> list[ProviderFacts]:
    """Largest share first."""
    extremes = Comparison.of(result, result.sensitivity, in_money=False).extremes
    entries = []
    for provider in sorted(result.providers, key=lambda provider: -provider.share):
        name = provider.name
        entries.append(
            ProviderFacts(
                result=provider,
                of_rows=provider.rows / result.rows,
                conclusion=conclusion(result, provider),
                least=extremes(name)[0],
                most=extremes(name)[1],
                spread=known[name].spread if name in known else {},
                reasons=reasons(result, provider, known),
                counts=counts.get(name),
            )
        )
    return entries


def worth_explaining(entries: Sequence[ProviderFacts]) -> list[ProviderFacts]:
    """All of a few. Of many, the first, the last and those furthest from their share of rows."""
    if len(entries) <= FEW:
        return [*entries]
    gaps = np.argsort([entry.share - entry.of_rows for entry in entries]).tolist()
    ends = {0, len(entries) - 1, *gaps[:EXPLAINED_AT_EACH_END], *gaps[-EXPLAINED_AT_EACH_END:]}
    return [entries[index] for index in sorted(ends)]


def flags_of(entries: Sequence[ProviderFacts]) -> dict[str, list[tuple[str, str]]]:
    """By code, each flagged provider's name and message."""
    flags: dict[str, list[tuple[str, str]]] = {}
    for entry in entries:
        for flag in entry.result.flags:
            flags.setdefault(flag.code, []).append((entry.name, flag.message))
    return flags


def coalitions_of(result: AnalysedResult, entries: Sequence[ProviderFacts]) -> Coalitions | None:
    if len(entries) < 2 or result.score == 0 or not (result._has_pool or result._coalition_values):
        return None
    game, names = result.game, [entry.name for entry in entries]
    each = np.array(names, dtype=object)[:, None] == np.array(game.providers, dtype=object)
    return Coalitions(names, game(each).tolist(), (1 - game(~each)).tolist())


def overlap_of(result: AnalysedResult) -> Overlaps | None:
    """Among all of a few providers, or else among those of the closest pairs."""
    providers = result.providers
    if not result._has_pool or not any(provider.shared_cells for provider in providers):
        return None
    pool = result._pool
    names, cells = pool.names, np.array([profile.cells for profile in pool.profiles])
    common = pool.common_cells()
    first, second = np.nonzero(np.triu(common))
    closeness = common[first, second] / np.minimum(cells[first], cells[second])
    closest = np.argsort(-closeness, kind="stable")[:MOST_PAIRS]
    pairs = [
        (a, b, int(common[a, b])) for a, b in np.column_stack([first, second])[closest].tolist()
    ]
    shown = [*range(len(names))]
    if len(names) > FEW:
        shown = [*dict.fromkeys(index for a, b, _ in pairs for index in (a, b))]
    fractions = common[np.ix_(shown, shown)] / cells[shown, None]
    np.fill_diagonal(fractions, np.nan)
    labels = [names[index] for index in shown]
    return Overlaps(
        grid=Corner(labels, labels, fractions, len(names), len(names)),
        pairs=[(names[a], names[b], n, n / cells[a], n / cells[b]) for a, b, n in pairs],
        shared=float(pool.shared_cells().sum() / cells.sum()),
    )


def helping_of(entries: Sequence[ProviderFacts]) -> Corner | None:
    """The part of each column's pot that goes to each row, where the peers judge."""
    if len(entries) < 2 or not entries[0].result.helps:
        return None
    names = [entry.name for entry in entries[:FEW]]
    parts = [[(e.result.helps or {}).get(name, np.nan) for name in names] for e in entries[:FEW]]
    return Corner(names, names, np.array(parts), len(entries), len(entries))


def spread_of(entries: Sequence[ProviderFacts]) -> Corner | None:
    """The providers and columns whose spread is furthest from the pool's."""
    known = [entry for entry in entries if entry.spread]
    if not known:
        return None
    columns = [*known[0].spread]
    values = np.array([[*entry.spread.values()] for entry in known])
    odd = np.abs(np.log(np.maximum(values, 0.1)))
    across = np.sort(np.argsort(-odd.max(axis=0), kind="stable")[:MOST_COLUMNS])
    down = np.sort(np.argsort(-odd.max(axis=1), kind="stable")[:FEW])
    return Corner(
        [known[index].name for index in down],
        [columns[index] for index in across],
        values[np.ix_(down, across)],
        len(known),
        len(columns),
    )
