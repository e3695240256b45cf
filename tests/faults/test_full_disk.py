"""Writes really fail, at a limit on the size of files: the error shows, and nothing is harmed."""

import errno
from contextlib import contextmanager
from pathlib import Path

import pytest
from click.testing import CliRunner

from fedvol.api.operator import Operator
from fedvol.commands.study import manage
from fedvol_client.transport.link import Unreachable
from fedvol_core.errors import FedvolError
from fedvol_core.protocol.phases import Phase
from fedvol_server.storage import store
from fedvol_server.storage.backup import back_up
from fedvol_server.storage.home import Home
from fedvol_server.study import worker
from fedvol_server.transport.server import Server
from tests.faults.world import held, overlapping, undisturbed, wait_until

resource = pytest.importorskip("resource", reason="needs a limit on the size of files")

# The limit holds for the whole process, and so for the files that pytest captures output in.
pytestmark = pytest.mark.usefixtures("capsys")


@contextmanager
def room_for(size):
    """No file may be written beyond `size` bytes."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def is_sound(world):
    return back_up(world.state, world.folder / "checked") == 1


def test_an_upload_that_does_not_fit_is_not_acknowledged_and_goes_on_later(world):
    tables = overlapping(60_000, 70)
    study = world.study(tables).reach(Phase.CELLS)
    held(study, "a")
    calls, message, parts = study.calls("a"), study.sent("a", "cells"), []
    calls.patience = 0
    with room_for(800_000), pytest.raises(Unreachable, match="cannot use its store"):
        calls.submit(2, 1, message, parts.append)
    assert len(parts) == 1 and study.due() == ["a", "b"]
    assert study.finish() == pytest.approx(undisturbed(tables), abs=1e-9)
    assert is_sound(world)


@pytest.mark.parametrize("phase", [Phase.PLANNING, Phase.VALUING])
def test_work_waits_for_room_and_the_status_says_so(world, right, monkeypatch, phase):
    monkeypatch.setattr(worker, "FIRST_PAUSE", 0.001)
    study = world.study().reach(phase)
    world.store.compact()  # empties the log, so that the small writes of a job's start still fit
    with room_for(30_000):
        world.working(True)
        wait_until(lambda: study.status.blocked)
        assert "cannot use its store" in study.status.reason and study.phase is phase
    wait_until(lambda: study.phase > phase)
    assert study.finish() == right
    assert is_sound(world)


def test_a_change_is_acknowledged_even_if_its_erasure_has_to_wait(world, monkeypatch):
    monkeypatch.setattr(store, "SCRUB_PAUSE", 0)
    for name in "uvwxyz":
        world.study(name=name).reach(Phase.PLANNING)
    study = world.study().reach(Phase.CELLS)
    study.step("a")
    tokens = study.sent("a", "cells")[1000:1016]
    world.store.compact()
    with room_for(250_000):  # the log has room, but the end of the store is out of reach
        world.operator.cancel("test")
        assert study.phase is Phase.CANCELLED and tokens in world.on_disk()
    world.coordinator.tend()
    assert tokens not in world.on_disk()


def test_a_client_sends_nothing_that_it_could_not_save(world, right):
    study = world.study().reach(Phase.CELLS)
    with room_for(1500), pytest.raises(OSError, match=r"cells-1\.bin"):
        study.run("a")
    assert study.due() == ["a", "b", "c"]
    assert not list(study.state("a").folder.rglob(".fedvol-draft-*"))
    assert study.finish() == right


def test_a_first_start_with_no_room_can_be_repeated(tmp_path):
    with room_for(100), pytest.raises(OSError, match="identity"):
        Home(tmp_path)
    with room_for(3000), pytest.raises(FedvolError, match="has room"):
        Home(tmp_path)
    Home(tmp_path).close()


def test_a_backup_with_no_room_leaves_nothing(world):
    world.study().reach(Phase.BLOCKS)
    with room_for(50_000), pytest.raises(FedvolError, match="has room"):
        back_up(world.state, world.folder / "backups" / "today")
    assert not list((world.folder / "backups").iterdir())


def test_a_study_whose_invitations_cannot_be_saved_is_not_left_behind(tmp_path, monkeypatch):
    terms, state, folder = tmp_path / "study.toml", tmp_path / "state", tmp_path / "invitations"
    terms.write_text('name = "x"\nproviders = ["a", "b"]\ncolumns = ["x", "y"]')
    replace = Path.replace

    def full_at_the_second(draft, target):
        if target.name == "b.invite":
            raise OSError(errno.ENOSPC, "No space left on device")
        replace(draft, target)

    monkeypatch.setattr(Path, "replace", full_at_the_second)
    arguments = [str(terms), f"--state={state}", f"--invitations={folder}"]
    with Server(state, "127.0.0.1:0", durable=False), Operator(state) as operator:
        assert isinstance(CliRunner().invoke(manage.create, arguments).exception, OSError)
        assert not operator.studies() and not list(folder.glob("*.invite"))
