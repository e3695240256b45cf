"""The coordinator's SQLite store. Whatever a call acknowledged has been committed here."""

import sqlite3
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from fedvol_core.modes import mode_of
from fedvol_core.protocol.phases import Phase, Stage
from fedvol_core.terms import terms_from_json
from fedvol_server import events
from fedvol_server.storage import tables
from fedvol_server.storage.damage import Damaged
from fedvol_server.storage.documents import Documents

SCRUB_PAUSE = 1.0  # seconds before the next attempt, while a backup or a full disk is in the way


@dataclass
class Study:
    id: str
    name: str
    created: float
    deadline: float | None  # the terms' `enrol_by` until that has passed, and then their deadline
    phase: Phase = Phase.ENROL
    epoch: int = 1
    revision: int = 0  # grows when the providers change, which outdates any work in progress
    context: bytes = b""
    key_check: bytes = b""
    reason: str = ""
    tries: int = 0  # at the present planning or valuing; one is counted before it starts
    failed_in: int = 0  # the phase that a failed study can go back to, if its submissions are kept


@dataclass
class Provider:
    study: str
    position: int  # in the terms
    name: str
    stage: Stage
    invitation: bytes  # secrets are stored only as digests
    expires: float
    credential: bytes | None = None  # set once the invitation is used
    declined: str = ""
    last_seen: float = 0.0


