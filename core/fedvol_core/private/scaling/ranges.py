"""From a column's noisy histograms to its range, or to the edges of the next histogram.

A range has a *core*, where a bell curve best explains all the histograms so far. That finds a
column's bulk even where no single bin stands out from the noise. The bins that do stand out then
add its tails and any further clusters. Nothing here bears on privacy.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fedvol_core.arrays import Bools, Floats
from fedvol_core.private.scaling.histograms import Histogram

ZERO = 1e-100  # a value smaller than this counts as 0, and one over its reciprocal as that
# The first edges: powers of 4, and of 256 for sizes that few columns have.
_SIZES = np.array([ZERO, *4.0 ** np.r_[-32:-8:4, -8:16, 16:33:4], 1 / ZERO])
MAGNITUDES: Floats = np.concatenate([-_SIZES[::-1], _SIZES])

STANDS_OUT = 4.5  # errors
_IN_A_TAIL = 1.25  # errors, which the bins of a tail must hold on average
_TAIL_DOUBT = 2.0  # errors more, in all: a tail that noise made up would drown the variance
CLEAR = 6.0  # errors: a count that no chance explains
PRECISE = 0.02  # the relative error of a variance that is not worth another round
_MOST = 0.8  # of the rows
_NO_BELL = 0.1  # of a count: how far a real column may be from the curve
_PAD = 0.125  # of the core's width, on each side
_FEWEST_BINS, _MOST_BINS, _TAIL_BINS = 4, 62, 6
_EXACT = 2.0**-50  # the relative reach of the bin for one value: rounding alone


@dataclass(frozen=True)
class Search:
    """What is known so far of one column."""

    histograms: Sequence[Histogram]
    rows: float  # of all the tables
    noise: float  # the deviation, in rows, of the noise that the pooled moments will have
    bounds: tuple[float, float]  # in the terms; at least one is infinite
    is_logarithm: bool

    @property
    def range(self) -> tuple[float, float]:
        """The values to which the moments clip the column."""
        if self._is_constant:  # then the noise on its moments gives it a harmless deviation
            value = self._outstanding_span[0]
            return self._within(value - abs(value), value + abs(value))
        low, high = self._span
        # Where the moments can afford it, leave room for tails that the noise hides.
        spare = math.sqrt(PRECISE * self._variance / self._moment_error) - (high - low) / 2
        return self._within(low - max(spare, 0), high + max(spare, 0))

    @property
    def body(self) -> float:
        """The deviation of a normal column whose middle four fifths would be as wide."""
        starts, ends = _bins(last := self.histograms[-1])
        below = np.maximum.accumulate(np.append(0, np.cumsum(last.counts * self._occupied)))
        low, high = np.interp(np.array([0.1, 0.9]) * below[-1], below, np.append(starts[0], ends))
        return float(high - low) / 2.563

    @property
    def varied(self) -> float:
        """The part of the rows that surely lie outside the two fullest bins."""
        last = self.histograms[-1]
        rest = self.rows - max(last.gaps, 0) - np.sort(last.counts)[-2:].sum() - 2 * last.error
        return float(max(rest, 0) / max(self.rows, 1))

    @property
    def is_rough(self) -> bool:
        """Whether a narrower range might give a clearly better variance."""
        low, high = self._span
        error = self._moment_error * ((high - low) / 2) ** 2
        return error > PRECISE * self._variance and not self._is_constant

    @property
    def is_unresolved(self) -> bool:
        """Whether the values clearly lie in two neighbouring bins, so any spread may be theirs."""
        last = self.histograms[-1]
        single = _for_one_value(last)
        most = _MOST * self._values - 2 * last.error
        return bool(
            last.counts[self._outstanding].sum() > max(CLEAR * last.error, most)
            and np.ptp(np.cumsum(~single)[self._outstanding]) < 2
            and not single[self._outstanding].any()
        )

    @property
    def needs_zoom(self) -> bool:
        """The histogram that first spreads the values out may still be coarse, so one follows."""
        before = replace(self, histograms=self.histograms[:-1] or self.histograms)
        return self.is_unresolved or before.is_unresolved

    def next_edges(self, error: float) -> Floats:
        """For counts with this error: equal bins over the core, and ever wider ones beyond."""
        low, high = self._outstanding_span if self.is_unresolved else self._core
        # The more bins, the fewer rows in each. Those of a column that has not yet spread out
        # over a zoom are likely to stay together.
        fineness = 2.0 if self.is_unresolved and len(self.histograms) > 1 else 0.5
        bins = int(np.clip(fineness * self._values / error, _FEWEST_BINS, _MOST_BINS))
        width, step = high - low, (high - low) / bins
        first = step if self.is_unresolved else width / 3
        below = _tail(first, max(low - self._span[0], width))
        above = _tail(first, max(self._span[1] - high, width))
        edges = np.concatenate([low - below, np.linspace(low, high, bins + 1), high + above])
        own_bins = [-ZERO, ZERO]
        if self.is_unresolved and (value := _roundest(low, high, self.is_logarithm)):
            own_bins += [value * (1 - _EXACT), value * (1 + _EXACT)]
            edges = edges[np.abs(edges - value) > 2 * _EXACT * abs(value)]
        return np.unique(np.append(edges[np.abs(edges) > max(ZERO, 1e-9 * step)], own_bins))

    @cached_property
    def _values(self) -> float:
        """How many rows have a value other than 0."""
        weights = np.array([one.error for one in self.histograms]) ** -2.0
        idle = [(one.counts[_zero_bin(one)], one.gaps) for one in self.histograms]
        counts = weights @ np.array(idle) / weights.sum()
        return max(self.rows - float(counts[counts > 3 / math.sqrt(weights.sum())].sum()), 0.0)

    @cached_property
    def _core(self) -> tuple[float, float]:
        """The two edges of one histogram between which a bell curve most probably lies."""
        pairs = []
        for histogram in self.histograms:
            edges = np.where(np.abs(histogram.edges) == ZERO, 0, histogram.edges)
            edges = np.unique(np.clip(edges, *self.bounds))
            pairs.append(edges[np.column_stack(np.triu_indices(len(edges), 1))])
        ends = np.concatenate(pairs)
        near, far = np.sort(np.abs(ends)).T
        low, high = ends[(near == 0) | (near > far / 300)].T  # the others are as good as from 0
        score = _log_prior(low, high)
        for histogram in self.histograms:
            at = np.clip((histogram.edges - low[:, None]) / (high - low)[:, None], 0, 1)
            misfit = self._values * np.diff(at * at * (3 - 2 * at), prepend=0, append=1)
            misfit -= histogram.counts
            misfit[:, _zero_bin(histogram)] = 0
            variance = histogram.error**2 + (_NO_BELL * histogram.counts) ** 2
            score -= np.square(misfit) @ (0.5 / variance)
        return float(low[score.argmax()]), float(high[score.argmax()])

    @cached_property
    def _outstanding(self) -> Bools:
        """The bins of the last histogram that surely hold rows."""
        last = self.histograms[-1]
        return last.counts > STANDS_OUT * last.error

    @cached_property
    def _occupied(self) -> Bools:
        """Those, and the ones under the core."""
        edges, (low, high) = self.histograms[-1].edges, self._core
        under: Bools = np.append(True, edges < high) & np.append(edges > low, True)
        return self._outstanding | under

    @cached_property
    def _outstanding_span(self) -> tuple[float, float]:
        starts, ends = _bins(self.histograms[-1])
        return float(starts[self._outstanding][0]), float(ends[self._outstanding][-1])

    @cached_property
    def _span(self) -> tuple[float, float]:
        """The padded core, and every bin that seems to hold rows."""
        last, (low, high) = self.histograms[-1], self._core
        held, (first, final) = self._outstanding.copy(), np.flatnonzero(self._occupied)[[0, -1]]
        # A thin tail shows only over several bins. Follow it as far as the evidence grows.
        lowest, highest = _outermost(last)
        for tail in (np.arange(lowest, first)[::-1], np.arange(final + 1, highest + 1)):
            evidence = np.cumsum(last.counts[tail] / last.error - _IN_A_TAIL)
            held[tail[: np.append(_TAIL_DOUBT, evidence).argmax()]] = True
        starts, ends = _bins(last)
        pad = _PAD * (high - low)
        return self._within(starts[held].min(initial=low - pad), ends[held].max(initial=high + pad))

    @cached_property
    def _variance(self) -> float:
        """At least the column's variance, as far as the last histogram shows it."""
        last = self.histograms[-1]
        counts = np.maximum(last.counts, 0) * self._occupied
        starts, ends = _bins(last)
        median = np.searchsorted(np.cumsum(counts), counts.sum() / 2)
        apart = np.maximum(np.maximum(starts - ends[median], starts[median] - ends), 0)
        return float(counts @ apart**2 / max(counts.sum(), 1))

    @property
    def _moment_error(self) -> float:
        """The error that the variance will have, as a part of the squared half of the range."""
        return self.noise / max(self.rows - self.histograms[0].gaps, 1) / 2

    @cached_property
    def _is_constant(self) -> bool:
        """Whether the rows have one exact value, and no other is seen."""
        last = self.histograms[-1]
        exact = self._outstanding & _for_one_value(last)
        if self._outstanding.sum() != 1 or not exact.any():
            return False
        return bool(last.counts[exact][0] + last.gaps > self.rows - STANDS_OUT * last.error)

    def _within(self, low: float, high: float) -> tuple[float, float]:
        """That range inside the bounds, or one of width 2 if nothing is left of it."""
        low, high = np.clip(np.clip([low, high], -1 / ZERO, 1 / ZERO), *self.bounds).tolist()
        if high - low <= max(4 * ZERO, _EXACT * abs(high)):
            reach = max(1.0, abs(high))
            return max(low - reach, self.bounds[0]), min(high + reach, self.bounds[1])
        return low, high


