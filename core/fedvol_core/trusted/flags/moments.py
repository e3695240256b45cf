"""Flags from column means and deviations: unit slips, and columns unlike the others'."""

import math

import numpy as np

from fedvol_core.arrays import Bools, Floats
from fedvol_core.games.flagging import (
    MEDIAN_TO_DEVIATION,
    PLUS,
    SLIPS,
    TIMES,
    first_named,
    roughly,
)
from fedvol_core.notes import Note
from fedvol_core.trusted.flags.overview import Flags, Overview

FEWEST_VALUES = 10
FAR_MEAN = 2.0  # typical deviations
FAR_SPREAD = 1.75  # a ratio of deviations, in one column
STRETCHED = 1.1  # the same, in most columns at once
FEWEST_STRETCHED = 3  # columns, for "most" to mean anything

# Room for chance, in standard errors. All are tuned. A spread gets far more than a Gaussian needs,
# because a few rows decide the deviation of a skewed column.
MEAN_ERRORS, SPREAD_ERRORS, STRETCH_ERRORS, SLIP_ERRORS = 4, 3.5, 3, 2
# A provider must also stray this many times as far as providers commonly do. Tuned.
FAR_SCATTER = 3
# A mean this many standard errors and scatters away is tried against the conversions. Tuned.
MOVED = 8
# How closely a conversion must fit: this part of its factor's logarithm, and at most WIDEST_SLIP.
SLIP_ROOM, WIDEST_SLIP = 0.15, 0.8
# In a column of logarithms: the relative misfit of the shift, and the change in the log spread.
LOG_SLIP_ROOM, LOG_SLIP_SPREAD = 0.05, 0.1
# A mean within so many deviations of 0 fits any factor, so only PLAIN_POWER powers of ten count.
NEAR_ZERO, PLAIN_POWER = 0.5, 2
# A mean lies at a bound if it is this many times as far from the others' as from the bound.
AT_BOUND = 3
ONE_VALUE = -20  # a log ratio of deviations below this is rounding


