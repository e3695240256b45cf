"""The coordinator's state folder: its identity and its store, made once and never replaced."""

import secrets
import sqlite3
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

import filelock
from cryptography import x509
from cryptography.hazmat.primitives.serialization import load_pem_private_key

from fedvol_core.errors import FedvolError, InputError
from fedvol_core.protocol.keys import KEY_BYTES
from fedvol_io.files import flush_folder, remove_drafts, write_private
from fedvol_io.stored import Hex32, Text, read_stored, stored_bytes
from fedvol_server import events
from fedvol_server.storage.certificates import new_authority, redated_authority
from fedvol_server.storage.damage import Damaged
from fedvol_server.storage.store import Store

FORMAT = 1
IDENTITY = "identity.json"
STORE = "store.sqlite"
_FIRST_START = "identity.first"  # the identity, until there is a store beside it


@dataclass(frozen=True)
class Identity:
    """The coordinator's secrets, as identity.json holds them."""

    authority: str  # the CA's certificate, as PEM
    authority_key: str = field(repr=False)
    signing_key: Hex32 = field(repr=False)  # signs results
    operator_credential: Text = field(repr=False)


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
            remove_drafts(folder)
            self._found()
            self.identity = read_identity(folder)
            self._redate_authority()
            self.store = Store(folder / STORE, durable)
            self._give_checksum()
        except sqlite3.Error as error:
            self._lock.release()
            raise unusable_store(folder, error) from error
        except BaseException:
            self._lock.release()
            raise

    def close(self) -> None:
        self.store.close()
        self._lock.release()

    def write(self, name: str, data: bytes) -> None:
        """Replace a file in one step. Only the folder's owner can read it."""
        write_private(self.folder / name, data, self._durable)

    def _redate_authority(self) -> None:
        if authority := redated_authority(self.identity.authority_key, self.identity.authority):
            self.identity = replace(self.identity, authority=authority)
            self.write(IDENTITY, stored_bytes(self.identity, FORMAT, checked=True))
            events.warning("authority-redated")

    def _give_checksum(self) -> None:
        """An identity lacks one if an earlier release wrote it, or the operator has edited it."""
        data = stored_bytes(self.identity, FORMAT, checked=True)
        with suppress(OSError):  # a full disk must not prevent a start
            if (self.folder / IDENTITY).read_bytes() != data:
                self.write(IDENTITY, data)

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
            self.write(_FIRST_START, stored_bytes(made, FORMAT, checked=True))
        store.touch(mode=0o600)
        Store(store, self._durable).close()
        first.replace(identity)
        if self._durable:
            flush_folder(self.folder)


def read_identity(folder: Path) -> Identity:
    """The identity in a state folder, which must have its store too."""
    identity = folder / IDENTITY
    for path in (identity, folder / STORE):
        if not (path.exists() and path.stat().st_size):
            raise FedvolError(
                f"{path} is missing or empty, and a new one would lock out every provider. Restore "
                "a backup, or pass an empty --state folder to start afresh."
            )
    way_out = "Restore it from a backup. If you edited it on purpose, delete its `checksum`."
    try:
        found = read_stored(identity, Identity, "a coordinator's identity", FORMAT, way_out=way_out)
    except InputError as error:  # no option of the user's is at fault
        raise FedvolError(str(error)) from None
    try:
        x509.load_pem_x509_certificate(found.authority.encode())
        load_pem_private_key(found.authority_key.encode(), password=None)
    except (TypeError, ValueError) as error:
        raise FedvolError(f"{identity} is damaged. {way_out}") from error
    return found


def unusable_store(folder: Path, error: sqlite3.Error) -> FedvolError:
    cause = str(error if isinstance(error, Damaged) else Damaged(error))
    if type(error) is sqlite3.OperationalError:
        cause = (
            f"{error}. Check that the disk has room, and that this user may write there. "
            "Otherwise it is damaged: restore a backup"
        )
    return FedvolError(f"{folder / STORE} cannot be used: {cause}.")
