"""The coordinator trusts nothing that it is sent.

Each of `CHECKERS` reads from the store what checking an upload needs, and returns the check. That
needs no store, so it runs outside the transaction. It raises ProtocolError, or returns what is to
be stored beside the document, and may empty the buffer that it was given.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TypeVar

import numpy as np

from fedvol_core import limits
from fedvol_core.arrays import Floats
from fedvol_core.modes import mode_of
from fedvol_core.private.mode import PrivateMode
from fedvol_core.protocol import keys, wire
from fedvol_core.protocol.declaration import SMALL
from fedvol_core.protocol.wire import require
from fedvol_core.terms import Terms
from fedvol_core.trusted import codec
from fedvol_core.trusted.game.checks import SPREAD_SLACK, check_grams
from fedvol_core.utilities import utility_of
from fedvol_core.utilities.influence import SHAPE_BOUND, Bound, block_bound
from fedvol_core.utilities.scale import Profile, Scale
from fedvol_protos import documents_pb2 as pb
from fedvol_server.storage.documents import Doc
from fedvol_server.storage.store import Provider, Store, Study
from fedvol_server.study import lifecycle

Payload = TypeVar("Payload", pb.Shape, pb.BlockList, pb.NoisyAnswer)

_OTHER_WHITENING = "The blocks do not answer the study's whitening."
_OTHER_ROSTER = "The document was made for another study, other terms or another roster."


@dataclass(frozen=True)
class Derived:
    """What the coordinator keeps of a checked document, besides the document."""

    documents: dict[tuple[Doc, int], bytes] = field(default_factory=dict)  # by kind and position
    key_check: bytes = b""


Check = Callable[[bytearray], Derived]


def check_enrolment(
    document: pb.Signed, study_id: str, provider: str, terms_json: str, terms: Terms
) -> None:
    """An enrolment must be signed with its own key, and name this study, sender and terms."""
    # Signed bytes are kept whole, so padding in unknown fields would swell the result's evidence.
    largest = mode_of(terms).messages["enrolment"].largest
    require(document.ByteSize() <= largest, "The enrolment is too long.")
    claimed = wire.parse(pb.Enrolment, document.payload)
    enrolment = wire.verified(pb.Enrolment, document, claimed.verifying_key)
    require(
        (enrolment.study_id, enrolment.provider) == (study_id, provider),
        "The enrolment names another study or provider than its invitation.",
    )
    require(
        enrolment.terms_digest == keys.digest(terms_json.encode()),
        "The terms in the invitation are not the study's. Ask the operator for a new invitation.",
    )
    # A key that nothing can be sealed to would stop every other provider in the key round.
    keys.seal(b"", enrolment.sealing_key, b"")
    mode_of(terms).roster([enrolment])  # which reads and checks its figures


def _key(store: Store, study: Study, provider: Provider) -> Check:
    sender, members = lifecycle.enrolment_of(store, provider), store.present(study)

    def check(data: bytearray) -> Derived:
        proposal = wire.parse(pb.KeyProposal, data)
        require(
            len(proposal.envelopes) == len(members),
            "The proposal must have one envelope for each member of the roster.",
        )
        checks = set()
        for document, member in zip(proposal.envelopes, members, strict=True):
            envelope = wire.verified(pb.Envelope, document, sender.verifying_key)
            require(envelope.context == study.context, _OTHER_ROSTER)
            require(
                (envelope.sender, envelope.recipient) == (sender.provider, member.name)
                and len(envelope.sealed_secret) == keys.SEALED_BYTES
                and len(envelope.key_check) == 16
                and document.ByteSize() <= limits.MAX_ENVELOPE_BYTES,
                "Each envelope must hold a sealed secret from the caller to the next member.",
            )
            checks.add(envelope.key_check)
        require(len(checks) == 1, "The envelopes must all have the same key check.")
        envelopes = {
            (Doc.ENVELOPE, member.position): envelope.SerializeToString()
            for member, envelope in zip(members, proposal.envelopes, strict=True)
        }
        return Derived(envelopes, checks.pop())

    return check


def _cells(store: Store, study: Study, provider: Provider) -> Check:
    terms, sender = store.terms(study.id), lifecycle.enrolment_of(store, provider)

    def check(data: bytearray) -> Derived:
        report = wire.consume(pb.CellReport, data)
        require(report.summary.ByteSize() <= SMALL, "The summary of the cells is too long.")
        summary = wire.verified(pb.CellSummary, report.summary, sender.verifying_key)
        require(summary.context == study.context, _OTHER_ROSTER)
        require(
            summary.key_check == study.key_check,
            "The tokens were made with another secret or provider key than the study's.",
        )
        codec.read_cells(report.list, summary)
        require(
            terms.merge_radius or not (summary.emptied_cells or report.list.sample),
            "There are emptied cells or a sample, though the terms merge no rows.",
        )
        # With missing values kept, no one feature need count every distinct row, and none counts
        # a row that has no value at all.
        distinct = sum(sender.count) + 1 if terms.missing == "mean" else min(sender.count)
        require(
            summary.cells + summary.emptied_cells <= distinct and max(sender.count) <= summary.rows,
            "The rows and cells disagree with the distinct rows that the provider enrolled with.",
        )
        unit = "rows" if utility_of(terms).is_judged else "cells"
        require(
            getattr(summary, unit) >= terms.min_group,
            f"There are fewer {unit} than the terms' min_group.",
        )
        return Derived({(Doc.CELL_SUMMARY, provider.position): report.summary.SerializeToString()})

    return check


def _shape(store: Store, study: Study, provider: Provider) -> Check:
    """The sender's one Gram matrix must be possible for its moments and cells, and in bounds."""
    terms, sender = store.terms(study.id), lifecycle.enrolment_of(store, provider)
    scale, summary = _scale(store, study), _summary(store, provider)

    def check(data: bytearray) -> Derived:
        shape = _signed_by(pb.Shape, data, study, sender)
        gram = codec.read_shape(shape, utility_of(terms).width)
        _check_grams(gram[None], sender, terms, scale, summary)
        _check_bound(gram, SHAPE_BOUND, summary.cells)
        return Derived()

    return check


