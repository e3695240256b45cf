"""A provider's state folder: its keys for one study, and every message that it has sent.

STATE/STUDY-PROVIDER-ID/
    state.json     secrets, the pinned table, and how far the provider has come
    credential-X   the credential drawn for each invitation
    messages/      each message, saved before it is sent and replayed from here
    drawn-NAME.bin in a private study, each message as soon as its noise is drawn
    roster-N.bin   the roster and the sealed study secret of each attempt
    envelope-N.bin
    terms.json     the terms, without which the messages mean little
    rows-X.json    how many rows of a table were read, dropped and withheld
    reading-X.txt  the format in which that table was read, as shown before consent
    audit.jsonl    one line for each time that a message was about to be sent
    events.jsonl   one line for each consent, and for each message that the coordinator answered
    digests.jsonl  the digest of each other file, logged before that file is written
    evidence.bin   the signed result with this provider's signed submissions
    result.json
"""

import getpass
import os
import re
import secrets
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from copy import deepcopy
from dataclasses import dataclass, field
from pathlib import Path

import click
import filelock

from fedvol_client.session import logs
from fedvol_client.session.invitation import Invitation
from fedvol_client.session.logs import DIGESTS_LOG, EVENTS_LOG, MESSAGES_LOG
from fedvol_core.errors import FedvolError, InputError
from fedvol_core.protocol.keys import KEY_BYTES, digest, fingerprint
from fedvol_core.protocol.refusal import Refusal
from fedvol_io.files import file_name, flush_folder, remove_drafts, write_private
from fedvol_io.stored import Hex32, read_stored, stored_bytes

FORMAT = 1
TERMS = "terms.json"
_RECORD = "state.json"
_WAY_OUT = (
    "Restore it from a backup; or move the folder away and ask the operator for a new invitation "
    "(`fedvol study invite`), which in a private study spends your privacy again."
)
_KEY = f"[0-9a-f]{{{2 * KEY_BYTES}}}"


def default_root() -> Path:
    """The state folder if none is named: $FEDVOL_STATE, or the user's folder for fedvol."""
    return Path(os.environ.get("FEDVOL_STATE") or click.get_app_dir("fedvol", roaming=False))


def _new_key() -> str:
    return secrets.token_hex(KEY_BYTES)


@dataclass
class Record:
    """The contents of state.json. Keys and digests are hex."""

    study: str
    study_id: str
    provider: str
    signing_key: Hex32 = field(default_factory=_new_key, repr=False)
    opening_key: Hex32 = field(default_factory=_new_key, repr=False)
    private_token_key: Hex32 = field(default_factory=_new_key, repr=False)
    credential: Hex32 = field(default_factory=_new_key, repr=False)
    salt: Hex32 = field(default_factory=_new_key, repr=False)  # of the commitment; never sent
    invitation: str = ""  # digest of the token in use
    enrolled: bool = False  # the coordinator has acknowledged that token
    table: str = ""  # digest of the rows that the enrolment describes
    # Numbers the files of the key and cell rounds. It is the roster's epoch, unless a coordinator
    # that was restored from a backup has used an epoch twice.
    attempt: int = 0
    key_check: str = ""  # of the study secret that this attempt's cells are made with
    drawn: list[str] = field(default_factory=list)  # the questions whose noise has been drawn
    terms: str = ""  # digest of the terms that were agreed to; release 0.1.0 kept none


# What release 0.1.0 wrote. None may fall back to its default: a lost key must not be drawn afresh.
_REQUIRED = (
    *("signing_key", "opening_key", "private_token_key", "credential"),
    *("invitation", "enrolled", "table", "attempt", "key_check"),
)


