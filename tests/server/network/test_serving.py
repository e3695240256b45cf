import errno
import json
import logging
import signal
import socket
import ssl
import subprocess
import threading
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from http.client import HTTPConnection
from unittest.mock import Mock

import grpc
import pytest
from grpc_health.v1.health_pb2 import HealthCheckRequest, HealthCheckResponse
from prometheus_client.parser import text_string_to_metric_families

import fedvol
from fedvol.api.operator import Operator
from fedvol_client.session.invitation import read_invitation
from fedvol_client.transport import link as link_module
from fedvol_client.transport.link import GrpcLink, Unreachable
from fedvol_core.errors import FedvolError, InputError
from fedvol_core.protocol.endpoint import PROTOCOL, SERVER_NAME, split_address
from fedvol_core.protocol.refusal import Code, Refusal
from fedvol_protos import operator_pb2
from fedvol_server.monitoring.logs import JsonFormatter, TextFormatter
from fedvol_server.monitoring.metrics import Metrics
from fedvol_server.transport import services
from fedvol_server.transport.addresses import reach_warning
from fedvol_server.transport.server import Server
from tests.server.network.parts import (
    CHECK,
    TABLES,
    accepts,
    access,
    complete,
    invite,
    program,
    serving,
    until,
)
from tests.support import gaussian_tables

POLL = "/fedvol.v1.ProviderService/Poll"
LIST = "/fedvol.v1.OperatorService/ListStudies"


@pytest.fixture
def server(state, keep):
    return keep(Server(state, "127.0.0.1:0", durable=False))


@pytest.fixture
def link(server, state, keep):
    return keep(GrpcLink(access(state)[1]))


def channel_to(state):
    endpoint = access(state)[1]
    credentials = grpc.ssl_channel_credentials(endpoint.authority.encode())
    settings = [("grpc.ssl_target_name_override", SERVER_NAME)]
    return grpc.secure_channel(endpoint.address, credentials, settings)


def refusal(link, *call):
    with pytest.raises(Refusal) as caught:
        link.exchange(*call)
    return caught.value


def test_grpcurl_reads_the_health_and_a_studys_status(server, state):
    credential, _ = access(state)
    invite(state)
    command = [program("grpcurl"), "-cacert", state / "ca.pem", "-authority", SERVER_NAME]

    def grpcurl(*arguments, secret=credential):
        header = ["-H", f"authorization: Bearer {secret}"]
        return subprocess.run([*command, *header, *arguments], capture_output=True, text=True)

    health = grpcurl(server.address, "grpc.health.v1.Health/Check")
    assert json.loads(health.stdout) == {"status": "SERVING"}
    status = grpcurl("-d", '{"name": "test"}', server.address, "fedvol.v1.OperatorService/GetStudy")
    study = json.loads(status.stdout)["study"]
    assert study["phase"] == "PHASE_ENROL"
    assert [provider["name"] for provider in study["providers"]] == [*TABLES]
    assert "fedvol.v1.ProviderService" in grpcurl(server.address, "list").stdout
    stranger = grpcurl(server.address, "list", secret="guess")
    assert "Unauthenticated" in stranger.stderr
    assert not stranger.stdout


def test_health_needs_no_secret_and_knows_the_services(link):
    request = HealthCheckRequest(service="fedvol.v1.ProviderService").SerializeToString()
    answer = HealthCheckResponse.FromString(link.exchange(CHECK, request)[0])
    assert answer.status == HealthCheckResponse.SERVING
    other = HealthCheckRequest(service="other").SerializeToString()
    for method in ("Check", "Watch"):
        assert refusal(link, CHECK.replace("Check", method), other).code is Code.NOT_FOUND


def test_a_full_disk_or_a_failing_store_shows_in_the_health(server, link, keep, monkeypatch):
    def health():
        server.tend()
        page = HTTPConnection(place)
        page.request("GET", "/healthz")
        answer = HealthCheckResponse.FromString(link.exchange(CHECK, b"")[0])
        with page.getresponse() as response:
            return answer.status, response.status

    place = keep(Metrics().publish("127.0.0.1:0", server))
    with monkeypatch.context() as patch:
        patch.setattr("fedvol_server.transport.server.MIN_FREE_BYTES", 1 << 62)
        assert health() == (HealthCheckResponse.NOT_SERVING, 503)
    assert health() == (HealthCheckResponse.SERVING, 200)
    server.coordinator.store.close()
    assert health() == (HealthCheckResponse.NOT_SERVING, 503)


