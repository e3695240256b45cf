"""The figures that the page shows, cut down to what can be read."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from fedvol.analysis.analysed import AnalysedResult
from fedvol.analysis.sensitivity import ranges
from fedvol.render.explaining import profiles, reasons
from fedvol_client.row_counts import RowCounts
from fedvol_core.arrays import Bools, Floats, Ints, spans, totals
from fedvol_core.results.result import ProviderResult
from fedvol_core.trusted.census import kept_only
from fedvol_core.trusted.ledger import Overlap

FEW = 16  # up to this many providers are each named in every chart
MOST_COLUMNS = 10
MOST_PAIRS = 8
MOST_CURVE_POINTS = 200
EXPLAINED_AT_EACH_END = 2


@dataclass(frozen=True)
class ProviderFacts:
    """One provider. What this copy of the result cannot tell is None or empty."""

    result: ProviderResult
    of_rows: float
    error: float
    least: float  # under any variation
    most: float
    spread: Mapping[str, float]
    reasons: Sequence[str]
    counts: RowCounts | None

    @property
    def name(self) -> str:
        return self.result.name

    @property
    def widest_error(self) -> float:
        """For where one error stands alone beside the share."""
        return max(self.error, self.result.data_error or 0.0)

    @property
    def share(self) -> float:
        return self.result.share


@dataclass(frozen=True)
class Coalitions:
    """Values as fractions of everyone's. The first three follow the entries."""

    names: list[str]
    alone: list[float]
    lost: list[float]  # by all the others, without it
    sizes: list[int]
    best_first: list[float]
    worst_first: list[float]

    def needed(self, curve: Sequence[float], fraction: float) -> int:
        """How many providers it takes, among the sizes drawn, to reach `fraction`."""
        return next(n for n, value in zip(self.sizes, curve, strict=True) if value >= fraction)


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
    shared: float  # the fraction of all occupied cells that have several holders


def error_of(provider: ProviderResult) -> float:
    """Of a share, from sampling, merging and noise together."""
    return provider.sampling_error + provider.merge_error + provider.noise_error


def entries_of(result: AnalysedResult, counts: Mapping[str, RowCounts]) -> list[ProviderFacts]:
    """Largest share first."""
    known, extremes = profiles(result), ranges(result, result.sensitivity)
    entries = []
    for provider in sorted(result.providers, key=lambda provider: -provider.share):
        name = provider.name
        entries.append(
            ProviderFacts(
                result=provider,
                of_rows=provider.rows / result.rows,
                error=error_of(provider),
                least=extremes[name][0],
                most=extremes[name][1],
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
    if (
        len(entries) < 2
        or result.score == 0
        or not (result._has_ledger or result._coalition_values)
    ):
        return None
    game, count = result.game, len(entries)
    ranks = {entry.name: rank for rank, entry in enumerate(entries)}
    rank = np.array([ranks[name] for name in game.providers])
    sizes = np.unique(np.linspace(0, count, MOST_CURVE_POINTS + 1).round().astype(int))[:, None]
    each: Bools = rank == np.arange(count)[:, None]
    return Coalitions(
        names=[*ranks],
        alone=game(each).tolist(),
        lost=(1 - game(~each)).tolist(),
        sizes=sizes[:, 0].tolist(),
        best_first=game(rank < sizes).tolist(),
        worst_first=game(rank >= count - sizes).tolist(),
    )


def overlap_of(result: AnalysedResult) -> Overlaps | None:
    """Among all of a few providers, or else among those of the closest pairs."""
    providers = result.providers
    if not result._has_ledger or not any(provider.shared_cells for provider in providers):
        return None
    overlap, accounts = kept_only(result._ledger.overlap), result._ledger.accounts
    names, cells = [one.name for one in accounts], np.array([one.cells for one in accounts])
    pairs = _closest_pairs(overlap, cells)
    shown = [*range(len(names))]
    if len(names) > FEW:
        shown = [*dict.fromkeys(index for a, b, _ in pairs for index in (a, b))]
    fractions = np.array([_in_common(overlap, i, len(names))[shown] / cells[i] for i in shown])
    np.fill_diagonal(fractions, np.nan)
    labels = [names[index] for index in shown]
    return Overlaps(
        grid=Corner(labels, labels, fractions, len(names), len(names)),
        pairs=[(names[a], names[b], n, n / cells[a], n / cells[b]) for a, b, n in pairs],
        shared=float(overlap.set_cells[overlap.set_size > 1].sum() / overlap.set_cells.sum()),
    )


def _in_common(overlap: Overlap, provider: int, providers: int) -> Ints:
    """(M,) how many of the provider's cells each one occupies."""
    places = np.flatnonzero(overlap.set_holders == provider)
    sets = np.searchsorted(overlap.set_start, places, "right") - 1
    sizes = overlap.set_size[sets]
    holders = overlap.set_holders[spans(overlap.set_start[sets], sizes)]
    return totals(holders, np.repeat(overlap.set_cells[sets], sizes), providers)


def _closest_pairs(overlap: Overlap, cells: Ints) -> list[tuple[int, int, int]]:
    """Two providers and their cells in common, by the fraction that is of the smaller one's."""
    shared = overlap.shared_cells(len(cells)) / cells
    found: dict[tuple[int, int], int] = {}

    def closeness(pair: tuple[int, int]) -> float:
        return float(found[pair] / cells[[*pair]].min())

    best: list[tuple[int, int]] = []
    for one in np.argsort(-shared, kind="stable").tolist():
        # No partner has more of a provider's cells than all the others together.
        if shared[one] <= (closeness(best[-1]) if len(best) == MOST_PAIRS else 0):
            break
        common = _in_common(overlap, one, len(cells))
        common[one] = 0
        for other in np.argsort(-common, kind="stable")[:MOST_PAIRS].tolist():
            if common[other]:
                found[min(one, other), max(one, other)] = int(common[other])
        best = sorted(found, key=closeness, reverse=True)[:MOST_PAIRS]
        found = {pair: found[pair] for pair in best}
    return [(*pair, found[pair]) for pair in best]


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
