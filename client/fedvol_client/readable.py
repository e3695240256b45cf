"""A message that a provider sends, spelled out field by field from its own bytes."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from google.protobuf.message import Message

from fedvol_core.errors import quoted
from fedvol_core.limits import HEAVY_LOSS
from fedvol_core.protocol import wire
from fedvol_core.terms import Terms
from fedvol_core.trusted.ledger import COARSE_GRIDS, LOSSES
from fedvol_protos import documents_pb2 as pb
from fedvol_protos.provider_pb2 import DeclineRequest

_UNSIGNED: dict[str, type[Message]] = {
    "decline": DeclineRequest,
    "key": pb.KeyProposal,
    "cells": pb.CellReport,
}
# By the kind of a message, or by the name of a field that holds one.
_SIGNED: dict[str, type[Message]] = {
    "enrolment": pb.Enrolment,
    "answer": pb.NoisyAnswer,
    "shape": pb.Shape,
    "blocks": pb.BlockList,
    "envelopes": pb.Envelope,
    "summary": pb.CellSummary,
}
_PACKED = {"noisy_sums": "<i8", "gram": "<f8", "grams": "<f8", "sample": "<u8"}
_PACKED |= {"tokens": "V16", "tags": "V4"}
# A field that is not here is shown under its own name.
_MEANINGS = {
    "context": "Digest of the study, its terms and its providers",
    "verifying_key": "Public key for signing",
    "sealing_key": "Public key for sealing",
    "commitment": "Commitment to the rows, under a salt that is not sent",
    "noisy_sums": "Sums with noise added, as whole numbers in a fixed unit",
    "count": "Each feature's count",
    "mean": "Each feature's mean",
    "squares": "Each feature's sum of squares",
    "losses": f"Whether {HEAVY_LOSS:.0%} or more of the rows were {', '.join(LOSSES)}",
    "sealed_secret": "A random secret, sealed to that recipient",
    "coarse_cells": f"Cells on grids of {', '.join(map(str, COARSE_GRIDS))} × omega",
    "emptied_cells": "More cells, with 0 rows, that merging emptied",
    "tokens": "Each cell's token",
    "counts": "Each cell's rows",
    "tags": "Each cell's tag",
    "sample": "Some cells of a coarser grid, each as 4 × its token + its rows up to 3",
    "placement": "The matrix that holds each planned block",
    "gram": "Upper triangle of the standardised Gram matrix of all cells, the longest shortened",
    "grams": "Upper triangles of the standardised Gram matrices",
}
_ON_A_LINE = 4


def describe(kind: str, data: bytes, terms: Terms, most: int | None) -> Iterator[str]:
    """Lines of text. A list stops after `most` lines, and says so."""
    if kind == "leave":
        yield "A request to erase this provider's submissions."
    elif kind in _UNSIGNED:
        yield from _fields(wire.parse(_UNSIGNED[kind], data), most)
    elif kind in _SIGNED:
        message = wire.parse(_SIGNED[kind], wire.parse(pb.Signed, data).payload)
        yield from _fields(message, most, terms.features)


def _fields(message: Any, most: int | None, features: Sequence[str] = ()) -> Iterator[str]:
    for field, value in message.ListFields():
        meaning = _MEANINGS.get(field.name, field.name.replace("_", " ").capitalize())
        if field.name in _SIGNED:
            documents = value if field.is_repeated else [value]
            for document in documents[:most]:
                yield from _fields(wire.parse(_SIGNED[field.name], document.payload), most)
            yield from _rest(documents, most)
        elif field.message_type:
            yield from _fields(value, most)
        elif field.name == "counts":  # as wide as the largest needs
            width = len(value) * 16 // len(message.tokens)
            yield from _list(meaning, np.frombuffer(value, f"<u{width}"), most)
        elif field.name in _PACKED:
            yield from _list(meaning, np.frombuffer(value, _PACKED[field.name]), most)
        elif field.name in ("count", "mean", "squares"):
            yield f"{meaning}:"
            shown = value[: most and most * _ON_A_LINE]
            yield from (f"{x:>22} {quoted(name)}" for x, name in zip(shown, features, strict=False))
            yield from _rest(value, len(shown))
        elif field.is_repeated:
            yield from _list(meaning, np.array(value), most)
        else:
            yield f"{meaning}: {_spelt(value)}"


def _list(meaning: str, values: Any, most: int | None) -> Iterator[str]:
    yield f"{meaning} ({len(values):,}):"
    shown = values[: most and most * _ON_A_LINE]
    for start in range(0, len(shown), _ON_A_LINE):
        yield " ".join(f"{_spelt(one):>22}" for one in shown[start : start + _ON_A_LINE].tolist())
    yield from _rest(values, len(shown))


def _rest(values: Sequence[object], shown: int | None) -> Iterator[str]:
    if shown is not None and len(values) > shown:
        yield f"... and {len(values) - shown:,} more"


def _spelt(value: object) -> str:
    return value.hex() if isinstance(value, bytes) else str(value)
