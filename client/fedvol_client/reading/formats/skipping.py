"""Which rows of a sheet or a text file are not data: headings, footnotes and statistics.

No row may change how another is read. So a guess skips a row only if the row could never have been
read as data, or if its own label, such as Mean, keeps it from being read anywhere in the file.
Every other doubt is a question for the site, which an option answers.
"""

import re
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache

from fedvol_client.reading import limits
from fedvol_client.reading.formats.header import Header, Row, is_filler
from fedvol_client.reading.matching import Wanted
from fedvol_client.reading.raw import RawTable
from fedvol_client.reading.values.categories import codes_of
from fedvol_client.reading.values.features import may_hold
from fedvol_client.reading.values.labels import (
    first_cell,
    is_figure,
    is_label,
    is_surely_statistic,
    statistic_of,
)
from fedvol_client.reading.values.person import PersonColumn
from fedvol_core.errors import InputError, quoted
from fedvol_core.terms.columns import level_key

Placed = tuple[int, Row]  # a row after its line or row number

FOOTNOTE = re.compile(
    r"[*†‡©]|(?:sources?|notes?|nb|quelle|anmerkung|fuente|legend|key) ?:", re.IGNORECASE
)


def is_plain(row: Row) -> bool:
    """True only if nothing about a full row could mark it as a note, a statistic or a rule."""
    first = row[0]
    if " " in first and not "".join(row[1:]).strip():
        return False
    return (first[-1:].isdigit() and first[0] in "0123456789-") or _is_plain_start(first)


@lru_cache(maxsize=1 << 10)
def _is_plain_start(cell: str) -> bool:
    return cell[:1].isalnum() and not FOOTNOTE.match(cell) and not statistic_of([cell, "0"])


