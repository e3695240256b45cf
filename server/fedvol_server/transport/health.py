"""gRPC's standard services: health checks for anyone, and reflection for the operator."""

import threading
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import grpc
from grpc_health.v1 import health_pb2 as pb

from fedvol_core.protocol import wire
from fedvol_core.protocol.endpoint import TIME_KEY
from fedvol_core.protocol.refusal import Code, Refusal
from fedvol_server.transport.services import MARK, Admit, Gate, bearer, only

HEALTH = "grpc.health.v1.Health"
MAX_WATCHERS = 8

_Status = pb.HealthCheckResponse


class Health:
    """Not grpc_health's servicer, whose watches never end and so would hold up a drain."""

    def __init__(self, gate: Gate, services: Sequence[str]) -> None:
        self.serving = True
        self._gate = gate
        self._services = {"", *services}
        self._stopped = threading.Event()
        self._seats = threading.Semaphore(MAX_WATCHERS)
        # Callers need no secret, so they get threads of their own and cannot starve providers.
        self._threads = ThreadPoolExecutor(MAX_WATCHERS + 8)

    def handler(self) -> grpc.GenericRpcHandler:
        def check(requests: Iterator[bytes], context: grpc.ServicerContext) -> bytes:
            with self._gate.passage("Check", context):
                status = self._status(wire.parse(pb.HealthCheckRequest, only(requests)).service)
                if status.status == _Status.SERVICE_UNKNOWN:
                    raise Refusal(Code.NOT_FOUND, "There is no such service.")
                context.set_trailing_metadata((MARK, (TIME_KEY, f"{time.time():.0f}")))
                return status.SerializeToString()

        def watch(requests: Iterator[bytes], context: grpc.ServicerContext) -> Iterator[bytes]:
            with self._gate.passage("Watch", context):
                service = wire.parse(pb.HealthCheckRequest, only(requests)).service
                if not self._seats.acquire(blocking=False):
                    raise Refusal(Code.RESOURCE_EXHAUSTED, "Too many are watching. Use Check.")
            try:
                yield from self._changes(service, context)
            finally:
                self._seats.release()

        for method in (check, watch):
            vars(method)["experimental_thread_pool"] = self._threads
        methods: dict[str, grpc.RpcMethodHandler[Any, Any]] = {
            "Check": grpc.stream_unary_rpc_method_handler(check),
            "Watch": grpc.stream_stream_rpc_method_handler(watch),
        }
        return grpc.method_handlers_generic_handler(HEALTH, methods)

    def stop(self) -> None:
        self.serving = False
        self._stopped.set()

    def close(self) -> None:
        self._threads.shutdown()

    def _status(self, service: str) -> pb.HealthCheckResponse:
        if service not in self._services:
            return _Status(status=_Status.SERVICE_UNKNOWN)
        return _Status(status=_Status.SERVING if self.serving else _Status.NOT_SERVING)

    def _changes(self, service: str, context: grpc.ServicerContext) -> Iterator[bytes]:
        last, stopped = None, False
        while context.is_active():
            if (status := self._status(service)) != last:
                yield status.SerializeToString()
            if stopped:
                return
            last, stopped = status, self._stopped.wait(1)


def reflection(gate: Gate, services: Sequence[str], admit: Admit) -> list[grpc.GenericRpcHandler]:
    # The two versions have the same messages.
    names = [f"grpc.reflection.{version}.ServerReflection" for version in ("v1", "v1alpha")]

    def info(requests: Iterator[bytes], context: grpc.ServicerContext) -> Iterator[bytes]:
        with gate.passage("ServerReflectionInfo", context):
            admit(bearer(context))
            from grpc_reflection.v1alpha.reflection import ReflectionServicer
            from grpc_reflection.v1alpha.reflection_pb2 import ServerReflectionRequest

            servicer: Any = ReflectionServicer([*services, HEALTH])
            parsed = (wire.parse(ServerReflectionRequest, request) for request in requests)
            for response in servicer.ServerReflectionInfo(parsed, context):
                yield response.SerializeToString()

    method: grpc.RpcMethodHandler[Any, Any] = grpc.stream_stream_rpc_method_handler(info)
    return [
        grpc.method_handlers_generic_handler(name, {"ServerReflectionInfo": method})
        for name in names
    ]