def _blocks(store: Store, study: Study, provider: Provider) -> Check:
    """The blocks must answer the sender's plan, and be possible for its moments and cells."""
    terms, sender = store.terms(study.id), lifecycle.enrolment_of(store, provider)
    scale, summary = _scale(store, study), _summary(store, provider)
    plan = store.documents.get(study.id, Doc.PLAN, provider.position)
    whitening = store.documents.get(study.id, Doc.WHITENING)

    def check(data: bytearray) -> Derived:
        blocks = _signed_by(pb.BlockList, data, study, sender)
        require(
            blocks.plan_digest == keys.digest(plan)
            and len(blocks.placement) == pb.Plan.FromString(plan).blocks,
            "The blocks do not answer this provider's plan.",
        )
        require(blocks.whitening_digest == (whitening and keys.digest(whitening)), _OTHER_WHITENING)
        width = pb.Plan.FromString(plan).width or utility_of(terms).width
        _, grams = codec.read_blocks(blocks, width)
        _check_grams(grams, sender, terms, scale, summary)
        if whitening and (bound := block_bound(terms, codec.read_whitening(whitening, width))):
            _check_bound(grams.sum(axis=0), bound, summary.cells)
        return Derived()

    return check


def _scale(store: Store, study: Study) -> Scale:
    roster = pb.Roster.FromString(store.documents.get(study.id, Doc.ROSTER))
    return codec.read_scale(roster, len(store.terms(study.id).features))


def _summary(store: Store, provider: Provider) -> pb.CellSummary:
    document = store.documents.get(provider.study, Doc.CELL_SUMMARY, provider.position)
    return pb.CellSummary.FromString(pb.Signed.FromString(document).payload)


def _answer(store: Store, study: Study, provider: Provider) -> Check:
    mode, sender = store.mode(study.id), lifecycle.enrolment_of(store, provider)
    questions = store.documents.get(study.id, Doc.QUESTIONS)
    number = lifecycle.question_count(store, study)
    assert isinstance(mode, PrivateMode)

    def check(data: bytearray) -> Derived:
        mode.read_answer(_signed_by(pb.NoisyAnswer, data, study, sender), questions, number)
        return Derived()

    return check


def _signed_by(kind: type[Payload], data: bytearray, study: Study, sender: pb.Enrolment) -> Payload:
    """The message in a document that the sender signed for this roster."""
    message = wire.verified(kind, wire.parse(pb.Signed, data), sender.verifying_key)
    require(message.context == study.context, _OTHER_ROSTER)
    return message


def _check_bound(gram: Floats, bound: Bound, cells: int) -> None:
    measured = gram if bound.whitening is None else bound.whitening.T @ gram @ bound.whitening
    require(
        np.trace(measured) <= SPREAD_SLACK * cells * bound.influence * len(gram),
        "The Gram matrices hold more than so many shortened cells can.",
    )


def _check_grams(
    grams: Floats, sender: pb.Enrolment, terms: Terms, scale: Scale, summary: pb.CellSummary
) -> None:
    moments = codec.read_moments(sender, len(terms.features))
    check_grams(terms, grams, Profile(sender.provider, moments, summary.rows, summary.cells), scale)


CHECKERS: dict[str, Callable[[Store, Study, Provider], Check]] = {
    Doc.KEY: _key,
    Doc.CELLS: _cells,
    Doc.SHAPE: _shape,
    Doc.BLOCKS: _blocks,
    Doc.ANSWER: _answer,
}
