"""Where a table's pieces are kept and worked on: in memory while they fit, and then on disk."""

import itertools
import math
import os
import tempfile
import threading
import weakref
from collections import deque
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

from fedvol_core.errors import FedvolError, printable
from fedvol_core.notes import Note
from fedvol_core.threads import one_blas_thread
from fedvol_io.memory import return_freed_memory, reuse_large_blocks

Answer = TypeVar("Answer")
Columns = tuple[NDArray[Any], ...]  # equally long
Task = Callable[..., tuple[Sequence[Columns], Answer]]  # returns what to keep, and a small answer
Status = Callable[[Note], None]  # hears of progress; see fedvol_core.wording.progress

MEMORY_BYTES = 384 << 20  # what one table may keep in memory; the work itself needs more
MOST_THREADS = 4  # each needs memory for the piece that it works on


@dataclass(frozen=True)
class Stored:
    """Rows that a workspace keeps for as long as something refers to them."""

    ranges: tuple[tuple[Any, int, int], ...]  # the workspace's own handle, a start and a stop

    @classmethod
    def whole(cls, handle: object, length: int) -> "Stored":
        return cls(((handle, 0, length),))

    @classmethod
    def joined(cls, pieces: Iterable["Stored"]) -> "Stored":
        ranges = [one for piece in pieces for one in piece.ranges]
        # An empty range is still needed to tell the columns' shapes, if there is no other.
        return cls(tuple([one for one in ranges if one[1] < one[2]] or ranges[:1]))

    def cut(self, start: int, stop: int) -> "Stored":
        """Some rows of what one task kept."""
        ((handle, first, _),) = self.ranges
        return Stored(((handle, first + start, first + stop),))

    def __len__(self) -> int:
        return sum(stop - start for _, start, stop in self.ranges)


class Workspace(Protocol):
    """Keeps pieces of a table and runs tasks on them, here or on a cluster."""

    def run(
        self, task: Task[Answer], jobs: Iterable[tuple[Any, ...]]
    ) -> Iterator[tuple[list[Stored], Answer]]:
        """`task(*job)` for each job, in order. A `Stored` argument arrives as its columns.

        A task must not change its arguments.
        """

    def fetch(self, stored: Stored) -> Columns:
        """The columns, which the caller must not change."""

    def close(self) -> None: ...


def counted(
    steps: Iterable[Answer], total: int, code: str, status: Status, **facts: object
) -> Iterator[Answer]:
    """`steps`, with a note of progress after each if there are several."""
    for done, step in enumerate(steps, start=1):
        if total > 1:
            status(Note(code, facts | {"done": done / total}))
        yield step


def joined_columns(pieces: Sequence[Columns]) -> Columns:
    return pieces[0] if len(pieces) == 1 else tuple(map(np.concatenate, zip(*pieces, strict=True)))


