"""Values that stand for "not known", such as -9 or 9999, where the terms do not declare them."""

import re

import numpy as np

from fedvol_core.arrays import Floats, Ints

SAMPLE = 10_000  # values of a chunk that are looked at, spread evenly
FEWEST_VALUES = 20
MOST_CODES = 3  # at each end, as in -7, -8 and -9
FEWEST_LEVELS = 10  # among fewer distinct values, a wide gap means little

# What codebooks use: -1, -9, -99, -9999, 99, 998, 888, 999.9 and the like.
_CODE = re.compile(r"-[1-9]|9|-?(?:9+[6-9]|8{2,}|7{2,})|-?9{2,}\.9+")


def find_sentinels(values: Floats) -> list[float]:
    """Those at either end of finite (n,) `values` that repeat, and lie far from all the rest."""
    # Sorting is the cost. In a long column it is done only if the least or the greatest repeats.
    if len(values) > SAMPLE and ((values == values.min()) | (values == values.max())).sum() <= 2:
        return []
    ordered = np.sort(values[:: 1 + len(values) // SAMPLE])
    if len(ordered) < FEWEST_VALUES:
        return []
    ends = [*ordered[: MOST_CODES + 1].tolist(), *ordered[-MOST_CODES - 1 :].tolist()]
    if len(set(ends)) == len(ends):  # as in most columns of measurements
        return []
    levels, counts = np.unique(ordered, return_counts=True)
    # Codes at one end would widen the range that the other end is measured by, so both are tried.
    found: list[float] = []
    for _ in range(2):
        if low := _count_apart(levels, counts):
            found += levels[:low].tolist()
            levels, counts = levels[low:], counts[low:]
        if high := _count_apart(levels[::-1], counts[::-1]):
            found += levels[-high:].tolist()
            levels, counts = levels[:-high], counts[:-high]
    return sorted(found)


def _count_apart(levels: Floats, counts: Ints) -> int:
    """How many of the first distinct values are sentinels. The values rise, or fall."""
    for count in range(min(MOST_CODES, len(levels) - 2), 0, -1):
        if counts[:count].max() < 2:
            continue
        ends, rest = levels[:count].tolist(), levels[count:]
        gap, spread = abs(float(rest[0]) - ends[-1]), abs(float(rest[-1]) - float(rest[0]))
        varied = len(rest) >= FEWEST_LEVELS
        if all(_CODE.fullmatch(f"{value:.12g}") for value in ends):
            only_negatives = max(ends) < 0 <= rest.min() and gap > 2 * abs(rest[1] - rest[0])
            if gap > (spread / 2 if varied else 2 * spread) or only_negatives:
                return count
        elif varied and counts[:count].min() > 1 and gap > spread:
            return count
    return 0
