"""Flags that name a peer: rows held in common, as they are or with a little noise."""

import numpy as np

from fedvol_core.arrays import Bools, Floats, totals
from fedvol_core.games.flagging import LARGE_OVERLAP, MOST_NAMED, first_named
from fedvol_core.notes import Note
from fedvol_core.trusted import resale
from fedvol_core.trusted.flags.overview import Flags, Overview
from fedvol_core.trusted.ledger import Ledger

FEWEST_SHARED = 10
SAME_CELLS = 0.9  # of the smaller table's cells


def pair_flags(overview: Overview) -> Flags:
    ledger, overlap = overview.ledger, overview.ledger.overlap
    if overlap.set_size.max() == 1 and not ledger.resales:
        return
    names, kept = ledger.names, overlap.pattern_rows > 0
    resold = np.zeros((overview.size, overview.size), dtype=bool)
    resold[ledger.resales[::2], ledger.resales[1::2]] = True
    resold |= resold.T
    # The cells that one kept and the other occupies, if only with rows that it merged away.
    shared = ledger.meeting(kept, overlap.pattern_rows >= 0)
    # Resold rows that stayed in their cells count once, unlike those that noise moved.
    large = resold & (shared > SAME_CELLS * overview.cells[:, None])
    large |= _many_in_common(overview, ledger.meeting(kept, kept))
    if not ledger.terms.merge_radius:  # or the counts are not of rows in a cell
        large |= _lone_rows_pair_up(ledger)
    large |= large.T
    np.fill_diagonal(large, False)

    even = ledger.meeting(kept & (overlap.pattern_even[overlap.entry_pattern] == 1), kept)
    for provider in np.flatnonzero(large.any(axis=1)).tolist():
        peers = sorted(np.flatnonzero(large[provider]), key=lambda peer: -shared[provider, peer])
        cells, more = int(overview.cells[provider]), len(peers[MOST_NAMED:])
        details = [
            {
                "name": names[peer],
                "shared_cells": int(shared[provider, peer]),
                "identical_cells": int(even[provider, peer]),
            }
            for peer in peers[:MOST_NAMED]
        ]
        yield provider, Note("large-overlap", {"cells": cells, "peers": details, "more": more})
    for provider, near in enumerate(resold & ~large):
        if named := [names[peer] for peer in np.flatnonzero(near)]:
            yield provider, Note("near-overlap", first_named(named, "peers"))


def _many_in_common(overview: Overview, common: Floats) -> Bools:
    """(M, M). In few or coarse columns honest tables share most cells by chance."""
    overlap = overview.ledger.overlap
    repeated = overlap.entry_cells * (overlap.pattern_rows > 1)
    within = totals(overlap.pattern_holders, repeated, overview.size)
    expected = resale.by_chance(np.outer(within, np.ones(overview.size)))
    unshared = overview.cells[:, None] - expected
    least = np.maximum(LARGE_OVERLAP * unshared, resale.ERRORS * np.sqrt(expected))
    many: Bools = common - expected >= np.maximum(least, FEWEST_SHARED)
    return many


def _lone_rows_pair_up(ledger: Ledger) -> Bools:
    """(M, M) the test of `trusted.resale` on the study's own grid.

    It finds a table inside a much larger one, even where chance explains its crowded cells.
    """
    rows = ledger.overlap.pattern_rows
    across, met = ledger.meeting(rows == 1, rows == 1), ledger.meeting(rows == 2, rows > 0)
    lone, within = across.diagonal(), met.diagonal()[:, None] - met
    many = across - resale.by_chance(within) >= LARGE_OVERLAP * np.minimum.outer(lone, lone)
    paired: Bools = many & resale.beyond_chance(across, within)
    return paired
