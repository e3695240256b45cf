"""How likely it is that another row of a table has each of a row's values."""

import numpy as np

from fedvol_core.arrays import Floats, Ints
from fedvol_core.terms import Terms
from fedvol_core.utilities.hashing import row_hashes


def chances_of(rows: Floats, counts: Ints, terms: Terms) -> Floats:
    """For (n, d) distinct rows. The product over a row is the chance of all its values.

    A column's chance stands at its first feature. The others, and gaps, have 1. Columns are taken
    as independent, except that a category may decide any of them, as a car's model does its engine.
    """
    chances, categories = np.ones(rows.shape), list[Ints]()
    for column, place in sorted(terms.placed_columns, key=lambda one: not one[0].is_category):
        own = rows[:, place]
        values = np.unique(row_hashes(own.view(np.uint64)), return_inverse=True)[1]
        # A row's repeats must not make its own numbers seem common. A category is common anyhow.
        itself = 0 if column.is_category else counts
        unseen = 0 if column.dimensions else 1  # a new embedding never comes up twice by chance
        chance = (_alike(values, counts) - itself + unseen) / (counts.sum() - itself + 1)
        for given in categories:
            both = _alike(values * (given.max() + 1) + given, counts) - itself
            chance = np.maximum(chance, both / (_alike(given, counts) - itself + 1))
        chances[:, place.start] = np.where(np.isnan(own[:, 0]), 1, chance)
        if column.is_category:
            categories.append(values)
    return chances


def _alike(values: Ints, counts: Ints) -> Floats:
    """For each row, how many have its value."""
    return np.bincount(values, counts)[values].astype(np.float64)
