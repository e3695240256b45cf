"""A study's rounds played again from everyone's tables, with no messages and no study secret."""

from collections.abc import Mapping

import numpy as np

from fedvol_client.summary import Table
from fedvol_client.trusted.blocks import answer_plan
from fedvol_client.trusted.grid import Grid
from fedvol_core.arrays import Floats
from fedvol_core.trusted.ledger import TrustedProfile
from fedvol_core.trusted.plan import features_asked, plan_study
from fedvol_core.trusted.pool import TrustedPool
from fedvol_core.utilities import utility_of
from fedvol_core.utilities.influence import block_bound, whitening_of
from fedvol_core.utilities.scale import Scale


def replayed_ledger(
    tables: Mapping[str, Table],
    grids: Mapping[str, Grid],
    scale: Scale,
    whitening: Floats | None = None,
    width: int | None = None,
) -> TrustedPool:
    """What the coordinator would hold, had each provider answered honestly for its table.

    If the terms bound influence and no `whitening` is given, it follows from these grids. So does
    the `width` of the Gram matrices.
    """
    terms = next(iter(tables.values())).terms
    if terms.max_influence and whitening is None:
        pooled = np.sum([grids[name].shape() for name in tables], axis=0)
        whitening = whitening_of(pooled, sum(len(grids[name]) for name in tables))
    profiles = tuple(_profile(name, table, grids[name]) for name, table in tables.items())
    lists = (grids[name].cells for name in tables)
    features = utility_of(terms).features_of(width) if width else features_asked(profiles, terms)
    layout, assignments = plan_study(lists, profiles, terms)
    bound = block_bound(terms, whitening)
    answers = [
        answer_plan(tables[name], grids[name], scale, features, assignment, bound)
        for name, assignment in zip(tables, assignments, strict=True)
    ]
    blocks = layout.blocks([placed for placed, _ in answers], [grams for _, grams in answers])
    resales, twins = layout.resales.tolist(), layout.twins.tolist()
    return TrustedPool(terms, profiles, scale, layout.overlap, blocks, resales, twins, whitening)


def _profile(name: str, table: Table, grid: Grid) -> TrustedProfile:
    return TrustedProfile(
        name,
        table.moments,
        table.rows,
        len(grid),
        grid.coarse_cells,
        grid.emptied_cells,
        shape=grid.shape() if table.terms.max_influence else None,
    )
