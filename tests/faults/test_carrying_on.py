"""Calls get lost and processes stop; the result stays the same."""

import itertools
import json
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import grpc
import numpy as np
import pytest

from fedvol_client.session.state import State
from fedvol_client.transport import calls
from fedvol_client.transport.interface import Unreachable
from fedvol_core.errors import FedvolError, InputError
from fedvol_core.limits import CHUNK_BYTES
from fedvol_core.protocol.phases import Phase
from fedvol_core.reference.pooled import pooled_shares
from tests.faults.world import Listener, Stopped, overlapping, undisturbed, wait_until


def test_a_whole_study_runs_in_memory_and_gives_the_pooled_shares(world, monkeypatch):
    for name in ("server", "secure_channel", "insecure_channel"):
        monkeypatch.delattr(grpc, name)
    study = world.study()
    world.working(True)
    with ThreadPoolExecutor(3) as threads:
        outcomes = list(threads.map(lambda name: study.client(name).run(), "abc"))
    shares = [outcome.shares[name] for name, outcome in zip("abc", outcomes, strict=True)]
    assert shares == pytest.approx(pooled_shares([*study.tables.values()], study.terms), abs=1e-9)


@pytest.fixture
def lose_each_answer_once(world, monkeypatch):
    monkeypatch.setattr(calls.random, "uniform", lambda low, high: 0)
    lose = itertools.cycle([True, False])

    def around(rpc, request, send):
        answer = send(request)
        if next(lose):
            raise Unreachable("The answer was lost.")
        return answer

    world.around = around


def test_every_call_may_be_made_twice(world, right, lose_each_answer_once):
    study = world.study(overlapping() | {"d": np.eye(5), "e": overlapping(seed=1)["a"]})
    study.invite("a")
    world.operator.remove("test", "d")
    study.run("e")
    study.calls("e").leave()
    assert study.finish() == right
    world.operator.delete("test")
    world.study()
    world.operator.cancel("test")
    assert [study.phase for study in world.studies()] == [Phase.CANCELLED]


def test_deleting_an_unknown_study_is_not_taken_for_a_lost_answer(world):
    with pytest.raises(InputError, match="no study named"):
        world.operator.delete("test")


def drive(study, after_each=lambda: None):
    """Run every client again and again, as cron would."""
    outcomes = {}
    for name in itertools.islice(itertools.cycle(study.tables), 600):
        with suppress(Stopped):
            if name not in outcomes and (outcome := study.run(name)):
                outcomes[name] = outcome.shares[name]
        if len(outcomes) == len(study.tables):
            return outcomes
        after_each()
        if study.phase.is_work:
            study.world.work()
    raise AssertionError(study.status)


@pytest.mark.parametrize("arrives", [True, False])
def test_both_sides_may_stop_at_every_call(world, right, arrives):
    study, seen = world.study(), set()

    def around(rpc, request, send):
        place = (rpc, request.SerializeToString(), study.phase)
        if place in seen:
            return send(request)
        seen.add(place)
        if arrives:
            send(request)
        raise Stopped

    world.around = around
    assert drive(study, world.restart) == right
    assert len(seen) > 15


@pytest.mark.parametrize("written", [True, False])
def test_a_client_may_stop_at_every_file_that_it_writes(world, right, monkeypatch, written):
    study, seen, write = world.study(), set(), State.write

    def stopping(state, name, data):
        record = state.record
        place = (state.folder, name, record.enrolled, record.attempt, record.key_check)
        if place in seen or written:
            write(state, name, data)
        if place not in seen:
            seen.add(place)
            raise Stopped

    monkeypatch.setattr(State, "write", stopping)
    assert drive(study) == right
    assert len(seen) > 30
    assert all(study.state(name).has("result.json") for name in "abc")


