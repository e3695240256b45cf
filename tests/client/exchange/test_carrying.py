"""Whatever happens to the carried folder, the message is clear and nothing is lost."""

import hashlib
import shutil

import pytest

from fedvol_client.site.history import read_participation
from fedvol_core.errors import InputError
from fedvol_server.storage.backup import back_up
from tests.faults.world import overlapping, undisturbed

RIGHT = pytest.approx(undisturbed(overlapping())["a"], abs=1e-9)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_names_hold_only_a_count_and_a_kind_and_each_message_has_its_twin(enclave):
    assert enclave.finish() == RIGHT
    found = contents(enclave.folder)
    stems = ["01-enrolment", "02-cells", "03-blocks"]
    assert found.keys() == {
        name for stem in stems for name in (f"{stem}.message", f"{stem}.txt", f"{stem[:2]}.answer")
    }
    for stem in stems:
        assert hashlib.sha256(found[f"{stem}.message"]).hexdigest().encode() in found[f"{stem}.txt"]
    assert b"Rows: 90\n" in found["02-cells.txt"]


def test_providers_that_all_lack_a_network_need_four_trips(world, enclave_in):
    study = world.study()
    enclaves = [enclave_in(study, name) for name in study.tables]
    for _ in range(4):
        assert [one.join() for one in enclaves] == [None] * 3
        for one in enclaves:
            one.relay()
        world.work()
        assert all(one.relay() for one in enclaves)
    assert enclaves[0].join().shares["a"] == RIGHT


def test_running_either_side_twice_changes_nothing(enclave):
    while not enclave.join():
        before = contents(enclave.folder)
        assert enclave.join() is None and contents(enclave.folder) == before
        enclave.trip()
        stored = enclave.study.world.contents()
        enclave.relay()
        assert enclave.study.world.contents() == stored
    assert enclave.trips == 3 and enclave.finish() == RIGHT


def test_an_older_copy_of_the_folder_is_noticed_on_both_sides(enclave, tmp_path):
    for _ in range(2):
        enclave.join()
        enclave.trip()
    old = shutil.copytree(enclave.folder, tmp_path / "old")
    enclave.join()
    enclave.trip()
    shutil.rmtree(enclave.folder)
    shutil.copytree(old, enclave.folder)
    enclave.relay()
    assert "has 02-cells.message already" in enclave.user.heard
    assert enclave.join() is None
    assert "02.answer, is not the one to 03-blocks.message" in enclave.user.heard
    assert enclave.finish() == RIGHT


def test_the_folder_may_be_emptied_after_every_run(enclave):
    while not enclave.join():
        shutil.rmtree(enclave.folder)
        enclave.join()
        answer = enclave.trip()
        for path in set(enclave.folder.iterdir()) - {answer}:
            path.unlink()
    assert enclave.trips == 3 and enclave.finish() == RIGHT


@pytest.mark.parametrize("kept", [0, 20, 200])
def test_a_half_copied_file_is_named_and_a_whole_copy_mends_it(enclave, kept):
    enclave.join()
    message = enclave.folder / "01-enrolment.message"
    message.write_bytes(message.read_bytes()[:kept])
    with pytest.raises(InputError, match=r"01-enrolment\.message is damaged, or was only partly"):
        enclave.relay()
    enclave.join()
    answer = enclave.trip()
    whole = answer.read_bytes()
    answer.write_bytes(whole[:kept])
    with pytest.raises(InputError, match=r"01\.answer is damaged, or was only partly"):
        enclave.join()
    answer.write_bytes(whole)
    assert enclave.finish() == RIGHT and enclave.trips == 3


def test_a_twin_without_its_message_stops_the_relay(enclave):
    enclave.join()
    enclave.trip()
    enclave.join()
    (enclave.folder / "02-cells.message").unlink()
    with pytest.raises(InputError, match=r"without its \.message file"):
        enclave.relay()


def test_files_of_another_study_are_refused_and_left_as_they_are(world, enclave, enclave_in):
    other = enclave_in(world.study(name="other"))
    for one in (enclave, other):
        one.join()
        one.trip()
    shutil.copy(other.folder / "01.answer", enclave.folder)
    with pytest.raises(InputError, match="another study"):
        enclave.join()
    other.join()
    shutil.copy(other.folder / "02-cells.message", enclave.folder)
    before = contents(enclave.folder)
    for side in (enclave.join, enclave.relay):
        with pytest.raises(InputError, match="another study"):
            side()
    assert contents(enclave.folder) == before
    (enclave.folder / "02-cells.message").unlink()
    enclave.relay()
    assert enclave.finish() == RIGHT


def test_a_message_for_a_roster_that_has_changed_is_made_again(world, enclave):
    enclave.join()
    enclave.trip()
    enclave.join()
    world.operator.remove("test", "c")
    del enclave.study.tables["c"]
    assert enclave.finish() == pytest.approx(undisturbed(enclave.study.tables)["a"], abs=1e-9)


def test_a_coordinator_that_forgot_the_enrolment_is_sent_it_again(world, enclave, tmp_path):
    back_up(world.state, tmp_path / "backup")
    enclave.join()
    enclave.trip()
    enclave.join()
    world.restart(tmp_path / "backup")
    assert enclave.finish() == RIGHT


def test_a_provider_that_enrolled_over_the_network_can_go_on_by_files(enclave):
    enclave.study.run("a")
    assert enclave.finish() == RIGHT


def test_a_fault_that_is_mended_inside_costs_no_trip(enclave):
    enclave.join()
    enclave.trip()
    with pytest.raises(InputError, match="provider key"):
        enclave.join(provider_key=b"another key, 16b")
    assert "02-decline.message is ready" in enclave.user.heard
    assert enclave.finish() == RIGHT and enclave.trips == 3


def test_a_damaged_answer_can_be_fetched_again_though_the_message_is_gone(enclave):
    enclave.join()
    enclave.trip().write_bytes(b"")
    (enclave.folder / "01-enrolment.message").unlink()
    with pytest.raises(InputError, match="damaged"):
        enclave.join()
    enclave.relay()
    assert enclave.finish() == RIGHT


def test_a_bounded_study_takes_four_trips(world, enclave_in):
    enclave = enclave_in(world.study(max_influence=1))
    right = undisturbed(enclave.study.tables, max_influence=1)["a"]
    assert enclave.finish() == pytest.approx(right, abs=1e-9) and enclave.trips == 4


@pytest.mark.parametrize("is_needed", [True, False])
def test_the_audit_calls_a_message_delivered_only_if_the_coordinator_took_it(enclave, is_needed):
    study = enclave.study
    enclave.join()
    enclave.relay()
    study.step("b")
    study.step("c")
    enclave.relay()
    enclave.join()  # writes a proposal for the study secret, which any provider may make
    if not is_needed:
        study.step("b")
    enclave.relay()
    assert ("no longer needs it" in enclave.user.heard) != is_needed
    enclave.join()
    enclave.trip()
    enclave.finish()
    found = {one.kind: one.delivery for one in read_participation(study.state("a").folder).entries}
    assert found.pop("key") == ("delivered" if is_needed else "saved")
    assert set(found.values()) == {"delivered"}
