"""The script of a study of moments, shapes and Gram matrices."""

from collections.abc import Sequence

from fedvol_core.private.questions import Asked, Question
from fedvol_core.private.script import Script, Transcript
from fedvol_core.private.volume.estimates import Estimator, Received
from fedvol_core.private.volume.mechanism import Mechanism, Products
from fedvol_core.private.volume.pool import GramPool
from fedvol_core.terms import Terms
from fedvol_core.utilities.scale import Profile, Scale


class GramScript(Script):
    def __init__(self, terms: Terms) -> None:
        self.mechanism = Mechanism(terms)
        self.topics = self.mechanism.topics

    def next_question(self, transcript: Transcript) -> Question | None:
        latest, estimator = transcript[-1], self._estimator(transcript)
        if latest.asked.question.topic == "moments":
            return self.mechanism.shape_question(estimator.scale(latest.answers))
        if latest.asked.question.topic == "shape":
            whitening = estimator.whitening(latest.answers)
            return self.mechanism.gram_question(_products(latest.asked).scale, whitening)
        return None

    def scale(self, asked: Sequence[Asked]) -> Scale:
        return _products(asked[-1]).scale

    def profile(self, name: str, own: Transcript) -> Profile:
        return self._estimator(own).profile(name, own[0].answers[0], own[1].answers[0])

    def pool(self, names: Sequence[str], transcript: Transcript) -> GramPool:
        moments, shapes, grams = (answered.answers for answered in transcript)
        last = _products(transcript[-1].asked)
        whitening = last.layout.bound.whitening
        assert whitening is not None
        received = Received(names, moments, shapes, grams, last.scale, whitening)
        return GramPool.of(self._estimator(transcript), received)

    def _estimator(self, transcript: Transcript) -> Estimator:
        noise = {one.asked.question.topic: one.asked.noise.scale for one in transcript}
        return Estimator(self.mechanism, noise)


def _products(asked: Asked) -> Products:
    assert isinstance(asked.sums, Products)
    return asked.sums
