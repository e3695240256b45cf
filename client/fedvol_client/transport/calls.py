"""The transport over remote calls: documents are cut into chunks, and lost calls are repeated."""

import random
import time
from collections.abc import Callable
from typing import Protocol, TypeVar

from google.protobuf.message import Message

from fedvol_client.transport.interface import SHORT_PATIENCE, Unreachable
from fedvol_core.limits import CHUNK_BYTES, MAX_CELLS, MAX_ENVELOPE_BYTES
from fedvol_core.protocol.keys import digest
from fedvol_core.protocol.wire import require
from fedvol_protos import provider_pb2 as pb
from fedvol_protos.documents_pb2 import Chunk, Signed

Response = TypeVar("Response", bound=Message)

LONGEST_PAUSE = 30.0  # seconds between two tries
MAX_DOWNLOAD_BYTES = (2 << 30) - 1  # the most that a protobuf message can hold

_USUAL_LARGEST = 256 << 20
_LARGEST = {
    pb.DOWNLOAD_ROSTER: 4 << 20,
    pb.DOWNLOAD_ENVELOPE: MAX_ENVELOPE_BYTES,
    pb.DOWNLOAD_PLAN: 2 * MAX_CELLS + 1000,
}


class Link(Protocol):
    """Carries single calls to a coordinator."""

    def call(self, rpc: str, secret: str, request: Message, response: type[Response]) -> Response:
        """Make one call, such as "ProviderService/Poll". Raises Refusal or Unreachable."""


class Calls:
    """A Transport that makes the calls of ProviderService over a link."""

    is_connected = True

    def __init__(
        self, link: Link, credential: str = "", on_retry: Callable[[str], None] = lambda fault: None
    ) -> None:
        self.patience = SHORT_PATIENCE
        self.credential = credential
        self._link = link
        self.on_retry = on_retry

    def enrol(self, token: str, enrolment: bytes) -> None:
        request = pb.EnrolRequest(
            enrolment=Signed.FromString(enrolment),
            credential_digest=digest(self.credential.encode()),
        )
        self.call("Enrol", request, pb.EnrolResponse, token)

    def poll(self, wait_seconds: int) -> pb.PollResponse:
        return self.call("Poll", pb.PollRequest(wait_seconds=wait_seconds), pb.PollResponse)

    def submit(
        self, upload: pb.Upload, epoch: int, data: bytes, on_progress: Callable[[float], None]
    ) -> None:
        whole, offset = digest(data), 0
        # The coordinator says where to go on, which is further ahead when an upload is resumed.
        for _ in range(3 * (len(data) // CHUNK_BYTES + 1)):
            piece = data[offset : offset + CHUNK_BYTES]
            chunk = Chunk(digest=whole, size=len(data), offset=offset, data=piece)
            request = pb.SubmitRequest(upload=upload, epoch=epoch, chunk=chunk)
            offset = self.call("Submit", request, pb.SubmitResponse).received
            if offset >= len(data):
                return
            on_progress(offset / len(data))
        require(False, "The coordinator keeps asking for chunks that it was sent.")

    def fetch(self, kind: pb.Download, epoch: int) -> bytes:
        def chunk(offset: int) -> Chunk:
            request = pb.FetchRequest(download=kind, epoch=epoch, offset=offset)
            chunk = self.call("Fetch", request, pb.FetchResponse).chunk
            most = _LARGEST.get(kind, _USUAL_LARGEST)
            require(chunk.size <= most, "The coordinator's document is too large.")
            require(
                len(chunk.data) == min(CHUNK_BYTES, chunk.size - offset),
                "The coordinator sent a chunk of the wrong length.",
            )
            return chunk

        return download(chunk)

    def decline(self, request: pb.DeclineRequest, token: str | None) -> None:
        self.call("Decline", request, pb.DeclineResponse, token)

    def leave(self) -> None:
        self.call("Leave", pb.LeaveRequest(), pb.LeaveResponse)

    def call(
        self, rpc: str, request: Message, response: type[Response], secret: str | None = None
    ) -> Response:
        """Any one call of ProviderService, by default with the credential."""

        def call() -> Response:
            name = f"ProviderService/{rpc}"
            return self._link.call(name, secret or self.credential, request, response)

        return retried(call, self.patience, self.on_retry)


def retried(
    call: Callable[[], Response], patience: float, on_retry: Callable[[str], None]
) -> Response:
    """`call()`, again and again for `patience` seconds while the coordinator is out of reach.

    gRPC's own retries go by status alone, and a proxy's error page can bear any status.
    """
    start, pause = time.monotonic(), 0.1
    while True:
        try:
            return call()
        except Unreachable as error:
            if time.monotonic() + pause > start + patience:
                raise
            on_retry(str(error))
        time.sleep(pause * random.uniform(0.5, 1))
        pause = min(2 * pause, LONGEST_PAUSE)


def download(fetch: Callable[[int], Chunk]) -> bytes:
    """A whole document, given a way to fetch its chunk at an offset."""
    first = fetch(0)
    require(first.size <= MAX_DOWNLOAD_BYTES, "The coordinator's document is too large.")
    data = bytearray(first.data)
    while len(data) < first.size:
        piece = fetch(len(data)).data
        require(piece, "The coordinator sent an empty chunk.")
        data += piece
    whole = bytes(data)
    require(digest(whole) == first.digest, "The coordinator's document arrived damaged.")
    return whole
