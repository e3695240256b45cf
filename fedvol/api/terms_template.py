"""Commented terms for a new study, drafted from a sample of the data."""

import json
import math
import re
import textwrap
import tomllib
from collections.abc import Sequence
from datetime import date, timedelta

import numpy as np

from fedvol_client.reading import ReadOptions, Source
from fedvol_client.reading.completion import pin_encoder
from fedvol_client.reading.matching import name_key
from fedvol_client.reading.profile import Profile, profile
from fedvol_core.arrays import Floats
from fedvol_core.errors import InputError, listed, quoted
from fedvol_core.terms import parse_terms

# A level this rare is not named: every party reads the terms, and its rows would be withheld.
_FEWEST_OF_A_LEVEL = 5
# Of the rows. A rarer level is a whole dimension that no bound clips, so a few rows could own it.
_RAREST_FOR_PAYMENT = 0.02
_MOST_MISSING = 0.5


def terms_template(
    sample: Sequence[Source],
    options: ReadOptions,
    name: str,
    providers: Sequence[str],
    for_payment: bool,
    text: Sequence[str] = (),
) -> str:
    """TOML that `parse_terms` accepts. The columns in `text` are embedded by the default model."""
    profiles = profile(sample, options)
    _choose(profiles, text, for_payment)
    used = [each for each in profiles if each.kind]
    left_out = [f"{quoted(each.name)} ({each.left_out})" for each in profiles if not each.kind]
    if not used:
        raise InputError(f"The sample has no column to value: {', '.join(left_out[:8])}.")
    lines = [
        *_comment(
            "Terms for a fedvol study, drafted from a sample. Every party sees them. The "
            "categories and bounds below come from the sample and say something about it: check "
            "that they may be shared, and that they suit the other providers' data too."
        ),
        "",
        f"name = {_toml(name)}",
        _list("providers", providers) if providers else '# providers = ["north", "south"]',
        "",
        *_comment("Columns match by name, whatever their order, case or surrounding spaces."),
        *(_comment(f"Left out: {', '.join(left_out)}.") if left_out else []),
        _list("columns", [each.name for each in used]),
    ]
    if options.names:
        lines += ["", "# The columns of a file that has no header.", _list("names", options.names)]
    lines += ["", *_missing(used), "", *_valuation(for_payment)]
    if any(each.kind == "category" for each in used):
        lines += [
            "",
            *_comment(
                "Categories from one provider's sample favour that provider: each is a dimension, "
                "and the others' own values all count as one. Add theirs, or leave out a column "
                "that differs by site, such as a model or a ward. Have each provider run `fedvol "
                "check FILE --study` with this file first: terms cannot change later."
            ),
        ]
    for each in used:
        if settings := _settings(each, options, for_payment):
            lines += ["", f"[column.{_key(each.name)}]", *settings]
    if not for_payment:
        lines += [
            "",
            "# Under [column.NAME], any column may have aliases and missing_values, and a number",
            '# min, max and transform = "log".',
        ]
    draft = "\n".join(lines) + "\n"
    parse_terms(tomllib.loads(draft))
    return draft


def _named_levels(column: Profile, for_payment: bool) -> list[str]:
    rows = sum(count for _, count in column.levels)
    fewest = max(_FEWEST_OF_A_LEVEL, _RAREST_FOR_PAYMENT * rows * for_payment)
    return [level for level, count in column.levels if count >= fewest]


def _choose(profiles: list[Profile], text: Sequence[str], for_payment: bool) -> None:
    for each in profiles:
        if each.kind == "category" and each.levels[0][1] < _FEWEST_OF_A_LEVEL:
            each.kind, each.left_out = None, "text with no common value"
        elif for_payment and each.kind and each.levels and len(_named_levels(each, True)) < 2:
            each.kind, each.left_out = None, "no two values are common enough to pay on"
        elif each.kind and each.missing > _MOST_MISSING:
            each.kind, each.left_out = None, f"missing in {each.missing:.0%} of rows"
    by_key = {name_key(each.name): each for each in profiles}
    for name in text:
        if name_key(name) not in by_key:
            raise InputError(
                f"The sample has no column {quoted(name)} to embed. Its columns are "
                f"{listed([each.name for each in profiles], 20)}."
            )
        by_key[name_key(name)].kind = "text"


def _missing(used: list[Profile]) -> list[str]:
    gaps = sorted((each for each in used if each.missing), key=lambda each: -each.missing)
    shares = ", ".join(f"{quoted(each.name)} in {each.missing:.1%}" for each in gaps[:6])
    return [
        *_comment(
            'A row with a missing value is dropped ("drop") or takes the pooled mean ("mean").'
            + (f" The sample lacks {shares} of rows." if gaps else "")
        ),
        f'missing = "{"mean" if sum(each.missing for each in gaps) > 0.2 else "drop"}"',
    ]


