"""Small versions of the paper's experiments."""

import runpy
from pathlib import Path

import numpy as np
import pytest

from benchmarks.paper import agreement, copying, page, performance, theory
from benchmarks.paper import data as sets
from benchmarks.paper.methods import compared, shares_of
from fedvol.research import METHODS
from fedvol.research.baselines import paper_scale

ROOT = Path(__file__).resolve().parents[2]
RVSV, VSV, IGSV = map(METHODS.index, ("RVSV", "VSV", "IGSV"))


def check_report(experiment, results, folder):
    """Its tables have a place on the page, and its figures are shown there and small."""
    text = (ROOT / "docs" / "evaluation" / "paper.md").read_text("utf-8")
    tables = experiment.report(results, folder)
    filled = page.fill(text, tables)
    assert tables
    assert all(table in filled for table in tables.values())
    for figure in folder.glob("*.png"):
        assert f"figures/{figure.name}" in text
        assert figure.stat().st_size < 100_000


def test_the_hartmann_function_has_its_known_peak():
    peak = np.array([[0.20169, 0.150011, 0.476874, 0.275332, 0.311652, 0.6573]])
    assert sets.hartmann(peak) == pytest.approx([3.32237], abs=1e-5)


def test_providers_of_high_robust_volume_give_a_lower_train_error(data, tmp_path):
    results = performance.measure(data, draws=12)
    assert len(results) == 4
    for errors in results.values():
        highest, lowest, _ = errors[:, :, 0].mean(axis=(0, 2))
        assert highest < lowest
        assert np.ptp(errors[..., -1], axis=1).max() < 1e-9
    check_report(performance, results, tmp_path)


@pytest.mark.parametrize("setting", agreement.SETTINGS)
def test_vsv_and_rvsv_match_the_published_hartmann_shares(data, expected, setting):
    tables = agreement.labelled(setting, sets.hartmann_points(data, setting))
    comparison = compared(*tables, methods=["RVSV", "VSV"])
    for method in ("RVSV", "VSV"):
        published = expected["published"]["hartmann"][setting][method]
        assert shares_of(comparison, method) == pytest.approx(published, abs=1e-5)


def test_the_other_baselines_follow_the_published_pattern_on_ascending_sizes(data, tmp_path):
    results = agreement.measure(data, ["ascending"])
    found = results["ascending"]
    assert shares_of(found.comparison, "IGSV") == pytest.approx(found.published["IGSV"], abs=0.01)
    assert found.random_start == pytest.approx(found.published["VLSV"], abs=0.01)
    assert shares_of(found.comparison, "LOO").argsort().tolist() == [0, 1, 2]
    check_report(agreement, results, tmp_path)


def test_copying_raises_vsv_and_igsv_but_not_rvsv(data, tmp_path):
    found = copying.measure(data, ["TripAdvisor"], rows=40, copies=(1, 100))
    before, after = found.before["TripAdvisor"], found.after["TripAdvisor"]
    assert after[VSV] == pytest.approx(found.published["VSV"]["after"], abs=1e-3)
    assert after[RVSV] == pytest.approx(found.published["RVSV"]["after"], abs=0.01)
    for gain in ((after - before)[:, 2], np.diff(found.sweep["TripAdvisor"], axis=0)[0]):
        assert gain[VSV] > 0.1
        assert gain[IGSV] > 0.1
        assert abs(gain[RVSV]) < 0.01
    check_report(copying, found, tmp_path)


def test_a_scale_that_counts_copies_gives_the_published_rvsv_after_copying(data):
    tables, _ = copying.authors_draw(sets.tripadvisor(data))
    copied = [np.tile(t[:, :-1], (c, 1)) for t, c in zip(tables, copying.FACTORS, strict=True)]
    shares = theory.pooled_shares(list(map(paper_scale(copied).standardise, copied)), 0.1, None)
    assert shares == pytest.approx(sets.published_copying(data)["RVSV"]["after"], abs=5e-4)


@pytest.mark.parametrize(
    ("name", "features"), [("CaliH", 9), ("KingH", 10), ("USCensus", 16), ("FaceA", 9)]
)
def test_the_network_features_lose_only_their_dead_columns(data, name, features):
    assert sets.network_features(data, name).shape[1] == features + 1


def test_the_propositions_hold_on_random_tables(data, tmp_path):
    found = theory.measure(data, trials=20)
    for kind in ("normal", "uniform"):
        assert (found.agreement[kind, 1] == 1).all()
        assert found.agreement[kind, 5][:, 0].mean() > 0.7
    assert found.smallest_growth >= 1
    assert found.smallest_margin >= 1
    assert found.tracking[5][theory.OMEGAS.index(0.1)] < 1e-3
    by_means, by_centres = found.dishonest["outermost", 2, 1.0]
    assert by_means > 1.02 > by_centres
    check_report(theory, found, tmp_path)


def test_filling_the_page_replaces_only_the_named_table():
    text = "before\n<!-- a -->\nold\n<!-- /a -->\n<!-- b -->\nkept\n<!-- /b -->\n"
    assert page.fill(text, {"a": "new"}) == text.replace("old", "new")
    with pytest.raises(ValueError, match="no <!-- c -->"):
        page.fill(text, {"c": "new"})


def test_shapiq_finds_fedvols_shares_in_its_game(capsys):
    runpy.run_path(str(ROOT / "examples" / "shapiq_game.py"), run_name="__main__")
    printed = dict(line.split(": ") for line in capsys.readouterr().out.splitlines())
    for name in ("wide", "also wide", "tall"):
        _, theirs, _, ours = printed[name].replace(",", "").split()
        assert float(theirs) == pytest.approx(float(ours), abs=2e-6)
    assert float(printed["wide with also wide"]) < 0 < float(printed["wide with tall"])
