"""What checking a receipt finds."""

import math
from dataclasses import dataclass, field

RELATIVE = 1e-6  # far above rounding between machines, far below anything worth cheating for
FALSE_ALARM = 1e-9  # the most that chance fails an honest receipt in any one test


def most_deviations(count: int) -> float:
    """How far from 0 the largest of so many standard normal figures lies, but for a false alarm."""
    return math.sqrt(2 * math.log(2 * count / FALSE_ALARM))


@dataclass
class Findings:
    """Sentences. Only a mismatch fails a verification."""

    confirmed: list[str] = field(default_factory=list)
    mismatches: list[str] = field(default_factory=list)
    suspicions: list[str] = field(default_factory=list)
    inconclusive: list[str] = field(default_factory=list)  # tested, but the test cannot tell
    unchecked: list[str] = field(default_factory=list)

    def add(self, faults: list[str], otherwise: str) -> None:
        self.mismatches += faults
        if not faults:
            self.confirmed.append(otherwise)
