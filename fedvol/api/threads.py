"""The threads on which a simulation runs its providers."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor, as_completed, wait
from contextlib import contextmanager
from itertools import islice

from fedvol_client.session.user import User
from fedvol_client.summary.outofcore.workspace import Answer, counted, processors
from fedvol_core.notes import Note

MOST_THREADS = 8
_POLL_SECONDS = 0.01  # between looks at whether the last client has enrolled


class ProviderThreads:
    """Threads for the providers' work, which all stop soon after an error or Ctrl-C."""

    def __init__(self, user: User) -> None:
        self._user = user
        self.processors = processors()
        self._count = min(MOST_THREADS, self.processors)
        self._stopping = False

    def stop_if_asked(self, status: Note) -> None:
        """Pass this as a table's `status`, which is called between any two pieces of work."""
        if self._stopping:
            raise CancelledError

    def map(self, work: Callable[[str], Answer], names: Sequence[str], doing: Note) -> list[Answer]:
        self._user.status(doing)
        with self._threads() as threads:
            return self._results([threads.submit(work, name) for name in names], doing)

    def enrol(
        self, run: Callable[[str], object], names: Sequence[str], all_enrolled: Callable[[], bool]
    ) -> None:
        """Run each client, and again as soon as all have enrolled.

        The last to enrol goes straight on to its cells, and must not have the machine to itself.
        """
        doing = Note("running-clients", {"clients": len(names)})
        self._user.status(doing)
        with self._threads() as threads:
            first = [threads.submit(run, name) for name in names]
            ended = counted(
                as_completed(first), len(first), doing.code, self._user.status, **doing.facts
            )
            busy = set(first).difference(islice(ended, max(0, len(first) - self._count)))
            while busy and not all_enrolled():
                busy = wait(busy, _POLL_SECONDS).not_done

            def again(name: str, earlier: Future[object]) -> None:
                earlier.result()
                run(name)

            if all_enrolled():
                pairs = sorted(zip(names, first, strict=True), key=lambda pair: not pair[1].done())
                self._results([threads.submit(again, *pair) for pair in pairs], doing)
            for future in first:
                future.result()

    def _results(self, futures: Sequence[Future[Answer]], doing: Note) -> list[Answer]:
        results = (future.result() for future in futures)
        return list(counted(results, len(futures), doing.code, self._user.status, **doing.facts))

    @contextmanager
    def _threads(self) -> Iterator[ThreadPoolExecutor]:
        with ThreadPoolExecutor(self._count) as threads:
            try:
                yield threads
            except BaseException:
                self._stopping = True
                threads.shutdown(cancel_futures=True)
                raise
