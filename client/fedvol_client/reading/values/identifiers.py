"""Tells identifiers, names and site codes from measurements, by a column's name and its values."""

import re
from collections.abc import Sequence

import numpy as np
import polars as pl

from fedvol_client.reading.matching import ID_WORD, INDEX_NAME
from fedvol_core.arrays import Floats

YEARS = (1900, 2100)

_CODE = r"(?:id|identifier|no|nr|nbr|num|number|cd|code|key|ref)"
_SOMEONE = (
    r"(?:patient|pat|pt|subject|subj|usubj|participant|person|respondent|customer|client|member"
    r"|employee|student|user|resident)"
)
_PERSON = re.compile(
    rf"(?:.* )?{_SOMEONE} ?{_CODE}|{_CODE} {_SOMEONE}|patient|subject|participant|person"
    rf"|(?:record|study|trial|case|nhs|chi|account|medical record|randomi[sz]ation) ?{_CODE}"
    r"|id|pid|eid|rid|mrn|ssn"
)
_ONE_PERSON = re.compile(
    rf"(?:{_SOMEONE} ?)?full ?name|{_SOMEONE} ?(?:name|{_CODE})|name of {_SOMEONE}"
)
_SURNAME = re.compile(r"(?:.* )?(?:sur|last ?|family ?)name")
_CARERS = "consultant|doctor|physician|surgeon|clinician|next of kin"
_OTHERS = re.compile(rf"(?:.* )?(?:gp|{_CARERS}).*")
_POSTCODE = re.compile(r"\b(?:post(?:al)?|zip) ?code\b")
_FULL_NAME = r"^(?:\p{Lu}[\p{L}'.-]*(?:,? [\p{L}'.-]+)*,? \p{Lu}[\p{L}'.-]*|\S+@\S+)$"
_FEWEST_NAMES = 8  # a shorter list of capitalised words is more often one of classes
_PERSONAL = re.compile(
    r".*name|initials|(?:.* )?(?:e ?mail|address|post(?:al)? ?code|zip(?: ?(?:code|\d))?)"
    rf"|(?:.* )?(?:{_CARERS})"
    rf"|(?:(?:tele)?phone|mobile)(?: ?{_CODE})?"
)
_SITE = re.compile(
    r"(?:(?:study|trial) ?)?(?:site|hosp|hospital|cent(?:re|er)|clinic|facility|provider)"
    rf"(?: ?(?:{_CODE}|name))?|redcap data access group"
)
_WORD_GAP = re.compile(r"[\W_]+|(?<=[a-z])(?=[A-Z])")


def _words(name: str) -> str:
    return _WORD_GAP.sub(" ", name.replace("#", " no")).strip().lower()


def names_a_person(name: str) -> bool:
    """Whether a column is called as those are that say whose row it is."""
    return bool(_PERSON.fullmatch(_words(name))) and not is_site_name(name)


def is_one_persons(name: str) -> bool:
    """Whether it is called as a whole name is, or a patient's number: never as a trial's is."""
    return bool(_ONE_PERSON.fullmatch(_words(name)))


def is_site_name(name: str) -> bool:
    return bool(_SITE.fullmatch(_words(name)))


def is_identifying_name(name: str) -> bool:
    """Whether a column is called as an identifier, a person's name or address, or a site is."""
    personal = _PERSONAL.fullmatch(_words(name))
    return bool(ID_WORD.search(name) or personal) or names_a_person(name) or is_site_name(name)


def is_identifying_text(name: str, texts: pl.Series) -> bool:
    """The same for a column of words, which may also show it by its values."""
    is_named = is_identifying_name(name) or is_one_persons(name) or _POSTCODE.search(_words(name))
    return bool(is_named) or are_people(name, texts)


def are_people(name: str, texts: pl.Series) -> bool:
    """Whether words are the surnames, full names or e-mail addresses of those whose rows these are.

    Labels such as "Strongly Agree" look like names, but share their words.
    """
    if _OTHERS.fullmatch(_words(name)) or is_site_name(name):
        return False
    distinct = texts.str.strip_chars().replace("", None).drop_nulls().unique()
    if len(distinct) < _FEWEST_NAMES or not distinct.str.contains(_FULL_NAME).all():
        return bool(_SURNAME.fullmatch(_words(name))) and len(distinct) > 4
    words = " ".join(distinct.sort().gather_every(1 + len(distinct) // 20)).split()
    return len(set(words)) > 0.85 * len(words)


def are_whole(numbers: Floats) -> bool:
    return len(numbers) > 0 and bool((np.isfinite(numbers) & (numbers == numbers.round())).all())


def are_serial_numbers(name: str, whole: Floats) -> bool:
    """Whether whole numbers, in a file's order, were handed out and not measured."""
    rows, distinct = len(whole), np.unique(whole)
    if INDEX_NAME.fullmatch(name):
        return len(distinct) > 0.9 * rows
    if rows >= 20 and whole[0] in (0, 1) and (np.diff(whole) == 1).all():
        return True
    if len(distinct) < 50:
        return False
    gap = np.median(np.diff(distinct))
    if len(distinct) == rows:
        # Measurements that lie this close together would coincide about ten times or more. Nor
        # do they vary this much, and yet all have the same seven or more digits.
        low, high = distinct[0], distinct[-1]
        is_drawn = 1e6 <= low < high / 1.5 and len(f"{low:.0f}") == len(f"{high:.0f}")
        return bool(gap <= rows / 30 or is_drawn)
    # Long numbers that count up, with several rows each. From 1e9 they are seconds since 1970.
    is_long = distinct[0] >= 1e4 and distinct[-1] < 1e9
    return bool(is_long and gap == 1 and (np.diff(whole) >= 0).mean() > 0.99)


def few_codes(whole: Floats) -> frozenset[float]:
    """The different numbers, if they are few enough to stand for sites. Otherwise none."""
    distinct = np.unique(whole)
    are_years = YEARS[0] <= distinct[0] and distinct[-1] <= YEARS[1]
    return frozenset(() if are_years or 20 * len(distinct) > len(whole) else distinct.tolist())


def are_site_codes(codes: Sequence[frozenset[float]]) -> bool:
    """Whether three or more files each have `few_codes` of their own."""
    return len(codes) >= 3 and all(codes) and len(frozenset().union(*codes)) == sum(map(len, codes))
