"""Excel and OpenDocument workbooks."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from fedvol_client.reading import limits
from fedvol_client.reading.formats.layout import (
    describe,
    find_layout,
    headerless,
    is_filler,
    is_total,
)
from fedvol_client.reading.matching import Wanted, name_key
from fedvol_client.reading.raw import Chunk, RawTable, number_text
from fedvol_core.errors import InputError, listed, printable, quoted

if TYPE_CHECKING:
    from fastexcel import DType, ExcelReader


def open_workbook(path: Path, label: str, wanted: Wanted) -> RawTable:
    try:
        import fastexcel
    except ImportError as error:
        raise InputError(
            f'{label} is a workbook. Install the extra with pip install "fedvol[excel]", or save '
            "the sheet as CSV."
        ) from error
    try:
        # From bytes, the format is told by content and not by the file's extension.
        book = fastexcel.read_excel(path.read_bytes())
        sheet, rivals = _choose(book, label, wanted)
        table = _sheet_table(book, sheet, label, wanted)
        if rivals:
            table.account.assume("assumed-sheet", sheet=sheet, others=rivals)
        return table
    except fastexcel.FastExcelError as error:
        cause = printable(str(error).partition("\n")[0][:200])
        raise InputError(
            f"{label} cannot be read as a workbook ({cause}). Save it again, with no password."
        ) from error


def _load(book: "ExcelReader", sheet: str, dtype: "DType", rows: int | None = None) -> pl.DataFrame:
    loaded = book.load_sheet(sheet, header_row=None, skip_rows=0, n_rows=rows, dtypes=dtype)
    return pl.DataFrame(loaded) if loaded.width and loaded.height else pl.DataFrame()


def _rows(cells: pl.DataFrame) -> list[tuple[str, ...]]:
    return cells.fill_null("").rows()


def _choose(book: "ExcelReader", label: str, wanted: Wanted) -> tuple[str, list[str]]:
    """The sheet to read, and others that may hold more of the table."""
    sheets, choice = book.sheet_names, wanted.options.sheet
    if choice is not None:
        for sheet in sheets:
            if name_key(sheet) == name_key(str(choice)):
                return sheet, []
        if str(choice) in [str(number + 1) for number in range(len(sheets))]:
            return sheets[int(choice) - 1], []
        raise InputError(f"{label} has no sheet {quoted(choice)}. It has {listed(sheets, 20)}.")
    if len(sheets) == 1:
        return sheets[0], []
    scores = {}
    for sheet in sheets:
        if rows := _rows(_load(book, sheet, "string", limits.HEAD_ROWS)):
            layout = find_layout(rows, wanted)
            scores[sheet] = wanted.count(layout.names) if layout else 0
    best = [sheet for sheet, score in scores.items() if score == max(scores.values())]
    if len(best) > 1:
        raise InputError(
            f"In {label}, the table could be on the sheets {listed(best, 20)}. "
            "Choose one with --sheet NAME."
        )
    if not best:
        raise InputError(f"{label} is empty.")
    most = scores.pop(best[0])
    return best[0], [sheet for sheet, score in scores.items() if 2 * score > most]


def _sheet_table(book: "ExcelReader", sheet: str, label: str, wanted: Wanted) -> RawTable:
    cells = _load(book, sheet, "string")
    if cells.is_empty():
        raise InputError(f"The sheet {quoted(sheet)} of {label} is empty.")
    layout = find_layout(_rows(cells.head(limits.HEAD_ROWS)), wanted)
    if layout is None:
        raise headerless(label)
    if len(layout.names) != cells.width:
        raise InputError(
            f"{label} has {cells.width} columns, but {len(layout.names)} names are given. "
            "Name each."
        )
    worded = cells.select(pl.any_horizontal(pl.all().str.contains(r"[\p{L}\p{N}]")))
    keep = worded.to_series().fill_null(False).to_numpy().copy()
    doubtful = np.flatnonzero(~keep)
    keep[doubtful] = [not is_filler(row) for row in _rows(cells[doubtful])]
    keep[: layout.start] = False
    rows = np.flatnonzero(keep)
    total = len(rows) > 0 and is_total(_rows(cells[rows[-1:]])[0])
    numbers = _load(book, sheet, "float")
    # As a float, the text 1.234 reads like the number. As a boolean, only a number has a value.
    truths = _load(book, sheet, "boolean")

    def chunks(positions: Sequence[int], _rows: int) -> Iterator[Chunk]:
        frames = (cells, numbers, truths)
        columns = [_exact(*(frame.to_series(at)[rows] for frame in frames)) for at in positions]
        yield Chunk(columns, rows + 1, total)

    form = f"the sheet {quoted(sheet)} of a workbook"
    table = RawTable(label, form, layout.names, chunks, may_end_in_total=True, point_is_usual=False)
    describe(layout, range(1, len(cells) + 1), "row", table.account)
    return table


def _exact(texts: pl.Series, numbers: pl.Series, truths: pl.Series) -> pl.Series:
    """A column's cells as text, but with its numeric cells at full precision, not nine decimals."""
    numeric = (truths.is_not_null() & ~texts.is_in(["true", "false"])).fill_null(False)
    if not numeric.any():
        return texts
    if (numeric | texts.is_null()).all():
        return numbers
    rows = numeric.arg_true()
    return texts.scatter(rows, [number_text(number) for number in numbers.gather(rows)])
