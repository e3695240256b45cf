"""Whoever carries the folder gets no secret, and can forge nothing in either direction."""

import pytest

from fedvol_client.exchange.folder import packed, read_packed
from fedvol_client.transport.calls import Calls
from fedvol_core.errors import InputError
from fedvol_core.protocol.keys import digest
from fedvol_core.protocol.refusal import Code, Refusal
from fedvol_core.protocol.tickets import Issuer, scope_of
from fedvol_protos import provider_pb2 as pb
from fedvol_protos.exchange_pb2 import Parcel, Reply


def first_parcel(enclave):
    enclave.join()
    return read_packed(enclave.folder / "01-enrolment.message", Parcel)


def code_of(world, rpc, secret, request):
    with pytest.raises(Refusal) as caught:
        Calls(world).call(rpc, request, getattr(pb, f"{rpc}Response"), secret)
    return caught.value.code


def test_no_secret_is_in_the_folder(enclave):
    enclave.finish()
    carried = b"".join(path.read_bytes() for path in enclave.folder.iterdir())
    record, token = enclave.study.state("a").record, enclave.study.invitations["a"].token
    keys = [record.signing_key, record.opening_key, record.private_token_key, record.credential]
    for key in [*keys, digest(token.encode()).hex(), record.table]:
        assert key.encode() not in carried and bytes.fromhex(key) not in carried
    assert token.encode() not in carried


def test_a_ticket_enrols_only_what_the_provider_wrote(world, enclave):
    parcel = first_parcel(enclave)
    request = pb.EnrolRequest.FromString(parcel.body)
    request.credential_digest = digest(b"the carrier's own")
    assert code_of(world, "Enrol", parcel.request_ticket, request) is Code.PERMISSION_DENIED
    study, position, _, tag = parcel.request_ticket.split(".")
    edited = f"{study}.{position}.{scope_of(request)}.{tag}"
    assert code_of(world, "Enrol", edited, request) is Code.UNAUTHENTICATED


def test_the_carrier_can_neither_decline_nor_leave(world, enclave):
    parcel = first_parcel(enclave)
    enclave.relay()
    before = world.contents()
    seen = pb.EnrolRequest.FromString(parcel.body).credential_digest
    token = digest(enclave.study.invitations["a"].token.encode())
    for rpc, request in [("Leave", pb.LeaveRequest()), ("Decline", pb.DeclineRequest(reason="x"))]:
        for ticket in (parcel.carrying_ticket, parcel.request_ticket):
            assert code_of(world, rpc, ticket, request) is Code.PERMISSION_DENIED
        # Neither what the carrier saw, nor a used invitation, is enough to make a ticket.
        for known in (seen, token):
            code_of(
                world, rpc, Issuer(parcel.study_id, 0, known).ticket(scope_of(request)), request
            )
    assert world.contents() == before


def test_a_new_invitation_revokes_the_tickets(world, enclave):
    parcel = first_parcel(enclave)
    enclave.relay()
    enclave.study.invite("a")
    assert code_of(world, "Poll", parcel.carrying_ticket, pb.PollRequest()) is Code.UNAUTHENTICATED
    assert enclave.finish()


@pytest.mark.parametrize("part", ["document", "briefing"])
def test_an_altered_answer_is_refused_though_its_digest_is_right(enclave, part):
    enclave.join()
    path = enclave.trip()
    answer = read_packed(path, Reply)
    answer.documents[0] += b"\x08\x01"
    if part == "briefing":
        briefing = pb.Briefing.FromString(answer.briefing.payload)
        briefing.documents[0].digest = digest(answer.documents[0])
        answer.briefing.payload = briefing.SerializeToString()
    path.write_bytes(packed(answer))
    with pytest.raises(InputError, match=r"not sign"):
        enclave.join()
    assert not list(enclave.folder.glob("02*"))
