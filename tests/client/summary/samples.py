"""Awkward tables, and everything that a provider would send about one."""

import numpy as np
import polars as pl

from fedvol_client.summary import Table
from fedvol_client.trusted.placing import discretise
from fedvol_core.protocol.keys import derive_keys
from fedvol_core.trusted.disclosure import joined_grams, settle
from fedvol_core.utilities.scale import pooled_scale
from tests import support
from tests.support import trusted_terms

KEYS = derive_keys(b"secret", b"", b"", b"")
SETTINGS = {
    "columns": ["size", "age", "rare", "fuel"],
    "column": {
        "fuel": {"categories": ["electric", "petrol", "diesel", "hybrid"]},
        "size": {"max": 2.5},
    },
    "omega": 0.5,
    "missing": "mean",
}


def terms_with(**settings):
    return trusted_terms({"name": "test", "providers": ["a", "b"]} | SETTINGS | settings)


def awkward_frame(count=4_000, seed=0):
    """With copies, crowded cells, gaps, both zeros, clipped values and rows to withhold."""
    random = np.random.default_rng(seed)
    age = random.normal(size=count).round(1)
    age[random.random(count) < 0.02] = np.nan
    fuel = random.choice(["petrol", "diesel"], count).astype(object)
    fuel[:3], fuel[3:5] = "electric", "hybrid"
    rare = np.zeros(count)
    rare[4:9] = 1  # five, until the hybrid among them is withheld
    frame = pl.DataFrame(
        {"size": random.normal(size=count), "age": age, "rare": rare, "fuel": fuel.tolist()}
    )
    return pl.concat([frame, frame[: count // 4]])[random.permutation(count + count // 4)]


def table_of(rows, terms, batch=500, workspace=None):
    batches = (rows[start : start + batch] for start in range(0, len(rows), batch))
    return support.table_of(batches, terms, workspace)


def sent(table: Table):
    """The exact contents of the provider's messages, under a plan with blocks of every size."""
    grid = discretise(table, pooled_scale([table.moments]), KEYS)
    cells = grid.cells
    planned = grid.planned(np.log2(cells.tokens[:, 15] + 1.0).astype(np.uint16))
    placement = settle(planned, table.terms.min_group)
    arrays = vars(table.moments) | {
        "tokens": cells.tokens,
        "counts": cells.counts,
        "tags": cells.tags,
        "placement": placement,
        "grams": joined_grams(planned, placement),
    }
    return {name: array.tobytes() for name, array in arrays.items()} | {
        "totals": (table.rows, table.distinct_rows, table.withheld, table.withheld_for),
        "digest": table.digest,
        "grid": (grid.coarse_cells, grid.dominated),
    }
