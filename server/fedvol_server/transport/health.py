"""gRPC's standard services: health checks for anyone, and reflection for the operator."""

import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import grpc
from grpc_health.v1 import health_pb2 as pb
from grpc_health.v1.health import SERVICE_NAME, HealthServicer
from grpc_reflection.v1alpha.reflection import ReflectionServicer
from grpc_reflection.v1alpha.reflection_pb2 import ServerReflectionRequest

from fedvol_core.protocol import wire
from fedvol_core.protocol.refusal import Code, Refusal
from fedvol_server.transport.services import Admit, Gate, bearer, only

MAX_WATCHERS = 8

_Status = pb.HealthCheckResponse
# Callers need no secret, so they get threads of their own and cannot starve providers.
_THREADS = ThreadPoolExecutor(MAX_WATCHERS + 8)


def health(
    gate: Gate, servicer: HealthServicer, stopping: threading.Event
) -> grpc.GenericRpcHandler:
    """The servicer behind the gate. Left to itself it ends no watch, which would hold up a stop."""
    seats = threading.Semaphore(MAX_WATCHERS)

    def check(requests: Iterator[bytes], context: grpc.ServicerContext) -> bytes:
        with gate.passage("Check", context):
            request = wire.parse(pb.HealthCheckRequest, only(requests))
            return servicer.Check(request, context).SerializeToString()

    def watch(requests: Iterator[bytes], context: grpc.ServicerContext) -> Iterator[bytes]:
        with gate.passage("Watch", context):
            request = wire.parse(pb.HealthCheckRequest, only(requests))
            if not servicer.Check(request, context).status:  # or it would keep the name for ever
                raise Refusal(Code.NOT_FOUND, "There is no such service.")
            if not seats.acquire(blocking=False):
                raise Refusal(Code.RESOURCE_EXHAUSTED, "Too many are watching. Use Check.")
        try:
            for answer in servicer.Watch(request, context):
                yield answer.SerializeToString()
                if stopping.is_set() and answer.status == _Status.NOT_SERVING:
                    return
        finally:
            seats.release()

    for method in (check, watch):
        vars(method)["experimental_thread_pool"] = _THREADS
    methods: dict[str, grpc.RpcMethodHandler[Any, Any]] = {
        "Check": grpc.stream_unary_rpc_method_handler(check),
        "Watch": grpc.stream_stream_rpc_method_handler(watch),
    }
    return grpc.method_handlers_generic_handler(SERVICE_NAME, methods)


def reflection(gate: Gate, services: Sequence[str], admit: Admit) -> list[grpc.GenericRpcHandler]:
    # The two versions have the same messages.
    names = [f"grpc.reflection.{version}.ServerReflection" for version in ("v1", "v1alpha")]

    def info(requests: Iterator[bytes], context: grpc.ServicerContext) -> Iterator[bytes]:
        with gate.passage("ServerReflectionInfo", context):
            admit(bearer(context))
            servicer: Any = ReflectionServicer([*services, SERVICE_NAME])
            parsed = (wire.parse(ServerReflectionRequest, request) for request in requests)
            for response in servicer.ServerReflectionInfo(parsed, context):
                yield response.SerializeToString()

    method: grpc.RpcMethodHandler[Any, Any] = grpc.stream_stream_rpc_method_handler(info)
    return [
        grpc.method_handlers_generic_handler(name, {"ServerReflectionInfo": method})
        for name in names
    ]
