"""The table from a note's code to the function that words it."""

from collections.abc import Callable
from typing import TypeVar

Wording = TypeVar("Wording", bound=Callable[..., str])

WORDINGS: dict[str, Callable[..., str]] = {}


def says(code: str) -> Callable[[Wording], Wording]:
    """Make the decorated function the wording of `code`. It takes the facts as keywords."""

    def register(wording: Wording) -> Wording:
        if code in WORDINGS:
            raise ValueError(f"The code {code} has two wordings.")
        WORDINGS[code] = wording
        return wording

    return register
