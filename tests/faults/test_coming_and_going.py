"""Removal, leaving, new invitations, deadlines and erasure, in every phase."""

import random
import time
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

from fedvol_client.session.user import WarningUser
from fedvol_core.errors import FedvolError
from fedvol_core.limits import CHUNK_BYTES
from fedvol_core.protocol.phases import Phase
from fedvol_core.protocol.refusal import Refusal
from fedvol_protos import documents_pb2 as pb
from fedvol_server.storage.documents import Doc
from tests.faults.world import RUNNING, Stopped, overlapping, undisturbed

BEFORE_THE_PLAN = [phase for phase in RUNNING if phase < Phase.BLOCKS]


def with_first_provider_ahead(study, phase):
    study.reach(phase)
    if phase in (Phase.ENROL, Phase.CELLS, Phase.BLOCKS):
        study.step("a")
    return study


def traces(study, name, *kinds):
    """Short pieces from all over what a provider has sent about its table."""
    pieces = []
    for path in (study.state(name).folder / "messages").glob("*.bin"):
        kind, data = path.stem.split("-")[0], path.read_bytes()
        if kind not in (kinds or ("enrolment", "cells", "blocks")):
            continue
        if kind == "cells":
            data = pb.CellReport.FromString(data).list.tokens
        elif kind == "blocks":
            # The main block only: one of resold rows is the same at another provider.
            data = pb.BlockList.FromString(pb.Signed.FromString(data).payload).grams[:120]
        else:
            data = np.array(pb.Enrolment.FromString(pb.Signed.FromString(data).payload).squares)
            data = data.tobytes()
        pieces += [data[start : start + 16] for start in range(0, len(data) - 15, 64)]
    assert pieces
    return pieces


def found(world, pieces):
    disk = world.on_disk()
    return sum(piece in disk for piece in pieces)


@pytest.mark.parametrize("how", ["removed", "left"])
@pytest.mark.parametrize("phase", RUNNING)
def test_a_study_goes_on_without_a_provider_and_erases_what_it_sent(world, phase, how):
    tables = overlapping(90, 70, 60, 50)
    others = {name: tables[name] for name in "bcd"}
    # With the others' mean and spread, the first provider does not move the pooled scale.
    pool, own = np.vstack([*others.values()]), tables["a"][30:]
    shared = tables["a"][:30]
    mean = (pool.mean(axis=0) * 90 - shared.sum(axis=0)) / 60
    squares = 90 * (pool**2).mean(axis=0) - (shared**2).sum(axis=0) - 60 * mean**2
    tables["a"][30:] = (own - own.mean(axis=0)) / own.std(axis=0) * np.sqrt(squares / 60) + mean
    study = with_first_provider_ahead(world.study(tables), phase)
    sent = traces(study, "a")
    assert found(world, sent)
    world.operator.remove("test", "a") if how == "removed" else study.calls("a").leave()
    assert not found(world, sent)
    assert study.finish() == pytest.approx(undisturbed(others), abs=1e-9)
    result = world.operator.result("test")
    assert result.removed == ("a",)
    assert any("already made" in text for text in result.warnings) == (phase >= Phase.BLOCKS)
    with pytest.raises(FedvolError, match=how):
        study.run("a")
    with pytest.raises(Refusal, match="over"):
        study.invite("a")


def test_two_removals_after_the_plan_leave_the_right_providers(world):
    tables = overlapping(90, 70, 60, 50, 40)
    study = world.study(tables).reach(Phase.BLOCKS)
    world.operator.remove("test", "a")
    study.step("d")
    world.operator.remove("test", "d")
    study.finish()
    entries = world.operator.result("test").providers
    assert [(p.name, p.cells, p.shared_cells) for p in entries] == [
        ("b", 70, 0),
        ("c", 60, 0),
        ("e", 40, 0),
    ]


