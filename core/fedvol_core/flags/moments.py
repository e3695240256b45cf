"""Flags from column means and deviations: unit slips, and columns unlike the others'."""

import math

import numpy as np

from fedvol_core.arrays import Bools, Floats
from fedvol_core.errors import listed, quoted
from fedvol_core.flags.survey import Findings, Survey, figure, roughly
from fedvol_core.results.result import Flag

FEWEST_VALUES = 10
FAR_MEAN = 2.0  # typical deviations
FAR_SPREAD = 1.75  # a ratio of deviations, in one column
STRETCHED = 1.1  # the same, in most columns at once
MOST_NAMED = 5

# What a value in the second unit is multiplied by, and has added, to give it in the first.
CONVERSIONS = (
    ("kilometres", "miles", 1.609, 0),
    ("pounds", "kilograms", 2.205, 0),
    ("centimetres", "inches", 2.54, 0),
    ("feet", "metres", 3.281, 0),
    ("months", "years", 12, 0),
    ("minutes", "hours", 60, 0),
    ("days", "years", 365.25, 0),
    ("seconds", "hours", 3600, 0),
    ("°F", "°C", 1.8, 32),
)
SLIPS = (
    *((10.0**power, 0, "other units") for power in range(-12, 13) if power),
    *((times, plus, f"{a} rather than {b}") for a, b, times, plus in CONVERSIONS),
    *((1 / times, -plus / times, f"{b} rather than {a}") for a, b, times, plus in CONVERSIONS),
)
TIMES, PLUS = np.array([slip[:2] for slip in SLIPS]).T


class Comparison:
    """Each provider's moments beside those typical of the study. Every array is (M, d)."""

    def __init__(self, survey: Survey) -> None:
        pooled = survey.ledger.scale.deviation
        enough = (survey.count >= FEWEST_VALUES) & (pooled > 0)
        self.known: Bools = enough & (enough.sum(axis=0) > 1)
        self.mean = self._typical(survey.mean)
        deviation = self._typical(survey.deviation)
        # Where most providers hold one value, only the pooled deviation gives a yardstick.
        self.graded: Bools = self.known & (deviation > 1e-12 * pooled) & ~survey.indicator
        self.deviation = np.where(self.graded, deviation, np.where(pooled > 0, pooled, 1))
        self.shift = (survey.mean - self.mean) / self.deviation
        self.log_ratio = np.log(np.maximum(survey.deviation / self.deviation, 1e-99))
        counts = np.maximum(survey.count, 1.0)
        self.error = np.sqrt(1 / counts + 1 / np.maximum(self._typical(counts), 1) / survey.size)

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
        return np.where(self.known.sum(axis=0) > 2, 1.48 * self._typical(np.abs(values)), 0)


def moment_flags(survey: Survey) -> Findings:
    usual = Comparison(survey)
    shift, log_ratio = np.abs(usual.shift), np.abs(usual.log_ratio)
    shift_scatter = usual.scatter(shift)
    far_mean = usual.known & (shift > np.maximum(FAR_MEAN + 4 * usual.error, 3 * shift_scatter))
    # Far more room than a Gaussian needs: a few rows decide the deviation of a skewed column.
    room = np.maximum(math.log(FAR_SPREAD) + 3.5 * usual.error, 3 * usual.scatter(log_ratio))
    far_spread = usual.graded & (log_ratio > room)
    far_spread &= ~far_mean | (usual.log_ratio > 0)  # a column clipped to its bound is narrow too
    # Miles for kilometres is neither, but stands out where the other providers agree closely.
    moved = (shift > np.maximum(8 * usual.error, 8 * shift_scatter)) & (survey.size > 2)
    suspect = usual.graded & (far_mean | far_spread | moved)
    if survey.size == 2:
        # The wider of two gains by the difference, and is told of it if it has a yardstick.
        far_spread &= (usual.log_ratio > 0) | ~far_spread[::-1]

    for provider in range(survey.size):
        slips = {
            feature: slip
            for feature in np.flatnonzero(suspect[provider]).tolist()
            if (slip := _slip(survey, usual, provider, feature)) is not None
        }
        unexplained = np.ones(shift.shape[1], dtype=bool)
        unexplained[list(slips)] = False
        flags = (
            _unit_slip(survey, slips),
            _far_mean(survey, usual, provider, far_mean[provider] & unexplained),
            _stretched(survey, usual, provider, usual.graded[provider] & unexplained)
            or _far_spread(survey, usual, provider, far_spread[provider] & unexplained),
        )
        yield from ((provider, flag) for flag in flags if flag)


