"""Column moments, and the pooled scale that standardises every provider's rows alike."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fedvol_core.arrays import Floats, Ints, by_row
from fedvol_core.terms import Terms

FLOAT32_STEP = 2.0**-23
ROUNDING_NOISE = 2.0**-50
WIDEST = 2.0  # times the median provider's reach: the most that one adds to a paid study's scale


@dataclass(frozen=True)
class Moments:
    """Per feature, over one provider's distinct rows that have a value there. Each is (d,)."""

    count: Ints
    mean: Floats
    squares: Floats  # the sum of squared deviations from `mean`


@dataclass(frozen=True)
class Profile:
    """What is known of one provider's table, exactly or as estimates."""

    name: str
    moments: Moments  # unscaled
    rows: int  # rows used, copies included
    cells: int


@dataclass(frozen=True)
class Scale:
    """The pooled mean and population deviation. A constant feature has deviation 0."""

    mean: Floats
    deviation: Floats

    def standardise(self, rows: Floats, out: Floats | None = None) -> Floats:
        """`z` for (n, d) rows. Missing values and constant features become 0."""
        z = by_row(np.subtract, rows, self.mean, out)
        by_row(np.divide, z, np.where(self.deviation > 0, self.deviation, np.inf), z)
        if (missing := np.isnan(z)).any():
            z[missing] = 0.0
        return z

    def agrees_with(self, found: "Scale", deviations: float) -> bool:
        """Whether every mean and deviation agrees within so many deviations, rounding aside."""
        slack = deviations * found.deviation + 4 * np.spacing(np.abs(found.mean))
        gaps = np.abs([self.mean - found.mean, self.deviation - found.deviation])
        return bool((gaps <= slack).all())


def moments_of(rows: Floats) -> Moments:
    """Moments of (n, d) rows in which NaN is a missing value."""
    count = np.full(rows.shape[1], len(rows))
    if not len(rows):
        return Moments(count, np.zeros(rows.shape[1]), np.zeros(rows.shape[1]))
    # Measuring from a value of the column keeps `1e9 + x` precise and a constant exactly constant.
    origin, missing = rows[0], np.isnan(rows)
    if gaps := missing.any():
        count -= missing.sum(axis=0)
        origin = np.nan_to_num(rows[missing.argmin(axis=0), np.arange(rows.shape[1])])
    centred = by_row(np.subtract, rows, origin)
    if gaps:
        centred[missing] = 0.0
    shift = np.einsum("ij->j", centred) / np.maximum(count, 1)
    by_row(np.subtract, centred, shift, centred)
    if gaps:
        centred[missing] = 0.0
    return Moments(count, origin + shift, np.einsum("ij,ij->j", centred, centred))


def combine(parts: Sequence[Moments]) -> Moments:
    """The moments of several tables taken together."""
    counts = np.array([part.count for part in parts])
    means = np.array([part.mean for part in parts])
    count = counts.sum(axis=0)
    origin = means[(counts > 0).argmax(axis=0), np.arange(means.shape[1])]
    centred = np.where(counts > 0, means - origin, 0.0)
    shift = (counts * centred).sum(axis=0) / np.maximum(count, 1)
    between = (counts * (centred - shift) ** 2).sum(axis=0)
    return Moments(count, origin + shift, sum(part.squares for part in parts) + between)


def pooled_scale(providers: Sequence[Moments]) -> Scale:
    """The scale of all providers' distinct rows."""
    pooled = combine(providers)
    size = np.abs(pooled.mean)
    count = np.maximum(pooled.count, 1)
    within = np.sqrt(sum(provider.squares for provider in providers) / count)
    apart = np.max([np.abs(p.mean - pooled.mean) * (p.count > 0) for p in providers], axis=0)
    # Only the gap between providers may be as wide as float32 rounding: `1e9 + x` varies far less
    # than that relative to its size, but varies within each provider.
    constant = (within <= ROUNDING_NOISE * size) & (apart <= FLOAT32_STEP * size)
    return Scale(pooled.mean, np.where(constant, 0.0, np.sqrt(pooled.squares / count)))


def study_scale(providers: Sequence[Moments], terms: Terms) -> Scale:
    """The scale of a trusted study. With a budget, no provider's wild values can stretch it.

    A provider's *reach* in a column is the root mean square of its values' distances from the
    median of the providers' means. Where the terms lack a bound, a provider that reaches too far
    counts as if its values were drawn in towards that median.
    """
    if terms.budget is None or terms.epsilon or terms.is_from_earlier_release:
        return pooled_scale(providers)
    counts = np.array([own.count for own in providers])
    means = np.array([own.mean for own in providers])
    squares = np.array([own.squares for own in providers])
    for feature, column in enumerate(terms.feature_columns):
        has = counts[:, feature] > 0
        is_open = not column.has_levels and None in (column.min, column.max)
        if not (is_open and has.any()):
            continue
        mean = means[has, feature]
        deviation = np.sqrt(squares[has, feature] / counts[has, feature])
        centre = np.median(mean) if len(mean) > 2 else mean[deviation.argmin()]
        if np.quantile(deviation, 0.5, method="lower") > ROUNDING_NOISE * abs(centre):
            reach = np.hypot(deviation, mean - centre)
            limit = WIDEST * np.quantile(reach, 0.5, method="lower")
            kept = limit / np.maximum(reach, limit)
            means[has, feature] = np.where(kept < 1, centre + kept * (mean - centre), mean)
            squares[has, feature] *= kept**2
    return pooled_scale(list(map(Moments, counts, means, squares)))
