"""What the terms say about one column, and the features that it becomes."""

import re
import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from functools import cached_property
from typing import Annotated, Literal

from msgspec import Meta

from fedvol_core import limits
from fedvol_core.errors import InputError, quoted
from fedvol_core.terms.fields import Fields, Text

Kind = Literal["number", "boolean", "date", "category", "embedding", "text"]
Transform = Literal["none", "log"]
BelowLimit = Literal["refuse", "limit", "half"]
_Aliases = Annotated[
    tuple[Annotated[str, Meta(pattern=r"\S")], ...],
    Meta(description='a list of names that are not empty, such as ["a", "b"]'),
]
_Scalars = Annotated[
    tuple[float | str, ...],
    Meta(description='a list of numbers or of words in quotes, such as [0, "unknown"]'),
]
_Revision = Annotated[
    str, Meta(pattern=r"\A[0-9a-f]{40}\Z", description="a commit, as 40 hexadecimal digits")
]
_Fingerprint = Annotated[
    str, Meta(pattern=r"\Asha256:[0-9a-f]{64}\Z", description='"sha256:" and 64 hexadecimal digits')
]

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
DAY = timedelta(days=1)

_COMMON_KEYS = ("kind", "aliases", "missing_values")
_KIND_KEYS: dict[Kind, tuple[str, ...]] = {
    "number": ("min", "max", "transform", "below_limit", "real_values"),
    "boolean": (),
    "date": ("min", "max", "real_values"),
    "category": ("categories", "other"),
    "embedding": ("dimensions", "min", "max"),
    "text": ("model", "revision", "fingerprint", "dimensions"),
}
KEYS = tuple(dict.fromkeys(sum(_KIND_KEYS.values(), _COMMON_KEYS)))

# Terms come from another party, so a model is a name on the hub and never a path.
MODEL_NAME = re.compile(r"(?!.*(\.\.|--))\w[\w.-]{0,95}/\w[\w.-]{0,95}", re.ASCII)
_WHOLE_WITH_POINT = re.compile(r"(-?[0-9]+)[.,]0*")


@dataclass(frozen=True)
class Column:
    """One column of the terms. A date's bounds are days since 1970; `other` is a category."""

    name: str
    min: float | None = None
    max: float | None = None
    categories: tuple[str, ...] = ()
    kind: Kind = "number"
    aliases: _Aliases = ()
    missing_values: _Scalars = ()
    transform: Transform = "none"
    other: str | None = None
    real_values: _Scalars = ()  # measurements, though they look like codes for "not known"
    dimensions: Annotated[int, Meta(ge=1, le=limits.MAX_FEATURES)] | None = None
    model: Text | None = None
    fingerprint: _Fingerprint | None = None
    below_limit: BelowLimit = "refuse"  # what a laboratory's <2.5 is read as
    revision: _Revision | None = None  # the model's commit on the hub
    is_quantity: bool = False  # whether the terms say kind = "number" in so many words
    components: int | None = None  # no setting: the terms project the embedding to so many

    @cached_property
    def features(self) -> tuple[str, ...]:
        """Names of the numbers that a value becomes. The first category is all zeros."""
        if self.categories:
            return tuple(f"{self.name}={level}" for level in self.categories[1:])
        if self.dimensions:
            return tuple(f"{self.name}[{index}]" for index in range(self.width))
        return (self.name,)

    @property
    def width(self) -> int:
        """How many features there are, without building their names."""
        return self.components or self.length

    @property
    def length(self) -> int:
        """How many numbers a value is read as, before any projection."""
        return len(self.categories) - 1 if self.categories else self.dimensions or 1

    @property
    def is_category(self) -> bool:
        """Whether the features are 0/1 indicators of which at most one is set."""
        return bool(self.categories)

    @property
    def has_levels(self) -> bool:
        """Whether it is a category, or a yes or no."""
        return self.kind in ("category", "boolean")

    def to_mapping(self) -> dict[str, object]:
        """The settings that differ from the defaults, as JSON values that `parse_column` reads."""
        settings = {key: getattr(self, key) for key in KEYS}
        settings = {key: value for key, value in settings.items() if value != getattr(Column, key)}
        settings.pop("kind", None)
        if self.kind in ("boolean", "date") or self.is_quantity:  # else other settings imply it
            settings = {"kind": self.kind} | settings
        for key, value in settings.items():
            if isinstance(value, tuple):
                settings[key] = list(value)
            elif self.kind == "date" and key in ("min", "max"):
                moment = EPOCH + timedelta(seconds=round(value * DAY.total_seconds()))
                settings[key] = moment.isoformat().removesuffix("T00:00:00+00:00")
        return settings


