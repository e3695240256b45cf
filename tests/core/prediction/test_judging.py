"""The judges' games, against the same definitions computed from the rows."""

from functools import cache
from itertools import pairwise, permutations

import numpy as np
import pytest
from sklearn.linear_model import Ridge
from sklearn.metrics import r2_score
from sklearn.preprocessing import StandardScaler

from fedvol_core.errors import InputError
from fedvol_core.feasibility import check_study
from fedvol_core.games import value
from fedvol_core.reference.pooled import pooled_shares
from fedvol_core.terms import parse_terms
from fedvol_core.trusted.flags import flag_providers
from fedvol_core.wording import words
from tests.core.prediction.tasks import study, tables_of

JUDGES = ["peers", "p1"]


def codes(notes):
    return [note.code for note in notes]


def causes(notes):
    return [note.facts["cause"] for note in notes if note.code == "unsteady-shares"]


@pytest.mark.parametrize("judge", JUDGES)
@pytest.mark.parametrize(
    ("classes", "settings"),
    [
        (0, {}),
        (0, {"model": "linear"}),
        (0, {"value": "banzhaf"}),
        (0, {"value": "beta"}),
        (0, {"value": "leave-one-out"}),
        (2, {}),
        (4, {}),
    ],
)
def test_shares_are_those_of_the_pooled_rows(judge, classes, settings):
    # Large enough that no row is alone on a ramp, which the pooled computation would not flatten.
    tables = tables_of(600, 800, 400, 500, 1000, classes=classes)
    ledger = study(tables, judge=judge, **settings)
    pooled = pooled_shares([*tables.values()], ledger.terms)
    assert value(ledger).shares == pytest.approx(pooled, abs=1e-9)


def test_so_are_those_of_a_wide_model():
    random = np.random.default_rng(0)
    tables = tables_of(900, 1200, 1500)
    tables = {name: np.c_[random.normal(size=(len(t), 3)), t] for name, t in tables.items()}
    ledger = study(tables, columns=[f"x{number}" for number in range(1, 7)], column={})
    assert ledger.blocks.gram.shape[1] == 53
    assert value(ledger).shares == pytest.approx(pooled_shares([*tables.values()], ledger.terms))


def test_a_score_is_the_r_squared_of_scikit_learns_ridge_on_the_judges_rows():
    tables = tables_of(900, 1200, 600, classes=3)
    tables["p2"] = np.vstack([tables["p2"], *[tables["p2"][:50]] * 3])  # copies count
    ledger = study(tables, judge="p2")

    def design(rows):
        z = ledger.scale.standardise(rows)[:, :3]
        knots = [*pairwise([-3, -1.5, -0.65, 0, 0.65, 1.5, 3])]
        ramps = [np.interp(column, ends, (-0.5, 0.5)) for column in z.T for ends in knots]
        a, b, c = np.clip(z, -1, 1).T / 2
        classes = np.c_[1 - rows[:, 3:].sum(axis=1), rows[:, 3:]]
        return np.column_stack([*ramps, 0.7 * a * b, 0.7 * a * c, 0.7 * b * c]), classes

    def score(*names):
        model = Ridge(alpha=20).fit(*design(np.vstack([tables[name] for name in names])))
        x, y = design(tables["p2"])
        return r2_score(y, model.predict(x), multioutput="variance_weighted")

    scoring = value(ledger).scoring
    assert scoring.score == pytest.approx(score("p0", "p1"))
    assert scoring.alone == pytest.approx([score("p0"), score("p1"), 0])
    assert scoring.added[0] == pytest.approx(score("p0", "p1") - score("p1"))


@pytest.mark.parametrize("judge", JUDGES)
def test_the_linear_models_shares_are_those_of_ridge_retrained_on_every_coalition(judge):
    tables = tables_of(120, 300, 60, 200, 90)
    scaler = StandardScaler().fit(np.vstack([*tables.values()]))
    own = {name: scaler.transform(rows) for name, rows in tables.items()}
    if judge == "peers":
        own = {name: rows - rows.mean(axis=0) for name, rows in own.items()}

    @cache
    def score(names, on):
        if not names:
            return 0
        rows = np.vstack([own[name] for name in names])
        model = Ridge(alpha=20).fit(rows[:, :3], rows[:, 3])
        return max(0, model.score(own[on][:, :3], own[on][:, 3]))

    judges, shares = [*own] if judge == "peers" else [judge], np.zeros(len(own))
    for on in judges:
        values = dict.fromkeys(own, 0.0)
        for order in permutations(own.keys() - {on}):
            for at, name in enumerate(order):
                values[name] += score(frozenset(order[: at + 1]), on)
                values[name] -= score(frozenset(order[:at]), on)
        pot = np.clip([*values.values()], 0 if judge == "peers" else None, None)
        shares += pot / pot.sum() / len(judges)
    found = value(study(tables, judge=judge, model="linear"))
    assert found.shares == pytest.approx(shares, abs=1e-9)


def test_every_peer_gives_its_whole_pot_to_the_others():
    valuation = value(study(tables_of(300, 400, 200, 250)))
    pots = valuation.scoring.pots
    assert pots.sum(axis=1) == pytest.approx(1)
    assert not pots.diagonal().any()
    assert valuation.shares == pytest.approx(pots.mean(axis=0))


@pytest.mark.parametrize("judge", JUDGES)
def test_rows_that_two_providers_hold_count_for_both_and_are_flagged(judge):
    tables = tables_of(1500, 1200, 900, 900)
    tables["p3"] = np.vstack([tables["p3"], tables["p0"][:750]])
    found = value(ledger := study(tables, judge=judge))
    assert found.shares == pytest.approx(pooled_shares([*tables.values()], ledger.terms), abs=1e-9)
    assert ledger.blocks.owner.tolist() == [0, 1, 2, 3]
    assert not found.approximate
    flagged = ["large-overlap" in codes(own) for own in flag_providers(ledger)]
    assert flagged == [True, False, False, True]


