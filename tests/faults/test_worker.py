"""Planning and valuing fail, hang and die, and no submission is lost to it."""

import sqlite3
import threading

import numpy as np
import pytest
from click.testing import CliRunner

from fedvol.api.operator import Operator
from fedvol.commands.study import manage
from fedvol_core.errors import FedvolError
from fedvol_core.protocol.phases import Phase
from fedvol_core.protocol.refusal import Refusal
from fedvol_server.study import jobs, worker
from fedvol_server.transport.server import Server
from tests.faults import processes
from tests.faults.world import Listener, World, overlapping, wait_until

WORK = {Phase.PLANNING: "plan_study", Phase.VALUING: "value"}


@pytest.fixture(autouse=True)
def short_pauses(monkeypatch):
    monkeypatch.setattr(worker, "FIRST_PAUSE", 0.001)
    monkeypatch.setattr(worker, "LONGEST_PAUSE", 0.01)


def fail(monkeypatch, phase, errors):
    """Make a phase's work raise each of `errors`, and then succeed."""
    real = getattr(jobs, WORK[phase])

    def failing(*arguments):
        if errors:
            raise errors.pop()
        return real(*arguments)

    monkeypatch.setattr(jobs, WORK[phase], failing)
    return errors


@pytest.mark.parametrize("phase", WORK)
def test_a_passing_error_is_tried_again(world, right, monkeypatch, phase):
    errors = fail(monkeypatch, phase, [MemoryError(), ConnectionError()])
    assert world.study().finish() == right
    assert not errors


@pytest.mark.parametrize("phase", WORK)
def test_a_lasting_error_fails_the_study_visibly_and_keeps_it(world, right, monkeypatch, phase):
    study = world.study().reach(phase)
    errors = fail(monkeypatch, phase, [ZeroDivisionError("about another provider")] * 4)
    world.work()
    assert len(errors) == 1
    assert study.phase is Phase.FAILED and study.status.can_retry
    with pytest.raises(FedvolError, match=r"ZeroDivisionError.*study retry") as told:
        study.run("a")
    assert "another provider" not in str(told.value)
    world.restart()
    world.operator.retry("test")
    assert study.finish() == right


@pytest.mark.parametrize("phase", WORK)
def test_a_failed_study_goes_on_when_a_provider_leaves_it(world, monkeypatch, phase):
    study = world.study().reach(phase)
    fail(monkeypatch, phase, [MemoryError()] * 3)
    world.work()
    study.calls("a").leave()
    assert list(study.finish()) == ["b", "c"]


def test_cancelling_a_failed_study_erases_it_for_good(world, monkeypatch):
    world.study().reach(Phase.VALUING)
    fail(monkeypatch, Phase.VALUING, [MemoryError()] * 3)
    world.work()
    world.operator.cancel("test")
    assert not world.contents()["chunks"]
    with pytest.raises(Refusal, match="erased"):
        world.operator.retry("test")


def test_data_that_cannot_be_valued_fails_the_study_at_once_and_is_kept(world):
    line = np.arange(60.0)[:, None]
    tables = {
        "a": np.hstack([line, line % 7, 0 * line]),
        "b": np.hstack([line + 0.5, line % 5, 0 * line]),
    }
    study = world.study(
        tables, columns=["x", "y", "z"], target="z", utility="prediction", judge="a"
    )
    study.reach(Phase.VALUING)
    sent = world.contents()["chunks"]
    world.work()
    assert study.phase is Phase.FAILED and study.status.can_retry
    assert '"z"' in study.status.reason
    assert world.contents()["chunks"] == sent


def test_work_that_cannot_be_stored_waits_and_says_why(world, right, monkeypatch):
    study, user = world.study().reach(Phase.VALUING), Listener()
    errors = fail(monkeypatch, Phase.VALUING, [sqlite3.OperationalError("disk is full")] * 10**5)
    world.working(True)
    wait_until(lambda: len(errors) < 10**5 - 2 * worker.MAX_TRIES)
    assert study.status.blocked and "disk is full" in study.status.reason
    assert study.run("a", user) is None and "disk is full" in user.heard[-1]
    del errors[1:]
    wait_until(lambda: study.phase is Phase.DONE)
    assert study.finish() == right


