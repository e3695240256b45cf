"""What the coordinator and other providers send in a trusted study is checked here."""

import numpy as np

from fedvol_client.session.inbox import CheckedRoster
from fedvol_client.session.invitation import Invitation
from fedvol_client.session.outbox import Declined
from fedvol_client.session.state import Record
from fedvol_core.errors import ProtocolError, quoted
from fedvol_core.protocol import keys, wire
from fedvol_core.protocol.wire import require
from fedvol_core.trusted.mode import TrustedMode
from fedvol_core.utilities.scale import Moments, Scale
from fedvol_protos import documents_pb2 as pb


def check_scale_includes(scale: Scale, own: Moments) -> None:
    """No pool that includes these rows can put them very far out, or find them constant."""
    reach = np.sqrt(own.squares / np.maximum(own.count, 1)) + np.abs(own.mean - scale.mean)
    allowed = np.where(scale.deviation > 0, scale.deviation * 1e8, 1e-6 * np.abs(own.mean))
    require((reach <= allowed)[own.count > 0].all(), "The pooled scale cannot include this table.")


def open_secret(data: bytes, roster: CheckedRoster, record: Record) -> tuple[bytes, pb.Envelope]:
    """The study secret in a signed envelope, and the envelope."""
    document = wire.parse(pb.Signed, data)
    name = wire.parse(pb.Envelope, document.payload).sender
    senders = [member for member in roster.message.members if member.name == name]
    require(senders, "The study secret does not come from a provider on the roster.")
    envelope = wire.verified(pb.Envelope, document, senders[0].verifying_key)
    require(
        (envelope.context, envelope.recipient) == (roster.context, record.provider),
        f"The study secret is for another roster: {quoted(name)} was shown different terms or "
        "providers. Compare the roster's fingerprint with them.",
    )
    opening_key = bytes.fromhex(record.opening_key)
    try:
        return keys.unseal(envelope.sealed_secret, opening_key, roster.context), envelope
    except ProtocolError:
        raise ProtocolError(
            f"The study secret from {quoted(name)} was not sealed to this provider. The operator "
            "can remove the sender, or invite it again."
        ) from None


def open_envelope(
    data: bytes, roster: CheckedRoster, invitation: Invitation, record: Record, provider_key: bytes
) -> keys.StudyKeys:
    """The study's keys, from the sealed secret. Declines if the sender derived other ones."""
    secret, envelope = open_secret(data, roster, record)
    private = TrustedMode(invitation.terms).token_key(bytes.fromhex(record.private_token_key))
    study_keys = keys.derive_keys(secret, provider_key, roster.context, private)
    if study_keys.check != envelope.key_check:
        raise Declined(
            f"The provider key of {quoted(record.provider)} differs from that of "
            f"{quoted(envelope.sender)}.",
            "All providers must pass the same --provider-key file, or all none. Run this again "
            "with the right one; if theirs was wrong, the operator must invite them again.",
        )
    return study_keys
