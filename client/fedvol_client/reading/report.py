"""The report on how a provider's sources were read."""

import math
from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from fedvol_core.arrays import Floats

MOST_CLASSES = 30  # a target of more whole numbers than this is taken for a quantity


@dataclass(frozen=True)
class Extent:
    """A column's values as the source has them, before bounds and transform, without the gaps."""

    least: float = math.inf
    greatest: float = -math.inf
    total: float = 0.0
    count: int = 0

    def __add__(self, other: "Extent") -> "Extent":
        return Extent(
            min(self.least, other.least),
            max(self.greatest, other.greatest),
            self.total + other.total,
            self.count + other.count,
        )


@dataclass
class SourceReport:
    """How one file, folder or frame was read."""

    label: str
    notes: list[str] = field(default_factory=list)  # they quote no value
    counts: Counter[str] = field(default_factory=Counter)  # nor do these
    assumptions: list[str] = field(default_factory=list)  # they may
    extents: dict[str, Extent] = field(default_factory=dict)  # by column

    def note(self, sentence: str) -> None:
        """Record something routine, once."""
        if sentence not in self.notes:
            self.notes.append(sentence)

    def count(self, what: str, count: int) -> None:
        self.counts[what] += count

    def assume(self, clause: str, label: str = "") -> None:
        """Record once a guess that could move a share. It names the option that overrides it."""
        if (sentence := f"In {label or self.label}, {clause}") not in self.assumptions:
            self.assumptions.append(sentence)

    def __str__(self) -> str:
        return " ".join([*self.notes, *(f"{what}: {n:,}." for what, n in self.counts.items())])


@dataclass
class ReadReport:
    """Filled in while reading. `missing` counts among the rows read, `clipped` among those kept."""

    rows_read: int = 0
    rows_dropped: int = 0
    missing: dict[str, int] = field(default_factory=dict)
    clipped: dict[str, int] = field(default_factory=dict)
    sources: list[SourceReport] = field(default_factory=list)
    targets: set[float] = field(default_factory=set)  # enough to tell whether they may be classes
    rows_blank: int = 0  # those of the dropped rows that have no value at all
    rows_lone: int = 0  # those that have just one, which `max_dropped` does not count

    def see_targets(self, values: Floats) -> None:
        if len(self.targets) <= MOST_CLASSES:
            self.targets.update(np.unique(values)[: MOST_CLASSES + 1].tolist())

    def add(self, part: "ReadReport") -> None:
        """Take in the report on another part of the same table."""
        self.rows_read += part.rows_read
        self.rows_dropped += part.rows_dropped
        self.rows_blank += part.rows_blank
        self.rows_lone += part.rows_lone
        self.sources += part.sources
        self.targets |= part.targets
        for whole, counts in ((self.missing, part.missing), (self.clipped, part.clipped)):
            for column, count in counts.items():
                whole[column] = whole.get(column, 0) + count

    def extent(self, column: str) -> Extent:
        """Of a number, boolean, date or embedding, over all sources."""
        return sum((report.extents.get(column, Extent()) for report in self.sources), Extent())

    @property
    def lone_aside(self) -> str:
        """To follow a count of dropped rows."""
        which = "all" if self.rows_lone == self.rows_dropped else f"{self.rows_lone:,} of them"
        aside = f", {which} because a budget pays for no row with just one value"
        return aside if self.rows_lone else ""

    @property
    def routine(self) -> list[str]:
        """How each source was read."""
        return [str(report) for report in self.sources]

    @property
    def assumptions(self) -> list[str]:
        """What the user should confirm."""
        return [sentence for report in self.sources for sentence in report.assumptions]
