"""Documents in the store, kept in the chunks that they travel in."""

import hashlib
import sqlite3
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import StrEnum
from itertools import chain

from fedvol_core.errors import quoted
from fedvol_core.limits import CHUNK_BYTES, MAX_QUESTIONS
from fedvol_core.protocol.keys import digest
from fedvol_protos.documents_pb2 import Chunk
from fedvol_server.storage.damage import WAY_BACK, Damaged

EVERYONE = -1  # the position of a document that belongs to the study, not to one provider

# SQLite keeps up to a page of a row's start among other rows, and can leave a stray copy of that
# when it moves them. Behind this much padding, data lies only in pages that erasing blanks.
_PADDING = 4096


class Doc(StrEnum):
    """The kinds of document."""

    ENROLMENT = "enrolment"
    ROSTER = "roster"
    KEY = "key"
    ENVELOPE = "envelope"
    CELLS = "cells"
    CELL_SUMMARY = "cell summary"
    PLAN = "plan"
    LAYOUT = "layout"
    SHAPE = "shape"
    WHITENING = "whitening"
    BLOCKS = "blocks"
    QUESTIONS = "questions"
    ANSWER = "answer"  # there is one for each question: see `answer_kind`
    VERDICT = "verdict"
    EVIDENCE = "evidence"
    DEPARTURE = "departure"  # JSON: why a provider is gone
    ERASE_AT = "erase at"  # seconds since 1970, as text: when retention_days are up
    ERASED = "erased"  # empty: it notes that they were, and that only the result is left
    FETCHED = "fetched"  # empty: it notes that a provider was sent its verdict


_HOLLOWED = (Doc.CELLS, Doc.BLOCKS, Doc.ANSWER)  # only these may be left without contents


def answer_kind(number: int) -> str:
    """The kind of the answers to a question, counted from 1."""
    return f"{Doc.ANSWER} {number}"


def _each(kinds: Iterable[str]) -> Iterator[str]:
    for kind in kinds:
        yield from map(answer_kind, range(1, MAX_QUESTIONS + 1)) if kind == Doc.ANSWER else [kind]


@dataclass(frozen=True)
class Head:
    """What the store knows of a document without reading its bytes."""

    id: int
    digest: bytes
    size: int
    received: int  # below `size` while an upload is under way