@pytest.fixture
def endless(monkeypatch):
    """Valuing the study named "endless" ends only by being dropped. Counts starts and ends."""
    real, events = jobs.value, []

    def value(ledger, progress, executor):
        if ledger.terms.name != "endless" or len(ledger.profiles) < 3:
            return real(ledger, progress, executor)
        events.append("start")
        try:
            while True:
                progress(0.5)
                threading.Event().wait(0.002)
        finally:
            events.append("end")

    monkeypatch.setattr(jobs, "value", value)
    return events


def test_an_endless_job_holds_up_no_other_and_ends_when_its_study_changes(world, right, endless):
    slow = world.study(name="endless").reach(Phase.BLOCKS)
    quick = world.study().reach(Phase.BLOCKS)
    slow.reach(Phase.VALUING)
    world.working(True)
    wait_until(lambda: slow.status.progress == 0.5)
    for name in "abc":
        quick.run(name)
    wait_until(lambda: quick.phase is Phase.DONE)
    world.operator.remove("endless", "c")
    wait_until(lambda: slow.phase is Phase.DONE and endless == ["start", "end"])
    assert list(slow.finish()) == ["a", "b"]
    assert quick.finish() == right


def test_orderly_stops_do_not_count_against_a_job(world, endless):
    study = world.study(name="endless").reach(Phase.VALUING)
    for starts in range(2 * worker.MAX_TRIES):
        world.working(True)
        wait_until(lambda starts=starts: len(endless) == 2 * starts + 1)
    assert study.phase is Phase.VALUING


def test_a_job_that_kills_the_process_fails_only_its_own_study(tmp_path, right):
    world = World(tmp_path)
    studies = [world.study(name=name).reach(Phase.BLOCKS) for name in ("killer", "bystander")]
    for study in studies:
        study.reach(Phase.VALUING)
    world.close()
    statuses = []
    while 0 not in statuses and len(statuses) < 10:
        process = processes.start(processes.work_with_a_killer, world.state)
        process.join()
        statuses.append(process.exitcode)
    assert statuses == [-9] * worker.MAX_TRIES + [0]

    with Server(world.state, "127.0.0.1:0"), Operator(world.state) as operator:
        assert operator.result("bystander").shares == right
        status = operator.status("killer")
        assert status.can_retry and "died" in status.reason
        done = CliRunner().invoke(manage.retry, ["killer", "--state", str(world.state)])
        assert "again" in done.output
        wait_until(lambda: operator.status("killer").phase == Phase.DONE)
        assert operator.result("killer").shares == right


def test_a_study_that_changes_while_it_is_planned_is_planned_again(world, right, monkeypatch):
    study = world.study(overlapping() | {"d": overlapping(seed=1)["c"]}).reach(Phase.PLANNING)
    real = jobs.plan_study

    def plan_study(*arguments):
        monkeypatch.setattr(jobs, "plan_study", real)
        world.operator.remove("test", "d")
        return real(*arguments)

    monkeypatch.setattr(jobs, "plan_study", plan_study)
    world.work()
    assert study.phase is Phase.KEY
    assert study.finish() == right


def test_a_removal_just_after_valuing_never_signs_the_shares_from_before_it(world, monkeypatch):
    """The evidence is read once for the ledger, and again for the signature."""
    study = world.study().reach(Phase.VALUING)
    real, valued = jobs.value, []

    def value(ledger, progress, executor):
        valuation = real(ledger, progress, executor)
        valued.append(len(ledger.profiles))
        if valued == [3]:
            world.operator.remove("test", "c")
        return valuation

    monkeypatch.setattr(jobs, "value", value)
    world.work()
    shares = study.finish()
    assert valued == [3, 2] and list(shares) == ["a", "b"]
    assert sum(shares.values()) == pytest.approx(1)
