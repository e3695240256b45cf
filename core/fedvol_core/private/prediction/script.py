"""The course of a private study of prediction: a scale, histograms, a pilot fit, and residuals."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fedvol_core.private.prediction.estimates import Estimator
from fedvol_core.private.prediction.pool import PredictionPool
from fedvol_core.private.prediction.sums import Histograms, Pilot, Residuals, Topics
from fedvol_core.private.questions import Asked, Question
from fedvol_core.private.scaling.stage import Scaling
from fedvol_core.private.script import Script, Transcript
from fedvol_core.terms import Terms
from fedvol_core.utilities.prediction import Prediction
from fedvol_core.utilities.scale import Profile, Scale

SCALING = 0.2  # of ρ, if the terms give no bounds


class PredictionScript(Script):
    def __init__(self, terms: Terms) -> None:
        self.terms, self.scaling = terms, Scaling(terms, SCALING, counts_copies=True)
        self._topics = Topics(terms, self.scaling)
        self.topics = self._topics.all
        # Peers have their own means. Left in, a number's would widen the caps and then be cut.
        self._centres = not (Prediction(terms).judge or terms.read_columns[-1].has_levels)
        self.uses_own_answers = self._centres

    def for_provider(self, asked: Asked, own: Transcript) -> Asked:
        if not (self._centres and isinstance(sums := asked.sums, Histograms | Pilot | Residuals)):
            return asked
        mean = np.append(sums.scale.mean[:-1], self.scaling.estimates(own).mean[0, -1])
        return replace(asked, sums=replace(sums, scale=replace(sums.scale, mean=mean)))

    def next_question(self, transcript: Transcript) -> Question | None:
        if question := self.scaling.next_question(transcript):
            return question
        latest, estimator = transcript[-1].asked, Estimator(self._topics, transcript)
        if latest.question.topic == "moments":
            return Question("histograms", self.scaling.figures(self._first_scale(transcript)))
        if isinstance(latest.sums, Residuals):
            return None
        # The scale stays as it was first issued, even if a provider has since been removed.
        scale = self.scaling.figures(self.scale([one.asked for one in transcript]))
        if isinstance(latest.sums, Histograms):
            return Question("pilot", np.append(scale, estimator.pilot_whitening()))
        whitening, fit = estimator.residual_figures()
        return Question("residuals", np.concatenate([scale, whitening.ravel(), fit.ravel()]))

    def _first_scale(self, transcript: Transcript) -> Scale:
        """The pooled scale, but a target that is centred has its deviation within a table."""
        pooled, each = self.scaling.scale(transcript), self.scaling.estimates(transcript)
        within = np.sqrt(np.average(each.variance[:, -1], weights=each.rows))
        deviation = pooled.deviation.copy()
        if self._centres:
            deviation[-1] = min(deviation[-1], within)
        return replace(pooled, deviation=deviation)

    def scale(self, asked: Sequence[Asked]) -> Scale:
        return next(one.sums.scale for one in asked if isinstance(one.sums, Histograms))

    def profile(self, name: str, own: Transcript) -> Profile:
        return self._profiles([name], Estimator(self._topics, own))[0]

    def pool(self, names: Sequence[str], transcript: Transcript) -> PredictionPool:
        estimator = Estimator(self._topics, transcript)
        return PredictionPool(
            self.terms,
            self._profiles(names, estimator),
            self.scale([one.asked for one in transcript]),
            tables=estimator.tables(),
            sizes=estimator.sizes,
            ease=estimator.ease,
            flags=self.scaling.flags(transcript),
        )

    def _profiles(self, names: Sequence[str], estimator: Estimator) -> tuple[Profile, ...]:
        """No row is placed in a cell, so the distinct rows stand for the cells."""
        first, sizes = self.scaling.estimates(estimator.transcript), estimator.sizes
        return tuple(
            Profile(name, first.moments(i), round(sizes.rows[i]), round(sizes.distinct[i]))
            for i, name in enumerate(names)
        )