class Documents:
    """Use only inside the store's transaction."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        self.erased = True  # a crash may have come between an erasure and its checkpoint

    def head(self, study: str, kind: str, position: int = EVERYONE) -> Head | None:
        row = self._db.execute(
            "SELECT id, digest, size, received FROM documents "
            "WHERE study = ? AND kind = ? AND position = ?",
            (study, kind, position),
        ).fetchone()
        return Head(*row) if row else None

    def studies_with(self, kind: str) -> list[str]:
        """The ids of the studies that have a document of this kind."""
        query = (
            "SELECT id FROM studies WHERE EXISTS "
            "(SELECT 1 FROM documents WHERE study = studies.id AND kind = ?)"
        )
        return [study for (study,) in self._db.execute(query, (kind,))]

    def begin(self, study: str, kind: str, position: int, whole: bytes, size: int) -> Head:
        """Make room for a document with the digest `whole`, in place of any that was there."""
        self.erase(study, [kind], position)
        cursor = self._db.execute(
            "INSERT INTO documents VALUES (NULL, ?, ?, ?, ?, ?, 0)",
            (study, kind, position, whole, size),
        )
        return Head(cursor.lastrowid or 0, whole, size, 0)

    def append(self, head: Head, data: bytes | memoryview) -> Head:
        received = head.received + len(data)
        self._db.execute(
            "INSERT INTO chunks VALUES (?, ?, zeroblob(?), ?)",
            (head.id, head.received, _PADDING, data),
        )
        self._db.execute("UPDATE documents SET received = ? WHERE id = ?", (received, head.id))
        return Head(head.id, head.digest, head.size, received)

    def put(self, study: str, kind: str, data: bytes, position: int = EVERYONE) -> None:
        head = self.begin(study, kind, position, digest(data), len(data))
        for start in range(0, len(data), CHUNK_BYTES):
            head = self.append(head, memoryview(data)[start : start + CHUNK_BYTES])

    def get(self, study: str, kind: str, position: int = EVERYONE) -> bytes:
        """What there is of a document; nothing if there is none."""
        return b"".join(self._pieces(self.head(study, kind, position)))

    def buffer(self, study: str, kind: str, position: int, tail: bytes = b"") -> bytearray:
        """As `get`, followed by `tail`, without holding a large document twice on the way."""
        head = self.head(study, kind, position)
        data, start = bytearray(self._held(head) + len(tail)), 0
        for piece in chain(self._pieces(head), [tail]):
            data[start : start + len(piece)] = piece
            start += len(piece)
        return data

    def _held(self, head: Head | None) -> int:
        """How many bytes a document has in the store."""
        query = "SELECT total(length(data)) FROM chunks WHERE document = ?"
        return int(self._db.execute(query, (head.id,)).fetchone()[0]) if head else 0

    def _pieces(self, head: Head | None) -> Iterator[bytes]:
        """Raises Damaged after the last, unless they are the document or its upload so far."""
        if head is None:
            return
        whole, size = hashlib.sha256(), 0
        query = (
            "SELECT data FROM chunks WHERE document = ? AND typeof(data) = 'blob' ORDER BY start"
        )
        for (data,) in self._db.execute(query, (head.id,)):
            whole.update(data)
            size += len(data)
            yield data
        is_start = 0 < size != head.size and size % CHUNK_BYTES == 0
        if size != head.received or not (
            is_start or (size, whole.digest()) == (head.size, head.digest)
        ):
            raise self._damaged(head)

    def _damaged(self, head: Head) -> Damaged:
        query = (
            "SELECT kind, name FROM documents LEFT JOIN studies ON study = studies.id "
            "WHERE documents.id = ?"
        )
        kind, study = (quoted(str(one)) for one in self._db.execute(query, (head.id,)).fetchone())
        return Damaged(
            f"a document {kind} of the study {study} does not fit its digest",
            f"{WAY_BACK}; or cancel and delete that study",
        )

    def check(self) -> None:
        """Raise Damaged unless every document fits its digest."""
        for kind, *row in self._db.execute(
            "SELECT kind, id, digest, size, received FROM documents"
        ):
            if self._held(head := Head(*row)) or not str(kind).startswith(_HOLLOWED):
                deque(self._pieces(head), maxlen=0)

    def digests(self, study: str, position: int) -> list[bytes]:
        """Of one provider's whole documents, hollow ones too."""
        query = "SELECT digest FROM documents WHERE study = ? AND position = ? AND received = size"
        return [whole for (whole,) in self._db.execute(query, (study, position))]

    def chunk(self, head: Head, offset: int) -> Chunk | None:
        if not offset:
            deque(self._pieces(head), maxlen=0)
        query = "SELECT data FROM chunks WHERE document = ? AND start = ?"
        row = self._db.execute(query, (head.id, min(offset, head.size))).fetchone()
        return row and Chunk(digest=head.digest, size=head.size, offset=offset, data=row[0])

    def erase(self, study: str, kinds: Iterable[str], position: int | None = None) -> None:
        """Erase these kinds of one provider's documents, or of everyone's."""
        query = "DELETE FROM documents WHERE study = ? AND kind = ?"
        for kind in _each(kinds):
            if position is None:
                cursor = self._db.execute(query, (study, kind))
            else:
                cursor = self._db.execute(f"{query} AND position = ?", (study, kind, position))
            self.erased |= cursor.rowcount > 0

    def hollow(self, study: str, kind: str) -> None:
        """Erase the contents of this kind, but remember their digests to recognise a replay."""
        self._db.executemany(
            "DELETE FROM chunks WHERE document IN "
            "(SELECT id FROM documents WHERE study = ? AND kind = ?)",
            [(study, one) for one in _each([kind])],
        )
        self.erased = True
