"""The loop in which a provider, or its relay, asks what to do next."""

import time
from collections.abc import Callable, Iterator

from fedvol_protos import provider_pb2 as pb

HOLD_SECONDS = 20  # the coordinator answers a held poll sooner if there is news
SHORTEST_PAUSE, LONGEST_PAUSE = 0.5, 10.0  # seconds between polls that bring no news


def standings(poll: Callable[[int], pb.PollResponse]) -> Iterator[pb.PollResponse]:
    """The answers to `poll(seconds to hold)`, without end. After a wait, the next poll is held."""
    hold, pause, previous = 0, SHORTEST_PAUSE, None
    while True:
        asked = time.monotonic()
        standing = poll(hold)
        yield standing
        if standing.step != pb.STEP_WAIT:
            hold, pause = 0, SHORTEST_PAUSE
        elif standing != previous:
            hold = HOLD_SECONDS
        else:  # a busy coordinator does not hold calls
            time.sleep(max(0.0, asked + pause - time.monotonic()))
            pause = min(2 * pause, LONGEST_PAUSE)
        previous = standing