class Store:
    """One connection, used by one thread at a time, inside `transaction`."""

    def __init__(self, path: Path | str, durable: bool = True) -> None:
        self._lock = threading.Lock()
        self._folder = str(Path(path).resolve().parent)
        self._db = sqlite3.connect(path, isolation_level=None, check_same_thread=False)
        try:
            version = tables.check(self._db, path)
            self._keep_temporary_files_here()
            self._db.executescript(
                f"PRAGMA synchronous = {'FULL' if durable else 'OFF'}; PRAGMA fullfsync = ON;"
                "PRAGMA journal_mode = WAL; PRAGMA foreign_keys = ON; PRAGMA secure_delete = ON;"
                # Waiting for a backup to finish reading would hold up every call.
                "PRAGMA busy_timeout = 0;"
            )
            tables.migrate(self._db, version)
            self._db.executescript("BEGIN IMMEDIATE; ROLLBACK;")  # fails if it cannot be written
        except BaseException:
            self._db.close()
            raise
        self.documents = Documents(self._db)
        self.terms = lru_cache(maxsize=64)(lambda study: terms_from_json(self.terms_json(study)))
        self.mode = lru_cache(maxsize=64)(lambda study: mode_of(self.terms(study)))
        self._next_scrub = 0.0

    def _keep_temporary_files_here(self) -> None:
        """VACUUM and large erasures copy submissions to temporary files.

        Those belong beside the store, which the operator may have encrypted. SQLite has one such
        setting for the whole process.
        """
        folder = self._folder.replace("'", "''")
        try:
            self._db.execute(f"PRAGMA temp_store_directory = '{folder}'")
        except UnicodeEncodeError:  # SQL cannot spell a path that is not UTF-8
            self._db.execute("PRAGMA temp_store = MEMORY")

    def close(self) -> None:
        with self._lock, suppress(sqlite3.ProgrammingError):  # it is closed already
            if self._db.execute("PRAGMA temp_store_directory").fetchone() == (self._folder,):
                self._db.execute("PRAGMA temp_store_directory = ''")
            self._db.close()

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """All of the block's changes, or none of them."""
        with self._lock:
            self._db.execute("BEGIN")
            try:
                yield
                self._db.execute("COMMIT")
            except sqlite3.DatabaseError as error:
                if type(error) is sqlite3.DatabaseError:  # SQLite's own finding of damage
                    raise Damaged(error) from error
                raise
            finally:
                if self._db.in_transaction:
                    self._db.execute("ROLLBACK")
            if self.documents.erased and time.monotonic() >= self._next_scrub:
                self._scrub()

    def _scrub(self) -> None:
        """Empty the log, where old copies of pages linger after secure_delete has blanked them.

        The transaction is committed whatever happens here, so a failure is not its caller's.
        """
        try:
            busy = self._db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]
        except sqlite3.OperationalError as error:
            events.error("erasure-delayed", cause=str(error))
            busy = True
        self.documents.erased = bool(busy)
        self._next_scrub = time.monotonic() + SCRUB_PAUSE if busy else 0.0

    def compact(self) -> None:
        """Rewrite the file from what it holds now. Call outside a transaction.

        That gives room back, and drops stray copies of short rows, such as names, that SQLite
        leaves when it rearranges a page.
        """
        with self._lock:
            try:
                self._keep_temporary_files_here()
                self._db.execute("VACUUM")
            except sqlite3.OperationalError as error:
                events.error("store-not-compacted", cause=str(error))
            self._scrub()

    def add_study(self, study: Study, terms_json: str, providers: Sequence[Provider]) -> None:
        tables.insert(self._db, "studies", vars(study).values())
        tables.insert(self._db, "terms", (study.id, terms_json))
        for provider in providers:
            tables.insert(self._db, "providers", vars(provider).values())

    def save_study(self, study: Study) -> None:
        tables.update(self._db, "studies", vars(study), ["id"])

    def save_provider(self, provider: Provider) -> None:
        tables.update(self._db, "providers", vars(provider), ["study", "position"])

    def delete_study(self, study: Study) -> None:
        self._db.execute("DELETE FROM studies WHERE id = ?", (study.id,))
        self.documents.erased = True
        self.terms.cache_clear()
        self.mode.cache_clear()

    def terms_json(self, study_id: str) -> str:
        if not (rows := tables.select(self._db, "terms", "study = ?", study_id)):
            raise Damaged(f"the study {study_id} has no terms")
        return str(rows[0][1])

    def studies(self) -> list[Study]:
        return self._studies("1")

    def running(self) -> list[Study]:
        phases = [phase for phase in Phase if not phase.has_ended]
        return self._studies(f"phase IN ({', '.join('?' * len(phases))})", *phases)

    def study(self, study_id: str) -> Study | None:
        return next(iter(self._studies("id = ?", study_id)), None)

    def study_named(self, name: str) -> Study | None:
        return next(iter(self._studies("name = ?", name)), None)

    def providers(self, study: Study) -> list[Provider]:
        return self._providers("study = ? ORDER BY position", study.id)

    def present(self, study: Study) -> list[Provider]:
        """The providers that have neither left nor been removed."""
        return [provider for provider in self.providers(study) if not provider.stage.is_gone]

    def provider_at(self, study_id: str, position: int) -> Provider | None:
        return next(iter(self._providers("study = ? AND position = ?", study_id, position)), None)

    def provider_named(self, study_id: str, name: str) -> Provider | None:
        return next(iter(self._providers("study = ? AND name = ?", study_id, name)), None)

    def invited_with(self, digest: bytes) -> Provider | None:
        return next(iter(self._providers("invitation = ?", digest)), None)

    def holder_of(self, digest: bytes) -> Provider | None:
        return next(iter(self._providers("credential = ?", digest)), None)

    def at_stage(self, study: Study, stage: Stage, most: int) -> list[Provider]:
        where = "study = ? AND stage = ? ORDER BY position LIMIT ?"
        return self._providers(where, study.id, stage, most)

    def count_at_stage(self, study: Study, stage: Stage) -> int:
        query = "SELECT count(*) FROM providers WHERE study = ? AND stage = ?"
        return int(self._db.execute(query, (study.id, stage)).fetchone()[0])

    def count_present(self, study: Study) -> int:
        query = "SELECT count(*) FROM providers WHERE study = ? AND stage NOT IN (?, ?)"
        return int(self._db.execute(query, (study.id, Stage.REMOVED, Stage.LEFT)).fetchone()[0])

    def declining(self, study: Study, most: int) -> list[Provider]:
        where = "study = ? AND declined != '' ORDER BY position LIMIT ?"
        return self._providers(where, study.id, most)

    def count_expired(self, study: Study, now: float) -> int:
        """How many providers have yet to enrol, and hold an invitation that has expired unused."""
        # The + keeps SQLite off the index of credentials, which has every study's nulls.
        where = "study = ? AND stage = ? AND +credential IS NULL AND expires < ?"
        query = f"SELECT count(*) FROM providers WHERE {where}"
        return int(self._db.execute(query, (study.id, Stage.INVITED, now)).fetchone()[0])

    def _studies(self, where: str, *values: object) -> list[Study]:
        rows = tables.select(self._db, "studies", f"{where} ORDER BY created", *values)
        studies = [Study(*row) for row in rows]
        for study in studies:
            study.phase = Phase(study.phase)
        return studies

    def _providers(self, where: str, *values: object) -> list[Provider]:
        providers = [Provider(*row) for row in tables.select(self._db, "providers", where, *values)]
        for provider in providers:
            provider.stage = Stage(provider.stage)
        return providers
