"""A text encoder comes from a pinned revision, by the site's own way out. The hub is a mock."""

import hashlib
import os
import ssl
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import polars as pl
import pytest
from huggingface_hub import close_session, constants

import fedvol
from fedvol_client.reading import ReadOptions, complete_terms
from fedvol_client.reading.values.models import DEFAULT_MODEL, downloaded_files
from fedvol_client.reading.values.text import load_encoder
from fedvol_server.transport.server import Server
from tests.client.reading.test_text import field, tiny_model
from tests.server.network.parts import NAME, Relay, invite

FIRST, SECOND = "1" * 40, "2" * 40
FRAME = pl.DataFrame({"review": ["fine"] * 30, "x": np.arange(30.0)})


@pytest.fixture(scope="module")
def tokeniser():
    return downloaded_files(DEFAULT_MODEL, None)[0][1].read_bytes()


class Hub(BaseHTTPRequestHandler):
    def do_HEAD(self):
        _, _, _, _, revision, name = self.path.split("/", 5)
        commit = self.server.main if revision == "main" else revision
        weights = field(9, np.array([3, int(commit[0])], np.float32).tobytes())
        self.body = tiny_model(weights) if name.endswith("onnx") else self.server.tokeniser
        self.send_response(200)
        self.send_header("X-Repo-Commit", commit)
        self.send_header("ETag", f'"{hashlib.sha256(self.body).hexdigest()}"')
        self.send_header("Content-Length", str(len(self.body)))
        self.end_headers()

    def do_GET(self):
        self.do_HEAD()
        self.wfile.write(self.body)

    def log_message(self, *arguments):
        pass


class Site:
    """A hub at a name that only the proxy knows, with a certificate from the company's CA."""

    def __init__(self, folder, company, monkeypatch, keep, tokeniser):
        self.folder, self.monkeypatch = folder, monkeypatch
        self.proxy = keep(Relay())
        monkeypatch.setenv("HTTPS_PROXY", f"http://me:secret@{self.proxy.address}")
        monkeypatch.setenv("SSL_CERT_FILE", str(company.file))
        close_session()  # the next reads those
        self.hub = keep(ThreadingHTTPServer(("127.0.0.1", 0), Hub))
        self.hub.main, self.hub.tokeniser = FIRST, tokeniser
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(*company.issue(NAME))
        self.hub.socket = context.wrap_socket(self.hub.socket, server_side=True)
        threading.Thread(target=self.hub.serve_forever, args=(0.01,), daemon=True).start()
        template = f"https://{NAME}:{self.hub.server_port}/{{repo_id}}/resolve/{{revision}}/"
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template + "{filename}")

    def start_afresh(self, name):
        self.monkeypatch.setattr(constants, "HF_HUB_CACHE", str(self.folder / name))
        load_encoder.cache_clear()

    def draft(self):
        self.start_afresh("operator's cache")
        settings = {"columns": ["review", "x"], "column": {"review": {"model": "some/encoder"}}}
        return complete_terms({"a": [FRAME]}, settings, ReadOptions())[0]


@pytest.fixture
def site(tokeniser, tmp_path, company, monkeypatch, keep):
    made = Site(tmp_path, company, monkeypatch, keep, tokeniser)
    yield made
    made.hub.shutdown()
    close_session()
    load_encoder.cache_clear()


@pytest.fixture
def invitation(site, state, keep):
    settings = site.draft()
    assert settings["column"]["review"]["revision"] == FIRST
    keep(Server(state, "127.0.0.1:0", durable=False))
    site.start_afresh("provider's cache")
    site.proxy.heads.clear()
    return invite(state, dict.fromkeys("ab", np.zeros((30, 2))), **settings)["a"]


def test_join_fetches_the_pinned_revision_through_the_sites_proxy_and_ca(
    site, invitation, tmp_path
):
    site.hub.main = SECOND
    assert (
        fedvol.join(invitation, FRAME, state=tmp_path / "a", wait=False, trust_coordinator=True)
        is None
    )
    assert site.proxy.heads and all("Basic bWU6c2VjcmV0" in head for head in site.proxy.heads)


def test_an_enclave_does_not_try_to_fetch_a_model(site, invitation, tmp_path):
    way = {"state": tmp_path / "a", "exchange": tmp_path / "carried"}
    with pytest.raises(fedvol.FedvolError, match=r"no connection may be opened.*--model-folder"):
        fedvol.join(invitation, FRAME, trust_coordinator=True, **way)
    assert not site.proxy.heads
    downloaded_files("some/encoder", FIRST)
    site.proxy.heads.clear()
    assert fedvol.join(invitation, FRAME, trust_coordinator=True, **way) is None
    assert not site.proxy.heads


def test_an_encoder_that_is_on_the_machine_calls_nobody(tokeniser, keep):
    """ONNX Runtime would report to its maker within seconds."""
    proxy = keep(Relay())
    code = (
        "import time\nfrom fedvol_client.reading.values.text import DEFAULT_MODEL, load_encoder\n"
        "load_encoder(DEFAULT_MODEL, None, None)\ntime.sleep(12)"
    )
    plain = {key: value for key, value in os.environ.items() if key != "ORT_DISABLE_TELEMETRY"}
    watched = plain | dict.fromkeys(["https_proxy", "HTTPS_PROXY"], f"http://{proxy.address}")
    subprocess.run([sys.executable, "-c", code], env=watched, check=True)
    assert not proxy.heads
