"""What a Dask worker does with the pieces of a table.

It keeps them as a client does, in memory while they fit and then in spill files. Dask could spill
them too, but would read a whole piece back for each of the hundreds of ranges that are cut from it.
"""

import importlib
import threading
import weakref
from collections.abc import Hashable, Sequence
from pathlib import Path
from typing import Any

from fedvol_client.summary.outofcore.workspace import (
    Answer,
    Columns,
    LocalWorkspace,
    Task,
    joined_columns,
)


class _WorkerSpace(LocalWorkspace):
    folder_option = "the Dask worker's --local-directory"


class _Piece:
    """If Dask moves it to another worker, it arrives there as plain columns."""

    def __init__(self, space: _WorkerSpace, columns: Columns, step: Hashable) -> None:
        self._space, self._stored = space, space.keep(columns, step)

    def read(self, start: int, stop: int) -> Columns:
        return self._space.fetch(self._stored.cut(start, stop))

    def __reduce__(self) -> tuple[type, tuple[Columns]]:
        return tuple, (self.read(0, len(self._stored)),)


Finished = tuple[list[_Piece], tuple[str, list[int], Answer]]

_SPACES = weakref.WeakValueDictionary[str, _WorkerSpace]()  # by table, while it has a piece here
_LOCK = threading.Lock()


def run(table: str, step: str, task: Task[Answer], *arguments: Any) -> Finished[Answer]:
    """Run a task, and keep what it makes. `table` and `step` are names that nothing else has."""
    here = importlib.import_module("distributed").get_worker()
    with _LOCK:
        space = _SPACES.setdefault(table, _WorkerSpace(Path(here.local_directory)))
    made, answer = task(*arguments)
    pieces = [_Piece(space, columns, (step, kind)) for kind, columns in enumerate(made)]
    return pieces, (here.address, [len(columns[0]) for columns in made], answer)


def brief(outcome: Finished[Answer]) -> tuple[str, list[int], Answer]:
    """The worker that holds the pieces, their lengths, and the task's answer."""
    return outcome[1]


def kept(outcome: Finished[object], kind: int) -> _Piece:
    return outcome[0][kind]


def cut(
    pieces: Sequence[_Piece | Columns], ranges: Sequence[tuple[int, int, int]]
) -> dict[int, Columns]:
    """A range of each piece, by its place among all ranges. Each is (place, start, stop)."""
    return {
        place: piece.read(start, stop)
        if isinstance(piece, _Piece)
        else tuple(column[start:stop] for column in piece)
        for piece, (place, start, stop) in zip(pieces, ranges, strict=True)
    }


def joined(cuts: Sequence[dict[int, Columns]]) -> Columns:
    """What several workers have cut, in order of place."""
    ranges = {place: columns for own in cuts for place, columns in own.items()}
    return joined_columns([ranges[place] for place in sorted(ranges)])