class Contrast:
    """Each provider's moments beside those typical of the study. Every array is (M, d)."""

    def __init__(self, overview: Overview) -> None:
        pooled = overview.ledger.scale.deviation
        enough = (overview.count >= FEWEST_VALUES) & (pooled > 0)
        self.known: Bools = enough & (enough.sum(axis=0) > 1)
        self.mean = self._typical(overview.mean)
        deviation = self._typical(overview.deviation)
        # Where most providers hold one value, only the pooled deviation gives a yardstick.
        self.graded: Bools = self.known & (deviation > 1e-12 * pooled) & ~overview.indicator
        self.deviation = np.where(self.graded, deviation, np.where(pooled > 0, pooled, 1))
        self.shift = (overview.mean - self.mean) / self.deviation
        self.log_ratio = np.log(np.maximum(overview.deviation / self.deviation, 1e-99))
        counts = np.maximum(overview.count, 1.0)
        self.error = np.sqrt(1 / counts + 1 / np.maximum(self._typical(counts), 1) / overview.size)

    def _typical(self, values: Floats) -> Floats:
        """The median, in which a provider's own value keeps one odd peer from deciding."""
        ranked = np.sort(np.where(self.known, values, np.inf), axis=0)
        known = self.known.sum(axis=0)
        middle = np.array([(known - 1) // 2, known // 2])
        low, high = np.where(known > 0, np.take_along_axis(ranked, middle, axis=0), 0)
        other = np.where(values == low, high, low)
        typical: Floats = np.where(known == 2, other, low / 2 + high / 2)
        return typical

    def scatter(self, values: Floats) -> Floats:
        """How far providers commonly stray, as a deviation; 0 where too few can say."""
        deviation = MEDIAN_TO_DEVIATION * self._typical(np.abs(values))
        return np.where(self.known.sum(axis=0) > 2, deviation, 0)


def moment_flags(overview: Overview) -> Flags:
    usual = Contrast(overview)
    shift, log_ratio = np.abs(usual.shift), np.abs(usual.log_ratio)
    shift_scatter = usual.scatter(shift)
    room = np.maximum(FAR_MEAN + MEAN_ERRORS * usual.error, FAR_SCATTER * shift_scatter)
    far_mean = usual.known & (shift > room)
    room = np.maximum(
        math.log(FAR_SPREAD) + SPREAD_ERRORS * usual.error, FAR_SCATTER * usual.scatter(log_ratio)
    )
    far_spread = usual.graded & (log_ratio > room)
    far_spread |= usual.known & ~overview.indicator & (usual.log_ratio < ONE_VALUE)
    far_spread &= ~far_mean | (usual.log_ratio > 0)  # a column clipped to its bound is narrow too
    # Miles for kilometres is neither, but stands out where the other providers agree closely.
    moved = (shift > MOVED * np.maximum(usual.error, shift_scatter)) & (overview.size > 2)
    suspect = usual.graded & (far_mean | far_spread | moved)
    if overview.size == 2:
        # The wider of two gains by the difference, and is told of it if it has a yardstick.
        far_spread &= (usual.log_ratio > 0) | ~far_spread[::-1]

    for provider in range(overview.size):
        slips = {
            feature: slip
            for feature in np.flatnonzero(suspect[provider]).tolist()
            if (slip := _slip(overview, usual, provider, feature)) is not None
        }
        unexplained = np.ones(shift.shape[1], dtype=bool)
        unexplained[list(slips)] = False
        flags = (
            _unit_slip(overview, slips),
            _far_mean(overview, usual, provider, far_mean[provider] & unexplained),
            _stretched(overview, usual, provider, usual.graded[provider] & unexplained)
            or _far_spread(overview, usual, provider, far_spread[provider] & unexplained),
        )
        yield from ((provider, flag) for flag in flags if flag)


def _slip(overview: Overview, usual: Contrast, provider: int, feature: int) -> int | None:
    """The index in `SLIPS` of the conversion that brings both mean and spread into line."""
    at = provider, feature
    column = overview.columns[feature]
    if column.kind != "number":
        return None
    if column.transform == "log":
        # A factor moves the logarithms and leaves their spread alone.
        misfit = np.abs((overview.mean[at] - usual.mean[at]) / np.log(TIMES) - 1) + (PLUS != 0)
        same_spread = abs(usual.log_ratio[at]) < LOG_SLIP_SPREAD + SLIP_ERRORS * usual.error[at]
        fits = misfit.min() < LOG_SLIP_ROOM and same_spread
        return int(misfit.argmin()) if fits else None
    spread = np.abs(usual.log_ratio[at] - np.log(TIMES))
    shift = np.abs((overview.mean[at] - PLUS) / TIMES - usual.mean[at]) / usual.deviation[at]
    # A factor of 1,000 is plain even between unlike tables; one of 1.6 has to fit closely.
    room = np.minimum(
        SLIP_ROOM * np.abs(np.log(TIMES)) + SLIP_ERRORS * usual.error[at], WIDEST_SLIP
    )
    misfit = np.maximum(spread, shift) / room
    # A mean near 0 fits any factor, and a spread alone says little unless it is far out.
    if abs(usual.mean[at]) < NEAR_ZERO * usual.deviation[at]:
        misfit[np.abs(np.log10(TIMES)) < PLAIN_POWER] = np.inf
    return int(misfit.argmin()) if misfit.min() < 1 else None


def _names(overview: Overview, features: list[int]) -> list[str]:
    return [overview.ledger.terms.features[feature] for feature in features]


def _worst_first(chosen: Bools, amounts: Floats) -> list[int]:
    features = np.flatnonzero(chosen)
    return [int(f) for f in features[np.argsort(-np.abs(amounts[features]), kind="stable")]]


def _unit_slip(overview: Overview, slips: dict[int, int]) -> Note | None:
    if not slips:
        return None
    names = _names(overview, list(slips))
    times, plus, units = SLIPS[next(iter(slips.values()))]
    return overview.comparison(
        "unit-slip", **first_named(names), factor=float(times), offset=float(plus), units=[*units]
    )


def _far_mean(overview: Overview, usual: Contrast, provider: int, far: Bools) -> Note | None:
    if not far.any():
        return None
    features = _worst_first(far, usual.shift[provider])
    names, at = _names(overview, features), (provider, features[0])
    mean, shift = float(overview.mean[at]), float(usual.shift[at])
    column = overview.columns[features[0]]
    bound = column.max if shift > 0 else column.min
    if bound is not None and column.transform == "log":
        bound = math.log(bound)
    clipped = bound is not None and AT_BOUND * abs(mean - bound) < abs(mean - usual.mean[at])
    return overview.comparison(
        "unusual-mean",
        **first_named(names),
        mean=mean,
        deviations=math.copysign(roughly(abs(shift)), shift),
        as_written=column.transform == "none" and column.kind != "date",
        at_bound=bool(clipped),
    )


def _stretched(overview: Overview, usual: Contrast, provider: int, graded: Bools) -> Note | None:
    if graded.sum() < FEWEST_STRETCHED:
        return None
    log_ratio = float(np.median(usual.log_ratio[provider, graded]))
    error = np.median(usual.error[provider, graded])
    if log_ratio < math.log(STRETCHED) + STRETCH_ERRORS * error:
        return None
    names = _names(overview, _worst_first(graded, np.maximum(usual.log_ratio[provider], 0)))
    ratio = roughly(math.exp(log_ratio))
    return overview.comparison(
        "unusual-spread", **first_named(names), ratio=ratio, most_columns=True
    )


def _far_spread(overview: Overview, usual: Contrast, provider: int, far: Bools) -> Note | None:
    if not far.any():
        return None
    features = _worst_first(far, usual.log_ratio[provider])
    names, log_ratio = _names(overview, features), usual.log_ratio[provider, features[0]]
    ratio = roughly(math.exp(log_ratio)) if log_ratio > ONE_VALUE else 0.0
    return overview.comparison(
        "unusual-spread", **first_named(names), ratio=ratio, most_columns=False
    )
