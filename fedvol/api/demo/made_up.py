"""Made-up stroke records of four clinics and a registry, for the demo and the tutorial."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from fedvol_core.errors import InputError
from fedvol_io.files import naming, write_file


@dataclass(frozen=True)
class Site:
    story: str
    patients: int
    mean_age: float
    wrong: float = 0.0  # the part of its outcomes that are recorded the wrong way round


SITES = {
    "city": Site("a general hospital", 12_000, 62),
    "coast": Site("older patients", 9_000, 76),
    "valley": Site("younger patients", 6_000, 55),
    "harbour": Site("30% of outcomes wrong", 16_000, 62, wrong=0.3),
    "registry": Site("a trusted sample", 8_000, 66),
}
JUDGE, TARGET, PERSON = "registry", "stroke", "patient_id"
BOUNDS = {"age": (18, 100), "pressure": (80, 220), "bmi": (14, 50), "glucose": (3, 15)}


def clinics() -> dict[str, pl.DataFrame]:
    """Every site's table. They are the same on every call."""
    return {name: patients(name, site, seed) for seed, (name, site) in enumerate(SITES.items())}


def write_clinics(folder: Path) -> list[Path]:
    """Save the tables as CSV files, with a sample of rows that no site holds."""
    sample = patients("sample", Site("for drafting terms", 1_000, 66), seed=len(SITES))
    tables = {
        folder / f"{name}.csv": rows for name, rows in (clinics() | {"sample": sample}).items()
    }
    for path in filter(Path.exists, tables):
        raise InputError(f"{path} exists already. Name an empty folder.")
    with naming(folder):
        folder.mkdir(parents=True, exist_ok=True)
    for path, rows in tables.items():
        write_file(path, rows.write_csv().encode())
    return list(tables)


def patients(name: str, site: Site, seed: int) -> pl.DataFrame:
    random, count = np.random.default_rng(seed), site.patients
    age = random.normal(site.mean_age, 11, count)
    bmi = random.normal(27, 4, count)
    pressure = random.normal(110 + 0.4 * age, 16)
    glucose = random.normal(3 + 0.12 * bmi, 1)
    log_odds = (age - 74) / 10 + (pressure - 140) / 18 + (glucose - 6.2) / 2
    stroke = random.logistic(size=count) < log_odds
    stroke ^= random.random(count) < site.wrong
    measured = {"age": age, "pressure": pressure, "bmi": bmi, "glucose": glucose}
    return pl.DataFrame(
        {PERSON: [f"{name}-{number + 1}" for number in range(count)]}
        | {column: values.clip(*BOUNDS[column]).round(1) for column, values in measured.items()}
        | {TARGET: np.where(stroke, "yes", "no")}
    )
