import dataclasses
import json
import re
import socket
import time
from types import SimpleNamespace

import pytest
from msgspec import structs

from fedvol_client.session.invitation import read_invitation
from fedvol_client.transport import diagnosis, link
from fedvol_client.transport.diagnosis import diagnose
from fedvol_client.transport.link import Route
from fedvol_core.protocol.endpoint import PROTOCOL, SERVER_NAME
from fedvol_server.transport.server import Server
from fedvol_server.transport.tls import PublicTls
from tests.server.network.parts import (
    NAME,
    PASSWORD,
    Relay,
    complete,
    free_port,
    invite,
    nginx,
    tinyproxy,
)
from tests.support import fedvol

UNTRUSTED = "tls: .*its certificate is not accepted.*--ca FILE"


@pytest.fixture
def server(state, keep):
    return keep(Server(state, "127.0.0.1:0", durable=False))


@pytest.fixture
def invitation(server, state):
    return read_invitation(invite(state)["a"])


def moved(invitation, address, **changes):
    endpoint = structs.replace(invitation.coordinator, address=address, **changes)
    return dataclasses.replace(invitation, coordinator=endpoint)


def fault(invitation, **route):
    """The fault as "check: detail", or "" if there is none."""
    last = list(diagnose(invitation.coordinator, invitation.expires, Route(**route)))[-1]
    return f"{last.check}: {last.detail}" if last.status == "fault" else ""


def test_doctor_finds_nothing_wrong_and_leaves_the_invitation_unused(server, state):
    invitations = invite(state)
    report = json.loads(fedvol("doctor", invitations["a"], "--json").stdout)
    assert report["fault"] is None
    assert [check["status"] for check in report["checks"]] == ["ok"] * 9
    complete(state, invitations)


def test_a_coordinator_that_is_not_running_is_a_fault_of_the_connection(server, state):
    path = invite(state)["a"]
    server.close()
    last = fedvol("doctor", path, status=1).stdout.splitlines()[-1]
    assert last.split()[:2] == ["fault", "connection"]
    assert "accepts no connection (Connection refused)" in last
    assert "--address" in last


def test_an_unknown_name_is_a_fault_of_the_lookup(invitation, monkeypatch):
    def unknown(*arguments, **options):
        raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")

    monkeypatch.setattr(socket, "getaddrinfo", unknown)
    far = moved(invitation, f"{NAME}:7433")
    assert fault(far).startswith(f"name lookup: Cannot reach the coordinator at {NAME}:7433: ")
    assert "the proxy proxy.test:3128: the name cannot" in fault(far, proxy="proxy.test:3128")


def test_a_proxys_faults_are_told_apart(invitation, server, tmp_path, keep):
    far = moved(invitation, server.address.replace("127.0.0.1", NAME))
    closed = moved(invitation, f"{NAME}:{free_port()}")
    port = server.address.rpartition(":")[2]
    relay = keep(Relay())
    proxy = keep(tinyproxy(tmp_path, relay, f"ConnectPort {port}"))
    ntlm = keep(Relay(b"HTTP/1.1 407 No\r\nProxy-Authenticate: NTLM\r\n\r\n")).address
    good = f"site:{PASSWORD}@{proxy}"
    assert fault(far, proxy=good) == ""
    for words, found in {
        "wants a user name": fault(far, proxy=proxy),
        "password that it knows": fault(far, proxy=f"site:{PASSWORD}x@{proxy}"),
        "does not allow": fault(closed, proxy=good),
        "cannot look it up or reach": fault(closed, proxy=relay.address),
        "accepts no connection": fault(far, proxy=f"site:{PASSWORD}@127.0.0.1:{free_port()}"),
        "not an HTTP proxy": fault(far, proxy=keep(Relay(b"SSH-2.0\r\n")).address),
        "NTLM": fault(far, proxy=ntlm),
    }.items():
        assert found.startswith("proxy: ")
        assert words in found
        assert PASSWORD not in found


