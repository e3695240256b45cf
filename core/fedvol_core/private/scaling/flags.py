"""Flags from noisy moments: lost rows, exact copies, unit slips, and columns unlike the others'.

A flag needs a difference that is large, and that noise would seldom give.
"""

import math
from collections.abc import Iterator
from statistics import NormalDist

import numpy as np

from fedvol_core.arrays import Floats
from fedvol_core.games.flagging import (
    HEAVY_COPYING,
    MEDIAN_TO_DEVIATION,
    PLUS,
    SLIPS,
    TIMES,
    expected_repeats,
    first_named,
    roughly,
)
from fedvol_core.limits import HEAVY_LOSS
from fedvol_core.notes import Note
from fedvol_core.private.scaling.estimates import Estimates
from fedvol_core.private.scaling.moments import MomentSums
from fedvol_core.terms import Terms

FALSE_MEANS, FALSE_SPREADS = 0.01, 0.03  # the parts of equal providers that noise may flag for each
ERRORS = 3.5  # of room for a count, and for the fit of a conversion
FAR_MEAN = 1.5  # typical deviations
# A skewed column's mean is near 0 for its spread, so other units move it less. There this many
# deviations are enough, if they are also half of the typical mean.
FAR_SMALL_MEAN = 1.0
FAR_SPREAD = 1.5  # a ratio of deviations; clipping to the range takes some of it away
# Gram matrices shorten far rows more than shapes do, so a column with a long tail keeps less than
# LONG_TAIL of its part of the trace. Even a shape shows little of a stretch in such a column.
LONG_TAIL, FAR_TAIL, FALSE_TAILS = 0.9, 1.15, 0.02
SLIP_ROOM = 0.25  # deviations, by which a converted mean or deviation may still differ
_SAMPLING = 3.0  # a skewed column's variance has about this relative error, times 1 / √rows
_SHORT_SAMPLING = 2.0  # the same once far rows are shortened
_ENOUGH = 6  # providers, to tell how far they commonly differ
_MEDIAN_ERROR = 1.25  # times that of a mean


def flags_of(layout: MomentSums, found: Estimates) -> list[list[Note]]:
    """The flags of each of M providers."""
    flags: list[list[Note]] = [[] for _ in found.rows]
    if len(flags) > 1:
        rows = found.rows + (0 if layout.counts_copies else np.maximum(found.copies, 0))
        for provider, flag in (*_lost(found, rows), *_copied(found, rows), *_odd(layout, found)):
            flags[provider].append(flag)
    return flags


def _lost(found: Estimates, rows: Floats) -> Iterator[tuple[int, Note]]:
    room = ERRORS * found.tally_error
    heavy = {
        "dropped": found.dropped - room > HEAVY_LOSS * (rows + found.dropped),
        "clipped": found.clipped - room > HEAVY_LOSS * rows,
    }
    for provider in range(len(rows)):
        if losses := [loss for loss, befell in heavy.items() if befell[provider]]:
            yield provider, Note("rows-lost", {"losses": losses, "fraction": HEAVY_LOSS})


def _copied(found: Estimates, rows: Floats) -> Iterator[tuple[int, Note]]:
    distinct = np.maximum(rows - np.maximum(found.copies, 0), 1)
    repeats = rows / distinct
    expected = expected_repeats(repeats, rows)
    # Halfway to the limit, so that noise does not hide a table that was read just twice.
    heavy = repeats > (1 + HEAVY_COPYING) / 2 * expected
    sure = found.copies - ERRORS * found.tally_error > rows * (1 - 1 / expected)
    for provider in np.flatnonzero(heavy & sure).tolist():
        counts = {"rows": round(rows[provider]), "distinct_rows": round(distinct[provider])}
        yield provider, Note("heavy-copying", counts)


class _Contrast:
    """An (M, n) figure of each provider and number, beside the one that is typical of the study."""

    def __init__(self, own: Floats, error: Floats) -> None:
        self.own = own
        if len(own) == 2:
            self.typical, self.error = own[::-1], np.hypot(error, error[::-1])
        else:
            self.typical = np.broadcast_to(np.median(own, axis=0), own.shape)
            of_typical = _MEDIAN_ERROR * np.median(error, axis=0) / math.sqrt(len(own))
            self.error = np.hypot(error, of_typical)
        if len(own) >= _ENOUGH:  # providers who all differ are not all odd
            scatter = MEDIAN_TO_DEVIATION * np.median(np.abs(own - self.typical), axis=0)
            self.error = np.maximum(self.error, scatter)
        self.errors_apart = np.abs(own - self.typical) / np.maximum(self.error, 1e-300)


