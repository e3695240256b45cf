"""The answers of a whole study, with the questions' figures. Nothing here bears on privacy."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fedvol_core.arrays import Floats
from fedvol_core.private.grams import COUNT, LENGTH
from fedvol_core.private.questions import Asked
from fedvol_core.private.scaling.estimates import Estimates
from fedvol_core.private.script import Transcript
from fedvol_core.private.volume import sketch
from fedvol_core.private.volume.mechanism import CellSums, Mechanism
from fedvol_core.utilities.scale import Profile, Scale

SURE = 3  # deviations of the noise
_ROUNDING = 0.5  # of a count, which matters only without noise


@dataclass(frozen=True)
class Received:
    """Arrays have a row for each of M providers. A noise is the scale of that on each sum."""

    mechanism: Mechanism
    transcript: Transcript

    @cached_property
    def moments(self) -> Estimates:
        return self.mechanism.scaling.estimates(self.transcript)

    @cached_property
    def scale(self) -> Scale:
        """That of these providers' moments. The last question's may count one who has left."""
        return self.mechanism.scaling.scale(self.transcript)

    @property
    def shapes(self) -> Floats:
        return self.transcript[-2].answers

    @property
    def shape_noise(self) -> float:
        return self.transcript[-2].asked.noise.scale

    @property
    def last(self) -> CellSums:
        """What the last question asked for."""
        return cell_sums(self.transcript[-1].asked)

    @property
    def grams(self) -> Floats:
        return self.transcript[-1].answers[:, : self.last.layout.size]

    @property
    def gram_noise(self) -> float:
        """Also that of the sketches."""
        return self.transcript[-1].asked.noise.scale

    @property
    def sketches(self) -> Floats:
        """(M, K) in units of the longest cell."""
        return self.transcript[-1].answers[:, self.last.layout.size :] / sketch.LONGEST

    @cached_property
    def cells(self) -> Floats:
        """(M,) no more than the distinct rows."""
        return np.clip(self.mechanism.shape.counts(self.shapes), 1, self.moments.rows)

    @property
    def crowding_error(self) -> float:
        """Of a table's rows less its cells."""
        return math.hypot(
            self.moments.rows_error, self.shape_noise / (COUNT * LENGTH**2), _ROUNDING
        )

    def profile(self, provider: int, name: str) -> Profile:
        """All its figures are estimates. Copies that noise could explain are taken as none."""
        moments, copies = self.moments, self.moments.copies[provider]
        rows = moments.rows[provider] + copies * (copies > SURE * moments.tally_error)
        return Profile(name, moments.moments(provider), round(rows), round(self.cells[provider]))


def cell_sums(asked: Asked) -> CellSums:
    assert isinstance(asked.sums, CellSums)
    return asked.sums