def test_failed_log_ins_neither_flood_the_log_nor_lock_anyone_out(link, state, caplog):
    services._log_failure.cache_clear()
    codes = {refusal(link, POLL, b"", f"guess{n}").code for n in range(30)}
    assert codes == {Code.UNAUTHENTICATED}
    assert 1 <= caplog.messages.count("failed log-in from 127.0.0.1") <= 2  # a minute may turn
    complete(state, invite(state))


def test_a_stranger_is_refused_before_its_request_arrives(server, state, keep):
    sent = threading.Event()

    def slowly():
        sent.wait()
        yield b""

    call = keep(channel_to(state)).stream_unary(POLL)
    future = call.future(slowly(), 60, (("authorization", "Bearer guess"),))
    code = future.code()
    sent.set()
    assert code is grpc.StatusCode.UNAUTHENTICATED


@pytest.mark.parametrize(
    ("protocol", "advice"),
    [(PROTOCOL - 1, "Upgrade fedvol on this machine"), (PROTOCOL + 1, "operator to upgrade")],
)
def test_another_protocol_is_refused_with_the_side_to_upgrade(
    server, state, monkeypatch, protocol, advice
):
    invitations = invite(state)
    with monkeypatch.context() as patch:
        patch.setattr(link_module, "PROTOCOL", protocol)
        with pytest.raises(FedvolError, match=advice):
            fedvol.join(invitations["a"], TABLES["a"], trust_coordinator=True)
    complete(state, invitations)


def test_an_oversized_call_is_refused_and_not_retried(link, state):
    assert refusal(link, LIST, bytes(5 << 20), access(state)[0]).code is Code.RESOURCE_EXHAUSTED


def test_frequent_pings_do_not_get_a_connection_dropped(server, state, keep):
    """In plain HTTP/2 frames, because a gRPC client spaces its pings out whatever it is told."""
    settings, ping, goaway = 4, 6, 7

    def frame(kind, payload=b""):
        return len(payload).to_bytes(3) + bytes([kind]) + bytes(5) + payload

    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.load_verify_locations(state / "ca.pem")
    context.set_alpn_protocols(["h2"])
    plain = socket.create_connection(split_address(server.address), 60)
    connection = keep(context.wrap_socket(plain, server_hostname=SERVER_NAME))
    answers = keep(connection.makefile("rb"))
    connection.sendall(b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + frame(settings))
    for number in range(1, 20):
        mine, payload = b"number%02d" % number, None
        connection.sendall(frame(ping, mine))
        while payload != mine:
            head = answers.read(9)
            assert head and head[3] != goaway
            payload = answers.read(int.from_bytes(head[:3]))


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
def test_a_second_server_on_the_port_is_refused(server, state, tmp_path, host):
    with pytest.raises(FedvolError, match="the port is in use"):
        Server(tmp_path / "second", server.listening.replace("127.0.0.1", host))
    assert not (tmp_path / "second" / "operator.json").exists()
    assert invite(state)


@pytest.mark.parametrize(
    ("number", "words"), [(errno.EADDRNOTAVAIL, "not an address of"), (errno.EACCES, "above 1023")]
)
def test_a_server_that_cannot_listen_says_why(state, monkeypatch, number, words):
    monkeypatch.setattr(socket, "create_server", Mock(side_effect=OSError(number, "")))
    with pytest.raises(FedvolError, match=words):
        Server(state, "127.0.0.1:0")


def test_sigterm_finishes_calls_in_progress_and_turns_new_ones_away(state, keep):
    process, events = keep(serving(state))
    credential, endpoint = access(state)
    invite(state)
    channel, go_on = keep(channel_to(state)), threading.Event()

    def slowly():
        go_on.wait()
        yield b""

    call = channel.stream_unary(LIST).future(
        slowly(), 60, (("authorization", f"Bearer {credential}"),)
    )
    # Later on the same connection, so its first answer shows that the server has the call above.
    watch = channel.unary_stream("/grpc.health.v1.Health/Watch")(b"", 60)
    next(watch)
    process.send_signal(signal.SIGTERM)
    try:
        last = [HealthCheckResponse.FromString(answer).status for answer in watch]
        assert last == [HealthCheckResponse.NOT_SERVING]
        until(lambda: not accepts(int(endpoint.address.rpartition(":")[2])))
        with GrpcLink(endpoint) as late, pytest.raises(Unreachable):
            late.exchange(CHECK, b"")
    finally:
        go_on.set()
    assert operator_pb2.ListStudiesResponse.FromString(call.result()).studies[0].name == "test"
    assert process.wait(30) == 0
    assert events()[-1]["message"] == "stopped"


