"""Running tasks here or on an executor, with progress and a way to stop."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from functools import partial
from typing import TypeVar, TypeVarTuple

from fedvol_core.errors import FedvolError
from fedvol_core.threads import one_blas_thread

Arguments = TypeVarTuple("Arguments")
Task = TypeVar("Task")
Returned = TypeVar("Returned")

POLL_SECONDS = 0.1
# Enough to keep a cluster busy, and few enough that other studies get their turn on it.
IN_FLIGHT = 64


@dataclass(frozen=True)
class Work:
    """Where tasks run, and who hears of the fraction done. `progress` raises to cancel."""

    progress: Callable[[float], None]
    executor: Executor | None = None

    def part(self, start: float, stop: float) -> "Work":
        """The same, for a stage that takes progress from `start` to `stop`."""
        return Work(lambda done: self.progress(start + (stop - start) * done), self.executor)

    def here(self, function: Callable[[*Arguments], Returned], *arguments: *Arguments) -> Returned:
        """One call that is not worth sending anywhere."""
        (outcome,) = self.map(lambda given: function(*given), [arguments])
        return outcome

    def map(
        self, function: Callable[[Task], Returned], tasks: Sequence[Task]
    ) -> Iterator[Returned]:
        """Outcomes in the order of `tasks`, so that sums do not depend on where they ran."""
        # Even local tasks run in another thread, so that a long one cannot hold up `progress`.
        local = ThreadPoolExecutor(1, "fedvol-valuation")
        executor = self.executor if self.executor and len(tasks) > 1 else local
        blame = nullcontext if executor is local else _workers_at_fault
        running: deque[Future[Returned]] = deque()
        task_of = partial(_on_one_thread, function)
        try:
            for done in range(len(tasks)):
                with blame():
                    for task in tasks[done + len(running) : done + IN_FLIGHT]:
                        running.append(executor.submit(task_of, task))
                self.progress(done / len(tasks))
                while not (running[0].done() or wait([running[0]], POLL_SECONDS).done):
                    self.progress(done / len(tasks))
                with blame():
                    outcome = running.popleft().result()
                yield outcome
        finally:
            for future in running:
                future.cancel()
            local.shutdown(wait=False)


UNWATCHED = Work(lambda done: None)


def _on_one_thread(function: Callable[[Task], Returned], task: Task) -> Returned:
    with one_blas_thread():
        return function(task)


@contextmanager
def _workers_at_fault() -> Iterator[None]:
    """Each kind of executor has its own errors for a lost worker or scheduler.

    Ours already say what to do, and pass as they are.
    """
    try:
        yield
    except Exception as error:
        if type(error) is FedvolError:  # not InputError, which would erase the submissions
            raise
        raise FedvolError(
            f"The workers did not finish the valuation: {error!r}. Check that their cluster is "
            "running, or value the study without it."
        ) from error
