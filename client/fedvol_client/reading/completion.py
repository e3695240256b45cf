"""Fills in the terms that only the data can tell."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date

from fedvol_client.reading.matching import GENERATED_NAME, Wanted, name_key
from fedvol_client.reading.options import ReadOptions
from fedvol_client.reading.sources import Source, open_tables
from fedvol_client.reading.survey import Finding, examine, is_row_id, sample
from fedvol_client.reading.table import Table
from fedvol_client.reading.values.text import DEFAULT_MODEL, load_encoder
from fedvol_core.errors import InputError, listed, quoted
from fedvol_core.terms import KEYS
from fedvol_core.terms.columns import Column
from fedvol_core.terms.fields import Fields

Tables = Mapping[str, Sequence[Source]]
Settings = dict[str, dict[str, object]]

_KIND_KEYS = ("kind", "categories", "dimensions", "model", "transform")

NOT_EVERYWHERE = "not in every file (--rename maps other spellings)"


@dataclass
class _Seen:
    """One column across all files."""

    name: str
    files: int = 0
    findings: list[Finding] = field(default_factory=list)
    row_id: bool = True
    beside: bool = False


def complete_terms(
    tables: Tables, settings: Mapping[str, object], options: ReadOptions
) -> tuple[dict[str, object], list[str]]:
    """Raw `settings` with columns, evident kinds and encoders filled in; and what was decided."""
    fields = Fields(settings, KEYS, "the terms")
    completed, notes = dict(settings), list[str]()
    given = settings.get("column") or {}
    if not isinstance(given, Mapping) or not all(isinstance(v, Mapping) for v in given.values()):
        fields.refuse("column", "a table for each column, such as [column.age]")
    each: Settings = {str(name): dict(values) for name, values in given.items()}
    columns, target = list(fields.texts("columns")), fields.text("target")
    names = list(fields.texts("names"))
    if not columns:
        columns, names = _common_columns(tables, each, target, names, options, notes)
        completed["columns"] = columns
    elif not names and target in columns[:-1]:
        # The terms move the target to the end, which must not reorder an array's columns.
        wanted = Wanted(options, [_plain(name, each) for name in columns])
        if any(table.unnamed == len(columns) for table in _all(tables, wanted)):
            names = columns
    if names:
        completed["names"] = names
    every = list(dict.fromkeys([*(c for c in columns if c != target), *filter(None, [target])]))
    _fill_kinds(tables, every, each, names, options, notes)
    for name, values in each.items():
        if values.get("kind") == "text" or values.get("model"):
            notes += pin_encoder(name, values, options)
    if each:
        completed["column"] = each
    return completed, notes


def pin_encoder(name: str, values: dict[str, object], options: ReadOptions) -> list[str]:
    """Add a text column's model, fingerprint and dimensions to its settings, where absent."""
    if values.get("fingerprint") and values.get("dimensions") and values.get("model"):
        return []
    model, pinned = str(values.get("model") or DEFAULT_MODEL), values.get("fingerprint")
    encoder = load_encoder(model, options.model_folder, str(pinned) if pinned else None)
    values |= {"model": model, "fingerprint": encoder.fingerprint}
    values.setdefault("dimensions", encoder.dimensions)
    return [f"Embedding {quoted(name)} with {model}, whose fingerprint is {encoder.fingerprint}."]


def _plain(name: str, each: Settings) -> Column:
    """Enough of a column to find it."""
    values = each.get(name, {})
    fields = Fields(values, values.keys(), f"column {quoted(name)}")
    return Column(name, aliases=fields.texts("aliases"))


def _all(tables: Tables, wanted: Wanted) -> Iterator[Table]:
    for label, sources in tables.items():
        yield from open_tables(sources, wanted, label, [])


