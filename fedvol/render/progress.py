"""A line of progress that keeps moving, even while the work has nothing new to report."""

import time
from collections import deque
from collections.abc import Callable

from rich.text import Text

from fedvol_core.errors import printable
from fedvol_core.notes import Note
from fedvol_core.wording import words

QUIET_SECONDS = 2  # work that is quicker shows no clock
RATE_SECONDS = 10  # the time left is judged from at least this much of the latest work
LONG_SECONDS = 60  # less time left than this is not worth saying


class Progress:
    """One piece of work: its latest note, how long it has taken, and how long it may still take."""

    def __init__(self, note: Note, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock, self._began = clock, clock()
        self._fractions: deque[tuple[float, float]] = deque()  # each with when it was reported
        self.update(note)

    def is_of(self, note: Note) -> bool:
        """Whether a note differs from this work's at most in how far it has come."""
        mine = self.note
        return note.code == mine.code and {**note.facts, "done": 0} == {**mine.facts, "done": 0}

    def update(self, note: Note) -> None:
        self.note, self._left, now = note, 0.0, self._clock()
        if not isinstance(done := note.facts.get("done"), float):  # a count has no known end
            return
        self._fractions.append((now, done))
        while len(self._fractions) > 2 and self._fractions[1][0] <= now - RATE_SECONDS:
            self._fractions.popleft()
        then, before = self._fractions[0]
        if now - then >= RATE_SECONDS and done > before:
            self._left = (1 - done) * (now - then) / (done - before)

    def __str__(self) -> str:
        text, taken = words(self.note), self._clock() - self._began
        if taken >= QUIET_SECONDS:
            text += f" {_duration(taken)} so far."
        if self._left >= LONG_SECONDS:
            text += f" At this rate, {_duration(self._left)} more."
        return printable(text)

    def __rich__(self) -> Text:
        """Called each time that the spinner turns."""
        return Text(str(self))


def _duration(seconds: float) -> str:
    for unit, length in (("days", 86_400), ("h", 3_600), ("min", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:,.0f} {unit}"
    return f"{seconds:.0f} s"
