"""From the signed submissions behind a result to the pool that valuation reads."""

from fedvol_core.errors import FedvolError, listed
from fedvol_core.games import Pool
from fedvol_core.modes import mode_of
from fedvol_core.protocol import wire
from fedvol_core.protocol.keys import digest
from fedvol_core.results.departures import obstacle_to_going_on
from fedvol_core.terms import terms_from_json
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


def owner_of(evidence: pb.Evidence) -> str | None:
    """The provider whose own copy this is, or None for the operator's."""
    if len(evidence.submissions) != 1 or evidence.layout:
        return None
    # If only one provider has not left, the operator's verdict still rests on them all.
    is_own = len(_valued(evidence)) == 1 or terms_from_json(evidence.terms_json).publish == "all"
    return evidence.submissions[0].provider if is_own else None


def leavers(evidence: pb.Evidence) -> list[str]:
    """Those whose submissions were struck from the operator's evidence when they left."""
    if owner_of(evidence) or not evidence.submissions:
        return []
    held = {one.provider for one in evidence.submissions}
    return [name for name in _valued(evidence) if name not in held]


def pool_from(evidence: pb.Evidence) -> Pool:
    """The pool in an operator's evidence, less any `leavers`. Signatures are not checked here."""
    if owner_of(evidence) or not evidence.submissions:
        raise FedvolError(
            "This needs every provider's submissions, which only the operator has, and only as "
            "long as no provider has left the study and its retention_days are not up."
        )
    terms, staying = (
        terms_from_json(evidence.terms_json),
        [s.provider for s in evidence.submissions],
    )
    if (gone := leavers(evidence)) and (obstacle := obstacle_to_going_on(terms, staying)):
        raise FedvolError(
            f"{listed(gone)} left after the result, and the others cannot be valued alone. "
            f"{obstacle} Use a receipt that you saved before then."
        )
    return mode_of(terms).pool(evidence)


def _valued(evidence: pb.Evidence) -> list[str]:
    return [basis.provider for basis in wire.parse(pb.Verdict, evidence.verdict.payload).basis]
