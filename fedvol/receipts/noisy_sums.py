"""Hold what a provider signed in a private study against the rows that it delivered.

Its commitment says which rows it named. Those give the exact sums, so what is left over of each
answer must look like the noise that the terms call for.
"""

import math
from collections.abc import Iterator, Mapping

import numpy as np

from fedvol.receipts.findings import FALSE_ALARM, Findings, most_deviations
from fedvol_client.private.commitment import Salt, commitment, logarithms_here
from fedvol_client.private.sums import TableSums
from fedvol_client.summary import Table
from fedvol_core.arrays import Floats
from fedvol_core.errors import listed, quoted
from fedvol_core.private.mode import PrivateMode
from fedvol_core.private.script import Script, Transcript
from fedvol_core.protocol import wire
from fedvol_core.results.authenticity import Authentic
from fedvol_protos import documents_pb2 as pb


def hold_noisy_sums(
    findings: Findings,
    evidence: pb.Evidence,
    known: Authentic,
    mode: PrivateMode,
    tables: Mapping[str, Table],
    salts: Mapping[str, Salt],
) -> None:
    """Each delivery against its own answers, and against its commitment if there is a salt."""
    for sent in evidence.submissions:
        if (name := sent.provider) not in tables:
            continue
        faults = [*_sum_faults(mode.script, mode.transcript(evidence, [sent]), tables[name])]
        findings.mismatches += [f"{quoted(name)} {fault}" for fault in faults]
        if name in salts:
            _hold_commitment(findings, sent, tables[name], salts[name], sums_fit=not faults)
            continue
        if not faults:
            findings.inconclusive.append(
                f"The rows of {quoted(name)} give the sums that it signed, to within the noise. "
                "Other rows could too."
            )
        findings.unchecked.append(
            f"The commitment of {quoted(name)} to its rows: ask it for the file that `fedvol salt` "
            "writes, and pass that as --salt."
        )
    if unsigned := [name for name in tables if name not in known.signers]:
        findings.inconclusive.append(
            f"The rows of {listed(unsigned)}: only the operator's receipt holds their noisy sums."
        )
    if missing := [name for name in known.signers if name not in tables]:
        findings.unchecked.append(f"The noisy sums against the rows: give {listed(missing)}.")


def _hold_commitment(
    findings: Findings, sent: pb.Submissions, table: Table, salt: Salt, sums_fit: bool
) -> None:
    name, signed = quoted(sent.provider), wire.parse(pb.Enrolment, sent.enrolment.payload)
    takes_logarithms = any(column.transform == "log" for column in table.terms.read_columns)
    if commitment(salt.salt, table.digest) == signed.commitment:
        if sums_fit:
            findings.confirmed.append(
                f"The rows of {name} are exactly those that it committed to. They give the sums "
                "that it signed, to within the noise."
            )
    elif takes_logarithms and salt.logarithms != logarithms_here():
        findings.inconclusive.append(
            f"The rows of {name} do not fit its commitment here, but its machine rounds "
            "logarithms otherwise. Verify on one with the same kind of processor and NumPy."
        )
    else:
        findings.mismatches.append(
            f"The rows of {name} are not those that it committed to, or the salt is not its own. "
            "A changed last digit is enough, so ask for the very file that it joined with."
        )


def _sum_faults(script: Script, transcript: Transcript, table: Table) -> Iterator[str]:
    """A phrase for each of one provider's answers that its table and noise cannot explain."""
    own = TableSums(table)
    for number, answered in enumerate(transcript):
        asked = script.for_provider(answered.asked, transcript[:number])
        noise = (answered.answers[0] - own.exact(asked.sums)) / asked.noise.scale
        noise = noise[asked.sums.of_losses(1, 1) == 0]  # a delivery may have been tidied
        if not _could_be_noise(noise):
            yield (
                f"signed sums ({asked.question.topic}) that its rows and the noise do not explain: "
                f"one figure is {np.abs(noise).max():,.1f} deviations of the noise away."
            )


def error_faults(known: Authentic, found: Floats) -> Iterator[str]:
    """Noise errors that are far narrower than those `found` in the operator's evidence."""
    for entry in known.outcome.providers:
        # Another version may model the noise otherwise, so only a large gap counts.
        if entry.noise_error < (error := found[known.members.index(entry.name)]) / 2:
            yield (
                f"{quoted(entry.name)} has a noise error of about {error:.2g}, but the result says "
                f"{entry.noise_error:.2g}."
            )


def _could_be_noise(noise: Floats) -> bool:
    """Whether figures could be standard normal: none too large, and not too large together."""
    rarity = -math.log(FALSE_ALARM)
    # The tail bound of Laurent and Massart (2000) for a sum of squares.
    together = len(noise) + 2 * math.sqrt(len(noise) * rarity) + 2 * rarity
    return bool(np.abs(noise).max() <= most_deviations(len(noise)) and noise @ noise <= together)
