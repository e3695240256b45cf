"""A provider's sources as batches of finished rows."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import zip_longest

import numpy as np
import polars as pl

from fedvol_client.reading import limits
from fedvol_client.reading.formats.arrays import with_target
from fedvol_client.reading.formats.redcap import has_forms
from fedvol_client.reading.matching import Wanted
from fedvol_client.reading.options import ReadOptions
from fedvol_client.reading.raw import CellError, Chunk, ColumnError, RawTable, refuse
from fedvol_client.reading.report import ReadReport
from fedvol_client.reading.sources import Source, open_tables
from fedvol_client.reading.values.features import ColumnReader, numbers_of
from fedvol_client.reading.values.numbers import NumberStyle
from fedvol_client.reading.values.person import PersonColumn, PersonReader
from fedvol_client.reading.values.sentinels import Sentinels
from fedvol_core.arrays import Bools, Floats
from fedvol_core.errors import InputError, listed, quoted
from fedvol_core.limits import HEAVY_LOSS
from fedvol_core.terms import Terms
from fedvol_core.terms.columns import Column

FeatureBatch = tuple[Floats, Bools | None, Bools | None]

_CACHED_VALUES = 1 << 16


def batch_width(terms: Terms) -> int:
    """A batch has the features, and then the digest of the person if the terms name that column."""
    return sum(column.width for column in _wanted_columns(terms))


def _wanted_columns(terms: Terms) -> tuple[Column, ...]:
    person = [PersonColumn.named(terms.person)] if terms.person else []
    return (*terms.read_columns, *person)


def read_table(
    sources: Sequence[Source],
    terms: Terms,
    options: ReadOptions,
    report: ReadReport,
    label: str = "",
) -> Floats:
    """All of `read_batches` as one matrix."""
    batches = list(read_batches(sources, terms, options, report, label))
    if len(batches) == 1:
        return batches[0]
    return np.concatenate([np.empty((0, batch_width(terms))), *batches])


def read_batches(
    sources: Sequence[Source],
    terms: Terms,
    options: ReadOptions,
    report: ReadReport,
    label: str = "",
) -> Iterator[Floats]:
    """C-contiguous (n, batch_width) batches, n > 0; NaN only where the terms keep a gap.

    Once exhausted it raises if no row was kept or too many were dropped. `label` names
    sources that are not files in messages.
    """
    own, labels = ReadReport(), list[str]()
    yield from kept_batches(sources, terms, options, own, label, labels)
    report.add(own)
    check_losses(labels, label, own, terms)


def kept_batches(
    sources: Sequence[Source],
    terms: Terms,
    options: ReadOptions,
    report: ReadReport,
    label: str,
    labels: list[str],
) -> Iterator[Floats]:
    """`read_batches` for a share of a table, whose losses say nothing of the whole's.

    Adds each source's own label to `labels`.
    """
    wanted = Wanted(options, _wanted_columns(terms), terms.names)
    sources = with_target(sources, terms.target_name)
    for name in (*options.missing_values, *options.real_values, *options.labels, *options.codes):
        if wanted.owner(name) is None:
            raise InputError(
                f"An option names the column {quoted(name)}, but the terms have only "
                f"{listed([column.name for column in wanted.columns], 20)}. Correct it."
            )
    sentinels = [Sentinels(each, numbers_of(each.real_values, each)) for each in wanted.columns]
    for table in open_tables(sources, wanted, label, report.sources):
        labels.append(table.label)
        is_redcap = has_forms(table)
        for columns in table_features(table, wanted, sentinels):
            rows = len(columns[0][0])
            counted, filled = np.ones(rows, bool), _filled(columns[: len(terms.read_columns)])
            blank = rows - int(filled.sum())
            if is_redcap and blank:
                table.report.count(
                    "Rows of REDCap's other forms or events, which have none of the columns", blank
                )
                counted, rows = filled, rows - blank  # the others are not kept either
            else:
                report.rows_blank += blank
            keep = _kept(columns, terms)
            if terms.drops_lone_values and (lone := _has_one_value(columns, terms)).any():
                report.rows_lone += int((lone if keep is None else lone & keep).sum())
                keep = ~lone if keep is None else keep & ~lone
            for column, (_, gaps, clipped) in zip(wanted.columns, columns, strict=True):
                if gaps is not None:
                    _count(report.missing, column.name, gaps & counted)
                if clipped is not None:
                    _count(report.clipped, column.name, clipped if keep is None else clipped & keep)
            batch = _joined([values for values, _, _ in columns])
            batch = batch if keep is None else batch[keep]
            report.rows_read += rows
            report.rows_dropped += rows - len(batch)
            if terms.target_is_unsettled:
                report.see_targets(batch[:, terms.grid_width])
            if len(batch):
                yield batch
        report.sources.append(table.report)
    for each in sentinels:
        each.check(_whole(labels, label), report.sources[-1])


def _filled(columns: list[FeatureBatch]) -> Bools:
    """Which rows have any value."""
    gaps = [missing for _, missing, _ in columns if missing is not None]
    if len(gaps) < len(columns):
        return np.ones(len(columns[0][0]), bool)
    return np.asarray(~np.logical_and.reduce(gaps))


def _whole(labels: Sequence[str], label: str) -> str:
    return labels[0] if len(labels) == 1 else label or f"The table of {len(labels)} files"


def check_losses(labels: Sequence[str], label: str, report: ReadReport, terms: Terms) -> None:
    """Refuse a whole table that has no rows, or has lost too many."""
    read, kept = report.rows_read, report.rows_read - report.rows_dropped
    whole = _whole(labels, label)
    if not read:
        raise InputError(f"{whole} has no rows.")
    if not kept or (read - kept - report.rows_lone) / read > terms.max_dropped:
        raise _too_many_dropped(whole, report, terms)
    if report.rows_lone >= HEAVY_LOSS * read:
        report.sources[-1].assume(
            f"{report.rows_lone / read:.0%} of the rows have just one value and are dropped, which "
            "lowers the share. Ask the operator for another column that these rows have.",
            whole,
        )


def table_features(
    table: RawTable, wanted: Wanted, sentinels: Sequence[Sentinels] = ()
) -> Iterator[list[FeatureBatch]]:
    """For each chunk of `table`, every wanted column's features."""
    located = wanted.locate(table)
    style = NumberStyle(wanted.options, table.point_is_usual, table.report)
    readers = [
        PersonReader()
        if isinstance(column, PersonColumn)
        else ColumnReader(column, style, table, own)
        for column, own in zip_longest(wanted.columns, sentinels)
    ]
    most = max(1, limits.BATCH_BYTES // (8 * sum(column.length for column in wanted.columns)))
    positions = [position for group in located for position in group]
    for whole in table.chunks(positions, most):
        for start in range(0, len(whole.places), most):
            chunk = whole.part(start, start + most)
            parts = iter(chunk.columns)
            for reader, group in zip(readers, located, strict=True):
                reader.take([next(parts) for _ in group])
            yield [
                _features(reader, table, table.names[group[0]], chunk)
                for reader, group in zip(readers, located, strict=True)
            ]


def _features(
    reader: ColumnReader | PersonReader, table: RawTable, name: str, chunk: Chunk
) -> FeatureBatch:
    try:
        is_words = isinstance(reader, PersonReader) or reader.column.kind == "text"
        if table.guessed_encoding and is_words and reader.parts[0].dtype == pl.String:
            refuse(
                reader.parts[0].str.contains("[^[:ascii:]]"),
                f"is read as {table.guessed_encoding}, which fits almost any bytes. Pass "
                f"--encoding {table.guessed_encoding} to confirm, or name the file's own encoding.",
            )
        return reader.features()
    except ColumnError as error:
        raise InputError(f"In {table.label}, the column {quoted(name)} {error}") from None
    except CellError as error:
        values = reader.parts[0]
        whole_list = len(reader.parts) > 1 or values.dtype.is_nested()
        raise InputError(
            f"{table.label}, {table.unit} {chunk.places[error.row]}, column {quoted(name)}: "
            f"{'the list' if whole_list else quoted(values[error.row])} {error.problem}"
        ) from None


def _kept(columns: list[FeatureBatch], terms: Terms) -> Bools | None:
    """Which rows stay, or None for all."""
    gaps = [missing for _, missing, _ in columns]
    if terms.missing == "drop":
        fatal = [gap for gap in gaps if gap is not None]
    else:
        on_grid = [gap for gap in gaps[: len(terms.columns)] if gap is not None]
        fatal = [gap for gap in gaps[len(terms.columns) :] if gap is not None]
        if len(on_grid) == len(terms.columns):
            fatal.append(np.logical_and.reduce(on_grid))
    return ~np.logical_or.reduce(fatal) if fatal else None


def _has_one_value(columns: list[FeatureBatch], terms: Terms) -> Bools:
    """Which rows lack all their columns but one, and that one no embedding."""
    values = np.zeros(len(columns[0][0]), np.int64)
    for column, (_, gaps, _) in zip(terms.columns, columns, strict=False):
        values += (column.dimensions or 1) * (True if gaps is None else ~gaps)
    return np.asarray(values == 1)


def _count(counts: dict[str, int], name: str, rows: Bools) -> None:
    if count := int(rows.sum()):
        counts[name] = counts.get(name, 0) + count


def _joined(columns: list[Floats]) -> Floats:
    """Columns side by side, a cache's worth of rows at a time, which is several times quicker."""
    rows, width = len(columns[0]), sum(column.shape[1] for column in columns)
    matrix = np.empty((rows, width))
    step = max(1_000, _CACHED_VALUES // width)
    for start in range(0, rows, step):
        block = np.concatenate([column[start : start + step].T for column in columns])
        # Adding 0.0 turns -0.0 into 0.0, since rows are compared by their bytes.
        np.add(block.T, 0.0, out=matrix[start : start + step])
    return matrix


def _too_many_dropped(label: str, report: ReadReport, terms: Terms) -> InputError:
    read, missing = report.rows_read, Counter(report.missing)
    kept = read - report.rows_dropped
    worst = [f"{quoted(name)} in {count:,}" for name, count in missing.most_common(6) if count]
    ways = ["leave those columns out"]
    if terms.missing == "drop":
        ways.append('set missing = "mean" to fill the gaps')
    if kept:
        enough = math.ceil(100 * (report.rows_dropped - report.rows_lone) / read) / 100
        ways.append(f"raise max_dropped from {terms.max_dropped:g} to {enough:g}")
    return InputError(
        f"{label} would lose {read - kept:,} of its {read:,} rows ({1 - kept / read:.0%}) to "
        f"missing values{report.lone_aside}. It lacks {', '.join(worst)} of them. "
        f"In the terms, {', or '.join(ways)}."
    )
