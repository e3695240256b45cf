"""The store's tables: their format, and rows that are written and read with a checksum.

SQLite checks nothing of what a page holds. Documents have their digests, and every other row has
a checksum since format 2.
"""

import json
import sqlite3
from collections.abc import Iterable, Sequence
from contextlib import closing
from functools import cache
from pathlib import Path
from typing import Any

from fedvol_core.errors import FedvolError, printable
from fedvol_core.protocol.keys import digest
from fedvol_server.storage.damage import Damaged

FORMAT = 2

_FORMAT_1 = """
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
PRAGMA user_version = 1;
COMMIT;
"""
_COLUMNS = {
    "studies": "id, name, created, deadline, phase, epoch, revision, context, key_check, reason, "
    "tries, failed_in",
    "terms": "study, json",
    "providers": "study, position, name, stage, invitation, expires, credential, declined, "
    "last_seen",
}


def check(db: sqlite3.Connection, path: Path | str) -> int:
    """The format of an open store, or 0 if it is new. Raises Damaged unless its rows are sound."""
    db.text_factory = lambda data: data.decode(errors="replace")  # the checksum will tell
    try:
        version: int = db.execute("PRAGMA user_version").fetchone()[0]
        if version > FORMAT:
            raise FedvolError(
                f"{path} is in format {version}, and this fedvol reads up to {FORMAT}. Upgrade "
                "fedvol. If no newer one wrote it, it is damaged: restore a backup."
            )
        if (finding := db.execute("PRAGMA integrity_check(1)").fetchone()[0]) != "ok":
            raise Damaged(printable(finding))
        found = _schema(db)
        if (version or found) and not (version > 0 and found >= _schema_of(version)):
            raise Damaged("its tables are not those of its format")
        for table in _COLUMNS if version == FORMAT else ():
            select(db, table, "1")
    except UnicodeDecodeError:
        raise Damaged("its list of tables is not text") from None
    return version


def _schema(db: sqlite3.Connection) -> set[str]:
    return {" ".join(str(sql).split()) for (sql,) in db.execute("SELECT sql FROM sqlite_schema")}


@cache
def _schema_of(version: int) -> set[str]:
    with closing(sqlite3.connect(":memory:")) as db:
        migrate(db, 0, version)
        return _schema(db)


def migrate(db: sqlite3.Connection, version: int, target: int = FORMAT) -> None:
    """Each step is one transaction, so a kill leaves the format before it."""
    if version < 1 <= target:
        db.executescript(_FORMAT_1)
    if version < 2 <= target:
        db.create_function("checksum_of", -1, lambda *values: _checksum(values))
        steps = (
            f"ALTER TABLE {table} ADD checksum BLOB;"
            f"UPDATE {table} SET checksum = checksum_of({columns});"
            for table, columns in _COLUMNS.items()
        )
        db.executescript(f"BEGIN; {''.join(steps)} PRAGMA user_version = 2; COMMIT;")
        db.execute("PRAGMA wal_checkpoint(TRUNCATE)")


def insert(db: sqlite3.Connection, table: str, values: Iterable[object]) -> None:
    row = [*values]
    db.execute(f"INSERT INTO {table} VALUES ({'?, ' * len(row)}?)", [*row, _checksum(row)])


def update(db: sqlite3.Connection, table: str, values: dict[str, Any], key: Sequence[str]) -> None:
    """Write a whole row again. `values` has every column, in order."""
    values = values | {"checksum": _checksum(values.values())}
    changes = ", ".join(f"{name} = :{name}" for name in values if name not in key)
    where = " AND ".join(f"{name} = :{name}" for name in key)
    db.execute(f"UPDATE {table} SET {changes} WHERE {where}", values)


def select(db: sqlite3.Connection, table: str, where: str, *values: object) -> list[Any]:
    """Whole rows. Raises Damaged if one does not fit its checksum."""
    query = f"SELECT {_COLUMNS[table]}, checksum FROM {table} WHERE {where}"
    rows = db.execute(query, values).fetchall()
    if any(_checksum(row[:-1]) != row[-1] for row in rows):
        raise Damaged(f"a row of its table `{table}` does not fit its checksum")
    return [row[:-1] for row in rows]


def _checksum(values: Iterable[object]) -> bytes:
    # SQLite gives a whole number back as a float from a REAL column.
    plain = [float(value) if isinstance(value, int) else value for value in values]
    return digest(json.dumps(plain, default=bytes.hex).encode())[:8]
