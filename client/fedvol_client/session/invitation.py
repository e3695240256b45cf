"""The file that an operator sends to a provider: where to call, whom to trust, and the terms."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated

from msgspec import Meta, Struct

from fedvol_core.errors import InputError
from fedvol_core.protocol.endpoint import Endpoint
from fedvol_core.terms import Terms, terms_from_json
from fedvol_io.stored import Hex32, read_stored, stored_bytes

FORMAT = 2  # as format 1, with terms in their format 2, and `is_temporary`


@dataclass(frozen=True)
class Invitation:
    """One provider's way into one study. Whoever holds an unused one can enrol in its name."""

    study_id: str
    provider: str
    token: str = field(repr=False)  # works once
    expires: float
    coordinator: Endpoint
    coordinator_key: bytes  # checks the signature on the result
    terms_json: str  # keys and signatures are bound to these exact characters
    terms: Terms
    is_temporary: bool = False  # a `Federation`'s, so the file may be replaced once that is gone

    def to_bytes(self) -> bytes:
        stored = _Stored(
            study_id=self.study_id,
            provider=self.provider,
            token=self.token,
            expires=self.expires,
            coordinator=self.coordinator,
            coordinator_key=self.coordinator_key.hex(),
            terms=self.terms_json,
            is_temporary=self.is_temporary,
        )
        return stored_bytes(stored, FORMAT)


class _Stored(Struct, forbid_unknown_fields=True, kw_only=True, omit_defaults=True):
    study_id: Annotated[str, Meta(pattern=r"\A[0-9a-f]{32}\Z")]
    provider: str
    token: Annotated[str, Meta(pattern=r"\A[A-Za-z0-9_-]{22,200}\Z")]
    expires: Annotated[float, Meta(ge=0, le=1e11)]  # seconds since 1970
    coordinator: Endpoint
    coordinator_key: Hex32
    terms: str
    is_temporary: bool = False

    def __post_init__(self) -> None:
        if not self.terms.isprintable():
            raise ValueError("its terms hold a control character")


def read_invitation(path: Path) -> Invitation:
    """The invitation in a file. Raises InputError if it is damaged."""
    what = "an invitation (PROVIDER.invite, from the operator)"
    stored = read_stored(path, _Stored, what, FORMAT, way_out="Ask the operator to send it again.")
    terms = terms_from_json(stored.terms)
    if stored.provider not in terms.providers:
        raise InputError(
            f"The provider in the invitation {path} is not in its terms. Ask the operator for "
            "another."
        )
    return Invitation(
        study_id=stored.study_id,
        provider=stored.provider,
        token=stored.token,
        expires=stored.expires,
        coordinator=stored.coordinator,
        coordinator_key=bytes.fromhex(stored.coordinator_key),
        terms_json=stored.terms,
        terms=terms,
        is_temporary=stored.is_temporary,
    )
