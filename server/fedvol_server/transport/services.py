"""The gRPC shell around the two services: the one place where errors become status codes."""

import re
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from typing import Any
from urllib.parse import unquote

import grpc
from google.protobuf.descriptor import MethodDescriptor, ServiceDescriptor
from google.protobuf.message_factory import GetMessageClass

from fedvol_core.protocol import wire
from fedvol_core.protocol.endpoint import PROTOCOL, PROTOCOL_KEY, TIME_KEY
from fedvol_core.protocol.refusal import Code, Refusal
from fedvol_server import events
from fedvol_server.api.dispatch import refusal_for, rpc_method

Admit = Callable[[str], None]  # raises a Refusal unless the secret is known

MAX_DETAILS_BYTES = 2_000  # they travel percent-encoded, in metadata that is capped at 8 KiB


@dataclass
class Call:
    """What logs and metrics know of a call."""

    method: str
    code: str = "OK"
    seconds: float = 0.0
    received: int = 0  # bytes
    sent: int = 0


class Gate:
    """Makes the handlers, and takes each call through the same checks, log and metrics.

    Every method is served as a stream of requests, which on the wire is no different. That way a
    stranger is refused on the metadata alone: gRPC would otherwise spend a thread on waiting for a
    request that need never come.
    """

    def __init__(self, observe: Callable[[Call], None] | None = None) -> None:
        self._observe = observe

    def service(
        self, service: ServiceDescriptor, api: object, admit: Admit
    ) -> grpc.GenericRpcHandler:
        def unary(rpc: MethodDescriptor) -> "grpc.RpcMethodHandler[Any, Any]":
            method, request_type = rpc_method(api, rpc.name), GetMessageClass(rpc.input_type)

            def answer(requests: Iterator[bytes], context: grpc.ServicerContext) -> bytes:
                with self.passage(rpc.name, context) as call:
                    admit(secret := bearer(context))
                    request = only(requests)
                    call.received = len(request)
                    response = method(secret, wire.parse(request_type, request)).SerializeToString()
                    call.sent = len(response)
                    return response

            return grpc.stream_unary_rpc_method_handler(answer)

        methods = {rpc.name: unary(rpc) for rpc in service.methods}
        return grpc.method_handlers_generic_handler(service.full_name, methods)

    @contextmanager
    def passage(self, method: str, context: grpc.ServicerContext) -> Iterator[Call]:
        call, start, peer = Call(method), time.monotonic(), _address(context.peer())
        context.set_trailing_metadata(
            ((PROTOCOL_KEY, str(PROTOCOL)), (TIME_KEY, f"{time.time():.0f}"))
        )
        try:
            _check_protocol(context)
            yield call
        except grpc.RpcError:  # from reading the request: the caller has gone
            call.code = "CANCELLED"
            raise
        except Exception as error:
            refusal = refusal_for(error)
            if refusal.code is Code.UNAUTHENTICATED:
                _log_failure(peer, minute=int(start // 60))
            call.code = refusal.code.name
            details = str(refusal).encode(errors="replace")[:MAX_DETAILS_BYTES]
            context.abort(grpc.StatusCode[call.code], details.decode(errors="ignore"))
        finally:
            call.seconds = time.monotonic() - start
            events.debug("call-answered", peer=peer, **vars(call))
            if self._observe:
                self._observe(call)


def bearer(context: grpc.ServicerContext) -> str:
    """The secret in a call's metadata. Raises Refusal if it has none."""
    value = _metadata(context, "authorization") or ""
    if not value.startswith("Bearer "):
        raise Refusal(Code.UNAUTHENTICATED, "The call has no `authorization: Bearer` metadata.")
    return value.removeprefix("Bearer ")


def only(requests: Iterator[bytes]) -> bytes:
    """The single request of a call that arrives as a stream."""
    received = list(islice(requests, 2))
    if not received:
        # An upload that is cut short can look like one that ended, and must be tried again.
        raise Refusal(Code.UNAVAILABLE, "The call's request did not arrive.")
    wire.require(len(received) == 1, "A call carries one request.")
    return received[0]


def _check_protocol(context: grpc.ServicerContext) -> None:
    """A caller that names no version, such as grpcurl, is taken to mean this one."""
    theirs = _metadata(context, PROTOCOL_KEY)
    if theirs is None:
        return
    wire.require(re.fullmatch("[0-9]{1,9}", theirs), f"`{PROTOCOL_KEY}` must be a whole number.")
    if int(theirs) != PROTOCOL:
        way = "Upgrade fedvol on this machine."
        if int(theirs) > PROTOCOL:
            way = "Ask the operator to upgrade fedvol, or install the operator's version."
        raise Refusal(
            Code.UNIMPLEMENTED,
            f"This client speaks protocol {theirs}, and the coordinator speaks {PROTOCOL}. {way}",
        )


@lru_cache(maxsize=10_000)
def _log_failure(peer: str, minute: int) -> None:
    """Once an address and minute, so that a client in a loop cannot flood the log."""
    events.warning("log-in-failed", peer=peer)


def _metadata(context: grpc.ServicerContext, name: str) -> str | None:
    values = (value for key, value in context.invocation_metadata() if key == name)
    return next((value for value in values if isinstance(value, str)), None)


def _address(peer: str) -> str:
    """The IP address in gRPC's "ipv4:127.0.0.1:5000" or "ipv6:%5B::1%5D:5000"."""
    return unquote(peer).partition(":")[2].rpartition(":")[0].strip("[]")
