"""Settings for a new study, drafted from a sample or a data dictionary."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import date, timedelta
from typing import Any

import numpy as np

from fedvol_client.reading import ReadOptions, Source
from fedvol_client.reading.completion import pin_encoder
from fedvol_client.reading.dictionary import read_dictionary
from fedvol_client.reading.matching import name_key
from fedvol_client.reading.profile import Profile, profile
from fedvol_core.arrays import Floats
from fedvol_core.errors import InputError, listed, quoted
from fedvol_core.terms import parse_terms

# A level this rare is not named: every party reads the terms, and its rows would be withheld.
_FEWEST_OF_A_LEVEL = 5
# Of the rows. A rarer level is a whole dimension that no bound clips, so a few rows could own it.
_RAREST_FOR_PAYMENT = 0.02
_SPARE_YEARS, _YEAR = 5, 365.25  # of room on either side of a sample's dates; days
_YEARS = (1900, 2100)  # a few whole numbers in this range are given room as years
_TWO_ANSWERS = ([0, 1], [1, 2])  # how yes and no are written as numbers
_MOST_MISSING = 0.5
_MOST_DROPPED = 0.2  # of the rows, which is the default of max_dropped
DRAFTED_EPSILON = 3
MADE_PUBLIC = (
    "The bounds and categories come from the sample, and every party sees them: epsilon does not "
    "protect them. If the sample is private, replace them with ones that are public knowledge."
)
_ON_OTHER = "This takes undeclared values, which are otherwise an error."


@dataclass(frozen=True)
class DraftOptions:
    """What the operator asks of a draft."""

    name: str = "study"
    providers: Sequence[str] = ()
    for_payment: bool = False
    text: Sequence[str] = ()  # columns to embed with the default model
    person: str | None = None  # the column that identifies people
    dictionary: bool | None = None  # whether the source is one; None goes by its headings
    private: bool = False  # whether the study is private
    leave_out: Sequence[str] = ()  # columns not to value, as the source spells them
    target: str | None = None  # the column to predict
    judge: str | None = None  # the provider who scores the predictions; None for the peers


@dataclass
class Draft:
    """Settings in the order of writing, with what explains them. A column's are a draft too."""

    values: dict[str, Any] = field(default_factory=dict)
    comments: dict[str, str] = field(default_factory=dict)  # by the setting that each precedes
    examples: set[str] = field(default_factory=set)  # settings that are shown but not made
    columns: dict[str, "Draft"] = field(default_factory=dict)
    from_dictionary: bool = False
    left_out: dict[str, str] = field(default_factory=dict)  # why, for each column not valued

    def put(self, key: str, value: object, why: str = "", *, example: bool = False) -> None:
        """Make a setting, or replace it where it stands."""
        self.values[key], self.comments[key] = value, why
        self.examples.discard(key)
        if example:
            self.examples.add(key)

    @property
    def settings(self) -> dict[str, Any]:
        """What `parse_terms` takes."""
        made = {key: value for key, value in self.values.items() if key not in self.examples}
        columns = {name: own for name, draft in self.columns.items() if (own := draft.settings)}
        return made | ({"column": columns} if columns else {})


def draft_terms(sample: Sequence[Source], reading: ReadOptions, asked: DraftOptions) -> Draft:
    """Terms that `parse_terms` accepts, for rows like `sample` or as a dictionary describes."""
    declared = None
    if asked.dictionary is not False:
        declared = read_dictionary(sample, reading, insist=bool(asked.dictionary))
    profiles = declared or profile(sample, reading)
    person = (
        None if asked.person is None else _named(profiles, asked.person, "to identify people by")
    )
    profiles = [each for each in profiles if each is not person]
    target = _take_target(profiles, asked)
    _choose(profiles, asked.text, asked.for_payment)
    for each in profiles:
        if each.name in asked.leave_out:
            each.kind, each.left_out = None, "not asked for"
    used = [each for each in profiles if each.kind]
    left_out = [f"{quoted(each.name)} ({each.left_out})" for each in profiles if not each.kind]
    if not used:
        raise InputError(f"The sample has no column to value: {', '.join(left_out[:8])}.")
    draft = Draft(from_dictionary=bool(declared))
    draft.left_out = {each.name: each.left_out for each in profiles if not each.kind}
    draft.put("name", asked.name)
    draft.put(
        "providers",
        list(asked.providers or ["north", "south", "east"][: 3 if target else 2]),
        example=not asked.providers,
    )
    why = "Columns match by name, whatever their order, case or surrounding spaces."
    if left_out:
        why += f"\nLeft out: {', '.join(left_out)}."
    draft.put("columns", [each.name for each in used], why)
    if person:
        why = "This column is neither valued nor sent. One row stands for each person."
        draft.put("person", person.name, why)
    if reading.names:
        draft.put("names", list(reading.names), "The columns of a file that has no header.")
    _draft_missing(draft, used)
    if target:
        _draft_prediction(draft, target, asked)
        used.append(target)
    else:
        _draft_valuation(draft, asked)
    draft.columns = {each.name: _draft_column(each, reading, asked) for each in used}
    if target and target.kind == "category" and target.declared is None:
        draft.columns[target.name] = _draft_column(
            target, reading, replace(asked, for_payment=False)
        )
    if asked.private:
        _draft_privacy(draft, used)
    else:
        draft.put("trust_coordinator", True, "Sites send exact summaries.")
    parse_terms(draft.settings)
    return draft


