"""Bits flip in a store, a backup and a client's state. Each run is right, or names the damage."""

import os
import random
import shutil
import sqlite3
from collections import Counter
from contextlib import closing, contextmanager

import numpy as np
import pytest

from fedvol.api.joining import saved_result
from fedvol_client.private import outbox
from fedvol_client.reading import ReadReport
from fedvol_client.reading.snapshot import Snapshot
from fedvol_client.site.history import read_participation
from fedvol_client.site.policy import read_policy
from fedvol_client.site.spending import Bill, read_spending
from fedvol_core.errors import FedvolError
from fedvol_core.protocol.phases import Phase
from fedvol_server.storage.backup import back_up
from fedvol_server.storage.home import STORE, Home
from tests.faults.world import World, overlapping, wait_until
from tests.privacy.parts import bounded

ROUNDS = int(os.environ.get("FEDVOL_FUZZ_ROUNDS", "40"))


def flip(path, dice):
    """One bit, of a byte that is not 0 nine times in ten: most of a store is empty."""
    data = np.fromfile(path, np.uint8)
    places = np.flatnonzero(data) if dice.random() < 0.9 else range(len(data))
    data[dice.choice(places)] ^= 1 << dice.randrange(8)
    data.tofile(path)


def flipped_copy(folder, copy, name, dice):
    shutil.rmtree(copy, ignore_errors=True)
    shutil.copytree(folder, copy)
    flip(copy / name, dice)


@contextmanager
def right_or_named(endings):
    try:
        yield
        endings["right"] += 1
    except FedvolError as error:
        assert "damaged" in str(error)
        endings["named"] += 1


def removed_and_published(world):
    """The payouts, once the study under review has gone on without "d"."""
    world.operator.patience = 0
    world.operator.remove("test", "d")
    world.working(True)
    wait_until(lambda: (status := world.operator.status("test")).can_publish or status.blocked)
    if not (status := world.operator.status("test")).can_publish:
        raise FedvolError(str(status))
    world.operator.publish("test", status.result_id)
    result = world.operator.result("test")
    return result._evidence.coordinator_key, [(p.name, p.payout) for p in result.providers]


@pytest.fixture(scope="module")
def reviewed(tmp_path_factory):
    """The state folder of a study under review, a backup of it, and the right payouts."""
    folder = tmp_path_factory.mktemp("reviewed")
    with closing(World(folder)) as world:
        terms = {"trust_coordinator": True, "budget": "10000", "review": True}
        world.study(overlapping(90, 70, 60, 50), **terms).reach(Phase.REVIEW)
        back_up(world.state, folder / "backup")
    shutil.copytree(folder / "coordinator", folder / "store")
    with closing(World(folder)) as world:
        return folder, removed_and_published(world)


@pytest.mark.parametrize("source", ["store", "backup"])
def test_a_flipped_bit_pays_nobody_wrongly_and_enters_no_backup(reviewed, tmp_path, source):
    (folder, right), dice, endings = reviewed, random.Random(source), Counter()
    for number in range(ROUNDS):
        name = STORE if number % 10 else "identity.json"
        flipped_copy(folder / source, tmp_path / "coordinator", name, dice)
        backups, before = Counter(), endings["named"]
        with right_or_named(backups):
            back_up(tmp_path / "coordinator", tmp_path / f"backup-{number}")
        with right_or_named(endings), closing(World(tmp_path)) as world:
            assert removed_and_published(world) == right
        assert backups["named"] or endings["named"] == before, "a damaged store was backed up"
    assert endings["named"]


@pytest.mark.parametrize(
    "change",
    [
        "UPDATE terms SET json = replace(json, '10000', '11000')",
        "UPDATE studies SET epoch = 3",
        "UPDATE providers SET name = 'e' WHERE name = 'a'",
    ],
)
def test_a_changed_row_keeps_the_coordinator_from_starting(reviewed, tmp_path, change):
    shutil.copytree(reviewed[0] / "store", tmp_path, dirs_exist_ok=True)
    with closing(sqlite3.connect(tmp_path / STORE)) as db, db:
        assert db.execute(change).rowcount == 1
    with pytest.raises(FedvolError, match=r"store\.sqlite .* damaged .* restore a backup"):
        Home(tmp_path)


def test_a_damaged_gram_matrix_holds_up_only_its_study_which_can_be_deleted(world, right):
    world.study(name="spoilt", trust_coordinator=True).reach(Phase.VALUING)
    with closing(sqlite3.connect(world.state / STORE)) as db, db:
        blocks = "SELECT id FROM documents WHERE kind = 'blocks' AND position = 0"
        db.execute(f"UPDATE chunks SET data = zeroblob(length(data)) WHERE document = ({blocks})")
    world.restart()
    world.working(True)
    wait_until(lambda: world.operator.status("spoilt").blocked)
    assert '"blocks" of the study "spoilt"' in str(world.operator.status("spoilt"))
    world.operator.cancel("spoilt")
    world.operator.delete("spoilt")
    world.working(False)
    assert world.study(trust_coordinator=True).finish() == right
    assert back_up(world.state, world.folder / "backup") == 1


