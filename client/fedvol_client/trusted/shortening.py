"""Keep a table's shape and its blocks from giving away the few cells in which they differ.

The shape and the blocks sum the same cells, each shortened in its own way. Subtracting one from the
other leaves only the cells that were shortened, and that difference must pass the disclosure rules
as a block does. Where it would not, the provider lowers its own limit until it does.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

import numpy as np

from fedvol_core.arrays import Floats
from fedvol_core.trusted.disclosure import is_dominated
from fedvol_core.trusted.leverage import Spread
from fedvol_core.utilities.influence import SHAPE_BOUND, Bound

LOWERING = 0.8  # of the limit at each step; smaller steps would take more passes over the table
ROUNDING = 1e-12  # of a cell's squared length


@dataclass(frozen=True)
class Difference:
    """What some cells leave when the blocks are subtracted from the shape."""

    cells: int  # all of them
    sizes: tuple[int, float, float]  # of the terms that are left: their number, sum and largest
    spread: Spread
    influence: float  # the most that any of the cells has in the blocks

    @classmethod
    def of(cls, vectors: Floats, bound: Bound) -> "Difference":
        in_shape, in_blocks = SHAPE_BOUND.shortened(vectors), bound.shortened(vectors)
        lengths = np.linalg.norm(in_shape, axis=1)
        sizes = np.linalg.norm(in_shape - in_blocks, axis=1)
        sizes *= np.linalg.norm(in_shape + in_blocks, axis=1)
        left = sizes > ROUNDING * lengths**2
        terms = in_shape[left] * (np.sqrt(sizes[left]) / lengths[left])[:, None]
        return cls(
            len(vectors),
            (int(left.sum()), float(sizes.sum()), float(sizes.max(initial=0.0))),
            Spread.of(terms, np.ones(len(terms), dtype=np.int64)),
            float(bound.influences(in_blocks).max(initial=0.0)),
        )


def safe_bound(
    bound: Bound, min_group: int, differences: Callable[[Bound], Iterable[Difference]]
) -> Bound:
    """`bound`, or a lower one if need be. `differences` gives one for each part of the table."""
    while True:
        parts = list(differences(bound))
        counts, sums, peaks = zip(*(part.sizes for part in parts), strict=True)
        # With most cells in it, the difference is no more telling than the blocks themselves.
        most_cells = 2 * sum(counts) > sum(part.cells for part in parts)
        influence = max(part.influence for part in parts)
        if not sum(counts) or most_cells or influence < ROUNDING:
            return bound
        if not (
            sum(counts) < min_group
            or is_dominated(max(peaks), sum(sums))
            or Spread.total([part.spread for part in parts]).alone()
        ):
            return bound
        bound = replace(bound, influence=LOWERING * influence)
