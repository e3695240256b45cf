"""Copies with gaps that leave so little to compare that honest rows agree too.

Such a copy always matches its original. An honest row with a gap sometimes matches no complete row,
and blanking the table's own complete rows in the same places shows how often. Without originals,
copies come in *halves*: each has a value that the other lacks, and they agree in all the rest.
"""

from functools import reduce

import numpy as np

from fedvol_client.summary.outofcore.workspace import Columns
from fedvol_client.summary.table import Table
from fedvol_core.arrays import Bools, Floats, Ints, strides
from fedvol_core.utilities.hashing import Words, row_hashes

MANY_GAPS = 0.28  # rows with gaps for each complete one: with fewer, only proof refuses a table
FEW_KINDS = 32  # of complete rows, as in five yes/no columns: no study of variety rests on those
MOST_ADDED = 0.2  # of the distinct rows, and up to twice that if the gaps seem honest
USUAL = 0.1  # of the commonest pattern of gaps. The fullest usual pattern counts as complete.
PATTERNS, BUCKETS = 16, 2_048  # the commonest patterns are compared, by hashes of what they share
FEW_VALUES = 16  # in the columns that two patterns share. So few add only noise.
SCATTERED = 0.4  # of the rows: gaps are the rule if no pattern has so many
MANY_REPEATS = 1.5  # times those of independent columns
ERRORS = 3.0  # standard errors taken off the halves
_BITS = 40  # of a value's hash, so that the sum over a row is exact in float64


def gapped_part(table: Table, rows: Floats, counts: Ints, rows_count: bool) -> float:
    """What part is such copies, judged from a fair sample of the distinct rows, with their counts.

    It is a part of all rows if `rows_count`, and otherwise of the distinct ones.
    """
    patterns, times = np.unique(has := ~np.isnan(rows), axis=0, return_counts=True)
    usual = patterns[times >= USUAL * times.max()]
    filled = usual[usual.sum(axis=1).argmax()]
    if (is_complete := has[:, filled].all(axis=1)).all():
        return 0.0
    gapped, copies = rows[~is_complete], counts[~is_complete]
    single = rows[is_complete & (counts == 1)]
    like = np.searchsorted(copies.cumsum(), np.linspace(1, copies.sum(), len(single)))
    blanked = np.where(np.isnan(gapped[like]) | ~filled, np.nan, single)
    probes = np.vstack([gapped, blanked, np.full(len(filled), np.nan)])
    jobs = ((part, probes, filled) for part in table.parts)
    matches = np.sum([found for _, found in table.workspace.run(_matches, jobs)], axis=0)

    sampled = len(rows) / table.distinct_rows
    complete, with_gaps = sampled * matches[-1], sampled * (table.rows - matches[-1])
    brings_more = has[~is_complete][:, ~filled].any(axis=1)  # a value that complete rows lack
    found = np.where(brings_more, 0, matches[: len(gapped)])
    is_matched = found > 0
    unmatched, alone = copies[~is_matched].sum(), (matches[len(gapped) : -1] == 1).sum()
    # Only what is sure counts. Honest gaps may gather among common rows, which always match. So
    # expect no more rows to match none than are seen to match just one.
    least = max(alone - 2 * np.sqrt(alone), 0) * with_gaps / complete
    expected = min(least, copies[found == 1].sum())
    sure = max(1 - (2 * unmatched + 5) / max(expected, 1), 0)
    if rows_count:
        return float(sure * with_gaps / (complete + with_gaps))
    # Where few rows stand alone, nothing is sure, but each gap makes a new cell of an old row.
    each = complete / (alone + 1)  # the honest rows that one unmatched row stands for
    honest = min((unmatched + np.sqrt(unmatched) + 1) * each, with_gaps)
    added = (is_matched.sum() - honest * (len(single) - alone) / complete) / len(rows)
    is_telling = with_gaps > MANY_GAPS * complete and is_complete.sum() > FEW_KINDS
    is_padded = is_telling and added > MOST_ADDED * (1 + honest / with_gaps)
    return float(added if is_padded else sure * is_matched.sum() / len(rows))


