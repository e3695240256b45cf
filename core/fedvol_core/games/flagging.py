"""What the flags of both modes share: known slips of unit, and how a flag gives its facts."""

import math

import numpy as np

from fedvol_core.arrays import Floats, Ints

HEAVY_COPYING = 2.0  # rows per distinct row, over what is to be expected
LARGE_OVERLAP = 0.25  # of a table's cells, beyond those that chance explains
MOST_NAMED = 5  # columns or peers in one flag
LADDER = np.array([1, 1.1, 1.2, 1.5, 2, 3, 5, 7, 10])
# The median absolute deviation of normal values times this is their standard deviation.
MEDIAN_TO_DEVIATION = 1.48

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
# Factor, offset, and the units that the column seems to be in and should be in, if known.
SLIPS: tuple[tuple[float, float, tuple[str, ...]], ...] = (
    *((10.0**power, 0, ()) for power in range(-12, 13) if power),
    *((times, plus, (a, b)) for a, b, times, plus in CONVERSIONS),
    *((1 / times, -plus / times, (b, a)) for a, b, times, plus in CONVERSIONS),
)
TIMES, PLUS = np.array([slip[:2] for slip in SLIPS]).T


def expected_repeats(repeats: Floats, rows: Floats | Ints) -> Floats:
    """(M,) the rows per distinct row that are usual, or that a table's size explains."""
    # The lower median, so that of two providers the one that copies does not set the norm.
    usual = np.quantile(repeats, 0.5, method="lower")
    # With few possible rows, as in a questionnaire, repeats grow in step with a table's size.
    return np.maximum(usual, 1 + np.quantile((repeats - 1) / rows, 0.5, method="lower") * rows)


def first_named(names: list[str], key: str = "columns") -> dict[str, object]:
    """Facts that give the first few `names` under `key`, and the number of the rest."""
    return {key: names[:MOST_NAMED], "more": len(names[MOST_NAMED:])}


def roughly(ratio: float) -> float:
    """The nearest rung of 1, 1.1, 1.2, 1.5, 2, 3, 5, 7, 10, 11…, which hides a peer's figure."""
    if ratio <= 0:
        return 0.0
    power, rest = divmod(math.log10(min(max(ratio, 1e-99), 1e99)), 1)
    rung = LADDER[np.abs(np.log10(LADDER) - rest).argmin()]
    return float(f"{rung * 10**power:.2g}")
