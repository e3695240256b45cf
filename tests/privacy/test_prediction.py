"""A private study of prediction. Tests of accuracy use seeded noise."""

import numpy as np
import pytest

import fedvol
from benchmarks.prediction import private
from benchmarks.prediction.data import split
from benchmarks.prediction.private import pool_of
from benchmarks.prediction.studies import judged
from fedvol_core.games import shares_of, value
from fedvol_core.utilities.projection import projected
from tests import support
from tests.core.prediction.tasks import tables_of
from tests.core.prediction.test_embeddings import CLASSES, clients


def with_judge(tables):
    """The last table becomes the named judge."""
    *paid, sample = tables.items()
    return dict(paid) | {"judge": sample[1]}


def flags(sites=4, rows=1_200, rate=-3.0, seed=0):
    """Tables of four yes/no columns and an outcome, which is rare at the default `rate`."""
    random, tables = np.random.default_rng(seed), {}
    for site in range(sites):
        x = random.random((rows, 4)) < random.uniform(0.2, 0.5, 4)
        y = random.logistic(rate + x @ [1.5, 1, -1, 0]) > 0
        tables[f"p{site}"] = np.c_[x, y].astype(float)
    return tables


def test_without_noise_the_sums_give_the_shares_of_a_fit_to_the_rows():
    tables = flags(rate=-1)
    assert shares_of(pool_of(tables, None, model="linear"))[0] == pytest.approx(
        shares_of(judged(tables, model="linear"))[0], abs=0.002
    )


def test_at_the_default_epsilon_the_shares_stay_near_a_trusted_studys(data):
    one = split("stroke", seed=0)
    trusted = shares_of(judged(one.tables, one.held_out))[0][:8]
    noisy = shares_of(pool_of(one.tables | {"judge": one.held_out}, 0))[0][:8]
    rows = np.array([len(table) for table in one.tables.values()])
    assert abs(noisy - trusted).sum() / 2 < 0.12 < abs(rows / rows.sum() - trusted).sum() / 2


@pytest.mark.parametrize("constant", [1, 10, -30])
def test_a_constant_added_to_one_peers_target_moves_no_share(constant):
    tables = tables_of(2_000, 2_000, 1_000, 1_000, 1_500)
    shifted = tables | {"p0": tables["p0"] + [0, 0, 0, constant]}
    before, after = (
        np.mean([shares_of(pool_of(each, seed))[0] for seed in range(3)], axis=0)
        for each in (tables, shifted)
    )
    assert after == pytest.approx(before, abs=0.005)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_peers_that_centre_their_targets_are_scored_and_verified_as_they_sent(tmp_path):
    tables = tables_of(1_500, 1_500, 1_500)
    unshifted = pool_of(tables, None).game().score
    tables["p0"][:, -1] += 20
    files = {name: support.write_csv(tmp_path / f"{name}.csv", t) for name, t in tables.items()}
    result = fedvol.simulate(files, target="x4", epsilon=8)
    assert result.score == pytest.approx(unshifted, abs=0.15)
    result.write_receipt(receipt := tmp_path / "receipt.json")
    assert fedvol.verify(receipt, files).verified


def test_the_errors_cover_the_figures_without_noise_and_are_not_much_wider():
    tables = with_judge(tables_of(1_500, 1_000, 500, 1_500))
    exact, runs = value(pool_of(tables, None)), [value(pool_of(tables, s)) for s in range(8)]
    of_shares = np.array([abs(r.shares - exact.shares)[:3] / r.noise_error[:3] for r in runs])
    of_score = np.array([abs(r.scoring.score - exact.scoring.score) for r in runs])
    of_score /= [r.scoring.score_error for r in runs]
    for distances in (of_shares, of_score):
        assert (distances <= 1).mean() >= 0.85
        assert distances.mean() > 0.15


@pytest.mark.parametrize("named", [True, False])
def test_flipping_a_rare_outcome_loses_a_third_and_is_flagged(data, named):
    gain, flagged, false_alarms = private.flipping("heart attack", named, range(1))
    assert gain <= -1 / 3
    assert (flagged, false_alarms) == (1, 0)


def test_no_row_of_a_rare_outcome_is_cut_so_each_tables_rate_is_kept():
    tables = flags(rows=1_500)
    tables["p0"][::5, -1] = 1
    pool = pool_of(tables, 0, epsilon=1)
    means = pool.grams()[:, 0, -1] / pool.grams()[:, 0, 0]
    rates = pool.scale.mean[-1] + pool.scale.deviation[-1] * means
    assert rates == pytest.approx([rows[:, -1].mean() for rows in tables.values()], abs=0.04)


