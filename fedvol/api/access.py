"""What an operator needs to call a coordinator: from its state folder, or a credential file."""

import json
from dataclasses import dataclass, field
from pathlib import Path

from fedvol_core.errors import InputError
from fedvol_core.protocol.endpoint import Endpoint, parse_endpoint
from fedvol_io.files import read_versioned, write_private

FORMAT = 1


@dataclass(frozen=True)
class Access:
    credential: str = field(repr=False)
    coordinator_key: bytes
    public: Endpoint  # what invitations say
    local: Endpoint | None  # None if this came from a credential file, on any machine


def read_access(place: Path) -> Access:
    """Read a coordinator's state folder, or a file that `write_credential` wrote."""
    is_file = place.is_file()
    path = place if is_file else place / "operator.json"
    if not path.exists():
        raise InputError(
            f"{place} is not a coordinator's state folder. Pass the --state of `fedvol serve`, "
            "and start that first. On another machine, pass a file that `fedvol study credential` "
            "wrote."
        )
    values = read_versioned(path, "the operator's credential file", FORMAT)
    try:
        return Access(
            credential=str(values["credential"]),
            coordinator_key=bytes.fromhex(values["coordinator_key"]),
            public=parse_endpoint(values["public"], str(path)),
            local=None if is_file else parse_endpoint(values["local"], str(path)),
        )
    except (KeyError, TypeError, ValueError):
        if is_file:
            raise InputError(
                f"{path} is not the operator's credential file, or is damaged. "
                "`fedvol study credential` writes one."
            ) from None
        raise InputError(f"{path} is damaged. Start `fedvol serve` again to rewrite it.") from None


def write_credential(path: Path, access: Access) -> None:
    if path.exists():
        raise InputError(f"{path} already exists. Move it, or give another name.")
    values = {
        "format": FORMAT,
        "credential": access.credential,
        "coordinator_key": access.coordinator_key.hex(),
        "public": access.public.to_mapping(),
    }
    write_private(path, json.dumps(values, indent=2).encode() + b"\n")
