import csv
import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fedvol_client.reading import ReadOptions, ReadReport, limits, read_table
from fedvol_client.reading.formats import textfile
from fedvol_client.reading.formats.body import Body
from fedvol_core.errors import InputError
from tests.support import trusted_terms

CLEAN = "name,a,b\nx,1234.5,-2\ny,3,0.25\n"
ROWS = [[1234.5, -2], [3, 0.25]]
SAVED = {
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no final newline": CLEAN.strip(),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", " | "),
    "aligned": "  name  a       b\n  x     1234.5  -2 \n  y     3       0.25\n",
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "quoted decimal commas": 'name,a,b\nx,"1.234,5",-2\ny,3,"0,25"\n',
    "separator line": "sep=:\n" + CLEAN.replace(",", ":"),
    "bom": CLEAN.replace("name,", "").replace("x,", "").replace("y,", "").encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "windows": CLEAN.replace("1234.5", "€1234.5").encode("cp1252"),
    "titles": "Sales, 2021\nExported by: someone\n\n" + CLEAN,
    "padded titles": "Sales,,\n,,\n" + CLEAN,
    "group heading": ",Figures,\n" + CLEAN,
    "units": CLEAN.replace("b\n", "b\n,kg,cm\n"),
    "one unit": CLEAN.replace("b\n", "b\n,$,\n"),
    "comments": "# made today\n" + CLEAN.replace("y,", "# checked\ny,"),
    "ruled lines": CLEAN.replace("b\n", "b\n---,---,---\n"),
    "total": CLEAN + "Total,1237.5,-1.75\n\n",
    "empty rows": CLEAN.replace("\n", "\n\n,,\n  \n"),
    "empty columns": CLEAN.replace(",", ",,"),
    "rows end in a separator": "name,a,b\nx,1234.5,-2,\ny,3,0.25,\n",
    "header ends in a separator": CLEAN.replace("b\n", "b,\n"),
    "order, case and spaces": " B , A ,name\n -2 , 1234.5 ,x\n0.25,3,y\n",
    "all quoted": '"name","a","b"\n"x, ""y""\nz","1234.5","-2"\n"y", "3", "0.25"\n',
    "a start like zlib's": CLEAN.replace("x", "x^2"),
    "an inch mark": CLEAN.replace("x", '5" disk').replace("y", '3" disk'),
}


@pytest.mark.parametrize("kind", SAVED)
def test_a_file_as_people_save_it_reads_as_the_clean_one(read, kind):
    assert read(SAVED[kind]).tolist() == ROWS
    assert (read.report.rows_read, read.report.rows_dropped) == (2, 0)


def test_the_notes_say_how_a_file_was_read(read):
    text = "Bericht\nSteuer(£);b\n1,5;2\n3;4\n".encode("cp1252")
    read(text, options={"rename": {"steuer(£)": "a"}})
    (note,) = read.report.routine
    for fact in ("CP1252", "semicolons", "line 2", '"Steuer(£)" is read as "a"', "decimal commas"):
        assert fact in note


def test_names_serve_a_file_with_no_header_and_spare_one_with_a_header(read):
    assert read("1,2\n3,4\n", names=["b", "a"]).tolist() == [[2, 1], [4, 3]]
    assert read("?,2\n3,4\n", names=["a", "b"], max_dropped=1).tolist() == [[3, 4]]
    assert read.report.rows_read == 2
    assert read("1,5;2,5\n3,5;4,5\n", names=["a", "b"]).tolist() == [[1.5, 2.5], [3.5, 4.5]]
    assert read("a,b\n1,2\n", names=["a", "b"]).tolist() == [[1, 2]]
    assert "--skip-top 0" in read.error("a,b\n1,2\n", names=["b", "a"])
    assert read("a,b\n1,2\n", options={"skip_top": 0}, names=["b", "a"]).tolist() == [[1, 2]]
    assert read("p,q\n1,2\n", options={"names": ["a", "b"]}).tolist() == [[1, 2]]
    assert "--names" in read.error("1,2\n3,4\n")
    assert "has 3 values" in read.error("1,2,3\n4,5,6\n", names=["a", "b"])


def test_a_first_row_of_data_is_never_taken_for_a_header_or_a_title(read):
    names = ["n", "a", "b", "c", "d"]
    assert len(read("x,1,,,\ny,3,4,5,6\nz,3,4,5,6\n", ["a"], names=names)) == 3
    assert 'line 1, column "a"' in read.error("x,oops,2,3,4\ny,3,4,5,6\n", names=names)
    assert "--names" in read.error("5,7\n0,1\n2,3\n", ["0", "1"])
    assert "line 2" in read.error("a,b\noops,3\n1,2\n")


def test_a_row_that_is_merely_called_total_is_data_if_the_terms_or_the_site_say_so(read):
    text, brands = "brand,a,b\nTotal,1,2\nShell,3,4\nTotal,5,7\n", ["Shell", "Total"]
    assert "--skip-bottom" in read.error(text)
    assert len(read(text, options={"skip_bottom": 0})) == 3
    assert len(read(text, ["brand", "a"], column={"brand": {"categories": brands}})) == 3


