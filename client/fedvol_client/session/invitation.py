"""The file that an operator sends to a provider: where to call, whom to trust, and the terms."""

import json
import re
from dataclasses import dataclass, field
from pathlib import Path

from fedvol_core.errors import InputError
from fedvol_core.protocol.endpoint import Endpoint, parse_endpoint
from fedvol_core.terms import Terms, terms_from_json
from fedvol_core.terms.fields import Fields
from fedvol_io.files import read_versioned

FORMAT = 1


@dataclass(frozen=True)
class Invitation:
    study_id: str
    provider: str
    token: str = field(repr=False)  # works once
    expires: float
    coordinator: Endpoint
    coordinator_key: bytes  # checks the signature on the result
    terms_json: str  # keys and signatures are bound to these exact characters
    terms: Terms

    def to_bytes(self) -> bytes:
        values = {
            "format": FORMAT,
            "study_id": self.study_id,
            "provider": self.provider,
            "token": self.token,
            "expires": self.expires,
            "coordinator": self.coordinator.to_mapping(),
            "coordinator_key": self.coordinator_key.hex(),
            "terms": self.terms_json,
        }
        return json.dumps(values, indent=2).encode() + b"\n"


def read_invitation(path: Path) -> Invitation:
    values = read_versioned(path, "an invitation (PROVIDER.invite, from the operator)", FORMAT)
    where = f"the invitation {path}"
    keys = ("study_id", "provider", "token", "expires", "coordinator", "coordinator_key", "terms")
    fields = Fields(values, keys, where)

    def text(key: str, pattern: str = ".+") -> str:
        value = fields.text(key)
        if value is None or not value.isprintable() or not re.fullmatch(pattern, value):
            raise InputError(f"The {key} in {where} is damaged. Ask the operator to send it again.")
        return value

    terms_json = text("terms")
    invitation = Invitation(
        study_id=text("study_id", "[0-9a-f]{32}"),
        provider=text("provider"),
        token=text("token", "[A-Za-z0-9_-]{22,200}"),
        expires=fields.number("expires", 0, 1e11) or 0.0,
        coordinator=parse_endpoint(values.get("coordinator"), where),
        coordinator_key=bytes.fromhex(text("coordinator_key", "[0-9a-f]{64}")),
        terms_json=terms_json,
        terms=terms_from_json(terms_json),
    )
    if invitation.provider not in invitation.terms.providers:
        raise InputError(
            f"The provider in {where} is not in its terms. Ask the operator for another."
        )
    return invitation
