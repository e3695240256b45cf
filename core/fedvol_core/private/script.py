"""The course of a private study: what may be asked, what is asked, and what follows from it."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

from fedvol_core.private.pool import PrivatePool
from fedvol_core.private.questions import Answered, Asked, Question, Topic
from fedvol_core.utilities.scale import Profile, Scale

Transcript = Sequence[Answered]  # every question so far, with the answers of the same M providers


class Script(ABC):
    """Only `topics` and `for_provider` bear on privacy. The rest is work on what has left."""

    # In the order of asking. The first needs no figures, and the last is asked as often as it may.
    topics: tuple[Topic, ...]
    finds_overlap = False
    uses_own_answers = False  # whether `for_provider` needs them

    def check_terms(self) -> None:  # noqa: B027
        """Raise InputError if no tables could give shares worth their noise."""

    def check_rows(self, rows: int, name: str) -> None:  # noqa: B027
        """The same for a provider with so many distinct rows, before it sends anything."""

    def for_provider(self, asked: Asked, own: Transcript) -> Asked:
        """What a question asks of the provider whose earlier noisy answers are these.

        It may change only figures, since the sensitivity holds whatever those are.
        """
        return asked

    @abstractmethod
    def next_question(self, transcript: Transcript) -> Question | None:
        """None once all is asked. Raises InputError if the study cannot go on."""

    @abstractmethod
    def scale(self, asked: Sequence[Asked]) -> Scale:
        """The scale in a whole study's questions."""

    @abstractmethod
    def profile(self, name: str, own: Transcript) -> Profile:
        """A provider's figures, from the questions and its own answers alone."""

    @abstractmethod
    def pool(self, names: Sequence[str], transcript: Transcript) -> PrivatePool:
        """All that valuing needs, from a whole transcript."""
