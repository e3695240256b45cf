"""What checking a receipt finds."""

from dataclasses import dataclass, field

RELATIVE = 1e-6  # far above rounding between machines, far below anything worth cheating for


@dataclass
class Findings:
    """Sentences. Only a mismatch fails a verification."""

    confirmed: list[str] = field(default_factory=list)
    mismatches: list[str] = field(default_factory=list)
    suspicions: list[str] = field(default_factory=list)
    unchecked: list[str] = field(default_factory=list)

    def add(self, faults: list[str], otherwise: str) -> None:
        self.mismatches += faults
        if not faults:
            self.confirmed.append(otherwise)
