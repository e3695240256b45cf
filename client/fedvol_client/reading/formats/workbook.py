"""Excel and OpenDocument workbooks."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from fedvol_client.reading import limits
from fedvol_client.reading.formats.header import (
    describe,
    find_header,
    headerless,
    is_filler,
    naming_rows,
)
from fedvol_client.reading.formats.hidden import hidden_rows
from fedvol_client.reading.formats.skipping import Skipper
from fedvol_client.reading.matching import Wanted, name_key
from fedvol_client.reading.options import ReadOptions
from fedvol_client.reading.raw import (
    Chunk,
    RawTable,
    SheetChoice,
    needs_extra,
    number_text,
    refusing_bad_zip,
)
from fedvol_client.reading.report import SourceReport
from fedvol_core.arrays import Ints
from fedvol_core.errors import InputError, first_line, listed, quoted

if TYPE_CHECKING:
    from fastexcel import DType, ExcelReader


def open_workbook(path: Path, label: str, wanted: Wanted) -> RawTable:
    """The table on one sheet. A choice among several sheets is noted as an assumption."""
    try:
        import fastexcel
    except ImportError as error:
        raise needs_extra(label, "a workbook", "excel") from error
    try:
        # From bytes, the format is told by content and not by the file's extension.
        book = fastexcel.read_excel(path.read_bytes())
        sheet, rivals = _choose(book, label, wanted)
        with refusing_bad_zip(label):
            hidden = hidden_rows(path, sheet)
        table = _sheet_table(book, sheet, label, wanted, hidden)
        if rivals:
            table.report.assume(
                f"only the sheet {quoted(sheet)} is read, though most of its columns are on "
                f"{listed(rivals)} too. Pass --sheet to confirm, or put all rows on one sheet."
            )
        return table
    except fastexcel.FastExcelError as error:
        if value := re.search(r"cell error value '(#[^']{1,20})'", str(error)):
            raise InputError(
                f"{label} has a cell with the error {quoted(value[1])}, which stops its sheet from "
                "being read. Search for it and correct it, or save the sheet as CSV."
            ) from error
        cause = first_line(error)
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
    if len(sheets) > 1:
        # A hidden sheet is more often an old copy or a list of choices than the table.
        shown = [name for name in sheets if book.load_sheet(name, n_rows=0).visible == "visible"]
        sheets = shown or sheets
    if len(sheets) == 1:
        return sheets[0], []
    scores = {}
    for sheet in sheets:
        if rows := _rows(_load(book, sheet, "string", _head_rows(wanted))):
            header = find_header(rows, wanted, naming_rows(rows, wanted))
            scores[sheet] = wanted.count(header.names) if header else 0
    best = [sheet for sheet, score in scores.items() if score == max(scores.values())]
    if len(best) > 1:
        raise SheetChoice(
            f"In {label}, the table could be on the sheets {listed(best, 20)}. "
            "Choose one with --sheet NAME.",
            best,
        )
    if not best:
        raise InputError(f"{label} is empty.")
    most = scores.pop(best[0])
    return best[0], [sheet for sheet, score in scores.items() if 2 * score > most]


def _head_rows(wanted: Wanted) -> int:
    return limits.HEAD_ROWS + (wanted.options.skip_top or 0)


def _sheet_table(
    book: "ExcelReader", sheet: str, label: str, wanted: Wanted, hidden: list[int] | None
) -> RawTable:
    options = wanted.options
    cells = _load(book, sheet, "string")
    if cells.is_empty():
        raise InputError(f"The sheet {quoted(sheet)} of {label} is empty.")
    head = _rows(cells.head(_head_rows(wanted)))
    naming = naming_rows(head, wanted)
    if (header := find_header(head, wanted, naming)) is None:
        raise headerless(label)
    if len(header.names) != cells.width:
        raise InputError(
            f"{label} has {cells.width} columns, but {len(header.names)} names are given. "
            "Name each."
        )
    numbers = _load(book, sheet, "float")
    # As a float, the text 1.234 reads like the number. As a boolean, only a number has a value.
    truths = _load(book, sheet, "boolean")

    def chunks(positions: Sequence[int], _rows: int) -> Iterator[Chunk]:
        frames = (cells, numbers, truths)
        columns = [_exact(*(frame.to_series(at)[rows] for frame in frames)) for at in positions]
        yield Chunk(columns, rows + 1)

    form = f"the sheet {quoted(sheet)} of a workbook"
    table = RawTable(label, form, header.names, chunks, point_is_usual=False)
    table.may_hold_totals = options.skip_bottom is None
    table.obeys = ("skip_top", "skip_bottom")
    if hidden is None:
        table.report.note(
            "Any hidden or filtered rows are read too: only in .xlsx can they be told apart."
        )
    else:
        table.obeys += ("hidden_rows",)
    skipper, places = Skipper(table, wanted), range(1, len(cells) + 2)
    skipper.check_header(header, head, places, naming)
    describe(header, places, "row", table.report)
    under = enumerate(cells[header.start :].fill_null("").iter_rows(), start=header.start + 1)
    data = skipper.data_rows((place, () if is_filler(row) else row) for place, row in under)
    rows = np.array([place - 1 for place, _ in data], dtype=np.int64)
    rows = _shown(rows, hidden or [], options, table.report)
    return table


def _shown(rows: Ints, hidden: list[int], options: ReadOptions, report: SourceReport) -> Ints:
    """The indices `rows`, without the hidden ones if the site skips those."""
    unseen = np.isin(rows + 1, hidden)
    count = int(unseen.sum())
    if count and options.hidden_rows == "skip":
        report.note(f"Hidden rows skipped: {count:,}.")
        return rows[~unseen]
    if count and options.hidden_rows is None:
        which = "one hidden row is" if count == 1 else f"{count:,} hidden rows are"
        report.assume(
            f"{which} read with the rest. Pass --hidden-rows skip to read only what the sheet "
            "shows, or --hidden-rows read to confirm."
        )
    return rows


def _exact(texts: pl.Series, numbers: pl.Series, truths: pl.Series) -> pl.Series:
    """A column's cells as text, but with its numeric cells at full precision, not nine decimals."""
    numeric = (truths.is_not_null() & ~texts.is_in(["true", "false"])).fill_null(False)
    if not numeric.any():
        return texts
    if (numeric | texts.is_null()).all():
        return numbers
    rows = numeric.arg_true()
    return texts.scatter(rows, [number_text(number) for number in numbers.gather(rows)])
