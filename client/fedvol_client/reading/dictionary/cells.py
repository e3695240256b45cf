"""A dictionary's bounds, ranges and lists of values, as people write them.

What is not plain raises `Unclear`: terms cannot change later, so a guess would cost the study.
"""

import re
from datetime import date, timedelta

from fedvol_client.reading.options import ReadOptions
from fedvol_client.reading.values.dates import read_date
from fedvol_core.terms.columns import DAY, EPOCH

NUMBER = re.compile(r"[+-]?([0-9]+[.,]?[0-9]*|[.,][0-9]+)([eE][+-]?[0-9]{1,3})?")
_MAY_BE_THOUSANDS = re.compile(r"[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}")
_BETWEEN = re.compile(r"[-–—…]|\.\.+| to |[,;] ")
_ONE_SIDE = {"min": re.compile(r"(?:>=?|≥)(.+)|(.+)\+"), "max": re.compile(r"(?:<=?|≤)(.+)")}
# The first of these that a list holds, outside brackets, is its separator.
_SEPARATORS = (r"\|", r"\n", ";", ",", r"\s+(?=[^\s=]+\s*=)", " or ", "/")
_OUTSIDE_BRACKETS = r"(?![^(]*\))"
_PAIRS = (
    re.compile(r"([^=<>!:]+?)\s*(?:=|:(?![0-9]))\s*(.+)", re.DOTALL),
    re.compile(r"(-?[0-9]+)(?:, ?|[.)] | ?[-–] ?)([^\W\d].*)"),
    re.compile(r"(.+?)\s*\((.+)\)"),
    re.compile(r"(.+?) [-–] (\D.*)"),
)
_CODE = re.compile(r"-?[0-9.]+|\w{1,2}|[A-Z0-9_]{1,8}")
_QUOTED = re.compile(r"[\"“](.*)[\"”]")
_LONGEST = 200  # characters, of a range or a value in which a pattern is sought

End = float | date


class Unclear(Exception):
    """What is wrong with a cell, and the way out. It follows the cell in a message."""


def bound(text: str, kind: str, options: ReadOptions) -> End:
    """A number or a date that can be read in only one way."""
    text = text.strip().replace("−", "-")
    if (read := _date(text, options) if kind == "date" else _number(text, options)) is None:
        example = "2020-01-31" if kind == "date" else "1000 or 0.5, with no other marks"
        raise Unclear(f"which is not plainly a {kind}. Write it as {example}.")
    return read


def _number(text: str, options: ReadOptions) -> float | None:
    if not NUMBER.fullmatch(text):
        return None
    if _MAY_BE_THOUSANDS.fullmatch(text) and not (options.decimal and options.decimal in text):
        return None
    number = float(text.replace(",", "."))
    return int(number) if number.is_integer() and abs(number) < 2**53 else number


def _date(text: str, options: ReadOptions) -> date | None:
    orders = [options.date_order] if options.date_order else ["dmy", "mdy"]
    days = [day for order in orders if (day := read_date(text, order)) is not None]
    if len(set(days)) != 1:
        return None
    moment = EPOCH + timedelta(seconds=round(days[0] * DAY.total_seconds()))
    return moment if days[0] % 1 else moment.date()


def span(text: str, kind: str, options: ReadOptions, unit: str = "") -> dict[str, End]:
    """The min and max of a range such as 18-110, or of an open one. Empty if it is none."""
    text = text.removesuffix(unit).strip("[]() ")
    ways = [
        {"min": text[: mark.start()], "max": text[mark.end() :]} for mark in _BETWEEN.finditer(text)
    ] + [
        {key: "".join(match.groups(""))}
        for key, pattern in _ONE_SIDE.items()
        if (match := pattern.fullmatch(text))
    ]
    for way in ways if len(text) <= _LONGEST else ():
        try:
            return {key: bound(end, kind, options) for key, end in way.items()}
        except Unclear:
            continue
    return {}


def items(cell: str, separators: tuple[str, ...] = _SEPARATORS[:4]) -> list[str]:
    """A list in one cell."""
    for separator in separators:
        parts = re.split(separator + _OUTSIDE_BRACKETS, cell)
        if len(found := [part.strip() for part in parts if part.strip()]) > 1:
            return found
    return [cell.strip()] if cell.strip() else []


def codes(cell: str) -> dict[str, str]:
    """The values that tables hold, each with its meaning if the list gives one."""
    listed = items(cell, _SEPARATORS)
    if all(quoted := [_QUOTED.fullmatch(item) for item in listed]):
        return {match[1]: "" for match in quoted if match}
    pairs = [_pair(item) for item in listed]
    meant = [meaning for _, meaning in pairs if meaning]
    assigned = [item for item in listed if _PAIRS[0].fullmatch(item[:_LONGEST])]
    is_numbered = all(re.match(r"[0-9] +[^\W\d]", item) for item in listed)
    if meant and all(_CODE.fullmatch(code) for code, _ in pairs):
        swap = all(NUMBER.fullmatch(meaning) for _, meaning in pairs) and not any(
            NUMBER.fullmatch(code) for code, _ in pairs
        )
    elif all(_CODE.fullmatch(meaning) for _, meaning in pairs):
        swap = True
    elif assigned == listed:
        swap = False
    elif not assigned and len(meant) < len(pairs) and not is_numbered:
        return dict.fromkeys(listed, "")
    else:
        pairs, swap = [], False
    found = {meaning: code for code, meaning in pairs} if swap else dict(pairs)
    if len(found) < len(listed) or any(re.search(r"[,;|] *\w+ *=", one) for one in meant):
        raise Unclear(
            "which does not show what the tables hold. Write codes as F = fully alert | D = "
            "drowsy, or put each whole value in quotes."
        )
    return found


def _pair(item: str) -> tuple[str, str]:
    matches = (pattern.fullmatch(item[:_LONGEST]) for pattern in _PAIRS)
    return next(((match[1], match[2]) for match in matches if match), (item, ""))
