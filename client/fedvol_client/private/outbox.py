"""Every document that a provider sends in a private study is built here.

Each holds one list of sums, and every sum passes through `_noisy`. The only other field that
depends on the rows is the enrolment's salted commitment.
"""

from fedvol_client.private.commitment import commitment
from fedvol_client.private.noise import with_noise
from fedvol_client.private.sums import TableSums
from fedvol_client.session.invitation import Invitation
from fedvol_client.session.outbox import signed_enrolment
from fedvol_client.session.state import Record
from fedvol_core.private.questions import Asked
from fedvol_core.protocol import keys, wire
from fedvol_protos import documents_pb2 as pb

# A reason for declining may give a count, so this is sent in its place.
UNSAID = "Its client cannot go on. In a private study only the provider is told why."


def enrolment(invitation: Invitation, record: Record, table: TableSums, first: Asked) -> pb.Signed:
    """Two public keys, the commitment, and the answer to the question that the terms ask."""
    figures = pb.Enrolment(
        noisy_sums=_noisy(table, first), commitment=commitment(record.salt, record.table)
    )
    return signed_enrolment(figures, invitation, record)


def answer(
    record: Record, table: TableSums, asked: Asked, context: bytes, question: bytes
) -> pb.Signed:
    """The answer to a later question, whose bytes are `question`."""
    message = pb.NoisyAnswer(
        context=context,
        question_digest=keys.digest(question),
        topic=asked.question.topic,
        noisy_sums=_noisy(table, asked),
    )
    return wire.signed(message, bytes.fromhex(record.signing_key))


def _noisy(table: TableSums, asked: Asked) -> bytes:
    """Eight bytes for each sum, whatever its size."""
    return with_noise(table.exact(asked.sums), asked.noise).astype("<i8").tobytes()
