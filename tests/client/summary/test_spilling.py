"""A table that memory cannot hold."""

import os
import stat
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

import pytest

import fedvol
from fedvol_client.loaded import load
from fedvol_client.reading import ReadOptions, limits, read_table
from fedvol_client.session.user import User
from fedvol_client.summary.outofcore import workspace
from fedvol_core.errors import FedvolError, InputError
from fedvol_core.wording import words
from tests.client.summary.samples import SETTINGS, awkward_frame, sent, terms_with

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="finds open files through /proc")


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr(limits, "BATCH_BYTES", 10_000)


def loaded(spill, sources=None, **options):
    return load(
        sources or [awkward_frame()], terms_with(), ReadOptions(), "a", spill=spill, **options
    )


def open_files(folder, process="self"):
    found = []
    for link in Path(f"/proc/{process}/fd").iterdir():
        with suppress(FileNotFoundError):
            if link.readlink().is_relative_to(folder):
                found.append(link.stat())
    return found


def test_a_spilled_table_sends_the_same_bits(small_parts, monkeypatch, tmp_path):
    with loaded(tmp_path / "spill") as in_memory:
        expected = sent(in_memory.table)
        assert not (tmp_path / "spill").exists()
    for room in (0, 100_000, 400_000):  # it spills from the start, or some way in
        monkeypatch.setattr(workspace, "MEMORY_BYTES", room)
        with loaded(tmp_path / "spill") as spilled:
            assert sent(spilled.table) == expected
            assert spilled.table.workspace.spilled


@on_linux
def test_spill_is_private_and_is_freed_afterwards(little_memory, tmp_path):
    spill = tmp_path / "state" / "study" / "spill"
    with loaded(spill):
        assert {(stat.S_IMODE(f.st_mode), f.st_nlink) for f in open_files(spill)} == {(0o600, 0)}
        for folder in (spill, spill.parent, spill.parent.parent):
            assert stat.S_IMODE(folder.stat().st_mode) == 0o700
    assert not open_files(spill)
    assert not spill.exists()


@on_linux
def test_spill_is_freed_when_a_later_file_is_bad(little_memory, tmp_path):
    with pytest.raises(InputError, match="no file"):
        loaded(tmp_path / "spill", [awkward_frame(), tmp_path / "absent.csv"])
    assert not open_files(tmp_path)
    assert not list(tmp_path.iterdir())


_SPILL = """
import sys
from pathlib import Path
from fedvol_client.loaded import load
from fedvol_client.reading import ReadOptions
from fedvol_client.summary.outofcore import workspace
from fedvol_core.errors import FedvolError
from tests.client.summary.samples import awkward_frame, terms_with

workspace.MEMORY_BYTES = 0
if sys.argv[2:]:
    import resource
    resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))
try:
    table = load([awkward_frame()], terms_with(), ReadOptions(), "a", spill=Path(sys.argv[1]))
except FedvolError as error:
    sys.exit(str(error))
print("spilled", flush=True)
sys.stdin.read()
"""
_ROOT = Path(__file__).parents[3]


@on_linux
def test_a_killed_client_leaves_no_rows_behind(tmp_path):
    command = [sys.executable, "-c", _SPILL, tmp_path]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, cwd=_ROOT, **pipes) as client:
        assert client.stdout.readline() == b"spilled\n"
        assert sum(file.st_size for file in open_files(tmp_path, client.pid)) > 100_000
        client.kill()
    assert not list(tmp_path.iterdir())


@pytest.mark.skipif(os.name != "posix", reason="limits the size of files")
def test_running_out_of_room_says_where_and_what_to_do(tmp_path):
    command = [sys.executable, "-c", _SPILL, tmp_path / "spill", "limited"]
    done = subprocess.run(command, cwd=_ROOT, capture_output=True, text=True, input="")
    assert f"{tmp_path / 'spill'} cannot take it" in done.stderr
    assert "Traceback" not in done.stderr
    assert not list(tmp_path.iterdir())


def test_a_folder_that_cannot_be_made_is_named(little_memory, tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(FedvolError, match=r"too large for memory.*spill.*--state"):
        loaded(tmp_path / "file" / "spill")


def test_long_work_reports_its_progress(little_memory, tmp_path):
    heard = []
    with loaded(tmp_path, status=lambda note: heard.append(words(note))) as one:
        sent(one.table)
    assert "Reading the table (5,000 rows)." in heard
    for step in ("Finding distinct rows", "Finding rows that are nearly equal", "Checking blocks"):
        assert heard.index(f"{step} (50%).") < heard.index(f"{step} (100%).")


def test_a_simulation_that_fails_does_not_read_the_other_tables_to_their_end(
    little_memory, monkeypatch
):
    monkeypatch.setattr("fedvol.api.threads.processors", lambda: 4)  # two tables at once
    frame, begun, read = awkward_frame(), threading.Event(), []

    def batches(sources, terms, options, report, name):
        if name == "bad":
            begun.wait()
            raise InputError("A bad row.")
        rows = read_table(sources, terms, options, report)[:50]
        for number in range(1_000):
            begun.set()
            read.append(number)
            time.sleep(0.01)
            yield rows

    monkeypatch.setattr("fedvol_client.summary.loading.read_batches", batches)
    with pytest.raises(InputError, match="A bad row"):
        fedvol.simulate({"bad": frame, "long": frame}, **SETTINGS)
    assert len(read) < 1_000


def test_a_client_that_spills_and_restarts_every_round_gets_the_same_shares(monkeypatch, tmp_path):
    frame = awkward_frame()
    tables = {"a": frame[:3_500], "b": frame[2_000:]}
    expected = fedvol.simulate(tables, trust_coordinator=True, **SETTINGS).shares
    monkeypatch.setattr("fedvol_client.summary.outofcore.grouping.PART_BYTES", 16_000)
    monkeypatch.setattr(workspace, "MEMORY_BYTES", 0)
    with fedvol.Federation() as federation:
        invitations = federation.create_study(
            name="test", providers=["a", "b"], trust_coordinator=True, **SETTINGS
        )
        for turn, name in enumerate("abab"):
            rows = tables[name].sample(fraction=1, shuffle=True, seed=turn)
            fedvol.join(invitations[name], rows, state=tmp_path, wait=False, trust_coordinator=True)
            federation._await_work("test", User())
        fedvol.join(
            invitations["a"], tables["a"], state=tmp_path, wait=False, trust_coordinator=True
        )
        assert federation.result("test").shares == pytest.approx(expected, abs=1e-12)
    assert not list(tmp_path.rglob("spill"))