def test_of_sites_with_embeddings_one_with_random_labels_gets_little():
    tables = {
        name: np.c_[projected(x, 16), y[:, None] == CLASSES[1:]]
        for name, (x, y) in clients(5, rows=2_000).items()
    }
    column = {"e": {"dimensions": 16}, "y": {"categories": CLASSES.tolist()}}
    cheat, *honest = shares_of(pool_of(tables, 0, columns=["e"], target="y", column=column))[0]
    assert cheat < min(honest) / 4


def test_a_site_with_random_classes_gets_little_and_is_flagged():
    tables = tables_of(*[1_500] * 5, classes=4)
    tables["p0"][:, 3:] = np.random.default_rng(0).permutation(tables["p0"][:, 3:])
    classes = {"columns": ["x1", "x2", "x3"], "column": {"y": {"categories": [*"abcd"]}}}
    pool = pool_of(tables, 0, target="y", **classes)
    cheat, *honest = shares_of(pool)[0]
    assert cheat < min(honest) / 4
    assert 0 in dict(pool.outcome_flags())


@pytest.mark.parametrize("constant", [0, 37.5])
def test_a_column_with_one_value_moves_no_share_beyond_its_error(constant):
    tables = with_judge(tables_of(1_000, 1_000, 500, 1_000))
    found = value(pool_of({n: np.insert(t, 0, constant, axis=1) for n, t in tables.items()}, 0))
    assert (abs(found.shares - shares_of(pool_of(tables, None))[0]) <= found.noise_error).all()


@pytest.mark.parametrize("arrange", [with_judge, dict])
def test_sites_of_90_rows_are_valued_with_a_warning(arrange):
    found = value(pool := pool_of(arrange(tables_of(*[90] * 5)), 0))
    warnings, raised = pool.notes(found)
    assert found.shares.sum() == pytest.approx(1) and 0 <= found.scoring.score <= 1
    assert "too-noisy-to-pay" in [note.code for note in warnings] and not any(raised)


def test_a_target_with_one_value_is_met_before_anything_is_sent():
    tables = with_judge(tables_of(300, 300, 300))
    tables["judge"][:, -1] = 0.5
    with pytest.raises(fedvol.InputError, match=r'one value of "x4".*Nothing was sent'):
        fedvol.simulate(tables, target="x4", judge="judge", epsilon=3)
    checked = fedvol.check(tables["judge"], target="x4", epsilon=3)
    assert "the shares will be only noise" in str(checked)


def test_a_target_that_is_only_noise_scores_at_most_1():
    tables = with_judge(tables_of(1_000, 1_000, 500, 1_000))
    constant = {name: np.c_[rows[:, :3], np.zeros(len(rows))] for name, rows in tables.items()}
    for seed in range(3):
        assert 0 <= pool_of(constant, seed, column={}).game().score <= 1


def test_200_providers_are_valued_by_what_their_rows_are_worth():
    tables = with_judge(tables_of(*[300] * 200, 2_000))
    for name in [*tables][:20]:
        tables[name][:, -1] = 2 - tables[name][:, -1]
    pool = pool_of(tables, 0, model="linear", tolerance=0.002)
    shares = shares_of(pool)[0]
    assert shares[:20].max() < np.quantile(shares[20:200], 0.05)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_study_of_people_prints_its_scores_error_and_can_be_verified_and_chosen_from(tmp_path):
    files = []
    for name, rows in with_judge(tables_of(2_000, 1_500, 1_000, 1_500)).items():
        visits = np.tile(np.c_[rows, np.arange(len(rows))], (2, 1))
        files.append(support.write_csv(tmp_path / f"{name}.csv", visits))
    settings = {"columns": ["x1", "x2", "x3"], "target": "x4", "person": "x5", "judge": "judge"}
    result = fedvol.simulate({file.stem: file for file in files}, epsilon=8, **settings)
    assert result.privacy["unit"] == "person"
    assert result.providers[0].rows == pytest.approx(2_000, abs=100)
    assert 0 < result.score_error < 0.3
    assert "for the noise" in str(result)
    assert len(result.choose(pick=1).sellers) == 3
    result.write_report(page := tmp_path / "report.html")
    assert "for the noise" in page.read_text()

    result.write_receipt(receipt := tmp_path / "receipt.json")
    assert fedvol.verify(receipt, {file.stem: file for file in files}).verified