def _odd(layout: MomentSums, found: Estimates) -> Iterator[tuple[int, Note]]:
    """For each provider and each kind of oddity, one flag that names the worst column first."""
    numbers = layout.numbers
    if not len(numbers):
        return
    variance, count = found.variance[:, numbers], found.count[:, numbers]
    usual = np.median(variance, axis=0)
    mean = _Contrast(
        found.mean[:, numbers], np.hypot(found.mean_error[:, numbers], np.sqrt(usual / count))
    )
    spread = _Contrast(
        variance, np.hypot(found.variance_error[:, numbers], _SAMPLING * usual / np.sqrt(count))
    )
    # A variance that noise hides has been raised to its error, and would hide a shift in turn.
    hidden = np.median(found.variance_error[:, numbers], axis=0)
    yardstick = np.sqrt(np.maximum(spread.typical - hidden, spread.typical / 4))
    shift = (mean.own - mean.typical) / yardstick
    ratio = np.sqrt(spread.own / spread.typical)
    # Noise can take a mean far to either side, but seldom a variance far down: it has a floor.
    sure_of_mean = -NormalDist().inv_cdf(FALSE_MEANS / len(numbers) / 2)
    sure = -NormalDist().inv_cdf(FALSE_SPREADS / len(numbers))
    far = np.clip(np.abs(mean.typical) / yardstick / 2, FAR_SMALL_MEAN, FAR_MEAN)
    far_mean = (np.abs(shift) > far) & (mean.errors_apart > sure_of_mean)
    far_spread = (np.maximum(ratio, 1 / ratio) > FAR_SPREAD) & (spread.errors_apart > sure)
    far_spread &= (ratio < 1) | (variance > sure * found.variance_error[:, numbers])

    for provider in np.flatnonzero((far_mean | far_spread).any(axis=1)).tolist():
        findings: dict[str, tuple[dict[str, object], list[str]]] = {}
        worst_first = np.argsort(-np.maximum(mean.errors_apart, spread.errors_apart)[provider])
        for number in worst_first[(far_mean | far_spread)[provider, worst_first]].tolist():
            at, feature = (provider, number), numbers[number]
            column = layout.terms.read_columns[layout.column[feature]]
            as_written = column.transform == "none" and column.kind != "date"
            edge = layout.middle[feature] + math.copysign(layout.reach[feature], shift[at])
            to_edge = abs(edge - mean.own[at])
            # Clipping would make a large factor look like a smaller one.
            is_whole = to_edge > math.sqrt(max(spread.own[at], spread.typical[at]))
            facts: dict[str, object]
            if far_mean[at] and as_written and is_whole and (slip := _slip(mean, spread, at)):
                code = "unit-slip"
                facts = {"factor": float(slip[0]), "offset": float(slip[1]), "units": [*slip[2]]}
            elif far_mean[at]:
                code = "unusual-mean"
                facts = {
                    "mean": float(mean.own[at]),
                    "deviations": math.copysign(roughly(abs(shift[at])), shift[at]),
                    "as_written": as_written,
                    "at_bound": bool(to_edge < 2 * mean.error[at]),
                }
            else:
                code, facts = "unusual-spread", {"ratio": roughly(ratio[at]), "most_columns": False}
            findings.setdefault(code, (facts, []))[1].append(layout.terms.features[feature])
        for code, (facts, names) in findings.items():
            yield provider, Note(code, first_named(names) | facts | {"only_peer": len(shift) == 2})


def tail_flags(
    terms: Terms, found: Estimates, cells: Floats, shapes: Floats, noise: float, gram: Floats
) -> Iterator[tuple[int, Note]]:
    """The spread of columns such as rainfall, whose tails the moments clip away.

    For the (M, d) diagonals of the shapes, their noise, and the (d,) one of the pooled Gram matrix.
    """
    shapes = np.maximum(shapes, noise + 1e-9)
    is_number = [not column.has_levels for column in terms.feature_columns]
    is_tailed = (gram / gram.sum() < LONG_TAIL * shapes.sum(axis=0) / shapes.sum()) & is_number
    own = shapes / found.count
    crowded = 1 - cells / found.rows  # rows that share a cell are missing from a shape
    relative = np.hypot(_SHORT_SAMPLING / np.sqrt(found.count), crowded[:, None])
    spread = _Contrast(own, np.hypot(noise / found.count, relative * np.median(own, axis=0)))
    ratio = np.sqrt(own / spread.typical)
    apart = spread.errors_apart * (is_tailed & (np.maximum(ratio, 1 / ratio) > FAR_TAIL))
    sure = -NormalDist().inv_cdf(FALSE_TAILS / max(is_tailed.sum(), 1) / 2)
    for provider in np.flatnonzero(apart.max(axis=1) > sure).tolist():
        worst = apart[provider].argmax()
        facts = first_named([terms.features[worst]]) | {"ratio": roughly(ratio[provider, worst])}
        facts |= {"most_columns": False, "only_peer": len(own) == 2}
        yield provider, Note("unusual-spread", facts)


def _slip(
    mean: _Contrast, spread: _Contrast, at: tuple[int, int]
) -> tuple[float, float, tuple[str, ...]] | None:
    """The conversion that brings mean and spread into line, if noise leaves only that one."""
    variance = TIMES**2 * spread.typical[at]
    stretch = np.maximum(TIMES, 1)  # of the noise on the typical figures
    mean_room = SLIP_ROOM * np.sqrt(variance) + ERRORS * mean.error[at]
    spread_room = 2 * SLIP_ROOM * variance + ERRORS * spread.error[at] * stretch
    misfit = np.maximum(
        np.abs(TIMES * mean.typical[at] + PLUS - mean.own[at]) / mean_room,
        np.abs(variance - spread.own[at]) / spread_room,
    )
    best, second = np.argsort(misfit)[:2]
    return SLIPS[best] if misfit[best] < min(1, misfit[second] / 1.5) else None
