"""Data frames: those of Polars and pandas, and whatever else offers Arrow's interface."""

import os
import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np
import polars as pl

from fedvol_client.reading.matching import Wanted
from fedvol_client.reading.raw import Chunk, RawTable, series_of
from fedvol_core.errors import InputError, first_line

# Polars panics on a zone that is an offset, such as +05:30. Times are only ever read as UTC here.
os.environ.setdefault("POLARS_IGNORE_TIMEZONE_PARSE_ERROR", "1")
# It also panics on a file that has an interval, unless that may become a struct.
os.environ.setdefault("POLARS_IMPORT_INTERVAL_AS_STRUCT", "1")
pl.Config.reload_env_vars()


@contextmanager
def refusing_damage(label: str, form: str, *also: type[Exception]) -> Iterator[None]:
    """Turn errors of Polars, of the system and of the kinds in `also` into an InputError."""
    faults: tuple[type[BaseException], ...] = (
        pl.exceptions.PolarsError,
        pl.exceptions.PanicException,
        OSError,
        *also,
    )
    try:
        yield
    except faults as error:
        cause = first_line(error)
        raise InputError(f"{label} cannot be read as {form} ({cause}). Export it again.") from error


def open_lazy(scan: pl.LazyFrame, label: str, form: str, small: bool = False) -> RawTable:
    """The table that a Polars scan yields. A `small` one is first tried in a single read."""
    with refusing_damage(label, form):
        names = scan.collect_schema().names()

    def chunks(positions: Sequence[int], rows: int) -> Iterator[Chunk]:
        everything = list(positions) == list(range(len(names)))
        chosen = scan if everything else scan.select(pl.nth(positions))
        start = 1
        with refusing_damage(label, form):
            # A small file can still unpack to many rows, so its first read is bounded too.
            head = chosen.head(rows).collect() if small else None
            whole = head is not None and len(head) < rows
            for frame in [head] if head is not None and whole else _stream(chosen, rows):
                yield Chunk(frame.get_columns(), range(start, start + len(frame)))
                start += len(frame)

    def first_rows(positions: Sequence[int], rows: int) -> list[pl.Series]:
        with refusing_damage(label, form):
            return scan.select(pl.nth(positions)).head(rows).collect().get_columns()

    return RawTable(label, form, names, chunks, head=first_rows)


def _stream(scan: pl.LazyFrame, rows: int) -> Iterator[pl.DataFrame]:
    """The scan's own pieces, with short ones joined. Pieces of an exact length would be copies."""
    waiting: list[pl.DataFrame] = []
    held = 0
    for frame in scan.collect_batches(lazy=True):
        waiting.append(frame)
        if 2 * (held := held + len(frame)) >= rows:
            yield pl.concat(waiting)
            waiting, held = [], 0
    if held:
        yield pl.concat(waiting)


def open_frame(frame: pl.DataFrame, label: str, form: str) -> RawTable:
    """The table in a Polars frame. `form` says in messages what it came from."""
    return sliced(
        label, form, frame.columns, len(frame), lambda at, rows: frame.to_series(at)[rows]
    )


def open_pandas(frame: Any, label: str, wanted: Wanted) -> RawTable:
    """A pandas frame, column by column: its own Arrow export would need pyarrow."""

    def column(position: int, rows: slice) -> pl.Series:
        values = frame.iloc[rows, position]
        plain = getattr(values.dtype, "numpy_dtype", values.dtype)
        if isinstance(values.dtype, np.dtype) and plain.kind != "O":
            return numpy_column(values.to_numpy())
        if isinstance(plain, np.dtype) and plain.kind == "f":
            return numpy_column(values.to_numpy(dtype=plain, na_value=np.nan))
        pairs = zip(values.tolist(), values.isna().tolist(), strict=True)
        return series_of([None if absent else value for value, absent in pairs])

    table = sliced(label, "a pandas frame", list(map(str, frame.columns)), len(frame), column)
    width = len(table.names)
    if list(frame.columns) == list(range(width)) and not wanted.count(table.names):
        # Its columns were never named, so it is read as an array is.
        if len(wanted.names) == width:
            table.names = wanted.names
        elif wanted.columns:
            table.names, table.unnamed = [f"x{index + 1}" for index in range(width)], width
    return table


def numpy_column(values: Any) -> pl.Series:
    """One column of an array; a second axis makes it a column of lists."""
    if isinstance(values, np.ma.MaskedArray):
        return numpy_column(values.data).scatter(np.flatnonzero(np.ma.getmaskarray(values)), None)
    kind = values.dtype.kind
    if kind in "fiub" and values.ndim <= 2:
        wide = values.dtype.itemsize > 8
        dtype = np.float64 if wide else values.dtype.newbyteorder("=")
        return pl.Series(np.ascontiguousarray(values, dtype=dtype))
    if kind in "Mm":
        return pl.Series(values.astype(f"{kind}8[us]"))
    if kind == "S":
        values = np.char.decode(values, "utf-8", "replace")
    return series_of(values.tolist())


def sliced(
    label: str, form: str, names: list[str], length: int, column: Callable[[int, slice], pl.Series]
) -> RawTable:
    """A table of `length` rows, of which `column(position, rows)` gives any part."""

    def chunks(positions: Sequence[int], rows: int) -> Iterator[Chunk]:
        for start in range(0, length, rows):
            stop = min(start + rows, length)
            columns = [column(position, slice(start, stop)) for position in positions]
            yield Chunk(columns, range(start + 1, stop + 1))

    return RawTable(label, form, names, chunks)


# A reader of record batches can be read only once, and a study reads its table more than once.
_IMPORTED: dict[int, pl.DataFrame] = {}


def open_arrow_object(source: Any, label: str) -> RawTable:
    """The table in an object with Arrow's interface. A reader's rows are kept for reuse."""
    frame = _IMPORTED.get(id(source))
    if frame is None:
        with refusing_damage(label, "Arrow"):
            frame = pl.DataFrame(source)
        if hasattr(source, "read_next_batch"):
            with suppress(TypeError):  # not every object can be watched
                weakref.finalize(source, _IMPORTED.pop, id(source), None)
                _IMPORTED[id(source)] = frame
    return open_frame(frame, label, "an Arrow table")
