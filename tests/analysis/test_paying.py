"""Payouts as the operator and each provider meet them, before a study and after."""

import html
import json
import re
from decimal import Decimal

import numpy as np
import polars as pl
import pytest

import fedvol
from fedvol.render.paying import basis_sentence, conclusion
from fedvol.render.report import render, render_statement
from tests.analysis.studies import quick_result, run, validate, with_sensitivity
from tests.core.test_payouts import patients
from tests.support import gaussian_tables, write_csv

JARGON = re.compile(r"\b(cells?|omega|blocks?|pots?)\b")
TERMS = {"target": "x4", "budget": "500000", "currency": "EUR", "equal_part": 0.2}


@pytest.fixture(scope="module")
def tables():
    """Upland records its outcomes the wrong way round, and west has every row twice."""
    found = patients(np.random.default_rng(0), north=1483, south=67, upland=611, west=317, hub=523)
    found["upland"][:, 3] = 1 - found["upland"][:, 3]
    return found | {"west": np.tile(found["west"], (2, 1))}


@pytest.fixture(scope="module")
def fund(tables):
    return fedvol.simulate(tables, **TERMS, judge="hub", publish="all", sensitivity=True)


def text_of(page):
    return html.unescape(re.sub(r"<style.*?</style>|<[^>]*>", " ", page, flags=re.DOTALL))


def test_the_table_shows_one_error_beside_each_share_and_payout_in_plain_words(tables):
    result = quick_result(tables, **TERMS)
    lines, first = str(result).splitlines(), result.providers[0]
    headings = ["provider", "share", "error", "payout (EUR)", "error", "rows"]
    assert re.split(r"\s{2,}", lines[2].strip()) == headings
    figures = f"{first.share:.4f} {first.error:.4f} {first.payout:,} {first.payout_error:,.0f}"
    assert lines[4].split() == ["north", *figures.split(), "1,483"]
    assert f"{result.measured_part:.0%} of the money rests on measured differences" in str(result)
    assert not JARGON.search(str(result))


def test_a_statement_opens_with_the_amount_its_parts_and_the_main_reason(fund):
    for entry in fund.providers:
        opening = fund.statement(entry.name).partition("\n")[0]
        assert opening.startswith(f"{entry.name} gets {entry.payout:,} EUR of 500,000.00 EUR")
        assert f"a base of 25,000.00, plus {entry.payout_parts.size:,} for its size" in opening
        assert f"{abs(entry.payout_parts.value):,} for the measured value" in opening
    assert re.search("less than that .* helps the predictions less", fund.statement("upland"))
    assert [name for name in fund.shares if "at most its share" in fund.statement(name)] == [
        "upland"
    ]


def test_a_statement_names_no_part_that_is_zero_and_rounds_the_error(tables):
    result = quick_result(tables, target="x4", budget="500000")
    opening = " ".join(conclusion(result, result.providers[0]))
    assert "base" not in opening
    assert re.search(r"By chance it could have got about \d\d,000 more or less", opening)


@pytest.mark.parametrize(
    ("part", "reason"),
    [("equal_part", "the base is the same"), ("rows_part", "only 317 of its rows count")],
)
def test_the_main_reason_may_be_the_base_or_copies(part, reason):
    tables = gaussian_tables(317, 200, 250)
    result = quick_result(tables | {"a": np.tile(tables["a"], (2, 1))}, budget=10, **{part: 1})
    assert re.search(f"less than that .* {reason}", conclusion(result, result.providers[0])[-1])
    assert "None rests on measured differences" in basis_sentence(result)


def test_a_statement_shows_no_other_providers_figures_and_no_jargon(fund):
    own, *others = fund.providers
    for shown in (fund.statement(own.name), text_of(render_statement(fund, own.name))):
        assert f"{own.payout:,}" in shown
        assert not JARGON.search(shown)
        for other in others:
            figures = {f"{other.share:.2%}", f"{other.payout:,}", f" {other.rows:,} "}
            figures -= {"25,000.00"}  # everyone's base, and all that upland gets
            assert [private for private in (other.name, *figures) if private in shown] == []
    with pytest.raises(fedvol.InputError, match='no entry for "hub"'):
        fund.statement("hub")


def test_a_statement_names_the_model_that_was_really_fitted(fund):
    assert "The model fitted was a flexible one" in fund.statement("north")
    small = quick_result(patients(np.random.default_rng(0), a=200, b=200, c=30), target="x4")
    page = text_of(render_statement(small, "a"))
    assert "a linear one: a ridge regression on 3 features" in page
    assert "flexible" not in page


