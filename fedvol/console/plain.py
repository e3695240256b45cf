"""Messages that were written for someone with a terminal and a file of terms, for someone without.

Such a message gives its cause first, and then advice. Advice that names an option, a command or a
term cannot be followed in a browser, so it goes, and the page offers its own way out.
"""

import re
from dataclasses import replace

from fedvol.api.result import Result
from fedvol_core.terms import KEYS, columns

_QUOTED = re.compile(r'"[^"]*"|“[^”]*”')  # users' own words, which stay as they are
_TERM = "|".join((*KEYS, *columns.KEYS))
_TECHNICAL = re.compile(rf"--[a-z]|`|[a-z]_[a-z]|\b({_TERM}) = |\b(omega|alpha|ridge)\b")
_SPELLING = re.compile(f"({_QUOTED.pattern})|_| = ")  # of a term, outside quotes
_ALTERNATIVE = re.compile(r",? or ")
_SENTENCE = re.compile(r".+?(?:[.?] (?=[A-Z`])|$)", re.DOTALL)

# The warnings whose very cause is put in the names of terms.
_WARNINGS = {
    "alpha-too-large": "Under these terms, the shares do little more than count distinct rows.",
    "utilities-disagree": "Another way of measuring variety would give clearly different shares. "
    "The report shows both.",
    "sampling-stopped": "There are too many providers to work the shares out as closely as the "
    "terms ask. Each one's error says how close it is.",
    "rough-shares": "These shares are rough, because providers hold similar rows and their "
    "summaries cannot tell them apart. Look at each one's error before you pay.",
}
_IN_USERS_WORDS = "providers-removed"


def plain(message: str) -> str:
    """`message` without the sentences, or the ends of sentences, that are technical."""
    masked, kept = _QUOTED.sub(lambda words: "X" * len(words[0]), message), []
    for sentence in _SENTENCE.finditer(masked):
        start, end = sentence.span()
        if not (found := _TECHNICAL.search(masked, start, end)):
            kept.append(message[start:end].strip())
        elif cuts := [*_ALTERNATIVE.finditer(masked, start, found.start())]:
            kept.append(f"{message[start : cuts[-1].start()]}.")
        elif not start:  # the cause is never dropped
            kept.append(_SPELLING.sub(lambda mark: mark[1] or " ", message[:end]).strip())
    return " ".join(kept)


def plain_result(result: Result) -> Result:
    """A copy to show, with the same warnings and flags in plain words. Its figures are the same."""
    warnings = tuple(
        text if note.code == _IN_USERS_WORDS else _WARNINGS.get(note.code) or plain(text)
        for note, text in zip(result.notes, result.warnings, strict=True)
    )
    providers = tuple(
        replace(one, flags=tuple(replace(flag, message=plain(flag.message)) for flag in one.flags))
        for one in result.providers
    )
    return replace(result, warnings=warnings, providers=providers)
