"""The questions with which a script begins, and what follows from their answers."""

import math
from collections.abc import Sequence

import numpy as np

from fedvol_core.arrays import Floats
from fedvol_core.notes import Note
from fedvol_core.private.questions import Answered, Question, Sums, Topic, split
from fedvol_core.private.scaling.estimates import Estimates, pooled_scale
from fedvol_core.private.scaling.moments import MomentSums
from fedvol_core.protocol.wire import require
from fedvol_core.terms import Terms
from fedvol_core.terms.columns import Column
from fedvol_core.utilities.scale import Scale


class Scaling:
    """A transcript given to it may go on beyond its own questions."""

    def __init__(self, terms: Terms, part: float, counts_copies: bool) -> None:
        """It spends `part` of ρ, or less if the terms give every bound."""
        self.terms, self.counts_copies = terms, counts_copies
        self._bounds = np.array([_bounds(column) for column in terms.read_columns])
        self._bounded = MomentSums(terms, self._bounds, counts_copies)
        self.topics = (Topic("moments", 0.65 * part, self._bounded.size, self._moments),)

    @property
    def rest(self) -> float:
        """The part of ρ that is left for the script's other topics."""
        return 1 - sum(topic.part * topic.repeats for topic in self.topics)

    def next_question(self, transcript: Sequence[Answered]) -> Question | None:
        """None once the scale is known. Raises InputError if a column's range cannot be found."""
        return None

    def moments(self, transcript: Sequence[Answered]) -> tuple[MomentSums, Floats, float]:
        """The moments' layout, the providers' (M, size) answers, and the scale of their noise."""
        for answered in transcript:
            if isinstance(answered.asked.sums, MomentSums):
                return answered.asked.sums, answered.answers, answered.asked.noise.scale
        raise ValueError("The transcript holds no moments.")

    def scale(
        self, transcript: Sequence[Answered], random: np.random.Generator | None = None
    ) -> Scale:
        """The pooled scale. With `random`, one that the same noise drawn again might give."""
        layout, sums, noise = self.moments(transcript)
        if random:
            sums = sums + random.normal(scale=noise, size=sums.shape)
        return pooled_scale(layout, sums, noise)

    def estimates(self, transcript: Sequence[Answered]) -> Estimates:
        """Each provider's counts and moments, with their errors."""
        return Estimates.of(*self.moments(transcript))

    def flags(self, transcript: Sequence[Answered]) -> list[list[Note]]:
        """Each provider's flags."""
        return [[] for _ in transcript[0].answers]

    def figures(self, scale: Scale) -> Floats:
        """The figures with which a later question begins."""
        return np.concatenate([scale.mean, scale.deviation])

    def read(self, figures: Floats, *sizes: int) -> tuple[Scale, list[Floats]]:
        """A later question's scale, and its other figures in pieces of these sizes.

        Only the terms judge the scale: to refuse one for not fitting the rows would tell of them.
        """
        features = len(self.terms.features)
        mean, deviation, *others = split(figures, features, features, *sizes)
        low, high = self._bounds[self._bounded.column].T
        slack = 1e-6 * (high - low)
        fits = (low - slack <= mean) & (mean <= high + slack)
        fits &= (deviation > 0) & (deviation <= high - low)
        require(fits.all(), "The pooled scale does not fit the columns' bounds.")
        return Scale(mean, deviation), others

    def _moments(self, figures: Floats) -> Sums:
        return self._bounded


def _bounds(column: Column) -> tuple[float, float]:
    """The least and greatest value of a column's features."""
    if column.is_category:
        return -1.0, 1.0  # so that an indicator stays 0 or 1
    if column.kind == "boolean":
        return 0.0, 1.0
    as_read = math.log if column.transform == "log" else float
    return (
        -math.inf if column.min is None else as_read(column.min),
        math.inf if column.max is None else as_read(column.max),
    )
