import decimal
import gzip
import zipfile

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xlsxwriter
from numpy.testing import assert_array_equal

from fedvol_client.reading import ReadOptions, ReadReport, expand, limits, read_batches
from fedvol_core.errors import InputError
from tests.support import trusted_terms

WRITERS = {
    "t.csv": lambda frame, path: frame.write_csv(path),
    "t.tsv": lambda frame, path: frame.write_csv(path, separator="\t"),
    "de.csv": lambda frame, path: frame.write_csv(
        path, separator=";", decimal_comma=True, date_format="%d.%m.%Y"
    ),
    "t.csv.gz": lambda frame, path: path.write_bytes(gzip.compress(frame.write_csv().encode())),
    "t[1]*.parquet": lambda frame, path: frame.write_parquet(path),
    "t.arrow": lambda frame, path: frame.write_ipc(path),
    "t.arrows": lambda frame, path: frame.write_ipc_stream(path),
    "t.jsonl": lambda frame, path: frame.write_ndjson(path),
    "t.json": lambda frame, path: frame.write_json(path),
    "t.xlsx": lambda frame, path: frame.write_excel(path, position="C4"),
    "parquet-by-another-name.csv": lambda frame, path: frame.write_parquet(path),
    "t.npz": lambda frame, path: np.savez(
        path,
        **{c.name: np.array(c.to_list()) if c.dtype == pl.String else c.to_numpy() for c in frame},
    ),
}
IN_MEMORY = {
    "polars": lambda frame: frame,
    "lazy": lambda frame: frame.lazy(),
    "pandas": lambda frame: frame.to_pandas(),
    "pandas on arrow": lambda frame: frame.to_pandas(use_pyarrow_extension_array=True),
    "pandas nullable": lambda frame: frame.to_pandas().convert_dtypes(),
    "pandas objects": lambda frame: frame.to_pandas().astype(object),
    "categorical": lambda frame: frame.cast({"fuel": pl.Categorical}),
    "arrow": lambda frame: frame.to_arrow(),
    "arrow reader": lambda frame: frame.to_arrow().to_reader(),
}


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_gives_the_same_matrix(read, cars, tmp_path, name):
    frame, terms, matrix = cars
    WRITERS[name](frame, tmp_path / name)
    assert_array_equal(read(tmp_path / name, **terms), matrix)


@pytest.mark.parametrize("name", IN_MEMORY)
def test_every_frame_gives_the_same_matrix_each_time(read, cars, name):
    frame, terms, matrix = cars
    source = IN_MEMORY[name](frame)
    for _ in range(2):
        assert_array_equal(read(source, **terms), matrix)


@pytest.mark.parametrize("name", ["t.csv", "t[1]*.parquet", "t.arrow", "t.jsonl", "t.xlsx"])
def test_batches_are_bounded_and_keep_the_order(cars, tmp_path, monkeypatch, name):
    frame, settings, matrix = cars
    WRITERS[name](frame, tmp_path / name)
    monkeypatch.setattr(limits, "BATCH_BYTES", 7 * matrix[0].nbytes)
    terms = trusted_terms({"name": "test", **settings})
    batches = list(read_batches([tmp_path / name], terms, ReadOptions(), ReadReport()))
    assert all(0 < len(batch) <= 7 and batch.flags.c_contiguous for batch in batches)
    assert_array_equal(np.concatenate(batches), matrix)


def test_float32_is_read_as_its_text_export_is(read, tmp_path):
    random = np.random.default_rng(1)
    values = random.normal(size=(5000, 2)) * 10.0 ** random.integers([-30, -5], [30, 8], (5000, 2))
    values[:277, 0] = 2.0 ** np.arange(-149, 128)
    array = np.vstack([values, [[0.1, 0], [55.4, 16777218]]]).astype(np.float32)
    frame = pl.DataFrame(array, schema=["a", "b"])
    frame.write_parquet(tmp_path / "t.parquet")
    from_text = read(frame.write_csv())
    assert from_text[-2:].tolist() == [[0.1, 0], [55.4, 16777218]]
    for source in (array, tmp_path / "t.parquet", frame.to_pandas()):
        assert_array_equal(read(source), from_text)


