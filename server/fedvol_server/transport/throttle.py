"""The limit on failed log-ins."""

import threading
import time
from collections import Counter
from collections.abc import Callable

from fedvol_core.protocol.refusal import Code, Refusal
from fedvol_server import events

MAX_FAILURES = 20  # per address and window
WINDOW_SECONDS = 60
MAX_ADDRESSES = 1_000  # per window; any more are counted as one


class Throttle:
    """Sees only calls whose secret was wrong, so it cannot hold up a valid one.

    That matters because many providers may share a proxy's address with a stranger. Secrets are
    too long to guess at any rate: the limit tells a caller to stop, and bounds the log.
    """

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._lock = threading.Lock()
        self._start = clock()
        self._failures: Counter[str] = Counter()

    def failed(self, address: str, refusal: Refusal) -> Refusal:
        """Count a failure, and return what to answer."""
        with self._lock:
            if (now := self._clock()) >= self._start + WINDOW_SECONDS:
                self._start = now
                self._failures.clear()
            if address not in self._failures and len(self._failures) >= MAX_ADDRESSES:
                address = "further addresses"
            self._failures[address] += 1
            count = self._failures[address]
        if count == 1:
            events.warning("log-in-failed", peer=address)
        elif count == MAX_FAILURES + 1:
            events.warning("log-ins-limited", peer=address)
        if count <= MAX_FAILURES:
            return refusal
        return Refusal(
            Code.RESOURCE_EXHAUSTED,
            f"Over {MAX_FAILURES} log-ins from this address failed within a minute. {refusal}",
        )
