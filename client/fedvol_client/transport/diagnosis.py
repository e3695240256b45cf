"""Finds what stands between a provider and its coordinator. No secret of the study is sent."""

import socket
import time
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Literal

from grpc_health.v1.health_pb2 import HealthCheckResponse

from fedvol_client.transport import causes
from fedvol_client.transport.link import GrpcLink, Route
from fedvol_core.errors import FedvolError
from fedvol_core.limits import CHUNK_BYTES
from fedvol_core.protocol import wire
from fedvol_core.protocol.endpoint import PROTOCOL, TIME_KEY, Endpoint, is_loopback, split_address
from fedvol_core.protocol.refusal import Code, Refusal
from fedvol_protos.documents_pb2 import Chunk

SECONDS = 10.0  # for each step of connecting
SKEW_NOTICED = 300  # seconds
SKEW_HARMFUL = 86_400  # a renewed certificate is dated back by this much, and no more

_CHECK = "/grpc.health.v1.Health/Check"


@dataclass(frozen=True)
class CheckOutcome:
    """The outcome of one of `fedvol doctor`'s checks."""

    check: str
    status: Literal["ok", "warning", "fault"]
    detail: str


def diagnose(endpoint: Endpoint, expires: float, route: Route) -> Iterator[CheckOutcome]:
    """A finding a check, in the order in which a connection is made. A fault ends the list."""
    with GrpcLink(endpoint, route) as link:
        for outcome in _checks(link, expires):
            yield outcome
            if outcome.status == "fault":
                return


def _checks(link: GrpcLink, expires: float) -> Iterator[CheckOutcome]:
    proxy = link.proxy
    yield from _first_hop(link)
    way = f"{proxy.address}, from {proxy.source}, lets it through." if proxy else "None is used."
    layers = [CheckOutcome("proxy", "ok", way), CheckOutcome("tls", "ok", "It is trusted.")]
    try:
        answer, trailers = link.exchange(_CHECK, b"", seconds=3 * SECONDS)
    except causes.Obstacle as obstacle:
        yield from layers[: {"tls": 1, "coordinator": 2}.get(obstacle.cause.layer, 0)]
        yield _explained(obstacle, link)
        return
    except FedvolError as error:
        differs = isinstance(error, Refusal) and error.code is Code.UNIMPLEMENTED
        yield from layers
        yield CheckOutcome("version" if differs else "coordinator", "fault", str(error))
        return
    yield from layers
    told = str(trailers.get(TIME_KEY))
    serving = wire.parse(HealthCheckResponse, answer).status == HealthCheckResponse.SERVING
    if not (serving and told.isdecimal() and len(told) < 12):
        detail = "What answers is not a healthy fedvol coordinator. Tell the operator."
        yield CheckOutcome("coordinator", "fault", detail)
        return
    yield CheckOutcome("coordinator", "ok", "It is serving.")
    yield CheckOutcome("version", "ok", f"The coordinator accepts protocol {PROTOCOL}.")
    yield _clock(time.time() - int(told))
    yield _upload(link)
    when = f"{datetime.fromtimestamp(expires, UTC):%Y-%m-%d %H:%M} UTC"
    if int(told) > expires:
        detail = f"It expired on {when}. Unless you have joined, ask for a new one."
        yield CheckOutcome("invitation", "warning", detail)
    else:
        yield CheckOutcome("invitation", "ok", f"It expires on {when}, if unused.")


def _first_hop(link: GrpcLink) -> Iterator[CheckOutcome]:
    """Hold the link to an address that answers: of several, gRPC reports only the last's fault."""
    address = (link.proxy or link.endpoint).address
    host, port = split_address(address)
    try:
        found = dict.fromkeys(place[0] for _, place in link.look_up())
    except causes.Obstacle as obstacle:
        yield _explained(obstacle, link)
        return
    yield CheckOutcome("name lookup", "ok", f"{host} is {', '.join(found)}.")
    try:
        with socket.create_connection((host, port), SECONDS) as connection:
            link.places = [(connection.family, connection.getpeername())]
        yield CheckOutcome("connection", "ok", f"{address} accepts connections.")
    except OSError as error:
        advice = "Ask the operator whether it runs there. Behind a firewall, you may need --proxy."
        if link.proxy:
            advice = f"Check the proxy's address in {link.proxy.source}."
        elif is_loopback(host):
            advice = "That is this very machine: a coordinator elsewhere needs --address."
        detail = f"{address} accepts no connection ({error.strerror or error}). {advice}"
        yield CheckOutcome("proxy" if link.proxy else "connection", "fault", detail)


def _explained(obstacle: causes.Obstacle, link: GrpcLink) -> CheckOutcome:
    cause = obstacle.cause
    # A coordinator keeps its own certificate valid by its own clock.
    by_clock = cause == causes.OUT_OF_DATE and not link.endpoint.check_host
    return CheckOutcome("clock" if by_clock else cause.layer, "fault", f"{obstacle} {cause.advice}")


def _clock(skew: float) -> CheckOutcome:
    gap = abs(skew)
    if gap < SKEW_NOTICED:
        return CheckOutcome("clock", "ok", f"It is within {gap + 1:.0f} s of the coordinator's.")
    span = f"{gap / 3600:,.0f} hours" if gap > 7200 else f"{gap / 60:.0f} minutes"
    side = "ahead of" if skew > 0 else "behind"
    detail = f"This machine's clock is {span} {side} the coordinator's. Set whichever is wrong."
    return CheckOutcome("clock", "warning" if gap < SKEW_HARMFUL else "fault", detail)


def _upload(link: GrpcLink) -> CheckOutcome:
    size = f"{CHUNK_BYTES >> 10} KiB"
    try:
        # Fields that a health check does not have are ignored, so they serve as ballast.
        link.exchange(_CHECK, Chunk(data=bytes(CHUNK_BYTES)).SerializeToString())
    except FedvolError as error:
        advice = "A proxy must allow requests of 1 MiB, and the line must carry 5 kB a second."
        detail = f"Small calls get through, but not one of {size}. {error} {advice}"
        return CheckOutcome("upload", "fault", detail)
    return CheckOutcome("upload", "ok", f"A chunk of {size} gets through.")
