"""Fills in the terms that only the data can tell."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import date
from typing import NamedTuple

import polars as pl

from fedvol_client.reading.formats.arrays import Labelled, with_target
from fedvol_client.reading.matching import GENERATED_NAME, Wanted, name_key
from fedvol_client.reading.options import ReadOptions
from fedvol_client.reading.profile import classes_of
from fedvol_client.reading.raw import RawTable
from fedvol_client.reading.sources import Source, open_tables
from fedvol_client.reading.values.features import as_text
from fedvol_client.reading.values.kinds import Seen, examine, look_at, sample
from fedvol_client.reading.values.models import DEFAULT_MODEL, USUAL_REVISIONS
from fedvol_client.reading.values.text import load_encoder
from fedvol_core.errors import InputError, listed, quoted
from fedvol_core.terms import KEYS
from fedvol_core.terms.columns import Column, level_key
from fedvol_core.terms.defaults import COMPONENTS
from fedvol_core.terms.fields import Fields

Tables = Mapping[str, Sequence[Source]]
Settings = dict[str, dict[str, object]]

_ROWS_AT_A_TIME = 1 << 18
_KIND_KEYS = ("kind", "categories", "dimensions", "model", "transform")
_REASONS_TO_LEAVE = {
    "not-everywhere": "not in every file (--rename maps other spellings)",
    "beside-matrix": "not part of the archive's matrix",
    "identifier": "an identifier, a name or a site's code (name such a column to value it)",
    "empty": "empty",
    "not-numeric": "not numeric (name such a column to value it)",
}


class Choice(NamedTuple):
    """Something that was filled in where the terms are silent."""

    sentence: str
    left_out: str = ""  # if it leaves columns out, why: a key of `_REASONS_TO_LEAVE`


def complete_terms(
    tables: Tables, settings: Mapping[str, object], options: ReadOptions
) -> tuple[dict[str, object], list[Choice]]:
    """Raw `settings` with columns, evident kinds and encoders filled in; and what was decided."""
    fields = Fields(settings, KEYS, "the terms")
    completed, choices = dict(settings), list[Choice]()
    given = settings.get("column") or {}
    if not isinstance(given, Mapping) or not all(isinstance(v, Mapping) for v in given.values()):
        fields.refuse("column", "a table for each column, such as [column.age]")
    each: Settings = {str(name): dict(values) for name, values in given.items()}
    columns, target = list(fields.texts("columns")), fields.text("target")
    names = list(fields.texts("names"))
    if pair := next((s for own in tables.values() for s in own if isinstance(s, Labelled)), None):
        completed["target"] = target = target or pair.target
        tables = {name: with_target(own, target) for name, own in tables.items()}
        if pair.unnamed > COMPONENTS and not (columns or names or options.names):
            completed["columns"] = columns = ["X"]
            each["X"] = {"dimensions": pair.unnamed} | each.get("X", {})
            choices.append(Choice(f'Reading "X" as lists of {pair.unnamed} numbers.'))
    if not columns:
        person = fields.text("person")
        columns, names = _common_columns(tables, each, target, person, names, options, choices)
        completed["columns"] = columns
    elif not names and target in columns[:-1]:
        # The terms move the target to the end, which must not reorder an array's columns.
        wanted = Wanted(options, [_plain(name, each) for name in columns])
        if any(table.unnamed == len(columns) for table in _all(tables, wanted)):
            names = columns
    if names:
        completed["names"] = names
    every = list(dict.fromkeys([*(c for c in columns if c != target), *filter(None, [target])]))
    _fill_kinds(tables, every, each, names, options, choices)
    if target and _lacks_classes(each.get(target, {})):
        _fill_classes(tables, target, each, names, options, choices)
    for name, values in each.items():
        if values.get("kind") == "text" or values.get("model"):
            choices += pin_encoder(name, values, options)
    if each:
        completed["column"] = each
    return completed, choices


def pin_encoder(name: str, values: dict[str, object], options: ReadOptions) -> list[Choice]:
    """Add a text column's model, revision, fingerprint and dimensions, where they are absent."""
    if values.get("fingerprint") and values.get("dimensions") and values.get("model"):
        return []
    model, pinned = str(values.get("model") or DEFAULT_MODEL), values.get("fingerprint")
    revision = str(values.get("revision") or "") or None
    encoder = load_encoder(model, options.model_folder, str(pinned) if pinned else None, revision)
    if encoder.revision not in (None, USUAL_REVISIONS.get(model)):
        values["revision"] = encoder.revision
    values |= {"model": model, "fingerprint": encoder.fingerprint}
    values.setdefault("dimensions", encoder.dimensions)
    pinning = f"Embedding {quoted(name)} with {model}, whose fingerprint is {encoder.fingerprint}."
    return [Choice(pinning)]


def _plain(name: str, each: Settings) -> Column:
    """Enough of a column to find it, and to tell its categories from labels such as Total."""
    values = each.get(name, {})
    fields = Fields(values, values.keys(), f"column {quoted(name)}")
    levels = values.get("categories")
    categories = tuple(map(str, levels)) if isinstance(levels, list | tuple) else ()
    return Column(name, aliases=fields.texts("aliases"), categories=categories)


def _all(tables: Tables, wanted: Wanted) -> Iterator[RawTable]:
    for label, sources in tables.items():
        yield from open_tables(sources, wanted, label, [])


