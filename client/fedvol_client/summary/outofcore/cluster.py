"""The provider's own Dask cluster as a workspace. Its workers read the files and keep the rows.

Workers get the study's token keys, and Dask trusts whatever they send back, so the cluster must be
as trusted as the client itself.
"""

import itertools
from collections.abc import Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from typing import Any

from fedvol_client.summary.outofcore.workspace import Answer, Columns, Stored, Task, joined_columns
from fedvol_core.errors import FedvolError, first_line
from fedvol_io.dask import CONNECT_SECONDS, PATIENCE_SECONDS, Cluster, on_version

_WAVE = 64  # jobs handed to the scheduler at once; their answers wait in memory


class ClusterWorkspace:
    def __init__(self, address: str) -> None:
        self._cluster = Cluster(address, CONNECT_SECONDS)
        self._client, self._where = self._cluster.client, self._cluster.where
        self._distributed = self._cluster.distributed

    @property
    def threads(self) -> int:
        with self._failing_clearly():
            return int(sum(self._client.nthreads().values()))

    def run(
        self, task: Task[Answer], jobs: Iterable[tuple[Any, ...]]
    ) -> Iterator[tuple[list[Stored], Answer]]:
        jobs = iter(jobs)
        with self._failing_clearly():
            while wave := list(itertools.islice(jobs, max(_WAVE, 4 * self.threads))):
                started = [self._start(task, job) for job in wave]
                for outcome, brief in started:
                    lengths, answer = self._result(brief)
                    # A future of its own for each, so that one can be freed before another.
                    kept = [self._submit(_kept, outcome, kind) for kind in range(len(lengths))]
                    yield list(map(Stored.whole, kept, lengths)), answer

    def _start(self, task: Task[Answer], job: tuple[Any, ...]) -> tuple[Any, Any]:
        arguments = [self._joined(one) if isinstance(one, Stored) else one for one in job]
        outcome = self._submit(on_version, self._cluster.version, task, *arguments)
        return outcome, self._submit(_brief, outcome)

    def _joined(self, stored: Stored) -> Any:
        # Each range is cut out on the worker that holds it, so that only the range travels.
        return self._submit(joined_columns, [self._submit(_cut, *one) for one in stored.ranges])

    def _submit(self, function: Any, *arguments: Any) -> Any:
        return self._client.submit(function, *arguments, pure=False)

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
            pieces = [self._submit(_cut, *one) for one in stored.ranges]
            return joined_columns([self._result(piece) for piece in pieces])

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


def _brief(outcome: tuple[list[Columns], Answer]) -> tuple[list[int], Answer]:
    kept, answer = outcome
    return [len(columns[0]) for columns in kept], answer


def _kept(outcome: tuple[list[Columns], object], kind: int) -> Columns:
    return outcome[0][kind]


def _cut(columns: Columns, start: int, stop: int) -> Columns:
    return tuple(column[start:stop] for column in columns)
