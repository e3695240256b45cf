"""A receipt: a signed result with the signed submissions that it rests on, as one JSON file."""

import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fedvol.analysis.analysed import AnalysedResult
from fedvol_core.errors import FedvolError, InputError, ProtocolError
from fedvol_core.protocol import wire
from fedvol_io.files import write_private
from fedvol_io.stored import read_stored, stored_bytes
from fedvol_protos.documents_pb2 import Evidence, Verdict

FORMAT = 1
MAX_RECEIPT_BYTES = 3 << 30

_WHAT = "a receipt (`fedvol study result NAME --receipt FILE` writes one)"


@dataclass(frozen=True)
class _Stored:
    result: Any  # a copy of the signed result, for people to read
    evidence: bytes  # an Evidence message, in base 64


def write_receipt(path: Path, result: AnalysedResult) -> None:
    """Write a private file, unless that would replace a fuller receipt of the same result."""
    data = receipt_bytes(result)
    if result._evidence and _holds_more(path, result._evidence):
        raise InputError(
            f"{path} is a receipt of this result with submissions that the new one lacks, and may "
            "be their last copy. Give another name, or delete it first."
        )
    # It holds Gram matrices, which are not for everyone on the machine.
    write_private(path, data)


def _holds_more(path: Path, new: Evidence) -> bool:
    """The coordinator erases submissions when a provider leaves, or retention_days are up."""
    try:
        old = read_evidence(path) if starts_as_receipt(path) else Evidence()
    except FedvolError:
        return False
    return old.verdict == new.verdict and len(old.submissions) > len(new.submissions)


def lacks_submissions(evidence: Evidence) -> bool:
    """Whether the result rests on more submissions than are at hand."""
    return len(evidence.submissions) < len(wire.parse(Verdict, evidence.verdict.payload).basis)


def receipt_bytes(result: AnalysedResult) -> bytes:
    """The contents of a receipt. A result read from JSON has no signatures, and is refused."""
    evidence = result._evidence
    if evidence is None:
        raise FedvolError("This result was read from JSON, so it has no signatures to export.")
    if result._terms.protects_nobody:
        raise InputError(
            "This simulation valued the rows as they are, so a receipt could give them away. For "
            "one, rehearse a study: set epsilon = 3 or trust_coordinator = true in the terms."
        )
    stored = _Stored(_signed_result(evidence), evidence.SerializeToString())
    return stored_bytes(stored, FORMAT)


def starts_as_receipt(path: Path) -> bool:
    """Judged by its first keys, since a receipt, or a table mistaken for one, may be huge."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return bool(re.search(rb'"(result|evidence)"\s*:', file.read(64)))


def read_evidence(path: Path) -> Evidence:
    """The evidence in a receipt, once the coordinator's signature on its result is checked."""
    stored = read_stored(path, _Stored, _WHAT, FORMAT, limit=MAX_RECEIPT_BYTES)
    try:
        evidence = wire.parse(Evidence, stored.evidence)
        AnalysedResult._from_evidence(evidence)
    except ProtocolError as error:
        raise ProtocolError(f"{path} has been altered. {error}") from None
    if stored.result != _signed_result(evidence):
        raise ProtocolError(
            f"{path} has been edited: it shows another result than the coordinator signed."
        )
    return evidence


def _signed_result(evidence: Evidence) -> Any:
    return json.loads(wire.parse(Verdict, evidence.verdict.payload).result_json)