def _named(profiles: list[Profile], name: str, purpose: str) -> Profile:
    """The column that an option names."""
    for each in profiles:
        if name_key(each.name) == name_key(name):
            return each
    raise InputError(
        f"The sample has no column {quoted(name)} {purpose}. Its columns are "
        f"{listed([each.name for each in profiles], 20)}."
    )


def _take_target(profiles: list[Profile], asked: DraftOptions) -> Profile | None:
    """Remove the column to predict from `profiles`, and return it."""
    if asked.target is None:
        if asked.judge:
            raise InputError("A judge scores predictions, so name the target to predict too.")
        return None
    for each in profiles:
        if each.kind == "number" and each.values is not None and set(each.values) == {0, 1}:
            each.kind = "boolean"  # one feature of the model, where a number makes four
    target = _named(profiles, asked.target, "to predict")
    profiles[:] = [each for each in profiles if each is not target]
    if target.kind not in ("number", "date", "boolean", "category"):
        raise InputError(
            f"The column {quoted(target.name)} cannot be predicted: it is "
            f"{target.left_out or 'a list of numbers or a text'}. Name a column of numbers, of yes "
            "and no, or of a few classes."
        )
    return target


def _named_levels(column: Profile, for_payment: bool) -> list[str]:
    rows = sum(count for _, count in column.levels)
    fewest = max(_FEWEST_OF_A_LEVEL, _RAREST_FOR_PAYMENT * rows * for_payment)
    return [level for level, count in column.levels if count >= fewest]


def _choose(profiles: list[Profile], text: Sequence[str], for_payment: bool) -> None:
    for each in profiles:
        if each.declared is not None:
            continue
        if each.kind == "category" and each.levels[0][1] < _FEWEST_OF_A_LEVEL:
            each.kind, each.left_out = None, "text with no common value"
        elif for_payment and each.kind and each.levels and len(_named_levels(each, True)) < 2:
            each.kind, each.left_out = None, "no two values are common enough to pay on"
        elif each.kind and each.missing > _MOST_MISSING:
            each.kind, each.left_out = None, f"missing in {each.missing:.0%} of rows"
    for name in text:
        _named(profiles, name, "to embed").kind = "text"


def _draft_missing(draft: Draft, used: list[Profile]) -> None:
    gaps = sorted((each for each in used if each.missing), key=lambda each: -each.missing)
    why = 'A row with a missing value is dropped ("drop") or takes the pooled mean ("mean").'
    if gaps:
        shares = ", ".join(f"{quoted(each.name)} in {each.missing:.1%}" for each in gaps[:6])
        why += f" The sample lacks {shares} of rows."
    too_many = sum(each.missing for each in gaps) > _MOST_DROPPED
    draft.put("missing", "mean" if too_many else "drop", why)


def _draft_valuation(draft: Draft, asked: DraftOptions) -> None:
    draft.put("omega", 0.1, "The side of a cell, in standard deviations.")
    if not asked.for_payment:
        draft.put(
            "utility",
            "volume",
            'The paper\'s "volume", or "per-dimension", which suits many columns. If money rides '
            "on the shares, draft the terms with --for-payment instead.",
        )
        return
    why = "The side of a cell, in standard deviations. Small cells match little but equal rows."
    draft.put("omega", 0.05, why)
    draft.put(
        "merge_radius",
        0.4,
        "For payment: rows this close count as one, so copies with slight noise gain little, and "
        "values beyond a column's min and max are clipped, so outliers gain less. Where rows "
        "crowd, splitting a table among several names still pays: check who each provider is.",
    )
    draft.put(
        "max_influence",
        0.25,
        "No cell counts for more than this many average cells, so far or stretched rows gain "
        "little.",
    )
    draft.put("utility", "per-dimension")
    draft.put("budget", "10000.00", example=True)


