"""A table or a query of SQLite, DuckDB or a database server: read-only, and in pieces."""

import glob
import os
import re
import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from fedvol_client.reading.matching import name_key
from fedvol_client.reading.options import ReadOptions
from fedvol_client.reading.raw import Chunk, RawTable, needs_extra, series_of
from fedvol_core.errors import FedvolError, InputError, listed, printable, quoted
from fedvol_io.files import read_small

PASSWORD_VARIABLE = "FEDVOL_DB_PASSWORD"

_URL = re.compile(r"[a-z][a-z0-9_]+(?:\+[a-z0-9_]+)?://", re.IGNORECASE)
# Before the host, or as a parameter. An ODBC string inside a parameter has its = escaped.
_PASSWORD = re.compile(r"://?[^/:]*:(?![0-9]+/[^@?]*\?).*@|(?:password|passwd|pwd)(?:=|%3d)", re.I)
# How SQLite and DuckDB rename the second of two columns with one name in a subquery.
_RENUMBERED = re.compile(r".+[:_][0-9]+")
# A server's defaults may round floats, or write times in a way that the driver cannot read.
_POSTGRESQL_SETTINGS = ("DateStyle = ISO", "extra_float_digits = 3")
# DuckDB widens its float32, which must be read as its text would be.
_SINGLES: dict[str, pl.DataType] = {"FLOAT": pl.Float32(), "FLOAT[]": pl.List(pl.Float32)}
# Drivers fail on infinite and far dates, or make them 9999-12-31, and each has its own length of
# a year. So the database converts them. The types are DuckDB's names and PostgreSQL's numbers.
_MOMENTS = re.compile("DATE|TIMESTAMP[A-Z_ ]*|1082|1114|1184")
_INTERVALS = re.compile("INTERVAL|1186")
_CHUNK_VALUES = 1 << 20  # they arrive as Python objects


@dataclass(frozen=True)
class _Database:
    """What differs between databases."""

    form: str  # "a SQLite database"
    # The cursor of a statement, with `description` and `fetchmany` as Python's DB-API has them.
    run: Callable[[str], AbstractContextManager[Any]]
    tables: Callable[[], dict[str, Sequence[str]]]  # the parts of each one's full name
    quote: Callable[[str], str] = lambda name: '"' + name.replace('"', '""') + '"'


def is_url(source: object) -> bool:
    """Whether a source is a database's URL, and not a path."""
    return isinstance(source, str) and _URL.match(source) is not None


def refuse_password(url: str) -> None:
    """A password in a URL would reach the shell's history, messages and the list of processes."""
    if _PASSWORD.search(url):
        raise InputError(
            "The database's URL holds a password. Take it out, and put it in the environment "
            f"variable {PASSWORD_VARIABLE} or in a file named by --password-file."
        )


def database_format(start: bytes) -> str | None:
    """Which database keeps files that start so, if any."""
    if start.startswith(b"SQLite format 3\0"):
        return "sqlite"
    return "duckdb" if start[8:12] == b"DUCK" and start[15:20] == bytes(5) else None


def open_database_file(path: Path, label: str, kind: str, options: ReadOptions) -> RawTable:
    """`kind` is from `database_format`."""
    return _open((_sqlite if kind == "sqlite" else _duckdb)(path, label), label, options)


def open_server(url: str, options: ReadOptions) -> RawTable:
    """A database that SQLAlchemy knows by this URL."""
    refuse_password(url)
    return _open(_server(url, printable(url), options), printable(url), options)