class Skipper:
    """Judges the rows of `table`. With `row_names`, each starts with a value that has no name."""

    def __init__(self, table: RawTable, wanted: Wanted, row_names: bool = False) -> None:
        self.table = table
        self.wanted = wanted
        self.width = len(table.names) + row_names
        # Some programs end the header with a separator, so its last names may be empty.
        named = [at for at, name in enumerate(table.names, start=1 + row_names) if name.strip()]
        self.named = max(named, default=0)
        owners = enumerate(map(wanted.owner, table.names), start=row_names)
        self.valued = {
            at: wanted.columns[owner]
            for at, owner in owners
            if owner is not None and not isinstance(wanted.columns[owner], PersonColumn)
        }

    def could_be_data(self, row: Row) -> bool:
        """False only if the row, taken as data, would be refused or dropped."""
        is_stub = len(row) == 1 < self.width and not self.wanted.options.short_rows
        if is_stub or "".join(row[self.width :]).strip():
            return False
        cells = [(column, row[at].strip()) for at, column in self.valued.items() if at < len(row)]
        return any(cell for _, cell in cells) and all(may_hold(*pair) for pair in cells)

    def check_header(
        self, header: Header, rows: Sequence[Row], places: Sequence[int], naming: Iterable[int]
    ) -> None:
        """Refuse a header that is in doubt. `naming` are the `rows` that name all the columns."""
        options, unit = self.wanted.options, self.table.unit
        above = [at for at in range(header.row or 0) if not is_filler(rows[at])]
        under = range((header.row or 0) + 1, header.start)
        skipped: Sequence[int] = [] if options.header_rows else under
        if header.row is None or header.replaced:
            skipped = above if options.header_rows else range(header.start)
        elif options.skip_top is None:
            place, own = places[header.row], rows[header.row]
            for at in naming:
                row = rows[at]
                is_data = len(row) >= max(2, self.width) and any(map(is_figure, row))
                is_echo = row == own and at < header.start
                if not (is_echo or (is_data and self.could_be_data(row))):
                    raise InputError(
                        f"In {self.table.label}, {unit}s {place} and {places[at]} both name the "
                        f"columns. Delete one, or pass --skip-top with the number of {unit}s "
                        "above the header."
                    )
            if self.wanted.names and (above or self._reorders(own)):
                raise InputError(
                    f"In {self.table.label}, {unit} {place} names the columns, and so do the names "
                    f"given. Pass --skip-top {place - 1} if it is the header, or --header-rows 0."
                )
        for at in skipped:
            if at >= (options.skip_top or 0) and self.could_be_data(rows[at]):
                raise self._question(places[at], rows[at], "a heading")
        if header.is_numbered:
            raise self._question(places[header.start], rows[header.start], "the columns' numbers")

    def _reorders(self, own: Row) -> bool:
        """Whether the rows would fit the names given too, with their columns in another order."""
        given, owner = self.wanted.names, self.wanted.owner
        return len(own) == len(given) and [*map(owner, own)] != [*map(owner, given)]

    def data_rows(self, rows: Iterable[Placed]) -> Iterator[Placed]:
        """Those of the `rows` under the header that are data. An empty row is given as []."""
        count = self.wanted.options.skip_bottom
        return self._above_ending(rows) if count is None else self._above_last(rows, count)

    def _above_last(self, rows: Iterable[Placed], count: int) -> Iterator[Placed]:
        last: deque[Placed] = deque()
        for placed in rows:
            if placed[1]:
                last.append(placed)
                if len(last) > count:
                    yield last.popleft()
        if last:
            self.table.report.note(f"Rows skipped at the end: {len(last):,}.")

    def _above_ending(self, rows: Iterable[Placed]) -> Iterator[Placed]:
        """The ending is the notes, and the statistics from the first that surely is one."""
        ending: list[Placed] = []
        labels: Counter[str] = Counter()  # of all the rows that may be statistics
        sure: Placed | None = None
        last: Placed = (0, [])
        gap = earlier_gap = False
        for placed in rows:
            if not (row := placed[1]):
                gap = True
                continue
            # An empty line sets notes apart, unless one follows every row.
            apart, earlier_gap, gap = gap and not earlier_gap, gap, False
            if ending or not (row[0][:1].isdigit() and row[0][-1].isdigit()):
                if label := self._statistic(row):
                    labels[label] += 1
                    sure = sure or (placed if is_surely_statistic(label) else None)
                ends = (label and sure) or self._is_note(row, last[1], apart or bool(ending))
                if ends and len(ending) < limits.TAIL_ROWS:
                    ending.append(placed)
                    continue
                if sure:
                    raise self._question(*sure, "a total or a statistic")
                yield from ending  # amid the data, notes are refused or dropped as any bad row is
                ending.clear()
            yield (last := placed)
        self._check_ending(last, ending, labels)

    def _check_ending(self, last: Placed, ending: list[Placed], labels: Counter[str]) -> None:
        """Ask about rows that one more Mean would move into the ending, or one less out of it."""
        if last[1] and labels[self._statistic(last[1])] == 1:
            raise self._question(*last, "a statistic")
        if last[1] and FOOTNOTE.match(first_cell(last[1])) and not any(map(is_figure, last[1])):
            raise self._question(*last, "a footnote")
        for place, row in ending:
            if labels[self._statistic(row)] > 1:
                raise self._question(place, row, "a statistic")
        if ending:
            which = "row is" if len(ending) == 1 else f"{len(ending)} rows are"
            self.table.report.assume(
                f"the last {which} skipped as notes or statistics, from "
                f"{quoted(first_cell(ending[0][1]))}. Pass --skip-bottom {len(ending)} to confirm, "
                "or --skip-bottom 0 to read every row as data."
            )

    def _statistic(self, row: Row) -> str:
        """The row's label, if it is such as Mean or SD and is no declared category. Or ""."""
        if label := statistic_of(row):
            at = next(at for at, cell in enumerate(row) if cell.strip())
            if at in self.valued and level_key(row[at]) in codes_of(self.valued[at]):
                return ""
        return label

    def _is_note(self, row: Row, above: Row, apart: bool) -> bool:
        text = first_cell(row)
        marked = FOOTNOTE.match(text) is not None
        if marked and len(row) < self.named:
            return True
        alone = " " in text and text == "".join(row).strip()
        if not (marked or apart or alone) or not is_label(text):
            return False
        if len(row) == self.width and (any(map(is_figure, row)) or not any(map(is_figure, above))):
            return False
        return not self.could_be_data(row)

    def _question(self, place: int, row: Row, what: str) -> InputError:
        return InputError(
            f"{self.table.label}, {self.table.unit} {place}: the row that starts with "
            f"{quoted(first_cell(row))} may be {what}, and not data. Delete it, or say where the "
            "data lies: --header-rows N if the header takes N rows, and --skip-bottom N if the "
            "last N rows are not data (0 if all are)."
        )
