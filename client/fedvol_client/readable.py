"""A message that a provider sends, spelled out from its own bytes."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from google.protobuf.message import Message

from fedvol_core.arrays import Floats
from fedvol_core.errors import quoted
from fedvol_core.limits import HEAVY_LOSS
from fedvol_core.modes import mode_of
from fedvol_core.protocol import wire
from fedvol_core.terms import Terms
from fedvol_core.trusted import codec
from fedvol_core.trusted.ledger import COARSE_GRIDS, LOSSES
from fedvol_core.utilities import utility_of
from fedvol_protos import documents_pb2 as pb
from fedvol_protos.provider_pb2 import DeclineRequest

_SIGNED: dict[str, type[Message]] = {
    "enrolment": pb.Enrolment,
    "shape": pb.Shape,
    "blocks": pb.BlockList,
}
_PACKED = {"noisy_sums": "<i8", "gram": "<f8", "grams": "<f8"}


def describe(kind: str, data: bytes, terms: Terms, most: int | None) -> Iterator[str]:
    """Lines of text, item by item as the mode declares them.

    Long lists stop after about `most` entries, and say so.
    """
    if kind == "decline":
        yield f"Reason: {wire.parse(DeclineRequest, data).reason}"
    elif kind == "leave":
        yield "A request to erase this provider's submissions."
    elif declared := mode_of(terms).messages.get(kind):
        payload = wire.parse(pb.Signed, data).payload if declared.signed else data
        message = wire.parse(declared.content, payload)
        for item in declared.items:
            if item.code in _SPELLERS:
                yield from _SPELLERS[item.code](message, terms, most)
    elif kind == "key":
        yield from _proposal(wire.parse(pb.KeyProposal, data), terms, most)
    elif kind == "cells":
        yield from _cells(wire.parse(pb.CellReport, data), terms, most)
    elif kind in _SIGNED:  # in rounds that no longer exist
        yield from _fields(wire.parse(_SIGNED[kind], wire.parse(pb.Signed, data).payload), most)


def _fields(message: Message, most: int | None) -> Iterator[str]:
    for field, value in message.ListFields():
        if field.name in _PACKED:
            value = np.frombuffer(value, _PACKED[field.name]).tolist()
        if isinstance(value, bytes | str | int):
            yield f"{field.name}: {value.hex() if isinstance(value, bytes) else repr(value)}"
        else:
            yield f"{field.name}: {' '.join(map(repr, value[: most and 2 * most]))}"
            yield from _rest(len(value), most and 2 * most, "numbers")


def _rest(total: int, most: int | None, what: str) -> Iterator[str]:
    if most is not None and total > most:
        yield f"... and {total - most:,} more {what}"


def _identity(message: pb.Enrolment, terms: Terms, most: int | None) -> Iterator[str]:
    yield f"Provider {quoted(message.provider)} in study {message.study_id}"
    yield f"Public keys {message.verifying_key.hex()} (signing)"
    yield f"            {message.sealing_key.hex()} (sealing)"


def _commitment(message: pb.Enrolment, terms: Terms, most: int | None) -> Iterator[str]:
    yield f"Commitment to the rows, under a salt that is not sent: {message.commitment.hex()}"


def _moments(message: pb.Enrolment, terms: Terms, most: int | None) -> Iterator[str]:
    most = most and 5 * most
    width = max(7, *map(len, terms.features))
    yield f"{'feature':<{width}} {'count':>12} {'mean':>24} {'sum of squares':>24}"
    rows = zip(terms.features[:most], message.count, message.mean, message.squares, strict=False)
    for name, count, mean, squares in rows:
        yield f"{name:<{width}} {count:>12} {mean!r:>24} {squares!r:>24}"
    yield from _rest(len(terms.features), most, "features")


def _losses(message: pb.Enrolment, terms: Terms, most: int | None) -> Iterator[str]:
    for loss, is_heavy in zip(LOSSES, message.losses, strict=False):
        yield f"{HEAVY_LOSS:.0%} or more of the rows {loss}: {'yes' if is_heavy else 'no'}"


def _sample(message: pb.CellReport, terms: Terms, most: int | None) -> Iterator[str]:
    sample = np.frombuffer(message.list.sample, dtype="<u8")
    yield "A sample of the cells on a coarser grid: token, and rows up to 3"
    for entry in sample[:most].tolist():
        yield f"{entry >> 2:016x} {entry & 3}"
    yield from _rest(len(sample), most, "cells")


def _noisy(message: Any, terms: Terms, most: int | None) -> Iterator[str]:
    sums = np.frombuffer(message.noisy_sums, dtype="<i8")
    shown = sums[: most and 2 * most].tolist()
    topic = f" ({message.topic})" if isinstance(message, pb.NoisyAnswer) else ""
    yield f"{len(sums):,} sums with noise added{topic}, as whole numbers in a fixed unit:"
    for start in range(0, len(shown), 5):
        yield " ".join(f"{value:>15}" for value in shown[start : start + 5])
    yield from _rest(len(sums), len(shown), "sums")


def _proposal(message: pb.KeyProposal, terms: Terms, most: int | None) -> Iterator[str]:
    yield "A random secret, sealed to each provider:"
    for document in message.envelopes[:most]:
        envelope = wire.parse(pb.Envelope, document.payload)
        sealed = envelope.sealed_secret.hex()
        yield f"{quoted(envelope.recipient)} {sealed if most is None else sealed[:32] + '...'}"
    yield from _rest(len(message.envelopes), most, "providers")


def _cells(message: pb.CellReport, terms: Terms, most: int | None) -> Iterator[str]:
    summary = wire.parse(pb.CellSummary, message.summary.payload)
    cells = codec.read_cells(message.list, summary)
    coarse = zip(summary.coarse_cells, COARSE_GRIDS, strict=True)
    yield f"{summary.rows:,} rows in {summary.cells:,} cells"
    if summary.emptied_cells:
        yield f"{summary.emptied_cells:,} more cells, with 0 rows, were emptied by merging"
    yield "Cells on coarser grids: " + ", ".join(f"{n:,} at {step} × omega" for n, step in coarse)
    yield f"{'token':<32} {'tag':<8} rows"
    for token, tag, count in zip(cells.tokens[:most], cells.tags, cells.counts, strict=False):
        yield f"{token.tobytes().hex()} {tag.tobytes().hex()} {count:>4}"
    yield from _rest(len(cells), most, "cells")


def _blocks(message: pb.BlockList, terms: Terms, most: int | None) -> Iterator[str]:
    names = utility_of(terms).features.names
    placement, grams = codec.read_blocks(message, len(names))
    side = most and most + 1
    yield f"Planned blocks: {len(placement):,}. Gram matrices (standardised): {len(grams):,}"
    for number, gram in enumerate(grams[: most and 2]):
        planned = np.flatnonzero(placement == number)
        holds = ", ".join([*map(str, planned[:side]), *_rest(len(planned), side, "blocks")])
        yield f"Matrix {number}, of planned block {holds}:"
        yield from _matrix(gram, names, most)
    yield from _rest(len(grams), most and 2, "matrices")


def _row_matrix(message: pb.BlockList, terms: Terms, most: int | None) -> Iterator[str]:
    utility = utility_of(terms)
    (gram,) = codec.read_blocks(message, *utility.widths)[1]
    yield "The Gram matrix of all rows, standardised:"
    yield from _matrix(gram, utility.features_of(len(gram)).names, most)


def _shape(message: pb.Shape, terms: Terms, most: int | None) -> Iterator[str]:
    names = utility_of(terms).features.names
    yield "The Gram matrix of all cells, standardised, with the longest shortened:"
    yield from _matrix(codec.read_shape(message, len(names)), names, most)


def _matrix(gram: Floats, names: Sequence[str], most: int | None) -> Iterator[str]:
    width, side = max(map(len, names)), most and most + 1
    for name, row in zip(names[:side], gram.tolist(), strict=False):
        numbers = (f"{x!r:>24}" if most is None else f"{x:>10.4g}" for x in row[:side])
        yield f"  {name:<{width}} {' '.join(numbers)}"
    yield from _rest(len(names), side, "rows and columns")


# Digests that bind a message to what it answers are not shown, and some items show with another.
_SPELLERS: dict[str, Callable[[Any, Terms, int | None], Iterator[str]]] = {
    "identity": _identity,
    "commitment": _commitment,
    "moments": _moments,
    "shape": _shape,
    "noisy-sums": _noisy,
    "noisy-answers": _noisy,
    "sealed-secret": _proposal,
    "cell-tokens": _cells,
    "losses": _losses,
    "cell-sample": _sample,
    "grams": _blocks,
    "row-matrix": _row_matrix,
}
