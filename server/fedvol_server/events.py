"""The coordinator's log events. Each is a code with facts, worded in fedvol_core.wording.events.

The facts `study` (its id) and `provider` (its position in the terms) say whom an event is about.
No fact may be a secret, or a figure from a provider's table.
"""

import logging

from fedvol_core.notes import Note
from fedvol_core.wording import words

_log = logging.getLogger("fedvol_server")


class Event(Note):
    """The message of a log record. Any handler shows it in words."""

    def __str__(self) -> str:
        return words(self)


def debug(code: str, /, **facts: object) -> None:
    _log.debug(Event(code, facts))


def info(code: str, /, **facts: object) -> None:
    _log.info(Event(code, facts))


def warning(code: str, /, **facts: object) -> None:
    _log.warning(Event(code, facts))


def error(code: str, /, exception: BaseException | None = None, **facts: object) -> None:
    """With `exception`, the log also shows its traceback."""
    _log.error(Event(code, facts), exc_info=exception)
