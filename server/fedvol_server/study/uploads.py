"""Take a provider's document chunk by chunk, and accept it only once the whole is checked."""

import hashlib
import logging
from collections.abc import Callable

from fedvol_core.errors import ProtocolError
from fedvol_core.limits import CHUNK_BYTES
from fedvol_core.protocol import wire
from fedvol_core.protocol.phases import Phase, Stage
from fedvol_core.protocol.refusal import Code, Refusal
from fedvol_core.protocol.wire import require
from fedvol_protos import documents_pb2 as pb
from fedvol_protos.provider_pb2 import UPLOAD_BLOCKS, UPLOAD_CELLS, UPLOAD_KEY, Upload
from fedvol_server.storage.documents import Head, Kind
from fedvol_server.storage.store import Provider, Store, Study
from fedvol_server.study import checks, lifecycle

log = logging.getLogger(__name__)

_UPLOADS = {
    UPLOAD_KEY: (Kind.KEY, Phase.KEY),
    UPLOAD_CELLS: (Kind.CELLS, Phase.CELLS),
    UPLOAD_BLOCKS: (Kind.BLOCKS, Phase.BLOCKS),
}

# Stores what a checked document brings.
Acceptance = Callable[[Study, Provider], None]


def receive(
    store: Store, caller: Callable[[], tuple[Study, Provider]], upload: Upload, chunk: pb.Chunk
) -> tuple[int, str]:
    """Take one chunk. Returns the offset to send next, and the study's id."""
    with store.transaction():
        study, provider = caller()
        require(upload in _UPLOADS, "There is no such kind of upload.")
        kind, phase = _UPLOADS[upload]
        head = _head(store, study, provider, kind, phase, chunk)
        if chunk.offset != head.received or head.received == head.size:
            return head.received, study.id
        if chunk.offset + len(chunk.data) < chunk.size:
            return _append(store, study, provider, kind, head, chunk), study.id
        data = bytearray(chunk.data)
        if head.received:
            data = store.documents.buffer(study.id, kind, provider.position, chunk.data)
        check = _checker(store, study, provider, kind)

    # Checking a large document takes long, and other calls need the store meanwhile.
    try:
        whole = hashlib.sha256(data).digest()
        require(whole == chunk.digest, "The chunks do not make the document that they name.")
        accept = check(data)
    except ProtocolError:
        with store.transaction():
            if store.documents.head(study.id, kind, provider.position) == head:
                store.documents.erase(study.id, [kind], provider.position)
        raise

    with store.transaction():
        study, provider = caller()
        head = _head(store, study, provider, kind, phase, chunk)
        if head.received != chunk.offset:
            return head.received, study.id
        _append(store, study, provider, kind, head, chunk)
        provider.declined = ""
        accept(study, provider)
        store.save_provider(provider)
        lifecycle.advance(store, study)
    log.info("study %s: provider %d sent its %s", study.id, provider.position, kind)
    return chunk.size, study.id


def _head(
    store: Store, study: Study, provider: Provider, kind: Kind, phase: Phase, chunk: pb.Chunk
) -> Head:
    """How much the store has of the chunk's document. Refuses a chunk that it may not take."""
    if chunk.size > (most := checks.largest_upload(kind, lifecycle.terms_of(store, study))):
        raise Refusal(Code.RESOURCE_EXHAUSTED, f"The {kind} may have at most {most:,} bytes.")
    require(
        len(chunk.digest) == 32
        and 0 < len(chunk.data) == min(CHUNK_BYTES, chunk.size - chunk.offset),
        f"A chunk has a 32-byte digest and, unless it ends its document, {CHUNK_BYTES:,} bytes.",
    )
    if kind is Kind.KEY and study.phase > phase:
        return Head(0, chunk.digest, chunk.size, chunk.size)  # some proposal came first
    head = store.documents.head(study.id, kind, provider.position)
    if head and (head.digest, head.size) == (chunk.digest, chunk.size):
        return head
    if head and head.received == head.size:
        raise Refusal(Code.ALREADY_EXISTS, f"This provider has already sent other {kind}.")
    if study.phase is not phase:
        raise Refusal(Code.FAILED_PRECONDITION, f"The study is not in its {kind} round.")
    return Head(0, chunk.digest, chunk.size, 0)


def _append(
    store: Store, study: Study, provider: Provider, kind: Kind, head: Head, chunk: pb.Chunk
) -> int:
    if not head.received:
        head = store.documents.begin(study.id, kind, provider.position, chunk.digest, chunk.size)
    return store.documents.append(head, chunk.data).received


def _checker(
    store: Store, study: Study, provider: Provider, kind: Kind
) -> Callable[[bytearray], Acceptance]:
    """Read what checking the document needs, and return the check, which needs no store."""
    documents = store.documents
    terms, sender = lifecycle.terms_of(store, study), lifecycle.enrolment_of(store, provider)
    roster = documents.get(study.id, Kind.ROSTER) if kind is not Kind.CELLS else b""
    plan = documents.get(study.id, Kind.PLAN, provider.position)
    sent = pb.Signed.FromString(documents.get(study.id, Kind.CELL_SUMMARY, provider.position))

    def key(data: bytearray) -> Acceptance:
        proposal, key_check = checks.check_proposal(
            data, study, sender, pb.Roster.FromString(roster)
        )

        def accept(study: Study, provider: Provider) -> None:
            documents.erase(study.id, [Kind.KEY])
            for member, envelope in zip(store.present(study), proposal.envelopes, strict=True):
                documents.put(
                    study.id, Kind.ENVELOPE, envelope.SerializeToString(), member.position
                )
            study.phase, study.key_check = Phase.CELLS, key_check

        return accept

    def cells(data: bytearray) -> Acceptance:
        summary = checks.check_cells(data, study, sender, terms)

        def accept(study: Study, provider: Provider) -> None:
            documents.put(study.id, Kind.CELL_SUMMARY, summary, provider.position)
            provider.stage = Stage.SENT_CELLS

        return accept

    def blocks(data: bytearray) -> Acceptance:
        scale = wire.read_scale(pb.Roster.FromString(roster), len(terms.features))
        count = pb.CellSummary.FromString(sent.payload).cells
        checks.check_blocks(data, study, sender, terms, plan, scale, count)

        def accept(study: Study, provider: Provider) -> None:
            provider.stage = Stage.SENT_BLOCKS

        return accept

    return {Kind.KEY: key, Kind.CELLS: cells, Kind.BLOCKS: blocks}[kind]
