"""The commands and the kills, with each side in a process of its own."""

import json
import shutil
import signal
import subprocess
import sys
from contextlib import ExitStack

import pytest
from msgspec import structs

from fedvol.api.operator import Operator
from fedvol.commands.study.watch import WATCH_SECONDS
from fedvol_client.transport.link import GrpcLink
from fedvol_core.protocol.keys import digest
from fedvol_core.protocol.phases import Phase
from fedvol_server.transport.server import Server
from tests.faults import crowds
from tests.faults.soak import Soak
from tests.faults.soak_studies import check_draws
from tests.faults.world import World, wait_until
from tests.support import FEDVOL, fedvol

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs signals")


def test_studies_end_with_the_undisturbed_shares_whatever_is_killed_or_cut(tmp_path):
    counts = Soak(tmp_path, seed=1, deaths=0.02, cuts=0.02, spoils=0.4).run(studies=3, at_once=3)
    assert counts["studies"] == 3
    assert counts["studies, private"] and counts["reviews"] and counts["providers by files"]
    assert counts["state files spoilt"] + counts["carried files spoilt"]
    assert counts["coordinator kills"] and counts["client kills"] and counts["connections cut"]


def test_the_soak_sees_a_second_noise():
    once = f"drew gram-1\nsaved gram-1\nsent {digest(b'noisy').hex()}\n"
    assert check_draws("drew gram-1\n" + once, [b"noisy"]) == 1
    for more, fault in (("drew gram-1", "drawn again"), ("sent 00", "another message")):
        with pytest.raises(AssertionError, match=fault):
            check_draws(once + more, [b"noisy"])


def test_a_watch_follows_a_live_backup_a_stop_and_a_restore_to_the_end(tmp_path, right):
    world = World(tmp_path)
    study = world.study().reach(Phase.BLOCKS)
    world.close()
    state, backup, pipes = (
        world.state,
        tmp_path / "backup",
        dict.fromkeys(("stdout", "stderr"), subprocess.PIPE),
    )
    (state / "operator.json").unlink()

    def start(*arguments):
        process = subprocess.Popen([*FEDVOL, *arguments, f"--state={state}"], text=True, **pipes)
        stack.enter_context(process)
        stack.callback(process.kill)
        return process

    def run(name, address):
        endpoint = structs.replace(study.invitations[name].coordinator, address=address)
        with GrpcLink(endpoint) as link:
            return study.client(name, link=link).run(wait=False)

    with ExitStack() as stack:
        serve = start("serve", "--listen=127.0.0.1:0")
        wait_until((state / "operator.json").exists)
        watch = start("study", "status", "test", "--watch", "--json")
        first = json.loads(watch.stdout.readline())
        assert first["phase"] == "blocks" and all(p["last_seen"] for p in first["providers"])
        assert json.loads(fedvol("backup", backup, "--state", state, "--json").stdout)["studies"]
        run("a", json.loads((state / "operator.json").read_text())["local"]["address"])
        wait_until(lambda: "sent blocks" in watch.stdout.readline())
        serve.send_signal(signal.SIGTERM)
        assert serve.wait() == 0
        assert "Trying again" in watch.stderr.readline()

        state.rename(tmp_path / "old")
        shutil.copytree(backup, state)
        with pytest.raises(subprocess.TimeoutExpired):  # it finds no operator.json, and waits
            watch.wait(2 * WATCH_SECONDS)
        with Server(state, "127.0.0.1:0") as server, Operator(state) as operator:
            for name in "abc":
                run(name, server.address)
            assert json.loads(watch.stdout.readlines()[-1])["phase"] == "done"
            assert watch.wait() == 0
            assert operator.result("test").shares == right


def test_many_studies_run_at_once_and_leave_nothing_behind(tmp_path):
    with Server(tmp_path / "state", "127.0.0.1:0", durable=False) as server:
        assert crowds.many_at_once(server.state, tmp_path, 5, providers=3) < 1e-9
        coordinator = server.coordinator
        wait_until(lambda: not (coordinator.worker._jobs or coordinator._held))


def test_an_upload_may_be_larger_than_a_grpc_message(tmp_path):
    with Server(tmp_path / "state", "127.0.0.1:0", durable=False) as server:
        assert crowds.large_upload(server.state, tmp_path, 210_000) * 20 > 4 << 20
