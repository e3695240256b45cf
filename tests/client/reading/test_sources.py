"""Databases, statistics files, Delta tables, partitions and archives."""

import base64
import datetime as dt
import os
import sqlite3
import zlib
from contextlib import closing
from pathlib import Path

import duckdb
import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pyreadstat
import pytest
from numpy.testing import assert_array_equal

import fedvol
from fedvol_client.reading import ReadOptions, complete_terms, limits
from tests.client.reading import postgres
from tests.support import fedvol as command


@pytest.fixture(scope="module")
def started():
    if (programs := postgres.find_programs()) is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs PostgreSQL: run .ci/tools")
    with postgres.running(programs) as server:
        yield server


@pytest.fixture
def server(started, monkeypatch):
    monkeypatch.setenv("FEDVOL_DB_PASSWORD", postgres.PASSWORD)
    started.run("DROP SCHEMA public CASCADE; CREATE SCHEMA public")
    return started


def sqlite(path, script):
    with closing(sqlite3.connect(path)) as link:
        link.executescript(script)
    return path


def as_sql(frame):
    rows = ", ".join(
        f"('{sold}', {price}, {mpg!r}, '{fuel}', {used})"
        for sold, price, mpg, fuel, used in frame.drop("note").iter_rows()
    )
    return (
        "CREATE TABLE cars (sold date, price int, mpg double precision, fuel text, used boolean);"
        f"INSERT INTO cars VALUES {rows};"
    )


def saved_everywhere(frame, folder, server):
    """One table as each kind of source, by name."""
    server.run(as_sql(frame))
    with duckdb.connect(folder / "duckdb") as link:
        link.register("frame", frame)
        link.execute("CREATE TABLE cars AS FROM frame")
    frame.write_csv(folder / "csv")
    frame.write_delta(folder / "delta")
    plain = frame.with_columns(pl.col("used").cast(pl.Float64))
    pyreadstat.write_sav(plain, folder / "spss")
    pyreadstat.write_dta(plain, folder / "stata")
    pyreadstat.write_xport(plain, folder / "sas")
    sqlite(folder / "sqlite", as_sql(frame))
    return {path.name: path for path in sorted(folder.iterdir())} | {"postgres": server.url}


@pytest.mark.filterwarnings("ignore:.*withheld")
def test_one_table_gives_the_same_rows_and_shares_from_every_source(
    read, cars, tmp_path, server, monkeypatch
):
    frame, terms, matrix = cars
    sources = saved_everywhere(frame, tmp_path, server)
    assert len(sources) == 8
    with monkeypatch.context() as patch:
        patch.setattr(limits, "BATCH_BYTES", 7 * matrix[0].nbytes)
        for name, source in sources.items():
            assert_array_equal(read([source], **terms), matrix, name)
    other = frame.with_columns(pl.col("price") * 2).head(30)
    result = fedvol.simulate(sources | {"other": other}, **terms)
    *alike, last = (entry.share for entry in result.providers)
    assert alike == pytest.approx([alike[0]] * 8, rel=1e-9)
    assert last != pytest.approx(alike[0], rel=0.01)


TWO_TABLES = """
CREATE TABLE "Visits 100%" (a integer, "b%" real, other text); CREATE TABLE wards (name text);
INSERT INTO "Visits 100%" VALUES (1, 0.1, 'x%'), (3, 2.5, 'y');
"""


@pytest.fixture(params=["sqlite", "duckdb", "postgres"])
def database(request, tmp_path):
    if request.param == "sqlite":
        return sqlite(tmp_path / "a?b#c.db", TWO_TABLES)
    if request.param == "duckdb":
        with duckdb.connect(tmp_path / "t.db") as link:
            link.execute(TWO_TABLES)
        return tmp_path / "t.db"
    server = request.getfixturevalue("server")
    server.run(TWO_TABLES)
    return server.url


