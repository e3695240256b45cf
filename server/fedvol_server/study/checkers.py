"""For each kind of upload: read from the store what checking it needs, and return the check.

A check needs no store, so it runs outside the transaction. It raises ProtocolError, or returns what
is to be stored beside the document.
"""

from collections.abc import Callable
from dataclasses import dataclass, field

from fedvol_core.private.mode import PrivateMode
from fedvol_core.trusted import codec
from fedvol_core.utilities.scale import Scale
from fedvol_protos import documents_pb2 as pb
from fedvol_server.storage.documents import Kind
from fedvol_server.storage.store import Provider, Store, Study
from fedvol_server.study import checks, lifecycle


@dataclass(frozen=True)
class Derived:
    """What the coordinator keeps of a checked document, besides the document."""

    documents: dict[tuple[Kind, int], bytes] = field(default_factory=dict)  # by kind and position
    key_check: bytes = b""


Check = Callable[[bytearray], Derived]


def _key(store: Store, study: Study, provider: Provider) -> Check:
    sender, members = lifecycle.enrolment_of(store, provider), store.present(study)
    roster = store.documents.get(study.id, Kind.ROSTER)

    def check(data: bytearray) -> Derived:
        proposal, key_check = checks.check_proposal(
            data, study, sender, pb.Roster.FromString(roster)
        )
        envelopes = {
            (Kind.ENVELOPE, member.position): envelope.SerializeToString()
            for member, envelope in zip(members, proposal.envelopes, strict=True)
        }
        return Derived(envelopes, key_check)

    return check


def _cells(store: Store, study: Study, provider: Provider) -> Check:
    terms, sender = lifecycle.terms_of(store, study), lifecycle.enrolment_of(store, provider)

    def check(data: bytearray) -> Derived:
        summary = checks.check_cells(data, study, sender, terms)
        return Derived({(Kind.CELL_SUMMARY, provider.position): summary})

    return check


def _shape(store: Store, study: Study, provider: Provider) -> Check:
    terms, sender = lifecycle.terms_of(store, study), lifecycle.enrolment_of(store, provider)
    scale, summary = _scale(store, study), _summary(store, provider)

    def check(data: bytearray) -> Derived:
        checks.check_shape(data, study, sender, terms, scale, summary)
        return Derived()

    return check


def _blocks(store: Store, study: Study, provider: Provider) -> Check:
    terms, sender = lifecycle.terms_of(store, study), lifecycle.enrolment_of(store, provider)
    scale, summary = _scale(store, study), _summary(store, provider)
    plan = store.documents.get(study.id, Kind.PLAN, provider.position)
    whitening = store.documents.get(study.id, Kind.WHITENING)

    def check(data: bytearray) -> Derived:
        checks.check_blocks(data, study, sender, terms, plan, whitening, scale, summary)
        return Derived()

    return check


def _scale(store: Store, study: Study) -> Scale:
    roster = pb.Roster.FromString(store.documents.get(study.id, Kind.ROSTER))
    return codec.read_scale(roster, len(lifecycle.terms_of(store, study).features))


def _summary(store: Store, provider: Provider) -> pb.CellSummary:
    document = store.documents.get(provider.study, Kind.CELL_SUMMARY, provider.position)
    return pb.CellSummary.FromString(pb.Signed.FromString(document).payload)


def _answer(store: Store, study: Study, provider: Provider) -> Check:
    mode, sender = lifecycle.mode_in(store, study), lifecycle.enrolment_of(store, provider)
    questions = store.documents.get(study.id, Kind.QUESTIONS)
    number = lifecycle.question_count(store, study)
    assert isinstance(mode, PrivateMode)

    def check(data: bytearray) -> Derived:
        mode.read_answer(checks.signed_by(pb.NoisyAnswer, data, study, sender), questions, number)
        return Derived()

    return check


CHECKERS: dict[str, Callable[[Store, Study, Provider], Check]] = {
    Kind.KEY: _key,
    Kind.CELLS: _cells,
    Kind.SHAPE: _shape,
    Kind.BLOCKS: _blocks,
    Kind.ANSWER: _answer,
}