@pytest.mark.parametrize("phase", [Phase.KEY, Phase.CELLS])
@pytest.mark.parametrize("rpc", ["Fetch", "Submit"])
def test_a_removal_in_the_middle_of_another_providers_round_is_taken_in_its_stride(
    world, right, phase, rpc
):
    study = world.study(overlapping() | {"d": overlapping(seed=1)["c"]}).reach(phase)

    def around(name, request, send):
        if name == rpc:
            world.around = None
            world.operator.remove("test", "d")
        return send(request)

    world.around = around
    assert study.run("a") is None
    assert study.finish() == right


def test_leaving_after_the_result_erases_the_submissions_and_keeps_the_result(world, right):
    study = world.study()
    study.finish()
    sent = traces(study, "a")
    assert found(world, sent)
    study.calls("a").leave()
    assert not found(world, sent)
    assert world.operator.result("test").shares == right
    assert study.run("b").shares["b"] > 0


def test_a_study_does_not_go_on_with_one_provider(world):
    study = world.study(overlapping(90, 70)).reach(Phase.BLOCKS)
    with pytest.raises(Refusal, match="needs two providers"):
        world.operator.remove("test", "a")
    study.calls("a").leave()
    with pytest.raises(FedvolError, match="Only one provider remained"):
        study.run("b")
    assert not found(world, traces(study, "b"))


@pytest.mark.parametrize("lost_state", [True, False])
@pytest.mark.parametrize("phase", BEFORE_THE_PLAN)
def test_a_new_invitation_starts_a_provider_afresh_with_new_rows(world, right, phase, lost_state):
    study = world.study(overlapping() | {"a": overlapping(seed=5)["a"]})
    with_first_provider_ahead(study, phase)
    old_calls, old_rows = study.calls("a"), traces(study, "a")
    study.invite("a", lost_state)
    with pytest.raises(Refusal, match="does not know"):
        old_calls.poll(0)
    assert not found(world, old_rows)
    study.tables["a"] = overlapping()["a"]
    assert study.finish() == right


@pytest.mark.parametrize("lost", ["state", "rows"])
def test_after_the_plan_a_provider_that_owes_blocks_cannot_start_again(world, right, lost):
    study = world.study().reach(Phase.BLOCKS)
    root, rows = study.roots["a"], study.tables["a"]
    study.invite("a", lost_state=lost == "state")
    study.tables["a"] = rows[1:] if lost == "rows" else rows
    with pytest.raises(Refusal, match="study remove"):
        study.run("a")
    study.roots["a"], study.tables["a"] = root, rows
    assert study.finish() == right


@pytest.mark.parametrize("phase", [*RUNNING, Phase.DONE])
def test_a_new_invitation_revokes_the_credential_of_a_folder_that_is_kept(world, right, phase):
    study = world.study().reach(phase)
    if phase is Phase.ENROL:
        study.step("a")
    leaked, outdated = study.calls("a"), study.invitations["a"]
    study.invite("a")
    study.step("a")
    with pytest.raises(Refusal, match="does not know"):
        leaked.poll(0)
    fresh, study.invitations["a"] = study.invitations["a"], outdated
    with pytest.raises(Refusal, match="does not know"):
        study.run("a")
    study.invitations["a"] = fresh
    assert study.finish() == right


def test_a_new_credential_outlasts_a_lost_answer(world, right):
    def around(rpc, request, send):
        send(request)
        raise Stopped

    study = world.study().reach(Phase.CELLS)
    study.invite("a")
    world.around = around
    study.step("a")
    world.around = None
    study.run("a")
    assert study.finish() == right


@pytest.mark.parametrize("how", ["same invitation", "new invitation", "lost state"])
def test_a_result_for_other_rows_than_those_given_says_so(world, how):
    study = world.study().reach(Phase.DONE)
    if how != "same invitation":
        study.invite("a", lost_state=how == "lost state")
    study.tables["a"] = study.tables["a"][5:]
    with pytest.warns(UserWarning, match="The result is for the rows"):
        assert study.run("a", WarningUser()).providers[0].rows == 90


