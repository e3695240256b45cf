"""Flags that name a peer: rows held in common, and tables too alike to be independent."""

import math

import numpy as np

from fedvol_core.arrays import Bools, Floats, Ints, spans, totals
from fedvol_core.games.flagging import LARGE_OVERLAP, MOST_NAMED, first_named
from fedvol_core.notes import Note
from fedvol_core.trusted import resale
from fedvol_core.trusted.flags.overview import Flags, Overview
from fedvol_core.trusted.ledger import Overlap

FEWEST_SHARED = 10
SAME_CELLS = 0.9  # of the smaller table's cells
LOOK_ALIKE_CHANCE = 0.005  # that an honest provider has a look-alike in the study
OVERLAP_ERRORS = 4  # Poisson standard errors: passed by chance about once in 30,000 pairs
# Means are compared in columns with so many values that they are near normal, and in so many
# columns that agreement in all is a surprise.
FEWEST_VALUES, FEWEST_COLUMNS = 50, 3
# Holder sets with more than this part of the providers are counted by a dense product.
WIDE_SET = 1 / 16
CHUNK_VALUES = 1 << 22  # in one temporary array: 32 MiB


def pair_flags(overview: Overview) -> Flags:
    overlap, names = overview.overlap, [profile.name for profile in overview.ledger.profiles]
    even_cells = overlap.pattern_cells * overlap.pattern_even
    shared = in_common(overlap, overlap.set_cells, overview.size)
    even = in_common(
        overlap, totals(overlap.pattern_set, even_cells, len(overlap.set_size)), overview.size
    )
    resold = np.zeros(shared.shape, dtype=bool)
    first, second = np.reshape(np.array(overview.ledger.resales, dtype=np.int64), (-1, 2)).T
    resold[first, second] = resold[second, first] = True
    large = _large_overlaps(overview, shared, even)
    if overview.ledger.largest_holder_counts and (large | resold).any():
        # The cells that one kept and the other occupies, if only with rows that it merged away.
        rows = overview.ledger.overlap.pattern_rows
        shared = _meeting(overview.ledger.overlap, rows > 0, rows >= 0, overview.size)
        # Resold rows that stayed in their cells count once, unlike those that noise moved.
        inside = shared > SAME_CELLS * overview.cells[:, None]
        large |= resold & (inside | inside.T)
    for provider in np.flatnonzero(large.any(axis=1)).tolist():
        peers = np.flatnonzero(large[provider])
        peers = peers[np.argsort(-shared[provider, peers], kind="stable")]
        cells, more = int(overview.cells[provider]), len(peers[MOST_NAMED:])
        details = [
            {
                "name": names[peer],
                "shared_cells": int(shared[provider, peer]),
                "identical_cells": int(even[provider, peer]),
            }
            for peer in peers[:MOST_NAMED]
        ]
        yield provider, Note("large-overlap", {"cells": cells, "peers": details, "more": more})

    means = _look_alikes(overview) & ~large & ~(resold & ~large).any(axis=1, keepdims=True)
    for seen_in, alike in (("rows", resold & ~large), ("means", means)):
        for provider in np.flatnonzero(alike.any(axis=1)).tolist():
            named = [names[peer] for peer in np.flatnonzero(alike[provider])]
            yield provider, Note("near-overlap", first_named(named, "peers") | {"seen_in": seen_in})


def in_common(overlap: Overlap, cells: Ints, providers: int) -> Floats:
    """(M, M) the sum of `cells` over the holder sets that contain both of two providers."""
    common = np.zeros((providers, providers))
    sizes = np.where(cells > 0, overlap.set_size, 0)
    # Listing a set's pairs costs its size squared; a row of a dense product costs M², but cheaply.
    wide = sizes > max(2, int(WIDE_SET * providers))
    for size in np.unique(sizes[(sizes > 1) & ~wide]).tolist():
        for sets in _chunks(np.flatnonzero(sizes == size), size * size):
            holders = overlap.set_holders[overlap.set_start[sets, None] + np.arange(size)]
            np.add.at(common, (holders[:, :, None], holders[:, None, :]), cells[sets, None, None])
    for sets in _chunks(np.flatnonzero(wide), providers):
        member = np.zeros((len(sets), providers))
        holders = overlap.set_holders[spans(overlap.set_start[sets], sizes[sets])]
        member[np.repeat(np.arange(len(sets)), sizes[sets]), holders] = 1
        common += (member.T * cells[sets]) @ member
    np.fill_diagonal(common, 0)
    return common


def _meeting(overlap: Overlap, first: Bools, second: Bools, providers: int) -> Floats:
    """At [a, b], the cells in which a is among `first` and b among `second` of their holders."""
    from scipy.sparse import csr_array

    pattern = np.repeat(np.arange(len(overlap.pattern_set)), overlap.pattern_size)
    one, other = (
        csr_array(
            (amounts[chosen], (overlap.pattern_holders[chosen], pattern[chosen])),
            (providers, len(overlap.pattern_set)),
        )
        for chosen, amounts in ((first, overlap.pattern_cells[pattern]), (second, 1.0 * second))
    )
    cells: Floats = csr_array(one @ other.T).toarray()
    return cells


