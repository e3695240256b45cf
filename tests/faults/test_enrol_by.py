"""With `enrol_by`, a silent provider no longer costs the others their study."""

import time
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest

from fedvol_core.errors import FedvolError, InputError
from fedvol_core.protocol.phases import Phase
from fedvol_server.study import departures
from tests.faults.world import overlapping, undisturbed

DAY = timedelta(days=1)
ENROL_BY = datetime.now(UTC) + DAY
TIMES = {"enrol_by": ENROL_BY, "deadline": ENROL_BY + 2 * DAY}


@pytest.fixture
def days_pass(monkeypatch):
    """Sets the coordinator's calendar to so many days after `ENROL_BY`."""

    def set_to(days):
        clock = SimpleNamespace(**vars(time) | {"time": (ENROL_BY + days * DAY).timestamp})
        monkeypatch.setattr(departures, "time", clock)

    return set_to


def begun(world, enrolled, **settings):
    study = world.study(overlapping(90, 70, 60, 50), **TIMES | settings)
    for name in enrolled:
        study.step(name)
    return study


def test_the_study_goes_on_without_those_who_have_not_enrolled(world, days_pass, caplog):
    study = begun(world, "ab")
    world.coordinator.tend()
    assert study.status.awaited == ["c", "d"]
    days_pass(1)
    world.restart()
    assert "goes on without 2" in caplog.text
    assert study.finish() == pytest.approx(undisturbed({n: study.tables[n] for n in "ab"}))
    result = study.run("a")
    assert result.removed == ("c", "d")
    assert [note.code for note in result.notes if "scale" in note.code] == []
    assert '"c" and "d" had not enrolled in time' in str(result.warnings)


def test_a_provider_that_comes_too_late_is_told_so_even_if_it_is_the_first_to_call(
    world, days_pass
):
    study = begun(world, "abc")
    days_pass(1)
    with pytest.raises(FedvolError, match='"d" had not enrolled in time'):
        study.run("d")
    assert study.status.providers[3].departure.cause == "late"


def test_why_a_provider_went_outlasts_a_later_removal(world, days_pass):
    study = begun(world, "abc")
    days_pass(1)
    world.operator.remove("test", "c", "It asked to be.")
    study.finish()
    (note,) = [note for note in study.run("a").notes if note.code == "providers-removed"]
    assert note.facts["why"] == [
        {"providers": ["c"], "cause": "removed", "reason": "It asked to be."},
        {"providers": ["d"], "cause": "late", "reason": ""},
    ]


def test_those_who_enrolled_in_time_may_take_until_the_deadline(world, days_pass):
    study = begun(world, "abcd").reach(Phase.CELLS)
    days_pass(1)
    study.invite("d")  # the operator lets it start again
    assert study.status.awaited == ["d"]
    assert [*study.finish()] == [*"abcd"]


@pytest.mark.parametrize(
    ("enrolled", "days", "reason"),
    [("a", 1, "had not enrolled by .* needs two providers"), ("abc", 3, "The deadline of")],
)
def test_a_study_that_cannot_go_on_expires_and_the_log_says_so(
    world, days_pass, caplog, enrolled, days, reason
):
    study = begun(world, enrolled)
    days_pass(days)
    world.coordinator.tend()
    assert study.phase is Phase.EXPIRED and caplog.text.count("expired") == 1
    with pytest.raises(FedvolError, match=reason):
        study.run("a")


def test_a_private_study_goes_on_without_drawing_any_noise_again(world, days_pass):
    bounds = {f"x{n}": {"min": -4, "max": 4} for n in range(1, 6)}
    study = begun(world, "abc", epsilon=8, column=bounds)
    enrolment = study.sent("a", "enrolment")
    days_pass(1)
    world.coordinator.tend()
    assert [*study.finish()] == [*"abc"] and study.sent("a", "enrolment") == enrolment


def test_a_study_expires_if_its_judge_has_not_enrolled(world, days_pass):
    study = begun(world, "abc", utility="prediction", target="x5", judge="d")
    days_pass(1)
    assert study.status.phase is Phase.EXPIRED and "judge" in study.status.reason


def test_a_review_outlasts_the_deadline(world, days_pass):
    study = begun(world, "abcd", review=True).reach(Phase.REVIEW)
    days_pass(30)
    world.coordinator.tend()
    assert study.status.can_publish


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"enrol_by": "2001-01-01"}, "enrol_by has passed"),
        ({"enrol_by": ENROL_BY, "deadline": ENROL_BY}, "before the deadline"),
        ({"enrol_by": "soon"}, "enrol_by must be a date"),
    ],
)
def test_a_time_that_cannot_be_kept_is_refused(world, settings, message):
    with pytest.raises(InputError, match=message):
        world.study(**settings)
