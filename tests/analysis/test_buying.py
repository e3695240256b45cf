"""Under prediction a set has an error, a recommendation rests on it, and a seller has a worth."""

import dataclasses
import itertools
import json

import numpy as np
import pytest
from sklearn.linear_model import Ridge

import fedvol
from benchmarks.payouts.studies import pool_of as paying_pool
from benchmarks.prediction.private import pool_of
from fedvol.analysis import coalitions
from fedvol.analysis.buying import search
from tests.analysis.studies import quick_result, result_of, run, validate
from tests.support import gaussian_tables

PRICES = {"large": 900, "small": 300, "tiny": 100, "wrong": 50}


def rows(count, random, slope=1.0):
    x = random.normal(size=(count, 3))
    return np.c_[x, slope * x.sum(axis=1) + random.normal(size=count)]


def tables(judged=150):
    random = np.random.default_rng(1)
    sellers = {"large": rows(2000, random), "small": rows(1000, random), "tiny": rows(25, random)}
    sample = rows(judged, np.random.default_rng(101))
    return sellers | {"wrong": rows(500, random, slope=-1), "buyer": sample}


def study(judged=150):
    return quick_result(tables(judged), target="x4", judge="buyer", model="linear")


@pytest.fixture(scope="module")
def result():
    return study()


@pytest.mark.parametrize("most_sets", [search.MOST_EXACT_SETS, 0])
def test_the_cheapest_set_that_cannot_be_told_from_the_best_is_recommended(
    result, monkeypatch, most_sets
):
    monkeypatch.setattr(search, "MOST_EXACT_SETS", most_sets)
    choice = result.choose(prices=PRICES, spend=2000)
    buy, best = choice.recommended, choice.best
    assert buy.names == ("small",) and buy.cost < best.cost
    assert 0 < buy.gap == best.value - buy.value <= buy.gap_error / 1.96 < buy.error / 10


def test_errors_are_the_spread_over_other_samples_of_the_buyers_rows(result, monkeypatch):
    monkeypatch.setattr(coalitions, "DRAWS", 400)  # so that their spread is no matter of chance

    def scores(table):
        guesses = Ridge(alpha=20).fit(table[:, :3], table[:, 3]).predict(samples[:, :3])
        y = samples[:, 3].reshape(-1, 150)
        return 1 - np.mean((y - guesses.reshape(y.shape)) ** 2, axis=1) / y.var(axis=1)

    samples = rows(150 * 500, np.random.default_rng(2))
    large, tiny = scores(tables()["large"]), scores(tables()["tiny"])
    choice = result.choose(pick=1, prices={"large": 1, "tiny": 1})
    for error, others in (
        (choice.best.error, large),
        (choice.runners_up[0].gap_error, large - tiny),
    ):
        assert 0.8 < error * result.score / (1.96 * others.std()) < 1.6


def test_noise_widens_the_errors():
    noisy = result_of(pool_of(tables(judged=1000), seed=0, judge="buyer", model="linear"))
    plain, found = (
        one.choose(pick=1, prices={"large": 1, "small": 1}).runners_up[0].gap_error * one.score
        for one in (study(judged=1000), noisy)
    )
    assert found > 2 * plain


def test_a_large_error_is_no_reason_to_give_up_much(result):
    unsure, drawn = dataclasses.replace(result), result.game._drawn
    vars(unsure)["game"] = dataclasses.replace(result.game, _drawn=lambda sets: 100 * drawn(sets))
    choice = unsure.choose(prices={"small": 300, "tiny": 100}, pick=1)
    assert choice.recommended.names == ("small",)
    assert choice.runners_up[0].gap < choice.runners_up[0].gap_error / 1.96
    assert any("could be chance" in warning for warning in choice.warnings)
    sure = result.choose(prices={"small": 300, "tiny": 100}, pick=1)
    assert not any("could be chance" in warning for warning in sure.warnings)


def test_nothing_is_recommended_if_the_gain_could_be_chance(result):
    choice = result.choose(own="small", prices={"large": 900}, spend=900)
    assert (choice.best.names, choice.recommended.names) == (("large",), ())


