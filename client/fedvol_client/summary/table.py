"""A provider's distinct rows, each with the number of its copies."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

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
from fedvol_core.arrays import Floats, Ints
from fedvol_core.notes import Note
from fedvol_core.terms import Terms
from fedvol_core.utilities.scale import Moments, combine


def silent(note: Note) -> None:
    """A status that nobody watches."""


@dataclass(frozen=True)
class Table:
    """Every figure is the same to the last bit, whatever the rows' order and wherever they lie."""

    terms: Terms
    parts: list[Stored]  # (row, count), in order of hash
    outlines: list[tasks.Outline]  # of each part
    workspace: Workspace
    status: Status
    further_rows: int = 0  # left out because another row stands for their person
    withheld: int = 0  # rows that the mode's rules took out, copies included
    withheld_for: tuple[str, ...] = ()  # the columns that singled them out
    alone: Sequence[Floats] = ()  # (n, d) distinct rows that were withheld for standing alone
    dropped: int = 0  # rows that lacked a value
    blank: int = 0  # those of them that had no value at all
    clipped: int = 0  # rows that lay beyond a bound, in the column with the most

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
        jobs = ((part,) for part in parts_of(runs, cuts_of(all_offsets, count)))
        merged = workspace.run(tasks.merge_part, jobs)
        parts, outlines = [], []
        for kept, outline in counted(merged, count, "finding-distinct-rows", status):
            parts.append(kept.pop())
            outlines.append(outline)
        runs.clear()
        return cls(terms, parts, outlines, workspace, status, further)

    @property
    def rows(self) -> int:
        """How many are used, copies included; under `person`, the number of people."""
        return sum(outline.rows for outline in self.outlines)

    @property
    def distinct_rows(self) -> int:
        return sum(outline.distinct_rows for outline in self.outlines)

    @cached_property
    def moments(self) -> Moments:
        """They take a pass over the rows, which a private study can often do without."""
        return moments_in(self.parts, self.workspace)

    @cached_property
    def digest(self) -> str:
        """Of the rows used."""
        return hashlib.sha256(b"".join(outline.digest for outline in self.outlines)).hexdigest()

    def in_memory(self) -> tuple[Floats, Ints]:
        """The distinct rows and their counts, for work that needs them all at once."""
        rows, counts = self.workspace.fetch(Stored.joined(self.parts))
        return rows, counts

    def close(self) -> None:
        """Free the table's spill files or its share of a cluster. Its counts and digest stay."""
        self.parts.clear()
        self.workspace.close()


def moments_in(parts: Sequence[Stored], workspace: Workspace) -> Moments:
    done = workspace.run(tasks.part_moments, ((part,) for part in parts))
    return combine([moments for _, moments in done])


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
