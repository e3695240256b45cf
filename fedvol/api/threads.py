"""The threads on which a simulation runs its providers."""

from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor

from fedvol_client.session.user import User
from fedvol_client.summary.outofcore.workspace import Answer, counted, processors
from fedvol_core.notes import Note

MOST_THREADS = 8


class ProviderThreads:
    """Threads for the providers' work, which all stop soon after an error or Ctrl-C."""

    def __init__(self, user: User) -> None:
        self._user = user
        self.processors = processors()
        self._stopping = False

    def stop_if_asked(self, status: Note) -> None:
        """Pass this as a table's `status`, which is called between any two pieces of work."""
        if self._stopping:
            raise CancelledError

    def map(
        self, work: Callable[[str], Answer], names: Sequence[str], doing: Note, cores: int = 1
    ) -> list[Answer]:
        """`work` for each name, where one piece of work keeps so many `cores` busy."""
        status = self._user.status
        status(doing)
        with ThreadPoolExecutor(min(MOST_THREADS, max(self.processors // cores, 1))) as threads:
            try:
                done = threads.map(work, names)
                return list(counted(done, len(names), doing.code, status, **doing.facts))
            except BaseException:
                self._stopping = True
                threads.shutdown(cancel_futures=True)
                raise
