"""With its state folder intact, a client draws the noise for each round once."""

from collections import Counter
from contextlib import suppress

import numpy as np
import pytest

from fedvol_client.private import outbox
from fedvol_client.session.state import State
from fedvol_client.session.user import User
from fedvol_core.errors import FedvolError
from fedvol_core.modes import mode_of
from fedvol_core.protocol.phases import Phase
from fedvol_protos import documents_pb2 as pb
from fedvol_protos.provider_pb2 import DOWNLOAD_QUESTIONS
from fedvol_server.storage.backup import back_up
from tests.faults.world import Stopped, overlapping, serving
from tests.privacy.parts import bounded

PRIVATE = {"epsilon": 8} | bounded(5)
SCRIPTS = {"volume": {}, "prediction": {"target": "x2", "judge": "b"}}
PHASES = [Phase.ENROL, Phase.QUESTIONS, Phase.VALUING]


@pytest.fixture
def draws(monkeypatch):
    """How often noise was drawn, by provider and question."""
    counts = Counter()

    def counting(name, record_at, asked_at):
        real = getattr(outbox, name)

        def draw(*arguments):
            message = real(*arguments)
            counts[arguments[record_at].provider, arguments[asked_at].name] += 1
            return message

        monkeypatch.setattr(outbox, name, draw)

    counting("enrolment", 1, 3)
    counting("answer", 0, 2)
    return counts


def once_each(providers="abc"):
    return {(name, kind): 1 for name in providers for kind in ("moments-1", "shape-1", "gram-1")}


def drive(study):
    for _ in range(200):
        for name in study.tables:
            with suppress(Stopped):
                study.run(name)
        if study.phase is Phase.VALUING:
            return
    raise AssertionError("the study is stuck")


def unbounded(world, script):
    """A study that needs every topic of its script: one column takes several zooms."""
    tables = overlapping(400, 400, columns=2)
    for rows in tables.values():
        rows[:, 0] += 1e6
    return world.study(tables, epsilon=8, **SCRIPTS[script])


def issued_in(study):
    return [*pb.Questions.FromString(study.calls("a").fetch(DOWNLOAD_QUESTIONS, 1)).questions]


@pytest.mark.parametrize(("script", "delivered"), [("volume", True), ("prediction", False)])
def test_a_client_that_is_killed_at_every_call(world, draws, script, delivered):
    study, seen = unbounded(world, script), set()

    def around(rpc, request, send):
        place = rpc, request.SerializeToString(), study.phase
        if place in seen:
            return send(request)
        seen.add(place)
        if delivered:
            send(request)
        raise Stopped

    world.around = around
    drive(study)
    assert len(seen) > 10 and set(draws.values()) == {1}
    topics = {topic.name for topic in mode_of(study.terms).topics}
    assert {asked.rpartition("-")[0] for _, asked in draws} == topics


def test_a_client_that_is_killed_after_every_file_that_it_writes(world, draws, monkeypatch):
    study, seen, write = world.study(**PRIVATE), set(), State.write

    def stopping(state, name, data):
        write(state, name, data)
        # Noise that is lost before any file holds it has not left, and may be drawn again.
        holds_noise = name != "state.json" or len(state.record.drawn) == sum(
            provider == state.record.provider for provider, _ in draws
        )
        if holds_noise and (state.folder, name, data) not in seen:
            seen.add((state.folder, name, data))
            raise Stopped

    monkeypatch.setattr(State, "write", stopping)
    drive(study)
    assert len(seen) > 30 and draws == once_each()


def test_two_clients_that_start_together_on_one_state_folder(world, draws, monkeypatch):
    study, draw = world.study(**PRIVATE), outbox.with_noise
    first, second = study.client("a"), study.client("a")  # neither has seen a draw

    def interrupted(sums, noise):
        with pytest.raises(FedvolError, match="already at work"):
            second.run(wait=False)
        return draw(sums, noise)

    monkeypatch.setattr(outbox, "with_noise", interrupted)
    first.run(wait=False)
    second.run(wait=False)
    assert draws == {("a", "moments-1"): 1}


def test_a_user_who_refuses_a_message_is_shown_the_same_one_again(world, draws):
    shown = []

    class Doubter(User):
        def review(self, kind, message):
            shown.append(message)
            if shown.count(message) == 1:
                raise Stopped

    study = world.study(**PRIVATE)
    for _ in range(8):
        for name in "abc":
            with suppress(Stopped):
                study.run(name, Doubter())
    assert study.phase is Phase.VALUING and draws == once_each()


@pytest.mark.parametrize("phase", PHASES)
def test_a_client_that_is_invited_again(world, draws, phase):
    study = world.study(**PRIVATE).reach(phase)
    study.step("a")
    study.invite("a")
    study.finish()
    assert draws == once_each()