def test_adding_a_constant_to_one_peers_target_moves_no_share():
    tables = tables_of(900, 300, 400, 250)
    before = value(study(tables)).shares
    tables["p0"][:, 3] += 5
    assert value(study(tables)).shares == pytest.approx(before, abs=1e-9)


@pytest.mark.parametrize("judge", JUDGES)
@pytest.mark.parametrize("semivalue", ["shapley", "banzhaf"])
def test_sampling_errors_cover_the_exact_shares(judge, semivalue):
    ledger = study(tables_of(*[60] * 9), judge=judge, value=semivalue, model="linear")
    exact, covered = value(ledger).shares, []
    for seed in range(8):
        found = value(ledger.with_terms(method="sampled", seed=seed, max_evaluations=3000))
        assert found.evaluations <= 3000
        covered += [*(abs(found.shares - exact) <= found.sampling_error)[exact != 0]]
    assert np.mean(covered) >= 0.85
    assert found.sampling_error.max() < exact.max() / 4


def opposite(rows):
    return rows * [1, 1, 1, -1] + [0, 0, 0, 2 * rows[:, 3].mean()]


def test_a_judge_whom_nobody_helps_divides_its_pot_equally():
    tables = tables_of(300, 400, 200, 250)
    tables["p1"] = opposite(tables["p1"])
    named, peers = value(study(tables, judge="p1")), value(study(tables))
    assert named.shares == pytest.approx([1 / 3, 0, 1 / 3, 1 / 3])
    assert peers.scoring.pots[1] == pytest.approx(named.shares)
    assert peers.shares[1] == 0
    assert "judges-unhelped" in {*codes(named.warnings)} & {*codes(peers.warnings)}


def test_those_who_help_are_paid_even_if_the_pool_predicts_nothing():
    tables = tables_of(900, 1200, 6000, 750)
    tables["p2"] = opposite(tables["p2"])
    found = value(ledger := study(tables, judge="p1"))
    assert (found.scoring.score, found.shares[2]) == (0, 0)
    assert "predicts-nothing" in causes(found.warnings)
    assert found.shares == pytest.approx(pooled_shares([*tables.values()], ledger.terms))


def test_peers_are_told_not_to_pay_for_a_target_that_is_noise():
    for seed in range(6):
        random = np.random.default_rng(seed)
        found = value(study({f"p{i}": random.normal(size=(900, 4)) for i in range(5)}))
        assert any("no basis for pay" in words(note) for note in found.warnings)


def test_harm_that_outweighs_help_is_warned_of_though_no_share_is_negative():
    tables = tables_of(*[600] * 4)
    tables["p2"][:, 3] += 3
    found = value(study(tables, judge="p1", value="leave-one-out"))
    assert found.scoring.score > 0
    assert found.scoring.added.sum() < 0 <= found.shares.min()
    assert "cancel" in causes(found.warnings)


def test_a_site_with_a_higher_rate_is_not_said_to_follow_the_columns_more_strongly():
    random, tables = np.random.default_rng(0), {}
    for site, level in enumerate([2.0, 0.5, 0.5, 0.5, 0.5]):
        x = random.normal(size=(3_000, 3))
        tables[f"p{site}"] = np.c_[x, random.logistic(level + x[:, 0] / 2) > 0]
    flags = flag_providers(study(tables))
    assert not [flag for own in flags for flag in own if "target" in flag.code]


def test_a_target_that_runs_the_other_way_is_flagged():
    tables = tables_of(*[600] * 6)
    tables["p0"] = opposite(tables["p0"])
    flags = flag_providers(study(tables))
    found = [(i, flag) for i, own in enumerate(flags) for flag in own if "target" in flag.code]
    assert [(i, flag.facts["ratio"]) for i, flag in found] == [(0, pytest.approx(-0.6, abs=0.45))]


@pytest.mark.parametrize(
    ("sizes", "settings", "message"),
    [
        ((99, 99), {}, "3 to 300 of them, not 2"),
        ((99, 99), {"judge": "nobody"}, '"peers" or one of the providers'),
        ((99, 99, 99), {"ridge": 0.1}, "ridge does not apply"),
        ((99, 99, 99), {"components": 2}, "no column is one"),
        ((99, 99, 99), {"model": "forest"}, '"flexible" or "linear"'),
        (
            (99, 99, 99),
            {"utility": "volume", "target": None, "column": {}, "judge": "p0"},
            "judge and model are for",
        ),
        ((99, 99, 99), {"column": {"y": {"dimensions": 2}}}, "numbers, of yes and no, or of categ"),
    ],
)
def test_terms_that_cannot_be_judged_are_refused(sizes, settings, message):
    with pytest.raises(InputError, match=message):
        value(study(tables_of(*sizes), **settings))


@pytest.mark.parametrize(("count", "mode"), [(34, {"trust_coordinator": True}), (30, {})])
def test_a_study_whose_model_makes_it_too_slow_is_refused_when_it_is_created(count, mode):
    names = {"providers": [f"p{n}" for n in range(count)], "columns": [*"abcdefgh"], "target": "y"}
    terms = {"name": "n"} | names | mode
    check_study(parse_terms(terms))
    with pytest.raises(InputError, match=rf"2\^{count} coalitions"):
        check_study(parse_terms(terms | {"method": "exact"}))


def test_a_judge_with_one_value_of_the_target_is_refused():
    tables = tables_of(200, 200, 200)
    tables["p0"][:, 3] = 1
    with pytest.raises(InputError, match='judge "p0" has one value of "y"'):
        value(study(tables, judge="p0"))