def test_several_tables_need_a_name_or_a_query(read, database):
    assert '"Visits 100%" and "wards". Choose with --table' in read.error([database])
    assert "no table" in read.error([database], options={"table": "visits; DROP TABLE wards"})
    assert read([database], ["a", "b%"], {"table": "visits 100%"}).tolist() == [[1, 0.1], [3, 2.5]]
    query = """SELECT a, a * 2 AS "B" FROM "Visits 100%" WHERE other LIKE 'x%' -- the first"""
    assert read([database], options={"query": query}).tolist() == [[1, 2]]
    assert "nowhere" in read.error([database], options={"query": "SELECT * FROM nowhere;"})


def test_two_columns_of_a_join_with_one_name_are_not_confused(read, database):
    query = 'SELECT * FROM "Visits 100%", (SELECT 7 a, 8 c_1) other'
    assert 'could be "a"' in read.error([database], ["a"], {"query": query})
    assert read([database], ["c_1"], {"query": query}).tolist() == [[8], [8]]


def test_a_servers_own_settings_do_not_change_what_is_read(read, server):
    server.run(
        "CREATE DATABASE old ENCODING 'SQL_ASCII' TEMPLATE template0;"
        "ALTER DATABASE old SET DateStyle = German; ALTER DATABASE old SET extra_float_digits = 0;"
        "ALTER DATABASE old SET IntervalStyle = iso_8601"
    )
    url = server.url.removesuffix("postgres") + "old"
    postgres.Server(server.programs, url).run(
        """CREATE MATERIALIZED VIEW "v1.2" AS SELECT 1 / 3::float8 a, interval '2 days' b,"""
        "timestamptz '1970-01-04 00:00Z' c, 'é' d"
    )
    column = {"c": {"kind": "date"}, "d": {"categories": ["e", "é"]}}
    assert read([url], "abcd", column=column).tolist() == [[1 / 3, 2, 3, 1]]


def test_a_float32_in_a_list_is_read_as_its_text_would_be(read, tmp_path):
    duckdb.connect(path := tmp_path / "t.db").close()
    query = {"query": "SELECT [0.1]::float[] a, [0.2]::float[1] b"}
    column = dict.fromkeys("ab", {"dimensions": 1})  # noqa: RUF024
    assert read(path, "ab", query, column=column).tolist() == [[0.1, 0.2]]


@pytest.mark.parametrize(
    "option",
    [{"query": "SELECT * FROM t WHERE a > 1"}, {"skip_bottom": 1}, {"hidden_rows": "skip"}],
)
def test_an_option_that_cannot_choose_a_formats_rows_says_so(read, tmp_path, option):
    pl.DataFrame({"a": [1, 2], "b": [3, 4]}).write_parquet(tmp_path / "t")
    assert len(read(tmp_path / "t", options=option)) == 2
    (assumption,) = read.report.assumptions
    assert f"every row is read, because --{next(iter(option)).replace('_', '-')}" in assumption


def test_a_query_cannot_change_the_database(read, database):
    delete = 'DELETE FROM "Visits 100%"'
    for query in (f"{delete} RETURNING a", f"SELECT 1) s; {delete}; SELECT a FROM (SELECT 1 a"):
        assert "cannot be read" in read.error([database], ["a"], {"query": query})
    assert len(read([database], ["a"], {"table": "Visits 100%"})) == 2


def test_a_server_is_read_in_a_transaction_that_cannot_write(read, server):
    server.run("CREATE SEQUENCE counter")
    assert "read-only" in read.error([server.url], ["a"], {"query": "SELECT nextval('counter') a"})


@pytest.mark.parametrize("kind", ["duckdb", "postgres"])
def test_a_databases_own_types_are_read(read, server, tmp_path, kind):
    duckdb.connect(tmp_path / "t.db").close()
    query = (
        "SELECT 1.234::numeric(6, 3) a, interval '36 hours' b, "
        "timestamptz '1970-01-02 11:30:00+05:30' c, ARRAY[1.5, 2] d"
    )
    source = server.url if kind == "postgres" else tmp_path / "t.db"
    column = {"c": {"kind": "date"}, "d": {"dimensions": 2}}
    matrix = read([source], "abcd", {"query": query}, column=column)
    assert matrix.tolist() == [[1.234, 1.5, 1.25, 1.5, 2]]
    assert read.report.assumptions == []
    assert read([source], "a", {"query": "SELECT interval '20 years 1 month' a"}) == 7305 + 30


