"""Flags from column means and deviations: unit slips, and columns unlike the others'."""

import math
from collections.abc import Container, Mapping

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
        if slips:
            times, plus, units = SLIPS[next(iter(slips.values()))]
            facts = {"factor": float(times), "offset": float(plus), "units": [*units]}
            yield provider, _flag("unit-slip", overview, [*slips], facts)
        if far := _worst_first(far_mean[provider], shift[provider], slips):
            facts = _mean_facts(overview, usual, provider, far[0])
            yield provider, _flag("unusual-mean", overview, far, facts)

        own = usual.log_ratio[provider]
        graded = _worst_first(usual.graded[provider], own, slips)
        is_stretched = len(graded) >= FEWEST_STRETCHED and np.median(own[graded]) >= (
            math.log(STRETCHED) + STRETCH_ERRORS * np.median(usual.error[provider, graded])
        )
        far = graded if is_stretched else _worst_first(far_spread[provider], abs(own), slips)
        if far:
            worst = np.median(own[far]) if is_stretched else own[far[0]]
            ratio = roughly(math.exp(worst)) if worst > ONE_VALUE else 0.0
            facts = {"ratio": ratio, "most_columns": bool(is_stretched)}
            yield provider, _flag("unusual-spread", overview, far, facts)


def _worst_first(chosen: Bools, amounts: Floats, explained: Container[int]) -> list[int]:
    features = np.argsort(-amounts, kind="stable").tolist()
    return [feature for feature in features if chosen[feature] and feature not in explained]


def _flag(code: str, overview: Overview, features: list[int], facts: Mapping[str, object]) -> Note:
    names = [overview.ledger.terms.features[feature] for feature in features]
    return overview.comparison(code, **first_named(names), **facts)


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


def _mean_facts(
    overview: Overview, usual: Contrast, provider: int, feature: int
) -> dict[str, object]:
    at, column = (provider, feature), overview.columns[feature]
    mean, shift = float(overview.mean[at]), float(usual.shift[at])
    bound = column.max if shift > 0 else column.min
    if bound is not None and column.transform == "log":
        bound = math.log(bound)
    clipped = bound is not None and AT_BOUND * abs(mean - bound) < abs(mean - usual.mean[at])
    return {
        "mean": mean,
        "deviations": math.copysign(roughly(abs(shift)), shift),
        "as_written": column.transform == "none" and column.kind != "date",
        "at_bound": bool(clipped),
    }
