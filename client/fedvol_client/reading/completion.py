"""Fills in the terms that only the data can tell."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import date
from itertools import chain
from typing import NamedTuple

import polars as pl

from fedvol_client.reading.formats.arrays import Labelled, with_target
from fedvol_client.reading.matching import GENERATED_NAME, Wanted, name_key
from fedvol_client.reading.options import ReadOptions
from fedvol_client.reading.profile import classes_of
from fedvol_client.reading.raw import RawTable
from fedvol_client.reading.sources import Source, open_tables
from fedvol_client.reading.values.features import as_text
from fedvol_client.reading.values.kinds import (
    IDENTIFIER,
    NOT_EVERYWHERE,
    Seen,
    examine,
    look_at,
    sample,
)
from fedvol_client.reading.values.models import DEFAULT_MODEL, USUAL_REVISIONS
from fedvol_client.reading.values.text import load_encoder
from fedvol_core.errors import InputError, listed, quoted
from fedvol_core.terms import KEYS
from fedvol_core.terms.columns import Column, level_key
from fedvol_core.terms.defaults import COMPONENTS
from fedvol_core.terms.fields import Fields

Tables = Mapping[str, Sequence[Source]]

_ROWS_AT_A_TIME = 1 << 18
_KIND_KEYS = ("kind", "categories", "dimensions", "model", "transform")
_NOT_NUMERIC = "not numeric (name such a column to value it)"
_WAYS_IN = {
    NOT_EVERYWHERE: " (--rename maps other spellings)",
    IDENTIFIER: " (name such a column to value it)",
}


class Decision(NamedTuple):
    """Something that was filled in where the terms are silent."""

    sentence: str
    left_out: str = ""  # if it leaves columns out, why


def complete_terms(
    tables: Tables, settings: Mapping[str, object], options: ReadOptions
) -> tuple[dict[str, object], list[Decision]]:
    """Raw `settings` with columns, evident kinds and encoders filled in; and what was decided."""
    draft = _Completion(tables, Fields(settings, KEYS, "the terms"), options)
    draft.fill_columns()
    draft.fill_kinds()
    if draft.target and _lacks_classes(draft.each.get(draft.target, {})):
        draft.fill_classes(draft.target)
    for name, values in draft.each.items():
        if values.get("kind") == "text" or values.get("model"):
            draft.choices += pin_encoder(name, values, options)
    found = {"columns": draft.columns, "target": draft.target, "names": draft.names}
    filled = {key: value for key, value in (found | {"column": draft.each}).items() if value}
    return {**settings, **filled}, draft.choices


def pin_encoder(name: str, values: dict[str, object], options: ReadOptions) -> list[Decision]:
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
    return [Decision(pinning)]


class _Completion:
    """The settings that the tables have a say in. `each` holds those of each column."""

    def __init__(self, tables: Tables, fields: Fields, options: ReadOptions) -> None:
        given = fields.values.get("column") or {}
        if not (isinstance(given, Mapping) and all(isinstance(v, Mapping) for v in given.values())):
            fields.refuse("column", "a table for each column, such as [column.age]")
        self.tables, self.options, self.choices = tables, options, list[Decision]()
        self.each = {str(name): dict[str, object](values) for name, values in given.items()}
        self.columns, self.names = list(fields.texts("columns")), list(fields.texts("names"))
        self.target, self.person = fields.text("target"), fields.text("person")

    def fill_columns(self) -> None:
        """Settle the columns to value, and the names for sources that have none."""
        sources = chain.from_iterable(self.tables.values())
        if pair := next((source for source in sources if isinstance(source, Labelled)), None):
            self.target = self.target or pair.target
            if pair.unnamed > COMPONENTS and not (self.columns or self.names or self.options.names):
                self.columns = ["X"]
                self.each["X"] = {"dimensions": pair.unnamed} | self.each.get("X", {})
                self.choices.append(Decision(f'Reading "X" as lists of {pair.unnamed} numbers.'))
        if not self.columns:
            self._find_columns()
        elif not self.names and self.target in self.columns[:-1]:
            # The terms move the target to the end, which must not reorder an array's columns.
            tables = self._open(self._wanted(self.columns))
            if any(table.unnamed == len(self.columns) for table in tables):
                self.names = self.columns

    def _find_columns(self) -> None:
        spelling = self._wanted([*self.each, self.target])
        seen: dict[str, Seen] = {}
        arrays: dict[int, str] = {}
        headers: list[list[str]] = []
        for table in self._open(self._wanted([])):
            if table.unnamed:
                arrays.setdefault(table.unnamed, table.label)
            else:
                headers.append(table.names)
                look_at(table, spelling, seen)
        if len(arrays) > 1:
            sizes = " and ".join(f"{label} has {width}" for width, label in [*arrays.items()][:2])
            raise InputError(f"The arrays differ in their number of columns: {sizes}.")
        if not headers:
            generated = (f"x{index + 1}" for index in range(next(iter(arrays), 0)))
            self.columns = [name for name in generated if name != self.person]
            self.choices.append(Decision(f"Valuing the arrays' {len(self.columns)} columns."))
            return
        seen.pop(name_key(self.person or ""), None)
        self._choose_among(seen.values(), len(headers))
        # Files that use an array's own names, x1, x2, ..., match it by name whatever their order.
        is_generated = all(GENERATED_NAME.fullmatch(name_key(name)) for name in self.columns)
        if arrays and not self.names and not is_generated:
            first = [spelling.renamed(name) for name in headers[0]]
            self.names = first if len(first) in arrays else self.columns

    def _choose_among(self, seen: Iterable[Seen], files: int) -> None:
        reasons: dict[str, list[str]] = {}
        for column in seen:
            is_numeric = column.has_numbers or column.finding.kind == "embedding"
            reason = column.reason_to_leave(files) or ("" if is_numeric else _NOT_NUMERIC)
            if reason and column.name not in (*self.each, self.target):
                reasons.setdefault(reason, []).append(column.name)
            else:
                self.columns.append(column.name)
        left = [
            Decision(
                f"Leaving out {listed(group, 20)}: {reason}{_WAYS_IN.get(reason, '')}.", reason
            )
            for reason, group in reasons.items()
        ]
        if not (valued := [name for name in self.columns if name != self.target]):
            why = "".join(f" {choice.sentence}" for choice in left)
            raise InputError(
                f"The tables have no numeric column in common.{why} Name the columns in the terms, "
                "and map other spellings with --rename."
            )
        self.choices += [Decision(f"Valuing the columns {listed(valued, 40)}."), *left]

    def fill_kinds(self) -> None:
        """Give each column with no kind the one that the tables show."""
        valued = [name for name in self.columns if name != self.target]
        wanted = self._wanted([*valued, self.target])
        undecided = [one.name for one in wanted.columns if _lacks_kind(self.each.get(one.name, {}))]
        seen: dict[str, Seen] = {}
        for table in self._open(wanted) if undecided else ():
            look_at(table, wanted, seen, set(undecided))
            if sum(one.has_numbers and not one.binary for one in seen.values()) == len(undecided):
                break
        for name in undecided:
            finding = seen.get(name_key(name), Seen(name)).finding
            own = self.each.get(name, {})
            bounds = [own[key] for key in ("min", "max") if key in own]
            if finding.kind == "embedding":
                self.each[name] = own | {"dimensions": finding.dimensions}
            elif "kind" not in own and (
                (finding.kind == "boolean" and not bounds)
                or (finding.kind == "date" and all(isinstance(b, str | date) for b in bounds))
            ):
                self.each[name] = own | {"kind": finding.kind}
            else:
                continue
            held = f"lists of {finding.dimensions} number" if finding.dimensions else finding.kind
            self.choices.append(Decision(f"Reading {quoted(name)} as {held}s."))

    def fill_classes(self, target: str) -> None:
        """List the classes of a target of words, or of one that the terms call a category."""
        own, wanted, texts = self.each.get(target, {}), self._wanted([target]), list[pl.Series]()
        for table in self._open(wanted):
            found = [at for at, name in enumerate(table.names) if wanted.owner(name) == 0][:1]
            kind = examine(sample(table, found)[0]).kind if found else None
            if not found or ("kind" not in own and kind in ("number", "date", "embedding")):
                return
            # A class may occur in one table only, or only at the end of one.
            texts += [as_text(chunk.columns[0]) for chunk in table.chunks(found, _ROWS_AT_A_TIME)]
        gaps = {level_key(gap) for gap in _texts(own.get("missing_values"))}
        if texts and (classes := [c for c in classes_of(texts) if level_key(c) not in gaps]):
            self.each[target] = own | {"categories": classes}
            sentence = f"Reading {quoted(target)} as one of the classes {listed(classes)}."
            self.choices.append(Decision(sentence))

    def _wanted(self, names: Iterable[str | None]) -> Wanted:
        """Enough of each column to find it, and to tell its categories from labels like Total."""
        columns = []
        for name in dict.fromkeys(filter(None, names)):
            own = self.each.get(name, {})
            aliases = Fields(own, own.keys(), f"column {quoted(name)}").texts("aliases")
            columns.append(Column(name, aliases=aliases, categories=_texts(own.get("categories"))))
        return Wanted(self.options, columns, self.names)

    def _open(self, wanted: Wanted) -> Iterator[RawTable]:
        for label, sources in self.tables.items():
            yield from open_tables(with_target(sources, self.target), wanted, label, [])


def _texts(values: object) -> tuple[str, ...]:
    return tuple(map(str, values)) if isinstance(values, list | tuple) else ()


def _lacks_classes(values: Mapping[str, object]) -> bool:
    return _lacks_kind(values) or (values.get("kind") == "category" and "categories" not in values)


def _lacks_kind(values: Mapping[str, object]) -> bool:
    if values.get("kind") == "embedding":
        return "dimensions" not in values
    return not any(key in values for key in _KIND_KEYS)
