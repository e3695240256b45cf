"""Names for the array types in use, and grouping helpers that NumPy lacks."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]
Bytes = NDArray[np.uint8]

# Sums go stride by stride, so this fixes the last bits of a table's moments.
CACHED_VALUES = 1 << 16
_LOOP_VALUES = 1 << 10  # enough to hide what starting one of NumPy's inner loops costs


def strides(rows: int, width: int, values: int = CACHED_VALUES) -> Iterator[slice]:
    """Ranges of rows short enough that several passes over one stay in the processor's cache."""
    step = max(1, values // width)
    return (slice(start, start + step) for start in range(0, rows, step))


def by_row(operation: np.ufunc, rows: Floats, values: Floats, out: Floats | None = None) -> Floats:
    """`operation(rows, values, out)` for (n, d) rows and (d,) values, but quicker if d is small."""
    out = np.empty_like(rows, dtype=np.float64) if out is None else out
    together, done = _LOOP_VALUES // max(1, len(values)), 0
    if 1 < together < len(rows) and rows.flags.c_contiguous and out.flags.c_contiguous:
        done = len(rows) - len(rows) % together
        long = (-1, together * len(values))
        operation(rows[:done].reshape(long), np.tile(values, together), out[:done].reshape(long))
    operation(rows[done:], values, out[done:])
    return out


def offsets(lengths: Ints) -> Ints:
    """Where each of consecutive runs starts, with the total as a last entry."""
    return np.concatenate(([0], np.cumsum(lengths))).astype(np.int64)


def spans(starts: Ints, lengths: Ints) -> Ints:
    """The ranges `start .. start + length - 1`, joined."""
    ends = offsets(lengths)
    return np.repeat(starts - ends[:-1], lengths) + np.arange(ends[-1])


def totals(groups: Ints, amounts: Ints, size: int) -> Ints:
    """The sum of whole `amounts` in each of `size` groups."""
    return np.bincount(groups, weights=amounts, minlength=size).astype(np.int64)


def run_starts(ordered: NDArray[np.generic]) -> Bools:
    """True where an entry of an (n,) or (n, k) array differs from the one before it."""
    starts = np.ones(len(ordered), dtype=np.bool_)
    differs = ordered[1:] != ordered[:-1]
    starts[1:] = differs if ordered.ndim == 1 else differs.any(axis=1)
    return starts


def number_rows(rows: Ints) -> tuple[Ints, Ints]:
    """Number the distinct rows of an (n, k) array, ordered by last column first.

    Returns each row's number, and for each number the index of a row that has it.
    """
    order = np.lexsort(rows.T)
    starts = run_starts(rows[order])
    numbers = np.empty(len(rows), dtype=np.int64)
    numbers[order] = np.cumsum(starts) - 1
    return numbers, order[starts]


def evenly(items: Ints, most: int) -> Ints:
    """At most so many of `items`, evenly spaced."""
    if len(items) <= most:
        return items
    return items[(2 * np.arange(most) + 1) * len(items) // (2 * most)]
