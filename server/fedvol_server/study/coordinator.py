"""What the provider's and the operator's calls share: the store, the worker, and news of change."""

import sqlite3
import threading
import time
from collections.abc import Callable
from concurrent.futures import Executor
from contextlib import suppress
from typing import TypeVar

from fedvol_server.storage.store import Store
from fedvol_server.study import departures, lifecycle, retention
from fedvol_server.study.worker import Worker

Answer = TypeVar("Answer")

MAX_HELD_CALLS = 32  # a held call occupies a thread of the server, so later ones are not held
MAX_HOLD_SECONDS = 25  # under the idle limit of common proxies


class Coordinator:
    def __init__(self, store: Store, signing_key: bytes, executor: Executor | None = None) -> None:
        self.store = store
        self.signing_key = signing_key
        self.worker = Worker(store, signing_key, self._announce, executor)
        self._lock = threading.Lock()
        self._held: dict[threading.Event, str] = {}  # what wakes each held call, and its study
        self._stopping = False
        with suppress(sqlite3.OperationalError):  # a full disk must not prevent a start
            with store.transaction():
                for study in store.running():
                    lifecycle.retire(store, study)
            self.tend()

    def tend(self) -> None:
        """Take up unfinished work, and act on the times in the terms that have passed."""
        with self.store.transaction():
            erased = retention.erase_due(self.store)
            studies = self.store.running()
        for study_id in erased:
            self.changed(study_id)
        for study in studies:
            if study.phase.is_work:
                self.worker.attend(study.id)
        for study in filter(departures.is_overdue, studies):
            with self.store.transaction():
                if latest := self.store.study(study.id):
                    departures.keep_time(self.store, latest)
            self.changed(study.id)

    def changed(self, study_id: str) -> None:
        """Call after committing a change to a study."""
        self.worker.attend(study_id)
        self._announce(study_id)

    def _announce(self, study_id: str) -> None:
        with self._lock:
            for news, study in self._held.items():
                if study == study_id or self._stopping:
                    news.set()

    def hold(
        self,
        answer: Callable[[], tuple[str, Answer]],
        is_idle: Callable[[Answer], bool],
        seconds: float,
    ) -> Answer:
        """An answer about a study, put off for up to `seconds` while it is idle and the same.

        `answer()` gives the study's id with it.
        """
        study_id, first = answer()
        news = threading.Event()
        with self._lock:
            if not (seconds and is_idle(first) and len(self._held) < MAX_HELD_CALLS):
                return first
            self._held[news] = study_id
        try:
            end = time.monotonic() + min(seconds, MAX_HOLD_SECONDS)
            while True:
                news.clear()
                latest, left = answer()[1], end - time.monotonic()
                if latest != first or self._stopping or left <= 0:
                    return latest
                news.wait(min(left, 1.0))  # a valuation's progress is not announced
        finally:
            with self._lock:
                del self._held[news]

    def stop(self) -> None:
        """End held calls and abandon work in progress. The store stays open."""
        self._stopping = True
        self._announce("")
        self.worker.stop()