def _open(database: _Database, label: str, options: ReadOptions) -> RawTable:
    if options.query is None:
        name, parts = _table_name(database, label, options.table)
        origin, what = ".".join(map(database.quote, parts)), f"the table {quoted(name)}"
    else:
        # As a subquery it can only select. The line break ends any comment.
        origin, what = f"({options.query.strip().rstrip(';')}\n) source", "a query"
    with database.run(f"SELECT * FROM {origin} WHERE 1 = 0") as cursor:
        names = shown = [str(column[0]) for column in cursor.description]
        selected = [_selected(database.quote(one[0]), str(one[1])) for one in cursor.description]
    if options.query is not None and any(map(_RENUMBERED.fullmatch, names)):
        # Under their own names, two columns of a join that are called alike are not confused.
        with database.run(options.query) as cursor:
            shown = [str(column[0]) for column in cursor.description]

    def chunks(positions: Sequence[int], rows: int) -> Iterator[Chunk]:
        chosen = ", ".join(selected[position] for position in positions)
        start, rows = 1, max(1, min(rows, _CHUNK_VALUES // len(positions)))
        with database.run(f"SELECT {chosen} FROM {origin}") as cursor:
            types = [_SINGLES.get(re.sub("[0-9]", "", str(one[1]))) for one in cursor.description]
            while batch := cursor.fetchmany(rows):
                columns = [
                    series_of(values) if dtype is None else pl.Series(values, dtype=dtype)
                    for values, dtype in zip(zip(*batch, strict=True), types, strict=True)
                ]
                yield Chunk(columns, range(start, start + len(batch)))
                start += len(batch)

    return RawTable(label, f"{what} of {database.form}", shown, chunks, obeys=("query",))


def _selected(column: str, type_name: str) -> str:
    if _INTERVALS.fullmatch(type_name):
        return f"CAST(extract(epoch FROM {column}) AS double precision) / 86400"
    return f"CAST({column} AS text)" if _MOMENTS.fullmatch(type_name) else column


def _table_name(database: _Database, label: str, choice: str | None) -> tuple[str, Sequence[str]]:
    """The table's name as users write it, and the parts of its full name."""
    parts = database.tables()
    tables = sorted(parts)
    if choice is None:
        if len(tables) == 1:
            return parts.popitem()
        held = f"the tables {listed(tables, 20)}" if tables else "no table in sight"
        raise InputError(f"{label} has {held}. Choose with --table NAME or --query SQL.")
    alike = [choice] if choice in parts else [t for t in tables if name_key(t) == name_key(choice)]
    if len(alike) == 1:
        return alike[0], parts[alike[0]]
    if "." in choice:  # in another schema
        return choice, choice.split(".")
    raise InputError(
        f"{label} has no table {quoted(choice)}. It has {listed(tables, 20) or 'none'}."
    )


def _failure(label: str, cause: object) -> InputError:
    said = printable(" ".join(str(cause).split())[:300])
    return InputError(f"{label} cannot be read ({said}). Check it, and --table or --query.")


def _names(
    run: Callable[[str], AbstractContextManager[Any]], query: str
) -> dict[str, Sequence[str]]:
    with run(query) as cursor:
        return {name: parts for name, *parts in cursor.fetchall()}


def _sqlite(path: Path, label: str) -> _Database:
    @contextmanager
    def run(statement: str) -> Iterator[Any]:
        try:
            with closing(sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", uri=True)) as link:
                link.text_factory = lambda data: data.decode(errors="replace")
                yield link.execute(statement)
        except sqlite3.Error as error:
            raise _failure(label, error) from error

    tables = (
        "SELECT name, name FROM sqlite_master "
        "WHERE type IN ('table', 'view') AND name NOT GLOB 'sqlite_*'"
    )
    return _Database("a SQLite database", run, lambda: _names(run, tables))


def open_with_duckdb(path: Path, label: str) -> RawTable:
    """A Parquet file with a type that Polars cannot read."""
    database = _duckdb(path, label, "a Parquet file with a type such as VARIANT", ":memory:")
    pattern = glob.escape(str(path.absolute())).replace("'", "''")
    query = f"SELECT * FROM read_parquet('{pattern}', hive_partitioning = false)"
    table = _open(database, label, ReadOptions(query=query))
    return RawTable(label, "Parquet", table.names, table.chunks)


def _duckdb(path: Path, label: str, form: str = "a DuckDB database", store: str = "") -> _Database:
    try:
        import duckdb
    except ImportError as error:
        raise needs_extra(label, form, "databases") from error

    @contextmanager
    def run(statement: str) -> Iterator[Any]:
        try:
            # With no temporary folder, a large query leaves no rows on disk.
            with duckdb.connect(
                store or path.absolute(), not store, {"temp_directory": ""}
            ) as link:
                if not store:  # or a view could read other files, or fetch an extension
                    link.execute("SET enable_external_access = false")
                yield link.execute(statement)
        except duckdb.Error as error:
            raise _failure(label, error) from error

    # A schema may be called as the file is, so a table's full name has both.
    tables = (
        "SELECT concat_ws('.', nullif(table_schema, 'main'), table_name), "
        "table_catalog, table_schema, table_name FROM information_schema.tables"
    )
    return _Database(form, run, lambda: _names(run, tables))


def _server(url: str, label: str, options: ReadOptions) -> _Database:
    try:
        import sqlalchemy
    except ImportError as error:
        raise needs_extra(label, "a database's URL", "databases") from error
    password = _password(options)
    try:
        address = sqlalchemy.make_url(re.sub("^postgres:", "postgresql:", url))
        if address.get_backend_name() in ("sqlite", "duckdb"):
            raise InputError(f"{label} is a file. Give its path, without the URL's start.")
        if address.get_driver_name() == "psycopg":  # or a SQL_ASCII database gives bytes
            address = address.set(query={"client_encoding": "utf8", **address.query})
        engine = sqlalchemy.create_engine(
            address.set(password=password), poolclass=sqlalchemy.NullPool
        )
    except InputError:
        raise
    except ImportError as error:
        raise InputError(f"{label} needs the driver {quoted(error.name)}. Install it.") from None
    except (sqlalchemy.exc.ArgumentError, ValueError):
        raise InputError(
            f"{label} is not the URL of a database that fedvol knows. Write it like "
            "postgresql://user@host/database, or download the file and give its path."
        ) from None

    @contextmanager
    def connected() -> Iterator[Any]:
        """A connection whose transaction is never committed."""
        try:
            link = engine.connect()
        except sqlalchemy.exc.DBAPIError as error:
            raise FedvolError(
                f"Cannot connect to {label} ({_without(password, error.orig)}). Check the URL, and "
                f"the password in {PASSWORD_VARIABLE} or --password-file."
            ) from None
        try:
            with link:
                if engine.name in ("postgresql", "mysql", "mariadb", "oracle"):
                    link.exec_driver_sql("SET TRANSACTION READ ONLY")
                for setting in _POSTGRESQL_SETTINGS if engine.name == "postgresql" else ():
                    link.exec_driver_sql(f"SET LOCAL {setting}")
                yield link
        except sqlalchemy.exc.DBAPIError as error:
            raise _failure(label, _without(password, error.orig)) from None

    @contextmanager
    def run(statement: str) -> Iterator[Any]:
        with connected() as link:
            streaming = link.execution_options(stream_results=True, no_parameters=True)
            with streaming.exec_driver_sql(statement) as result:
                own = result.cursor.description if engine.name == "postgresql" else None
                described = own or [(name, None) for name in result.keys()]  # noqa: SIM118
                yield _Cursor(described, result.fetchmany)

    def tables() -> dict[str, Sequence[str]]:
        with connected() as link:
            inspector = sqlalchemy.inspect(link)
            names = [*inspector.get_table_names(), *inspector.get_view_names()]
            if engine.name == "postgresql":
                names += inspector.get_materialized_view_names()
                names += inspector.get_foreign_table_names()
            return {name: [name] for name in names}

    def quote(name: str) -> str:
        if engine.name == "oracle":  # whose names SQLAlchemy gives in lower case
            name = engine.dialect.denormalize_name(name)
        # SQLAlchemy doubles each % for a statement with parameters, and these have none.
        marked: str = engine.dialect.identifier_preparer.quote_identifier(name)
        return marked.replace("%%", "%") if marked.count("%") > name.count("%") else marked

    return _Database("a database server", run, tables, quote)


@dataclass(frozen=True)
class _Cursor:
    description: Sequence[Any]
    fetchmany: Callable[[int], Sequence[Any]]


def _password(options: ReadOptions) -> str | None:
    if options.password_file is None:
        return os.environ.get(PASSWORD_VARIABLE) or None
    data = read_small(Path(options.password_file), "a file with a database's password", 1 << 12)
    return data.decode("utf-8-sig", "replace").rstrip("\r\n")


def _without(password: str | None, cause: object) -> str:
    said = " ".join(str(cause).split())
    return printable((said.replace(password, "***") if password else said)[:300])
