"""What every mode must do. A new mode, or a term that changes the rounds, joins SETTINGS."""

from collections import defaultdict
from contextlib import closing

import numpy as np
import pytest

from fedvol_client.site.history import read_participation
from fedvol_core.errors import ProtocolError
from fedvol_core.modes import mode_of
from fedvol_core.protocol.phases import Phase, Stage
from fedvol_core.terms import parse_terms
from fedvol_protos import documents_pb2 as pb
from fedvol_protos import operator_pb2, provider_pb2
from tests.faults.world import World, overlapping

SETTINGS = {
    "trusted": {},
    "unmatched": {"match_cells": False},
    "bounded": {"max_influence": 1},
    "private": {"epsilon": 8, "column": {f"x{n}": {"min": -4, "max": 4} for n in range(1, 6)}},
}
PAYLOADS = {"envelopes": pb.Envelope, "summary": pb.CellSummary}  # of signed fields
PACKED = {
    "grams": 8,
    "gram": 8,
    "noisy_sums": 8,
    "list.tokens": 16,
    "list.tags": 4,
    "list.counts": 1,
}  # bytes a number

every_mode = pytest.mark.parametrize("settings", SETTINGS.values(), ids=SETTINGS)


@pytest.fixture
def world(tmp_path):
    with closing(World(tmp_path)) as world:
        yield world


@pytest.fixture(scope="module", params=SETTINGS)
def finished(request, tmp_path_factory):
    """A finished study, and every call of its providers with the phase in which it came."""
    with closing(World(tmp_path_factory.mktemp("mode"))) as world:
        study, calls = world.study(**SETTINGS[request.param]), []

        def around(rpc, request, send):
            calls.append((study.phase, rpc, request))
            return send(request)

        world.around = around
        study.finish()
        yield study, calls


def fields_of(message, prefix=""):
    """The values of every field that is set, by path, looking through signatures."""
    found, bare = defaultdict(list), type(message)()
    bare.CopyFrom(message)
    bare.DiscardUnknownFields()
    assert bare.ByteSize() == message.ByteSize(), "it has fields that the protocol lacks"
    for field, value in message.ListFields():
        for one in value if field.is_repeated else [value]:
            if isinstance(one, pb.Signed):
                one = PAYLOADS[field.name].FromString(one.payload)
            if field.message_type:
                for path, values in fields_of(one, f"{prefix}{field.name}.").items():
                    found[path] += values
            else:
                found[prefix + field.name].append(one)
    return found


def sent_fields(study, provider, declared):
    """Of all the messages of one kind, with the values of a packed field joined."""
    past, found = read_participation(study.state(provider).folder), defaultdict(list)
    for data in {past.message(entry) for entry in past.entries if entry.kind == declared.kind}:
        assert len(data) <= declared.largest
        payload = pb.Signed.FromString(data).payload if declared.signed else data
        for path, values in fields_of(declared.content.FromString(payload)).items():
            found[path] += values
    return found | {path: [b"".join(found[path])] for path in PACKED.keys() & found.keys()}


def test_a_provider_sends_the_declared_messages_in_order_and_no_others(finished):
    study, _ = finished
    log = read_participation(study.state("a").folder).entries
    assert [*dict.fromkeys(entry.kind for entry in log)] == [*mode_of(study.terms).messages]


def test_each_message_has_exactly_its_declared_fields(finished):
    study, _ = finished
    for declared in mode_of(study.terms).messages.values():
        fields = [field for item in declared.items for field in item.fields]
        assert sorted(sent_fields(study, "a", declared)) == sorted(fields)


def test_each_item_holds_as_many_figures_as_it_declares(finished):
    study, _ = finished
    for declared in mode_of(study.terms).messages.values():
        sent = sent_fields(study, "a", declared)
        each = {
            "message": 1,
            "cell": sum(sent["summary.cells"]),
            "block": len(sent["placement"]),
        }
        for item in declared.items:
            assert (item.reveals in ("nothing", "salted")) == (item.numbers == 0)
            if item.numbers:
                figures = sum(
                    len(sent[path][0]) / PACKED[path] if path in PACKED else len(sent[path])
                    for path in item.fields
                )
                if item.reveals == "noisy":
                    assert 0 < figures <= item.numbers, item.code
                else:
                    assert figures == item.numbers * each[item.per], item.code


