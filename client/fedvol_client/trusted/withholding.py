"""Take out the rows that a whole table singles out, before anything is sent about it.

Rows are never withheld later: the difference from what was sent before would be those rows.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fedvol_client.summary import Table
from fedvol_client.summary import rows as tasks
from fedvol_client.summary.outofcore.workspace import Columns, Stored, Workspace
from fedvol_client.summary.table import moments_in
from fedvol_core.arrays import Floats, Ints, offsets
from fedvol_core.errors import InputError
from fedvol_core.limits import HEAVY_LOSS
from fedvol_core.terms import Terms
from fedvol_core.trusted.disclosure import FEW, singled_out, with_copies, witnesses
from fedvol_core.trusted.leverage import Spread
from fedvol_core.utilities import utility_of
from fedvol_core.utilities.scale import Scale, pooled_scale

# A feature is named as part of a broken pattern if it has this much of the largest weight in it.
_NAMED_WEIGHT = 0.2
# Rows are taken in pieces that fit a processor's cache, but are so many that most are slight.
_ROWS_AT_ONCE, _ROWS_A_FEATURE = 4_096, 256
MOST_MERGED_VALUES = 1 << 27  # distinct rows × features under `merge_radius`: 1 GiB


def withheld_from(table: Table) -> Table:
    """The table once no row breaks rule 2 or rule 4. It takes the place of the one given."""
    terms = table.terms
    if terms.min_group > 1:
        table = _withheld_from(table)
    distinct, most = table.distinct_rows, MOST_MERGED_VALUES // len(terms.features)
    if terms.merge_radius and distinct > most:
        raise InputError(
            f"The terms set merge_radius, which needs all rows in memory at once. The table "
            f"has {distinct:,} distinct rows, and the limit at {len(terms.features):,} "
            f"features is {most:,}. Use fewer rows, or ask the operator for terms without it."
        )
    return table


def counts_copies(outlines: Sequence[tasks.Outline], terms: Terms) -> bool:
    """Whether the copies of a row count, in the rules and in the matrix.

    They do under prediction, unless they are few. The moments count each distinct row once, so
    the difference would give those few away.
    """
    copies = sum(outline.rows - outline.distinct_rows for outline in outlines)
    return utility_of(terms).is_judged and (copies > FEW or terms.min_group == 1)


def heavy_losses(table: Table) -> list[bool]:
    """Whether each of `LOSSES` befell many of the rows."""
    chosen = max(table.rows + table.withheld, 1)
    kept = chosen + table.further_rows
    lost = table.dropped / (kept + table.dropped), table.withheld / chosen, table.clipped / kept
    return [fraction >= HEAVY_LOSS for fraction in lost]


def _withheld_from(table: Table) -> Table:
    terms, workspace, parts, outlines = table.terms, table.workspace, table.parts, [*table.outlines]
    singling, alone = set[int](), []
    # Withholding a row can leave another exposed, so look until none is.
    while True:
        starts = offsets(np.array([len(part) for part in parts]))
        copies = counts_copies(outlines, terms)
        places, features = _rare(parts, starts, terms, copies, workspace)
        size = sum(outline.rows for outline in outlines) if copies else starts[-1]
        # A table that is too small is declined as a whole, and nearly all its rows stand alone.
        if not features and size >= terms.min_group:
            places, features = _alone(parts, starts, copies, workspace)
            owners = np.searchsorted(starts, places, side="right") - 1
            for owner, place in zip(owners, places - starts[owners], strict=True):
                alone.append(workspace.fetch(parts[owner].cut(place, place + 1))[0].copy())
        if not len(places):
            break
        singling.update(features)
        by_part = np.split(places, np.searchsorted(places, starts[1:-1]))
        jobs = {at: (parts[at], own - starts[at]) for at, own in enumerate(by_part) if len(own)}
        done = workspace.run(_without, jobs.values())
        for index, ((part,), outline) in zip(jobs, done, strict=True):
            parts[index], outlines[index] = part, outline
    return replace(
        table,
        outlines=outlines,
        withheld=table.rows - sum(outline.rows for outline in outlines),
        withheld_for=tuple(
            dict.fromkeys(terms.feature_columns[at].name for at in sorted(singling))
        ),
        alone=alone,
    )


def _without(part: Columns, places: Ints) -> tuple[list[Columns], tasks.Outline]:
    rows, counts = (np.delete(column, places, axis=0) for column in part)
    return [(rows, counts)], tasks.outline_of(rows, counts)


def _rare(
    parts: Sequence[Stored], starts: Ints, terms: Terms, copies: bool, workspace: Workspace
) -> tuple[Ints, list[int]]:
    """The sorted places in the table of the rows that break rule 2, and through which features."""
    slices = terms.category_slices
    jobs = ((part, slices, at, copies) for part, at in zip(parts, starts, strict=False))
    places, rows = zip(*(found for _, found in workspace.run(_witnesses, jobs)), strict=True)
    exposed, features = singled_out(np.concatenate(rows), slices)
    return np.unique(np.concatenate(places)[exposed]), features


def _witnesses(
    part: Columns, categories: Sequence[slice], start: int, copies: bool
) -> tuple[list[Columns], tuple[Ints, Floats]]:
    if copies:
        each = with_copies(part[1])
        places = each[witnesses(part[0][each], categories)]
    else:
        places = witnesses(part[0], categories)
    return [], (start + places, part[0][places])


def _alone(
    parts: Sequence[Stored], starts: Ints, copies: bool, workspace: Workspace
) -> tuple[Ints, list[int]]:
    """The same for rule 4. The pooled mean is not yet known, so a gap takes the table's own."""
    scale = pooled_scale([moments_in(parts, workspace)])
    jobs = ((part, scale, at, copies) for part, at in zip(parts, starts, strict=False) if len(part))
    groups = Spread.total(spread for _, spread in workspace.run(_spread, jobs)).alone()
    # The rest of a group may be ordinary once its farthest row has gone.
    places = sorted({int(group.labels[0]) for group in groups})
    weights = [np.abs(group.direction) for group in groups]
    named = [np.flatnonzero(one >= _NAMED_WEIGHT * one.max()).tolist() for one in weights]
    return np.array(places, dtype=np.int64), [feature for some in named for feature in some]


def _spread(part: Columns, scale: Scale, start: int, copies: bool) -> tuple[list[Columns], Spread]:
    (rows, counts), places = part, start + np.arange(len(part[0]))
    size = max(_ROWS_AT_ONCE, _ROWS_A_FEATURE * rows.shape[1])
    pieces = (slice(first, first + size) for first in range(0, len(rows), size))
    return [], Spread.total(
        Spread.of(scale.standardise(rows[s]), places[s], counts[s] if copies else None)
        for s in pieces
    )
