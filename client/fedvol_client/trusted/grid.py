"""A provider's rows on the study's grid: its cells, their means, and the blocks of a plan."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache

import numpy as np

from fedvol_client.summary.outofcore.grouping import cuts_of, part_count, parts_of
from fedvol_client.summary.outofcore.workspace import (
    Status,
    Stored,
    Workspace,
    counted,
)
from fedvol_client.trusted import cells as tasks
from fedvol_client.trusted.shortening import Difference, safe_bound
from fedvol_core.arrays import Floats, Ints, offsets, spans
from fedvol_core.protocol.keys import StudyKeys
from fedvol_core.terms import Terms
from fedvol_core.trusted.disclosure import (
    Planned,
    is_dominated,
    singled_out,
    witnesses,
)
from fedvol_core.trusted.ledger import COARSE_GRIDS
from fedvol_core.trusted.leverage import Spread
from fedvol_core.trusted.plan import Assignment
from fedvol_core.trusted.tokens import Cells
from fedvol_core.utilities.influence import SHAPE_BOUND, Bound
from fedvol_core.utilities.scale import Scale

_PILE = 8  # parts' witnesses of one block that may gather before they are thinned


class Grid:
    coarse_cells: tuple[int, ...]
    emptied_cells = 0  # further cells in `cells`, which merging left without rows
    dominated: bool  # the whole table breaks rule 3

    def __init__(
        self,
        parts: Sequence[Stored],
        rows: int,
        scale: Scale,
        keys: StudyKeys,
        terms: Terms,
        workspace: Workspace,
        status: Status,
        shown: Sequence[Stored] | None = None,
    ) -> None:
        """`parts` hold (row, count) for `rows` rows. Rule 2 looks at `shown` in their stead."""
        self._terms, self._workspace, self._status = terms, workspace, status
        self._rows = parts if shown is None else shown
        ruler = tasks.Ruler.of(scale, keys, terms)

        placed = workspace.run(tasks.place_rows, ((part, ruler) for part in parts))
        kept, both_offsets = zip(*counted(placed, len(parts), "placing-rows", status), strict=True)
        self._runs, coarse_runs, self._row_cells = zip(*kept, strict=True)
        run_offsets, coarse_offsets = zip(*both_offsets, strict=True)
        del kept

        cuts = cuts_of(coarse_offsets, part_count(sum(map(len, coarse_runs)), len(COARSE_GRIDS)))
        coarse = workspace.run(tasks.count_coarse, ((p,) for p in parts_of(coarse_runs, cuts)))
        coarse_cells = np.sum([counts for _, counts in coarse], axis=0)
        del coarse_runs

        count = part_count(sum(map(len, self._runs)), len(terms.features))
        self._cuts = cuts_of(run_offsets, count)
        jobs = (
            (part, ruler, np.min_scalar_type(rows)) for part in parts_of(self._runs, self._cuts)
        )
        merged = workspace.run(tasks.merge_cells, jobs)
        kept, norms = zip(*counted(merged, count, "averaging-cells", status), strict=True)
        self._lists, self._run_cells = zip(*kept, strict=True)
        self._starts = offsets(np.array([len(part) for part in self._lists]))

        peaks, traces = zip(*norms, strict=True)
        self.dominated = is_dominated(max(peaks), sum(traces))
        # Coarse cells are counted by hash, and a collision must not make a finer grid emptier.
        self.coarse_cells = tuple(np.maximum.accumulate(coarse_cells[::-1])[::-1].tolist())

    def __len__(self) -> int:
        return int(self._starts[-1])

    @property
    def cells(self) -> Cells:
        """Fetched on each use: a large table's list is better not kept in memory."""
        return Cells(*self._workspace.fetch(Stored.joined(self._lists)))

    def whole(self, bound: Bound | None = None) -> Planned:
        """The whole table as one block."""
        return self.planned(np.zeros(len(self), dtype=np.uint16), bound)

    def shape(self) -> Floats:
        """The (w, w) Gram matrix of the shape round."""
        gram: Floats = self.whole(SHAPE_BOUND).gram[0]
        return gram

    def planned(self, assignment: Assignment, bound: Bound | None = None) -> Planned:
        """The blocks of a plan, of cells that are shortened to `bound` if there is one."""
        if bound and bound is not SHAPE_BOUND and self._terms.min_group > 1:
            bound = safe_bound(bound, self._terms.min_group, self._differences)
        blocks, width = int(assignment.max()) + 1, len(self._terms.features)
        sizes, peaks = np.zeros(blocks, dtype=np.int64), np.zeros(blocks)
        grams = np.zeros((blocks, width, width))
        by_part = np.split(assignment, self._starts[1:-1])
        parts = zip(parts_of(self._runs, self._cuts), by_part, strict=True)
        jobs = ((part, own, bound) for part, own in parts)
        done = self._workspace.run(tasks.block_grams, jobs)
        for _, found in counted(done, len(by_part), "forming-grams", self._status):
            for block, cells, gram, peak in found:
                sizes[block] += cells
                grams[block] += gram
                peaks[block] = max(peaks[block], peak)

        # A plan of one block needs no look at the rows: the whole table was checked when read.
        witnesses_by_block = cache(lambda: self._witnesses(by_part))
        nothing = np.empty((0, len(self._terms.features)))

        def singles_out(blocks: Ints) -> bool:
            piles = witnesses_by_block()
            rows = np.concatenate([nothing, *(rows for b in blocks.tolist() for rows in piles[b])])
            return bool(singled_out(rows, self._terms.category_slices)[1])

        spreads = cache(lambda: self._spreads(by_part))

        def stands_alone(blocks: Ints) -> bool:
            own = [spreads()[block] for block in blocks.tolist() if block in spreads()]
            return bool(Spread.total(own).alone())

        return Planned(sizes, grams, peaks, singles_out, stands_alone)

    def fewest_rows_alone(self) -> int | None:
        """How many rows the smallest group of cells holds that stands alone in the whole table."""
        by_part = np.split(np.zeros(len(self), dtype=np.uint16), self._starts[1:-1])
        groups = self._spreads(by_part)[0].alone()
        return min((int(group.labels.sum()) for group in groups), default=None)

    def _differences(self, bound: Bound) -> Iterator[Difference]:
        jobs = ((part, bound) for part in parts_of(self._runs, self._cuts))
        return (found for _, found in self._workspace.run(tasks.shape_difference, jobs))

    def _spreads(self, by_part: Sequence[Assignment]) -> dict[int, Spread]:
        """For each block that has cells, what rule 4 needs of them."""
        parts = zip(parts_of(self._runs, self._cuts), by_part, strict=True)
        done = self._workspace.run(tasks.block_spreads, parts)
        spreads: dict[int, Spread] = {}
        for _, found in counted(done, len(by_part), "checking-blocks", self._status):
            for block, spread in found:
                spreads[block] = spreads[block] + spread if block in spreads else spread
        return spreads

    def _witnesses(self, by_part: Sequence[Assignment]) -> dict[int, list[Floats]]:
        """For each block, a few of its rows that stand for all of them under rule 2."""
        # The plan goes back the way that the cells came: from their parts to the runs.
        run_starts = offsets(self._cuts[:, -1])
        by_record = np.empty(run_starts[-1], dtype=np.uint16)
        for part, (assignment, stored) in enumerate(zip(by_part, self._run_cells, strict=True)):
            begin, end = self._cuts[:, part], self._cuts[:, part + 1]
            (cells,) = self._workspace.fetch(stored)
            by_record[spans(run_starts[:-1] + begin, end - begin)] = assignment[cells]

        categories = self._terms.category_slices
        by_run = np.split(by_record, run_starts[1:-1])
        jobs = zip(self._rows, self._row_cells, by_run, [categories] * len(by_run), strict=True)
        done = self._workspace.run(tasks.block_witnesses, jobs)
        piles: dict[int, list[Floats]] = defaultdict(list)
        for _, found in counted(done, len(by_run), "checking-blocks", self._status):
            for block, rows in found:
                piles[block].append(rows)
                if len(piles[block]) > _PILE:
                    pile = np.concatenate(piles[block])
                    piles[block] = [pile[witnesses(pile, categories)]]
        return piles