def _fill_kinds(
    tables: Tables,
    columns: list[str],
    each: Settings,
    names: list[str],
    options: ReadOptions,
    choices: list[Choice],
) -> None:
    """Give each column with no kind the one that the tables show."""
    undecided = [name for name in columns if _lacks_kind(each.get(name, {}))]
    wanted = Wanted(options, [_plain(name, each) for name in columns], names)
    seen: dict[str, Seen] = {}
    for table in _all(tables, wanted) if undecided else ():
        look_at(table, wanted, seen, set(undecided))
        if sum(one.has_numbers and not one.binary for one in seen.values()) == len(undecided):
            break
    for name in undecided:
        finding = seen.get(name_key(name), Seen(name)).finding
        own = each.get(name, {})
        bounds = [own[key] for key in ("min", "max") if key in own]
        if finding.kind == "embedding":
            each[name] = own | {"dimensions": finding.dimensions}
        elif "kind" not in own and (
            (finding.kind == "boolean" and not bounds)
            or (finding.kind == "date" and all(isinstance(b, str | date) for b in bounds))
        ):
            each[name] = own | {"kind": finding.kind}
        else:
            continue
        held = f"lists of {finding.dimensions} number" if finding.dimensions else finding.kind
        choices.append(Choice(f"Reading {quoted(name)} as {held}s."))


def _fill_classes(
    tables: Tables,
    target: str,
    each: Settings,
    names: list[str],
    options: ReadOptions,
    choices: list[Choice],
) -> None:
    """List the classes of a target of words, or of one that the terms call a category."""
    own = each.get(target, {})
    wanted, texts = Wanted(options, [_plain(target, each)], names), list[pl.Series]()
    for table in _all(tables, wanted):
        found = [at for at, name in enumerate(table.names) if wanted.owner(name) is not None][:1]
        kind = examine(sample(table, found)[0]).kind if found else None
        if not found or ("kind" not in own and kind in ("number", "date", "embedding")):
            return
        # A class may occur in one table only, or only at the end of one.
        chunks = table.chunks(found, _ROWS_AT_A_TIME)
        texts += [as_text(chunk.columns[0]) for chunk in chunks]
    gaps = own.get("missing_values")
    keys = {level_key(str(gap)) for gap in gaps} if isinstance(gaps, list | tuple) else set()
    if texts and (classes := [c for c in classes_of(texts) if level_key(c) not in keys]):
        each[target] = own | {"categories": classes}
        choices.append(Choice(f"Reading {quoted(target)} as one of the classes {listed(classes)}."))


def _lacks_classes(values: Mapping[str, object]) -> bool:
    return _lacks_kind(values) or (values.get("kind") == "category" and "categories" not in values)


def _lacks_kind(values: Mapping[str, object]) -> bool:
    if values.get("kind") == "embedding":
        return "dimensions" not in values
    return not any(key in values for key in _KIND_KEYS)


def _common_columns(
    tables: Tables,
    each: Settings,
    target: str | None,
    person: str | None,
    names: list[str],
    options: ReadOptions,
    choices: list[Choice],
) -> tuple[list[str], list[str]]:
    """The columns to value, and the names for sources that have none."""
    declared = [_plain(name, each) for name in dict.fromkeys([*each, *filter(None, [target])])]
    spelling = Wanted(options, declared)
    seen: dict[str, Seen] = {}
    arrays: dict[int, str] = {}
    files, first_names = 0, list[str]()
    for table in _all(tables, Wanted(options, (), names)):
        if table.unnamed:
            arrays.setdefault(table.unnamed, table.label)
            continue
        files += 1
        first_names = first_names or [spelling.renamed(name) for name in table.names]
        look_at(table, spelling, seen)
    if len(arrays) > 1:
        sizes = " and ".join(f"{label} has {width}" for width, label in list(arrays.items())[:2])
        raise InputError(f"The arrays differ in their number of columns: {sizes}.")
    if not files:
        columns = [f"x{index + 1}" for index in range(next(iter(arrays), 0))]
        columns = [name for name in columns if name != person]
        choices.append(Choice(f"Valuing the arrays' {len(columns)} columns."))
        return columns, names
    columns, reasons = [], dict[str, list[str]]()
    for column in seen.values():
        if person and name_key(column.name) == name_key(person):
            continue
        reason = _reason_to_leave(column, files)
        if reason is None or column.name in each or column.name == target:
            columns.append(column.name)
        else:
            reasons.setdefault(reason, []).append(column.name)
    left = [
        Choice(f"Leaving out {listed(group, 20)}: {_REASONS_TO_LEAVE[reason]}.", reason)
        for reason, group in reasons.items()
    ]
    valued = [name for name in columns if name != target]
    if not valued:
        raise InputError(
            " ".join(["The tables have no numeric column in common.", *(c.sentence for c in left)])
            + " Name the columns in the terms, and map other spellings with --rename."
        )
    choices += [Choice(f"Valuing the columns {listed(valued, 40)}."), *left]
    # Files that use an array's own names, x1, x2, ..., match it by name whatever their order.
    if arrays and not names and not all(GENERATED_NAME.fullmatch(name_key(c)) for c in columns):
        names = first_names if len(first_names) in arrays else columns
    return columns, names


def _reason_to_leave(column: Seen, files: int) -> str | None:
    numeric = column.has_numbers or column.finding.kind == "embedding"
    return column.reason_to_leave(files) or (None if numeric else "not-numeric")