@pytest.mark.parametrize("kind", ["duckdb", "postgres", "parquet"])
@pytest.mark.parametrize("sql_type", ["date", "timestamp", "timestamptz"])
def test_a_date_beyond_the_calendar_is_named_or_missing(read, server, tmp_path, kind, sql_type):
    days = "('1970-01-03 00:00Z'), ('infinity'), ('-infinity'), ('9999-12-30 00:00Z')"
    query = f"SELECT d::{sql_type} a, 1 b FROM (VALUES {days}) v(d)"
    source, options = server.url if kind == "postgres" else tmp_path / "t", {"query": query}
    if kind == "duckdb":
        duckdb.connect(source).close()
    elif kind == "parquet":
        duckdb.connect().sql(query).write_parquet(str(source))
    column = {"a": {"kind": "date"}}
    error = read.error([source], options=options, column=column)
    assert 'row 2, column "a": "infinity" is not a date' in error
    column["a"]["missing_values"] = ["infinity", "-infinity"]
    assert read([source], "ab", options, column=column, max_dropped=1)[:, 0].tolist() == [
        2,
        2_932_895,
    ]


def test_any_name_may_be_a_word_of_sql_or_the_files_own(read, server, tmp_path):
    table = 'CREATE SCHEMA clinic; CREATE TABLE {}"lateral" AS SELECT 1 "lateral", 2 "tablesample"'
    server.run(table.format(""))
    with duckdb.connect(path := tmp_path / "clinic.duckdb") as link:
        link.execute(table.format("clinic.clinic."))
    for source in (server.url, path):
        assert read([source], ["lateral", "tablesample"]).tolist() == [[1, 2]]


@pytest.mark.parametrize(
    ("counting", "value"),
    [("unix", -129_600), ("unix-ms", -129_600_000), ("julian", 2_440_586.0), ("excel", 25_567.5)],
)
def test_sqlites_dates_may_be_numbers(read, tmp_path, counting, value):
    path, dates = tmp_path / "t", {"a": {"kind": "date"}}
    sqlite(path, f"CREATE TABLE t (a); INSERT INTO t VALUES ({value}), (19700102)")
    assert "--date-numbers" in read.error(path, "a", column=dates)
    assert read(path, "a", {"date_numbers": counting}, column=dates).tolist() == [[-1.5], [1]]


@pytest.mark.parametrize("value", ["interval 36 hour", "1::variant"])
def test_an_unused_column_never_stops_a_parquet_file(read, tmp_path, value):
    duckdb.connect().sql(f"SELECT 1 a, {value} z, 2 b").write_parquet(str(tmp_path / "plain"))
    path = (tmp_path / "plain").rename(tmp_path / "it's [1].parquet")
    assert read(path).tolist() == [[1, 2]]
    assert {"a", "b"} <= {*complete_terms({"a": [path]}, {}, ReadOptions())[0]["columns"]}
    if "interval" in value:
        assert read(path, "z") == 1.5


def test_a_password_comes_from_a_file_and_is_never_shown(read, server, monkeypatch):
    server.run("CREATE TABLE t AS SELECT g * 0.5 a FROM generate_series(1, 40) g")
    monkeypatch.setenv("FEDVOL_DB_PASSWORD", "mistaken")
    with pytest.raises(fedvol.FedvolError, match="FEDVOL_DB_PASSWORD") as caught:
        read([server.url], "a")
    assert "mistaken" not in str(caught.value)
    path = read.write(postgres.PASSWORD + "\r\n", "password")
    done = command("check", server.url, "--password-file", path)
    assert f'{server.url} is read as the table "t"' in done.stdout
    assert "s3cret" not in done.stdout + done.stderr
    for secret in ("hunter2", "hunter2@/x", "123/hunter2"):
        assert "hunter2" not in read.error([server.url.replace("site@", f"site:{secret}@")])
    for address in (f"{server.url}?", f"jdbc:{server.url}?", "host=127.0.0.1 "):
        assert "hunter2" not in read.error([f"{address}password=hunter2"])
    assert "hunter2" not in read.error(Path(server.url.replace("site@", "site:hunter2@")))


