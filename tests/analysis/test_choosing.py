import itertools
import json
from decimal import Decimal

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fedvol
from fedvol import InputError, Result
from fedvol.analysis.buying import search
from fedvol.analysis.prices import read_prices
from fedvol.receipts.receipt import write_receipt
from tests.analysis.studies import quick_result, run, validate
from tests.support import gaussian_tables

SELLERS = "abcdefghi"
PRICES = st.fixed_dictionaries({name: st.integers(0, 9) for name in SELLERS})


def subsets(names):
    return [c for size in range(len(names) + 1) for c in itertools.combinations(names, size)]


@pytest.fixture(scope="module")
def worth(market):
    return {frozenset(names): market.game.value(*names) for names in subsets(SELLERS)}


def test_a_coalition_is_worth_the_robust_volume_of_its_rows():
    tables = gaussian_tables(60, 40, 30)
    game = quick_result(tables, omega=0.001).game
    pool = np.vstack([*tables.values()])
    scaled = {name: (rows - pool.mean(0)) / pool.std(0) for name, rows in tables.items()}

    def volume(names):
        return fedvol.robust_volume(np.vstack([scaled[name] for name in names]), omega=0.001)

    assert game.value("a", "c") == pytest.approx(volume("ac") / volume("abc"))
    assert game.value() == 0
    with pytest.raises(InputError, match=r"game\.value"):
        game(["a", "b", "c"])


@pytest.mark.parametrize(("own", "pick"), [("", 1), ("", 3), ("ab", 3), ("c", 8)])
def test_the_pick_is_the_best_set_of_that_size(market, worth, own, pick):
    choice = market.choose(own=[*own], pick=pick)
    sets = itertools.combinations([name for name in SELLERS if name not in own], pick)
    ranked = sorted(sets, key=lambda names: -worth[frozenset((*own, *names))])
    assert [one.names for one in (choice.best, *choice.runners_up)] == ranked[:5]
    assert (choice.method, choice.evaluations) == ("exact", len(ranked))
    mine, best = frozenset(own), frozenset((*own, *ranked[0]))
    for seller in choice.sellers:
        assert seller.adds == pytest.approx(worth[mine | {seller.name}] - worth[mine])
        lost = pytest.approx(worth[best] - worth[best - {seller.name}])
        assert seller.adds_to_best == (lost if seller.name in best else None)


@given(PRICES, st.integers(0, 40))
def test_the_best_set_for_a_sum_is_the_best_affordable_one(market, worth, prices, spend):
    best = market.choose(prices=prices, spend=spend).best
    affordable = [names for names in worth if sum(prices[name] for name in names) <= spend]
    assert best.value == pytest.approx(max(worth[names] for names in affordable))
    assert best.cost == sum(prices[name] for name in best.names) <= spend


def test_a_volume_has_no_error_so_the_best_set_is_recommended(market):
    choice = market.choose(pick=2, prices={name: ord(name) for name in SELLERS})
    assert choice.recommended == choice.best
    assert (choice.best.names, choice.best.error) == (market.choose(pick=2).best.names, None)
    assert choice.best.cost == sum(map(ord, choice.best.names))


@settings(max_examples=25)
@given(PRICES, st.integers(1, 8), st.integers(0, 9))
def test_a_count_and_a_sum_both_hold(market, worth, prices, pick, spare):
    spend = sum(sorted(prices.values())[:pick]) + spare
    fitting = [s for s in worth if len(s) == pick and sum(map(prices.get, s)) <= spend]
    best = market.choose(pick=pick, prices=prices, spend=spend).best
    assert best.value == pytest.approx(max(map(worth.get, fitting)))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(search, "MOST_EXACT_SETS", 0)
        assert frozenset(market.choose(pick=pick, prices=prices, spend=spend).best.names) in fitting


@settings(max_examples=25)
@given(PRICES, st.integers(10, 30), st.integers(2, 7))
def test_a_greedy_choice_says_so_keeps_its_limit_and_comes_close(market, prices, spend, pick):
    for limits in ({"prices": prices, "spend": spend}, {"pick": pick}):
        exact = market.choose(**limits)
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(search, "MOST_EXACT_SETS", 0)
            greedy = market.choose(**limits)
        assert greedy.method == ("greedy" if exact.evaluations > 10 else "exact")
        assert 0.8 * exact.best.value <= greedy.best.value <= exact.best.value * (1 + 1e-9)
        assert len(greedy.best.names) == pick if "pick" in limits else greedy.best.cost <= spend


def test_picking_all_but_one_is_exact_however_slow_a_set_is(market, monkeypatch):
    monkeypatch.setattr(search, "EXACT_WORK", 1)
    assert (market.choose(pick=8).method, market.choose(pick=7).method) == ("exact", "greedy")


def test_prices_add_up_in_cents(market):
    choice = market.choose(prices={"a": 0.1, "b": "0.2"}, spend=Decimal("0.30"))
    assert (choice.best.names, str(choice.best.cost)) == (("a", "b"), "0.30")
    assert "Left out for having no price" in " ".join(choice.warnings)


