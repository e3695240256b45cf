"""A backup can be taken at any time, and providers follow a coordinator back to it."""

import os
import sqlite3
from contextlib import closing

import pytest

from fedvol_client.session.user import WarningUser
from fedvol_core.errors import FedvolError, InputError
from fedvol_core.protocol.phases import Phase
from fedvol_server.storage import store
from fedvol_server.storage.backup import back_up
from tests.faults.world import RUNNING, overlapping, undisturbed


@pytest.mark.parametrize("phase", [*RUNNING, Phase.DONE])
def test_a_finished_study_finishes_again_from_a_backup_of_any_phase(world, right, phase):
    study = world.study().reach(phase)
    assert back_up(world.state, world.folder / "backup") == 1
    study.finish()
    blocks = [study.sent(name, "blocks") for name in "abc"]
    world.restart(world.folder / "backup")
    assert study.phase is phase
    for name in "cba":  # so that another provider than before proposes the secret
        study.run(name)
    assert study.finish() == right
    assert [study.sent(name, "blocks") for name in "abc"] == blocks


def test_cells_are_made_again_if_the_restored_coordinator_gets_another_secret(world, right):
    study = world.study().reach(Phase.KEY)
    back_up(world.state, world.folder / "backup")
    study.run("a")
    first = study.sent("a", "cells")
    world.restart(world.folder / "backup")
    study.run("b")
    assert study.finish() == right
    assert study.sent("a", "cells") != first


@pytest.mark.parametrize("phase", [Phase.ENROL, Phase.KEY])
def test_a_removal_that_the_backup_lacks_is_undone(world, phase):
    tables = overlapping(90, 70, 60, 50)
    study = world.study(tables).reach(phase)
    back_up(world.state, world.folder / "backup")
    world.operator.remove("test", "d")
    study.reach(Phase.PLANNING)
    world.restart(world.folder / "backup")
    assert study.finish() == pytest.approx(undisturbed(tables), abs=1e-9)


def test_a_second_result_after_a_restore_is_pointed_out_and_spares_the_first(world):
    study = world.study().reach(Phase.BLOCKS)
    back_up(world.state, world.folder / "backup")
    study.finish()
    first = study.state("a").read("evidence.bin")
    world.restart(world.folder / "backup")
    world.operator.remove("test", "c")
    study.reach(Phase.DONE)
    with pytest.warns(UserWarning, match="another result"):
        study.run("a", WarningUser())
    study.run("a")
    assert [path.read_bytes() for path in study.state("a").folder.glob("evidence-*")] == [first]


def test_the_operator_sees_why_a_restored_study_cannot_go_on(world):
    study = world.study(overlapping(90, 70, 60, 50)).reach(Phase.KEY)
    back_up(world.state, world.folder / "backup")
    study.reach(Phase.VALUING)
    world.restart(world.folder / "backup")
    world.operator.remove("test", "d")
    with pytest.raises(FedvolError, match="answers only one"):
        study.run("a")
    assert study.status.blocked and "new study" in study.status.providers[0].declined


def test_a_backup_under_way_holds_up_neither_calls_nor_erasure_for_long(world, right, monkeypatch):
    monkeypatch.setattr(store, "SCRUB_PAUSE", 0)
    study = world.study().reach(Phase.PLANNING)
    tokens = study.sent("a", "cells")[1000:1016]
    with closing(sqlite3.connect(world.state / "store.sqlite")) as reader:
        reader.execute("BEGIN")
        reader.execute("SELECT * FROM chunks").fetchone()
        assert study.finish() == right
        assert tokens in world.on_disk()
    world.coordinator.tend()
    assert tokens not in world.on_disk()


def test_a_backup_is_private_and_replaces_nothing(world):
    target = world.folder / "deep" / "back up?"
    back_up(world.state, target)
    if os.name == "posix":
        assert not any(path.stat().st_mode & 0o077 for path in (target, *target.iterdir()))
    with pytest.raises(InputError, match="already exists"):
        back_up(world.state, target)
    with pytest.raises(InputError, match="not a coordinator's"):
        back_up(world.folder, world.folder / "other")


def test_a_damaged_store_gives_no_backup(world):
    world.study().reach(Phase.BLOCKS)
    copy = world.folder / "copy"
    back_up(world.state, copy)
    data = (copy / "store.sqlite").read_bytes()
    (copy / "store.sqlite").write_bytes(data[:4096] + bytes(len(data) - 4096))
    with pytest.raises(FedvolError, match="damaged"):
        back_up(copy, world.folder / "backups" / "today")
    assert not list((world.folder / "backups").iterdir())