def test_an_upload_goes_on_from_its_last_acknowledged_chunk(world):
    tables = overlapping(90_000, 70, 60)
    study, offsets = world.study(tables).reach(Phase.CELLS), []

    def around(rpc, request, send):
        answer = send(request)
        if rpc == "Submit":
            offsets.append(request.chunk.offset // CHUNK_BYTES)
            if len(offsets) == 2:
                raise Stopped
        return answer

    world.around = around
    study.step("a")
    world.restart()
    study.step("a")
    assert offsets == [0, 1, 0, 2, 3]
    assert study.finish() == pytest.approx(undisturbed(tables), abs=1e-9)


def test_a_waiting_client_says_what_it_waits_for_and_outlasts_an_outage(world, right):
    study, user, down = world.study(), Listener(), threading.Event()

    def around(rpc, request, send):
        if down.is_set():
            raise Unreachable("Cannot reach the coordinator.")
        return send(request)

    def heard(text):
        return any(text in sentence for sentence in user.heard)

    world.around = around
    world.working(True)
    with ThreadPoolExecutor(3) as threads:
        first = threads.submit(study.client("a", user).run)
        wait_until(lambda: heard('Waiting for "b" and "c" to enrol'))
        down.set()
        world.working(True)  # stopping releases the held call
        wait_until(lambda: heard("Cannot reach the coordinator. Trying again."))
        down.clear()
        list(threads.map(lambda name: study.client(name).run(), "bc"))
        assert first.result().shares["a"] == world.operator.result("test").shares["a"]
    assert study.finish() == right


@pytest.mark.parametrize("phase", [Phase.KEY, Phase.CELLS, Phase.BLOCKS])
def test_a_client_whose_rows_changed_stops_and_the_study_shows_why(world, right, phase):
    study = world.study().reach(phase)
    rows = study.tables["a"]
    study.tables["a"] = rows[1:]
    with pytest.raises(InputError, match="not those that this provider enrolled with"):
        study.run("a")
    assert study.status.blocked and "has changed" in study.status.providers[0].declined
    study.tables["a"] = rows[::-1]
    study.step("a")
    assert not study.status.blocked
    assert study.finish() == right


def test_changed_rows_are_noticed_while_waiting_and_after_a_lost_acknowledgement(world):
    def around(rpc, request, send):
        send(request)
        raise Stopped

    study = world.study()
    study.run("a")
    world.around = around
    study.step("b")
    world.around = None
    for name in "ab":
        study.tables[name] = study.tables[name][1:]
        with pytest.raises(InputError, match="not those that this provider enrolled with"):
            study.run(name)


def test_a_torn_line_does_not_spoil_the_audit_log(world):
    study = world.study().reach(Phase.CELLS)
    log = study.state("a").folder / "audit.jsonl"
    log.write_bytes(log.read_bytes() + b'{"time": "20')
    study.finish()
    kinds = [json.loads(line)["kind"] for line in log.read_text().splitlines()]
    assert kinds == ["enrolment", "key", "cells", "blocks"]


def test_two_clients_cannot_use_one_state_folder(world):
    study = world.study()
    with study.state("a").locked(), pytest.raises(FedvolError, match="already at work"):
        study.run("a")


def test_a_row_with_no_value_at_all_is_a_cell_too(world):
    rows = np.arange(25.0)[:, None] ** 1.1
    tables = {"a": np.vstack([rows - 100, [[np.nan]]]), "b": rows + 100}
    study = world.study(tables, missing="mean", omega=0.001)
    assert study.finish() == pytest.approx(undisturbed(tables, missing="mean", omega=0.001))


def test_ctrl_c_says_how_to_carry_on(world, right):
    class Impatient(Listener):
        def tell(self, text):
            self.heard.append(text)

        def status(self, note):
            raise KeyboardInterrupt

    study, user = world.study(), Impatient()
    with pytest.raises(KeyboardInterrupt):
        study.run("a", user)
    assert "run the same command" in user.heard[-1]
    assert study.finish() == right
