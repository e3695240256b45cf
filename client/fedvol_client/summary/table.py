"""A provider's distinct rows, without those that the table singles out."""

import hashlib
import secrets
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from fedvol_client.private.sums import Sums
from fedvol_client.reading.batches import batch_width
from fedvol_client.summary import rows as tasks
from fedvol_client.summary.outofcore.grouping import cuts_of, part_count, parts_of
from fedvol_client.summary.outofcore.workspace import (
    LocalWorkspace,
    Status,
    Stored,
    Task,
    Workspace,
    counted,
)
from fedvol_client.summary.people import choose_rows, sort_by_person
from fedvol_client.trusted.grid import Grid
from fedvol_client.trusted.merged import MergedGrid
from fedvol_client.trusted.withholding import Withheld, withhold
from fedvol_core.arrays import Floats, Ints
from fedvol_core.errors import InputError
from fedvol_core.modes import mode_of
from fedvol_core.notes import Note
from fedvol_core.private.mechanism import Mechanism
from fedvol_core.protocol.keys import KEY_BYTES, StudyKeys, derive_keys
from fedvol_core.terms import Terms
from fedvol_core.trusted.ledger import HEAVY_LOSS, LOSSES
from fedvol_core.trusted.mode import TrustedMode
from fedvol_core.utilities.scale import Moments, Scale, combine

MOST_MERGED_VALUES = 1 << 27  # distinct rows × features under `merge_radius`: 1 GiB


def silent(note: Note) -> None:
    """A status that nobody watches."""


@dataclass(frozen=True)
class Table:
    """Every figure is the same to the last bit, whatever the rows' order and wherever they lie."""

    terms: Terms
    rows: int  # used, copies included; under `person`, the number of people
    distinct_rows: int
    further_rows: int  # left out because another row stands for their person
    withheld: int  # rows, copies included
    withheld_for: tuple[str, ...]  # the columns that singled them out
    alone: Floats  # the distinct rows that were withheld because they stand alone
    moments: Moments
    digest: str  # of the rows used
    workspace: Workspace
    _parts: list[Stored]  # (row, count), in order of hash
    _status: Status
    dropped: float = 0.0  # the fraction of the rows read that lacked a value
    clipped: float = 0.0  # the largest fraction of one column's values that lay beyond a bound

    @classmethod
    def of(
        cls,
        batches: Iterable[Floats],
        terms: Terms,
        workspace: Workspace | None = None,
        status: Status = silent,
    ) -> "Table":
        workspace = workspace or LocalWorkspace()
        jobs = ((batch,) for batch in tasks.gathered(batches, batch_width(terms)))
        runs, all_offsets, read = [], [], 0
        for kept, (run_offsets, rows) in workspace.run(sorting_task(terms), jobs):
            runs.append(kept.pop())
            all_offsets.append(run_offsets)
            read += rows
            if len(runs) > 1:
                status(Note("reading-rows", {"done": read}))
        return cls.of_runs(runs, all_offsets, read, terms, workspace, status)

    @classmethod
    def of_runs(
        cls,
        runs: list[Stored],
        all_offsets: Sequence[Ints],
        read: int,
        terms: Terms,
        workspace: Workspace,
        status: Status,
    ) -> "Table":
        """The table of `read` rows that `sorting_task` made into `runs`. Empties that list."""
        further = 0
        if terms.person:
            runs, all_offsets, people = _one_row_each(runs, all_offsets, terms, workspace, status)
            read, further = people, read - people
        count = part_count(read, len(terms.features))
        jobs = (
            (part, terms.category_slices) for part in parts_of(runs, cuts_of(all_offsets, count))
        )
        merged = workspace.run(tasks.merge_part, jobs)
        parts, outlines = [], []
        for kept, outline in counted(merged, count, "finding-distinct-rows", status):
            parts.append(kept.pop())
            outlines.append(outline)
        runs.clear()
        withheld = Withheld()
        if terms.min_group > 1 and mode_of(terms).has_disclosure_rules:
            withheld = withhold(parts, outlines, terms, workspace)

        distinct, rows = sum(map(len, parts)), sum(outline.rows for outline in outlines)
        if terms.merge_radius and distinct > (most := MOST_MERGED_VALUES // len(terms.features)):
            raise InputError(
                f"The terms set merge_radius, which needs all rows in memory at once. The table "
                f"has {distinct:,} distinct rows, and the limit at {len(terms.features):,} "
                f"features is {most:,}. Use fewer rows, or ask the operator for terms without it."
            )
        column_of = [column.name for column in terms.read_columns for _ in column.features]
        return cls(
            terms,
            rows,
            distinct,
            further,
            read - rows,
            tuple(dict.fromkeys(column_of[feature] for feature in sorted(withheld.features))),
            np.concatenate([np.empty((0, len(terms.features))), *withheld.alone]),
            combine([outline.moments for outline in outlines]),
            hashlib.sha256(b"".join(outline.digest for outline in outlines)).hexdigest(),
            workspace,
            parts,
            status,
        )

    @property
    def losses(self) -> tuple[str, ...]:
        """Those of `LOSSES` that befell many of the rows."""
        withheld = self.withheld / max(self.rows + self.withheld, 1)
        fractions = zip(LOSSES, (self.dropped, withheld, self.clipped), strict=True)
        return tuple(loss for loss, fraction in fractions if fraction >= HEAVY_LOSS)

    def in_memory(self) -> tuple[Floats, Ints]:
        """The distinct rows and their counts, for work that needs them all at once."""
        rows, counts = self.workspace.fetch(Stored.joined(self._parts))
        return rows, counts

    def discretise(self, scale: Scale, keys: StudyKeys) -> Grid:
        """The table's grid."""
        if self.terms.merge_radius:
            return MergedGrid(*self.in_memory(), scale, keys, self.terms, self._status)
        return Grid(
            self._parts,
            self.rows,
            scale,
            keys,
            self.terms,
            self.workspace,
            self._status,
        )

    def sums(self, mechanism: Mechanism) -> Sums:
        """What the private release adds its noise to."""
        return Sums(self._parts, mechanism, self.workspace, self._status)

    def close(self) -> None:
        """Free the table's spill files or its share of a cluster. Its figures stay."""
        self._parts.clear()
        self.workspace.close()


def grids_of(tables: Mapping[str, Table], scale: Scale) -> dict[str, Grid]:
    """Each table's grid, outside any study. Which cells match does not depend on the key."""
    secret = secrets.token_bytes(KEY_BYTES)
    grids = {}
    for name, table in tables.items():
        own = TrustedMode(table.terms).token_key(name.encode())
        grids[name] = table.discretise(scale, derive_keys(secret, b"", b"", own))
    return grids


def sorting_task(terms: Terms) -> Task[tuple[Ints, int]]:
    """The task that makes a batch, as it was read, into a run."""
    return sort_by_person if terms.person else tasks.sort_batch


def _one_row_each(
    runs: list[Stored],
    all_offsets: Sequence[Ints],
    terms: Terms,
    workspace: Workspace,
    status: Status,
) -> tuple[list[Stored], list[Ints], int]:
    """Runs sorted by person become runs of one row a person, sorted by hash. Empties `runs`."""
    count = part_count(sum(map(len, runs)), batch_width(terms))
    jobs = ((part,) for part in parts_of(runs, cuts_of(all_offsets, count)))
    done = list(counted(workspace.run(choose_rows, jobs), count, "choosing-rows", status))
    runs.clear()
    return (
        [run for (run,), _ in done],
        [run_offsets for _, (run_offsets, _) in done],
        sum(people for _, (_, people) in done),
    )
