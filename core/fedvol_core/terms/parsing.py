"""Reading terms, as a user writes them or as they were stored."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, date, datetime, time
from decimal import Decimal, InvalidOperation
from typing import Any

from fedvol_core import limits
from fedvol_core.errors import InputError, listed, nearest, quoted
from fedvol_core.terms.columns import Column, folded, parse_column
from fedvol_core.terms.defaults import (
    COMPONENTS,
    PRIVATE_COMPONENTS,
    simulation_defaults,
    stored_defaults,
    todays_defaults,
)
from fedvol_core.terms.fields import Fields
from fedvol_core.terms.privacy import check_private
from fedvol_core.terms.terms import FORMAT, KEYS, OFF_BY_FALSE, PEERS, TAKES_TARGET, Terms

MAX_STATEMENT_LENGTH = 500  # of `operator` and `purpose`


def parse_terms(values: object, where: str = "the terms") -> Terms:
    """Check the settings that a user wrote for a real study, and fill in today's defaults."""
    return _resolved(Fields(values, KEYS, where), todays_defaults, FORMAT)


def simulated_terms(values: object) -> Terms:
    """The same for a simulation, in which one party has all the rows."""
    return _resolved(Fields(values, KEYS, "the terms"), simulation_defaults, FORMAT)


def stored_terms(values: object, where: str = "the terms") -> Terms:
    """The terms in a store, invitation, state folder, result or receipt, as they were meant."""
    version = values.get("format", 1) if isinstance(values, Mapping) else 1
    if type(version) is not int or not 1 <= version <= FORMAT:
        raise InputError(
            f"The format of {where} is {quoted(version)}, and this fedvol reads up to {FORMAT}. "
            "Upgrade fedvol."
        )
    defaults = stored_defaults if version == 1 else lambda *_: {}  # later formats are whole
    return _resolved(Fields(values, (*KEYS, "format"), where), defaults, version)


def terms_from_json(text: str) -> Terms:
    """Read terms as they travel and are stored."""
    if len(text) > limits.MAX_TERMS_BYTES:
        raise InputError(f"The terms are longer than {limits.MAX_TERMS_BYTES:,} bytes.")
    try:
        values = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"The terms are not valid JSON: {error}.") from error
    return stored_terms(values)


def _resolved(
    fields: Fields, defaults: Callable[[Mapping[str, Any], int], dict[str, Any]], version: int
) -> Terms:
    where = fields.where
    if "name" not in fields.values:
        raise InputError(f'There is no study name in {where}. Add a line such as name = "pilot".')
    off = {key: None for key in OFF_BY_FALSE if fields.values.get(key) is False}
    named = fields.typed(Terms, but=("format", "columns", "column", "target", *_READERS, *off))
    named |= {key: read(fields, key) for key, read in _READERS.items() if key in fields.values}
    columns, target = _columns(fields)
    if target and version > 1 and any(column.dimensions for column in columns):
        is_private = (defaults(named, 0) | named).get("epsilon")
        most = named.setdefault("components", PRIVATE_COMPONENTS if is_private else COMPONENTS)
        columns = tuple(
            replace(c, components=most) if (c.dimensions or 0) > most else c for c in columns
        )
    grid_width = sum(column.width for column in columns)
    width = grid_width + (target.width if target else 0)
    if width > limits.MAX_FEATURES:
        raise InputError(
            f"The columns in {where} make {width:,} features; the limit is "
            f"{limits.MAX_FEATURES:,}. Name fewer columns or categories."
        )
    named |= off | ({"target": target} if target else {})
    terms = Terms(columns=columns, format=version, **defaults(named, width) | named)
    checked_name(terms.name, "study")
    if not target and (terms.components or 0) > grid_width:
        fields.refuse("components", f"a whole number from 1 to {grid_width:,}")
    if terms.enrol_by and terms.deadline and terms.enrol_by >= terms.deadline:
        fields.refuse("enrol_by", "before the deadline, which leaves time for the other rounds")
    read = {folded(name) for one in terms.read_columns for name in (one.name, *one.aliases)}
    if terms.person and folded(terms.person) in read:
        raise InputError(
            f"In {where}, {quoted(terms.person)} is the person column, which is neither valued "
            "nor sent. It cannot be among the columns, or be the target."
        )
    check_private(terms, where)
    _check_task(terms, fields)
    return terms


def _check_task(terms: Terms, fields: Fields) -> None:
    """Refuse a target, a judge or a model that does not go with the utility."""
    where, target, predicts = fields.where, terms.target, terms.utility == "prediction"
    if terms.utility == "regression":
        if terms.is_from_earlier_release and target:
            return
        raise InputError(
            f'In {where}, utility = "regression" is no longer offered, since a provider scored its '
            'own fit. With the same target, use "prediction", in which others score it.'
        )
    if terms.utility not in TAKES_TARGET:
        fields.refuse("utility", " or ".join(map(quoted, TAKES_TARGET)))
    if TAKES_TARGET[terms.utility] != bool(target):
        raise InputError(
            f'In {where}, utility = "prediction" and target = "COLUMN" go together. '
            "A target alone is enough."
        )
    if target and target.width > 1 and not target.is_category:
        fields.refuse("target", "a column of numbers, of yes and no, or of categories")
    if not predicts:
        if terms.judge != PEERS or terms.model:
            raise InputError(
                f'In {where}, judge and model are for utility = "prediction". Set that and a '
                "target, or leave them out."
            )
        return
    if terms.components and not any(column.dimensions for column in terms.columns):
        raise InputError(
            f"In {where}, components shortens embeddings and text for prediction, and no column is "
            "one. Declare one, such as [column.x] with dimensions = 384, or leave components out."
        )
    # The private mode has to bound every row, whatever the utility.
    for key in ("ridge", "floor", *([] if terms.epsilon else ["max_influence"])):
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
    if any("\udc80" <= letter <= "\udcff" for letter in name):  # bytes that Python left undecoded
        raise InputError(
            f"The {kind} name {quoted(name)} has letters that the locale lacks. Set PYTHONUTF8=1."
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


def _providers(fields: Fields, key: str) -> tuple[str, ...]:
    providers = fields.texts(key)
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
    settings = fields.values.get("column", {})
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


def _statement(fields: Fields, key: str) -> str:
    """Text for the consent screen. It is one line, so that it cannot pass for another entry."""
    text = " ".join((fields.text(key) or "").split())
    if not (0 < len(text) <= MAX_STATEMENT_LENGTH and text.isprintable()):
        fields.refuse(key, f"text of 1 to {MAX_STATEMENT_LENGTH} characters, none of them hidden")
    return text


def _budget(fields: Fields, key: str) -> Decimal:
    try:
        amount = Decimal(str(fields.values[key]))
        cents = amount.quantize(Decimal("0.01"))
        if 0 < amount < 10**18 and cents == amount:
            return cents
    except (InvalidOperation, ValueError):
        pass
    fields.refuse(key, 'a positive amount with at most two decimals, such as "10000.00"')


def _moment(fields: Fields, key: str) -> datetime:
    value = fields.values[key]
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


# The terms that need more than the type of their field.
_READERS: dict[str, Callable[[Fields, str], object]] = {
    "providers": _providers,
    "operator": _statement,
    "purpose": _statement,
    "budget": _budget,
    "deadline": _moment,
    "enrol_by": _moment,
}
