"""A study's rounds played again from everyone's tables, with no messages and no study secret."""

from collections.abc import Mapping

import numpy as np

from fedvol_client.summary import Grid, Table
from fedvol_core.arrays import Floats
from fedvol_core.cells.census import take_census
from fedvol_core.cells.disclosure import joined_grams, settle
from fedvol_core.cells.influence import block_bound, whitening_of
from fedvol_core.cells.ledger import Account, Ledger
from fedvol_core.cells.plan import make_plan
from fedvol_core.cells.scale import Scale
from fedvol_core.utilities import utility_of


def replayed_ledger(
    tables: Mapping[str, Table],
    grids: Mapping[str, Grid],
    scale: Scale,
    whitening: Floats | None = None,
) -> Ledger:
    """What the coordinator would hold, had each provider answered honestly for its table.

    If the terms bound influence and no `whitening` is given, it follows from these grids.
    """
    terms = next(iter(tables.values())).terms
    if terms.max_influence and whitening is None:
        pooled = np.sum([grids[name].shape() for name in tables], axis=0)
        whitening = whitening_of(pooled, sum(len(grids[name]) for name in tables))
    census = take_census([grids[name].cells for name in tables])
    layout, assignments = make_plan(census, terms.min_group, utility_of(terms).width)
    accounts, answers = [], []
    for (name, table), assignment in zip(tables.items(), assignments, strict=True):
        grid = grids[name]
        planned = grid.planned(assignment, block_bound(terms, whitening))
        placement = settle(planned, terms.min_group)
        answers.append((placement, joined_grams(planned, placement)))
        accounts.append(Account(name, table.moments, table.rows, len(grid), grid.coarse_cells))
    return Ledger(terms, tuple(accounts), scale, layout.overlap, layout.blocks(answers))
