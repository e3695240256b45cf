import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from fedvol_client.reading import ReadOptions, complete_terms

HEART = "age,sex,cp,trestbps,chol,fbs,restecg,thalach,exang,oldpeak,slope,ca,thal,num"
HOSPITALS = {"cleveland": 303, "hungarian": 294, "switzerland": 123, "va": 200}


def test_the_hospitals_read_with_one_set_of_terms(read, data):
    terms = {"names": HEART.split(","), "column": {"chol": {"missing_values": [0]}}}
    for name, rows in HOSPITALS.items():
        path = data / "heart_disease" / f"processed.{name}.data"
        plain = np.genfromtxt(path, delimiter=",")[:, [0, 3, 4]]
        plain[plain[:, 2] == 0, 2] = np.nan
        assert_array_equal(read(path, ["age", "trestbps", "chol"], missing="mean", **terms), plain)
        assert read.report.rows_read == rows
    error = read.error(path, terms["names"][:13], **terms)
    assert "199 of its 200 rows" in error and '"ca" in 198' in error


def test_the_nine_car_makers_share_one_encoding(read, data):
    column = {
        "tax": {"aliases": ["tax(£)"]},
        "fuelType": {"categories": ["Petrol", "Diesel", "Hybrid"], "other": "Other"},
        "transmission": {"categories": ["Manual", "Automatic", "Semi-Auto", "Other"]},
    }
    files = sorted((data / "uk_used_cars").glob("*.csv"))
    cars = pd.concat(pd.read_csv(path).rename(columns={"tax(£)": "tax"}) for path in files)
    matrix = read(data / "uk_used_cars", list(column), column=column)
    assert len(files) == 9
    assert_array_equal(matrix[:, 0], cars.tax)
    assert_array_equal(matrix[:, 3], cars.fuelType.isin(["Electric", "Other"]))
    assert_array_equal(matrix[:, 5], cars.transmission == "Semi-Auto")


@pytest.mark.parametrize(
    ("name", "separator", "width"),
    [
        ("wine_quality/winequality-red.csv", ";", 12),
        ("king_county/kc_house_data.csv", ",", 18),
        ("california_housing/housing.csv", ",", 9),
        ("paper_features/CaliH-NN_features.csv", ",", 10),
        ("paper_features/face_age-labels.csv", ",", 1),
    ],
)
def test_a_public_table_reads_unedited(read, data, name, separator, width):
    settings, _ = complete_terms({"a": [data / name]}, {}, ReadOptions())
    plain = pd.read_csv(data / name, sep=separator)
    assert len(settings["columns"]) == width
    assert_array_equal(read(data / name, **settings), plain[settings["columns"]].dropna())


def test_tripadvisor_gives_its_matrix_and_on_request_its_ratings(read, data):
    path = data / "tripadvisor" / "extracted_features.npz"
    settings, _ = complete_terms({"a": [path]}, {}, ReadOptions())
    with np.load(path) as archive:
        assert_array_equal(read(path, **settings).astype(np.float32), archive["X"])
        rated = read(path, **settings, target="y", utility="prediction")
        assert_array_equal(rated[:, 8:], archive["y"])
