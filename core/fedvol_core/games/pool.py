"""What the coordinator knows once everything is in, whatever the mode."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from fedvol_core.arrays import Floats, Ints
from fedvol_core.games.game import Game
from fedvol_core.games.valuation import Valuation
from fedvol_core.games.work import Work
from fedvol_core.notes import Note
from fedvol_core.terms import Terms
from fedvol_core.utilities import utility_of
from fedvol_core.utilities.scale import Profile, Scale


@dataclass(frozen=True)
class Pool(ABC):
    """M providers, in the order of `profiles`, which omits removed ones. `Mode.pool` makes it."""

    terms: Terms
    profiles: tuple[Profile, ...]
    scale: Scale  # a feature whose deviation is 0 is constant, and no game looks at it

    @abstractmethod
    def grams(self) -> Floats:
        """(M, w, w) each provider's own Gram matrix, of the utility's features."""

    @abstractmethod
    def game(self) -> Game:
        """The game of the terms' utility."""

    @abstractmethod
    def with_errors(self, game: Game, valuation: Valuation, work: Work) -> Valuation:
        """The valuation of `game`, with the errors that this mode's summaries bring."""

    @abstractmethod
    def notes(self, valuation: Valuation) -> tuple[list[Note], list[list[Note]]]:
        """This mode's warnings, and all the flags of each provider that stand under it."""

    def possible_grams(self, random: np.random.Generator) -> Floats:
        """What `grams` might have been without the noise, if there is any."""
        return self.grams()

    def shared_cells(self) -> Ints:
        """(M,) how many of each provider's cells another is known to occupy."""
        return np.zeros(len(self.profiles), dtype=np.int64)

    def distinct_rows(self) -> Floats:
        """(M,) each table's rows without their repeats; too few if every column has gaps."""
        return np.array([max(p.moments.count.max(), p.cells) for p in self.profiles], np.float64)

    @property
    def repeats_error(self) -> float:
        """The deviation of the noise in a table's rows less its distinct rows."""
        return 0.0

    def common_cells(self) -> Floats:
        """(M, M) how many cells two providers are known to have in common; 0 on the diagonal."""
        return np.zeros((len(self.profiles), len(self.profiles)))

    @property
    def names(self) -> list[str]:
        return [profile.name for profile in self.profiles]

    @property
    def paid(self) -> Ints:
        """(P,) the game's players: every provider but a named judge."""
        judge = utility_of(self.terms).judge
        return np.flatnonzero([name != judge for name in self.names])

    def by_provider(self, amounts: Floats) -> Floats:
        """The players' (P,) amounts as (M,), with 0 for a named judge."""
        every = np.zeros(len(self.profiles))
        every[self.paid] = amounts
        return every

    def with_terms(self, **changes: Any) -> Self:
        """The same summaries under other settings of the valuation."""
        return replace(self, terms=replace(self.terms, **changes))

    def without_features(self, indices: Iterable[int]) -> Self:
        """With these of `Terms.features` treated as constant. Cells stay as they were."""
        deviation = self.scale.deviation.copy()
        deviation[list(indices)] = 0.0
        return replace(self, scale=Scale(self.scale.mean, deviation))
