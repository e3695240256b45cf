"""The terms of a study: parsed once, frozen, and the same for every party."""

import dataclasses
import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, time
from decimal import Decimal, InvalidOperation
from functools import cached_property
from typing import Literal, get_args

from fedvol_core import limits
from fedvol_core.errors import InputError, listed, nearest, quoted
from fedvol_core.terms.columns import Column, folded, parse_column
from fedvol_core.terms.fields import Fields, as_number
from fedvol_core.terms.privacy import private_settings

# The utilities by name, the default first, and whether each takes a target.
TAKES_TARGET = {"volume": False, "per-dimension": False, "regression": True, "prediction": True}
Method = Literal["auto", "exact", "sampled"]
Value = Literal["shapley", "banzhaf", "beta", "leave-one-out"]
Publish = Literal["own", "all"]
Missing = Literal["drop", "mean"]
Model = Literal["flexible", "linear"]

PEERS = "peers"  # as the judge: every provider judges the others
DEFAULT_OMEGA = 0.1
MAX_STATEMENT_LENGTH = 500  # of `operator` and `purpose`
MAX_RETENTION_DAYS = 36_500
# Keeps a value that equals the mean, give or take rounding, off a cell's edge.
GRID_OFFSET = 2.0**-16


@dataclass(frozen=True)
class Terms:
    """A study's settings; docs/reference/terms.md describes each. Build one with `parse_terms`."""

    name: str
    providers: tuple[str, ...]
    columns: tuple[Column, ...]
    target: Column | None
    names: tuple[str, ...]
    missing: Missing
    max_dropped: float
    omega: float
    alpha: float | None
    merge_radius: float
    min_group: int
    match_cells: bool
    utility: str
    components: int | None
    ridge: float
    value: Value
    beta: tuple[float, float]
    method: Method
    tolerance: float | None
    max_evaluations: int | None
    seed: int
    publish: Publish
    budget: Decimal | None
    deadline: datetime | None
    # A term that release 0.1.0 did not know comes below, with a default: see `to_mapping`.
    person: str | None = None
    operator: str | None = None
    purpose: str | None = None
    retention_days: int | None = None
    max_influence: float | None = None
    epsilon: float | None = None
    delta: float | None = None
    review: bool = False
    enrol_by: datetime | None = None
    currency: str | None = None
    judge: str = PEERS
    model: Model | None = None

    @property
    def read_columns(self) -> tuple[Column, ...]:
        """The columns that a provider reads: those on the grid, then the target."""
        return (*self.columns, self.target) if self.target else self.columns

    @property
    def target_name(self) -> str:
        """The name of the column to predict, or nothing."""
        return self.target.name if self.target else ""

    @property
    def model_in_use(self) -> Model:
        return self.model or ("linear" if self.epsilon else "flexible")

    @cached_property
    def features(self) -> tuple[str, ...]:
        """Names of the numbers in a parsed row; those of the target, if any, are the last."""
        return tuple(name for column in self.read_columns for name in column.features)

    @property
    def can_merge(self) -> bool:
        """Whether `merge_radius` may be set."""
        return self.epsilon is None

    @property
    def pools_near_rows(self) -> bool:
        """Whether the pooled shares count two providers' rows as one where they lie close."""
        return self.merge_radius > 0 and self.match_cells

    @property
    def grid_width(self) -> int:
        """How many leading features place a row in its cell: all but the target."""
        return len(self.features) - (self.target.width if self.target else 0)

    @cached_property
    def category_slices(self) -> tuple[slice, ...]:
        """Where each category column's indicators lie in a parsed row."""
        slices, start = [], 0
        for column in self.read_columns:
            if column.is_category:
                slices.append(slice(start, start + len(column.features)))
            start += len(column.features)
        return tuple(slices)

    def to_mapping(self) -> dict[str, object]:
        """The settings as JSON values that `parse_terms` reads back.

        A client refuses terms with a key that it does not know. So a term that came after release
        0.1.0 is left out while it has its default, and older clients can join such a study.
        """
        values = {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}
        unset = {f.name for f in dataclasses.fields(self) if values[f.name] == f.default}
        mapping = values | {
            "providers": list(self.providers),
            "columns": [column.name for column in self.columns],
            "target": self.target.name if self.target else None,
            "names": list(self.names),
            "beta": list(self.beta),
            "budget": None if self.budget is None else str(self.budget),
            "deadline": self.deadline.isoformat() if self.deadline else None,
            "enrol_by": self.enrol_by.isoformat() if self.enrol_by else None,
            "column": {c.name: s for c in self.read_columns if (s := c.to_mapping())},
        }
        return {key: value for key, value in mapping.items() if key not in unset}

    def to_json(self) -> str:
        return json.dumps(self.to_mapping(), separators=(",", ":"))


KEYS = (*(field.name for field in dataclasses.fields(Terms)), "column")


def default_min_group(features: int) -> int:
    """The fewest cells in a block that a client accepts without its user's say."""
    return max(20, 2 * features)


