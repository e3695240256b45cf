"""Hold the noisy sums that a provider signed against the rows that it delivered.

The rows give the exact sums, so what is left over must look like the noise that the terms call for.
"""

import math
from collections.abc import Iterator

import numpy as np

from fedvol_client.summary import Table
from fedvol_core.arrays import Floats
from fedvol_core.errors import quoted
from fedvol_core.modes import PrivateMode, mode_of
from fedvol_core.results.authenticity import Authentic
from fedvol_protos import documents_pb2 as pb

FALSE_ALARM = 1e-9  # the most that honest noise fails one of the two tests of one message

_NAMES = {"enrolment": "moments", "shape": "a shape", "blocks": "a Gram matrix"}


def sum_faults(
    mode: PrivateMode, sent: pb.Submissions, table: Table, known: Authentic
) -> Iterator[str]:
    """A phrase for each signed message that lies too far from the table's sums to be noise."""
    assert known.whitening is not None
    own = table.sums(mode.mechanism)
    exact = {
        "enrolment": own.moments(),
        "shape": own.shape(known.scale),
        "blocks": own.blocks(known.scale, known.whitening),
    }
    for kind, sums in exact.items():
        noise = (mode.signed_sums(kind, [sent])[0] - sums) / mode.mechanism.noise(kind).scale
        if not _could_be_noise(noise):
            yield (
                f"signed {_NAMES[kind]} that its rows and the noise do not explain: one figure is "
                f"{np.abs(noise).max():,.1f} deviations of the noise away."
            )


def error_faults(evidence: pb.Evidence, known: Authentic) -> Iterator[str]:
    """Noise errors that are far narrower than the operator's evidence gives."""
    found = mode_of(known.terms).noise_errors(evidence, lambda done: None)
    for entry in known.outcome.providers:
        # Another version may model the noise otherwise, so only a large gap counts.
        if entry.noise_error < (error := found[known.members.index(entry.name)]) / 2:
            yield (
                f"{quoted(entry.name)} has a noise error of about {error:.2g}, but the result says "
                f"{entry.noise_error:.2g}."
            )


def hidden_part(mode: PrivateMode, sent: pb.Submissions) -> float:
    """The part of its signed trace, which decides most of a share, that noise could account for."""
    sums = mode.signed_sums("blocks", [sent])[0]
    room = _largest(len(sums)) * mode.mechanism.noise("blocks").scale
    return float(room / max(sums[-1], room))


def _could_be_noise(noise: Floats) -> bool:
    """Whether figures could be standard normal: none too large, and not too large together."""
    rarity = -math.log(FALSE_ALARM)
    # The tail bound of Laurent and Massart (2000) for a sum of squares.
    together = len(noise) + 2 * math.sqrt(len(noise) * rarity) + 2 * rarity
    return bool(np.abs(noise).max() <= _largest(len(noise)) and noise @ noise <= together)


def _largest(count: int) -> float:
    return math.sqrt(2 * math.log(2 * count / FALSE_ALARM))
