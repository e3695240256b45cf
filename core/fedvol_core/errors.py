"""Errors whose message is meant for the user: the thing, the cause and the way out."""

import difflib
from collections.abc import Iterable, Sequence


class FedvolError(Exception):
    """Something went wrong that the message explains. Commands exit with status 1."""


class InputError(FedvolError, ValueError):
    """A file, an option or the terms are at fault. Commands exit with status 2."""


class ProtocolError(FedvolError):
    """The other side sent something that the protocol does not allow."""


def printable(text: str) -> str:
    """`text` with control characters spelled out, so that a terminal or log shows it as text."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def first_line(error: BaseException) -> str:
    """The start of a library's error, fit to stand inside a message."""
    return printable(str(error).partition("\n")[0][:200].rstrip(".")) or type(error).__name__


def quoted(value: object) -> str:
    """A user's word, fit for a message."""
    text = str(value)
    return f'"{printable(text if len(text) <= 80 else text[:77] + "...")}"'


def listed(names: Sequence[str], most: int = 8) -> str:
    """Quoted names as a phrase: `"a", "b" and 3 more`."""
    shown = [quoted(name) for name in names[:most]]
    if len(names) > most:
        shown.append(f"{len(names) - most} more")
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def nearest(word: str, known: Iterable[str]) -> str | None:
    """The known word that `word` is most likely a slip for."""
    by_fold = {name.casefold(): name for name in known}
    matches = difflib.get_close_matches(word.casefold()[:200], by_fold, n=1)
    return by_fold[matches[0]] if matches else None
