"""What the coordinator sends is checked here before the client acts on it."""

from dataclasses import dataclass

import numpy as np

from fedvol_client.session.invitation import Invitation
from fedvol_client.session.outbox import Declined
from fedvol_client.session.state import Record
from fedvol_core.errors import ProtocolError, quoted
from fedvol_core.modes import TrustedMode
from fedvol_core.protocol import keys, wire
from fedvol_core.protocol.wire import require
from fedvol_core.results.evidence import basis_of
from fedvol_core.results.result import Outcome
from fedvol_core.utilities import utility_of
from fedvol_core.utilities.scale import Moments, Scale
from fedvol_protos import documents_pb2 as pb


@dataclass(frozen=True)
class CheckedRoster:
    """A roster that passed `check_roster`, with its bytes as they were fetched."""

    data: bytes
    message: pb.Roster
    scale: Scale
    context: bytes


def check_roster(data: bytes, epoch: int, invitation: Invitation, record: Record) -> CheckedRoster:
    """Raise ProtocolError unless the roster fits the terms and has this provider's keys."""
    terms, roster = invitation.terms, wire.parse(pb.Roster, data)
    require(roster.epoch == epoch > 0, "The coordinator sent an outdated roster.")
    names = [member.name for member in roster.members]
    present = set(names)
    require(
        len(names) > 1
        and names == [name for name in terms.providers if name in present]
        and record.provider in present,
        "The roster's providers are not those of the terms.",
    )
    me = roster.members[names.index(record.provider)]
    require(
        me.verifying_key == keys.verifying_key(bytes.fromhex(record.signing_key))
        and me.sealing_key == keys.sealing_key(bytes.fromhex(record.opening_key)),
        "The roster has someone else's keys under this provider's name.",
    )
    scale = wire.read_scale(roster, len(terms.features))
    context = keys.roster_context(invitation.study_id, invitation.terms_json, data)
    return CheckedRoster(data, roster, scale, context)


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


def check_verdict(
    document: pb.Signed, invitation: Invitation, own: pb.Submissions | None
) -> Outcome:
    """The result. `own` is what this provider sent, unless its state folder was lost since."""
    verdict = wire.verified(pb.Verdict, document, invitation.coordinator_key)
    require(verdict.study_id == invitation.study_id, "The result is that of another study.")
    require(
        own is None or basis_of(own) in verdict.basis,
        "The result does not rest on what this provider sent.",
    )
    outcome = Outcome.from_json(verdict.result_json)
    try:
        outcome.to_json(indent=None)
    except (RecursionError, ValueError):
        raise ProtocolError("The result has a number that is not finite.") from None
    is_judge = invitation.provider == utility_of(invitation.terms).judge  # who has no share
    require(
        is_judge or invitation.provider in outcome.shares, "The result leaves this provider out."
    )
    return outcome