def test_a_reseller_of_what_i_own_adds_next_to_nothing():
    tables = gaussian_tables(300, 100)
    choice = quick_result(tables | {"reseller": tables["a"]}).choose(own="a", pick=1)
    assert choice.best.names == ("b",)
    assert choice.sellers[-1].adds < 1e-4


def test_money_is_not_spent_on_a_seller_that_makes_the_fit_worse():
    tables = gaussian_tables(200, 1000, 200)
    for name, slope in {"a": 1, "b": 1, "c": -1}.items():
        tables[name][:, 2] = slope * tables[name][:, :2].sum(axis=1)
    result = quick_result(tables, utility="prediction", target="x3", judge="b")
    choice = result.choose(own="a", prices={"c": 1}, spend=100)
    assert choice.sellers[0].adds < 0
    assert (choice.best.names, choice.best.cost) == ((), 0)


def test_greedy_finds_sellers_that_are_worth_something_only_together(monkeypatch):
    monkeypatch.setattr(search, "MOST_EXACT_SETS", 0)
    tables = gaussian_tables(*[2] * 6, columns=5)
    result = quick_result(tables, min_group=1)
    assert max(result.game.value(*pair) for pair in itertools.combinations(tables, 2)) == 0
    choice = result.choose(prices=dict.fromkeys(tables, 1), spend=3)
    assert (choice.method, len(choice.best.names)) == ("greedy", 3)
    assert choice.best.value > 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"own": "A"}, 'Did you mean "a"'),
        ({"own": [*SELLERS]}, "no seller"),
        ({"pick": 0}, "from 1 to 9"),
        ({"pick": 1.5}, "from 1 to 9"),
        ({"own": "a", "pick": 9}, "from 1 to 8"),
        ({"spend": 5}, "prices too"),
        ({"pick": 2, "prices": {"a": 1, "b": 2, "c": 9}, "spend": 2}, "cheapest 2 .* cost 3.00"),
        ({"point_worth": 5}, "Only a study with a target"),
        ({"prices": {"z": 1}}, 'no provider "z"'),
        ({"prices": {"a": -1}}, 'The price of "a"'),
        ({"prices": {"a": 1}, "spend": "1,200"}, "The sum to spend"),
    ],
)
def test_a_bad_question_gets_a_clear_error(market, options, message):
    with pytest.raises(InputError, match=message):
        market.choose(**options)


def test_prices_are_read_as_a_spreadsheet_saves_them(tmp_path):
    (path := tmp_path / "p.csv").write_bytes(b'\xef\xbb\xbfSeller,Price\r\n"a, b", 12.5\r\n,\r\n')
    assert read_prices(path) == {"a, b": Decimal("12.50")}


@pytest.mark.parametrize(
    "text",
    [
        "a,1,200",
        "a,1.200",
        "a,1O\nb,2",
        "a;1.200",
        "a,£1\nb,$2",
        'a,"1,200"',
        'a,"1,200,50"',
        "a,-5",
        "a,1\na,2",
        "a,nan",
        "",
    ],
)
def test_a_doubtful_price_is_refused(tmp_path, text):
    (path := tmp_path / "p.csv").write_text(text)
    with pytest.raises(InputError, match=r"p\.csv"):
        read_prices(path)


def test_a_study_its_receipt_and_its_json_give_the_same_choice(fedvol_federation, tmp_path):
    tables, state = gaussian_tables(90, 80, 70, 60), fedvol_federation.state
    invitations = fedvol_federation.create_study(
        name="pilot",
        providers=[*tables],
        columns=["x", "y", "z"],
        publish="all",
        trust_coordinator=True,
    )
    while not all(
        copies := [
            fedvol.join(invitations[n], tables[n], wait=False, trust_coordinator=True)
            for n in tables
        ]
    ):
        pass
    receipt, saved = tmp_path / "receipt", tmp_path / "result"
    done = run("study", "result", "pilot", "--state", state, "--json", "--receipt", receipt)
    saved.write_text(done.stdout)
    question = ["--own", "a", "b", "--pick", "1", "--json"]
    answers = [
        json.loads(run("choose", *source, *question).stdout)
        for source in (["pilot", "--state", state], [receipt], [saved])
    ]
    for answer in answers:
        validate(answer, "choice")
        assert answer["own"] == ["a", "b"]
        assert answer["best"] == answers[0]["best"] | {
            "value": pytest.approx(answers[0]["best"]["value"])
        }

    # Even when all entries are published, coalitions' values are not.
    assert len(copies[0].providers) == 4
    saved.write_text(copies[0].to_json())
    write_receipt(own := tmp_path / "own-receipt", copies[0])
    for source in (saved, own):
        with pytest.raises(fedvol.FedvolError, match="operator"):
            run("choose", source)


def test_json_holds_every_coalition_of_a_small_study(market):
    coalitions = [*itertools.product([False, True], repeat=9)]
    again = Result.from_json(market.to_json())
    assert again.game(coalitions) == pytest.approx(market.game(coalitions), rel=1e-12)
    validate(again.choose(prices={"a": 1, "b": 2}, spend=0).to_dict(), "choice")
