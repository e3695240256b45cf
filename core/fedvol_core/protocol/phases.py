"""The states of a study and of a provider. The numbers are those of the protocol and the store.

A new state takes the next free number, wherever it falls in a study's life. So states are ordered
as they are listed here, and never by number.
"""

from enum import IntEnum


class _Listed(IntEnum):
    """Compares in the order of listing, also with a plain number from a message."""

    def _ahead_of(self, other: int) -> int:
        order = list(type(self).__members__)
        return order.index(self.name) - order.index(type(self)(other).name)

    def __lt__(self, other: int) -> bool:
        return self._ahead_of(other) < 0

    def __le__(self, other: int) -> bool:
        return self._ahead_of(other) <= 0

    def __gt__(self, other: int) -> bool:
        return self._ahead_of(other) > 0

    def __ge__(self, other: int) -> bool:
        return self._ahead_of(other) >= 0


class Stage(_Listed):
    """How far one provider has come in a study, or how it went."""

    INVITED = 1
    ENROLLED = 2
    SENT_CELLS = 3
    SENT_SHAPE = 7
    ANSWERED = 8
    SENT_BLOCKS = 4
    REMOVED = 5
    LEFT = 6

    @property
    def is_gone(self) -> bool:
        return self in (Stage.REMOVED, Stage.LEFT)


class Phase(_Listed):
    """A study passes through those that its mode has a round for."""

    ENROL = 1
    KEY = 2
    CELLS = 3
    PLANNING = 4
    SHAPE = 12
    QUESTIONS = 13
    BLOCKS = 5
    VALUING = 6
    REVIEW = 11
    DONE = 7
    FAILED = 8
    CANCELLED = 9
    EXPIRED = 10

    @property
    def is_collecting(self) -> bool:
        """Whether providers still have something to send."""
        return self < Phase.VALUING

    @property
    def is_frozen(self) -> bool:
        """Whether the roster and the scale are final: a client answers later rounds only once."""
        return self > Phase.PLANNING

    @property
    def is_work(self) -> bool:
        """Whether the study waits for the coordinator's worker, not for providers."""
        return self in (Phase.PLANNING, Phase.VALUING)

    @property
    def has_ended(self) -> bool:
        return self is Phase.DONE or self.is_broken_off

    @property
    def is_broken_off(self) -> bool:
        """Whether the study has ended with no result."""
        return self in (Phase.FAILED, Phase.CANCELLED, Phase.EXPIRED)
