"""The flag for cells that are each worth far more than the others': noise, or extreme rows.

How far two honest samples differ depends on the tails of the data, which no moment reveals. The
shapes of a study with `max_influence` have their tails shortened, so only those are compared.
"""

import math

import numpy as np

from fedvol_core.arrays import evenly
from fedvol_core.games.flagging import roughly
from fedvol_core.trusted.flags.overview import FEWEST_CELLS, Flags, Overview

MOST_FEATURES = 32
CELLS_PER_FEATURE = 2  # for a table to have a shape
RIDGE = 1e-3  # keeps collinear and locally constant columns comparable
SMALLEST_PREMIUM = 1.1  # the ratio of value per cell
ERRORS = 4  # times 1 / √cells; tuned
# Merging and cells thin a crowded table's core, which widens what is left: this much, in the
# logarithm of value per cell, per logarithm of the ratio of rows per cell. Tuned.
CROWDING_BIAS = 0.4


def shape_flags(overview: Overview) -> Flags:
    ledger, cells = overview.ledger, overview.cells
    # Rare categories come and go by chance, which says nothing of a table's shape.
    places = evenly(np.flatnonzero(ledger.scale.deviation * ~overview.indicator), MOST_FEATURES)
    least = max(FEWEST_CELLS, CELLS_PER_FEATURE * len(places))
    shapes = {
        provider: profile.shape[np.ix_(places, places)] / profile.cells
        for provider, profile in enumerate(ledger.profiles)
        if profile.shape is not None and profile.cells >= least
    }
    if len(shapes) < 2 or not len(places):
        return
    providers, products = np.array([*shapes]), np.array([*shapes.values()])
    # An outlier shrinks everyone else's standardised values, so the median sets the ridge's unit.
    squares = np.maximum(np.median(np.einsum("mii->mi", products), axis=0), 1e-24)
    worth = np.linalg.slogdet(products + RIDGE * np.diag(squares))[1] / len(places)
    crowding = np.log(np.where(overview.copiers, overview.distinct, overview.rows) / cells)
    for at, provider in enumerate(providers.tolist()):
        peers = np.delete(providers, at)
        premium = worth[at] - np.median(np.delete(worth, at))
        bias = CROWDING_BIAS * max(crowding[provider] - np.median(crowding[peers]), 0)
        error = math.sqrt(1 / cells[provider] + 1 / cells[peers].sum())
        if premium - bias > max(math.log(SMALLEST_PREMIUM), ERRORS * error):
            rows, ratio = int(overview.distinct[provider]), roughly(math.exp(premium))
            flag = overview.comparison("value-in-few-rows", distinct_rows=rows, ratio=ratio)
            yield provider, flag