def folded(name: str) -> str:
    """`name` without what sites differ in: case, spacing, and how Unicode spells a letter."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def owners_of(columns: Sequence[Column]) -> dict[str, int]:
    """Which of `columns` each folded name or alias means. Refuses one that means two."""
    owners: dict[str, int] = {}
    for index, column in enumerate(columns):
        for name in (column.name, *column.aliases):
            if (owner := owners.setdefault(folded(name), index)) != index:
                raise InputError(
                    f"In the terms, {quoted(name)} names both {quoted(columns[owner].name)} "
                    f"and {quoted(column.name)}. Remove it from one's aliases."
                )
    return owners


def level_key(level: str) -> str:
    """What a category is matched by. One site's code 3 is another's 3.0."""
    key = folded(level)
    whole = _WHOLE_WITH_POINT.fullmatch(key)
    return whole[1] if whole else key


def days(moment: date) -> float:
    """Days since 1970 began. A time with no zone is taken as UTC."""
    if not isinstance(moment, datetime):
        moment = datetime.combine(moment, time())
    return ((moment if moment.tzinfo else moment.replace(tzinfo=UTC)) - EPOCH) / DAY


def as_written(value: float, kind: str) -> str:
    """A number of a column of this kind, as a file would have it."""
    if kind == "date":
        with suppress(OverflowError):
            return (EPOCH + value * DAY).date().isoformat()
    return f"{value:.10g}"


def parse_column(name: str, settings: object) -> Column:
    """Read a `[column.NAME]` table."""
    if not name.strip():
        raise InputError("A column in the terms has an empty name. Name it or remove it.")
    fields = Fields(settings, KEYS, f"column {quoted(name)}")
    kind = _kind(fields)
    dates = {k: _day(fields, k) for k in ("min", "max") if kind == "date" and k in fields.values}
    for key in ("missing_values", "real_values", "categories"):
        if isinstance(given := fields.values.get(key), list | tuple):
            fields.values[key] = [str(one) if isinstance(one, date) else one for one in given]
    named = fields.typed(Column, but=("kind", "categories", "other", *dates))
    named |= dates
    if kind == "category":
        named["categories"], named["other"] = _categories(fields)
    column = Column(name, kind=kind, is_quantity=fields.values.get("kind") == "number", **named)
    if column.min is not None and column.max is not None and column.min >= column.max:
        fields.refuse("max", "above min")
    for key, bound in (("min", column.min), ("max", column.max)):
        if column.transform == "log" and bound is not None and bound <= 0:
            fields.refuse(key, "above 0, since bounds apply before the logarithm")
    if kind == "embedding" and not column.dimensions:
        raise InputError(
            f"In {fields.where}, give the length of its lists, such as dimensions = 384."
        )
    if kind == "text":
        _check_encoder(column, fields)
    return column


def _kind(fields: Fields) -> Kind:
    given = fields.values
    kind: Kind = fields.read("kind", Kind) or "number"
    if "kind" not in given:
        if "categories" in given:
            kind = "category"
        elif "model" in given:
            kind = "text"
        elif "dimensions" in given:
            kind = "embedding"
        elif any(isinstance(fields.values.get(key), date) for key in ("min", "max")):
            kind = "date"
    for key in given:
        if key not in _COMMON_KEYS + _KIND_KEYS[kind]:
            fits = " or ".join(quoted(other) for other, keys in _KIND_KEYS.items() if key in keys)
            raise InputError(
                f"In {fields.where}, {key} is for the kind {fits}, but the column's kind is "
                f"{quoted(kind)}. Remove {key}, or change the kind."
            )
    return kind


def _day(fields: Fields, key: str) -> float:
    value = fields.values[key]
    with suppress(ValueError, OverflowError):
        moment = datetime.fromisoformat(value) if isinstance(value, str) else value
        if isinstance(moment, datetime):
            moment = moment.replace(microsecond=0)
        if isinstance(moment, date) and 1 < moment.year < 9999:
            return days(moment)
    fields.refuse(key, "a date such as 2020-01-31")


def _categories(fields: Fields) -> tuple[tuple[str, ...], str | None]:
    levels: dict[str, str] = {}
    for value in fields.read("categories", _Scalars) or ():
        level = value if isinstance(value, str) else repr(value).removesuffix(".0")
        if not level.strip() or level_key(level) in levels:
            raise InputError(
                f"In {fields.where}, the category {quoted(level)} is empty or appears twice "
                "(case and spaces do not count). Remove it."
            )
        levels[level_key(level)] = level
    other = fields.values.get("other")
    if isinstance(other, bool):
        other = "other" if other else None
    if other is not None:
        if not isinstance(other, str) or not other.strip():
            fields.refuse("other", 'the category for undeclared values, such as "Other"')
        other = levels.setdefault(level_key(other), other)
    if not 2 <= len(levels) <= limits.MAX_FEATURES:
        fields.refuse("categories", f"a list of 2 to {limits.MAX_FEATURES:,} names")
    return tuple(levels.values()), other


def _check_encoder(column: Column, fields: Fields) -> None:
    if not column.model or not MODEL_NAME.fullmatch(column.model):
        fields.refuse("model", 'a name on the Hugging Face hub, such as "Xenova/all-MiniLM-L6-v2"')
    if not column.fingerprint or not column.dimensions:
        raise InputError(
            f"In {fields.where}, the encoder's fingerprint and dimensions must be pinned, since "
            "features from different encoders are not comparable. "
            f"`fedvol study init SAMPLE --text {quoted(column.name)}` writes both."
        )
