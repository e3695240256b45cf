"""Prometheus metrics and a plain health page, over HTTP. Neither names a study or a provider."""

import shutil
import sqlite3
from collections import Counter as Tally
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from wsgiref.types import StartResponse, WSGIEnvironment

from prometheus_client import (
    CollectorRegistry,
    Counter,
    Histogram,
    ProcessCollector,
    disable_created_metrics,
    make_wsgi_app,
    start_http_server,
)
from prometheus_client.core import GaugeMetricFamily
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
        metrics = make_wsgi_app(self._registry)

        def pages(request: WSGIEnvironment, respond: StartResponse) -> Iterable[bytes]:
            if request["PATH_INFO"] != "/healthz":
                return list(metrics(request, respond))
            status = "200 OK" if server.serving else "503 Service Unavailable"
            respond(status, [("Content-Type", "text/plain")])
            return [f"{status}\n".encode()]

        try:
            site, _ = start_http_server(port, host, self._registry)
        except OSError as error:
            raise FedvolError(
                f"Cannot serve metrics on {listen}: {error.strerror}. Pass another --metrics "
                "HOST:PORT."
            ) from None
        site.set_app(pages)
        # Otherwise a probe that hangs up would put a traceback in the log.
        vars(site)["handle_error"] = lambda request, peer: events.debug("scrape-failed")
        with site:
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
