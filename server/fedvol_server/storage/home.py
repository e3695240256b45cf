"""The coordinator's state folder: its identity and its store, made once and never replaced."""

import json
import os
import secrets
import sqlite3
from dataclasses import asdict, dataclass, field
from pathlib import Path

import filelock
from cryptography import x509
from cryptography.hazmat.primitives.serialization import load_pem_private_key

from fedvol_core.crypto.keys import KEY_BYTES, verifying_key
from fedvol_core.errors import FedvolError
from fedvol_server.storage.certificates import new_authority
from fedvol_server.storage.store import Store

FORMAT = 1
IDENTITY = "identity.json"
STORE = "store.sqlite"
ACCESS = "operator.json"
_FIRST_START = "identity.first"  # the identity, until there is a store beside it


@dataclass(frozen=True)
class Identity:
    authority: str  # the CA's certificate, as PEM
    authority_key: str = field(repr=False)
    signing_key: str = field(repr=False)  # hex; signs results
    operator_credential: str = field(repr=False)


class Home:
    """Holds the folder's lock from construction until `close`."""

    def __init__(self, folder: Path, durable: bool = True) -> None:
        self.folder = folder
        self._durable = durable
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._lock = filelock.FileLock(folder / "lock", blocking=False, thread_local=False)
        try:
            self._lock.acquire()
        except filelock.Timeout:
            raise FedvolError(
                f"Another coordinator is using {folder}. Stop it, or pass another --state folder."
            ) from None
        try:
            self._found()
            self.identity = read_identity(folder)
            self.store = Store(folder / STORE, durable)
        except sqlite3.Error as error:
            self._lock.release()
            raise unusable_store(folder, error) from error
        except BaseException:
            self._lock.release()
            raise

    def close(self) -> None:
        self.store.close()
        self._lock.release()

    def write(self, name: str, text: str) -> None:
        """Replace a file in one step. Only the folder's owner can read it."""
        draft = self.folder / f"{name}.new"
        try:
            with open(draft, "wb", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
                file.write(text.encode())
        except OSError as error:
            draft.unlink(missing_ok=True)
            raise OSError(error.errno, error.strerror, str(self.folder / name)) from None
        self._rename(draft, self.folder / name)

    def _rename(self, source: Path, target: Path) -> None:
        if self._durable:
            flush(source)
        source.replace(target)
        if self._durable:
            flush(self.folder)

    def _found(self) -> None:
        """Make the identity and the store of a new folder.

        The identity gets its name last. So a first start that was cut short is told apart from a
        folder that has lost one of the two, which must never get a new one.
        """
        identity, first, store = (self.folder / name for name in (IDENTITY, _FIRST_START, STORE))
        if identity.exists() or (store.exists() and not first.exists()):
            return
        if not first.exists():
            key, authority = new_authority()
            made = Identity(authority, key, secrets.token_hex(KEY_BYTES), secrets.token_urlsafe(32))
            self.write(_FIRST_START, json.dumps({"format": FORMAT} | asdict(made), indent=2))
        store.touch(mode=0o600)
        Store(store, self._durable).close()
        self._rename(first, identity)


def read_identity(folder: Path) -> Identity:
    """The identity in a state folder, which must have its store too."""
    identity = folder / IDENTITY
    for path in (identity, folder / STORE):
        if not (path.exists() and path.stat().st_size):
            raise FedvolError(
                f"{path} is missing or empty, and a new one would lock out every provider. Restore "
                "a backup, or pass an empty --state folder to start afresh."
            )
    try:
        values = json.loads(identity.read_bytes())
        if (version := values.pop("format")) > FORMAT:
            raise FedvolError(
                f"{identity} is in format {version}, and this fedvol reads up to {FORMAT}. "
                "Upgrade fedvol."
            )
        if not all(isinstance(value, str) and value for value in values.values()):
            raise ValueError("every value is text")
        verifying_key(bytes.fromhex(values["signing_key"]))
        x509.load_pem_x509_certificate(values["authority"].encode())
        load_pem_private_key(values["authority_key"].encode(), password=None)
        return Identity(**values)
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise FedvolError(f"{identity} is damaged. Restore it from a backup.") from error


def unusable_store(folder: Path, error: sqlite3.Error) -> FedvolError:
    way_out = "It is damaged: restore a backup."
    if isinstance(error, sqlite3.OperationalError):
        way_out = "Check that the disk has room, and that this user may write there."
    return FedvolError(f"{folder / STORE} cannot be used: {error}. {way_out}")


def flush(path: Path) -> None:
    """Make a file's contents, or the names in a folder, outlast a power cut."""
    if path.is_dir() and os.name == "nt":  # Windows cannot open a folder, and journals its names
        return
    descriptor = os.open(path, os.O_RDONLY if path.is_dir() else os.O_RDWR)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
