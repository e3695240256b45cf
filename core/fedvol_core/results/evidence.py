"""From the signed submissions behind a result to the ledger that valuation reads."""

from fedvol_core.errors import FedvolError
from fedvol_core.modes import mode_of
from fedvol_core.protocol.keys import digest
from fedvol_core.terms import terms_from_json
from fedvol_core.trusted import codec
from fedvol_core.trusted.ledger import Ledger
from fedvol_protos import documents_pb2 as pb


def result_id(verdict_digest: bytes) -> str:
    """A short name for one version of a result, from the digest of its signed verdict."""
    return verdict_digest.hex()[:12]


def basis_of(submissions: pb.Submissions) -> pb.Basis:
    """The digests of one provider's documents, by which a result names what it rests on."""
    return pb.Basis(
        provider=submissions.provider,
        enrolment_digest=digest(submissions.enrolment.payload),
        cell_summary_digest=digest(submissions.cell_summary.payload),
        blocks_digest=digest(submissions.blocks.payload),
        shape_digest=digest(submissions.shape.payload) if submissions.HasField("shape") else None,
        answer_digests=[digest(answer.payload) for answer in submissions.answers],
    )


def ledger_from(evidence: pb.Evidence) -> Ledger:
    """The ledger in an operator's evidence. Signatures are not checked here."""
    layout = codec.read_layout(evidence.layout)
    if not evidence.layout or len(evidence.submissions) != layout.part_provider.max() + 1:
        raise FedvolError(
            "This needs every provider's submissions, which only the operator has, and only as "
            "long as no provider has left the study and its retention_days are not up."
        )
    return mode_of(terms_from_json(evidence.terms_json)).ledger(evidence)