def terms_from_json(text: str) -> Terms:
    """Read terms as they travel and are stored."""
    if len(text) > limits.MAX_TERMS_BYTES:
        raise InputError(f"The terms are longer than {limits.MAX_TERMS_BYTES:,} bytes.")
    try:
        values = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"The terms are not valid JSON: {error}.") from error
    return parse_terms(values)


def with_implied_utility(settings: Mapping[str, object]) -> Mapping[str, object]:
    """Settings in which a `target` with no `utility` is valued by prediction."""
    if settings.get("target") and not settings.get("utility"):
        return {**settings, "utility": "prediction"}
    return settings


def parse_terms(values: object, where: str = "the terms") -> Terms:
    """Check a table of settings and fill in the defaults."""
    fields = Fields(values, KEYS, where)
    name = fields.text("name")
    if name is None:
        raise InputError(f'There is no study name in {where}. Add a line such as name = "pilot".')
    columns, target = _columns(fields)
    grid_width = sum(column.width for column in columns)
    width = grid_width + (target.width if target else 0)
    if width > limits.MAX_FEATURES:
        raise InputError(
            f"The columns in {where} make {width:,} features; the limit is "
            f"{limits.MAX_FEATURES:,}. Name fewer columns or categories."
        )
    max_dropped = fields.number("max_dropped", 0, 1)
    terms = Terms(
        name=checked_name(name, "study"),
        providers=_providers(fields),
        columns=columns,
        target=target,
        names=fields.texts("names"),
        missing=fields.choice("missing", get_args(Missing)),
        max_dropped=0.2 if max_dropped is None else max_dropped,
        omega=fields.number("omega", 1e-4, 100) or DEFAULT_OMEGA,
        alpha=fields.number("alpha", 0, 1),
        merge_radius=fields.number("merge_radius", 0, 100) or 0.0,
        min_group=fields.whole("min_group", 1, limits.MAX_CELLS) or default_min_group(width),
        match_cells=fields.flag("match_cells", True),
        utility=fields.choice("utility", tuple(TAKES_TARGET)),
        components=fields.whole("components", 1, grid_width),
        ridge=fields.number("ridge", 0, 1000) or 0.0,
        value=fields.choice("value", get_args(Value)),
        beta=_beta(fields),
        method=fields.choice("method", get_args(Method)),
        tolerance=fields.number("tolerance", 1e-9, 1),
        max_evaluations=fields.whole("max_evaluations", 1, 10**12),
        seed=fields.whole("seed", 0, 2**32 - 1) or 0,
        publish=fields.choice("publish", get_args(Publish)),
        budget=_budget(fields),
        deadline=_moment(fields, "deadline"),
        review=fields.flag("review", False),
        enrol_by=_moment(fields, "enrol_by"),
        currency=_currency(fields),
        operator=_statement(fields, "operator"),
        purpose=_statement(fields, "purpose"),
        retention_days=fields.whole("retention_days", 1, MAX_RETENTION_DAYS),
        person=_person(fields, (*columns, *filter(None, [target]))),
        judge=fields.text("judge") or PEERS,
        model=fields.choice("model", get_args(Model)) if fields.text("model") else None,
        max_influence=fields.number("max_influence", 0.01, 100),
    )
    if terms.enrol_by and terms.deadline and terms.enrol_by >= terms.deadline:
        fields.refuse("enrol_by", "before the deadline, which leaves time for the other rounds")
    terms = dataclasses.replace(terms, **private_settings(fields, terms.read_columns))
    if terms.alpha == 1:
        fields.refuse("alpha", "below 1, or copies would count in full")
    _check_task(terms, fields)
    return terms


def _check_task(terms: Terms, fields: Fields) -> None:
    """Refuse a target, a judge or a model that does not go with the utility."""
    where, target, predicts = fields.where, terms.target, terms.utility == "prediction"
    if TAKES_TARGET[terms.utility] != bool(target):
        utility = terms.utility if TAKES_TARGET[terms.utility] else "prediction"
        raise InputError(
            f'In {where}, utility = "{utility}" and target = "COLUMN" go together. '
            "Give both or neither."
        )
    if target and (target.width > 1 or target.is_category):
        if not predicts:
            fields.refuse("target", "a column of single numbers")
        if not target.is_category:
            fields.refuse("target", "a column of numbers, of yes and no, or of categories")
    if not predicts:
        if terms.judge != PEERS or terms.model:
            raise InputError(
                f'In {where}, judge and model are for utility = "prediction". Set that and a '
                "target, or leave them out."
            )
        return
    # The private release has to bound every row, whatever the utility.
    for key in ("components", "ridge", *([] if terms.epsilon else ["max_influence"])):
        if getattr(terms, key):
            raise InputError(
                f'In {where}, {key} does not apply to utility = "prediction", whose model has its '
                "own features and penalty. Leave it out."
            )
    if PEERS in terms.providers:
        raise InputError(
            f'In {where}, a provider is called "peers", which as the judge means all providers. '
            "Give it another name."
        )
    if terms.providers and terms.judge not in (PEERS, *terms.providers):
        fields.refuse("judge", f'"peers" or one of the providers, {listed(terms.providers)}')