def test_decimals_are_read_as_their_text_is(read):
    texts = ["0.07", "1234567.89", "-0.57"]
    table = pa.table({"a": [decimal.Decimal(text) for text in texts]})
    assert read(table, ["a"])[:, 0].tolist() == [float(text) for text in texts]


def test_an_array_maps_by_position_by_names_or_by_generated_names(read, tmp_path):
    array = np.arange(6.0).reshape(2, 3)
    np.save(tmp_path / "t.npy", np.asfortranarray(array).astype(">f8"))
    for source in (array, tmp_path / "t.npy", pd.DataFrame(array)):
        assert_array_equal(read(source, ["c", "a", "b"]), array)
        assert_array_equal(read(source, ["x3", "x1"]), array[:, [2, 0]])
        assert_array_equal(read(source, ["c", "a"], names=["a", "b", "c"]), array[:, [2, 0]])
    assert_array_equal(read(array, column={"b": {"dimensions": 2}}), array)
    assert "3 unnamed columns" in read.error(array)
    assert "2 names" in read.error(array, options={"names": ["a", "b"]})
    assert "shape (2, 3, 1)" in read.error(array[:, :, None])


def test_masked_values_are_missing(read):
    array = np.ma.masked_equal([[1, 2], [3, -9]], -9)
    assert read(array, max_dropped=1).tolist() == [[1, 2]]


def test_an_archive_of_several_matrices_needs_a_choice(read, tmp_path):
    np.savez(path := tmp_path / "t.npz", train=np.eye(2), test=np.ones((3, 2)))
    assert "--array" in read.error(path)
    assert read(path, options={"array": "test"}).shape == (3, 2)
    assert '"train" and "test"' in read.error(path, options={"array": "X"})


def test_pickled_arrays_are_refused(read, tmp_path):
    objects = np.array([[1, {}]], dtype=object)
    np.save(tmp_path / "t.npy", objects)
    np.savez(tmp_path / "t.npz", X=objects)
    for name in ("t.npy", "t.npz"):
        assert "Python objects" in read.error(tmp_path / name)


def workbook(path, **sheets):
    with xlsxwriter.Workbook(path) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)
    return path


def test_the_sheet_with_the_columns_is_found_and_two_need_a_choice(read, tmp_path):
    rows = [["a", "b"], [1, 2]]
    assert read(workbook(tmp_path / "1.xlsx", Notes=[["Hi"]], Data=rows)).tolist() == [[1, 2]]
    path = workbook(tmp_path / "2.xlsx", Old=rows, New=[["a", "b"], [3, 4]])
    assert "--sheet" in read.error(path)
    for sheet in ("new", "2"):
        assert read(path, options={"sheet": sheet}).tolist() == [[3, 4]]
    assert '"Old" and "New"' in read.error(path, options={"sheet": "Data"})


def test_a_sheet_may_mix_numbers_and_text_under_titles_and_over_a_total(read, tmp_path):
    rows = [["Report"], [], ["a", "b"], [1.234, "£2,000.5"], [], [1.23456789012e-12, 3], ["?", 4]]
    path = workbook(tmp_path / "t.xlsx", Data=[*rows, ["Total", 2007.5]])
    assert read(path, max_dropped=1).tolist() == [[1.234, 2000.5], [1.23456789012e-12, 3]]
    path = workbook(tmp_path / "t.xlsx", Data=[*rows, ["oops", 1]])
    assert 'row 8, column "a": "oops"' in read.error(path)


def test_text_in_a_sheet_is_not_taken_for_the_number_it_resembles(read, tmp_path):
    path = workbook(tmp_path / "t.xlsx", Data=[["a", "b"], ["35.776", 2.5], [1.234, "1,5"]])
    assert read(path, options={"decimal": ","}).tolist() == [[35776, 2.5], [1.234, 1.5]]
    assert "--decimal" in read.error(path)


