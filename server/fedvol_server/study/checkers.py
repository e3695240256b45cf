"""For each kind of upload: read from the store what checking it needs, and return the check.

A check needs no store, so it runs outside the transaction. It raises ProtocolError, or returns what
is to be stored beside the document.
"""

from collections.abc import Callable
from dataclasses import dataclass, field

from fedvol_core.protocol import wire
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


def _blocks(store: Store, study: Study, provider: Provider) -> Check:
    terms, sender = lifecycle.terms_of(store, study), lifecycle.enrolment_of(store, provider)
    roster = store.documents.get(study.id, Kind.ROSTER)
    plan = store.documents.get(study.id, Kind.PLAN, provider.position)
    summary = store.documents.get(study.id, Kind.CELL_SUMMARY, provider.position)

    def check(data: bytearray) -> Derived:
        scale = wire.read_scale(pb.Roster.FromString(roster), len(terms.features))
        cells = pb.CellSummary.FromString(pb.Signed.FromString(summary).payload)
        checks.check_blocks(data, study, sender, terms, plan, scale, cells)
        return Derived()

    return check


CHECKERS: dict[Kind, Callable[[Store, Study, Provider], Check]] = {
    Kind.KEY: _key,
    Kind.CELLS: _cells,
    Kind.BLOCKS: _blocks,
}