@pytest.mark.parametrize("lost_state", [True, False])
@pytest.mark.parametrize("phase", [Phase.BLOCKS, Phase.VALUING, Phase.DONE])
def test_a_provider_whose_blocks_are_in_gets_its_result_with_a_new_invitation(
    world, right, phase, lost_state
):
    study = with_first_provider_ahead(world.study(), phase)
    study.invite("a", lost_state)
    study.run("a")
    assert study.finish() == right


def test_a_wrong_provider_key_blocks_the_study_until_it_is_mended(world, right):
    study = world.study().reach(Phase.CELLS)
    with pytest.raises(FedvolError, match="provider key"):
        study.run("b", provider_key=bytes(16))
    assert study.status.blocked
    assert study.finish() == right


@pytest.fixture
def days_pass(monkeypatch):
    now = time.time
    return lambda days: monkeypatch.setattr(time, "time", lambda: now() + days * 86400)


def test_only_an_unused_invitation_expires(world, right, days_pass):
    study = world.study(days=1)
    study.run("a")
    days_pass(2)
    assert study.run("a") is None
    for name in "bc":
        with pytest.raises(Refusal, match="has expired"):
            study.run(name)
        study.invite(name)
    assert study.finish() == right


@pytest.mark.parametrize("phase", RUNNING)
def test_a_deadline_ends_a_study_unless_all_have_answered(world, right, days_pass, phase):
    study = world.study(deadline=datetime.now(UTC) + timedelta(days=1))
    with_first_provider_ahead(study, phase)
    days_pass(2)
    world.coordinator.tend()
    if phase is Phase.VALUING:
        assert study.finish() == right
        return
    assert not found(world, traces(study, "a"))
    with pytest.raises(FedvolError, match="deadline"):
        study.run("b")


def test_tokens_are_erased_once_there_is_a_plan(world):
    study = world.study().reach(Phase.PLANNING)
    tokens = [piece for name in "abc" for piece in traces(study, name, "cells")]
    assert found(world, tokens) > len(tokens) / 2
    study.reach(Phase.BLOCKS)
    assert not found(world, tokens)


def test_cancelling_erases_half_an_upload_too(world):
    def around(rpc, request, send):
        if rpc == "Submit" and request.chunk.offset:
            raise Stopped
        return send(request)

    study = world.study(overlapping(40_000, 70)).reach(Phase.CELLS)
    world.around = around
    study.step("a")
    sent = [study.sent("a", "cells")[start:][:16] for start in range(0, CHUNK_BYTES, 9973)]
    assert found(world, sent) > len(sent) / 2
    world.operator.cancel("test")
    assert not found(world, sent)


def test_deleting_leaves_no_trace_and_spares_other_studies(world, right):
    kept = world.study().reach(Phase.BLOCKS)
    tables = {f"provider-{name}-to-forget": rows for name, rows in overlapping(seed=1).items()}
    study = world.study(tables, name="study-to-forget")
    with pytest.raises(Refusal, match="is running"):
        world.operator.delete(study.name)
    study.finish()
    sent = [b"to-forget", *(piece for name in tables for piece in traces(study, name))]
    assert found(world, sent)
    world.operator.delete(study.name)
    assert not found(world, sent)
    assert kept.finish() == right


def test_erasing_leaves_no_stray_copy_however_the_store_has_moved_its_rows(world):
    dice, documents = random.Random(0), world.store.documents
    study = world.study().invitations["a"].study_id
    held = {position: dice.randbytes(dice.randrange(100, 1500)) for position in range(600)}
    with world.store.transaction():
        for position, data in held.items():
            documents.put(study, Doc.CELLS, data, position)
        erased = dice.sample(sorted(held), 450)
        for position in erased:
            documents.erase(study, [Doc.CELLS], position)
    disk = world.on_disk()
    assert {
        position for position, data in held.items() if data[20:40] in disk
    } == held.keys() - erased