class State:
    """Read and write only inside `locked`, unless no other process can know of the folder."""

    def __init__(self, root: Path, invitation: Invitation, durable: bool = True) -> None:
        self.root = root
        key = digest(f"{invitation.study_id}/{invitation.provider}".encode()).hex()[:12]
        names = (file_name(name)[:24] for name in (invitation.terms.name, invitation.provider))
        self.folder = root / "-".join([*names, key])
        self._durable = durable
        self._invitation = invitation
        self._saved: Record | None = None  # a copy of what state.json holds
        self.record = self._read()

    def _read(self) -> Record:
        path, invitation = self.folder / _RECORD, self._invitation
        terms = digest(invitation.terms_json.encode()).hex()
        if not path.exists():
            if any(self.folder.glob("messages/*.bin")) or any(self.folder.glob("drawn-*")):
                raise self.damaged(_RECORD)  # new keys would not fit those messages
            self._saved = None
            return Record(
                invitation.terms.name, invitation.study_id, invitation.provider, terms=terms
            )
        what = "a provider's state"
        record = read_stored(path, Record, what, FORMAT, way_out=_WAY_OUT, required=_REQUIRED)
        if (record.study_id, record.provider) != (invitation.study_id, invitation.provider):
            raise self.damaged(_RECORD)
        # Consent is asked for once, and privacy is charged once, so both rest on this.
        if record.terms not in ("", terms):
            raise InputError(
                f"This invitation has other terms than those that were agreed to in {self.folder}. "
                "A study's terms never change, so nothing was sent. Use the first invitation; for "
                "other terms the operator must create a new study."
            )
        self._saved = deepcopy(record)
        record.terms = terms
        return record

    @property
    def token_digest(self) -> str:
        return digest(self._invitation.token.encode()).hex()

    @property
    def is_enrolled(self) -> bool:
        """With this very invitation: a new one for the same study starts afresh."""
        return self.record.enrolled and self.record.invitation == self.token_digest

    def credential(self) -> str:
        """The credential to call with. Each invitation gets its own, so a new one revokes the old.

        The record keeps the old one until the coordinator has taken the new: an outdated invitation
        that is run by mistake must not lose the credential that works.
        """
        if self.is_enrolled:
            return self.record.credential
        name = f"credential-{self.token_digest[:12]}"
        if (saved := self.read(name)) is None:
            self.write(name, saved := _new_key().encode())
        if not re.fullmatch(_KEY, credential := saved.decode(errors="replace")):
            raise self.damaged(name)
        if not self.record.enrolled:
            self.record.credential = credential  # to leave with, should the answer be lost
        return credential

    def damaged(self, name: str) -> FedvolError:
        return FedvolError(f"{self.folder / name} is damaged or missing. {_WAY_OUT}")

    def make_folder(self) -> None:
        self.root.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.folder.mkdir(mode=0o700, exist_ok=True)
        (self.folder / "messages").mkdir(exist_ok=True)
        if self._durable:
            flush_folder(self.root)

    @contextmanager
    def locked(self) -> Iterator[None]:
        self.make_folder()
        lock = filelock.FileLock(self.folder / "lock", blocking=False)
        try:
            lock.acquire()
        except filelock.Timeout:
            raise FedvolError(
                f"Another fedvol is already at work in {self.folder}. Let it finish, or stop it."
            ) from None
        try:
            remove_drafts(self.folder)
            remove_drafts(self.folder / "messages")
            self.record = self._read()
            yield
        finally:
            lock.release()

    def save(self) -> None:
        if self.record != self._saved:
            self.write(_RECORD, stored_bytes(self.record, FORMAT, checked=True))
            self._saved = deepcopy(self.record)

    def write(self, name: str, data: bytes) -> None:
        if name != _RECORD:  # which has a checksum of its own
            entry = {"file": name, "sha256": digest(data).hex()}
            logs.append(self.folder / DIGESTS_LOG, entry, self._durable)
        write_private(self.folder / name, data, self._durable)

    def read(self, name: str) -> bytes | None:
        """A file's bytes, or None if there is no such file. Raises if it is not as written."""
        try:
            data = (self.folder / name).read_bytes()
        except FileNotFoundError:
            return None
        if not logs.is_as_written(self.folder, name, data):
            raise FedvolError(
                f"{self.damaged(name)} If the backup's copy is the same, it is "
                f"{self.folder / DIGESTS_LOG} that is damaged: delete that."
            )
        return data

    def has(self, name: str) -> bool:
        return (self.folder / name).exists()

    def log(self, kind: str, name: str, data: bytes) -> None:
        """Note in the audit log that the message saved as `name` is about to be sent."""
        to, sha256 = self._invitation.coordinator.address, digest(data).hex()
        entry = {"to": to, "kind": kind, "file": name, "bytes": len(data), "sha256": sha256}
        self._append(MESSAGES_LOG, entry)

    @contextmanager
    def delivering(self, data: bytes) -> Iterator[None]:
        """Note the coordinator's answer to the call, inside this block, that sends a message."""
        try:
            yield
        except Refusal:
            self.log_delivery(data, "refused")
            raise
        self.log_delivery(data)

    def log_delivery(self, data: bytes, outcome: str = "delivered") -> None:
        self._append(EVENTS_LOG, {"event": outcome, "sha256": digest(data).hex()})

    def log_consent(self, how: str, approved: str | None, policy: Mapping[str, object]) -> None:
        """Note who agreed to which terms, how, and under which approval and policy."""
        account = "unknown"
        with suppress(ImportError, KeyError, OSError):  # a container's user may have no name
            account = getpass.getuser()
        terms = fingerprint(digest(self._invitation.terms_json.encode()))
        facts = {"account": account, "terms": terms, "approved": approved, "policy": policy}
        self._append(EVENTS_LOG, {"event": "consent", "how": how} | facts)

    def _append(self, log: str, facts: Mapping[str, object]) -> None:
        if not self.has(TERMS):
            self.write(TERMS, self._invitation.terms_json.encode())
        entry = {"time": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime()), **facts}
        logs.append(self.folder / log, entry, self._durable)
