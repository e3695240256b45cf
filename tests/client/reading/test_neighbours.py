"""One more row or person may get a file refused, but never changes how another row is read."""

import csv
import io
import random
from collections import Counter
from dataclasses import dataclass, field

import pytest

from fedvol_core.errors import InputError

NAMES = ["name", "id", "age", "dose", "seen", "ward", "note"]
WARDS = {"categories": ["north", "süd"], "other": "other"}
TERMS = {
    "columns": ["age", "dose", "seen", "ward"],
    "column": {"seen": {"kind": "date"}, "ward": WARDS},
    "person": "id",
    "missing": "mean",
    "max_dropped": 1,
}
PLAIN_DOSES, THREE_PLACES = [f"{n}.5" for n in range(9)], [f"1.{101 + n}" for n in range(9)]
ISO_DAYS, EARLY_DAYS = ["2021-03-04", "2021-03-31"], ["03/04/2021", "05/06/2021"]
LATE_DAYS = [f"{day}/03/2021" for day in range(13, 22)]


@dataclass
class Dialect:
    """How a file is written, and the values that its rows have."""

    separator: str = ","
    encoding: str = "utf-8"
    quoting: int = csv.QUOTE_MINIMAL
    newline: str = "\n"
    above: str = ""
    under_header: list = field(default_factory=list)
    below: list = field(default_factory=list)
    has_header: bool = True
    has_row_names: bool = False
    line_end: str = ""
    doses: list = field(default_factory=lambda: PLAIN_DOSES)
    days: list = field(default_factory=lambda: ISO_DAYS)
    labels: list = field(default_factory=lambda: ["Ann", "Bo"])
    notes: list = field(default_factory=lambda: ["ok", ""])

    def line(self, cells, is_row=True):
        text = io.StringIO()
        csv.writer(text, delimiter=self.separator, quoting=self.quoting).writerow(cells)
        start = f'"{cells[1]}"{self.separator}' if self.has_row_names and is_row else ""
        return start + text.getvalue().removesuffix("\r\n") + self.line_end * is_row + self.newline

    def row(self, number):
        own = (self.labels, [number], [20 + number], self.doses, self.days, WARDS["categories"])
        return [values[number % len(values)] for values in (*own, self.notes)]

    def lines(self):
        header = [self.line(NAMES, is_row=False)] * self.has_header
        rows = [*self.under_header, *map(self.row, range(1, 13))]
        return [*self.above.splitlines(True), *header, *map(self.line, rows), *self.below]


def commas(doses):
    return [dose.replace(".", ",") for dose in doses]


DIALECTS = {
    "plain": Dialect(),
    "three decimals": Dialect(doses=THREE_PLACES),
    "tabs, three decimals": Dialect("\t", "utf-16", newline="\r\n", doses=THREE_PLACES),
    "decimal commas": Dialect(";", "cp1252", doses=commas(PLAIN_DOSES + THREE_PLACES[:3])),
    "thousands": Dialect(";", doses=commas(PLAIN_DOSES) + THREE_PLACES[:3]),
    "bars, day first": Dialect("|", "utf-8-sig", days=LATE_DAYS + EARLY_DAYS),
    "spaces": Dialect(" ", notes=["ok", "so so"]),
    "all in quotes": Dialect(quoting=csv.QUOTE_ALL, notes=["two\nlines", 'a 5" cut']),
    "titles and units": Dialect(
        above="Visits, 2021\n\n", under_header=[["", "", "years", "mg", "", "", ""]]
    ),
    "statistics": Dialect(below=["Mean,,26,4,,,\n", "SD,,3,2,,,\n", "\n", "Source: ward\n"]),
    "a total": Dialect(below=["Total,,318,48,,,\n"]),
    "states": Dialect(labels=["SD", "ND", "Max"]),
    "no header": Dialect(has_header=False),
    "no header, semicolons": Dialect(";", has_header=False, doses=commas(PLAIN_DOSES)),
    "row names": Dialect("\t", quoting=csv.QUOTE_NONNUMERIC, has_row_names=True),
    "rows end in a separator": Dialect(line_end=","),
}
ODD_CELLS = {
    "name": ["Mean", "SD", "Total", "Max", "Source: x", "# 1", "", "Ã©", "two\nlines"],
    "age": ["", "NA", "0,5", "1,101", "1.500", "12%", "£3", "-9", "years", "318"],
    "dose": ["0,5", "0.5", "1.101", "1,101", "1.234,5", "1,234.5", "12.500", "950", "", "mg"],
    "seen": ["13/01/2021", "01/13/2021", "03/04/2021", "", "20210304"],
    "ward": ["east", "", "é", "Mean", "ward"],
    "note": [
        *(f"Recorded at intake: {mark.join(NAMES)}" for mark in (", ", ";", "\t", " ")),
        *("a;b;c;d;e;f;g", "one\ntwo", "x\nBo,77,50,1.5,2021-03-04,north,ok", '"', "", "sep=;"),
    ],
}
ODD_LINES = ["", "sep=;", "(12 rows)", "Source: x", "# x", '"', 'Bo,7,50,1,,north,"x', 'x"', "---"]
ODD_LINES += [mark.join(names) for mark in ",;\t| " for names in (NAMES, NAMES[::-1])]


