"""The coordinator's SQLite store. Whatever a call acknowledged has been committed here."""

import dataclasses
import sqlite3
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from fedvol_core.errors import FedvolError
from fedvol_core.protocol.phases import Phase, Stage
from fedvol_core.terms import terms_from_json
from fedvol_server import events
from fedvol_server.storage.documents import Documents

FORMAT = 1
SCRUB_PAUSE = 1.0  # seconds before the next attempt, while a backup or a full disk is in the way

_SCHEMA = f"""
BEGIN;
CREATE TABLE studies (
    id TEXT PRIMARY KEY, name TEXT NOT NULL UNIQUE, created REAL NOT NULL, deadline REAL,
    phase INTEGER NOT NULL, epoch INTEGER NOT NULL, revision INTEGER NOT NULL,
    context BLOB NOT NULL, key_check BLOB NOT NULL, reason TEXT NOT NULL, tries INTEGER NOT NULL,
    failed_in INTEGER NOT NULL
);
CREATE INDEX studies_by_phase ON studies (phase);
CREATE TABLE terms (
    study TEXT PRIMARY KEY REFERENCES studies ON DELETE CASCADE, json TEXT NOT NULL
);
CREATE TABLE providers (
    study TEXT NOT NULL REFERENCES studies ON DELETE CASCADE, position INTEGER NOT NULL,
    name TEXT NOT NULL, stage INTEGER NOT NULL, invitation BLOB NOT NULL UNIQUE,
    expires REAL NOT NULL, credential BLOB UNIQUE, declined TEXT NOT NULL, last_seen REAL NOT NULL,
    PRIMARY KEY (study, position)
);
CREATE INDEX providers_by_stage ON providers (study, stage, position);
CREATE INDEX providers_declining ON providers (study, position) WHERE declined != '';
CREATE TABLE documents (
    id INTEGER PRIMARY KEY, study TEXT NOT NULL REFERENCES studies ON DELETE CASCADE,
    kind TEXT NOT NULL, position INTEGER NOT NULL, digest BLOB NOT NULL, size INTEGER NOT NULL,
    received INTEGER NOT NULL, UNIQUE (study, kind, position)
);
CREATE TABLE chunks (
    document INTEGER NOT NULL REFERENCES documents ON DELETE CASCADE, start INTEGER NOT NULL,
    padding BLOB NOT NULL, data BLOB NOT NULL, PRIMARY KEY (document, start)
);
PRAGMA user_version = {FORMAT};
COMMIT;
"""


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


_STUDY = [field.name for field in dataclasses.fields(Study)]
_PROVIDER = [field.name for field in dataclasses.fields(Provider)]


def checked_format(db: sqlite3.Connection, path: Path | str) -> int:
    """The format of an open store, which is 0 if it has no tables yet."""
    version: int = db.execute("PRAGMA user_version").fetchone()[0]
    if version > FORMAT:
        raise FedvolError(
            f"{path} is in format {version}, and this fedvol reads up to {FORMAT}. Upgrade fedvol."
        )
    return version


class Store:
    """One connection, used by one thread at a time, inside `transaction`."""

    def __init__(self, path: Path | str, durable: bool = True) -> None:
        self._lock = threading.Lock()
        self._folder = str(Path(path).resolve().parent)
        self._db = sqlite3.connect(path, isolation_level=None, check_same_thread=False)
        try:
            version = checked_format(self._db, path)
            self._keep_temporary_files_here()
            self._db.executescript(
                f"PRAGMA synchronous = {'FULL' if durable else 'OFF'}; PRAGMA fullfsync = ON;"
                "PRAGMA journal_mode = WAL; PRAGMA foreign_keys = ON; PRAGMA secure_delete = ON;"
                # Waiting for a backup to finish reading would hold up every call.
                "PRAGMA busy_timeout = 0;"
            )
            if not version:
                self._db.executescript(_SCHEMA)
                self._db.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        except BaseException:
            self._db.close()
            raise
        self.documents = Documents(self._db)
        self.terms = lru_cache(maxsize=64)(lambda study: terms_from_json(self.terms_json(study)))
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
        self._db.execute(
            f"INSERT INTO studies VALUES ({', '.join('?' * len(_STUDY))})",
            tuple(vars(study).values()),
        )
        self._db.execute("INSERT INTO terms VALUES (?, ?)", (study.id, terms_json))
        self._db.executemany(
            f"INSERT INTO providers VALUES ({', '.join('?' * len(_PROVIDER))})",
            [tuple(vars(provider).values()) for provider in providers],
        )

    def save_study(self, study: Study) -> None:
        changes = ", ".join(f"{name} = :{name}" for name in _STUDY[1:])
        self._db.execute(f"UPDATE studies SET {changes} WHERE id = :id", vars(study))

    def save_provider(self, provider: Provider) -> None:
        changes = ", ".join(f"{name} = :{name}" for name in _PROVIDER[2:])
        self._db.execute(
            f"UPDATE providers SET {changes} WHERE study = :study AND position = :position",
            vars(provider),
        )

    def delete_study(self, study: Study) -> None:
        self._db.execute("DELETE FROM studies WHERE id = ?", (study.id,))
        self.documents.erased = True
        self.terms.cache_clear()

    def terms_json(self, study_id: str) -> str:
        return str(
            self._db.execute("SELECT json FROM terms WHERE study = ?", (study_id,)).fetchone()[0]
        )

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
        query = f"SELECT {', '.join(_STUDY)} FROM studies WHERE {where} ORDER BY created"
        studies = [Study(*row) for row in self._db.execute(query, values)]
        for study in studies:
            study.phase = Phase(study.phase)
        return studies

    def _providers(self, where: str, *values: object) -> list[Provider]:
        query = f"SELECT {', '.join(_PROVIDER)} FROM providers WHERE {where}"
        providers = [Provider(*row) for row in self._db.execute(query, values)]
        for provider in providers:
            provider.stage = Stage(provider.stage)
        return providers
