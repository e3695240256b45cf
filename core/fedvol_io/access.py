"""The operator's access file, which a coordinator writes in its state folder at each start.

A credential file is a copy for another machine, from which the public address is the only one.
"""

from dataclasses import dataclass, field, replace
from pathlib import Path

from fedvol_core.errors import InputError
from fedvol_core.protocol.endpoint import Endpoint
from fedvol_io.files import write_private
from fedvol_io.stored import Hex32, Text, read_stored, stored_bytes

FORMAT = 1
ACCESS = "operator.json"


@dataclass(frozen=True)
class Access:
    """What an operator needs to call a coordinator and to check its signatures."""

    credential: Text = field(repr=False)
    coordinator_key: Hex32  # checks the coordinator's signatures
    local: Endpoint  # for the operator, on the coordinator's machine
    public: Endpoint  # for invitations

    def to_bytes(self) -> bytes:
        return stored_bytes(self, FORMAT).rstrip()


def read_access(state: Path) -> Access:
    """The access file in the coordinator's state folder `state`."""
    if not (state / ACCESS).exists():
        raise InputError(
            f"{state} is not a coordinator's state folder. Pass the --state of `fedvol serve`, "
            "and start that first."
        )
    way_out = "Start `fedvol serve` again to rewrite it."
    what = "the operator's access file"
    return read_stored(state / ACCESS, Access, what, FORMAT, way_out=way_out)


def read_credential(path: Path) -> Access:
    """The access in a file that `write_credential` wrote."""
    way_out = "`fedvol study credential` writes one."
    return read_stored(path, Access, "the operator's credential file", FORMAT, way_out=way_out)


def write_credential(path: Path, access: Access) -> None:
    """Write a new private file for an operator elsewhere, who calls the public address."""
    if path.exists():
        raise InputError(f"{path} already exists. Move it, or give another name.")
    write_private(path, replace(access, local=access.public).to_bytes())
