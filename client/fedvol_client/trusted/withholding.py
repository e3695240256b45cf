"""Take out the rows that a whole table singles out, before anything is sent about it.

Rows are never withheld later: the difference from what was sent before would be those rows.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from fedvol_client.summary import rows as tasks
from fedvol_client.summary.outofcore.workspace import Columns, Stored, Workspace
from fedvol_core.arrays import Floats, Ints, offsets
from fedvol_core.terms import Terms
from fedvol_core.trusted.disclosure import singled_out
from fedvol_core.trusted.leverage import Spread
from fedvol_core.utilities.scale import Scale, combine, pooled_scale

# A feature is named as part of a broken pattern if it has this much of the largest weight in it.
_NAMED_WEIGHT = 0.2
# Rows are taken in pieces that fit a processor's cache, but are so many that most are slight.
_ROWS_AT_ONCE, _ROWS_A_FEATURE = 4_096, 256


@dataclass
class Withheld:
    """What was taken out. It stays on this machine."""

    features: set[int] = field(default_factory=set)  # those that singled the rows out
    alone: list[Floats] = field(default_factory=list)  # the distinct rows that broke rule 4


def withhold(
    parts: list[Stored],
    outlines: list[tasks.Outline],
    terms: Terms,
    workspace: Workspace,
) -> Withheld:
    """Replace `parts` and their `outlines` until no row breaks rule 2 or rule 4."""
    withheld = Withheld()
    # Withholding a row can leave another exposed, so look until none is.
    while True:
        starts = offsets(np.array([len(part) for part in parts]))
        places, features = _rare(outlines, starts, terms)
        # A table that is too small is declined as a whole, and nearly all its rows stand alone.
        if not features and starts[-1] >= terms.min_group:
            places, features = _alone(parts, outlines, starts, workspace)
            owners = np.searchsorted(starts, places, side="right") - 1
            for owner, place in zip(owners, places - starts[owners], strict=True):
                withheld.alone.append(workspace.fetch(parts[owner].cut(place, place + 1))[0].copy())
        if not len(places):
            return withheld
        withheld.features.update(features)
        by_part = np.split(places, np.searchsorted(places, starts[1:-1]))
        jobs = {
            index: (parts[index], own - starts[index], terms.category_slices)
            for index, own in enumerate(by_part)
            if len(own)
        }
        done = workspace.run(tasks.withhold, jobs.values())
        for index, ((part,), outline) in zip(jobs, done, strict=True):
            parts[index], outlines[index] = part, outline


def _rare(outlines: Sequence[tasks.Outline], starts: Ints, terms: Terms) -> tuple[Ints, list[int]]:
    """The sorted places in the table of the rows that break rule 2, and through which features."""
    rows = np.concatenate([outline.witness_rows for outline in outlines])
    places = [o.witness_places + start for o, start in zip(outlines, starts, strict=False)]
    exposed, features = singled_out(rows, terms.category_slices)
    return np.concatenate(places)[exposed], features


def _alone(
    parts: Sequence[Stored], outlines: Sequence[tasks.Outline], starts: Ints, workspace: Workspace
) -> tuple[Ints, list[int]]:
    """The same for rule 4. The pooled mean is not yet known, so a gap takes the table's own."""
    scale = pooled_scale([combine([outline.moments for outline in outlines])])
    jobs = ((part, scale, start) for part, start in zip(parts, starts, strict=False) if len(part))
    groups = Spread.total(spread for _, spread in workspace.run(_spread, jobs)).alone()
    # The rest of a group may be ordinary once its farthest row has gone.
    places = sorted({int(group.labels[0]) for group in groups})
    weights = [np.abs(group.direction) for group in groups]
    named = [np.flatnonzero(one >= _NAMED_WEIGHT * one.max()).tolist() for one in weights]
    return np.array(places, dtype=np.int64), [feature for some in named for feature in some]


def _spread(part: Columns, scale: Scale, start: int) -> tuple[list[Columns], Spread]:
    rows, places = part[0], start + np.arange(len(part[0]))
    size = max(_ROWS_AT_ONCE, _ROWS_A_FEATURE * rows.shape[1])
    pieces = (slice(first, first + size) for first in range(0, len(rows), size))
    return [], Spread.total(Spread.of(scale.standardise(rows[s]), places[s]) for s in pieces)