@pytest.mark.parametrize("point", ["0.10", 4, 40, 1_000_000])
def test_with_a_points_worth_the_set_that_gains_most_is_recommended(result, point):
    def money(names):
        return float(point) * 100 * result.score * result.game.value(*names)

    every = [s for size in range(5) for s in itertools.combinations(PRICES, size)]
    choice = result.choose(prices=PRICES, point_worth=point)
    bought, gains = choice.recommended.names, {s: money(s) - sum(map(PRICES.get, s)) for s in every}
    assert bought == max(gains, key=gains.get)
    for seller in choice.sellers:
        with_it = max(gain for names, gain in gains.items() if seller.name in names)
        without = max(gain for names, gain in gains.items() if seller.name not in names)
        most = max(PRICES[seller.name] + with_it - without, 0)
        assert float(seller.most_to_pay) == pytest.approx(most, abs=0.01)
        assert (seller.most_to_pay >= seller.price) == (seller.name in bought)


def test_a_seller_is_worth_about_the_price_of_one_that_does_as_well(result):
    sellers = {s.name: s for s in result.choose(prices=PRICES, point_worth=100).sellers}
    assert sellers["large"].adds * result.score * 100 * 100 > 7000
    assert 300 < sellers["large"].most_to_pay < 350


def test_without_prices_the_most_to_pay_is_for_one_seller(result):
    choice = result.choose(point_worth=10)
    alone = {entry.name: 1000 * entry.score_alone for entry in result.providers}
    assert {s.name: float(s.most_to_pay) for s in choice.sellers} == pytest.approx(alone, abs=0.01)
    assert 0 < choice.sellers[0].most_to_pay_error < choice.sellers[0].most_to_pay / 4


def test_a_peer_is_not_the_best_buy_for_being_hard_to_predict():
    random = np.random.default_rng(0)
    peers = {"a": rows(60, random)} | {name: rows(600, random) for name in "bcd"}
    peers["a"][:, 3] += 2 * random.normal(size=60)
    result = quick_result(peers, target="x4", model="linear")
    choice = result.choose(prices=dict.fromkeys(peers, 1), spend=4)
    assert (choice.sellers[0].name, choice.sellers[0].adds > 1) == ("a", True)
    assert "a" not in choice.best.names


@pytest.mark.parametrize("judge", ["buyer", "peers"])
def test_json_gives_the_same_recommendation_or_says_that_it_cannot(judge, tmp_path):
    simulated = fedvol.simulate(tables(), target="x4", judge=judge, model="linear")
    validate(simulated.to_dict(), "result")
    (path := tmp_path / "result.json").write_text(simulated.to_json())
    (prices := tmp_path / "prices.csv").write_text("".join(f"{n},{p}\n" for n, p in PRICES.items()))
    question = "choose", path, "--prices", prices, "--pick", 2, "--point-worth", 25
    answer = json.loads(run(*question, "--json").stdout)
    validate(answer, "choice")
    choice = simulated.choose(prices=PRICES, pick=2, point_worth=25)
    for key in ("names", "cost", "error", "gap_error"):
        assert answer["recommended"][key] == pytest.approx(choice.to_dict()["recommended"][key])
    shown = run(*question).stdout
    assert f"Recommended: {', '.join(choice.recommended.names)}" in shown
    assert f"{choice.sellers[0].most_to_pay:,}" in shown

    bare = fedvol.Result.from_json(json.dumps(simulated.to_dict() | {"drawn_values": []}))
    choice = bare.choose(prices=PRICES, spend=2000)
    assert choice.recommended == choice.best
    assert "holds no errors" in " ".join(choice.warnings)


def test_a_private_study_of_variety_gives_each_set_its_noise_error():
    sellers = gaussian_tables(300, 400, 500)
    for seed in range(3):
        noisy = result_of(paying_pool(sellers, True, np.random.default_rng(seed)))
        best = noisy.choose(pick=2).best
        assert best.names == ("b", "c")
        assert abs(best.value - 900 / 1200) < best.error < 0.1  # it is worth its part of the rows
