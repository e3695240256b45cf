"""Messages that were written for someone with a terminal and a file of terms, for someone without.

Such a message gives its cause first, and then advice. Advice that names an option, a command or a
term cannot be followed in a browser, so pages leave it out.
"""

import re

from fedvol_core.terms import KEYS, columns

_QUOTED = re.compile(r'"[^"]*"|“[^”]*”')  # users' own words, which stay as they are
_TERM = "|".join((*KEYS, *columns.KEYS))
_TECHNICAL = re.compile(rf"--[a-z]|`|[a-z]_[a-z]|\b({_TERM}) = |\b(omega|alpha|ridge)\b")
_SPELLING = re.compile(f"({_QUOTED.pattern})|_| = ")  # of a term, outside quotes
_ALTERNATIVE = re.compile(r",? or ")
_SENTENCE = re.compile(r".+?(?:[.?] (?=[A-Z`])|$)", re.DOTALL)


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
