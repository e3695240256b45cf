"""Copies with gaps that leave so little to compare that honest rows agree too.

Such a copy always matches its original. An honest row with a gap sometimes matches no complete row,
and blanking the table's own complete rows in the same places shows how often. Without originals,
copies come in *halves*: each has a value that the other lacks, and they agree in all the rest.
"""

import math

import numpy as np

from fedvol_client.summary.outofcore.workspace import Columns
from fedvol_client.summary.table import Table
from fedvol_core.arrays import Bools, Floats, Ints, strides
from fedvol_core.utilities.hashing import Words, row_hashes

MANY_GAPS = 0.28  # rows with gaps for each complete one: with fewer, only proof refuses a table
FEW_KINDS = 32  # of complete rows, as in five yes/no columns: no study of variety rests on those
MOST_ADDED = 0.2  # of the distinct rows, and up to twice that if the gaps seem honest
USUAL = 0.1  # of the commonest pattern of gaps. The fullest usual pattern counts as complete.
MOST_HALVES, FEW_HALVES = 0.15, 25  # pairs that honest gaps can make: of the rows, and in number
# A site that changed its instruments has a few patterns of gaps, whose rows pair up by chance. If
# so many patterns hold such a part of the rows, only pairs that take in nearly every row count.
FEW_PATTERNS, IN_FEW_PATTERNS, ALL_HALVES = 4, 0.8, 0.48
MOSTLY_GAPS = 0.6  # of the distinct rows: with fewer, halves are not looked for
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
    gapped, copies = np.where(filled, rows, np.nan)[~is_complete], counts[~is_complete]
    single = rows[is_complete & (counts == 1)]
    like = np.searchsorted(copies.cumsum(), np.linspace(1, copies.sum(), len(single)))
    blanked = np.where(np.isnan(gapped[like]), np.nan, single)
    probes = np.vstack([gapped, blanked, np.full(len(filled), np.nan)])
    jobs = ((part, probes, filled) for part in table.parts)
    matches = np.sum([found for _, found in table.workspace.run(_matches, jobs)], axis=0)

    sampled = len(rows) / table.distinct_rows
    complete, with_gaps = sampled * matches[-1], sampled * (table.rows - matches[-1])
    is_compared = (2 * has[:, filled].sum(axis=1) > has.sum(axis=1))[~is_complete]
    is_matched = is_compared & (matches[: len(gapped)] > 0)
    unmatched, alone = copies[~is_matched].sum(), (matches[len(gapped) : -1] == 1).sum()
    # Only what is sure counts. Honest gaps may gather among common rows, and match more often.
    most, least = 2 * unmatched + 5, max(alone - 2 * np.sqrt(alone), 1e-9)
    sure = max(1 - most * complete / least / with_gaps, 0)
    if rows_count:
        return float(sure * with_gaps / (complete + with_gaps))
    # Where few rows stand alone, nothing is sure, but each gap makes a new cell of an old row.
    each = complete / (alone + 1)  # the honest rows that one unmatched row stands for
    honest = min((unmatched + np.sqrt(unmatched) + 1) * each, with_gaps)
    added = (is_matched.sum() - honest * (len(single) - alone) / complete) / len(rows)
    is_telling = with_gaps > MANY_GAPS * complete and is_complete.sum() > FEW_KINDS
    is_padded = is_telling and added > MOST_ADDED * (1 + honest / with_gaps)
    return float(added if is_padded else sure * is_matched.sum() / len(rows))


def halved_part(table: Table, rows: Floats, rows_count: bool) -> float:
    """As `gapped_part`, for the second of each pair of halves. Few of them count as none."""
    gaps = np.isnan(rows)
    probes, sampled = rows[gaps.any(axis=1)], len(rows) / table.distinct_rows
    levels = (len(np.unique(own[~np.isnan(own)])) or 1 for own in rows.T)
    if len(probes) <= MOSTLY_GAPS * len(rows) or math.prod(levels) <= FEW_KINDS:
        return 0.0
    done = table.workspace.run(_halves, ((part, probes, sampled) for part in table.parts))
    pairs = np.minimum(np.sum([found for _, found in done], axis=0), 1).sum() / sampled / 2
    part = float(pairs / (table.rows if rows_count else table.distinct_rows))
    commonest = np.sort(np.unique(gaps, axis=0, return_counts=True)[1])[-FEW_PATTERNS:]
    most = ALL_HALVES if commonest.sum() > IN_FEW_PATTERNS * len(rows) else MOST_HALVES
    return part if part > most and pairs > FEW_HALVES else 0.0


def _halves(part: Columns, probes: Floats, sampled: float) -> tuple[list[Columns], Floats]:
    """For each probe, how many rows could be its other half. A row that fits many is shared."""
    has = 1.0 - np.isnan(probes)
    hashes, found = _hashed(probes) * has, np.zeros(len(probes))
    gapped = part[0][np.isnan(part[0]).any(axis=1)]
    for some in strides(len(gapped), max(probes.shape)):
        own = 1.0 - np.isnan(rows := gapped[some])
        crosses = own @ has.T < np.minimum.outer(own.sum(axis=1), has.sum(axis=1))
        fits = crosses & (_hashed(rows) * own @ has.T == own @ hashes.T)
        found += 1 / (1 + np.maximum(fits.sum(axis=1) - 1, 0) / sampled) @ fits
    return [], found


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