def test_each_upload_and_download_comes_in_the_round_that_the_table_gives(finished):
    study, calls = finished
    mode, fetched = mode_of(study.terms), set()
    for phase, rpc, request in calls:
        round = mode.round_in(phase)
        if rpc == "Submit":
            assert request.upload == round.sends.upload
        elif rpc == "Fetch":
            assert request.download in [download.number for download in round.fetches]
            fetched.add(request.download)
    assert fetched == {download.number for round in mode.rounds for download in round.fetches}


def test_the_rounds_follow_the_order_of_phases_and_lead_each_provider_on(finished):
    rounds = mode_of(finished[0].terms).rounds
    phases = [round.phase for round in rounds]
    assert phases == sorted(set(phases)) and (phases[0], phases[-1]) == (Phase.ENROL, Phase.DONE)
    stage = Stage.INVITED
    for round in rounds:
        assert round.awaits in (None, stage)
        stage = Stage.SENT_BLOCKS if round.repeats else round.reaches or stage
    assert stage is Stage.SENT_BLOCKS


def test_the_shares_add_up_to_one(finished):
    shares = finished[0].world.operator.result("test").shares
    assert sum(shares.values()) == pytest.approx(1) and np.min([*shares.values()]) > 0


@every_mode
def test_a_client_sends_nothing_for_a_step_that_its_mode_lacks(world, settings):
    study = world.study(**settings)
    mode = mode_of(study.terms)
    study.reach(mode.after(Phase.ENROL))
    known = {provider_pb2.STEP_WAIT, provider_pb2.STEP_STOP, *(r.step for r in mode.rounds)}
    for step in {*provider_pb2.Step.values(), 99} - known:

        def around(rpc, request, send, step=step):
            assert rpc == "Poll"
            return provider_pb2.PollResponse(step=step, epoch=1)

        world.around = around
        with pytest.raises(ProtocolError, match=r"do not allow|is newer"):
            study.run("a")


@every_mode
def test_a_study_goes_on_without_a_provider_removed_in_any_round(world, settings):
    tables = overlapping(90, 70, 60, 50)
    for round in mode_of(world.study(tables, **settings).terms).rounds:
        if round.phase < Phase.DONE:
            study = world.study(tables, name=round.phase.name, **settings).reach(round.phase)
            world.operator.remove(study.name, "b")
            assert [*study.finish()] == ["a", "c", "d"]


@every_mode
def test_a_study_survives_a_restart_in_every_round(world, settings):
    study = world.study(**settings)
    for round in mode_of(study.terms).rounds[:-1]:
        study.reach(round.phase)
        world.restart()
        with world.store.transaction():
            assert [running.phase for running in world.store.running()] == [round.phase]
    assert [*study.finish()] == ["a", "b", "c"]


def test_phases_and_stages_are_those_of_the_protocol():
    for ours, theirs, prefix in ((Phase, pb.Phase, "PHASE"), (Stage, operator_pb2.Stage, "STAGE")):
        named = {f"{prefix}_{one.name}": one.value for one in ours}
        assert named | {f"{prefix}_UNSPECIFIED": 0} == dict(theirs.items())


def test_a_phase_with_a_higher_number_need_not_be_later():
    assert int(Phase.REVIEW) > int(Phase.DONE) and not Phase.REVIEW.has_ended
    assert Phase.VALUING < Phase.REVIEW < Phase.DONE and pb.PHASE_SHAPE < Phase.BLOCKS


@every_mode
def test_the_messages_are_declared_before_any_provider_is_named(settings):
    columns = [f"x{n}" for n in range(1, 6)]
    given = {"name": "check", "columns": columns, "trust_coordinator": "epsilon" not in settings}
    assert "enrolment" in mode_of(parse_terms(given | settings)).messages
