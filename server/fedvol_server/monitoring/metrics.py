"""Prometheus metrics and a plain health page, over HTTP. Neither names a study or a provider."""

import shutil
import socket
import sqlite3
import sys
import threading
from collections import Counter as Tally
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from typing import Any

from prometheus_client import (
    CollectorRegistry,
    Counter,
    Histogram,
    ProcessCollector,
    disable_created_metrics,
)
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.exposition import choose_encoder
from prometheus_client.registry import Collector

from fedvol_core.errors import FedvolError
from fedvol_core.protocol.endpoint import join_address, split_address
from fedvol_core.protocol.phases import Phase
from fedvol_server import events
from fedvol_server.transport.server import Server
from fedvol_server.transport.services import Call

_SECONDS = (0.005, 0.025, 0.1, 0.5, 2.5, 10, 30, 120)


class Metrics:
    """Give `observe` to the server, and then call `publish`."""

    def __init__(self) -> None:
        disable_created_metrics()  # type: ignore[no-untyped-call]
        registry = self._registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self._calls = Counter("fedvol_calls", "Calls.", ["method", "code"], registry=registry)
        self._bytes = Counter(
            "fedvol_message_bytes", "Bytes of messages.", ["direction"], registry=registry
        )
        self._seconds = Histogram(
            "fedvol_call_seconds", "Time a call.", ["method"], buckets=_SECONDS, registry=registry
        )

    def observe(self, call: Call) -> None:
        self._calls.labels(call.method, call.code).inc()
        self._seconds.labels(call.method).observe(call.seconds)
        self._bytes.labels("received").inc(call.received)
        self._bytes.labels("sent").inc(call.sent)

    @contextmanager
    def publish(self, listen: str, server: Server) -> Iterator[str]:
        """Serve /metrics and /healthz for the length of the block. Yields where."""
        host, port = split_address(listen)
        self._registry.register(_Readings(server))
        try:
            site = _Site(host, port, self._registry, server)
        except OSError as error:
            raise FedvolError(
                f"Cannot serve metrics on {listen}: {error.strerror}. Pass another --metrics "
                "HOST:PORT."
            ) from None
        with site:
            threading.Thread(target=site.serve_forever, args=(0.1,), daemon=True).start()
            try:
                yield join_address(host, site.server_address[1])
            finally:
                site.shutdown()


class _Readings(Collector):
    """What is read afresh at each scrape."""

    def __init__(self, server: Server) -> None:
        self._server = server

    def collect(self) -> Iterator[GaugeMetricFamily]:
        server, store = self._server, self._server.coordinator.store
        yield GaugeMetricFamily("fedvol_serving", "1 if healthy.", float(server.serving))
        # The other readings matter most when the store is in trouble.
        with suppress(sqlite3.Error):
            with store.transaction():
                tally = Tally(study.phase for study in store.studies())
            studies = GaugeMetricFamily("fedvol_studies", "Studies.", labels=["phase"])
            for phase in Phase:
                studies.add_metric([phase.name.lower()], tally[phase])
            yield studies
        expiry = GaugeMetricFamily(
            "fedvol_certificate_expiry_timestamp_seconds", "When it expires.", labels=["kind"]
        )
        for kind, end in server.keyring.expiries().items():
            expiry.add_metric([kind], end.timestamp())
        yield expiry
        with suppress(OSError):
            free = shutil.disk_usage(server.state).free
            yield GaugeMetricFamily("fedvol_state_free_bytes", "Room for the state folder.", free)
            used = sum(path.stat().st_size for path in server.state.iterdir() if path.is_file())
            yield GaugeMetricFamily("fedvol_state_bytes", "Size of the state folder.", used)


class _Site(ThreadingTCPServer):
    allow_reuse_address = True
    daemon_threads = True

    def __init__(self, host: str, port: int, registry: CollectorRegistry, server: Server) -> None:
        self.registry, self.coordinator = registry, server
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        super().__init__((host, port), _Page)

    def handle_error(self, request: Any, client_address: Any) -> None:
        events.debug("scrape-failed", sys.exception())


class _Page(BaseHTTPRequestHandler):
    server: _Site
    timeout = 10

    def do_GET(self) -> None:
        path, status, kind = self.path.partition("?")[0], HTTPStatus.OK, "text/plain"
        if path == "/metrics":
            encode, kind = choose_encoder(self.headers.get("Accept", ""))
            body = encode(self.server.registry)
        elif path != "/healthz":
            status, body = HTTPStatus.NOT_FOUND, b"Try /metrics or /healthz.\n"
        elif self.server.coordinator.serving:
            body = b"serving\n"
        else:
            status, body = HTTPStatus.SERVICE_UNAVAILABLE, b"not serving\n"
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: Any) -> None:
        """Scrapes and probes would drown the log."""
