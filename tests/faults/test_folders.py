"""State folders and invitations: made once, never replaced, and refused if they are newer."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from fedvol_client.session.invitation import read_invitation
from fedvol_core.errors import FedvolError
from fedvol_core.protocol.phases import Phase
from fedvol_io.stored import with_checksum, without_checksum
from fedvol_server.storage.home import IDENTITY, STORE, Home
from fedvol_server.transport.server import Server
from tests.faults.world import Stopped


def files(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.name != "lock"}


def raise_format(path):
    values = without_checksum(json.loads(path.read_text())) | {"format": 99, "new": "field"}
    path.write_text(json.dumps(with_checksum(values)))


def raise_store_format(path):
    with closing(sqlite3.connect(path)) as db:
        db.execute("PRAGMA user_version = 3")


def test_a_restart_keeps_the_authority_and_the_store(world):
    study, identity = world.study().reach(Phase.CELLS), world.home.identity
    before = world.contents()
    world.restart()
    assert (world.home.identity, world.contents()) == (identity, before)
    assert study.invitations["a"].coordinator.authority == identity.authority


@pytest.mark.parametrize("name", [IDENTITY, STORE])
@pytest.mark.parametrize(
    ("harm", "words"),
    [
        (Path.unlink, "missing"),
        (lambda path: path.write_bytes(b""), "empty"),
        (lambda path: path.write_bytes(b"{ not what it was" * 50), "damaged"),
        (
            lambda path: (raise_store_format if path.name == STORE else raise_format)(path),
            "Upgrade",
        ),
    ],
)
def test_a_harmed_or_newer_folder_is_refused_and_left_as_it_is(tmp_path, name, harm, words):
    Home(tmp_path, durable=False).close()
    harm(tmp_path / name)
    before = files(tmp_path)
    for _ in range(2):
        with pytest.raises(FedvolError, match=f"{name}.*{words}"):
            Home(tmp_path)
    assert files(tmp_path) == before


@pytest.mark.parametrize("renames", [0, 1])
def test_a_first_start_that_was_cut_short_can_be_repeated(tmp_path, monkeypatch, renames):
    replace, allowed = Path.replace, iter(range(renames))

    def stopping(source, target):
        if next(allowed, None) is None:
            raise Stopped
        replace(source, target)

    with monkeypatch.context() as patch, pytest.raises(Stopped):
        patch.setattr(Path, "replace", stopping)
        Home(tmp_path)
    Home(tmp_path).close()
    assert files(tmp_path).keys() == {IDENTITY, STORE}


def test_a_second_server_on_the_folder_or_the_port_is_refused_and_harms_nothing(tmp_path):
    with Server(tmp_path / "one", "127.0.0.1:0", durable=False) as server:
        before = files(tmp_path / "one")
        with pytest.raises(FedvolError, match="Another coordinator is using"):
            Server(tmp_path / "one", "127.0.0.1:0")
        with pytest.raises(FedvolError, match="in use"):
            Server(tmp_path / "two", server.listening)
        assert files(tmp_path / "one") == before


def test_a_newer_invitation_or_client_folder_is_refused(world):
    study = world.study().reach(Phase.KEY)
    path = world.folder / "a.invite"
    path.write_bytes(study.invitations["a"].to_bytes())
    assert read_invitation(path) == study.invitations["a"]
    for newer in (path, study.state("a").folder / "state.json"):
        raise_format(newer)
    for read in (lambda: read_invitation(path), lambda: study.state("a")):
        with pytest.raises(FedvolError, match=r"format 99.*Upgrade fedvol"):
            read()


def test_a_client_that_lost_a_saved_message_says_so(world):
    study = world.study().reach(Phase.BLOCKS)
    (study.state("a").folder / "messages" / "cells-1.bin").unlink()
    with pytest.raises(FedvolError, match=r"cells-1\.bin is damaged or missing"):
        study.run("a")