def _slip(survey: Survey, usual: Comparison, provider: int, feature: int) -> int | None:
    """The index in `SLIPS` of the conversion that brings both mean and spread into line."""
    at = provider, feature
    column = survey.columns[feature]
    if column.kind != "number":
        return None
    if column.transform == "log":
        # A factor moves the logarithms and leaves their spread alone.
        misfit = np.abs((survey.mean[at] - usual.mean[at]) / np.log(TIMES) - 1) + (PLUS != 0)
        fits = misfit.min() < 0.05 and abs(usual.log_ratio[at]) < 0.1 + 2 * usual.error[at]
        return int(misfit.argmin()) if fits else None
    spread = np.abs(usual.log_ratio[at] - np.log(TIMES))
    shift = np.abs((survey.mean[at] - PLUS) / TIMES - usual.mean[at]) / usual.deviation[at]
    # A factor of 1,000 is plain even between unlike tables; one of 1.6 has to fit closely.
    room = np.minimum(0.15 * np.abs(np.log(TIMES)) + 2 * usual.error[at], 0.8)
    misfit = np.maximum(spread, shift) / room
    # A mean near 0 fits any factor, and a spread alone says little unless it is far out.
    if abs(usual.mean[at]) < usual.deviation[at] / 2:
        misfit[np.abs(np.log10(TIMES)) < 2] = np.inf
    return int(misfit.argmin()) if misfit.min() < 1 else None


def _names(survey: Survey, features: list[int]) -> list[str]:
    return [survey.ledger.terms.features[feature] for feature in features]


def _worst_first(chosen: Bools, amounts: Floats) -> list[int]:
    features = np.flatnonzero(chosen)
    return [int(f) for f in features[np.argsort(-np.abs(amounts[features]), kind="stable")]]


def _also(names: list[str]) -> str:
    return f" See also {listed(names[1:], MOST_NAMED - 1)}." if names[1:] else ""


def _unit_slip(survey: Survey, slips: dict[int, int]) -> Flag | None:
    if not slips:
        return None
    names = _names(survey, list(slips))
    times, plus, units = SLIPS[next(iter(slips.values()))]
    size = f"{figure(times)} times" if times > 1 else f"1/{figure(1 / times)} of"
    shifted = f", {'plus' if plus > 0 else 'minus'} {figure(abs(plus))}" if plus else ""
    return survey.flag(
        "unit-slip",
        f"In both mean and spread, its {quoted(names[0])} looks like {size} the others'{shifted}. "
        f"The column may be in {units}.{_also(names)}",
        columns=names[:MOST_NAMED],
        factor=float(times),
        offset=float(plus),
    )


def _far_mean(survey: Survey, usual: Comparison, provider: int, far: Bools) -> Flag | None:
    if not far.any():
        return None
    features = _worst_first(far, usual.shift[provider])
    names, at = _names(survey, features), (provider, features[0])
    mean, shift = float(survey.mean[at]), float(usual.shift[at])
    column = survey.columns[features[0]]
    bound = column.max if shift > 0 else column.min
    if bound is not None and column.transform == "log":
        bound = math.log(bound)
    clipped = bound is not None and abs(mean - bound) < abs(mean - usual.mean[at]) / 3
    cause = " Most of it lies at the column's bound, as values in other units would." * bool(
        clipped
    )
    # A mean of logarithms, or of days since 1970, would tell the reader nothing.
    shown = f"{figure(mean)}, " * (column.transform == "none" and column.kind != "date")
    return survey.flag(
        "unusual-mean",
        f"Its mean {quoted(names[0])} is {shown}about {figure(roughly(abs(shift)))} "
        f"deviations {'above' if shift > 0 else 'below'} the others'.{cause}{_also(names)}",
        columns=names[:MOST_NAMED],
        mean=mean,
        deviations=math.copysign(roughly(abs(shift)), shift),
    )


def _stretched(survey: Survey, usual: Comparison, provider: int, graded: Bools) -> Flag | None:
    if graded.sum() < 3:
        return None
    log_ratio = float(np.median(usual.log_ratio[provider, graded]))
    if log_ratio < math.log(STRETCHED) + 3 * np.median(usual.error[provider, graded]):
        return None
    names = _names(survey, _worst_first(graded, np.maximum(usual.log_ratio[provider], 0)))
    ratio = roughly(math.exp(log_ratio))
    return survey.flag(
        "unusual-spread",
        f"Its columns are typically about {figure(ratio)} times as spread out as the others', "
        f"{quoted(names[0])} most of all. Stretched or extreme rows raise a share.",
        columns=names[:MOST_NAMED],
        ratio=ratio,
    )


def _far_spread(survey: Survey, usual: Comparison, provider: int, far: Bools) -> Flag | None:
    if not far.any():
        return None
    features = _worst_first(far, usual.log_ratio[provider])
    names, log_ratio = _names(survey, features), usual.log_ratio[provider, features[0]]
    ratio = roughly(math.exp(log_ratio)) if log_ratio > -20 else 0.0
    if ratio:
        finding = f"is about {figure(ratio)} times as spread out as the others'."
    else:
        finding = "has one value throughout, while the others' varies."
    cause = " One mistyped value can do that, and it raises a share." * (ratio > 1)
    return survey.flag(
        "unusual-spread",
        f"Its {quoted(names[0])} {finding}{cause}{_also(names)}",
        columns=names[:MOST_NAMED],
        ratio=ratio,
    )
