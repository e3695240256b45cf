"""The script of a study of variety: a scale, then shapes, then Gram matrices with sketches."""

from collections.abc import Sequence

import numpy as np

from fedvol_core.private.questions import Asked, Question
from fedvol_core.private.script import Script, Transcript
from fedvol_core.private.volume import refusals, sketch
from fedvol_core.private.volume.denoising import whitening_for
from fedvol_core.private.volume.mechanism import Mechanism
from fedvol_core.private.volume.overlap import FEWEST_BUCKETS
from fedvol_core.private.volume.pool import GramPool
from fedvol_core.private.volume.received import Received, cell_sums
from fedvol_core.terms import Terms
from fedvol_core.utilities.scale import Profile, Scale


class GramScript(Script):
    finds_overlap = True

    def __init__(self, terms: Terms) -> None:
        self.mechanism = Mechanism(terms)
        self.topics = self.mechanism.topics

    def check_terms(self) -> None:
        refusals.check_cells(self.mechanism.terms)

    def check_rows(self, rows: int, name: str) -> None:
        refusals.check_rows(self.mechanism, rows, name)

    def next_question(self, transcript: Transcript) -> Question | None:
        mechanism, latest = self.mechanism, transcript[-1]
        if question := mechanism.scaling.next_question(transcript):
            return question
        if latest.asked.question.topic == "moments":
            return mechanism.shape_question(mechanism.scaling.scale(transcript))
        if latest.asked.question.topic == "shape":
            whitening = whitening_for(mechanism.shape, latest.answers, latest.asked.noise.scale)
            cells = float(np.median(mechanism.shape.counts(latest.answers)))
            scale = cell_sums(latest.asked).scale
            return mechanism.gram_question(scale, whitening, self._buckets(cells))
        return None

    def _buckets(self, cells: float) -> int:
        """A sketch sees most if a bucket's cells vary as much as its noise. Each needs a few."""
        trace = cells / max(self.mechanism.terms.max_influence or 1, 1)
        variance = max((self.mechanism.gram_noise / sketch.LONGEST) ** 2, 1)
        return int(np.clip(trace / variance, FEWEST_BUCKETS, sketch.MOST_BUCKETS))

    def scale(self, asked: Sequence[Asked]) -> Scale:
        return cell_sums(asked[-1]).scale

    def profile(self, name: str, own: Transcript) -> Profile:
        return Received(self.mechanism, own).profile(0, name)

    def pool(self, names: Sequence[str], transcript: Transcript) -> GramPool:
        return GramPool.of(names, Received(self.mechanism, transcript))
