"""What the coordinator may ask in a private study.

The terms fix a list of *topics*. A *question* names one, and gives figures such as a scale. Those
make the *sums* that a provider takes over its table, and sends with noise added. The guarantee
rests on two things, which hold whatever the figures are:

1. One row or one cell moves the sums by at most their `sensitivity`.
2. A topic is answered at most `repeats` times, and all those answers' parts of ρ add up to 1.
"""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from fedvol_core.arrays import Floats, Ints
from fedvol_core.private.accounting import Noise, Privacy
from fedvol_core.protocol.wire import require
from fedvol_core.utilities.scale import Scale


class Sums(ABC):
    """Whole numbers, to which each row or each occupied cell adds a term of its own."""

    @property
    def grid(self) -> Scale | None:
        """The scale on which rows are placed in cells. With none, the sums go over rows."""
        return None

    @property
    @abstractmethod
    def size(self) -> int:
        """How many sums there are."""

    @property
    @abstractmethod
    def sensitivity(self) -> float:
        """The greatest Euclidean length of one term."""

    @abstractmethod
    def of(self, rows: Floats, counts: Ints) -> Ints:
        """(size,) for (n, d) distinct rows with NaN for gaps, and the (n,) copies of each.

        On a `grid`, the rows are the whole numbers that name distinct cells, and the counts are 1.
        """

    def of_losses(self, dropped: int, clipped: int) -> Ints:
        """(size,) what is added for so many rows that the reader dropped, and that it clipped."""
        return np.zeros(self.size, dtype=np.int64)


@dataclass(frozen=True)
class Topic:
    """One kind of question."""

    name: str
    part: float  # of ρ, for each answer
    most_sums: int  # in one answer
    # The sums for a question's finite figures. It raises ProtocolError, and never looks at a row.
    sums: Callable[[Floats], Sums]
    repeats: int = 1


@dataclass(frozen=True)
class Question:
    topic: str
    figures: Floats = field(default_factory=lambda: np.empty(0))


@dataclass(frozen=True)
class Asked:
    """A question that the terms allow."""

    question: Question
    repeat: int  # from 1
    sums: Sums
    noise: Noise

    @property
    def name(self) -> str:
        """What noise is drawn once for."""
        return f"{self.question.topic}-{self.repeat}"


@dataclass(frozen=True)
class Answered:
    """A question, with the (M, size) noisy sums of M providers."""

    asked: Asked
    answers: Floats


def admit(questions: Sequence[Question], topics: Sequence[Topic], privacy: Privacy) -> list[Asked]:
    """Raise ProtocolError unless these are the first questions of a study on those topics."""
    places = {topic.name: place for place, topic in enumerate(topics)}
    repeats, latest, admitted = Counter[str](), 0, []
    for question in questions:
        require(places.get(question.topic, -1) >= latest, "The terms allow no such question now.")
        latest = places[question.topic]
        topic = topics[latest]
        repeats[topic.name] += 1
        require(repeats[topic.name] <= topic.repeats, "The terms allow no further such question.")
        require(np.isfinite(question.figures).all(), "A question has a figure that is no number.")
        sums = topic.sums(question.figures)
        require(sums.size <= topic.most_sums, "A question asks for more sums than the terms allow.")
        noise = privacy.noise(topic.part, sums.sensitivity)
        admitted.append(Asked(question, repeats[topic.name], sums, noise))
    return admitted


def split(figures: Floats, *sizes: int) -> list[Floats]:
    """A question's figures in pieces of these sizes, which must take them all."""
    require(len(figures) == sum(sizes), f"The question must have {sum(sizes):,} figures.")
    return np.split(figures, np.cumsum(sizes)[:-1])
