"""From a table to its grid."""

import secrets
from collections.abc import Mapping

from fedvol_client.summary import Table
from fedvol_client.trusted.grid import Grid
from fedvol_client.trusted.merged import MergedGrid
from fedvol_core.protocol.keys import KEY_BYTES, StudyKeys, derive_keys
from fedvol_core.trusted.mode import TrustedMode
from fedvol_core.utilities.scale import Scale, pooled_scale


def discretise(table: Table, scale: Scale, keys: StudyKeys) -> Grid:
    """The table's grid on this scale, with tokens under these keys."""
    terms = table.terms
    if terms.merge_radius:
        return MergedGrid(*table.in_memory(), scale, keys, terms, table.status)
    return Grid(table.parts, table.rows, scale, keys, terms, table.workspace, table.status)


def grids_of(tables: Mapping[str, Table], scale: Scale) -> dict[str, Grid]:
    """Each table's grid, outside any study. Which cells match does not depend on the key."""
    secret = secrets.token_bytes(KEY_BYTES)
    grids = {}
    for name, table in tables.items():
        own = TrustedMode(table.terms).token_key(name.encode())
        grids[name] = discretise(table, scale, derive_keys(secret, b"", b"", own))
    return grids


def own_grid(table: Table) -> Grid:
    """The grid that a table would have on its own scale."""
    return grids_of({"": table}, pooled_scale([table.moments]))[""]