def test_waiting_providers_come_back_after_a_restart(state):
    with ThreadPoolExecutor(1) as threads:
        calls = []
        with Server(state, "127.0.0.1:0", observe=calls.append) as first:
            invitations = invite(state)
            waiting = threads.submit(
                fedvol.join, invitations.pop("a"), TABLES["a"], trust_coordinator=True
            )
            until(lambda: any(call.method == "Poll" for call in calls))
        with Server(state, first.listening):
            complete(state, invitations)
            assert waiting.result(60).shares["a"] > 0


def test_logs_and_metrics_tell_of_a_study_and_keep_its_secrets(state, keep):
    _, events = keep(serving(state, "--metrics", "127.0.0.1:0", "--log-level", "debug"))
    invitations = invite(state)
    complete(state, invitations)
    place = next(event["metrics"] for event in events() if "metrics" in event)
    with urllib.request.urlopen(f"http://{place}/metrics") as page:
        families = text_string_to_metric_families(page.read().decode())
    samples = {(s.name, *s.labels.values()): s.value for f in families for s in f.samples}
    assert samples["fedvol_studies", "done"] == 1
    assert samples["fedvol_calls_total", "OK", "Enrol"] == len(TABLES)
    assert samples["fedvol_message_bytes_total", "received"] > 16 * 250
    assert samples["fedvol_state_free_bytes",] > 0

    invitation, log = read_invitation(invitations["b"]), events()
    assert any((e.get("study"), e.get("provider")) == (invitation.study_id, 1) for e in log)
    assert any(e.get("method") == "Submit" and e["peer"] == "127.0.0.1" for e in log)
    assert any(e["level"] == "warning" and "cannot reach" in e["message"] for e in log)
    for secret in (invitation.token, access(state)[0]):
        assert secret not in json.dumps(log)


@pytest.mark.parametrize("formatter", [TextFormatter(), JsonFormatter()])
def test_an_event_is_one_line_whatever_it_quotes(formatter):
    record = logging.makeLogRecord({"msg": "named %s", "args": ("a\nERROR \x1b[2J",)})
    record.levelname = "INFO"
    assert formatter.format(record).isprintable()


@pytest.mark.parametrize(
    ("listening", "address", "behind_proxy", "words"),
    [
        ("127.0.0.1:1", "127.0.0.1:1", False, "--listen 0.0.0.0:1 --address"),
        ("0.0.0.0:1", "127.0.0.1:1", False, "restart with --address"),
        ("127.0.0.1:1", "fedvol.example.org:1", False, "only this machine"),
        ("0.0.0.0:1", "192.168.1.5:1", False, "outside this network"),
        ("0.0.0.0:1", "laptop:1", False, "outside this network"),
        ("127.0.0.1:1", "fedvol.example.org:443", True, None),
        ("0.0.0.0:1", "fedvol.example.org:1", False, None),
    ],
)
def test_serve_says_when_providers_could_not_reach_it(listening, address, behind_proxy, words):
    warning = reach_warning(listening, address, behind_proxy)
    assert words in warning if words else warning is None


@pytest.mark.parametrize("address", ["0.0.0.0:7433", "host:0", "https://host:443", "host"])
def test_an_address_that_nobody_could_dial_is_refused(state, address):
    with pytest.raises(InputError):
        Server(state, "127.0.0.1:0", address)
    assert not state.exists()


def test_serve_values_on_the_operators_dask_cluster(state, keep):
    distributed = pytest.importorskip("distributed")
    web = "127.0.0.1:0"
    cluster = distributed.LocalCluster(
        n_workers=1,
        processes=False,
        protocol="tcp",
        host="127.0.0.1",
        dashboard_address=web,
        worker_dashboard_address=web,
    )
    keep(serving(state, "--dask", keep(cluster).scheduler_address))
    tables = gaussian_tables(*[30] * 17)  # a smaller study is not worth sending anywhere
    with Operator(state) as operator:
        invitations = invite(state, tables)
        with ThreadPoolExecutor(len(tables)) as threads:
            join = partial(fedvol.join, trust_coordinator=True)
            list(threads.map(join, invitations.values(), tables.values()))
        assert sum(operator.result("test").shares.values()) == pytest.approx(1)
    assert cluster.scheduler.n_tasks > 0
