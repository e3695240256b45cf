"""Runs jobs, each in a thread of its own so that no study waits for another.

What goes wrong                    What follows
the data cannot be valued          the study fails, and keeps its submissions
the store cannot be written        the job is repeated until it can
any other error, or a crash        the same, after MAX_TRIES
"""

import sqlite3
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from contextlib import contextmanager, suppress

from fedvol_core.errors import FedvolError, InputError
from fedvol_core.protocol.phases import Phase
from fedvol_io.memory import return_freed_memory
from fedvol_server import events
from fedvol_server.storage.store import Store
from fedvol_server.study import jobs, lifecycle
from fedvol_server.study.jobs import Job, Outdated

MAX_TRIES = 3
FIRST_PAUSE = 2.0  # seconds before a job is repeated; it doubles each time
LONGEST_PAUSE = 60.0

_CRASHED = "The coordinator died while working on it, perhaps for lack of memory."


class Worker:
    def __init__(
        self,
        store: Store,
        signing_key: bytes,
        on_change: Callable[[str], None],
        executor: Executor | None = None,
    ) -> None:
        self._store = store
        self._signing_key = signing_key
        self._on_change = on_change
        self._executor = executor
        self._lock = threading.Lock()
        self._last_tries = threading.Lock()
        self._jobs: dict[str, Job] = {}
        self._threads: list[threading.Thread] = []
        self._stopped = False

    def attend(self, study_id: str) -> None:
        """Drop work that the study no longer needs, and start any that it does."""
        with self._lock:
            if self._stopped:
                return
            with self._store.transaction():
                study = self._store.study(study_id)
            if job := self._jobs.get(study_id):
                if job.is_for(study):
                    return
                self._jobs.pop(study_id).dropped.set()
            if study and study.phase.is_work:
                job = Job(study)
                thread = threading.Thread(target=self._run, args=(job,), daemon=True)
                thread.start()
                self._jobs[study_id] = job
                self._threads = [*filter(threading.Thread.is_alive, self._threads), thread]

    def progress(self, study_id: str) -> float:
        job = self._jobs.get(study_id)
        return job.progress if job else 0.0

    def trouble(self, study_id: str) -> str:
        """Why the study's job is being repeated; empty if it is not."""
        job = self._jobs.get(study_id)
        return job.trouble if job else ""

    def stop(self) -> None:
        """Abandon all work. The next start takes it up again."""
        with self._lock:
            self._stopped = True
            for job in self._jobs.values():
                job.dropped.set()
        for thread in self._threads:
            thread.join()

    def _run(self, job: Job) -> None:
        return_freed_memory()  # what checking the uploads left
        try:
            self._persist(job)
        except Outdated:
            # An orderly stop says nothing against the job.
            with suppress(sqlite3.Error), self._store.transaction():
                study = self._store.study(job.study.id)
                if study and job.counted and job.is_for(study):
                    study.tries -= 1
                    self._store.save_study(study)
        finally:
            with self._lock:
                if self._jobs.get(job.study.id) is job:
                    del self._jobs[job.study.id]
            self._on_change(job.study.id)
            return_freed_memory()

    def _persist(self, job: Job) -> None:
        pause, cause = FIRST_PAUSE, _CRASHED
        while True:
            try:
                return self._try(job, cause)
            except Outdated:
                raise
            except sqlite3.OperationalError as error:
                events.error("study-awaits-store", study=job.study.id, cause=str(error))
                job.trouble = f"The coordinator cannot use its store: {error}. It keeps trying."
            except Exception as error:
                expected = isinstance(error, FedvolError)
                traceback = None if expected else error
                events.error("study-met-error", traceback, study=job.study.id, cause=repr(error))
                # Providers see the cause, and an unexpected error's text could be about anyone.
                cause = f"The coordinator met a {type(error).__name__}; its log says more."
                cause = str(error) if expected else cause
                was_last = job.counted and job.study.tries == MAX_TRIES
                job.trouble, job.counted = f"{cause} It is trying again.", False
                if was_last:
                    continue
            self._on_change(job.study.id)
            job.dropped.wait(pause)
            pause = min(2 * pause, LONGEST_PAUSE)

    def _try(self, job: Job, cause: str) -> None:
        """Do the job, or fail the study. `cause` is what ended the try before."""
        store = self._store
        with self._turn(job):
            if not job.counted:
                # Counted beforehand, because a job that kills the process cannot report it.
                with job.transaction(store) as study:
                    if study.tries >= MAX_TRIES:
                        events.error(
                            "study-set-aside", study=study.id, tries=study.tries, cause=cause
                        )
                        return lifecycle.set_aside(store, study, cause)
                    study.tries += 1
                    store.save_study(study)
                job.study, job.counted = study, True
            try:
                if job.study.phase is Phase.PLANNING:
                    jobs.plan(store, job)
                else:
                    jobs.value_study(store, job, self._signing_key, self._executor)
            except InputError as error:
                events.error("study-failed", study=job.study.id, cause=str(error))
                with job.transaction(store) as study:
                    lifecycle.set_aside(store, study, str(error))

    @contextmanager
    def _turn(self, job: Job) -> Iterator[None]:
        """Last tries run one at a time, so that a job that kills the process fails only itself."""
        if job.study.tries + (not job.counted) != MAX_TRIES:
            yield
            return
        while not self._last_tries.acquire(timeout=0.1):
            job.report(0.0)
        try:
            yield
        finally:
            self._last_tries.release()
