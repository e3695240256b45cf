"""Wrong clocks, low limits, slow lines and private name servers."""

import os
import socket
import sys
import threading
import time
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from msgspec import structs

from fedvol_client.transport.link import GrpcLink
from fedvol_core.limits import CHUNK_BYTES, MAX_PROVIDERS
from fedvol_core.protocol.endpoint import split_address
from fedvol_core.protocol.phases import Phase
from fedvol_protos.documents_pb2 import Chunk
from fedvol_server.storage import certificates
from fedvol_server.storage.home import Home
from fedvol_server.transport.server import Server
from tests.faults.world import World, overlapping
from tests.server.network.parts import CHECK, NAME, access, complete, invite, running, until
from tests.support import FEDVOL

linux = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")


class ThreeDaysFast(datetime):
    @classmethod
    def now(cls, tz=None):
        return datetime.now(tz) + timedelta(days=3)


def test_a_first_start_with_a_fast_clock_locks_nobody_out_once_it_is_set(state, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(certificates, "datetime", ThreeDaysFast)
        server = Server(state, "127.0.0.1:0", durable=False)
    with server:
        complete(state, invite(state))


def test_a_ca_that_an_earlier_release_dated_by_a_fast_clock_is_mended(state, monkeypatch, caplog):
    start = datetime.now(UTC) + timedelta(days=2)
    with monkeypatch.context() as patch:
        dates = start.replace(microsecond=0), datetime(2126, 1, 1, tzinfo=UTC)
        patch.setattr(certificates, "AUTHORITY_DATES", dates)
        Home(state, durable=False).close()
    with Server(state, "127.0.0.1:0", durable=False):
        complete(state, invite(state))
    assert "fedvol study invite" in caplog.text


def serve_under(limits, state, keep):
    log = state.parent / "serve.log"
    command = ["bash", "-c", f'{limits}; exec "$@"', "-", *FEDVOL, "serve", "--state", state]
    process = keep(running([*command, "--listen", "127.0.0.1:0"], log))
    until(lambda: "listening on" in log.read_text())
    return process, log


@linux
def test_serve_raises_a_low_limit_on_open_files(state, keep):
    resource = pytest.importorskip("resource")
    hard = min(8192, resource.getrlimit(resource.RLIMIT_NOFILE)[1])
    process, log = serve_under(f"ulimit -Sn 256; ulimit -Hn {hard}", state, keep)
    assert resource.prlimit(process.pid, resource.RLIMIT_NOFILE) == (hard, hard)
    assert ("ulimit" in log.read_text()) == (hard < MAX_PROVIDERS)


@linux
def test_serve_says_when_the_limit_is_too_low_and_when_it_is_reached(state, keep):
    _, log = serve_under("ulimit -n 64", state, keep)
    assert "may open 64 files" in log.read_text()
    place = split_address(access(state)[1].address)
    connections = [keep(socket.create_connection(place)) for _ in range(70)]
    until(lambda: "new connections wait" in log.read_text())
    for connection in connections:
        connection.close()
    until(lambda: "healthy again" in log.read_text())


def open_files():
    found = set()
    for descriptor in Path("/proc/self/fd").iterdir():
        with suppress(OSError):
            found.add(descriptor.readlink())
    return found


@linux
@pytest.mark.parametrize("in_utf8", [True, False])
def test_deleting_a_study_copies_no_other_out_of_the_state_folder(tmp_path, in_utf8):
    world = World(tmp_path / ("café's" if in_utf8 else os.fsdecode(b"caf\xe9")))
    world.study(overlapping(2000, 70), name="other").reach(Phase.PLANNING)
    world.study()
    world.operator.cancel("test")
    before, seen = open_files(), set()
    world.store._db.execute("PRAGMA cache_size = 2")  # as a large store, it overflows the cache
    world.store._db.set_progress_handler(lambda: seen.update(open_files()), 20)
    world.operator.delete("test")
    world.close()
    temporary = {path.parent for path in seen - before if path.name.startswith("etilqs")}
    assert temporary == ({world.state} if in_utf8 else set())


def test_names_are_looked_up_as_the_system_does(state, keep, monkeypatch):
    server = keep(Server(state, "127.0.0.1:0", durable=False))
    look_up, port = socket.getaddrinfo, split_address(server.listening)[1]

    def as_on_a_vpn(host, *arguments, **options):
        assert host == NAME
        nobody = socket.AF_INET6, socket.SOCK_STREAM, 0, "", ("::1", port, 0, 0)
        return [nobody, *look_up("127.0.0.1", *arguments, **options)]

    monkeypatch.setattr(socket, "getaddrinfo", as_on_a_vpn)
    link = keep(GrpcLink(structs.replace(access(state)[1], address=f"{NAME}:{port}")))
    assert link.exchange(CHECK, b"")[0]


@linux
def test_serve_listens_wherever_the_system_says_its_name_leads(state, keep, monkeypatch):
    look_up, hosts = socket.getaddrinfo, ["127.0.0.2", "127.0.0.3"]

    def as_on_a_vpn(host, *arguments, **options):
        return [found for one in hosts for found in look_up(one, *arguments, **options)]

    with monkeypatch.context() as patch:
        patch.setattr(socket, "getaddrinfo", as_on_a_vpn)
        patch.setattr(certificates, "datetime", ThreeDaysFast)  # so each needs a new certificate
        port = split_address(keep(Server(state, "localhost:0", durable=False)).listening)[1]
    for host in hosts:
        link = keep(GrpcLink(structs.replace(access(state)[1], address=f"{host}:{port}")))
        assert link.exchange(CHECK, b"")[0]


def slow_relay(listener, target, bytes_a_second):
    """Take all that one client sends at once, and pass it on slowly."""

    def carry(source, sink, pause):
        with suppress(OSError):
            while data := source.recv(1000):
                sink.sendall(data)
                time.sleep(pause * len(data))

    listener.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 22)
    with listener.accept()[0] as near, socket.create_connection(target) as far:
        threading.Thread(target=carry, args=(far, near, 0), daemon=True).start()
        carry(near, far, 1 / bytes_a_second)


def test_a_chunk_gets_through_a_buffering_relay_at_7_kb_a_second(state, keep):
    """It waits for 75 s, since gRPC's own limit on a ping is a minute."""
    server = keep(Server(state, "127.0.0.1:0", durable=False))
    listener = keep(socket.create_server(("127.0.0.1", 0)))
    arguments = listener, split_address(server.listening), 7000
    threading.Thread(target=slow_relay, args=arguments, daemon=True).start()
    address = f"127.0.0.1:{listener.getsockname()[1]}"
    link = keep(GrpcLink(structs.replace(access(state)[1], address=address)))
    assert link.exchange(CHECK, Chunk(data=bytes(CHUNK_BYTES)).SerializeToString())[0]