def test_json_lines_may_omit_keys_and_mix_types(read):
    text = '{"b": 1}\n\n{"A": "1,000.5", "b": 2}\n{"a": 1.234, "b": true}\n'
    path = read.write(text.replace("true", "3"), "t.jsonl")
    assert read(path, max_dropped=1).tolist() == [[1000.5, 2], [1.234, 3]]
    assert 'line 4, column "b"' in read.error(read.write(text, "t.jsonl"))
    assert "line 5" in read.error(read.write(text + '{"a": 1, \n', "t.jsonl"))


def test_a_folder_is_one_table_whatever_its_files_formats(read, tmp_path):
    read.write("b,a\n2,1\n", "1.csv")
    (tmp_path / "more").mkdir()
    pd.DataFrame({"a": [3], "b": [4]}).to_parquet(tmp_path / "more" / "2.parquet")
    for name in ("README.txt", ".hidden.csv", "_SUCCESS", "~$book.xlsx"):
        read.write("not a table", name)
    assert [path.name for path in expand([tmp_path])] == ["1.csv", "2.parquet"]
    assert read(tmp_path).tolist() == [[1, 2], [3, 4]]
    assert '"README.txt" went unread' in read.report.routine[0]


@pytest.mark.parametrize("name", ["t.csv.gz", "t[1]*.parquet", "t.arrow", "t.xlsx", "t.npz"])
def test_a_truncated_file_is_refused_by_name(read, cars, tmp_path, name):
    frame, terms, _ = cars
    WRITERS[name](frame, path := tmp_path / name)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    assert name in read.error(path, **terms)


def test_what_is_not_a_table_is_refused(read, tmp_path):
    assert "is empty" in read.error("")
    assert "has no rows" in read.error("a,b\n")
    assert 'Did you mean "table.csv"' in read.error(tmp_path / "tabel.csv")
    assert "not a kind of file" in read.error(b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0\1" + b"x" * 99)
    assert "site is a dict" in read.error({"a": [1]})
    with zipfile.ZipFile(tmp_path / "t.zip", "w") as archive:
        archive.writestr("t.csv", "a,b\n1,2\n")
        archive.writestr("u.csv", "a,b\n3,4\n")
    assert "Unpack it" in read.error(tmp_path / "t.zip")


def test_input_past_a_limit_is_refused(read, tmp_path, monkeypatch):
    assert "limit is 20,000" in read.error("a,b" + ",c" * limits.MAX_COLUMNS + "\n")
    assert "line of over" in read.error("a,b\n" + "1" * (limits.MAX_LINE + 1))
    with xlsxwriter.Workbook(tmp_path / "far.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write("A1", "a")
        sheet.write("XFD1048576", 1)
    assert "XFD1048576" in read.error(tmp_path / "far.xlsx")
    monkeypatch.setattr(limits, "MAX_STREAMED_BYTES", 1000)
    assert "unpacks to" in read.error(gzip.compress(b"a,b\n" + b"1,2\n" * 1000))
    monkeypatch.setattr(limits, "MAX_LOADED_BYTES", 1000)
    np.savez_compressed(tmp_path / "t.npz", X=np.zeros((1000, 2)))
    assert "unpacks to" in read.error(tmp_path / "t.npz")


@pytest.mark.parametrize(
    "option",
    [{"names": "ab"}, {"separator": ";;"}, {"skip_top": -1}, {"missing_values": {"a": "79"}}],
)
def test_an_option_of_the_wrong_type_is_named(option):
    with pytest.raises(InputError, match=f"{next(iter(option))} must be"):
        ReadOptions(**option)


def test_an_option_takes_the_lists_and_numbers_of_pandas_and_numpy():
    frame = pd.DataFrame({"a": [7], "b": [9]})
    for names in (frame.columns, frame.columns.to_numpy(), dict(frame).keys()):
        assert ReadOptions(names=names).names == ["a", "b"]
    found = ReadOptions(row_names=np.True_, missing_values={"a": [frame.a.max()]})
    assert found == ReadOptions(row_names=True, missing_values={"a": [7]})