def _tail(first: float, last: float) -> Floats:
    """Edges that about double their distance from the core, or as many as there is room for."""
    return np.geomspace(first, last, min(round(math.log2(last / first)), _TAIL_BINS))


def _zero_bin(histogram: Histogram) -> int:
    return int(np.searchsorted(histogram.edges, 0))


def _outermost(histogram: Histogram) -> tuple[int, int]:
    """The bins that are open below and above, or that only the bin for 0 closes.

    If those counted as reaching to 0, a few old years would stretch a range as far.
    """
    edges = histogram.edges
    return 2 * int(edges[0] == -ZERO), len(edges) - 2 * int(edges[-1] == ZERO)


def _bins(histogram: Histogram) -> tuple[Floats, Floats]:
    """Where each bin starts and ends. An outermost one is taken to be as wide as its neighbour."""
    edges, (lowest, highest) = histogram.edges, _outermost(histogram)
    starts = np.append(2 * edges[0] - edges[1], edges)
    ends = np.append(edges, 2 * edges[-1] - edges[-2])
    starts[lowest] = max(starts[lowest], 2 * ends[lowest] - ends[lowest + 1])
    ends[highest] = min(ends[highest], 2 * starts[highest] - starts[highest - 1])
    return starts, ends


def _for_one_value(histogram: Histogram) -> Bools:
    starts, ends = _bins(histogram)
    return ends - starts <= np.maximum(3 * _EXACT * np.abs(ends), 2 * ZERO)


def _log_prior(low: Floats, high: Floats) -> Floats:
    """What decides among cores where the noise is as large as the counts.

    Few columns are huge, tiny, narrow for their size, or negative throughout.
    """
    size = np.maximum(-low, high)
    unusual: Floats = np.abs(np.log(size / 4)) + np.log(size / (high - low)) + 4 * (high <= 0)
    return -unusual


def _roundest(low: float, high: float, is_logarithm: bool) -> float:
    """The value in that range with the fewest digits as it was written: a guess at a constant."""
    if is_logarithm:
        low, high = np.exp(np.clip([low, high], -700, 700))
        return math.log(_roundest(low, high, False))
    guesses = (float(f"{low / 2 + high / 2:.{digits}e}") for digits in range(17))
    return next(guess for guess in guesses if low <= guess <= high)
