"""Public data sets, unedited, and one table in every format, all the way to shares."""

import gzip

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import fedvol


def assert_valued(result, providers, dimension):
    assert (len(result.providers), result.dimension) == (providers, dimension)
    assert sum(result.shares.values()) == pytest.approx(1)


def test_all_nine_makes_are_valued_with_categories(data):
    result = fedvol.simulate(
        {path.stem: path for path in sorted(data.glob("uk_used_cars/*.csv"))},
        columns=["year", "mileage", "tax", "mpg", "engineSize", "fuelType", "transmission"],
        column={
            "tax": {"aliases": ["tax(£)"]},
            "fuelType": {"categories": ["Diesel", "Petrol", "Hybrid"], "other": "Other"},
            "transmission": {"categories": ["Manual", "Automatic", "Semi-Auto"], "other": "Other"},
        },
        trust_coordinator=True,
    )
    # No make has over three "Other" transmissions, so all are withheld: one feature less.
    assert_valued(result, 9, 10)
    assert all(provider.share > 0.01 for provider in result.providers)


def test_king_county_loses_its_id_and_its_collinear_direction(data):
    file = data / "king_county/kc_house_data.csv"
    half = pl.read_csv(file, infer_schema_length=None).head(10_000)
    result = fedvol.simulate({"all": file, "half": half})
    assert "id" not in result.terms["columns"]
    assert_valued(result, 2, len(result.terms["columns"]) - 1)
    assert any("sqft_basement" in warning for warning in result.warnings)
    assert result.providers[1].shared_cells == result.providers[1].cells


def test_tripadvisor_is_valued_from_its_archive(data):
    file = data / "tripadvisor/extracted_features.npz"
    result = fedvol.simulate({"all": file, "part": np.load(file)["X"][:6000]})
    assert_valued(result, 2, 8)
    assert result.providers[0].rows == 18_345
    assert result.shares["all"] > 0.9


@pytest.mark.parametrize("name", ["CaliH-NN", "KingH-NN", "USCensus-2017-NN", "face_age-CNN"])
def test_the_papers_features_are_valued(data, name):
    file = data / f"paper_features/{name}_features.csv"
    frame = pl.read_csv(file, infer_schema_length=None)
    result = fedvol.simulate({"all": file, "copy": frame.reverse()})
    assert list(result.shares.values()) == pytest.approx([0.5, 0.5])
    assert 0.999 * len(frame) < result.providers[0].rows <= len(frame)


def test_one_table_in_every_format_gives_the_same_shares(tmp_path):
    random = np.random.default_rng(0)
    rows = (random.normal(size=(200, 3)) * [1, 50, 3000] + [0, 100, 9000]).round(2)
    other = np.vstack([rows[:50], rows[:100] * 0.9])
    frame = pl.DataFrame(rows, schema=["x1", "x2", "x3"])
    csv = frame.write_csv()
    lines = [" X3 ;x1;x2"] + [f"{c:,.2f};{a};{b}" for a, b, c in rows]
    european = "\r\n".join(lines).translate(str.maketrans(",.", ".,"))
    writers = {
        "a.csv": frame.write_csv,
        "a.tsv": lambda path: frame.write_csv(path, separator="\t"),
        "a.csv.gz": lambda path: path.write_bytes(gzip.compress(csv.encode())),
        "titled.csv": lambda path: path.write_text(f"Export of site A\n\n{csv}\n\n", "utf-8-sig"),
        "european.csv": lambda path: path.write_text(european, "utf-16", newline=""),
        "a.parquet": frame.write_parquet,
        "a.arrow": frame.write_ipc,
        "a.xlsx": frame.write_excel,
        "a.jsonl": frame.write_ndjson,
        "a.npy": lambda path: np.save(path, rows),
        "a.npz": lambda path: np.savez(path, rows),
    }
    for name, write in writers.items():
        write(tmp_path / name)
    (folder := tmp_path / "parts").mkdir()
    frame.head(120).write_parquet(folder / "1.parquet")
    frame.tail(80).write_csv(folder / "2.csv")
    in_memory = [frame, pd.DataFrame(rows, columns=frame.columns), pa.table(frame)]

    clean = fedvol.simulate({"a": rows, "b": other})
    for source in [*(tmp_path / name for name in writers), folder, *in_memory]:
        result = fedvol.simulate({"a": source, "b": other})
        assert result.shares == pytest.approx(clean.shares, abs=1e-9), source


def test_a_result_writes_its_report_from_python(tmp_path):
    random = np.random.default_rng(0)
    result = fedvol.simulate({name: random.normal(size=(60, 3)) for name in ("north", "south")})
    result.write_report(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert all(name in page and f"{share:.2%}" in page for name, share in result.shares.items())
