"""The flag for a rare category that one provider has far more of than the others.

Standardising makes a rare category's rows outliers that no bound can clip, and the category is a
whole dimension of the volume. So relabelling a few rows can double a share.
"""

import numpy as np

from fedvol_core.arrays import Floats
from fedvol_core.games.flagging import first_named
from fedvol_core.notes import Note
from fedvol_core.trusted.flags.overview import Flags, Overview

RARE = 0.02  # of the others' rows
FAVOURED = 3.0  # its rate, over the others'
CHANCE = 0.01  # that a provider sampled like the others is flagged


def category_flags(overview: Overview) -> Flags:
    if not overview.indicator.any():
        return
    from scipy.special import bdtrc

    names, held, rows = _levels(overview)
    all_held, all_rows = held.sum(axis=0), np.maximum(rows.sum(axis=0), 1)
    theirs = (all_held - held) / np.maximum(all_rows - rows, 1)
    rare = (theirs < RARE) & (rows < all_rows)
    # Had the category's rows been dealt out by size, how likely is a hand as good as its own?
    chance = bdtrc(held - 1, all_held.astype(np.int64), rows / all_rows)
    allowed = CHANCE / np.maximum(rare.sum(axis=1, keepdims=True), 1)
    favoured = rare & (held > FAVOURED * theirs * rows) & (chance < allowed)
    for provider in np.flatnonzero(favoured.any(axis=1)).tolist():
        levels = np.flatnonzero(favoured[provider])
        levels = levels[np.argsort(chance[provider, levels], kind="stable")]
        named, count = [names[level] for level in levels], int(held[provider, levels[0]])
        yield provider, Note("rare-category", first_named(named) | {"distinct_rows": count})


def _levels(overview: Overview) -> tuple[list[str], Floats, Floats]:
    """Every level, the first too; (M, levels) the rows that have it, and those with any value."""
    names: list[str] = []
    held, rows = [], []
    start = 0
    for column in overview.ledger.terms.read_columns:
        part = slice(start, start := start + column.width)
        if overview.indicator[part.start]:
            rates = overview.mean[:, part]
            rates = np.column_stack([1 - rates.sum(axis=1), rates])
            names += [f"{column.name}={level}" for level in column.categories or ("false", "true")]
            rows.append(np.broadcast_to(overview.count[:, part.start, None], rates.shape))
            held.append(np.round(np.clip(rates, 0, 1) * rows[-1]))
    return names, np.hstack(held), np.hstack(rows).astype(np.float64)
