"""Finds what stands between a provider and its coordinator. No secret of the study is sent."""

import socket
import ssl
import time
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Literal

from grpc_health.v1.health_pb2 import HealthCheckResponse

from fedvol_client.transport import probes
from fedvol_client.transport.link import GrpcLink, Route
from fedvol_client.transport.probes import Fault
from fedvol_client.transport.proxies import proxy_for
from fedvol_client.transport.trust import authorities
from fedvol_core.errors import FedvolError
from fedvol_core.limits import CHUNK_BYTES
from fedvol_core.protocol import wire
from fedvol_core.protocol.endpoint import (
    CALL_SECONDS,
    PROTOCOL,
    PROTOCOL_KEY,
    TIME_KEY,
    Endpoint,
    ip_of,
    is_loopback,
    split_address,
)
from fedvol_core.protocol.refusal import Code, Refusal
from fedvol_protos.documents_pb2 import Chunk

SKEW_NOTICED = 300  # seconds
SKEW_HARMFUL = 86_400  # a renewed certificate is dated back by this much, and no more

_CHECK = "/grpc.health.v1.Health/Check"


@dataclass(frozen=True)
class CheckOutcome:
    """The outcome of one of `fedvol doctor`'s checks."""

    # name lookup, connection, proxy, tls, coordinator, version, clock, upload or invitation
    check: str
    status: Literal["ok", "warning", "fault"]
    detail: str


def diagnose(endpoint: Endpoint, expires: float, route: Route) -> Iterator[CheckOutcome]:
    """A finding a check, in the order in which a connection is made. A fault ends the list."""
    examination = _Examination(endpoint, expires, route)
    checks = {
        "name lookup": examination.name,
        "connection": examination.connection,
        "proxy": examination.proxy,
        "tls": examination.tls,
        "coordinator": examination.coordinator,
        "version": examination.version,
        "clock": examination.clock,
        "upload": examination.upload,
        "invitation": examination.expiry,
    }
    with examination.link:
        for check, run in checks.items():
            try:
                yield CheckOutcome(check, "ok", run())
            except _Doubt as doubt:
                yield CheckOutcome(check, "warning", str(doubt))
            except FedvolError as error:
                yield CheckOutcome(getattr(error, "check", None) or check, "fault", str(error))
                return


class _Doubt(Exception):
    """Worth saying, though the study can go on."""


class _Examination:
    """Each check returns what it found, and relies on those before it."""

    def __init__(self, endpoint: Endpoint, expires: float, route: Route) -> None:
        self._expires = expires
        self._endpoint = endpoint
        self._proxy = proxy_for(endpoint.address, route.proxy)
        self._trusted = authorities(endpoint, route.ca)
        self._first_hop = (self._proxy or endpoint).address
        self.link = GrpcLink(endpoint, route)

    def name(self) -> str:
        host = split_address(self._first_hop)[0]
        self._places = probes.look_up(self._first_hop, self._proxy)
        if ip_of(host):
            return f"{host} needs none."
        return f"{host} is {', '.join(dict.fromkeys(place[0] for _, place in self._places))}."

    def connection(self) -> str:
        try:
            probes.connect(self._places, self._first_hop, self._proxy).close()
        except Fault as fault:
            if self._proxy:
                raise Fault(f"The proxy {fault}", "proxy") from None
            if is_loopback(self._endpoint.host):
                raise Fault(
                    f"{fault} That address means this very machine: a coordinator elsewhere must "
                    "be started with --address before it invites."
                ) from None
            raise
        return f"{self._first_hop} accepts connections."

    def proxy(self) -> str:
        if not self._proxy:
            return "None is used."
        self._open().close()
        return f"{self._proxy.address}, from {self._proxy.source}, lets the connection through."

    def tls(self) -> str:
        try:
            with self._open() as connection:
                shown = probes.handshake(connection, self._endpoint, self._trusted)
        except ssl.SSLCertVerificationError as error:
            with self._open() as connection:
                shown = probes.handshake(connection, self._endpoint, None)
            raise probes.rejection(error, shown, self._endpoint) from None
        return f"The certificate comes from {probes.issuer_of(shown)}, and is trusted."

    def coordinator(self) -> str:
        try:
            answer, trailers = self.link.exchange(_CHECK, b"", seconds=2 * probes.SECONDS)
        except FedvolError as error:
            if isinstance(error, Refusal) and error.code is Code.UNIMPLEMENTED:
                raise Fault(str(error), "version") from None
            raise Fault(f"{error} The way there is open, so tell the operator.") from None
        told = str(trailers.get(TIME_KEY))
        if PROTOCOL_KEY not in trailers or not (told.isdecimal() and len(told) < 12):
            raise Fault("What answers is not a fedvol coordinator. Tell the operator.")
        self._skew = time.time() - int(told)
        if wire.parse(HealthCheckResponse, answer).status != HealthCheckResponse.SERVING:
            raise Fault("It is stopping, or cannot use its store. Tell the operator.")
        return "It is serving."

    def version(self) -> str:
        return f"The coordinator accepts protocol {PROTOCOL}."

    def clock(self) -> str:
        gap = abs(self._skew)
        if gap < SKEW_NOTICED:
            return f"It is within {gap + 1:.0f} s of the coordinator's."
        span = f"{gap / 3600:,.0f} hours" if gap > 7200 else f"{gap / 60:.0f} minutes"
        side = "ahead of" if self._skew > 0 else "behind"
        found = f"This machine's clock is {span} {side} the coordinator's."
        if gap < SKEW_HARMFUL:
            raise _Doubt(f"{found} Deadlines go by the coordinator's.")
        raise Fault(f"{found} Its certificates may be rejected. Set whichever clock is wrong.")

    def upload(self) -> str:
        # Fields that a health check does not have are ignored, so they serve as ballast.
        ballast = Chunk(data=bytes(CHUNK_BYTES)).SerializeToString()

        size = f"{CHUNK_BYTES >> 10} KiB"
        try:
            self.link.exchange(_CHECK, ballast)
        except FedvolError as error:
            raise Fault(
                f"Small calls get through, but not one of {size}. {error} A proxy must allow "
                f"requests of 1 MiB, and the line must carry {size} in {CALL_SECONDS} s."
            ) from None
        return f"A chunk of {size} gets through."

    def expiry(self) -> str:
        when = f"{datetime.fromtimestamp(self._expires, UTC):%Y-%m-%d %H:%M} UTC"
        if time.time() - self._skew > self._expires:
            raise _Doubt(f"It expired on {when}. Unless you have joined, ask for a new one.")
        return f"It expires on {when}, if unused. This check has not used it."

    def _open(self) -> socket.socket:
        connection = probes.connect(self._places, self._first_hop, self._proxy)
        try:
            if self._proxy:
                probes.tunnel(connection, self._endpoint.address, self._proxy)
        except Fault:
            connection.close()
            raise
        return connection