def test_value_labels_and_missing_codes_are_honoured(read, tmp_path):
    frame = pl.DataFrame(
        {"sex": [1.0, 2, 2, 9], "smokes": [1.0, 2, 1, 1], "kg": [70.5, 999, 80, 60]}
    )
    labels = {"sex": {1: "male", 2: "female"}, "smokes": {1: "No", 2: "Yes"}}
    missing = {"sex": [9], "kg": [{"lo": 900, "hi": 999}]}
    path = tmp_path / "t.sav"
    pyreadstat.write_sav(frame, path, variable_value_labels=labels, missing_ranges=missing)
    for levels in (["Male", "Female"], [1, 2]):
        column = {"sex": {"categories": levels}, "smokes": {"kind": "boolean"}}
        matrix = read(path, frame.columns, column=column, missing="mean")
        assert_array_equal(matrix, [[0, 0, 70.5], [1, 1, np.nan], [1, 0, 80], [np.nan, 0, 60]])
    assert read(path, ["smokes"])[:, 0].tolist() == [1, 2, 1, 1]
    assert complete_terms({"a": [path]}, {}, ReadOptions())[0]["columns"] == ["kg"]
    path.write_bytes(path.read_bytes()[:200])
    assert "t.sav cannot be read as an SPSS file" in read.error(path)


def test_labels_neither_hide_a_missing_code_nor_displace_declared_codes(read, tmp_path):
    frame = pl.DataFrame({"age": [70.0, 95, 98], "kids": [1.0, 2, 3], "sex": [1.0, 2, 9]})
    labels = {
        "age": {98: "Refused"},
        "kids": {1: "None", 2: "1", 3: "2 or more"},
        "sex": {1: "male", 2: "female", 9: "not stated"},
    }
    pyreadstat.write_dta(frame, path := tmp_path / "t.dta", variable_value_labels=labels)
    assert '"98 = Refused"' in read.error(path, ["age"])
    column = {
        "age": {"missing_values": [98]},
        "kids": {"categories": [1, 2, 3]},
        "sex": {"categories": ["male", "female"], "other": "Other", "missing_values": [9]},
    }
    matrix, gap = read(path, frame.columns, column=column, missing="mean"), np.nan
    assert_array_equal(matrix, [[70, 0, 0, 0, 0], [95, 1, 0, 1, 0], [gap, 0, 1, gap, gap]])
    assert read.report.assumptions == []


# Three rows, written by ReadStat's own program: pyreadstat cannot write this format.
SAS7BDAT = (
    "eNrt2r9Kw1AUx/FTK1jRIYWCDgWLODhJgkV0a8EKQgWlHR10iCJqlyJ0K24ORcQn8AG6OQvFxVHd3Lr7ACr4JybNrW2u"
    "xrooFL+fDof7u/ccyBDohYh0XN4fbpwn4tcXpzEZvrJq4xNGfFZkUiJiybcSgVUhW0gtLedzi9litpArpsJID16/f66R"
    "b1ab2U7VeJMMkQEtXpgxLdNaMd2adutcfqd0UBEAAAAAAAAAAAAAAP6jmPsTuRv1V9PR4G5D5eNa14nKzXYQ8cu6ytNa"
    "bqg8r+U3I37N6PND8tWQHAAAAPgNb89OS7/2v/jtzvynW4DIoPunPKatDbUeaq2DX+CqUU7qI0mqEyn3rGdKtOuEvKqe"
    "ZFemfy+8uy1Stu1S2a7Ig8vL9DmPrp8875iq0ZD9aK8Bxtexo+HNQF+KdL0BZ2v+tbpWz+xv7tnt+Pap2qrH9cyW3b3h"
    "OwqeBgAAAAAAf+0dDCN/CQ=="
)