def _draft_prediction(draft: Draft, target: Profile, asked: DraftOptions) -> None:
    draft.put("omega", 0.1, "The side of a cell, in standard deviations.")
    why = (
        "Each table is valued by how much it helps a model to predict the target for someone else. "
        "Take out of columns all that is only known once the target is."
    )
    draft.put("utility", "prediction", why)
    draft.put("target", target.name)
    why = (
        'The provider whose trusted sample scores the predictions. It is not paid. With "peers", '
        "three or more providers score one another: then check that they are independent, since "
        "a second name gains."
    )
    draft.put("judge", asked.judge or "peers", why)
    if asked.for_payment:
        draft.put("budget", "10000.00", example=True)


def _draft_privacy(draft: Draft, used: list[Profile]) -> None:
    why = (
        "All that a provider sends is differentially private. A smaller epsilon protects more, and "
        "makes the shares noisier: `fedvol check` forecasts how much."
    )
    draft.put("epsilon", DRAFTED_EPSILON, why if draft.from_dictionary else f"{why}\n{MADE_PUBLIC}")
    if draft.values.pop("merge_radius", None):
        draft.comments.pop("merge_radius")
        draft.put("omega", 0.1, "The side of a cell, in standard deviations.")
    if draft.values["utility"] == "volume":
        draft.put(
            "utility", "per-dimension", 'Noise moves shares of "volume" several times as far.'
        )
    for each in used:
        own = draft.columns[each.name]
        if each.kind == "embedding" and "min" not in own.values:
            own.put("min", -1, "These bounds suit vectors of length 1. Change them for others.")
            own.put("max", 1)


def _draft_column(column: Profile, reading: ReadOptions, asked: DraftOptions) -> Draft:
    draft = Draft()
    if column.kind == "text":
        pin_encoder(column.name, draft.values, reading)
    elif column.declared is not None:
        draft.values |= column.declared
        if column.kind == "category" and "other" not in column.declared:
            draft.put("other", "Other", _ON_OTHER, example=True)
        draft.comments[next(iter(draft.values), "")] = column.description
    elif column.kind == "embedding":
        draft.put("dimensions", column.dimensions)
    elif column.kind == "category":
        draft.put("categories", levels := _named_levels(column, asked.for_payment))
        if asked.for_payment:
            draft.put("other", *_folding(column, levels))
        else:
            draft.put("other", "Other", _ON_OTHER, example=len(levels) == len(column.levels))
    elif column.kind != "number":
        draft.put("kind", column.kind)
    if (
        (asked.for_payment or asked.private)
        and column.kind in ("number", "date")
        and column.values is not None
    ):
        _draft_bounds(draft, column.values, column.kind == "date")
    return draft


def _folding(column: Profile, named: list[str]) -> tuple[str, str]:
    """The category that takes a column's rare values, and a comment that names them."""
    rare = [(level, count) for level, count in column.levels if level not in named]
    if not rare:
        return named[0], "A value that the sample lacks counts as the commonest."
    rows = sum(count for _, count in column.levels)
    fraction = sum(count for _, count in rare) / rows
    told = [level for level, count in rare if count >= _FEWEST_OF_A_LEVEL]
    phrases = [listed(told, 20)] if told else []
    if untold := len(rare) - len(told):
        phrases.append(f"{untold:,} with under {_FEWEST_OF_A_LEVEL} rows each")
    other = "Other" if fraction >= _RAREST_FOR_PAYMENT else named[0]
    return other, (
        f"Rare values are folded into {quoted(other)}, or a few rows could earn a large share. In "
        f"the sample they are {', and '.join(phrases)}: {fraction:.1%} of its rows. If another "
        "category is closer in meaning, name that one."
    )


def _draft_bounds(draft: Draft, values: Floats, are_dates: bool) -> None:
    low, high = bounds(values)
    why = "These leave room for providers whose rows come from other years."
    if are_dates:
        room = max(_SPARE_YEARS * _YEAR, 2 * (high - low))
        draft.put("min", _year(low - room, 0), why)
        draft.put("max", _year(high + room, 1))
        return
    first, last = np.quantile(values, [0.01, 0.99], method="nearest").tolist()
    few_years = _YEARS[0] <= first and last <= min(_YEARS[1], first + _SPARE_YEARS)
    if few_years and (values == values.round()).all():
        low, high = min(low, first - _SPARE_YEARS), max(high, last + _SPARE_YEARS)
    else:
        why = ""
    draft.put("min", _number(low), why)
    draft.put("max", _number(high))


def bounds(values: Floats) -> tuple[float, float]:
    """Round limits that hold nearly all of `values`, and that a few wild ones cannot move."""
    if (codes := np.unique(values).tolist()) in _TWO_ANSWERS:
        return float(codes[0]), float(codes[1])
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


def _number(value: float) -> float:
    """A whole bound without its point, where TOML's integers can hold it."""
    return int(value) if float(value).is_integer() and abs(value) < 2**53 else value