def _valuation(for_payment: bool) -> list[str]:
    cells = ["# The side of a cell, in standard deviations.", "omega = 0.1", ""]
    if not for_payment:
        return [
            *cells,
            *_comment(
                'The paper\'s "volume", or "per-dimension", which suits many columns. If money '
                "rides on the shares, draft the terms with --for-payment instead."
            ),
            'utility = "volume"',
        ]
    return [
        *cells,
        *_comment(
            "For payment: rows this close count as one, so copies with slight noise gain little, "
            "and values beyond a column's min and max are clipped, so outliers gain less. Where "
            "rows crowd, splitting a table among several names still pays: check who each "
            "provider is."
        ),
        "merge_radius = 0.4",
        'utility = "per-dimension"',
        '# budget = "10000.00"',
    ]


def _settings(column: Profile, options: ReadOptions, for_payment: bool) -> list[str]:
    if column.kind == "text":
        pinned: dict[str, object] = {}
        pin_encoder(column.name, pinned, options)
        return [f"{key} = {_toml(value)}" for key, value in pinned.items()]
    if column.kind == "embedding":
        return [f"dimensions = {column.dimensions}"]
    if column.kind == "category":
        levels = _named_levels(column, for_payment)
        if for_payment:
            why = "rare values count as the commonest, or a few rows could earn a large share"
            return [_list("categories", levels), f"other = {_toml(levels[0])}  # {why}"]
        other = 'other = "Other"  # takes undeclared values, which are otherwise an error'
        needed = len(levels) < len(column.levels)
        return [_list("categories", levels), other if needed else f"# {other}"]
    lines = [] if column.kind == "number" else [f'kind = "{column.kind}"']
    if not for_payment or column.values is None:
        return lines
    low, high = bounds(column.values)
    if column.kind == "date":
        return [*lines, f"min = {_year(low, 0)}", f"max = {_year(high, 1)}"]
    return [*lines, f"min = {_number(low)}", f"max = {_number(high)}"]


def bounds(values: Floats) -> tuple[float, float]:
    """Round limits that hold nearly all of `values`, and that a few wild ones cannot move."""
    ordered = np.sort(values)
    trimmed = max(len(ordered) // 100, min(2, len(ordered) // 8))
    low, high = float(ordered[trimmed]), float(ordered[-1 - trimmed])
    if low == high:  # nearly constant, as a rare flag is: its few other values are the point
        others = ordered[ordered != low]
        typical = float(np.median(others)) if len(others) else low
        low, high = min(low, typical), max(high, typical)
    spread = high - low or abs(low) or 1.0
    # The margin leaves room for providers whose data differs from the sample.
    floor = 0.0 if low >= 0 and np.mean(values < 0) < 0.001 else -math.inf
    low, high = max(floor, low - spread / 4), high + spread / 4
    digits = -math.floor(math.log10(spread / 4))
    step = 10.0**-digits
    return round(math.floor(low / step) * step, digits), round(
        math.ceil(high / step) * step, digits
    )


def _year(days: float, later: int) -> date:
    """The first of January on or before `days`, or with `later = 1` the one after."""
    day = date(1970, 1, 1) + timedelta(min(max(days, -700_000), 2_900_000))
    return date(day.year + later, 1, 1)


def _number(value: float) -> str:
    return repr(value + 0.0).removesuffix(".0")


def _toml(value: object) -> str:
    """JSON's strings are TOML's, once nothing unprintable is left in them."""
    text = json.dumps(value, ensure_ascii=False)
    return "".join(c if c.isprintable() else f"\\U{ord(c):08x}" for c in text)


def _key(name: str) -> str:
    return name if re.fullmatch(r"[A-Za-z0-9_-]+", name) else _toml(name)


def _list(key: str, items: Sequence[str]) -> str:
    words = [_toml(item) for item in items]
    if len(line := f"{key} = [{', '.join(words)}]") <= 100:
        return line
    rows = [""]
    for word in words:
        if rows[-1] and len(rows[-1]) + len(word) > 92:
            rows.append("")
        rows[-1] += f" {word},"
    return "\n".join([f"{key} = [", *(f"   {row}" for row in rows), "]"])


def _comment(text: str) -> list[str]:
    return textwrap.wrap(text, 100, initial_indent="# ", subsequent_indent="# ")
