"""A provider's commitment to its rows, and the file of salt with which a buyer can check it.

The commitment is the one field of a private study that hides by cryptography and not by noise.
Whoever has the salt can test guesses of the table, so only `write_salt` lets it out of the state.
"""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from fedvol_client.session.state import State
from fedvol_core.errors import InputError, quoted
from fedvol_core.protocol.keys import digest, framed
from fedvol_io.files import write_private
from fedvol_io.stored import Hex32, read_stored, stored_bytes

FORMAT = 1


@dataclass(frozen=True)
class Salt:
    """The contents of a file of salt."""

    study_id: str
    provider: str
    salt: Hex32 = field(repr=False)
    logarithms: Hex32  # the site's `logarithms_here`


def commitment(salt: str, table_digest: str) -> bytes:
    """32 bytes that fit only the rows with this `Table.digest`. Both arguments are hex."""
    return digest(framed("commitment", bytes.fromhex(salt), bytes.fromhex(table_digest)))


def logarithms_here() -> str:
    """Equal on two machines that round logarithms alike, and so read a `log` column alike."""
    return digest(np.log(np.arange(1, 100_000) / 100).tobytes()).hex()


def write_salt(state: State, path: Path) -> None:
    """Write the salt of the study that `state` belongs to, into a new private file."""
    record = state.record
    if not record.drawn:
        raise InputError(
            f"{state.root} has sent no commitment to {quoted(record.study)}. Pass the --state "
            "folder that joined it. A trusted study has none: its rows are checked without a salt."
        )
    if path.exists():
        raise InputError(f"{path} already exists. Name a new file for the salt.")
    salt = Salt(record.study_id, record.provider, record.salt, logarithms_here())
    write_private(path, stored_bytes(salt, FORMAT, checked=True))


def read_salt(path: Path) -> Salt:
    way_out = "Ask the site to run `fedvol salt` again."
    return read_stored(path, Salt, "a file of salt", FORMAT, way_out=way_out)
