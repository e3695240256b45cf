"""A running coordinator: one TLS port in front of the two services."""

import shutil
import sqlite3
import threading
from collections.abc import Callable
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Self

import grpc
from grpc_health.v1.health import HealthServicer
from grpc_health.v1.health_pb2 import HealthCheckResponse

from fedvol_core.protocol.endpoint import PING_OPTIONS, Endpoint, join_address, split_address
from fedvol_core.protocol.keys import verifying_key
from fedvol_io.access import ACCESS, Access
from fedvol_protos import operator_pb2, provider_pb2
from fedvol_server import events
from fedvol_server.api.callers import admit_provider
from fedvol_server.api.operator import OperatorApi
from fedvol_server.api.provider import ProviderApi
from fedvol_server.storage import home
from fedvol_server.study.coordinator import MAX_HELD_CALLS, Coordinator
from fedvol_server.transport import open_files
from fedvol_server.transport.addresses import check_dialable, free_hosts
from fedvol_server.transport.health import health, reflection
from fedvol_server.transport.services import Call, Gate
from fedvol_server.transport.tls import Keyring, PublicTls

AUTHORITY = "ca.pem"  # in the state folder, for grpcurl and for a proxy in front
DRAIN_SECONDS = 20
MIN_FREE_BYTES = 4 << 20  # a few chunks
WORKING_CALLS = 64  # a chunk on a slow line occupies a thread until it has arrived

_OPTIONS = [
    # Otherwise a second server on the port silently takes half of the calls.
    ("grpc.so_reuseport", 0),
    # Never hang up on a client or a proxy for pinging too often.
    ("grpc.keepalive_permit_without_calls", 1),
    ("grpc.http2.max_ping_strikes", 0),
    # Free what a laptop held when it went to sleep.
    ("grpc.keepalive_time_ms", 60_000),
    *PING_OPTIONS,
    ("grpc.max_connection_idle_ms", 300_000),
    ("grpc.server_handshake_timeout_ms", 20_000),
]
_NO_FILES = "it has as many files open as it may, so new connections wait; raise `ulimit -Hn`"
_LOOPBACK_FOR = {"0.0.0.0": "127.0.0.1", "::": "::1"}
_PROVIDERS = provider_pb2.DESCRIPTOR.services_by_name["ProviderService"]
_OPERATOR = operator_pb2.DESCRIPTOR.services_by_name["OperatorService"]
_SERVICES = (_PROVIDERS.full_name, _OPERATOR.full_name)


class Server:
    """Listens from construction until `close`. `address` is what invitations tell providers."""

    def __init__(
        self,
        state: Path,
        listen: str,
        address: str | None = None,
        *,
        durable: bool = True,
        executor: Executor | None = None,
        public: PublicTls | None = None,
        observe: Callable[[Call], None] | None = None,
    ) -> None:
        self.state = state
        host, port = split_address(listen)
        local_host = _LOOPBACK_FOR.get(host, host)
        if address is not None:
            check_dialable(address)
        public_authority = public.authority_pem() if public else ""
        with ExitStack() as stack:
            self._home = home.Home(state, durable)
            stack.callback(self._home.close)
            identity = self._home.identity
            public_host = split_address(address)[0] if address else local_host
            self.keyring = Keyring(identity.authority_key, public, public_host)
            self._health, self._stopping = HealthServicer(), threading.Event()
            self._set_serving(True)
            threads = stack.enter_context(ThreadPoolExecutor(MAX_HELD_CALLS + WORKING_CALLS))
            self._server = grpc.server(threads, options=_OPTIONS)
            for one in free_hosts(listen):
                place = join_address(one, port)
                port = self._server.add_secure_port(place, self.keyring.credentials())
            self.listening, local = join_address(host, port), join_address(local_host, port)
            self.address = address or local
            self._write_access(
                Endpoint(local, identity.authority),
                Endpoint(self.address, public_authority, check_host=True)
                if public
                else Endpoint(self.address, identity.authority),
            )
            signing_key = bytes.fromhex(identity.signing_key)
            self.coordinator = Coordinator(self._home.store, signing_key, executor)
            stack.callback(self._drain)
            self._add_services(Gate(observe))
            self._server.start()
            self._stack = stack.pop_all()

    def tend(self) -> None:
        """Do what time alone makes due. Call it about once a second."""
        self.keyring.refresh()
        trouble = _NO_FILES if open_files.are_used_up() else self._tend_store()
        if trouble and self.serving:
            events.error("server-unhealthy", cause=trouble)
            self._set_serving(False)
        elif not (trouble or self.serving):
            events.info("server-healthy")
            self._set_serving(True)

    def close(self) -> None:
        """Let calls in progress finish, then stop."""
        self._stack.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _set_serving(self, serving: bool) -> None:
        self.serving = serving
        status = HealthCheckResponse.SERVING if serving else HealthCheckResponse.NOT_SERVING
        for service in ("", *_SERVICES):
            self._health.set(service, status)

    def _tend_store(self) -> str | None:
        """What is wrong with the store, if anything. It may be mended while the server runs."""
        try:
            if shutil.disk_usage(self.state).free < MIN_FREE_BYTES:
                return f"the disk under {self.state} is full"
            with self._home.store.transaction():
                self._home.store.study("")  # any read will do
            self.coordinator.tend()
        except (sqlite3.Error, OSError) as error:
            return f"the store cannot be used: {error}"
        return None

    def _add_services(self, gate: Gate) -> None:
        admit = partial(admit_provider, self._home.store)
        operator = OperatorApi(self.coordinator, self._home.identity.operator_credential)
        self._server.add_generic_rpc_handlers(
            [
                gate.service(_PROVIDERS, ProviderApi(self.coordinator), admit),
                gate.service(_OPERATOR, operator, operator.authenticate),
                health(gate, self._health, self._stopping),
                *reflection(gate, _SERVICES, operator.authenticate),
            ]
        )

    def _write_access(self, local: Endpoint, public: Endpoint) -> None:
        identity = self._home.identity
        key = verifying_key(bytes.fromhex(identity.signing_key)).hex()
        access = Access(identity.operator_credential, key, local, public)
        files = {AUTHORITY: identity.authority.encode(), ACCESS: access.to_bytes()}
        for name, data in files.items():
            path = self.state / name
            # Left alone when it is right, so that a restart needs no room on the disk for it.
            if not (path.exists() and path.read_bytes() == data):
                self._home.write(name, data)

    def _drain(self) -> None:
        self._stopping.set()
        self._set_serving(False)
        stopped = self._server.stop(DRAIN_SECONDS)  # from here on, new calls are turned away
        self.coordinator.stop()
        stopped.wait()
