"""Take a provider's document chunk by chunk, and accept it only once the whole is checked."""

import hashlib
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from fedvol_core.errors import ProtocolError
from fedvol_core.limits import CHUNK_BYTES
from fedvol_core.mode import Round
from fedvol_core.protocol.refusal import Code, Refusal
from fedvol_core.protocol.wire import require
from fedvol_protos import documents_pb2 as pb
from fedvol_protos.provider_pb2 import Upload
from fedvol_server import events
from fedvol_server.storage.documents import Doc, Head, answer_kind
from fedvol_server.storage.store import Provider, Store, Study
from fedvol_server.study import lifecycle, retention
from fedvol_server.study.checks import CHECKERS, Derived

# A check takes many times its document's size, and the allocator keeps that for the thread that
# used it. So documents of several chunks take turns on these threads, however many arrive at once.
_LARGE_CHECKS = ThreadPoolExecutor(2, "fedvol-checking")


def receive(
    store: Store, caller: Callable[[], tuple[Study, Provider]], upload: Upload, chunk: pb.Chunk
) -> tuple[int, str]:
    """Take one chunk. Returns the offset to send next, and the study's id."""
    with store.transaction():
        study, provider = caller()
        mode = store.mode(study.id)
        round = mode.round_taking(upload)
        if not (round and round.sends):
            raise ProtocolError("There is no such kind of upload.")
        kind = _kinds(store, study, round.sends.kind)[-1]
        head = _head(store, study, provider, round, chunk)
        if chunk.offset != head.received or head.received == head.size:
            return head.received, study.id
        if chunk.offset + len(chunk.data) < chunk.size:
            return _append(store, study, provider, kind, head, chunk), study.id
        data = bytearray(chunk.data)
        if head.received:
            data = store.documents.buffer(study.id, kind, provider.position, chunk.data)
        check = CHECKERS[round.sends.kind](store, study, provider)

    # Checking a large document takes long, and other calls need the store meanwhile.
    try:
        whole = hashlib.sha256(data).digest()
        require(whole == chunk.digest, "The chunks do not make the document that they name.")
        derived = _LARGE_CHECKS.submit(check, data).result() if head.received else check(data)
    except ProtocolError:
        with store.transaction():
            if store.documents.head(study.id, kind, provider.position) == head:
                store.documents.erase(study.id, [kind], provider.position)
        raise

    with store.transaction():
        study, provider = caller()
        head = _head(store, study, provider, round, chunk)
        if head.received != chunk.offset:
            return head.received, study.id
        _append(store, study, provider, kind, head, chunk)
        provider.declined = ""
        _accept(store, study, provider, round, derived)
        retention.note_submission(store, study)
        store.save_provider(provider)
        lifecycle.advance(store, study)
    events.info(
        "provider-sent", study=study.id, provider=provider.position, document=round.sends.kind
    )
    return chunk.size, study.id


def _kinds(store: Store, study: Study, sent: str) -> list[str]:
    """What messages of this kind are stored as. The last is for the present round."""
    if sent != Doc.ANSWER:
        return [sent]
    count = lifecycle.question_count(store, study)
    return [*map(answer_kind, range(1, count)), answer_kind(count)]


def _accept(store: Store, study: Study, provider: Provider, round: Round, derived: Derived) -> None:
    for (kind, position), data in derived.documents.items():
        store.documents.put(study.id, kind, data, position)
    study.key_check = derived.key_check or study.key_check
    if round.reaches:
        provider.stage = round.reaches
    elif round.sends:  # one answers for all, and the others' unfinished uploads are of no use
        store.documents.erase(study.id, [Doc(round.sends.kind)])
        study.phase = store.mode(study.id).after(study.phase)


def _head(store: Store, study: Study, provider: Provider, round: Round, chunk: pb.Chunk) -> Head:
    """How much the store has of the chunk's document. Refuses a chunk that it may not take."""
    assert round.sends
    kind = round.sends.kind
    if chunk.size > (most := round.sends.largest):
        raise Refusal(Code.RESOURCE_EXHAUSTED, f"The {kind} may have at most {most:,} bytes.")
    require(
        len(chunk.digest) == 32
        and 0 < len(chunk.data) == min(CHUNK_BYTES, chunk.size - chunk.offset),
        f"A chunk has a 32-byte digest and, unless it ends its document, {CHUNK_BYTES:,} bytes.",
    )
    if not round.reaches and study.phase > round.phase:
        return Head(0, chunk.digest, chunk.size, chunk.size)  # another's answer came first
    # An answer may be sent again after the next question is out, if its receipt was lost.
    for one in _kinds(store, study, kind):
        head = store.documents.head(study.id, one, provider.position)
        if head and (head.digest, head.size) == (chunk.digest, chunk.size):
            return head
    if head and head.received == head.size:
        raise Refusal(Code.ALREADY_EXISTS, f"This provider has already sent other {kind}.")
    if study.phase is not round.phase:
        raise Refusal(Code.FAILED_PRECONDITION, f"The study is not in its {kind} round.")
    return Head(0, chunk.digest, chunk.size, 0)


def _append(
    store: Store, study: Study, provider: Provider, kind: str, head: Head, chunk: pb.Chunk
) -> int:
    if not head.received:
        head = store.documents.begin(study.id, kind, provider.position, chunk.digest, chunk.size)
    return store.documents.append(head, chunk.data).received
