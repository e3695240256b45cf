"""From a table to its grid. Under `merge_radius`, rows that lie close together first become one."""

import secrets
from collections.abc import Mapping

import numpy as np

from fedvol_client.summary import Table
from fedvol_client.summary.outofcore.workspace import LocalWorkspace, Status
from fedvol_client.trusted.grid import Grid
from fedvol_core.arrays import Bools, Bytes, Floats, Ints, evenly, run_starts, strides
from fedvol_core.notes import Note
from fedvol_core.protocol.keys import KEY_BYTES, StudyKeys, derive_keys
from fedvol_core.terms import Terms
from fedvol_core.trusted.merging import merge_rows
from fedvol_core.trusted.mode import TrustedMode
from fedvol_core.trusted.resale import SAMPLE_WIDTH, sample_of
from fedvol_core.trusted.tokens import Cells, halves, tokens_of
from fedvol_core.utilities.cells import cell_of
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


class MergedGrid(Grid):
    """Its cells are those of the kept rows. Its list also names the cells that merging emptied."""

    def __init__(
        self,
        rows: Floats,
        counts: Ints,
        scale: Scale,
        keys: StudyKeys,
        terms: Terms,
        status: Status,
    ) -> None:
        """`rows` are the table's distinct rows, unscaled, and `counts` their copies."""
        z = scale.standardise(rows)
        kept, merged_counts = _merged(z, np.isnan(rows), counts, terms, status)
        # Rule 2 now looks at the merged rows. Rounding makes a mean of equal values equal them.
        shown = kept.round(9) * scale.deviation + scale.mean
        shown[(kept == 0) & np.isnan(rows).any(axis=0)] = np.nan  # a gap was given the mean
        unit = Scale(np.zeros(z.shape[1]), np.ones(z.shape[1]))
        workspace, columns = LocalWorkspace(may_spill=False), [(kept, merged_counts), (shown,)]
        (((part, shown_part), _),) = workspace.run(lambda: (columns, None), [()])
        total = int(counts.sum())
        super().__init__([part], total, unit, keys, terms, workspace, status, [shown_part])

        self._listed = cells = super().cells
        if terms.match_cells:
            if len(kept) < len(z):
                cells = _with_emptied(cells, _tokens(z[:, : terms.grid_width], keys, terms.omega))
            sample = sample_of(keys.token, z[:, _sampled_features(terms, scale)], counts)
            self._listed = Cells(cells.tokens, cells.counts, cells.tags, sample)
            self.emptied_cells = len(cells) - len(self)

    @property
    def cells(self) -> Cells:
        return self._listed


def _merged(
    z: Floats, gaps: Bools, counts: Ints, terms: Terms, status: Status
) -> tuple[Floats, Ints]:
    """The kept rows and their counts. A gap does not keep two rows apart."""
    if gaps.any():
        z = np.where(gaps, np.nan, z)
    percent = -1

    def progress(done: float) -> None:
        nonlocal percent
        if int(100 * done) > percent:
            percent = int(100 * done)
            status(Note("merging-rows", {"done": done}))

    progress(0.0)
    kept, counts = merge_rows(z, counts, terms.merge_radius, terms.grid_width, progress)
    kept[np.isnan(kept)] = 0.0
    return kept, counts


def _tokens(z: Floats, keys: StudyKeys, omega: float) -> Bytes:
    pieces = [tokens_of(keys.token, cell_of(z[some], omega)) for some in strides(len(z), 1)]
    return np.concatenate(pieces)


def _with_emptied(cells: Cells, occupied: Bytes) -> Cells:
    """`cells`, and with a count and a tag of 0 each further cell among the `occupied` tokens."""
    tokens = np.concatenate([cells.tokens, occupied])
    words = halves(tokens).astype(np.uint64)
    order = np.lexsort((words[:, 1], words[:, 0]))  # stable, so a kept cell leads its equals
    firsts = order[run_starts(words[order])]
    counts, tags = (np.pad(one, (0, len(occupied)))[firsts] for one in (cells.counts, cells.tags))
    return Cells(tokens[firsts], counts, tags)


def _sampled_features(terms: Terms, scale: Scale) -> Ints:
    """A few features, spread over those to which noise can be added."""
    numeric = (scale.deviation > 0) & [not column.has_levels for column in terms.feature_columns]
    return evenly(np.flatnonzero(numeric[: terms.grid_width]), SAMPLE_WIDTH)
