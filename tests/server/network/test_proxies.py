import base64

import pytest

from fedvol_client.session.invitation import read_invitation
from fedvol_client.transport.link import GrpcLink, Route, Unreachable
from fedvol_client.transport.proxies import proxy_for
from fedvol_core.errors import FedvolError, InputError
from fedvol_server.transport.server import Server
from tests.server.network.parts import (
    CHECK,
    NAME,
    PASSWORD,
    TABLES,
    Relay,
    complete,
    free_port,
    invite,
    tinyproxy,
)
from tests.support import fedvol, gaussian_tables, write_csv

FAR = f"{NAME}:7433"


@pytest.fixture
def far(state, keep):
    """A coordinator whose invitations carry a name that only the relay knows."""
    port = free_port()
    return keep(Server(state, f"127.0.0.1:{port}", f"{NAME}:{port}", durable=False))


def test_a_study_completes_through_a_real_proxy_with_a_password(
    far, state, tmp_path, keep, monkeypatch
):
    relay = keep(Relay())
    proxy = keep(tinyproxy(tmp_path, relay))
    monkeypatch.setenv("HTTPS_PROXY", f"http://site:{PASSWORD}@{proxy}/")
    complete(state, invite(state))
    assert len(relay.heads) >= len(TABLES)
    assert all(head.startswith(f"CONNECT {far.address} ") for head in relay.heads)


def test_a_wrong_proxy_password_is_tried_once_and_never_shown(
    far, state, tmp_path, keep, monkeypatch
):
    proxy = keep(tinyproxy(tmp_path, keep(Relay())))
    table = write_csv(tmp_path / "a.csv", TABLES["a"])
    monkeypatch.setenv("GRPC_VERBOSITY", "DEBUG")
    url = f"http://site:wr0ng-pw@{proxy}"
    done = fedvol(
        "join", invite(state)["a"], table, "--yes", "--trust-coordinator", "--proxy", url, status=1
    )
    assert "wants a user name and password that it knows" in done.stderr
    assert (tmp_path / "proxy.log").read_text().count("CONNECT " + NAME) == 1
    for secret in ("wr0ng-pw", base64.b64encode(b"site:wr0ng-pw").decode()):
        assert secret not in done.stdout + done.stderr


@pytest.mark.parametrize("written", ["p@ss:w/o#r?d é", "p%40ss%3Aw%2Fo%23r%3Fd%20%C3%A9"])
def test_a_password_may_hold_any_character(far, state, keep, written):
    relay = keep(Relay())
    endpoint = read_invitation(invite(state)["a"]).coordinator
    keep(GrpcLink(endpoint, Route(f"http://CORP\\me:{written}@{relay.address}"))).exchange(
        CHECK, b""
    )
    assert base64.b64encode("CORP\\me:p@ss:w/o#r?d é".encode()).decode() in relay.heads[0]


def test_a_large_upload_gets_through_a_proxy_that_keeps_cutting_connections(far, state, keep):
    relay = keep(Relay())
    relay.cut_after = 900_000
    tables = gaussian_tables(220_000, 500, columns=5)  # over gRPC's cap of 4 MiB on a message
    complete(state, invite(state, tables), tables, proxy=relay.address)
    assert len(relay.heads) >= 2 + (4 << 20) // relay.cut_after


def test_a_proxy_that_cannot_reach_the_coordinator_is_worth_another_try(far, state, keep):
    relay = keep(Relay(b"HTTP/1.1 503 Service Unavailable\r\n\r\n"))
    link = keep(GrpcLink(read_invitation(invite(state)["a"]).coordinator, Route(relay.address)))
    with pytest.raises(Unreachable, match=f"through the proxy {relay.address}: .* status 503"):
        link.exchange(CHECK, b"")
    relay.answer = None
    assert link.exchange(CHECK, b"")[0]


def test_loopback_never_goes_through_a_proxy(state, keep, monkeypatch):
    relay = keep(Relay())
    for name in ("https_proxy", "HTTPS_PROXY", "grpc_proxy", "http_proxy"):
        monkeypatch.setenv(name, f"http://{relay.address}")
    keep(Server(state, "127.0.0.1:0", durable=False))
    complete(state, invite(state), proxy=relay.address)
    assert not relay.heads


@pytest.mark.parametrize("host", ["localhost", "LOCALHOST.", "127.8.0.1", "[::1]"])
def test_every_spelling_of_loopback_is_known(host):
    assert proxy_for(f"{host}:7433", "http://proxy.test:3128") is None


@pytest.mark.parametrize("case", [str.lower, str.upper])
@pytest.mark.parametrize("name", ["grpc_proxy", "https_proxy", "http_proxy", "all_proxy"])
def test_the_usual_variables_count_in_either_case(monkeypatch, name, case):
    monkeypatch.setenv(case(name), "proxy.test:3128")
    assert proxy_for(FAR, None).address == "proxy.test:3128"
    assert proxy_for(FAR, "http://other.test").address == "other.test:80"
    assert proxy_for(FAR, "none") is None
    monkeypatch.setenv(case("no_proxy"), NAME)
    assert proxy_for(FAR, None) is None


@pytest.mark.parametrize(
    ("exemptions", "address", "exempt"),
    [
        ("*", FAR, True),
        ("a.test, .fedvol.test", FAR, True),
        ("*.FEDVOL.test", FAR, True),
        ("fedvol.test:7433", FAR, True),
        ("fedvol.test:443", FAR, False),
        ("vol.test", FAR, False),
        ("192.0.2.0/24", "192.0.2.7:443", True),
        ("192.0.2.0/24,a.test", "198.51.100.7:443", False),
        ("[2001:db8::1]", "[2001:db8::1]:443", True),
    ],
)
def test_no_proxy_takes_names_suffixes_and_networks(monkeypatch, exemptions, address, exempt):
    monkeypatch.setenv("https_proxy", "http://proxy.test:3128")
    monkeypatch.setenv("no_proxy", exemptions)
    assert (proxy_for(address, None) is None) == exempt


@pytest.mark.parametrize(
    "url",
    [
        "socks5://me:{}@proxy.test:1080",
        "https://me:{}@proxy.test",
        "http://me:{}",
        "http://me:{}@",
        "http://me:{}@proxy.test:99999",
        "me:{}://x@proxy.test",
    ],
)
def test_a_malformed_proxy_is_refused_without_being_quoted(url):
    with pytest.raises(InputError, match="--proxy") as caught:
        proxy_for(FAR, url.format(PASSWORD))
    assert PASSWORD not in str(caught.value)


def test_a_password_stays_out_of_reprs():
    url = f"http://site:{PASSWORD}@proxy.test:3128"
    shown = repr(Route(url)) + repr(proxy_for(FAR, url))
    assert PASSWORD not in shown
    assert "Basic" not in shown


def test_a_proxy_that_wants_a_password_says_how_to_give_one(far, state, keep):
    relay = keep(Relay(b"HTTP/1.1 407 Proxy Authentication Required\r\n\r\n"))
    link = keep(GrpcLink(read_invitation(invite(state)["a"]).coordinator, Route(relay.address)))
    with pytest.raises(FedvolError, match=r"wants a user name.*USER:PASSWORD") as caught:
        link.exchange(CHECK, b"")
    assert not isinstance(caught.value, Unreachable)
