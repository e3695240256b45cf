"""Single calls to the coordinator over gRPC and TLS."""

import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import grpc
from google.protobuf.message import Message

from fedvol_client.transport.calls import Response
from fedvol_client.transport.causes import LOGIN, UNKNOWN_NAME, Fault, Obstacle, cause_of
from fedvol_client.transport.interface import Unavailable, Unreachable
from fedvol_client.transport.proxies import proxy_for
from fedvol_client.transport.trust import authorities
from fedvol_core.errors import FedvolError, printable
from fedvol_core.protocol import wire
from fedvol_core.protocol.endpoint import (
    CALL_SECONDS,
    PING_OPTIONS,
    PROTOCOL,
    PROTOCOL_KEY,
    Endpoint,
    split_address,
)
from fedvol_core.protocol.refusal import Code, Refusal

Place = tuple[socket.AddressFamily, Any]  # with a socket address of that family

MAX_ANSWER_BYTES = 32 << 20  # the status of a study at every limit is the longest

_OPTIONS = [
    # gRPC's own reading of the proxy variables ignores upper case and applies to loopback.
    ("grpc.enable_http_proxy", 0),
    ("grpc.use_local_subchannel_pool", 1),
    ("grpc.max_reconnect_backoff_ms", 2_000),
    ("grpc.max_receive_message_length", MAX_ANSWER_BYTES),
    # Pings keep a firewall from forgetting a connection under a call. Between calls there are
    # none: an idle connection is closed first.
    ("grpc.keepalive_time_ms", 30_000),
    *PING_OPTIONS,
    ("grpc.client_idle_timeout_ms", 30_000),
]


class PassingObstacle(Obstacle, Unreachable):
    """One that is worth another try."""


@dataclass(frozen=True)
class Route:
    """What a site adds to an invitation in order to reach the coordinator."""

    # A URL, or "none" to connect directly. None leaves it to the environment.
    proxy: str | None = field(default=None, repr=False)
    ca: Path | None = None  # trusted beside what the invitation names


class GrpcLink:
    """Connects on the first call. Threads may share it."""

    def __init__(self, endpoint: Endpoint, route: Route | None = None) -> None:
        route = route or Route()
        self.endpoint = endpoint
        self.proxy = proxy_for(endpoint.address, route.proxy)
        self.places: list[Place] = []  # if set, dialled in place of a fresh look-up
        self._credentials = grpc.ssl_channel_credentials(authorities(endpoint, route.ca).encode())
        self._lock = threading.Lock()
        self._channel: grpc.Channel | None = None
        self._calls = 0  # in progress

    def call(self, rpc: str, secret: str, request: Message, response: type[Response]) -> Response:
        answer, _ = self.exchange(f"/fedvol.v1.{rpc}", request.SerializeToString(), secret)
        return wire.parse(response, answer)

    def exchange(
        self, path: str, request: bytes, secret: str | None = None, seconds: float = CALL_SECONDS
    ) -> tuple[bytes, dict[str, Any]]:
        """One call of any method. Returns the answer and its trailing metadata."""
        metadata = [(PROTOCOL_KEY, str(PROTOCOL))]
        if secret is not None:
            metadata.append(("authorization", f"Bearer {secret}"))
        with self._connected() as channel:
            method: grpc.UnaryUnaryMultiCallable[bytes, bytes] = channel.unary_unary(path)
            try:
                answer, call = method.with_call(request, seconds, tuple(metadata))
            except grpc.RpcError as error:
                raise self._error_for(error) from None
        return answer, _trailers(call)

    def look_up(self) -> list[Place]:
        """The first hop's addresses, by the system's resolver: gRPC's own misses a VPN's names."""
        host, port = split_address((self.proxy or self.endpoint).address)
        try:
            found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
        except (OSError, UnicodeError):
            raise self._obstacle(UNKNOWN_NAME) from None
        return [(family, place) for family, _, _, _, place in found]

    def close(self) -> None:
        with self._lock:
            self._disconnect()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @contextmanager
    def _connected(self) -> Iterator[grpc.Channel]:
        with self._lock:
            channel = self._channel = self._channel or self._dial()
            self._calls += 1
        healthy = False
        try:
            yield channel
            healthy = True
        except Refusal:
            healthy = True
            raise
        finally:
            with self._lock:
                self._calls -= 1
                # A failed channel would go on dialling, on a back-off of its own and with a stale
                # address. Without it, each try of the caller's is one fresh attempt.
                if not (healthy or self._calls):
                    self._disconnect()

    def _disconnect(self) -> None:
        if self._channel:
            self._channel.close()
            self._channel = None

    def _dial(self) -> grpc.Channel:
        endpoint, proxy = self.endpoint, self.proxy
        options = [*_OPTIONS, ("grpc.ssl_target_name_override", endpoint.server_name)]
        authority = endpoint.address if endpoint.check_host else endpoint.server_name
        options.append(("grpc.default_authority", authority))
        if proxy:
            # Not `grpc.http_proxy`: it takes the password inside a URL, which gRPC may log.
            options.append(("grpc.http_connect_server", endpoint.address))
            for name, value in proxy.headers.items():
                options.append(("grpc.http_connect_headers", f"{name}:{value}"))
        target = _target(self.places or self.look_up())
        return grpc.secure_channel(target, self._credentials, options)

    def _error_for(self, error: grpc.RpcError) -> FedvolError:
        code, details = error.code(), printable((error.details() or "")[:2000])
        if PROTOCOL_KEY in _trailers(error):
            if code is grpc.StatusCode.UNAVAILABLE:
                return Unavailable(details)
            return Refusal(Code.__members__.get(code.name, Code.INTERNAL), details)
        if code is grpc.StatusCode.RESOURCE_EXHAUSTED and "larger than max" in details:
            return Refusal(Code.RESOURCE_EXHAUSTED, f"A message is too large: {details}.")
        return self._obstacle(cause_of(details))  # whatever its code, this is the network's doing

    def _obstacle(self, cause: Fault) -> Obstacle:
        way = f" through the proxy {self.proxy.address}" if self.proxy else ""
        message = f"Cannot reach the coordinator at {self.endpoint.address}{way}: {cause.words}."
        if cause == LOGIN:  # trying again could get the account locked
            advice = "Name it as http://USER:PASSWORD@HOST:PORT, with any % written as %25."
            return Obstacle(f"{message} {advice}", cause)
        return PassingObstacle(message, cause)


def _target(places: list[Place]) -> str:
    """A gRPC target that tries these in turn. One list cannot mix families, so IPv4 is mapped."""
    if all(family == socket.AF_INET for family, _ in places):
        return "ipv4:" + ",".join(f"{host}:{port}" for _, (host, port) in places)
    spelled = []
    for family, place in places:
        host = f"::ffff:{place[0]}" if family == socket.AF_INET else place[0].partition("%")[0]
        zone = f"%25{place[3]}" if family == socket.AF_INET6 and place[3] else ""
        spelled.append(f"[{host}{zone}]:{place[1]}")
    return "ipv6:" + ",".join(spelled)


def _trailers(call: Any) -> dict[str, Any]:
    return dict(call.trailing_metadata() or ())
