"""One row for each person. These tasks run wherever the rows are.

A row arrives with its person's digest in its last columns. Of a person's rows, the one with the
least hash of values and digest is kept. So the choice depends on that person's rows alone, and not
on their order. The digest is hashed too, or every person would favour the same values.
"""

import numpy as np

from fedvol_client.reading.values.person import PERSON_BITS, PERSON_WIDTH
from fedvol_client.summary.outofcore.grouping import range_offsets
from fedvol_client.summary.outofcore.workspace import Columns
from fedvol_client.summary.rows import sort_batch
from fedvol_core.arrays import Floats, Ints
from fedvol_core.utilities.hashing import row_hashes


def one_row_each(rows: Floats) -> Floats:
    """The row that stands for each person, with the digest still beside it, sorted by digest."""
    rows = np.ascontiguousarray(rows + 0.0)  # rows are hashed by their bits: one zero, one NaN
    rows[np.isnan(rows)] = np.nan
    people = rows[:, -PERSON_WIDTH:]
    order = np.lexsort((row_hashes(rows.view(np.uint64)), *people.T[::-1]))
    people, first = people[order], np.ones(len(rows), dtype=np.bool_)
    first[1:] = (people[1:] != people[:-1]).any(axis=1)
    return rows.take(order[first], axis=0)


def sort_by_person(rows: Floats) -> tuple[list[Columns], tuple[Ints, int]]:
    """Store one row for each person of a batch, sorted by digest.

    Also return the offset at which each range of digests starts, and how many rows went in.
    """
    kept = one_row_each(rows)
    keys = kept[:, -PERSON_WIDTH].astype(np.uint64) << np.uint64(64 - PERSON_BITS)
    return [(kept,)], (range_offsets(keys), len(rows))


def choose_rows(runs: Columns) -> tuple[list[Columns], tuple[Ints, int]]:
    """`sort_batch` of one row for each person, given all that was stored of some people."""
    return sort_batch(one_row_each(runs[0])[:, :-PERSON_WIDTH])