def stranger(dialect, chance):
    """The lines of one odd row, or of one person with a few rows or with over a hundred."""
    if chance.random() < 0.2:
        return [chance.choice(ODD_LINES) + dialect.newline]
    odd = {name: chance.choice(ODD_CELLS[name]) for name in chance.sample([*ODD_CELLS], 2)}
    lines = []
    for visit in range(chance.choice([1, 1, 1, 6, 6, 110])):
        row = dict(zip(NAMES, dialect.row(99), strict=True)) | odd
        # Values that differ, as a file's own evidence of its format would.
        row["dose"] = row["dose"].replace("0", str(visit), row["dose"].startswith("0"))
        row["seen"] = row["seen"].replace("13", str(13 + visit % 9))
        lines.append(dialect.line([*row.values()]))
    return lines


@pytest.mark.parametrize("kind", DIALECTS)
def test_one_more_row_or_person_changes_no_other_row(read, kind):
    dialect, chance = DIALECTS[kind], random.Random(kind)
    terms = TERMS if dialect.has_header else TERMS | {"names": NAMES}

    def rows_of(lines):
        rows = read("".join(lines).encode(dialect.encoding), **terms)
        return Counter(row.tobytes() for row in rows)

    before, accepted = rows_of(dialect.lines()), 0
    assert before.total() == 12
    for _ in range(40):
        lines, added = dialect.lines(), stranger(dialect, chance)
        place = chance.choice([0, 1, len(lines) - 1, len(lines), None, None])
        for line in added:
            lines.insert(chance.randrange(len(lines)) if place is None else place, line)
        try:
            after = rows_of(lines)
        except InputError:
            continue
        accepted += 1
        people = {row[-16:] for row in after - before}
        assert not before - after and len(people) <= 1, "".join(lines)
        assert (after - before).total() <= len(added), "".join(lines)
    assert accepted >= 5


BODY = "name,a,b\n" + "".join(f"p,{n},1\n" for n in range(12))
# Pairs of files, a row or a person apart, that would be read differently if both were read.
PAIRS = {
    "a decimal comma": ("a\tb\n1.101\t1\n", "".join(f"{n},5\t1\n" for n in range(9)), ""),
    "a mean before a state": (BODY, "Mean,5,1\n", "SD,3,1\n"),
    "a row under the statistics": (BODY + "Mean,5,1\nSD,3,1\n", "p,1,1\n", ""),
    "a row between the statistics": (BODY + "SD,3,1\n", "p,1,1\n", "Mean,5,1\n"),
    "another header": ("", "b,a\n", "a,b\n1,2\n"),
    "a quotation mark": ("a,b,c\n", '1,1,"x\n', '2,2,3"\n'),
    "an empty last column": ('"a","b","c"\n"1",5,6,\n"2",5,6,\n"3",5,6,\n', "4,5,6,\n", ""),
}


@pytest.mark.parametrize("kind", PAIRS)
def test_of_two_files_that_one_row_would_set_apart_one_is_refused(read, kind):
    start, added, end = PAIRS[kind]
    with pytest.raises(InputError):
        read(start + end)
        read(start + added + end)


@pytest.mark.parametrize("stray", ['"x', '"'])
def test_a_stray_quotation_mark_does_not_change_whose_the_next_row_is(read, stray):
    start, end = '"id","a","b"\n"p1",1,2\n', '"p1",3,4\n"p2",5,6\n'
    assert len(read(start + end, person="id")) == 3
    assert "line 3" in read.error(f"{start}{stray}\n{end}", person="id")
