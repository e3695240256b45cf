"""The four rules that every block must pass before it leaves a provider.

1. It has at least `min_group` cells.
2. It singles out no row: no category occurs in just 1 to 4 of its distinct rows, and no feature has
   one value in all but 1 to 4 of them, or of those that have a value there.
3. No cell carries over half of its trace.
4. No group of 1 to 4 cells stands alone, as `fedvol_core.trusted.leverage` defines that.

`min_group = 1` turns all four off. Under prediction a provider sends one matrix of its rows, and
every rule counts rows, copies included.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from fedvol_core.arrays import Bools, Floats, Ints

FEW = 4
_HEAD = 32  # rows; more than 2 · FEW, so that only one value can be in all but FEW of them


@dataclass(frozen=True)
class Planned:
    """A provider's planned blocks, as the rules need them."""

    cells: Ints  # (B,)
    gram: Floats  # (B, w, w)
    peak: Floats  # (B,) the largest |μ|² of a cell
    singles_out: Callable[[Ints], bool]  # rule 2, for the union of the given blocks
    stands_alone: Callable[[Ints], bool]  # rule 4, likewise


def singled_out(rows: Floats, categories: Sequence[slice]) -> tuple[Bools, list[int]]:
    """Which of (n, d) distinct rows break rule 2, and through which features. NaN is a value."""
    exposed = np.zeros(len(rows), dtype=np.bool_)
    features = []
    # A value in all but FEW rows shows among any FEW + 1. Sorting puts the gaps last.
    for values in np.sort(rows, axis=0)[: FEW + 1]:
        differs = _differs(rows, values)
        # Gaps must not hide a rare value: they take the mean, and add nothing to its products.
        for others in (differs, differs & ~np.isnan(rows)):
            counts = others.sum(axis=0)
            rare = np.flatnonzero((counts > 0) & (counts <= FEW))
            exposed |= others[:, rare].any(axis=1)
            features += rare.tolist()
    for indicators in categories:
        first = _in_first_category(rows, indicators)  # the loop above has covered the others
        if 0 < np.count_nonzero(first) <= FEW:
            exposed |= first
            features.append(indicators.start)
    return exposed, features


def witnesses(rows: Floats, categories: Sequence[slice]) -> Ints:
    """The places of a few of (n, d) distinct rows that stand for all of them under rule 2.

    The rule only counts up to FEW + 1: rows that differ from a value, or rows in a category. These
    rows keep every such count, so `singled_out` finds the same rows among the witnesses of several
    pieces as among the pieces themselves.
    """
    if len(rows) <= _HEAD:
        return np.arange(len(rows))
    head = rows[:_HEAD]
    places = [np.arange(_HEAD)]
    usual = np.sort(head, axis=0)[_HEAD // 2]
    for feature in np.flatnonzero(_differs(head, usual).sum(axis=0) <= FEW).tolist():
        places.append(np.flatnonzero(_differs(rows[:, feature], usual[feature]))[: FEW + 1])
    for feature in np.flatnonzero(np.isnan(rows).any(axis=0)).tolist():
        present = np.flatnonzero(~np.isnan(rows[:, feature]))
        places.append(present[witnesses(rows[present, feature, None], ())])
    for indicators in categories:
        if np.count_nonzero(_in_first_category(head, indicators)) <= FEW:
            places.append(np.flatnonzero(_in_first_category(rows, indicators))[: FEW + 1])
    return np.unique(np.concatenate(places))


def with_copies(counts: Ints) -> Ints:
    """The places of distinct rows, each as often as it has copies. No rule counts past FEW + 1."""
    return np.repeat(np.arange(len(counts)), np.minimum(counts, FEW + 1))


def _in_first_category(rows: Floats, indicators: slice) -> Bools:
    """The first category has no indicator of its own."""
    first: Bools = np.abs(rows[:, indicators].sum(axis=1)) < 1e-6
    return first


def _differs(a: Floats, b: Floats) -> Bools:
    differs: Bools = (a != b) & ~(np.isnan(a) & np.isnan(b))
    return differs


def is_dominated(peak: float, trace: float) -> bool:
    """Whether one cell breaks rule 3."""
    return peak > trace / 2


def settle(planned: Planned, min_group: int) -> Ints:
    """For each planned block, the block that it is sent in. 0 is the main block.

    A block that fails rule 1, 2 or 3 joins the main block. One that fails only rule 4 takes in the
    next blocks of the plan until it passes: their holders are alike, so that costs the shares far
    less. A main block that fails takes the largest other. What is left when all have joined is the
    whole table, which the client checks earlier.
    """
    traces = np.trace(planned.gram, axis1=1, axis2=2)

    def passes_first_rules(blocks: Ints) -> bool:
        if planned.cells[blocks].sum() < min_group:
            return False
        if min_group == 1:
            return True
        dominated = is_dominated(planned.peak[blocks].max(), traces[blocks].sum())
        return not dominated and not planned.singles_out(blocks)

    def passes_rule_4(blocks: Ints) -> bool:
        return min_group == 1 or not planned.stands_alone(blocks)

    def passes(blocks: Ints) -> bool:
        return passes_first_rules(blocks) and passes_rule_4(blocks)

    placement = np.zeros(len(planned.cells), dtype=np.int64)
    waiting: list[int] = []
    for block in range(1, len(placement)):
        if not passes_first_rules(np.array([block])):
            continue
        waiting.append(block)
        blocks = np.array(waiting)
        if passes_rule_4(blocks) and (len(blocks) == 1 or passes_first_rules(blocks)):
            placement[blocks], waiting = blocks[0], []
    while placement.any() and not passes(np.flatnonzero(placement == 0)):
        largest = np.bincount(placement, planned.cells)[1:].argmax() + 1
        placement[placement == largest] = 0
    return np.unique(placement, return_inverse=True)[1]


def joined_grams(planned: Planned, placement: Ints) -> Floats:
    """The Gram matrices to send, given `settle`'s placement."""
    grams = np.zeros((placement.max() + 1, *planned.gram.shape[1:]))
    np.add.at(grams, placement, planned.gram)
    return grams