def checked_name(name: str, kind: str) -> str:
    """`name`, if a study or provider may be called so."""
    if not 0 < len(name) <= limits.MAX_NAME_LENGTH or name != name.strip():
        raise InputError(
            f"The {kind} name {quoted(name)} must have 1 to {limits.MAX_NAME_LENGTH} characters "
            "and no space at either end."
        )
    if not name.isprintable():
        raise InputError(f"The {kind} name {quoted(name)} has a control character. Remove it.")
    return name


def _refuse_repeats(names: Sequence[str], kind: str, where: str) -> None:
    seen = set()
    for name in names:
        # Columns match, and on some systems invitation files collide, whatever their case.
        if (key := name.strip().casefold()) in seen:
            raise InputError(f"The {kind} {quoted(name)} appears twice in {where}. Keep one.")
        seen.add(key)


def _providers(fields: Fields) -> tuple[str, ...]:
    providers = fields.texts("providers")
    if len(providers) > limits.MAX_PROVIDERS:
        raise InputError(
            f"There are {len(providers):,} providers in {fields.where}; the limit is "
            f"{limits.MAX_PROVIDERS:,}."
        )
    _refuse_repeats(providers, "provider", fields.where)
    return tuple(checked_name(name, "provider") for name in providers)


def _columns(fields: Fields) -> tuple[tuple[Column, ...], Column | None]:
    target = fields.text("target")
    names = [name for name in fields.texts("columns") if name != target]
    if not names:
        raise InputError(
            f'There are no columns in {fields.where}. Add a line such as columns = ["age", "bmi"].'
        )
    every = [*names, target] if target else names
    _refuse_repeats(every, "column", fields.where)
    settings = fields.values.get("column") or {}
    if not isinstance(settings, Mapping):
        fields.refuse("column", "a table for each column, such as [column.age]")
    for name in settings.keys() - set(every):
        guess = nearest(str(name), every)
        raise InputError(
            f"There are settings for the column {quoted(name)} in {fields.where}, but it is not "
            f"among the columns. {f'Did you mean {quoted(guess)}?' if guess else 'Add it there.'}"
        )
    parsed = tuple(parse_column(name, settings.get(name, {})) for name in every)
    if not target:
        return parsed, None
    return parsed[:-1], parsed[-1]


def _statement(fields: Fields, key: str) -> str | None:
    """Text for the consent screen. It is one line, so that it cannot pass for another entry."""
    text = fields.text(key)
    if text is not None and not (
        text.strip() and len(text) <= MAX_STATEMENT_LENGTH and " ".join(text.split()).isprintable()
    ):
        fields.refuse(key, f"text of 1 to {MAX_STATEMENT_LENGTH} characters, none of them hidden")
    return text and " ".join(text.split())


def _person(fields: Fields, read: Sequence[Column]) -> str | None:
    person = fields.text("person")
    if person is None:
        return None
    if not person.strip():
        fields.refuse("person", 'the name of a column, such as "patient_id"')
    if any(folded(person) == folded(name) for c in read for name in (c.name, *c.aliases)):
        raise InputError(
            f"In {fields.where}, {quoted(person)} is the person column, which is neither valued "
            "nor sent. It cannot be among the columns, or be the target."
        )
    return person


def _beta(fields: Fields) -> tuple[float, float]:
    value = fields.values.get("beta")
    if value is None:
        return 4.0, 1.0
    if isinstance(value, list | tuple) and len(value) == 2:
        first, second = map(as_number, value)
        if first and second and 1 <= first <= 1000 and 1 <= second <= 1000:
            return first, second
    fields.refuse("beta", "two numbers from 1 to 1000, such as [4, 1]")


def _budget(fields: Fields) -> Decimal | None:
    value = fields.values.get("budget")
    if value is None:
        return None
    try:
        amount = Decimal(str(value))
        cents = amount.quantize(Decimal("0.01"))
        if 0 < amount < 10**18 and cents == amount:
            return cents
    except (InvalidOperation, ValueError):
        pass
    fields.refuse("budget", 'a positive amount with at most two decimals, such as "10000.00"')


def _currency(fields: Fields) -> str | None:
    code = fields.text("currency")
    if code and not re.fullmatch("[A-Z]{3}", code):
        fields.refuse("currency", 'a code of three capitals, such as "EUR"')
    return code


def _moment(fields: Fields, key: str) -> datetime | None:
    value = fields.values.get(key)
    if value is None:
        return None
    try:
        if isinstance(value, str):
            value = (date if len(value) <= 10 else datetime).fromisoformat(value)
        if isinstance(value, datetime):
            return value.astimezone(UTC) if value.tzinfo else value.replace(tzinfo=UTC)
        if isinstance(value, date):
            return datetime.combine(value, time(23, 59, 59), UTC)
    except (ValueError, OverflowError):
        pass
    fields.refuse(key, "a date or time such as 2030-06-30 or 2030-06-30T17:00:00Z")
