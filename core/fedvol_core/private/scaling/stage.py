"""The questions with which a script begins, and what follows from their answers."""

import math
from collections.abc import Sequence

import numpy as np

from fedvol_core.arrays import Floats
from fedvol_core.errors import InputError, listed
from fedvol_core.games.flagging import roughly
from fedvol_core.notes import Note
from fedvol_core.private.accounting import Privacy
from fedvol_core.private.questions import Answered, Asked, Question, Sums, Topic, split
from fedvol_core.private.scaling.estimates import Estimates, estimated_scale
from fedvol_core.private.scaling.flags import flags_of
from fedvol_core.private.scaling.histograms import MOST_EDGES, HistogramSums
from fedvol_core.private.scaling.moments import UNIT, MomentSums
from fedvol_core.private.scaling.ranges import MAGNITUDES, STANDS_OUT, ZERO, Search
from fedvol_core.protocol.wire import require
from fedvol_core.terms import Terms
from fedvol_core.terms.columns import Column
from fedvol_core.utilities.scale import Scale

# The rounds that find ranges: each one's part of the stage's budget, and its most repeats. The
# last are only for columns far from 0 for their spread. Few are, so little is kept for them.
ROUNDS = {"magnitudes": (0.20, 1), "ranges": (0.13, 2), "zoom": (0.025, 4)}
MOMENTS_WITH_BOUNDS = 0.65  # bounds are seldom as tight as a range that was found
# The rows that all tables together need, in errors of one pooled bin of the first round. With
# fewer, a found deviation is often twice too large or worse. With twice as many it is sound.
FEWEST_ROWS = 6.0
# In public tables, a column whose body is narrower than this part of its found deviation has rows
# beyond its range. They raise the deviation's logarithm by about the difference, on average.
FULL_BODY = 0.92
VARIED = 0.2  # of the rows: a column of zeros and a few ones has a narrow body too, but no tail


