"""A private study, as its users meet it."""

import tomllib
from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest

import fedvol
from fedvol.analysis.private_replay import replayed
from fedvol.api.joining import saved_result
from fedvol.render.report import render
from fedvol_client.loaded import load
from fedvol_client.private.sums import TableSums
from fedvol_client.reading import ReadOptions
from fedvol_client.row_counts import RowCounts
from fedvol_core import games
from fedvol_core.errors import InputError
from fedvol_core.modes import mode_of
from fedvol_core.terms import parse_terms
from tests import support
from tests.privacy.parts import bounded, fixed_noise, prepared, private_mode, seeded_noise
from tests.privacy.test_sensitivity import MIXED
from tests.support import gaussian_tables, write_csv

PRIVATE = {"epsilon": 3, "utility": "per-dimension"} | bounded(3, -5, 5)


def shares_of(mode, tables, add_noise=None):
    """The shares and, if there is noise, their errors."""
    pool = replayed(mode, tables, add_noise)
    shares = games.shares_of(pool)[0]
    return (shares, pool.noise_errors()) if add_noise else shares


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """The result of a study of three files, its receipt, and the files."""
    folder = tmp_path_factory.mktemp("private")
    tables = gaussian_tables(3_000, 2_000, 1_000)
    files = {name: write_csv(folder / f"{name}.csv", rows) for name, rows in tables.items()}
    with fixed_noise():
        result = fedvol.simulate(files, check=True, budget="100.00", **PRIVATE)
    result.write_receipt(folder / "receipt.json")
    return result, folder / "receipt.json", files


def test_a_result_states_its_privacy_and_errors_and_is_close_to_the_one_without_noise(study):
    result = study[0]
    assert result.privacy == {"epsilon": 3, "delta": 1e-6, "unit": "row"}
    for entry, rows in zip(result.providers, (3_000, 2_000, 1_000), strict=True):
        assert abs(entry.share - result.pooled_shares[entry.name]) <= entry.noise_error < 0.02
        assert not entry.flags
        assert entry.rows == pytest.approx(rows, abs=100)
    assert [note.code for note in result.notes] == ["noisy-result"]
    assert fedvol.Result.from_json(result.to_json()).to_json() == result.to_json()


def test_a_statement_says_that_its_exact_counts_are_outside_the_guarantee(world):
    study = world.study(epsilon=3, **bounded(5))
    study.finish()
    result = saved_result(study.state("a"))
    counts = RowCounts.of(load([study.tables["a"]], study.terms, ReadOptions(), "a"))
    assert "keep this page at your site" in render(result, {"a": counts})
    assert "keep this page at your site" not in render(result)


def test_a_result_warns_when_it_is_too_noisy_to_pay_by():
    result = fedvol.simulate(gaussian_tables(40, 30, 20), **PRIVATE | {"epsilon": 0.1})
    assert "too-noisy-to-pay" in [note.code for note in result.notes]


def test_verify_allows_for_the_noise_but_not_for_other_rows(study, tmp_path):
    _, receipt, files = study
    honest = fedvol.verify(receipt, files)
    assert honest.verified and not honest.conclusive and not honest.findings.suspicions
    assert sum("to within the noise" in line for line in honest.findings.inconclusive) == 3
    rows = np.loadtxt(files["a"], delimiter=",", skiprows=1)
    for other in (rows[:2_800], rows * 0.9, rows[:1]):
        found = fedvol.verify(receipt, {"a": write_csv(tmp_path / "other.csv", other)})
        assert "its rows and the noise do not explain" in found.findings.mismatches[0]


def test_verify_catches_a_provider_that_inflates_its_matrix(tmp_path, monkeypatch):
    tables, honest = gaussian_tables(2_000, 2_000), TableSums.exact

    def inflated(table, sums):
        is_last = sums.grid and not sums.layout.is_shape
        return honest(table, sums) * (11 if is_last else 10) // 10

    monkeypatch.setattr(TableSums, "exact", inflated)
    fedvol.simulate(tables, **PRIVATE).write_receipt(tmp_path / "receipt.json")
    monkeypatch.undo()
    (fault,) = fedvol.verify(tmp_path / "receipt.json", {"a": tables["a"]}).findings.mismatches
    assert fault.startswith('"a" signed sums (gram)')


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("missing", ["drop", "mean"])
def test_every_kind_of_column_that_has_bounds_is_valued(missing):
    def frame(rows, seed):
        random = np.random.default_rng(seed)
        return pl.DataFrame(
            {
                "n": np.where(random.random(rows) < 0.1, np.nan, random.normal(size=rows)),
                "log": np.exp(random.uniform(0, 6, rows)),
                "flag": random.random(rows) < 0.3,
                "level": random.choice(["a", "b", "c"], rows),
                "day": [
                    date(2020, 1, 1) + timedelta(int(n)) for n in random.integers(0, 366, rows)
                ],
                "list": random.uniform(-1, 1, (rows, 2)).tolist(),
            }
        )

    tables = {"a": frame(6_000, 0), "b": frame(3_000, 1)}
    settings = MIXED | {"missing": missing, "epsilon": 8, "utility": "per-dimension"}
    with fixed_noise():
        result = fedvol.simulate(tables, **settings)
    assert result.dimension == 8 and result.shares["a"] == pytest.approx(2 / 3, abs=0.015)

    terms = result._terms
    table = load([tables["a"]], terms, ReadOptions(), "a").table
    scale, exact = replayed(mode_of(terms), {"a": table}).scale, table.moments
    deviation = np.sqrt(exact.squares / exact.count)
    assert scale.deviation == pytest.approx(deviation, rel=1e-3)
    assert (np.abs(scale.mean - exact.mean) < 1e-3 * deviation).all()


