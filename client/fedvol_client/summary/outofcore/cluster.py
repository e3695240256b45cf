"""The provider's own Dask cluster as a workspace. Its workers read the files and keep the rows.

Workers get the study's token keys, and Dask trusts whatever they send back, so the cluster must be
as trusted as the client itself.
"""

from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any
from uuid import uuid4

from fedvol_client.summary.outofcore import worker
from fedvol_client.summary.outofcore.workspace import Answer, Columns, Stored, Task
from fedvol_core.errors import FedvolError, first_line
from fedvol_io.dask import CONNECT_SECONDS, PATIENCE_SECONDS, Cluster, on_version

_AHEAD = 3  # jobs under way for each thread of the cluster; their rows wait in memory
# Dask's name for the tasks of its own shuffles, which an idle worker never takes from another.
_STAYS_PUT = "split-shuffle"


@dataclass(frozen=True)
class _Handle:
    piece: Any  # a future
    holder: str  # the worker that made it. If it has moved since, that only costs time.


class ClusterWorkspace:
    def __init__(self, address: str) -> None:
        self._cluster = Cluster(address, CONNECT_SECONDS)
        self._client, self._where = self._cluster.client, self._cluster.where
        self._distributed = self._cluster.distributed
        self._table = uuid4().hex

    @property
    def threads(self) -> int:
        with self._failing_clearly():
            return int(sum(self._client.nthreads().values()))

    def run(
        self, task: Task[Answer], jobs: Iterable[tuple[Any, ...]]
    ) -> Iterator[tuple[list[Stored], Answer]]:
        step, most, pending = uuid4().hex, _AHEAD * self.threads, deque[tuple[Any, Any]]()
        with self._failing_clearly():
            for job in jobs:
                arguments = [self._joined(one) if isinstance(one, Stored) else one for one in job]
                work = (self._cluster.version, worker.run, self._table, step, task, *arguments)
                outcome = self._client.submit(on_version, *work, pure=False)
                pending.append((outcome, self._beside(worker.brief, outcome)))
                if len(pending) > most:
                    yield self._finished(*pending.popleft())
            while pending:
                yield self._finished(*pending.popleft())

    def _finished(self, outcome: Any, brief: Any) -> tuple[list[Stored], Any]:
        holder, lengths, answer = self._result(brief)
        # A future of its own for each, so that one can be freed before another.
        pieces = [self._beside(worker.kept, outcome, kind) for kind in range(len(lengths))]
        return list(map(Stored.whole, (_Handle(one, holder) for one in pieces), lengths)), answer

    def _joined(self, stored: Stored) -> Any:
        """One task on each worker cuts out all the ranges that it holds, and only those travel."""
        by_holder = defaultdict(list)
        for place, (handle, start, stop) in enumerate(stored.ranges):
            by_holder[handle.holder].append((handle.piece, (place, start, stop)))
        cuts = [self._beside(worker.cut, *zip(*own, strict=True)) for own in by_holder.values()]
        return self._client.submit(worker.joined, cuts, pure=False)

    def _beside(self, function: Any, *arguments: Any) -> Any:
        """Run a task where the pieces among its arguments lie. Dask does not know their size."""
        return self._client.submit(function, *arguments, key=f"{_STAYS_PUT}-{uuid4().hex}")

    def _result(self, future: Any) -> Any:
        while True:
            try:
                return future.result(timeout=CONNECT_SECONDS)
            except TimeoutError:
                if future.status == "error":
                    raise
                self._cluster.await_worker(PATIENCE_SECONDS)

    def fetch(self, stored: Stored) -> Columns:
        with self._failing_clearly():
            pieces = [
                self._beside(worker.cut, [handle.piece], [(place, start, stop)])
                for place, (handle, start, stop) in enumerate(stored.ranges)
            ]
            return worker.joined([self._result(piece) for piece in pieces])

    @contextmanager
    def _failing_clearly(self) -> Iterator[None]:
        again = "Run this again: nothing is lost."
        try:
            yield
        except (self._distributed.KilledWorker, MemoryError) as error:
            raise FedvolError(
                f"Workers of {self._where} keep dying, probably for lack of memory. Give them "
                f"more, or cut the table into smaller files. {again}"
            ) from error
        except (CancelledError, OSError, self._distributed.client.ClosedClientError) as error:
            raise FedvolError(
                f"The work on {self._where} broke off ({first_line(error)}). {again}"
            ) from error

    def close(self) -> None:
        self._cluster.close()