class Scaling:
    """A transcript given to it may go on beyond its own questions."""

    def __init__(self, terms: Terms, part: float, counts_copies: bool) -> None:
        """It spends `part` of ρ, or less if the terms give every bound."""
        self.terms, self.counts_copies = terms, counts_copies
        self._bounds = np.array([_bounds(column) for column in terms.read_columns])
        self._open = np.flatnonzero(np.isinf(self._bounds).any(axis=1)).tolist()
        self._bounded = MomentSums(terms, self._bounds, counts_copies)
        self.topics: tuple[Topic, ...] = ()
        left = MOMENTS_WITH_BOUNDS
        if self._open:
            most = 1 + len(self._open) * (MOST_EDGES + 2)
            self.topics = tuple(
                Topic(name, own * part, most, self._histograms, repeats)
                for name, (own, repeats) in ROUNDS.items()
            )
            left = 1 - sum(own * repeats for own, repeats in ROUNDS.values())
        self.topics += (Topic("moments", left * part, self._bounded.size, self._moments),)

    @property
    def rest(self) -> float:
        """The part of ρ that is left for the script's other topics."""
        return 1 - sum(topic.part * topic.repeats for topic in self.topics)

    def next_question(self, transcript: Sequence[Answered]) -> Question | None:
        """None once the scale is known. Raises InputError if a column's range cannot be found."""
        asked = [answered.asked.question.topic for answered in transcript]
        if "moments" in asked:
            return None
        if len(asked) == 1 and isinstance(sums := transcript[0].asked.sums, HistogramSums):
            first = transcript[0]
            rows, error, _ = sums.pooled(first.answers, first.asked.noise.scale)
            most = max(rows, 0) + STANDS_OUT * error
            if advice := too_wide(first.asked, most, len(first.answers)):
                raise InputError(f"Only its first question was asked. {advice}")
        searches = self._searches(transcript)
        rough = {place: one for place, one in searches.items() if one.is_rough}
        unresolved = {place: one for place, one in rough.items() if one.is_unresolved}
        zoomed = {place: one for place, one in rough.items() if one.needs_zoom}
        for topic, columns in zip(self.topics[1:3], (rough, zoomed), strict=True):
            if columns and asked.count(topic.name) < topic.repeats:
                error = self._error(topic, math.sqrt(len(columns)), transcript)
                edges = {place: one.next_edges(error) for place, one in columns.items()}
                return Question(topic.name, HistogramSums.figures_of(self.terms, edges))
        if unresolved:
            names = listed([self.terms.read_columns[place].name for place in unresolved])
            raise InputError(
                f"The study found no range for {names}: the values are too close together for "
                "their size. Create a new study whose terms give a min and a max for each, or "
                "leave out a column that has only one value."
            )
        return Question("moments", np.ravel([one.range for one in searches.values()]))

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
        return estimated_scale(layout, sums, noise)

    def hidden_tails(self, transcript: Sequence[Answered]) -> Floats:
        """(d,) by how much rows that were clipped are expected to raise each log deviation."""
        rounds = [one for one in transcript if isinstance(one.asked.sums, HistogramSums)]
        bodies, varied = np.zeros((2, len(self._bounds)))
        for place, search in self._searches(rounds).items() if rounds else ():
            bodies[place], varied[place] = search.body, min(search.varied / VARIED, 1)
        column, deviation = self._bounded.column, self.scale(transcript).deviation
        tails: Floats = np.maximum(FULL_BODY - bodies[column] / deviation, 0) * varied[column]
        return tails

    def estimates(self, transcript: Sequence[Answered]) -> Estimates:
        """Each provider's counts and moments, with their errors."""
        return Estimates.of(*self.moments(transcript))

    def flags(self, transcript: Sequence[Answered]) -> list[list[Note]]:
        """Each provider's flags."""
        return flags_of(self.moments(transcript)[0], self.estimates(transcript))

    def figures(self, scale: Scale) -> Floats:
        """The figures with which a later question begins."""
        return np.concatenate([scale.mean, scale.deviation])

    def read(self, figures: Floats, *sizes: int) -> tuple[Scale, list[Floats]]:
        """A later question's scale, and its other figures in pieces of these sizes."""
        features = len(self.terms.features)
        mean, deviation, *others = split(figures, features, features, *sizes)
        scale = Scale(mean, deviation)
        check_scale(scale, *self._bounds[self._bounded.column].T)
        return scale, others

    def _histograms(self, figures: Floats) -> Sums:
        """The terms themselves ask the first question, so it has no figures."""
        if not len(figures):
            figures = HistogramSums.figures_of(self.terms, dict.fromkeys(self._open, MAGNITUDES))
        sums = HistogramSums.read(self.terms, figures, self.counts_copies)
        require(sums.edges.keys() <= {*self._open}, "A column with bounds needs no histogram.")
        return sums

    def _moments(self, figures: Floats) -> Sums:
        ranges = self._bounds.copy()
        ranges[self._open] = split(figures, 2 * len(self._open))[0].reshape(-1, 2)
        low, high = ranges.T
        fits = (self._bounds[:, 0] <= low) & (high <= self._bounds[:, 1])
        require(
            fits.all() and np.abs(ranges).max() <= 2 / ZERO and (high - low >= ZERO).all(),
            "A range is empty, or does not fit its column's bounds.",
        )
        return MomentSums(self.terms, ranges, self.counts_copies)

    def _searches(self, transcript: Sequence[Answered]) -> dict[int, Search]:
        """For each column that lacks a bound, by its place in the terms."""
        rounds = []
        for answered in transcript:
            assert isinstance(answered.asked.sums, HistogramSums)
            rounds.append(answered.asked.sums.pooled(answered.answers, answered.asked.noise.scale))
        counts, errors, histograms = zip(*rounds, strict=True)
        rows = float(np.average(counts, weights=np.power(errors, -2)))
        noise = self._error(self.topics[-1], self._bounded.sensitivity / UNIT, transcript)
        return {
            place: Search(
                [one[place] for one in histograms if place in one],
                rows,
                noise,
                tuple(self._bounds[place]),
                self.terms.read_columns[place].transform == "log",
            )
            for place in self._open
        }

    def _error(self, topic: Topic, sensitivity: float, transcript: Sequence[Answered]) -> float:
        """The deviation that the noise on a pooled sum of this topic will have."""
        noise = Privacy.of(self.terms).noise(topic.part, sensitivity)
        return noise.scale * math.sqrt(len(transcript[0].answers))


def too_wide(first: Asked, rows: float, providers: int) -> str | None:
    """Advice, if so many rows in all are too few to find the columns' ranges."""
    if not isinstance(first.sums, HistogramSums):
        return None
    fewest = FEWEST_ROWS * first.noise.scale * math.sqrt(providers) / UNIT
    if rows >= fewest:
        return None
    return (
        f"To find the ranges of {len(first.sums.edges):,} columns under this noise, the tables "
        f"need about {roughly(2 * fewest):,.0f} rows in all, and they have far fewer. The terms "
        "should value fewer columns, give each a min and a max, or have a larger epsilon."
    )


def check_scale(scale: Scale, low: Floats, high: Floats) -> None:
    """Only the terms judge a scale: to refuse one for not fitting the rows would tell of them."""
    slack = 1e-6 * np.minimum(high - low, np.abs(scale.mean))
    inside = (low - slack <= scale.mean) & (scale.mean <= high + slack)
    fits = inside & (scale.deviation > 0) & (scale.deviation <= high - low)
    require(fits.all(), "The pooled scale does not fit the columns' bounds.")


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