def test_a_class_label_gets_no_advice_on_units():
    frames = {}
    for name, rows in gaussian_tables(600, 600, 600, 600, columns=1).items():
        grades = (4 + rows[:, 0]).clip(1, 7) * (2.205 if name == "a" else 1)
        frames[name] = pl.DataFrame({"x": rows[:, 0], "grade": grades.round().astype(int)})
    told = {
        kind: fedvol.simulate(frames, target="grade", column={"grade": {"kind": kind}})
        for kind in ("number", "category")
    }
    assert "pounds rather than kilograms" in told["number"].statement("a")
    assert not re.search("kilograms|pounds|units", told["category"].statement("a"))


def test_the_command_writes_a_statement_for_each_provider_and_replaces_no_other_file(tmp_path):
    files = [write_csv(tmp_path / f"{n}.csv", t) for n, t in gaussian_tables(40, 90).items()]
    command = ["simulate", f"../up={files[0]}", files[1], "--statements", tmp_path / "out"]
    run(*command)
    pages = sorted((tmp_path / "out").iterdir())
    assert [page.name for page in pages] == ["%2E.%2Fup.html", "b.html"]
    assert "b has a share of" in pages[1].read_text()
    pages[1].write_text("my notes")
    with pytest.raises(fedvol.InputError, match="not something that --statements wrote"):
        run(*command)


def test_sensitivity_varies_the_judge_and_pays_for_variety_instead(fund, tables):
    found = {(one.kind, one.setting): one.shares for one in fund.sensitivity}
    paid = {name: tables[name] for name in fund.shares}
    variety = fedvol.simulate({name: rows[:, :3] for name, rows in paid.items()}, budget=1)
    assert found["variety", "measured"] == pytest.approx(variety.shares)
    peers = fedvol.simulate(tables, target="x4").shares
    by_peers = {name: peers[name] / (1 - peers["hub"]) for name in paid}
    assert found["judge", "peers"] == pytest.approx(by_peers)
    by_one = found["judge", "upland"]
    assert (by_one["upland"], sum(by_one.values())) == pytest.approx((fund.shares["upland"], 1))
    assert {kind for kind, _ in found} == {"judge", "variety", "column"}
    validate(with_sensitivity(fund).to_dict(), "result")


def test_sensitivity_shows_the_payouts_that_the_other_terms_would_give(fund, tables):
    found = {(one.kind, one.setting): one.paid_shares for one in fund.sensitivity}
    fewer = {name: rows[:, 1:] for name, rows in tables.items()}
    without = quick_result(fewer, **TERMS | {"target": "x3"}, judge="hub")
    paid = {entry.name: entry.paid_share for entry in without.providers}
    assert found["column", "x1"] == pytest.approx(paid, abs=0.02)  # its errors are drawn anew
    assert found["judge", "north"]["north"] == pytest.approx(fund.providers[0].paid_share)
    for one in found.values():
        assert sum(one.values()) == pytest.approx(1)
        assert min(one.values()) >= 0.05  # the base
    amount = f"{500_000 * found['column', 'x1']['north']:,.2f}"
    assert amount in render(fund)


def test_a_sample_shows_that_noise_moves_small_sites_payouts_more(tmp_path):
    sample = write_csv(tmp_path / "sample.csv", gaussian_tables(300, columns=6)["a"])
    (terms := tmp_path / "study.toml").write_text('budget = "1000.00"\nproviders = ["a", "b"]')
    shown = run("simulate", sample, "--study", terms, "--sizes", "1500,4500", "--json").stdout
    large = json.loads(shown)
    assert [(one["name"], one["rows"]) for one in large] == [("a", 1500), ("b", 4500)]
    assert sum(Decimal(one["payout"]) for one in large) == 1000
    assert large[0]["paid_share"] == pytest.approx(0.25, abs=0.05)
    small = fedvol.simulate_noise(sample, {"a": 150, "b": 450}, terms)
    assert small[0].payout_move > 3 * Decimal(large[0]["payout_move"]) > 0


@pytest.mark.parametrize(
    ("more", "phrase"),
    [
        (["--sizes", "100,many"], "takes each site's rows"),
        (["--sizes", "a=100,a=200"], "a name of its own"),
        (["--sizes", "100"], "two sites or more"),
        (["--sizes", "100,0"], "above 0"),
        (["--sizes", "100,99999999999"], "may come to"),
        (["--sizes", "100,200", "--check"], "only with --json"),
    ],
)
def test_sizes_that_make_no_sense_are_refused(tmp_path, more, phrase):
    sample = write_csv(tmp_path / "sample.csv", gaussian_tables(50)["a"])
    with pytest.raises(fedvol.InputError, match=phrase):
        run("simulate", sample, *more)
