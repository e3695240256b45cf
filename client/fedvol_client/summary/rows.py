"""Tasks that turn batches of rows into parts of distinct rows. They run wherever the rows are."""

import hashlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from fedvol_client.summary.outofcore.grouping import Groups, range_offsets
from fedvol_client.summary.outofcore.workspace import Columns
from fedvol_core.arrays import Floats, Ints, strides
from fedvol_core.utilities.hashing import row_hashes
from fedvol_core.utilities.scale import Moments, combine, moments_of

RUN_BYTES = 8 << 20  # smaller batches are joined

_NEGATIVE_ZERO = np.iinfo(np.int64).min


@dataclass(frozen=True)
class Outline:
    """What the whole table needs to know of one part."""

    rows: int  # copies included
    distinct_rows: int
    digest: bytes


def gathered(batches: Iterable[Floats], width: int) -> Iterator[Floats]:
    """The same rows in at least one batch, with small batches joined."""
    waiting: list[Floats] = []
    size, given = 0, False
    for batch in batches:
        waiting.append(batch)
        size += batch.nbytes
        if size >= RUN_BYTES:
            yield batch if len(waiting) == 1 else np.concatenate(waiting)
            waiting, size, given = [], 0, True
    if waiting or not given:
        yield np.concatenate([np.empty((0, width)), *waiting])


def sort_batch(rows: Floats) -> tuple[list[Columns], tuple[Ints, int]]:
    """Store (hash, count, row) for each distinct row, sorted by hash.

    Also return the offset at which each range of hashes starts, and how many rows went in.
    """
    rows = np.ascontiguousarray(rows, dtype=np.float64)
    hashes, plain = np.empty(len(rows), dtype=np.uint64), False
    for some in strides(*rows.shape):
        if not plain and _has_odd_bits(rows[some]):
            # Rows are compared by their bits, so there must be one zero and one NaN.
            rows, plain = rows + 0.0, True
            rows[np.isnan(rows)] = np.nan
        hashes[some] = row_hashes(rows[some].view(np.uint64))
    groups = Groups.of(hashes, rows.view(np.uint64))
    hashes = hashes.take(groups.leaders)
    run = (hashes, groups.sizes(), rows.take(groups.leaders, axis=0))
    return [run], (range_offsets(hashes), len(rows))


def _has_odd_bits(rows: Floats) -> bool:
    return bool(rows.view(np.int64).min() == _NEGATIVE_ZERO or np.isnan(rows.max()))


def merge_part(runs: Columns) -> tuple[list[Columns], Outline]:
    """Store the (row, count) of one part's distinct rows, in order of hash."""
    hashes, counts, rows = runs
    if (hashes[1:] <= hashes[:-1]).any():
        groups = Groups.of(hashes, rows.view(np.uint64))
        rows, counts = rows.take(groups.leaders, axis=0), groups.sums(counts)
    return [(rows, counts)], outline_of(rows, counts)


def outline_of(rows: Floats, counts: Ints) -> Outline:
    digest = hashlib.sha256(rows.data)
    digest.update(counts.data)
    return Outline(int(counts.sum()), len(rows), digest.digest())


def part_moments(part: Columns) -> tuple[list[Columns], Moments]:
    rows = part[0]
    pieces = [moments_of(rows[some]) for some in strides(*rows.shape)] or [moments_of(rows)]
    return [], combine(pieces)