def test_another_encoding_is_refused_until_it_is_named(read):
    polish = "a,b,miasto\n1,2,ŹRÓDŁA\n3,4,ŻABIKI\n"
    for text, encoding in ((CLEAN, "utf-16-be"), (CLEAN, "utf-32"), (polish + "\n", "cp1250")):
        assert "--encoding" in read.error(text.encode(encoding))
        assert len(read(text.encode(encoding), options={"encoding": encoding})) == 2


def test_a_garbled_currency_sign_names_the_encoding(read):
    assert "--encoding" in read.error("a;b;c\n7,00 €;1;caf".encode() + b"\xe9\n")


def test_one_bad_byte_does_not_turn_categories_into_others(read):
    data = "a,b,note\nPółnoc,1,\nZachód,2,caf".encode() + b"\xe9\n"
    column = {"a": {"categories": ["Północ", "Zachód"], "other": "Other"}}
    assert 'line 2, column "a"' in (error := read.error(data, column=column))
    assert "--encoding" in error


def test_a_table_of_one_column_may_have_decimal_commas(read):
    assert read("a\n1,5\n2,25\n", ["a"]).tolist() == [[1.5], [2.25]]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("z,1", "line 4: the row has 2 values, but its header has 3; it ends before column 3"),
        ("z,1,234,", "line 4: the row has 4 values"),
        ("z,1,abc", 'line 4, column "b": "abc" is not a number'),
        ("z,-inf,1", 'line 4, column "a": "-inf" is infinite'),
        ("z,1e999,1", "is infinite"),
        ("z,1e200,1", "too large to square"),
        ('"z,1,2\nz,3,4', "line 4: a quotation mark is never closed"),
        ('"z,1,2\nz,3,4\n"z,5,6', "line 4: a quoted value runs over"),
        ('"two\nlines",1,2\nz,\x1b[2J,1', 'line 6, column "a": "\\x1b[2J"'),
    ],
)
def test_a_fault_is_reported_with_its_file_line_and_column(read, row, message):
    error = read.error(f"{CLEAN}{row}\n")
    assert error.startswith(str(read.folder / "table.csv"))
    assert message in error


def test_a_value_past_the_header_is_noticed_far_down_a_padded_file(read):
    assert "line 202" in read.error("a,b\n" + "1,2,\n" * 200 + "1,234,5\n")


def test_a_missing_column_suggests_the_nearest(read):
    text = "year,tax(£)\n1,2\n"
    assert 'It has "tax(£)": pass --rename "tax(£)=tax".' in read.error(text, ["year", "tax"])
    assert read(text, ["tax"], column={"tax": {"aliases": ["TAX(£)"]}}).tolist() == [[2]]
    assert "more than one column" in read.error("a,b,A\n1,2,3\n")


@given(
    st.lists(st.text('xy ,"\n', max_size=6), min_size=1, max_size=12),
    st.integers(1, 60),
)
def test_where_chunks_are_cut_does_not_matter(tmp_path_factory, notes, size):
    text = io.StringIO()
    csv.writer(text).writerows([["a", "note"], *enumerate(notes)])
    path = tmp_path_factory.getbasetemp() / "blocks.csv"
    path.write_text("Title\n" + text.getvalue(), newline="")
    terms = trusted_terms({"name": "test", "columns": ["a"]})
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(limits, "TEXT_VALUES", size)
        matrix = read_table([path], terms, ReadOptions(), ReadReport())
    assert matrix[:, 0].tolist() == list(range(len(notes)))


@pytest.mark.parametrize("size", [1, 9, 30])
def test_lines_and_totals_are_tracked_across_chunks(read, monkeypatch, size):
    monkeypatch.setattr(limits, "TEXT_VALUES", size)
    text = CLEAN + '"p\nq\nr",1,2\n\nz,1,2\n'
    assert 'line 9, column "b"' in read.error(text + "z,1,x\n")
    assert len(read(text + "Total,1239.5,2.25\n")) == 4


def test_taking_plain_rows_at_once_changes_nothing(read, monkeypatch):
    plain = ["1,2,x", "-3.5, 4,", '"5",6,"y, z"', "7,,x"]
    odd = ["", "Mean,1,", "SD,2,", "Note: a b,,", "a b,,", "# c", "8,9", "1,2,3,4", ",,", "---"]
    odd += ['1,2,"p\nq"', '1,2,"', "high,1,x"]
    random, outcomes = np.random.default_rng(0), set()

    def outcome(text, options):
        try:
            return str(read(text, options=options, missing="mean").tolist()), read.report.routine
        except InputError as error:
            return str(error)

    for case in range(120):
        lines = list(random.choice(plain, 30))
        for line in random.choice(odd, case % 3):
            lines.insert(int(random.choice([30, random.integers(30)])), line)
        text, options = "\n".join(["a,b,c", *lines]), {"skip_bottom": [None, None, 0, 2][case % 4]}
        monkeypatch.setattr(textfile, "_BLOCK", int(random.integers(20, 200)))
        quick = outcome(text, options)
        with monkeypatch.context() as patch:
            patch.setattr(Body, "_take_plain", lambda *_: 0)
            assert outcome(text, options) == quick
        outcomes.add(type(quick))
    assert outcomes == {str, tuple}
