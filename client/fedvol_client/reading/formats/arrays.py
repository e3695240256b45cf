"""NumPy arrays: in memory, in .npy files and in .npz archives. Nothing is ever unpickled."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from tokenize import TokenError
from typing import Any, Self

import numpy as np
import polars as pl

from fedvol_client.reading.formats.frames import numpy_column, open_frame, open_pandas, sliced
from fedvol_client.reading.matching import Wanted
from fedvol_client.reading.raw import RawTable, check_width, refusing_bad_zip
from fedvol_core.errors import InputError, listed, printable, quoted


@contextmanager
def _refusing_damage(label: str) -> Iterator[None]:
    try:
        yield
    except (ValueError, EOFError, MemoryError, RuntimeError, TokenError) as error:
        cause = "it holds Python objects" if "bject" in str(error) else printable(str(error)[:200])
        raise InputError(
            f"{label} cannot be read as NumPy data ({cause}). Save it again as plain numbers."
        ) from error


def open_npy(path: Path, label: str, wanted: Wanted) -> RawTable:
    """The table in a .npy file, which is mapped and not loaded."""
    with _refusing_damage(label):
        array = np.load(path, mmap_mode="r", allow_pickle=False)
    return open_array(array, label, wanted)


def open_npz(path: Path, label: str, wanted: Wanted) -> RawTable:
    """The archive's one matrix, with any vectors as long as it as further, named columns."""
    with (
        refusing_bad_zip(label),
        _refusing_damage(label),
        np.load(path, allow_pickle=False) as archive,
    ):
        keys, choice = list(archive.files), wanted.options.array
        arrays = {key: np.asarray(archive[key]) for key in keys if choice in (None, key)}
    if not arrays:
        raise InputError(f"{label} has no array {quoted(choice)}. Pass --array {listed(keys)}.")
    arrays = {key: a[:, 0] if a.shape[1:] == (1,) else a for key, a in arrays.items()}
    vectors = {key: array for key, array in arrays.items() if array.ndim == 1}
    tables = [key for key, array in arrays.items() if array.ndim > 1 or array.dtype.names]
    if len(arrays) == 1 and not wanted.count(vectors):
        tables = list(arrays)
    if len(tables) == 1:
        main = arrays[tables[0]]
        beside = {k: v for k, v in vectors.items() if k != tables[0] and v.shape == main.shape[:1]}
        return open_array(main, label, wanted, f"the array {quoted(tables[0])}", beside)
    if not tables and len(lengths := {len(vector) for vector in vectors.values()}) == 1:
        return _table(label, "named arrays", list(vectors), list(vectors.values()), lengths.pop())
    raise InputError(f"{label} holds the arrays {listed(keys)}. Choose one with --array NAME.")


def open_array(
    array: Any,
    label: str,
    wanted: Wanted,
    form: str = "an array",
    beside: Mapping[str, Any] | None = None,
) -> RawTable:
    """The table in an array of rows and columns, or of records. `label` names it in errors."""
    if isinstance(array, np.matrix):
        array = np.asarray(array)
    if array.ndim not in ((1,) if array.dtype.names else (1, 2)):
        raise InputError(
            f"{label} has the shape {array.shape}. Reshape it to rows and columns, such as with "
            "x.reshape(len(x), -1)."
        )
    unnamed = 0
    if array.dtype.names:
        names = list(array.dtype.names)
        columns = [array[name] for name in names]
    else:
        array = array[:, None] if array.ndim == 1 else array
        width = array.shape[1]
        check_width(label, width)
        columns, names = list(array.T), wanted.names
        if len(names) != width:
            if wanted.options.names:
                raise InputError(
                    f"{label} has {width} columns, but {len(names)} names are given. Name each."
                )
            names, unnamed = [f"x{index + 1}" for index in range(width)], width
    beside = beside or {}
    table = _table(label, form, [*names, *beside], [*columns, *beside.values()], len(array))
    table.unnamed, table.beside = unnamed, len(beside)
    return table


def _table(label: str, form: str, names: list[str], columns: list[Any], length: int) -> RawTable:
    return sliced(label, form, names, length, lambda at, rows: numpy_column(columns[at][rows]))


@dataclass(frozen=True)
class Labelled:
    """A table given as `(X, y)`, as scikit-learn's users hold it."""

    x: Any  # an array, or a pandas or Polars frame
    y: Any  # one value for each of its rows
    target: str  # the name of y's column

    @classmethod
    def of(cls, data: object) -> Self | None:
        """The pair that `data` is, if it is a matrix and a vector."""
        if not (isinstance(data, tuple) and len(data) == 2):
            return None
        x, y = data
        x_axes, y_axes = (len(getattr(one, "shape", ())) for one in data)
        if x_axes != 2 or not (y_axes == 1 or isinstance(y, list)):
            return None
        name = getattr(y, "name", None)
        return cls(x, y, name if name and isinstance(name, str) else "y")

    @property
    def unnamed(self) -> int:
        """How many columns X has, if they have no names."""
        is_named = any(isinstance(name, str) for name in getattr(self.x, "columns", ()))
        return 0 if is_named else int(self.x.shape[1])

    def open(self, label: str, wanted: Wanted) -> RawTable:
        y = np.asarray(self.y)
        if y.shape != self.x.shape[:1]:
            raise InputError(
                f"{label} has {self.x.shape[0]:,} rows in X, but y has the shape {y.shape}. Give "
                "one value of y for each row."
            )
        if self.unnamed:
            return open_array(np.asarray(self.x), label, wanted, beside={self.target: y})
        if isinstance(self.x, pl.DataFrame):
            frame = self.x.with_columns(numpy_column(y).alias(self.target))
            return open_frame(frame, label, "a Polars frame")
        if hasattr(self.x, "assign"):
            return open_pandas(self.x.assign(**{self.target: y}), label, wanted)
        raise InputError(f"{label}: X must be a NumPy array, or a pandas or Polars frame.")


def with_target(sources: Sequence[Any], target: str | None) -> list[Any]:
    """The sources, with each y under the name of the terms' target if they have one."""
    return [replace(s, target=target) if target and isinstance(s, Labelled) else s for s in sources]
