"""What the coordinator sends is checked here before the client acts on it."""

from dataclasses import dataclass

from fedvol_client.session.invitation import Invitation
from fedvol_client.session.state import Record
from fedvol_core.errors import ProtocolError
from fedvol_core.protocol import keys, wire
from fedvol_core.protocol.wire import require
from fedvol_core.results.evidence import basis_of
from fedvol_core.results.result import Outcome
from fedvol_core.utilities import utility_of
from fedvol_protos import documents_pb2 as pb


@dataclass(frozen=True)
class CheckedRoster:
    """A roster that passed `check_roster`, with its bytes as they were fetched."""

    data: bytes
    message: pb.Roster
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
    context = keys.roster_context(invitation.study_id, invitation.terms_json, data)
    return CheckedRoster(data, roster, context)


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