class LocalWorkspace:
    """This machine. `folder` is made only if something spills; None is the temporary folder.

    Spill files are private and have no name, so the system frees them even if the process is
    killed.
    """

    folder_option = "--state"  # with which a user chooses `folder`

    def __init__(
        self, folder: Path | None = None, threads: int | None = None, may_spill: bool = True
    ) -> None:
        reuse_large_blocks()
        self.spilled = 0  # bytes written
        self._folder = folder
        self._room = MEMORY_BYTES if may_spill else math.inf
        self._threads = threads or min(MOST_THREADS, processors())
        self._lock = threading.Lock()
        self._held = weakref.WeakSet[_Held]()
        self._files = weakref.WeakValueDictionary[Hashable, _SpillFile]()

    def run(
        self, task: Task[Answer], jobs: Iterable[tuple[Any, ...]]
    ) -> Iterator[tuple[list[Stored], Answer]]:
        step = object()

        def work(job: tuple[Any, ...]) -> tuple[list[Stored], Answer]:
            kept, answer = task(*(self.fetch(a) if isinstance(a, Stored) else a for a in job))
            return [self.keep(columns, (step, kind)) for kind, columns in enumerate(kept)], answer

        yield from _in_threads(work, iter(jobs), self._threads)
        if self.spilled:
            return_freed_memory()

    def keep(self, columns: Columns, step: Hashable) -> Stored:
        """Each step spills to a file of its own, whose space is freed once the next has read it."""
        held = _Held(columns)
        try:
            with self._lock:
                if not self.spilled and held.size + sum(h.size for h in self._held) <= self._room:
                    self._held.add(held)
                    return Stored.whole(held, len(columns[0]))
                self.spilled += held.size
                if (file := self._files.get(step)) is None:
                    file = self._files[step] = _SpillFile(self._folder)
            return Stored.whole(_Spilled(file, columns), len(columns[0]))
        except OSError as error:
            folder = printable(str(self._folder or tempfile.gettempdir()))
            choice = self.folder_option if self._folder else "TMPDIR"
            raise FedvolError(
                f"The table is too large for memory, and {folder} cannot take it: "
                f"{error.strerror or error}. It needs about 30 bytes for each value of the table. "
                f"Make room, or choose another folder with {choice}."
            ) from error

    def fetch(self, stored: Stored) -> Columns:
        first, start, stop = stored.ranges[0]
        if len(stored.ranges) == 1 and isinstance(first, _Held):
            return tuple(column[start:stop] for column in first.columns)
        length, done = len(stored), 0
        columns = tuple(np.empty((length, *like.shape[1:]), like.dtype) for like in first.columns)
        for handle, start, stop in stored.ranges:
            handle.read(start, [column[done : done + stop - start] for column in columns])
            done += stop - start
        return columns

    def close(self) -> None:
        for file in list(self._files.values()):
            file.close()
        if self.spilled and self._folder:
            with suppress(OSError):  # it is not ours alone if it has files with names
                self._folder.rmdir()


class _Held:
    def __init__(self, columns: Columns) -> None:
        self.columns = columns
        self.size = sum(column.nbytes for column in columns)

    def read(self, start: int, into: Sequence[NDArray[Any]]) -> None:
        for column, target in zip(self.columns, into, strict=True):
            target[:] = column[start : start + len(target)]


class _SpillFile:
    def __init__(self, folder: Path | None) -> None:
        # `mkdir(parents=True)` would leave the state folder above it open to other users.
        for one in reversed([folder, *folder.parents] if folder else []):
            if not one.is_dir():
                one.mkdir(mode=0o700, exist_ok=True)
        self.file: IO[bytes] = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115
        self.lock = threading.Lock()
        self.close = weakref.finalize(self, _discard, self.file)

    def read(self, offset: int, into: memoryview) -> None:
        file: Any = self.file
        while into:
            if hasattr(os, "preadv"):  # it need not wait for other threads
                count = os.preadv(file.fileno(), [into], offset)
            else:
                with self.lock:
                    file.seek(offset)
                    count = file.readinto(into)
            if not count:
                raise FedvolError("A spill file has been cut short. Check the disk.")
            offset, into = offset + count, into[count:]


def _discard(file: IO[bytes]) -> None:
    with suppress(OSError):  # a full disk refuses the last bytes again
        file.close()


class _Spilled:
    def __init__(self, spill: _SpillFile, columns: Columns) -> None:
        self.columns = tuple(np.empty((0, *c.shape[1:]), c.dtype) for c in columns)
        self._spill = spill
        self._offsets = []
        with spill.lock:
            for column in columns:
                self._offsets.append(spill.file.seek(0, os.SEEK_END))
                spill.file.write(np.ascontiguousarray(column).data)
            spill.file.flush()

    def read(self, start: int, into: Sequence[NDArray[Any]]) -> None:
        for offset, target in zip(self._offsets, into, strict=True):
            if target.size:
                self._spill.read(offset + start * target[:1].nbytes, target.data.cast("B"))


def processors() -> int:
    """How many this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _in_threads(
    work: Callable[[Any], Answer], jobs: Iterator[Any], threads: int
) -> Iterator[Answer]:
    """`map(work, jobs)`, never more than a few jobs ahead of the reader."""
    head = list(itertools.islice(jobs, 2 if threads > 1 else 0))
    if len(head) < 2:
        yield from map(work, itertools.chain(head, jobs))
        return
    work = one_blas_thread()(work)
    with ThreadPoolExecutor(threads) as pool:
        pending: deque[Future[Answer]] = deque(pool.submit(work, job) for job in head)
        del head
        for job in jobs:
            pending.append(pool.submit(work, job))
            if len(pending) > threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
