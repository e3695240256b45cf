"""Hold the noisy sums that a provider signed against the rows that it delivered.

The rows give the exact sums, so what is left over must look like the noise that the terms call for.
"""

import math
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from fedvol.receipts.findings import Findings
from fedvol_client.private.sums import TableSums
from fedvol_client.summary import Table
from fedvol_core.arrays import Floats
from fedvol_core.errors import listed, quoted
from fedvol_core.private.mode import PrivateMode
from fedvol_core.private.questions import Answered
from fedvol_core.results.authenticity import Authentic
from fedvol_protos import documents_pb2 as pb

FALSE_ALARM = 1e-9  # the most that honest noise fails one of the two tests of one message


def hold_noisy_sums(
    findings: Findings,
    evidence: pb.Evidence,
    known: Authentic,
    mode: PrivateMode,
    tables: Mapping[str, Table],
) -> None:
    """Each delivery against its own answers."""
    for sent in evidence.submissions:
        if (name := sent.provider) in tables:
            transcript = mode.transcript(evidence, [sent])
            findings.add(
                [f"{quoted(name)} {fault}" for fault in _sum_faults(transcript, tables[name])],
                f"The rows of {quoted(name)} give the sums that it signed, to within the noise. "
                f"That could hide up to {_hidden_part(transcript):.1%} of its Gram matrix.",
            )
    if unsigned := [name for name in tables if name not in known.signers]:
        findings.unchecked.append(
            f"The rows of {listed(unsigned)}: only the operator's receipt holds their noisy sums."
        )
    if missing := [name for name in known.signers if name not in tables]:
        findings.unchecked.append(f"The noisy sums against the rows: give {listed(missing)}.")


def _sum_faults(transcript: Sequence[Answered], table: Table) -> Iterator[str]:
    """A phrase for each of one provider's answers that its table and noise cannot explain."""
    own = TableSums(table)
    for answered in transcript:
        asked = answered.asked
        noise = (answered.answers[0] - own.exact(asked.sums)) / asked.noise.scale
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


def _hidden_part(transcript: Sequence[Answered]) -> float:
    """The part of its signed trace, which decides most of a share, that noise could account for."""
    sums = transcript[-1].answers[0]
    room = _largest(len(sums)) * transcript[-1].asked.noise.scale
    return float(room / max(sums[-1], room))


def _could_be_noise(noise: Floats) -> bool:
    """Whether figures could be standard normal: none too large, and not too large together."""
    rarity = -math.log(FALSE_ALARM)
    # The tail bound of Laurent and Massart (2000) for a sum of squares.
    together = len(noise) + 2 * math.sqrt(len(noise) * rarity) + 2 * rarity
    return bool(np.abs(noise).max() <= _largest(len(noise)) and noise @ noise <= together)


def _largest(count: int) -> float:
    return math.sqrt(2 * math.log(2 * count / FALSE_ALARM))