def _fill_kinds(
    tables: Tables,
    columns: list[str],
    each: Settings,
    names: list[str],
    options: ReadOptions,
    notes: list[str],
) -> None:
    """Give each column with no kind the one that the first table with values in it shows."""
    undecided = {name for name in columns if _lacks_kind(each.get(name, {}))}
    wanted = Wanted(options, [_plain(name, each) for name in columns], names)
    for table in _all(tables, wanted) if undecided else ():
        owners = {at: wanted.owner(name) for at, name in enumerate(table.names)}
        found = {at: columns[owner] for at, owner in owners.items() if owner is not None}
        found = {at: name for at, name in found.items() if name in undecided}
        for name, values in zip(found.values(), sample(table, list(found)), strict=True):
            finding = examine(values)
            if finding.kind:
                undecided.discard(name)
            own = each.get(name, {})
            bounds = [own[key] for key in ("min", "max") if key in own]
            if finding.kind == "embedding":
                each[name] = own | {"dimensions": finding.dimensions}
                notes.append(f"Reading {quoted(name)} as lists of {finding.dimensions} numbers.")
            elif "kind" not in own and (
                (finding.kind == "boolean" and not bounds)
                or (finding.kind == "date" and all(isinstance(b, str | date) for b in bounds))
            ):
                each[name] = own | {"kind": finding.kind}
                notes.append(f"Reading {quoted(name)} as {finding.kind}s.")
        if not undecided:
            return


def _lacks_kind(values: Mapping[str, object]) -> bool:
    if values.get("kind") == "embedding":
        return "dimensions" not in values
    return not any(key in values for key in _KIND_KEYS)


def _common_columns(
    tables: Tables,
    each: Settings,
    target: str | None,
    names: list[str],
    options: ReadOptions,
    notes: list[str],
) -> tuple[list[str], list[str]]:
    """The columns to value, and the names for sources that have none."""
    declared = [_plain(name, each) for name in dict.fromkeys([*each, *filter(None, [target])])]
    spelling = Wanted(options, declared)
    seen: dict[str, _Seen] = {}
    arrays: dict[int, str] = {}
    files, first_names = 0, list[str]()
    for table in _all(tables, Wanted(options, (), names)):
        if table.unnamed:
            arrays.setdefault(table.unnamed, table.label)
            continue
        files += 1
        first_names = first_names or [spelling.renamed(name) for name in table.names]
        _record(table, spelling, seen)
    if len(arrays) > 1:
        sizes = " and ".join(f"{label} has {width}" for width, label in list(arrays.items())[:2])
        raise InputError(f"The arrays differ in their number of columns: {sizes}.")
    if not files:
        columns = [f"x{index + 1}" for index in range(next(iter(arrays), 0))]
        notes.append(f"Valuing the arrays' {len(columns)} columns.")
        return columns, names
    columns, reasons = [], dict[str, list[str]]()
    for column in seen.values():
        reason = _reason_to_leave(column, files)
        if reason is None or column.name in each or column.name == target:
            columns.append(column.name)
        else:
            reasons.setdefault(reason, []).append(column.name)
    left = [f"Leaving out {listed(group, 20)}: {reason}." for reason, group in reasons.items()]
    valued = [name for name in columns if name != target]
    if not valued:
        raise InputError(
            " ".join(["The tables have no numeric column in common.", *left])
            + " Name the columns in the terms, and map other spellings with --rename."
        )
    notes += [f"Valuing the columns {listed(valued, 40)}.", *left]
    # Files that use an array's own names, x1, x2, ..., match it by name whatever their order.
    if arrays and not names and not all(GENERATED_NAME.fullmatch(name_key(c)) for c in columns):
        names = first_names if len(first_names) in arrays else columns
    return columns, names


def _record(table: Table, spelling: Wanted, seen: dict[str, _Seen]) -> None:
    owners = [spelling.owner(name) for name in table.names]
    own = [
        spelling.renamed(name) if owner is None else spelling.columns[owner].name
        for name, owner in zip(table.names, owners, strict=True)
    ]
    columns = {name_key(name): (at, name) for at, name in enumerate(own) if name}
    unsettled = []
    for key, (at, name) in columns.items():
        column = seen.setdefault(key, _Seen(name))
        column.files += 1
        column.beside |= at >= len(own) - table.beside
        # Once a column is known to hold measurements, other files can only confirm it.
        if column.row_id or Finding("number") not in column.findings:
            unsettled.append((at, column))
    samples = sample(table, [at for at, _ in unsettled])
    for (_, column), values in zip(unsettled, samples, strict=True):
        column.findings.append(finding := examine(values))
        if finding.kind == "number":
            column.row_id &= is_row_id(column.name, values)


def _reason_to_leave(column: _Seen, files: int) -> str | None:
    kinds = {finding.kind for finding in column.findings}
    if column.files < files:
        return NOT_EVERYWHERE
    if column.beside:
        return "not part of the archive's matrix"
    if "number" in kinds:
        return "a row id" if column.row_id else None
    if "embedding" in kinds:
        return None
    return "empty" if kinds == {None} else "not numeric (name such a column to value it)"
