"""The key that providers may share out of band, and that the coordinator must never see."""

import secrets
from pathlib import Path

from fedvol_core.errors import InputError
from fedvol_core.protocol.keys import PROVIDER_KEY_BYTES
from fedvol_io.files import read_small, write_private

_WHAT = "a provider key (`fedvol keygen` makes one)"


def write_provider_key(path: Path) -> None:
    """Write a new random key to a private file. An existing file is never replaced."""
    if path.exists():
        raise InputError(f"{path} already exists, and a study may depend on it. Name another file.")
    write_private(path, secrets.token_hex(PROVIDER_KEY_BYTES).encode() + b"\n")


def read_provider_key(path: Path) -> bytes:
    """The key in a file that `fedvol keygen` wrote."""
    data = read_small(path, _WHAT, 1000)
    try:
        key = bytes.fromhex(data.decode("utf-8-sig"))
    except ValueError:
        key = b""
    if len(key) != PROVIDER_KEY_BYTES:
        raise InputError(f"{path} is not {_WHAT}: it must hold 32 hexadecimal digits.")
    return key
