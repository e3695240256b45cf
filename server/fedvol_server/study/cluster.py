"""Spreading a valuation's coalitions over the operator's Dask cluster."""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future, InvalidStateError
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any, ParamSpec, TypeVar

from fedvol_io.dask import CONNECT_SECONDS, PATIENCE_SECONDS, Cluster, on_version

Arguments = ParamSpec("Arguments")
Returned = TypeVar("Returned")

WATCH_SECONDS = 1.0  # between two looks at whether the cluster still has workers


@contextmanager
def dask_executor(
    address: str, timeout: float = CONNECT_SECONDS, patience: float = PATIENCE_SECONDS
) -> Iterator[Executor]:
    """An executor for `fedvol_core.games.value` on the scheduler at `address`.

    The workers receive every block. Tasks fail once there has been no worker for `patience`
    seconds, where Dask would keep them waiting for ever.
    """
    with _Executor(partial(Cluster, address, timeout), patience) as executor:
        yield executor


class _Executor(Executor):
    """Sends a function once for all its tasks, since it carries the whole game with it."""

    def __init__(self, connect: Callable[[], Cluster], patience: float) -> None:
        self._connect, self._cluster = connect, connect()
        self._lock = threading.Lock()
        self._sent: tuple[object, object] = (None, None)
        # Dask's future for each of ours. A cycle between them would keep blocks on the cluster.
        self._pending: dict[Future[Any], Future[Any]] = {}
        self._closed = threading.Event()
        threading.Thread(target=self._watch, args=[patience], daemon=True).start()

    def submit(
        self,
        fn: Callable[Arguments, Returned],
        /,
        *args: Arguments.args,
        **kwargs: Arguments.kwargs,
    ) -> Future[Returned]:
        with self._lock:
            if self._cluster.client.status == "closed":  # Dask has given up on a lost scheduler
                self._cluster, self._sent = self._connect(), (None, None)
            cluster, (last, remote) = self._cluster, self._sent
        if fn is not last:
            # A task's outcome, unlike scattered data, is made again if its worker dies.
            remote = cluster.client.submit(_same, fn, pure=False)
            self._sent = (fn, remote)
        executor = cluster.client.get_executor(pure=False)
        theirs = executor.submit(on_version, cluster.version, remote, *args, **kwargs)
        ours: Future[Returned] = Future()  # one that `_watch` may fail
        self._pending[ours] = theirs
        ours.add_done_callback(lambda done: self._pending.pop(done).cancel())
        theirs.add_done_callback(partial(_pass_on, target=ours))
        return ours

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        self._closed.set()
        self._cluster.close()

    def _watch(self, patience: float) -> None:
        while not self._closed.wait(WATCH_SECONDS):
            try:
                if self._pending:
                    self._cluster.await_worker(patience)
                else:  # or both ends would keep a study's blocks after they were erased
                    self._sent = (None, None)
            except Exception as error:  # a lost scheduler has errors of its own
                for future in self._pending.copy():
                    with suppress(InvalidStateError):
                        future.set_exception(error)


def _pass_on(source: Future[Returned], target: Future[Returned]) -> None:
    with suppress(InvalidStateError):  # the target was cancelled or failed meanwhile
        if source.cancelled():
            target.cancel()
        elif error := source.exception():
            target.set_exception(error)
        else:
            target.set_result(source.result())


def _same(function: object) -> object:
    return function