def test_tls_inspection_is_a_fault_of_tls_that_asks_for_the_ca(invitation, state, company, keep):
    port = free_port()
    keep(nginx(state, port, *company.issue(SERVER_NAME)))
    inspected = moved(invitation, f"127.0.0.1:{port}")
    assert re.match(UNTRUSTED, fault(inspected))
    assert fault(inspected, ca=company.file) == ""
    far = moved(invitation, f"{NAME}:{port}")
    assert re.match(UNTRUSTED, fault(far, proxy=keep(Relay()).address))


@pytest.mark.parametrize(
    ("name", "days", "old", "new", "expected"),
    [
        (SERVER_NAME, (2, 30), "", "", "clock: .*not valid by this machine's clock"),
        (SERVER_NAME, (-5, -2), "", "", "clock: .*not valid by this machine's clock"),
        ("other.test", (-1, 30), "", "", "tls: .*for another name"),
        (SERVER_NAME, (-1, 30), " ssl http2;", " ssl;", "tls: .*does not speak HTTP/2"),
        (SERVER_NAME, (-1, 30), " ssl http2;", ";", "tls: .*handshake failed"),
        (SERVER_NAME, (-1, 30), "Health/Check", "other", "coordinator: .*status 404"),
        (SERVER_NAME, (-1, 30), "size 4m", "size 100k", "upload: Small calls get through"),
    ],
)
def test_faults_of_a_front_are_told_apart(
    invitation, state, company, keep, name, days, old, new, expected
):
    port = free_port()
    keep(nginx(state, port, *company.issue(name, days), lambda text: text.replace(old, new)))
    assert re.match(expected, fault(moved(invitation, f"127.0.0.1:{port}"), ca=company.file))


def test_an_address_that_leads_nowhere_does_not_hide_anothers_fault(
    invitation, state, company, keep, monkeypatch
):
    port, look_up = free_port(), socket.getaddrinfo
    keep(nginx(state, port, *company.issue(SERVER_NAME)))

    def two(host, *arguments, **options):
        dead = look_up("127.0.0.1", free_port(), type=socket.SOCK_STREAM)
        return look_up("127.0.0.1", *arguments, **options) + dead

    monkeypatch.setattr(socket, "getaddrinfo", two)
    assert re.match(UNTRUSTED, fault(moved(invitation, f"{NAME}:{port}")))


def test_an_expired_public_certificate_is_the_operators_to_renew(state, company, keep):
    address = f"127.0.0.1:{free_port()}"
    public = PublicTls(*company.issue("127.0.0.1", (-5, -2)), company.file)
    keep(Server(state, address, address, durable=False, public=public))
    found = fault(read_invitation(invite(state)["a"]))
    assert re.match("tls: .*not valid by this machine's clock.*ask the operator", found)


@pytest.mark.parametrize(
    ("hours", "status", "words"),
    [(1, "warning", "60 minutes ahead"), (-48, "fault", "48 hours behind")],
)
def test_a_wrong_clock_is_measured(invitation, monkeypatch, hours, status, words):
    monkeypatch.setattr(diagnosis, "time", SimpleNamespace(time=lambda: time.time() + hours * 3600))
    (clock,) = (
        one
        for one in diagnose(invitation.coordinator, invitation.expires, Route())
        if one.check == "clock"
    )
    assert clock.status == status
    assert words in clock.detail


@pytest.mark.parametrize(
    ("protocol", "advice"), [(PROTOCOL - 1, "on this machine"), (PROTOCOL + 1, "Ask the operator")]
)
def test_another_protocol_is_a_fault_of_the_version(invitation, monkeypatch, protocol, advice):
    monkeypatch.setattr(link, "PROTOCOL", protocol)
    found = fault(invitation)
    assert found.startswith(f"version: This client speaks protocol {protocol}")
    assert advice in found


def test_an_expired_invitation_is_only_a_warning(invitation):
    last = list(diagnose(invitation.coordinator, 1e9, Route()))[-1]
    assert (last.check, last.status) == ("invitation", "warning")
