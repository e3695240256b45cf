"""Cheats on public data, under the terms that `fedvol study init --for-payment` drafts."""

import numpy as np
import pytest

import fedvol
from tests.core.integrity import cheats
from tests.core.integrity.playing import outcome, payment_terms, trial

READERS = {
    "california": cheats.housing,
    "cars": lambda data: np.vstack(list(cheats.makes(data).values())),
    "tripadvisor": cheats.tripadvisor,
}
SPLIT = "its rows under four names"


@pytest.fixture(scope="module")
def studies(data):
    tables = {name: read(data) for name, read in READERS.items()}
    return {name: (rows, payment_terms(rows)) for name, rows in tables.items()}


def test_copies_and_split_names_gain_under_a_tenth_on_california(studies):
    rows, terms = studies["california"]
    chosen = {k: c for k, c in cheats.CRUDE.items() if "ten" in k.split() or k == SPLIT}
    # Bounding influence makes crowded rows count for more, and so noisy copies gain a little more.
    unbounded = {key: setting for key, setting in terms.items() if key != "max_influence"}
    honest, results = trial(rows, chosen, 0, **unbounded)
    assert len(results) == 4
    assert {label: share for label, (share, _) in results.items() if share >= 1.1 * honest} == {}


@pytest.mark.parametrize("name", READERS)
def test_bounded_influence_limits_what_each_cheat_gains(studies, name):
    rows, terms = studies[name]
    small = (cheats.far_rows, cheats.other_units, cheats.noise_rows(0.02), cheats.stretched(1.1))
    most = dict.fromkeys([*small, *cheats.GAPS.values()], 0.1)
    most |= {cheats.noise_rows(0.1): 0.2, cheats.stretched(2): 0.5}
    played = dict(enumerate(most))
    honest, results = trial(rows, played, 0, **terms | {"missing": "mean"})
    gains = {number: share / honest - 1 for number, (share, _) in results.items()}
    assert {n: gain for n, gain in gains.items() if gain > most[played[n]]} == {}


def test_noisy_copies_pay_under_the_default_terms(studies):
    honest, results = trial(studies["california"][0], {"noisy": cheats.noisy_copies(0.01)}, 0)
    assert results["noisy"][0] > 1.5 * honest


@pytest.mark.parametrize("name", READERS)
def test_crude_cheats_gain_under_a_tenth_or_are_flagged(studies, name):
    rows, terms = studies[name]
    honest, results = trial(rows, cheats.CRUDE, 0, **terms)
    unseen = [k for k, (share, codes) in results.items() if share >= 1.1 * honest and not codes]
    # docs/explanation/integrity.md explains why splitting a crowded table still pays.
    assert unseen == ([SPLIT] if name == "cars" else [])


def test_the_result_warns_of_a_crowded_table_under_four_names_and_accuses_nobody(studies):
    def warnings(name, sizes, **change):
        rows, terms = studies[name]
        tables = cheats.random_split(rows, sizes, np.random.default_rng(0))
        found = fedvol.simulate(tables, **terms | change).warnings
        return [warning for warning in found if "several names" in warning]

    split = [250] * 4 + [1000] * 3
    [warning] = warnings("cars", split)
    assert '"p1"' not in warning
    assert warnings("cars", [1000] * 4) == warnings("cars", split, merge_radius=0) == []
    assert warnings("california", split) == []


@pytest.mark.parametrize("name", READERS)
@pytest.mark.parametrize("for_payment", [False, True])
def test_at_most_one_honest_provider_in_twenty_is_flagged(studies, name, for_payment):
    rows, terms = studies[name]
    flagged = []
    for seed, sizes in enumerate([[1000] * 4, [100] * 4, [150, 300, 600, 2000]] * 5):
        tables = cheats.random_split(rows, sizes, np.random.default_rng(seed))
        flagged += map(bool, outcome(tables, **(terms if for_payment else {}))[1].values())
    assert np.mean(flagged) <= 0.05


def test_one_mistyped_blood_pressure_is_flagged_by_column(data):
    tables = cheats.hospitals(data)
    tables["cleveland"][7, 1] = 950
    flags = outcome(tables, columns=list(cheats.HEART))[1]
    assert flags.pop("cleveland")["unusual-spread"].facts["columns"] == ["trestbps"]
    assert not any(flags.values())
