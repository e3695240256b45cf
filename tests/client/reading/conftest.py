import datetime as dt

import numpy as np
import polars as pl
import pytest

from fedvol_client.reading import ReadOptions, ReadReport, read_table
from fedvol_core.errors import InputError
from tests.support import trusted_terms


class Reader:
    """Reads a source, or the text or bytes of a file, and keeps the last report."""

    def __init__(self, folder):
        self.folder = folder
        self.report = ReadReport()

    def write(self, content, name="table.csv"):
        path = self.folder / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def __call__(self, source, columns=("a", "b"), options=None, **settings):
        if isinstance(source, str | bytes):
            source = self.write(source)
        terms = trusted_terms({"name": "test", "columns": list(columns), **settings})
        self.report = ReadReport()
        sources = source if isinstance(source, list) else [source]
        return read_table(sources, terms, ReadOptions(**options or {}), self.report, "site")

    def error(self, *args, **kwargs):
        with pytest.raises(InputError) as caught:
            self(*args, **kwargs)
        return str(caught.value)


@pytest.fixture
def read(tmp_path):
    return Reader(tmp_path)


@pytest.fixture
def cars():
    """A table with a column of most kinds, its terms, and the matrix that it must give."""
    random, rows = np.random.default_rng(0), 40
    day = random.integers(18_000, 19_000, rows)
    price, mpg = random.integers(500, 90_000, rows), random.normal(0, 1e-3, rows)
    fuel, used = random.integers(0, 3, rows), random.random(rows) < 0.5
    levels = ["Diesel", "Petrol", "Électrique"]
    frame = pl.DataFrame(
        {
            "note": [f'car {row}, "as new"' for row in range(rows)],
            "sold": [dt.date(1970, 1, 1) + dt.timedelta(int(each)) for each in day],
            "price": price,
            # A workbook holds 15 digits.
            "mpg": (mpg := np.array([float(f"{value:.14e}") for value in mpg])),
            "fuel": [levels[each] for each in fuel],
            "used": used,
        }
    )
    terms = {
        "columns": ["price", "mpg", "sold", "fuel", "used"],
        "column": {
            "sold": {"kind": "date"},
            "fuel": {"categories": levels},
            "used": {"kind": "boolean"},
        },
    }
    return frame, terms, np.column_stack([price, mpg, day, fuel == 1, fuel == 2, used])