@pytest.mark.parametrize("phase", PHASES)
def test_a_client_that_meets_a_restored_coordinator(world, draws, phase):
    study = world.study(**PRIVATE).reach(phase)
    back_up(world.state, world.folder / "backup")
    shares = study.finish()
    world.restart(world.folder / "backup")
    for name in "cba":
        study.run(name)
    assert study.finish() == shares and draws == once_each()


@pytest.mark.parametrize(
    ("phase", "left"), [(Phase.ENROL, "roster"), (Phase.QUESTIONS, "question")]
)
def test_a_client_answers_no_second_roster_or_changed_question(world, draws, phase, left):
    study = world.study(overlapping(90, 70, 60, 50), **PRIVATE).reach(phase)
    back_up(world.state, world.folder / "backup")
    study.reach(Phase.VALUING)
    world.restart(world.folder / "backup")
    world.operator.remove("test", "d")
    with pytest.raises(FedvolError, match=left):
        for name in "abcabc":
            study.run(name)
    assert draws == once_each("abcd")
    assert {one.declined for one in study.status.providers} == {"", outbox.UNSAID}


def test_a_client_that_stays_up_sees_another_roster_of_the_same_epoch(world, draws):
    study = world.study(overlapping(90, 70, 60, 50), **PRIVATE)
    back_up(world.state, world.folder / "backup")
    client = study.reach(Phase.QUESTIONS).client("a")
    client.step()
    drawn, epoch = dict(draws), study.calls("a").poll(0).epoch
    world.restart(world.folder / "backup")
    world.operator.remove("test", "d")
    for name in "abc":
        study.step(name)
    assert ("a", "shape-1") in drawn and study.calls("a").poll(0).epoch == epoch
    with pytest.raises(FedvolError, match="roster is not the one that this provider has answered"):
        client.step()
    assert draws == drawn


def test_removing_a_provider_leaves_the_scale_and_the_whitening_as_they_were(world, draws):
    study = world.study(overlapping(90, 70, 60, 50), **PRIVATE).reach(Phase.QUESTIONS)
    for name in "abcda":
        study.step(name)
    world.operator.remove("test", "d")
    assert [*study.finish()] == ["a", "b", "c"] and set(draws.values()) == {1}


def test_new_rows_get_no_new_noise_even_with_a_new_invitation(world, draws):
    study = world.study(**PRIVATE)
    study.step("a")
    study.tables["a"] = study.tables["a"][1:]
    study.invite("a")
    with pytest.raises(FedvolError, match="needs a new study"):
        study.run("a")
    assert draws == {("a", "moments-1"): 1}


def test_a_drawn_message_that_has_gone_missing_is_not_drawn_again(world, draws):
    study = world.study(**PRIVATE)
    study.step("a")
    study.invite("a")
    (study.state("a").folder / "drawn-moments-1.bin").unlink()
    with pytest.raises(FedvolError, match="damaged or missing"):
        study.run("a")
    assert draws == {("a", "moments-1"): 1}


def changed(question, **fields):
    message = pb.Question.FromString(question)
    kept = {"context": message.context, "topic": message.topic, "figures": message.figures}
    return pb.Question(**kept | fields).SerializeToString()


@pytest.mark.parametrize("script", SCRIPTS)
def test_a_client_declines_an_extra_or_a_changed_question(world, draws, script):
    study = unbounded(world, script).reach(Phase.QUESTIONS)
    back_up(world.state, world.folder / "backup")
    issued = issued_in(study.reach(Phase.VALUING))
    drawn, repeats = dict(draws), {one.name: one.repeats for one in mode_of(study.terms).topics}
    attempts = [(issued[::-1], "allow no such"), ([changed(issued[0], topic="x")], "allow no such")]
    for place, question in enumerate(issued):
        message, earlier = pb.Question.FromString(question), issued[:place]
        nudged = changed(question, figures=[*message.figures[:-1], message.figures[-1] + 1])
        attempts.append(([*earlier, nudged], "not the one that this provider has answered"))
        attempts.append(([*earlier, *[question] * (repeats[message.topic] + 1)], "no further"))
    world.restart(world.folder / "backup")
    for questions, refusal in attempts:
        data = pb.Questions(questions=questions).SerializeToString()
        sent = serving(world, DOWNLOAD_QUESTIONS, data)
        with pytest.raises(FedvolError, match=refusal):
            study.run("a")
        assert not sent and draws == drawn


def test_a_client_answers_no_question_that_skips_one_which_it_is_shown(world, draws):
    study = world.study(**PRIVATE).reach(Phase.QUESTIONS)
    (shape,) = issued_in(study)
    figures = [*pb.Question.FromString(shape).figures, *np.eye(5).ravel(), 64]
    questions = pb.Questions(questions=[shape, changed(shape, topic="gram", figures=figures)])
    sent = serving(world, DOWNLOAD_QUESTIONS, questions.SerializeToString())
    with pytest.raises(FedvolError, match="does not follow those"):
        study.run("a")
    assert not sent and {asked for _, asked in draws} == {"moments-1"}
    assert {one.declined for one in study.status.providers} == {"", outbox.UNSAID}