def test_a_sas_data_set_is_read_in_pieces(read, monkeypatch):
    monkeypatch.setattr(limits, "BATCH_BYTES", 2 * 2 * 8)
    data, column = zlib.decompress(base64.b64decode(SAS7BDAT)), {"categories": ["male", "female"]}
    matrix = read(data, ["kg", "sex"], column={"sex": column}, missing="mean")
    assert_array_equal(matrix, [[70.5, 0], [np.nan, 1], [0, 0]])


def test_statas_dates_are_dates_however_they_are_shown(read, tmp_path):
    frame = pl.DataFrame({"a": [3654.0], "b": [3654.5 * 86_400_000]})  # since 1960
    shown = {"a": "%tdnn/dd/CCYY", "b": "%tcDD/NN/CCYY_HH:MM"}
    pyreadstat.write_dta(frame, path := tmp_path / "t.dta", variable_format=shown)
    assert read(path, column={name: {"kind": "date"} for name in "ab"}).tolist() == [[1, 1.5]]


def test_a_transport_file_must_be_whole_and_hold_one_table(read, tmp_path):
    frame = pl.DataFrame({"a": np.arange(30.0), "b": np.ones(30)})
    pyreadstat.write_xport(frame, tmp_path / "t.xpt", file_format_version=5)
    data = (tmp_path / "t.xpt").read_bytes()
    assert "cut short" in read.error(data[:-100])
    assert "several SAS data sets" in read.error(data + data[240:])


@pytest.mark.parametrize("log", ["_delta_log/0.json", ".hoodie/0", "metadata/v1.metadata.json"])
def test_the_pieces_of_a_table_with_versions_are_not_read_as_files(read, tmp_path, log):
    for name in (log, "data/old.parquet"):
        (tmp_path / name).parent.mkdir()
        pl.DataFrame({"a": [1], "b": [2]}).write_parquet(tmp_path / name)
    assert "deleted or replaced" in read.error(tmp_path / "data")


def test_a_linked_folder_is_named_as_unread(read, tmp_path):
    read.write("a,b\n1,2\n")
    (tmp_path / "last-year").symlink_to(tmp_path)
    assert len(read(tmp_path)) == 1
    assert '"last-year" went unread' in read.report.routine[0]


def test_only_the_latest_version_of_a_delta_table_counts(read, tmp_path):
    for value in (1, 2):
        pl.DataFrame({"a": [value], "b": [0]}).write_delta(tmp_path / "t", mode="overwrite")
    assert read(tmp_path / "t").tolist() == read(tmp_path).tolist() == [[2, 0]]


def test_a_folders_name_gives_its_rows_a_column(read, tmp_path):
    for folder in ("b=7/c=a%20b", "b=__HIVE_DEFAULT_PARTITION__/c=d"):
        (tmp_path / "x=1" / folder).mkdir(parents=True)
        read.write("a\n1\n2\n", f"x=1/{folder}/part.csv")
    column = {"c": {"categories": ["d", "a b"]}}
    matrix = read(tmp_path / "x=1", "cba", column=column, missing="mean")
    assert_array_equal(matrix, [[1, 7, 1], [1, 7, 2], [0, np.nan, 1], [0, np.nan, 2]])
    assert 'no column "x"' in read.error(tmp_path / "x=1", "x")


def test_parquets_times_are_read_whatever_their_range_or_zone(read, tmp_path):
    far = pa.array([dt.datetime(9999, 12, 31)], pa.timestamp("us"))
    pq.write_table(
        pa.table({"a": far}),
        tmp_path / "1",
        use_deprecated_int96_timestamps=True,
        store_schema=False,
    )
    zoned = pa.array([86_400], pa.timestamp("s", "+05:30"))
    pq.write_table(pa.table({"a": zoned, "b": [dt.timedelta(hours=36)]}), tmp_path / "2")
    dates = {"a": {"kind": "date"}}
    assert read(tmp_path / "1", "a", column=dates).tolist() == [[2_932_896]]
    assert read(tmp_path / "2", column=dates).tolist() == [[1, 1.5]]


def test_a_format_that_is_not_read_is_named(read):
    assert "RDS" in read.error(read.write(b"\xfd7zXZ\0\0", "t.rds"))
    assert "web page" in read.error(read.write('<table border="1">\n<tr><td>1</td></tr>', "t.xls"))
