"""The coordinator erases submissions when `retention_days` are up."""

import time

import numpy as np
import pytest

from fedvol.render.status import next_step
from fedvol_core.errors import FedvolError
from fedvol_core.protocol.phases import Phase
from fedvol_protos.documents_pb2 import Signed
from fedvol_server.study.retention import DAY


@pytest.fixture
def days_pass(world, monkeypatch):
    def advance(days):
        now = time.time
        monkeypatch.setattr(time, "time", lambda: now() + days * DAY)
        world.coordinator.tend()

    return advance


def is_kept(study, kind):
    payload = Signed.FromString(study.sent("a", kind)).payload
    return payload[-64:] in study.world.on_disk()


def test_the_submissions_go_and_the_result_stays(world, days_pass, right):
    study = world.study()
    unlimited = world.study(name="unlimited", omega=0.2, retention_days=False)
    study.reach(Phase.DONE)
    unlimited.tables["a"] = np.negative(unlimited.tables["a"])
    unlimited.reach(Phase.DONE)
    assert "90 days after the result is published" in next_step(study.status)
    assert "Save the receipt" not in next_step(unlimited.status)
    days_pass(89.9)
    assert is_kept(study, "enrolment") and is_kept(study, "blocks")
    world.restart()
    days_pass(0.2)
    assert not is_kept(study, "enrolment") and not is_kept(study, "blocks")
    assert is_kept(unlimited, "blocks")

    assert study.finish() == right  # providers can still fetch theirs
    study.calls("a").leave()
    with pytest.raises(FedvolError, match="retention_days"):
        world.operator.result(study.name).choose(pick=1)


def test_a_receipt_with_the_submissions_is_not_replaced_by_one_without(world, days_pass, tmp_path):
    study, path = world.study(retention_days=1).reach(Phase.DONE), tmp_path / "receipt.json"
    for _ in range(2):
        world.operator.result(study.name).write_receipt(path)
    whole = path.read_bytes()
    days_pass(2)
    with pytest.raises(FedvolError, match="their last copy"):
        world.operator.result(study.name).write_receipt(path)
    assert path.read_bytes() == whole


def test_a_study_that_stalls_expires_a_year_after_its_last_submission(world, days_pass):
    study = world.study(retention_days=5)
    days_pass(6)
    study.step("a")
    days_pass(20)
    study.reach(Phase.KEY)
    world.operator.remove(study.name, "c")  # which starts the rounds again, but not the days
    days_pass(364)
    assert is_kept(study, "enrolment")
    days_pass(2)
    assert (study.phase, is_kept(study, "enrolment")) == (Phase.EXPIRED, False)
    with pytest.raises(FedvolError, match="for 365 days"):
        study.run("a")


def test_the_days_run_from_publication_and_not_during_a_review(world, days_pass):
    study = world.study(review=True).reach(Phase.REVIEW)
    days_pass(100)
    world.operator.publish(study.name)
    days_pass(89)
    assert is_kept(study, "blocks")
    days_pass(2)
    assert not is_kept(study, "blocks")


def test_a_review_does_not_put_the_erasure_off_for_ever(world, days_pass, right):
    study = world.study(review=True).reach(Phase.REVIEW)
    days_pass(366)
    assert not is_kept(study, "blocks")
    with pytest.raises(FedvolError, match="cannot be valued again"):
        world.operator.remove(study.name, "c")
    world.operator.publish(study.name)
    assert study.finish() == right