def halved_part(
    table: Table, rows: Floats, counts: Ints, rows_count: bool, chances: Floats
) -> float:
    """As `gapped_part`, for the pairs of halves beyond what chance gives.

    Take two patterns of gaps and the columns that both have. Independent rows agree there across
    the patterns no more often than within them, wherever the gaps fall (Cauchy-Schwarz).
    """
    patterns, times = np.unique(~np.isnan(rows), axis=0, return_counts=True)
    patterns = patterns[times > 1][np.argsort(-times[times > 1])[:PATTERNS]]
    has_more = (patterns[:, None] & ~patterns).any(axis=2)
    if not (crosses := np.triu(has_more & has_more.T)).any():
        return 0.0
    once = _repeats_seem_copied(table, rows, counts, chances)
    jobs = ((part, patterns, once) for part in table.parts)
    tallies = reduce(np.add, (found for _, found in table.workspace.run(_tallies, jobs)))
    values = np.count_nonzero(tallies + tallies.swapaxes(0, 1), axis=2)
    compared = crosses & (values > FEW_VALUES)
    these, those = tallies[compared], tallies.swapaxes(0, 1)[compared]
    m, n, both = these.sum(axis=1, keepdims=True), those.sum(axis=1, keepdims=True), these + those
    within = (these * (these - 1) * n / (m - 1) + those * (those - 1) * m / (n - 1)) / 2
    # Each value has an equal say, or the commonest would drown the rest.
    weights = (m + n) / values[compared, None] / np.maximum(both, 1)
    pairs = (weights * (these * those - within)).sum()
    error = np.sqrt((weights**2 * both * (both - 1) / 2).sum())  # 1 for each pair in a bucket
    whole = table.rows if rows_count else table.distinct_rows
    return float(max(min(pairs, whole) - ERRORS * error, 0) / whole)


def _repeats_seem_copied(table: Table, rows: Floats, counts: Ints, chances: Floats) -> bool:
    """Whether gaps are the rule, and rows repeat more than their columns make likely.

    Copies blanked at random often repeat, which hides that they pair up, so such repeats are taken
    once. Taken once, honest repeats would seem to pair up too.
    """
    which = np.unique(has := ~np.isnan(rows), axis=0, return_inverse=True)[1]
    alike = np.bincount(which, counts)[which] / counts.sum()  # the part with each row's pattern
    present = np.maximum(counts @ has, 1) / counts.sum()
    likely = np.minimum(chances / present, 1).prod(axis=1) * alike * table.rows
    repeats, by_chance = (counts / (likely + 1)) @ np.column_stack([counts - 1, likely])
    return bool(alike.max() < SCATTERED and repeats > MANY_REPEATS * by_chance)


def _tallies(part: Columns, patterns: Bools, once: bool) -> tuple[list[Columns], Floats]:
    """At [i, j], the rows of pattern i in buckets, by their values in the columns of pattern j."""
    tallies = np.zeros((len(patterns), len(patterns), BUCKETS))
    for some in strides(len(part[0]), max(patterns.shape)):
        has = ~np.isnan(rows := part[0][some])
        for own, pattern in zip(tallies, patterns, strict=True):
            fits = (has == pattern).all(axis=1)
            buckets = (_hashed(rows[fits]) @ (patterns & pattern).T).astype(np.int64) % BUCKETS
            counts = 1 if once else part[1][some][fits, None]
            np.add.at(own, (np.arange(len(patterns)), buckets), counts)
    return [], tallies


def _matches(part: Columns, probes: Floats, filled: Bools) -> tuple[list[Columns], Floats]:
    """For each probe, how many complete rows have all of its values."""
    has = ~np.isnan(probes)
    sums, found = (_hashed(probes) * has).sum(axis=1), np.zeros(len(probes))
    for some in strides(len(part[0]), max(probes.shape)):
        rows, counts = part[0][some], part[1][some]
        is_complete = ~np.isnan(rows[:, filled]).any(axis=1)
        found += counts[is_complete] @ (_hashed(rows[is_complete]) @ has.T == sums)
    return [], found


def _hashed(rows: Floats) -> Floats:
    """A whole number for each value, which depends on its column too."""
    bits: Words = np.add(rows.view(np.uint64), np.arange(rows.shape[1], dtype=np.uint64))
    hashes = row_hashes(bits.reshape(-1, 1)) >> np.uint64(64 - _BITS)
    return hashes.astype(np.float64).reshape(rows.shape)