def test_copying_a_table_a_hundred_times_changes_no_sum_but_the_tally_of_copies():
    tables = gaussian_tables(500, 400)
    copied = tables | {"a": np.tile(tables["a"], (100, 1))}
    once, often = (replayed(*prepared(each, epsilon=1)) for each in (tables, copied))
    assert (often.profiles[0].rows, often.distinct_rows()[0]) == (50_000, 500)
    often.received.transcript[0].answers[:, 1] = 0
    for one, other in zip(once.received.transcript, often.received.transcript, strict=True):
        assert np.array_equal(one.answers, other.answers)


def test_large_providers_with_equal_traces_but_other_shapes_are_told_apart():
    tables = gaussian_tables(10_000, 10_000, 10_000, 10_000, columns=4)
    # Two lean opposite ways, so the pool stays round. Every row has one length, under the limit.
    tables["c"] *= [3, 3, 1, 1]
    tables["d"] *= [1, 1, 3, 3]
    tables = {name: 2 * t / np.linalg.norm(t, axis=1)[:, None] for name, t in tables.items()}
    mode, tables = prepared(tables, epsilon=1, max_influence=1.5, omega=0.01)
    traces = replayed(mode, tables).received.grams[:, -1]
    assert traces == pytest.approx(traces.mean(), rel=0.002)
    shares, errors = shares_of(mode, tables, seeded_noise(0))
    assert shares[:2].min() - shares[2:].max() > 3 * errors.max()
    assert shares == pytest.approx(shares_of(mode, tables), abs=2 * errors.max())


def test_all_of_each_persons_years_give_the_share_of_one_row_each(data):
    columns = ["logc", "disea", "linc", "lfam", "educdec", "xage"]
    sites = {
        path.stem: pl.read_csv(path, infer_schema_length=None).select("zper", *columns).drop_nulls()
        for path in sorted((data / "rand_hie").glob("*.csv"))
    }
    ends = [(0, 5), (0, 60), (0, 11), (0, 3), (0, 25), (0, 65)]
    column = {name: {"min": a, "max": b} for name, (a, b) in zip(columns, ends, strict=True)}
    settings = {"name": "rand", "providers": [*sites], "columns": columns, "column": column}
    settings |= {"epsilon": 1, "utility": "per-dimension"}

    def shares(frames, seed, **more):
        terms = parse_terms(settings | more)
        tables = {n: load([f], terms, ReadOptions(), n).table for n, f in frames.items()}
        return shares_of(mode_of(terms), tables, seeded_noise(seed))

    single = {
        name: f.unique("zper", keep="first", maintain_order=True) for name, f in sites.items()
    }
    first = next(iter(sites))
    one_each, errors = shares(single, 0, person="zper")
    for seed, frames in enumerate((sites, single | {first: sites[first]}), 1):
        every_year, more = shares(frames, seed, person="zper")
        assert (np.abs(every_year - one_each) <= np.hypot(errors, more)).all()
    by_row, _ = shares(single | {first: sites[first]}, 3)
    assert by_row[0] - one_each[0] > 3 * errors[0]


def test_the_noise_error_covers_most_errors():
    mode, tables = prepared(gaussian_tables(*[800] * 4, columns=4), epsilon=1)
    reference = shares_of(mode, tables)
    runs = [shares_of(mode, tables, seeded_noise(seed)) for seed in range(15)]
    assert np.mean([np.abs(shares - reference) <= errors for shares, errors in runs]) >= 0.85
    spread = 1.96 * np.sqrt(np.mean([(shares - reference) ** 2 for shares, _ in runs]))
    assert np.mean([errors for _, errors in runs]) == pytest.approx(spread, rel=0.5)


@pytest.mark.parametrize(
    ("settings", "fault"),
    [
        ({"utility": "regression", "target": "x3"}, 'use "prediction"'),
        (bounded(3, 0, 1e200), "too large or too close"),
        ({"epsilon": 0}, "epsilon must be a number from 0.01 to 100"),
        ({"delta": 0.5}, "delta must be a number"),
    ],
)
def test_terms_that_cannot_be_private_are_refused(settings, fault):
    with pytest.raises(InputError, match=fault):
        private_mode(3, **settings)


def test_a_draft_is_private_and_check_says_how_to_try_its_noise(study, tmp_path):
    terms, sample = tmp_path / "study.toml", study[2]["a"]
    support.fedvol("study", "init", sample, "--for-payment", "-o", terms)
    assert parse_terms(tomllib.loads(terms.read_text())).epsilon == 3
    assert "--sizes" in support.fedvol("check", sample, "--study", terms).stdout
