"""Published and independently computed shares, through the real coordinator and clients."""

import numpy as np
import pytest

import fedvol
from tests.support import gaussian_tables

R = np.random.default_rng


def shares(result):
    return list(result.shares.values())


def simulate(tables, **terms):
    return fedvol.simulate(dict(zip("abc", tables, strict=True)), **terms)


def assert_right(result, right, tolerance):
    """The pooled shares are right. So are the federated ones, to the error that they declare."""
    assert list(result.pooled_shares.values()) == pytest.approx(right, abs=tolerance)
    for provider, share in zip(result.providers, right, strict=True):
        declared = min(provider.merge_error, 1e-3)
        assert provider.share == pytest.approx(share, abs=max(tolerance, declared))


@pytest.mark.parametrize("setting", ["iid", "ascending", "disjoint", "supersets"])
def test_the_hartmann_settings_give_the_papers_shares(data, expected, setting):
    files = {name: data / "hartmann" / setting / f"{name}.csv" for name in ("s1", "s2", "s3")}
    published = expected["published"]["hartmann"][setting]["RVSV"]
    assert shares(fedvol.simulate(files)) == pytest.approx(published, abs=1e-5)


def test_the_wines_get_the_pooled_shares_under_both_utilities(data, expected):
    files = {name: data / f"wine_quality/winequality-{name}.csv" for name in ("red", "white")}
    header = files["red"].read_text().splitlines()[0]
    columns = header.replace('"', "").split(";")[:-1]
    for utility in ("volume", "per-dimension"):
        result = fedvol.simulate(files, columns=columns, utility=utility, check=True)
        assert_right(result, expected["pooled"]["wine_quality"][utility.replace("-", "_")], 1e-6)
        assert any("per dimension" in text for text in result.warnings) == (utility == "volume")


def generated(case):
    a, b, c = gaussian_tables(300, 100, 50).values()
    if case == 3:
        tables = [np.c_[t, t[:, 0] + t[:, 1]] for t in (a, b, c)]
        tables[2][0, 3] += 0.01
        return tables
    if case == 4:
        p = R(0).dirichlet([5] * 4, 900) * 100
        return [p[:300].round(1), p[300:600].round(1), p[600:].round()]
    if case == 5:
        tables = [np.c_[t, np.zeros(len(t))] for t in (a, b, c)]
        tables[2][0, 3] = 1
        return tables
    x = np.c_[np.tile([0.1, 0.2, 0.3], 100), a[:, :2]]
    return {
        0: [a, b, c],
        1: [t + 1e9 for t in (a, b, c)],
        2: [t * 1e-30 for t in (a, b, c)],
        6: [a, b, c[:2]],
        7: [x, x.astype("f4"), np.c_[x[:, 0], R(1).normal(size=(300, 2))]],
    }[case]


@pytest.mark.parametrize("case", range(8))
def test_the_generated_cases_hold(expected, case):
    right = expected["generated"]["cases"][case]["shares"]
    result = simulate(generated(case), check=True)
    # The cases' notes give these two tolerances; the others are right to their six decimals.
    tolerance = {1: 1e-4, 4: 1e-3}.get(case, 1e-6)
    assert_right(result, right, tolerance)


def test_collinear_columns_lose_a_dimension_and_are_named():
    result = simulate(generated(3))
    assert result.dimension == 3
    assert any('"x1"' in w and '"x4"' in w and '"x3"' not in w for w in result.warnings)


def test_nearly_collinear_columns_bring_a_warning():
    assert any("round" in warning for warning in simulate(generated(4)).warnings)


def test_providers_with_no_spread_in_a_column_are_flagged_with_it():
    result = simulate(generated(5))
    assert all(any('"x4"' in flag.message for flag in p.flags) for p in result.providers[:2])


def test_a_provider_with_fewer_rows_than_columns_is_worth_nothing_alone():
    small = simulate(generated(6)).to_dict()["providers"][2]
    assert small["log_robust_volume"] is None
    assert "worth-zero-alone" in [flag["code"] for flag in small["flags"]]


def test_a_row_that_its_table_singles_out_is_withheld_in_a_trusted_study():
    result = simulate(generated(5), trust_coordinator=True)
    assert [provider.rows for provider in result.providers] == [300, 100, 49]
    assert result.dimension == 3


def test_a_table_of_two_rows_declines_a_trusted_study():
    with pytest.raises(fedvol.InputError, match=r'"c" has too few .* min_group = 1 would do'):
        simulate(generated(6), trust_coordinator=True)


def test_a_float32_copy_shares_every_cell():
    first, copy, _ = simulate(generated(7)).providers
    assert first.cells == copy.cells == copy.shared_cells


def test_a_constant_column_is_dropped_even_if_one_provider_stores_it_as_float32():
    tables = list(gaussian_tables(300, 100, 50).values())
    padded = [np.c_[t, np.full(len(t), 0.1)] for t in tables]
    padded[1][:, 3] = np.float32(0.1)
    result = simulate(padded)
    assert shares(result) == pytest.approx(shares(simulate(tables)), abs=1e-9)
    assert any('"x4"' in warning for warning in result.warnings)
