"""Check a receipt file from end to end: its signatures, its invitation and delivered tables."""

from collections.abc import Container, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from fedvol.receipts.findings import Findings
from fedvol.receipts.receipt import read_evidence
from fedvol.receipts.verification import check_deliverers, verify
from fedvol_client.loaded import load
from fedvol_client.private.commitment import Salt, read_salt
from fedvol_client.reading import ReadOptions, Source
from fedvol_client.session.invitation import Invitation, read_invitation
from fedvol_client.summary.outofcore.workspace import Status
from fedvol_client.summary.table import silent
from fedvol_core.errors import InputError, ProtocolError, printable, quoted
from fedvol_core.notes import Note
from fedvol_core.protocol.keys import fingerprint
from fedvol_core.protocol.wire import require
from fedvol_core.results.authenticity import Authentic, check_evidence
from fedvol_protos.documents_pb2 import Evidence

_HEADINGS = {
    "confirmed": "OK",
    "inconclusive": "Inconclusive",
    "unchecked": "Not checked",
    "suspicions": "Suspect",
    "mismatches": "MISMATCH",
}


@dataclass(frozen=True)
class Verification:
    """What checking a receipt found. It is true only if `verified`, and prints as the findings."""

    findings: Findings
    roster_fingerprint: str | None  # None if the signatures do not hold
    _has_rows: bool = False

    @property
    def verified(self) -> bool:
        """Whether nothing mismatched. Only what is in `findings.confirmed` was established."""
        return not self.findings.mismatches

    @property
    def conclusive(self) -> bool:
        """Whether rows were given, and no test of them failed or was inconclusive."""
        return self.verified and self._has_rows and not self.findings.inconclusive

    def to_dict(self) -> dict[str, Any]:
        """The verification as JSON values."""
        head = {"verified": self.verified, "conclusive": self.conclusive}
        return {**head, "roster_fingerprint": self.roster_fingerprint, **asdict(self.findings)}

    def _lines(self) -> list[tuple[str, str]]:
        """Each finding's kind, and its sentence under a heading."""
        return [
            (kind, f"{heading}: {sentence}")
            for kind, heading in _HEADINGS.items()
            for sentence in getattr(self.findings, kind)
        ]

    def __bool__(self) -> bool:
        return self.verified

    def __str__(self) -> str:
        return "\n".join(printable(line) for _, line in self._lines())


def verify_receipt(
    receipt: Path,
    deliveries: Mapping[str, Sequence[Source]],
    salt_files: Sequence[Path],
    invite: Path | None,
    reading: ReadOptions,
    status: Status = silent,
) -> Verification:
    """Hold a receipt against itself, the invitation at `invite` and each provider's sources."""
    invitation, roster = invite and read_invitation(invite), None
    try:
        evidence = read_evidence(receipt)
        known = check_evidence(evidence)
        roster = fingerprint(known.context)
        if invite and invitation:
            _check_invitation(evidence, known, invitation, invite)
        check_deliverers(evidence, known, [*deliveries])
        salts, tables = _salts(salt_files, known, deliveries), {}
        with ExitStack() as stack:
            for name, sources in deliveries.items():
                loaded = load(sources, known.terms, reading, name, status=status)
                tables[name] = stack.enter_context(loaded).table
            status(Note("verifying"))
            findings = verify(evidence, known, tables, salts, status)
    except ProtocolError as error:
        return Verification(Findings(mismatches=[str(error)]), roster)
    # An invitation names the coordinator's key alone, and a coordinator can make up the rest.
    if invitation:
        findings.confirmed.insert(1, f"The coordinator, study and terms are those of {invite}.")
    else:
        findings.unchecked.append("Whose key the coordinator's is: pass --invite.")
    findings.unchecked.append(
        "Whose keys the providers' are: compare the roster's fingerprint with the one that "
        f"the clients showed: {roster}"
    )
    return Verification(findings, roster, bool(deliveries))


def _salts(files: Sequence[Path], known: Authentic, delivered: Container[str]) -> dict[str, Salt]:
    salts = {}
    for path in files:
        salt = read_salt(path)
        if salt.study_id != known.study_id:
            raise InputError(f"{path} is the salt of another study. Ask the site for this one's.")
        if salt.provider not in delivered:
            raise InputError(f"{path} is the salt of {quoted(salt.provider)}. Give its rows too.")
        salts[salt.provider] = salt
    return salts


def _check_invitation(
    evidence: Evidence, known: Authentic, invitation: Invitation, path: Path
) -> None:
    require(
        evidence.coordinator_key == invitation.coordinator_key,
        f"The receipt is not from the coordinator of {path}.",
    )
    require(
        (known.study_id, evidence.terms_json) == (invitation.study_id, invitation.terms_json),
        f"The receipt is for another study than {path}, or for other terms.",
    )