def test_a_damaged_date_to_erase_is_logged_and_holds_up_no_other_study(world, right, caplog):
    world.study(name="spoilt", trust_coordinator=True).finish()
    with closing(sqlite3.connect(world.state / STORE)) as db, db:
        date = "SELECT id FROM documents WHERE kind = 'erase at'"
        db.execute(f"UPDATE chunks SET data = zeroblob(length(data)) WHERE document = ({date})")
    assert world.study(trust_coordinator=True).finish() == right
    assert caplog.text.count('"erase at" of the study "spoilt"') == 1


def test_a_client_with_a_flipped_bit_sends_nothing_new_and_draws_no_noise(world, monkeypatch):
    study = world.study(overlapping(90, 70), epsilon=8, **bounded(5))
    study.roots["a"] = world.folder / "sound"
    study.run("b")
    back_up(world.state, world.folder / "early")
    with (state := study.state("a")).locked():
        Bill(state, study.invitations["a"], read_policy(None), {"a.csv": "a"}).charge()
    sent = set()

    def recording(rpc, request, send):
        if rpc in ("Enrol", "Submit"):
            sent.add(request.SerializeToString())
        return send(request)

    def readings():
        state = study.state("a")
        if (past := read_participation(state.folder)).damage:
            raise FedvolError(f"{past.damage} is damaged")
        messages = {past.message(entry) for entry in past.entries}
        if None in messages:
            raise FedvolError("A message is damaged")
        return saved_result(state).shares, read_spending(state.root), messages

    world.around = recording
    study.finish()
    first, right, sound = set(sent), readings(), study.roots["a"]
    monkeypatch.setattr(outbox, "with_noise", lambda *_: pytest.fail("noise was drawn again"))
    names = [path.relative_to(sound) for path in sound.rglob("*") if path.is_file()]
    names = sorted(name for name in names if (sound / name).stat().st_size)
    study.roots["a"], dice, endings = world.folder / "spoilt", random.Random(0), Counter()
    for number in range(max(ROUNDS, len(names))):
        flipped_copy(sound, study.roots["a"], names[number % len(names)], dice)
        # A coordinator that has gone back to a backup asks for everything again.
        world.restart(shutil.copytree(world.folder / "early", world.folder / f"early-{number}"))
        with right_or_named(endings):
            study.run("a")
        with right_or_named(endings):
            assert readings() == right
        assert sent == first
    assert endings["named"] > ROUNDS / 4


def test_a_client_that_has_lost_its_record_draws_no_noise(world):
    study = world.study(epsilon=8, **bounded(5))
    study.run("a")
    (study.state("a").folder / "state.json").unlink()
    with pytest.raises(FedvolError, match=r"state\.json is damaged or missing"):
        study.run("a")


def test_a_damaged_log_of_digests_is_named_and_can_be_deleted(world):
    state = world.study().state("a")
    with state.locked():
        state.write("twice.bin", b"old")
        state.write("twice.bin", b"new")
    log = state.folder / "digests.jsonl"
    log.write_bytes(log.read_bytes()[:-5] + b"?\n")
    with pytest.raises(FedvolError, match=r"digests\.jsonl that is damaged: delete that"):
        state.read("twice.bin")
    log.unlink()
    assert state.read("twice.bin") == b"new"


@pytest.mark.parametrize("has_digests", [True, False], ids=["today", "from 0.2.0"])
def test_a_result_that_is_cut_short_is_named_and_can_be_fetched_again(world, has_digests):
    study = world.study(trust_coordinator=True)
    share, state = study.finish()["a"], study.state("a")
    (state.folder / "evidence.bin").write_bytes(state.read("evidence.bin")[:-100])
    if not has_digests:
        (state.folder / "digests.jsonl").unlink()
    with pytest.raises(FedvolError, match=r"evidence\.bin is damaged.*--again"):
        saved_result(state)
    study.run("a")
    assert saved_result(state).shares["a"] == share


def test_a_snapshot_with_a_flipped_bit_is_not_read(tmp_path):
    rows, dice, endings = np.arange(60.0).reshape(20, 3), random.Random(0), Counter()
    sound, report = Snapshot(tmp_path / "sound"), ReadReport(rows_read=20)
    [*sound.batches(iter([rows]), 3, report)]
    sound.keep()
    for name in ("rows.f8", "about.json") * 20:
        flipped_copy(sound.folder, tmp_path / "spoilt", name, dice)
        with right_or_named(endings):
            (found,) = Snapshot(tmp_path / "spoilt").batches(iter([]), 3, ReadReport())
            assert np.array_equal(found, rows)
    assert endings["named"] > 30
