"""A judged study as its operator, its providers and its judge meet it."""

import json
import re
import tomllib

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner

import fedvol
from fedvol.cli import cli
from fedvol.render.explaining import reasons
from tests.commands.test_verify import receipt_of, verify
from tests.core.prediction.tasks import tables_of
from tests.support import write_csv

TASK = {"utility": "prediction", "target": "x4"}


def run(*arguments):
    done = CliRunner().invoke(cli, [*map(str, arguments)], catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return done


@pytest.fixture
def judged(make_study):
    tables = tables_of(300, 200, 75, 250)  # so that the model shrinks
    tables["p1"] = np.vstack([tables["p1"], tables["p1"][:30]])
    return make_study(tables, **TASK, judge="p1", budget="900.00")


def test_a_judge_is_not_paid_and_sees_no_share(judged, tmp_path):
    judged.finish()
    result = judged.federation.result(judged.name)
    assert [*result.shares] == [*result.game.providers] == ["p0", "p2", "p3"]
    assert sum(entry.payout for entry in result.providers) == 900
    assert len(result.to_dict()["coalition_values"]) == 8
    assert fedvol.Result.from_json(result.to_json()).providers == result.providers

    page, receipt = tmp_path / "judge.html", tmp_path / "judge.json"
    files = judged.invitations["p1"], judged.files["p1"], "--report", page, "--receipt", receipt
    shown = run("join", *files, "--yes", "--csv", tmp_path / "judge.csv").stdout
    for text in (shown, page.read_text()):
        assert "is the judge, so it has no share" in text
        assert f"{result.score:.1%} less squared error" in text
    assert verify(receipt, p1=judged.files["p1"])["mismatches"] == []


def test_a_statement_shows_the_share_with_its_error(judged, tmp_path):
    judged.finish()
    entry, page = judged.federation.result(judged.name).providers[0], tmp_path / "p0.html"
    run("join", judged.invitations["p0"], judged.files["p0"], "--yes", "--report", page)
    assert f"{entry.share:.2%} <small>± {entry.error:.2%}" in page.read_text()


def test_verify_holds_providers_and_the_judge_to_their_rows(judged, tmp_path):
    receipt = receipt_of(judged)
    assert verify(receipt, **judged.files)["mismatches"] == []
    for name in ("p0", "p1"):
        rows = judged.tables[name].copy()
        rows[:200, 3] = rows[199::-1, 3]  # other targets, with much the same moments
        forged = write_csv(tmp_path / "forged.csv", rows)
        assert any(
            "Gram matrices" in one for one in verify(receipt, **{name: forged})["mismatches"]
        )


def test_simulate_needs_only_a_target_even_if_it_is_a_word(tmp_path):
    for name, rows in tables_of(900, 600, 750, classes=3).items():
        classes = np.array(["low", "mid", "high"])[(rows[:, 3:] @ [1, 2]).astype(int)]
        frame = pl.DataFrame(rows[:, :3], ["a", "b", "c"]).with_columns(grade=classes)
        frame.write_csv(tmp_path / f"{name}.csv")
    files, page = sorted(tmp_path.glob("*.csv")), tmp_path / "report.html"
    done = run(
        "simulate", *files, "--target=grade", "--omega=0.001", "--check", "--json", "--report", page
    )
    result = json.loads(done.stdout)
    assert result["terms"]["column"]["grade"]["categories"] == ["high", "low", "mid"]
    assert result["check"]["largest_difference"] < 1e-9
    assert [*result["providers"][0]["helps"]] == ["p1", "p2"]
    assert "Who helps whom" in page.read_text()

    draft = tmp_path / "study.toml"
    run("study", "init", files[0], "--target=GRADE", "--trust-coordinator", "-o", draft)
    assert tomllib.loads(draft.read_text())["target"] == "grade"
    again = run("simulate", *files, "--study", draft, "--omega=0.001", "--json")
    assert json.loads(again.stdout)["score"] == pytest.approx(result["score"])


def test_each_provider_gets_its_own_explanation():
    tables = tables_of(300, 200, 250, 400)
    tables["p3"][:, 3] = tables["p3"][::-1, 3]
    result = fedvol.simulate(tables, target="x4")
    told = [reasons(result, entry, {}) for entry in result.providers]
    assert len({sentences[0] for sentences in told}) == 4
    assert re.match(r"The others would score [\d.]+ points better without it", told[3][1])
    assert "would fall by" in told[0][1]


def test_among_peers_choose_agrees_with_the_report_and_buys_nothing_that_harms():
    tables = tables_of(600, 600, 600, 600)
    tables["p3"][:, 3] = np.r_[tables["p3"][:300, 3], tables["p3"][:299:-1, 3] * 3]
    simulated = fedvol.simulate(tables, target="x4")
    for result in (simulated, fedvol.Result.from_json(simulated.to_json())):
        choice = result.choose(pick=4)
        sellers = {seller.name: seller for seller in choice.sellers}
        for entry in result.providers:
            assert sellers[entry.name].adds * result.score == pytest.approx(entry.score_alone)
            last = sellers[entry.name].adds_to_best
            assert last * result.score == pytest.approx(entry.score_added)
        assert result.game.value("p0", "p3") < result.game.value("p0", "p1")
        adds = {seller.name: seller.adds for seller in result.choose(own="p0").sellers}
        assert adds["p3"] < 0 < adds["p1"] < 0.1
        assert result.choose(own="p0", prices={"p3": 1}, spend=1).best.names == ()
        assert result.choose(prices={"p0": 1, "p3": 1}, spend=2).best.names == ("p0",)


def test_a_buyer_is_told_to_buy_nothing_if_no_seller_helps(tmp_path):
    tables = tables_of(300, 200, 250)
    tables["p2"][:, 3] *= -1
    result = fedvol.simulate(tables, target="x4", judge="p2")
    assert result.score == 0
    assert result.choose(pick=1).best.names == ()
    assert result.choose(prices={"p0": 1, "p1": 1}, spend=5).best.names == ()
    (path := tmp_path / "result.json").write_text(result.to_json())
    assert "buy nothing" in run("choose", path, "--pick", 2).stdout
    result.write_report(tmp_path / "report.html")
    with pytest.raises(fedvol.InputError, match='"p2" is the judge'):
        result.choose(own="p2")


@pytest.mark.parametrize(
    ("factors", "columns"),
    [([1, 1, 1, 1], []), ([1000, 1, 1, 1], [["x1"]]), ([1, 1, 1, -1], [["x4"]])],
)
def test_a_slip_in_the_judges_sample_is_named(factors, columns):
    tables = tables_of(*[600] * 5)
    tables["p0"] = tables["p0"] * factors
    result = fedvol.simulate(tables, target="x4", judge="p0")
    assert [n.facts["columns"] for n in result.notes if n.code == "unusual-judge"] == columns


def test_compare_sets_prediction_beside_the_baselines():
    tables = tables_of(300, 200, 250)
    held_out = tables.pop("p2")
    found = fedvol.compare(tables, target="x4", validation=held_out, methods=["PSV", "VLSV"])
    expected = fedvol.simulate(tables | {"held": held_out}, target="x4", judge="held").shares
    assert found.shares["PSV"] == pytest.approx(expected, abs=1e-9)


def test_compare_sends_a_target_of_classes_to_simulate():
    frame = pl.DataFrame({"x": np.sin(np.arange(90)), "grade": ["low", "mid", "high"] * 30})
    with pytest.raises(fedvol.InputError, match='"grade" has classes'):
        fedvol.compare({"a": frame, "b": frame}, target="grade", methods=["PSV"])


@pytest.mark.parametrize("judge", ["peers", "p0"])
def test_prediction_works_under_the_private_mode(judge):
    tables = tables_of(6000, 6000, 6000, 6000)
    tables["p3"][:, 3] = np.random.default_rng(0).permutation(tables["p3"][:, 3])
    bounds = {f"x{number}": {"min": -12, "max": 12} for number in range(1, 5)}
    result = fedvol.simulate(tables, target="x4", judge=judge, epsilon=8, column=bounds)
    assert result.dimension == 18  # six ramps of each column
    assert result.shares["p3"] < result.shares["p1"] / 2
    assert all(entry.noise_error > 0 for entry in result.providers[:2])
