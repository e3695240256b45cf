"""What a provider sends in either mode: its public keys, and that it cannot go on.

Each wing's `outbox` builds the rest. Besides those documents, a call carries only a credential, an
epoch and a chunk's place.
"""

from fedvol_client.session.invitation import Invitation
from fedvol_client.session.state import Record
from fedvol_core.errors import FedvolError, InputError
from fedvol_core.protocol import keys, wire
from fedvol_protos import documents_pb2 as pb


class Declined(InputError):
    """The provider cannot go on. `reason` is the most that the coordinator is told."""

    def __init__(self, reason: str, advice: str) -> None:
        super().__init__(f"{reason} {advice}")
        self.reason = reason


class Stopped(FedvolError):
    """The study has ended for this provider, with no result."""


def signed_enrolment(figures: pb.Enrolment, invitation: Invitation, record: Record) -> pb.Signed:
    """The enrolment with these figures, and the provider's name and public keys."""
    signing_key = bytes.fromhex(record.signing_key)
    message = pb.Enrolment(
        study_id=invitation.study_id,
        provider=invitation.provider,
        terms_digest=keys.digest(invitation.terms_json.encode()),
        verifying_key=keys.verifying_key(signing_key),
        sealing_key=keys.sealing_key(bytes.fromhex(record.opening_key)),
    )
    message.MergeFrom(figures)
    return wire.signed(message, signing_key)
