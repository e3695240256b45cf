"""Real servers, proxies and certificates for the network tests. All of them stay on loopback."""

import json
import os
import selectors
import shutil
import socket
import socketserver
import subprocess
import threading
import time
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

import fedvol
from fedvol.api.operator import Operator, save_invitation
from fedvol_core.protocol.endpoint import ip_of, split_address
from fedvol_core.reference.pooled import pooled_shares
from fedvol_io.access import read_access
from tests.support import FEDVOL, gaussian_tables, terms_of

ROOT = Path(__file__).resolve().parents[3]
DEPLOY = ROOT / "deploy"
NAME = "coordinator.fedvol.test"  # known to `Relay` alone
PASSWORD = "s3cret-pw"
CHECK = "/grpc.health.v1.Health/Check"
TABLES = gaussian_tables(150, 90, 60)

_PEM = serialization.Encoding.PEM


def program(name):
    found = shutil.which(name, path=f"{ROOT / '.tools/bin'}{os.pathsep}{os.environ['PATH']}")
    if not found:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {name}: run .ci/tools")
    return found


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def until(condition, seconds=60):
    end = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < end, "waited in vain"
        time.sleep(0.02)
    return found


def accepts(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def access(state):
    """The operator's credential, and the endpoint on the coordinator's own machine."""
    found = read_access(state)
    return found.credential, found.local


def invite(state, tables=TABLES, **terms):
    """Create a study. Returns each provider's invitation file."""
    with Operator(state) as operator:
        invitations = operator.create(terms_of(tables, **terms))
    folder = state.parent / invitations[0].study_id
    folder.mkdir()
    return {one.provider: save_invitation(one, folder) for one in invitations}


def complete(state, invitations, tables=TABLES, **options):
    """Run a client for each invitation, and hold the result against the pooled computation."""
    with Operator(state) as operator, ThreadPoolExecutor(len(invitations)) as threads:
        clients = [
            threads.submit(fedvol.join, path, tables[name], trust_coordinator=True, **options)
            for name, path in invitations.items()
        ]
        done, waiting = wait(clients, 120, FIRST_EXCEPTION)
        if waiting:
            operator.cancel("test")  # or the others would wait for ever
        for client in done:
            client.result()
        shares = list(operator.result("test").shares.values())
    assert shares == pytest.approx(pooled_shares([*tables.values()], terms_of(tables)), abs=1e-4)


class Authority:
    def __init__(self, folder):
        folder.mkdir()
        self.folder, self.file = folder, folder / "ca.pem"
        self._key = ec.generate_private_key(ec.SECP256R1())
        self._name = x509.Name.from_rfc4514_string("CN=Example Company CA")
        own = self._sign(self._name, self._key, (-9, 99), x509.BasicConstraints(True, None))
        self.file.write_bytes(own)

    def issue(self, host, days=(-1, 30), key=None):
        """Write a certificate that is valid between `days` from now. Returns it and its key."""
        key = key or ec.generate_private_key(ec.SECP256R1())
        name = x509.IPAddress(ip_of(host)) if ip_of(host) else x509.DNSName(host)
        subject = x509.Name.from_rfc4514_string("CN=server")
        files = self.folder / "fullchain.pem", self.folder / "privkey.pem"
        files[0].write_bytes(self._sign(subject, key, days, x509.SubjectAlternativeName([name])))
        files[1].write_bytes(
            key.private_bytes(_PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
        )
        return files

    def _sign(self, subject, key, days, extension):
        start, end = (datetime.now(UTC) + timedelta(days=day) for day in days)
        builder = x509.CertificateBuilder(
            self._name, subject, key.public_key(), x509.random_serial_number(), start, end
        )
        signed = builder.add_extension(extension, False).sign(self._key, hashes.SHA256())
        return signed.public_bytes(_PEM)


@contextmanager
def running(command, log, **options):
    with log.open("wb") as file:
        process = subprocess.Popen(
            [*map(str, command)], stdin=subprocess.DEVNULL, stdout=file, stderr=file, **options
        )
    try:
        yield process
    finally:
        process.terminate()
        try:
            process.wait(30)
        finally:
            process.kill()


@contextmanager
def listening(command, log, port, **options):
    with running(command, log, **options) as process:
        until(lambda: process.poll() is not None or accepts(port))
        assert process.poll() is None, log.read_text()
        yield process


@contextmanager
def serving(state, *options):
    """`fedvol serve` on a free port. Yields the process, and a way to read its log's events."""
    log = state.parent / "serve.log"
    command = [*FEDVOL, "serve", "--state", state, "--listen", "127.0.0.1:0", *options]

    def events():
        return [json.loads(line) for line in log.read_text().split("\n")[:-1]]

    with running([*command, "--log-format", "json"], log) as process:
        until(lambda: process.poll() is not None or "listening on" in log.read_text())
        assert process.poll() is None, log.read_text()
        yield process, events


def nginx(state, port, certificate, key, edit=lambda text: text):
    """deploy/nginx.conf, with only its ports and paths changed, in front of a coordinator."""
    changes = {
        "127.0.0.1:7433": access(state)[1].address,
        "listen 443": f"listen 127.0.0.1:{port}",
        "/etc/ssl/fedvol/fullchain.pem": certificate,
        "/etc/ssl/fedvol/privkey.pem": key,
        "/var/lib/fedvol": state,
    }
    return nginx_site("nginx.conf", changes, state.parent / "nginx", port, edit)


@contextmanager
def nginx_site(name, changes, folder, port, edit=lambda text: text):
    """nginx with a file of deploy/, in which each key of `changes` is replaced. Yields its log."""
    site = (DEPLOY / name).read_text()
    for old, new in changes.items():
        assert old in site
        site = site.replace(old, str(new))
    folder.mkdir(exist_ok=True)
    kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    paths = "".join(f"{kind}_temp_path {folder}/{kind};" for kind in kinds)
    (folder / "nginx.conf").write_text(
        f"daemon off; master_process off; pid {folder}/pid; error_log stderr; events {{}}\n"
        f"http {{ access_log {folder}/access.log; {paths}\n{edit(site)}\n}}"
    )
    command = [program("nginx"), "-e", "stderr", "-p", folder, "-c", folder / "nginx.conf"]
    with listening(command, folder / "error.log", port):
        yield folder / "access.log"


@contextmanager
def tinyproxy(folder, relay, extra=""):
    """A proxy that wants a password. It hands everything to `relay`, and so looks up no name."""
    port, settings = free_port(), folder / "tinyproxy.conf"
    settings.write_text(
        f"Listen 127.0.0.1\nPort {port}\nTimeout 60\nMaxClients 50\nBasicAuth site {PASSWORD}\n"
        f"Upstream http {relay.address}\n{extra}\n"
    )
    with listening([program("tinyproxy"), "-d", "-c", settings], folder / "proxy.log", port):
        yield f"127.0.0.1:{port}"


class Relay(socketserver.ThreadingTCPServer):
    """A CONNECT proxy that knows one name, NAME, as loopback. `heads` are the requests it had."""

    daemon_threads = True

    def __init__(self, answer=None):
        super().__init__(("127.0.0.1", 0), _Tunnel)
        self.address = f"127.0.0.1:{self.server_address[1]}"
        self.answer, self.heads = answer, []
        self.cut_after = None  # bytes from a client, after which its connection is dropped
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *exception):
        self.shutdown()
        self.server_close()


class _Tunnel(socketserver.BaseRequestHandler):
    def handle(self):
        head = b""
        with suppress(OSError):
            while b"\r\n\r\n" not in head:
                if not (more := self.request.recv(4096)):
                    return
                head += more
            self.server.heads.append(head.decode())
            host, port = split_address(head.split()[1].decode())
            if self.server.answer or host != NAME or not accepts(port):
                self.request.sendall(self.server.answer or b"HTTP/1.1 502 Bad Gateway\r\n\r\n")
                return
            with socket.create_connection(("127.0.0.1", port)) as far:
                self.request.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
                self._carry(far)

    def _carry(self, far):
        sent, limit = 0, self.server.cut_after or float("inf")
        with selectors.DefaultSelector() as selector:
            selector.register(self.request, selectors.EVENT_READ, far)
            selector.register(far, selectors.EVENT_READ, self.request)
            while True:
                for key, _ in selector.select():
                    data = key.fileobj.recv(1 << 16)
                    sent += len(data) * (key.data is far)
                    if not data or sent > limit:
                        return
                    key.data.sendall(data)
