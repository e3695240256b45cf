"""The client checks what the coordinator sends, and stops before it sends anything on it."""

import pytest

from fedvol_core.errors import FedvolError, ProtocolError
from fedvol_core.protocol import keys, wire
from fedvol_core.protocol.phases import Phase
from fedvol_protos import documents_pb2 as pb
from fedvol_protos import provider_pb2
from fedvol_protos.provider_pb2 import (
    DOWNLOAD_ENVELOPE,
    DOWNLOAD_PLAN,
    DOWNLOAD_ROSTER,
    DOWNLOAD_VERDICT,
)
from tests.faults.forgery import NAN, changed, signer
from tests.faults.world import serving


def stops(study, download, message, words):
    sent = serving(study.world, download, message.SerializeToString())
    with pytest.raises(ProtocolError, match=words):
        study.run("a")
    study.world.around = None
    assert not sent


def test_bad_rosters(world, right):
    study = world.study().reach(Phase.KEY)
    good = pb.Roster.FromString(study.calls("a").fetch(DOWNLOAD_ROSTER, 1))
    a, b, c = good.members
    for roster, words in [
        (changed(good, epoch=2), "outdated"),
        (changed(good, members=[b, c]), "not those of the terms"),
        (changed(good, members=[a]), "not those of the terms"),
        (changed(good, members=[a, b, b]), "not those of the terms"),
        (changed(good, members=[a, b, changed(c, name="z")]), "not those of the terms"),
        (changed(good, members=[changed(b, name="a"), b, c]), "someone else's keys"),
        (changed(good, members=[a, b, changed(c, sealing_key=b"")]), "sealing key"),
        (changed(good, mean=[NAN] * 5), "finite"),
        (changed(good, deviation=[-1.0] * 5), "finite"),
        (changed(good, deviation=[1.0]), "each of 5"),
        (changed(good, deviation=[1e-12] * 5), "cannot include"),
        (changed(good, deviation=[0.0] * 5), "cannot include"),
    ]:
        stops(study, DOWNLOAD_ROSTER, roster, words)
    assert study.finish() == right


def test_bad_envelopes(world, right):
    study = world.study().reach(Phase.CELLS)
    good = pb.Signed.FromString(study.calls("a").fetch(DOWNLOAD_ENVELOPE, 1))
    envelope, sign = pb.Envelope.FromString(good.payload), signer(study)
    for message, words in [
        (wire.signed(envelope, bytes(32)), "signature"),
        (wire.signed(changed(envelope, sender="coordinator"), bytes(32)), "not come from"),
        (sign(changed(envelope, context=bytes(32))), "another roster"),
        (sign(changed(envelope, sealed_secret=bytes(80))), "not sealed to"),
        (pb.Signed.FromString(study.calls("b").fetch(DOWNLOAD_ENVELOPE, 1)), "another roster"),
        (pb.Signed(payload=bytes(5000)), "too large"),
    ]:
        stops(study, DOWNLOAD_ENVELOPE, message, words)
    assert study.status.blocked
    assert study.finish() == right


def test_bad_plans(world, right):
    study = world.study().reach(Phase.BLOCKS)
    good = pb.Plan.FromString(study.calls("a").fetch(DOWNLOAD_PLAN, 1))
    for plan, words in [
        (changed(good, context=bytes(32)), "another roster"),
        (changed(good, blocks=0), "must have 1 to"),
        (changed(good, blocks=2**32 - 1), "must have 1 to"),
        (changed(good, blocks=1), "not those that it counts"),
        (changed(good, assignment=good.assignment[2:]), "exactly one block"),
    ]:
        stops(study, DOWNLOAD_PLAN, plan, words)
    assert study.finish() == right


def test_bad_verdicts(world, right):
    study = world.study().reach(Phase.DONE)
    good, others = (pb.Signed.FromString(study.calls(n).fetch(DOWNLOAD_VERDICT, 1)) for n in "ab")
    verdict, key = (
        pb.Verdict.FromString(good.payload),
        bytes.fromhex(world.home.identity.signing_key),
    )
    theirs = pb.Verdict.FromString(others.payload).result_json
    for message, words in [
        (wire.signed(verdict, bytes(32)), "signature"),
        (others, "does not rest on"),
        (wire.signed(changed(verdict, study_id="0" * 32), key), "another study"),
        (wire.signed(changed(verdict, result_json=theirs), key), "leaves this provider out"),
    ]:
        stops(study, DOWNLOAD_VERDICT, message, words)
    assert not study.state("a").has("result.json")
    assert study.finish() == right


def asking(world, **standing):
    """Have every poll answered so. Returns the digests of what is then submitted."""
    digests = []

    def around(rpc, request, send):
        if rpc == "Poll":
            return provider_pb2.PollResponse(epoch=1, **standing)
        if rpc == "Submit":
            digests.append(request.chunk.digest)
        return send(request)

    world.around = around
    return digests


def test_a_client_answers_one_plan_however_often_it_is_asked(world):
    study = world.study().reach(Phase.VALUING)
    digests = asking(world, step=provider_pb2.STEP_SEND_BLOCKS)
    with pytest.raises(ProtocolError, match="keeps asking"):
        study.run("a")
    assert set(digests) == {keys.digest(study.sent("a", "blocks"))}


def test_a_client_that_has_answered_a_plan_takes_no_other_roster(world):
    study = world.study().reach(Phase.VALUING)
    roster = pb.Roster.FromString(study.calls("a").fetch(DOWNLOAD_ROSTER, 1))
    sent = serving(world, DOWNLOAD_ROSTER, changed(roster, mean=[0.0] * 5).SerializeToString())
    fetching = world.around
    again = provider_pb2.PollResponse(epoch=1, step=provider_pb2.STEP_SEND_CELLS)
    world.around = lambda rpc, *rest: again if rpc == "Poll" else fetching(rpc, *rest)
    with pytest.raises(ProtocolError, match="answers only one"):
        study.run("a")
    assert not sent


def test_an_unknown_step_asks_for_an_upgrade_and_a_reason_stays_text(world):
    study = world.study().reach(Phase.KEY)
    asking(world, step=99)
    with pytest.raises(ProtocolError, match="Upgrade fedvol"):
        study.run("a")
    asking(world, step=provider_pb2.STEP_STOP, reason="\x1b[2J")
    with pytest.raises(FedvolError, match=r"\\x1b\[2J"):
        study.run("a")
