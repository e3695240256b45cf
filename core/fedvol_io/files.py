"""Small files that hold secrets or must survive a crash."""

import errno
import hashlib
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from fedvol_core.errors import InputError

_DRAFT = ".fedvol-draft-"
# Windows cannot open a folder, and some network file systems cannot flush one.
_CANNOT_FLUSH = (errno.EACCES, errno.EINVAL, errno.ENOTSUP)


def write_file(path: Path, data: bytes, mode: int = 0o666, durable: bool = True) -> None:
    """Replace `path` in one step, so that a failure leaves what was there.

    The umask applies to `mode`. With `durable`, the new file also outlasts a power cut.
    """
    draft = path.with_name(f"{_DRAFT}{secrets.token_hex(8)}")
    with naming(path):
        try:
            with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
                file.write(data)
                if durable:
                    file.flush()
                    os.fsync(file.fileno())
            draft.replace(path)
        except BaseException:
            draft.unlink(missing_ok=True)
            raise
        if durable:
            flush_folder(path.parent)


def write_private(path: Path, data: bytes, durable: bool = True) -> None:
    """As `write_file`, for a file that only its owner may read."""
    write_file(path, data, 0o600, durable)


def remove_drafts(folder: Path) -> None:
    """Remove what killed writers left in a folder. Nothing else may be writing there."""
    for draft in folder.glob(f"{_DRAFT}*"):
        draft.unlink()


def flush_file(path: Path) -> None:
    """Make a file's contents outlast a power cut."""
    with path.open("r+b") as file:
        os.fsync(file.fileno())


def flush_folder(folder: Path) -> None:
    """Make the names in a folder outlast a power cut, where the system has a way."""
    try:
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
    except OSError as error:
        if error.errno not in _CANNOT_FLUSH:
            raise


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Give an OSError this path: that of a full disk has none."""
    try:
        yield
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None


def read_small(path: Path, what: str, limit: int) -> bytes:
    """The bytes of a file that the user named. `what` says what it should be, with its article."""
    try:
        with path.open("rb") as file:
            data = file.read(limit + 1)
    except FileNotFoundError:
        raise InputError(f"There is no file {path}. Give the path of {what}.") from None
    except OSError as error:
        raise InputError(
            f"Cannot read {path}: {error.strerror}. Give the path of {what}."
        ) from None
    if len(data) > limit:
        raise InputError(f"{path} is over {limit:,} bytes, so it is not {what}.")
    return data


def file_name(name: str) -> str:
    """A user's name for something as one harmless part of a path, on any system."""
    safe = "".join(
        c if c.isalnum() or c in "-_" or (c in ". " and i) else f"%{ord(c):02X}"
        for i, c in enumerate(name)
    )
    reserved = {"CON", "PRN", "AUX", "NUL", *(f"{p}{n}" for p in ("COM", "LPT") for n in range(10))}
    if safe.split(".")[0].upper() in reserved:
        safe = f"%{ord(safe[0]):02X}{safe[1:]}"
    if len(safe.encode()) > 150:
        safe = f"{safe[:32]}-{hashlib.sha256(name.encode()).hexdigest()[:16]}"
    try:
        os.fsencode(safe)
    except UnicodeEncodeError:  # in an ASCII locale, give the file the bytes that UTF-8 would
        return os.fsdecode(safe.encode())
    return safe
