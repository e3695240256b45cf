"""The states of a study and of a provider. The numbers are those of the protocol and the store."""

from enum import IntEnum


class Stage(IntEnum):
    INVITED = 1
    ENROLLED = 2
    SENT_CELLS = 3
    SENT_BLOCKS = 4
    REMOVED = 5
    LEFT = 6

    @property
    def is_gone(self) -> bool:
        return self >= Stage.REMOVED


class Phase(IntEnum):
    ENROL = 1
    KEY = 2
    CELLS = 3
    PLANNING = 4
    BLOCKS = 5
    VALUING = 6
    DONE = 7
    FAILED = 8
    CANCELLED = 9
    EXPIRED = 10

    @property
    def has_ended(self) -> bool:
        return self >= Phase.DONE

    @property
    def is_work(self) -> bool:
        """Whether the study waits for the coordinator's worker, not for providers."""
        return self in (Phase.PLANNING, Phase.VALUING)


# Each round: the stage of the providers that it waits for, and the phase once there are none.
# The key round ends with the first proposal, and the worker ends planning and valuing.
ROUNDS = {
    Phase.ENROL: (Stage.INVITED, Phase.KEY),
    Phase.CELLS: (Stage.ENROLLED, Phase.PLANNING),
    Phase.BLOCKS: (Stage.SENT_CELLS, Phase.VALUING),
}
