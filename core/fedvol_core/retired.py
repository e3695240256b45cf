"""A stored study whose rounds and arithmetic this release no longer has.

Its result can still be published, fetched and shown, and its signatures checked.
"""

from typing import Any, NoReturn

from fedvol_core.errors import InputError
from fedvol_core.mode import WHITENING, Download, Mode, Round
from fedvol_core.terms import Terms

NEEDS_ITS_RELEASE = (
    "An earlier release of fedvol made this result, by a method that is no longer in use. "
    "Computing its shares again needs that release."
)


def is_retired(terms: Terms) -> bool:
    """Whether these are stored terms of a kind of study that runs otherwise now, or not at all."""
    return terms.is_from_earlier_release and bool(terms.epsilon or terms.target)


class RetiredMode(Mode):
    name = "retired"
    obstacle = (
        "An earlier release of fedvol began this study, in rounds that no longer exist, so it "
        "must be run again. `fedvol study terms NAME` writes its terms for a new study."
    )

    def __init__(self, terms: Terms) -> None:
        super().__init__(terms)
        self.adds_noise, self.matches_cells = bool(terms.epsilon), terms.match_cells
        self.issued: tuple[Download, ...] = (WHITENING,) if terms.max_influence else ()

    def _collecting(self) -> tuple[Round, ...]:
        return ()

    def _gone(self, *given: Any, **named: Any) -> NoReturn:
        raise InputError(NEEDS_ITS_RELEASE)

    roster = issue = check_sent = check_issued = scale = profile = pool = _gone
