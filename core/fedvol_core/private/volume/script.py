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
        scaling, latest = self.mechanism.scaling, transcript[-1]
        if question := scaling.next_question(transcript):
            return question
        if latest.asked.question.topic == "moments":
            return self.mechanism.shape_question(scaling.scale(transcript))
        if latest.asked.question.topic == "shape":
            whitening = self._estimator(transcript).whitening(latest.answers)
            return self.mechanism.gram_question(_products(latest.asked).scale, whitening)
        return None

    def scale(self, asked: Sequence[Asked]) -> Scale:
        return _products(asked[-1]).scale

    def profile(self, name: str, own: Transcript) -> Profile:
        return self._estimator(own).profile(name, own[-3].answers[0], own[-2].answers[0])

    def pool(self, names: Sequence[str], transcript: Transcript) -> GramPool:
        moments, shapes, grams = (answered.answers for answered in transcript[-3:])
        last = _products(transcript[-1].asked)
        whitening = last.layout.bound.whitening
        assert whitening is not None
        received = Received(names, moments, shapes, grams, last.scale, whitening)
        return GramPool.of(self._estimator(transcript), received)

    def _estimator(self, transcript: Transcript) -> Estimator:
        noise = {one.asked.question.topic: one.asked.noise.scale for one in transcript}
        return Estimator(self.mechanism, noise, self.mechanism.scaling.moments(transcript)[0])


def _products(asked: Asked) -> Products:
    assert isinstance(asked.sums, Products)
    return asked.sums