def _chunks(sets: Ints, values_each: int) -> list[Ints]:
    step = max(1, CHUNK_VALUES // values_each)
    return [sets[start : start + step] for start in range(0, len(sets), step)]


def _large_overlaps(overview: Overview, shared: Floats, even: Floats) -> Bools:
    """(M, M), symmetric. In few or coarse columns honest tables share most cells by chance."""
    overlap, cells = overview.overlap, overview.cells[:, None]
    repeated = np.repeat(overlap.pattern_cells, overlap.pattern_size) * (overlap.pattern_rows > 1)
    within = np.sqrt(totals(overlap.pattern_holders, repeated, overview.size) + 1.0)
    # Independent rows meet across two tables at most twice as often as they do within them
    # (Cauchy–Schwarz).
    by_chance = 2 * np.outer(within, within)
    large = _far_above(shared, by_chance, cells)
    if overview.size > 2:
        # Copies and merged rows loosen that bound; what third parties share is then the measure.
        large |= _far_above(even, _of_third_parties(shared / cells) * cells, cells)
    return large | large.T | _lone_rows_pair_up(overview)


def _lone_rows_pair_up(overview: Overview) -> Bools:
    """(M, M), symmetric: the test of `trusted.resale` on the study's own grid.

    It finds a table inside a much larger one, even where chance explains its crowded cells.
    """
    overlap, size = overview.overlap, overview.size
    if overview.ledger.terms.merge_radius:  # the counts are then not of rows in a cell
        return np.zeros((size, size), dtype=bool)
    rows = overlap.pattern_rows
    across, met = (
        _meeting(overlap, rows == 1, rows == 1, size),
        _meeting(overlap, rows == 2, rows > 0, size),
    )
    lone, within = across.diagonal().copy(), met.diagonal()[:, None] - met
    np.fill_diagonal(across, 0)
    many = across - resale.by_chance(within) >= LARGE_OVERLAP * np.minimum.outer(lone, lone)
    paired: Bools = many & resale.beyond_chance(across, within)
    return paired


def _far_above(found: Floats, expected: Floats, cells: Ints) -> Bools:
    least = np.maximum(LARGE_OVERLAP * (cells - expected), OVERLAP_ERRORS * np.sqrt(expected))
    far: Bools = found - expected >= np.maximum(least, FEWEST_SHARED)
    return far


def _of_third_parties(fraction: Floats) -> Floats:
    """At [a, b], the median of `fraction[c, b]` over every c but a and b."""
    ranked = np.sort(fraction, axis=0)[1:]  # drops the diagonal's zero
    middle = (len(ranked) - 1) // 2
    median: Floats = np.where(fraction > ranked[middle], ranked[middle], ranked[middle + 1])
    return median


def _look_alikes(overview: Overview) -> Bools:
    """(M, M), symmetric: whose means differ by far less than their sampling error."""
    alike = np.zeros((overview.size, overview.size), dtype=bool)
    features = overview.shape_features
    unit = overview.ledger.scale.deviation[features]
    mean = (overview.mean[:, features] - overview.ledger.scale.mean[features]) / unit
    count = overview.count[:, features]
    error = np.where(count >= FEWEST_VALUES, (overview.deviation[:, features] / unit) ** 2, 0) / (
        count + 1
    )
    for provider in range(overview.size):
        varies = error[provider] > 1e-100
        if varies.sum() < FEWEST_COLUMNS:
            continue
        # Correlated columns agree together, so they count as fewer (Satterthwaite).
        correlation = _correlations(overview.products[provider][np.ix_(varies, varies)])
        freedom = varies.sum() ** 2 / max((correlation**2).sum(), varies.sum())
        gaps = (mean[:, varies] - mean[provider, varies]) ** 2
        chi_squared = freedom * (gaps / (error[:, varies] + error[provider, varies])).mean(axis=1)
        # The lower tail of χ² is at most (x/2)^(k/2) / Γ(k/2 + 1).
        log_chance = math.log(LOOK_ALIKE_CHANCE / (overview.size - 1)) + math.lgamma(
            freedom / 2 + 1
        )
        alike[provider] = chi_squared < 2 * math.exp(2 * log_chance / freedom)
    np.fill_diagonal(alike, False)
    return alike & alike.T


def _correlations(products: Floats) -> Floats:
    """(k, k) products scaled to a unit diagonal; a feature that is always 0 stays 0."""
    size = np.sqrt(np.maximum(np.diagonal(products), 1e-100))
    return np.clip(products / size[:, None] / size, -1, 1)
