"""The page as a browser shows it."""

import dataclasses
import re

import numpy as np
import pytest

import fedvol
from fedvol.render.explaining import reasons, row_summaries
from fedvol.render.figures import percent
from fedvol.render.report import render
from tests.analysis.studies import COLUMNS, NAMES, TERMS, awkward_tables, run
from tests.support import gaussian_tables, write_csv

SCROLLING = """() => [...document.querySelectorAll(".scroll, table")]
  .filter(box => box.scrollWidth > box.clientWidth).map(box => box.closest("section").id)"""


@pytest.fixture
def show(browser, tmp_path):
    """Opens a page offline. It may load nothing else, and the browser may have no complaint."""
    context, trouble = browser.new_context(offline=True), []

    def opened(html):
        (path := tmp_path / "page.html").write_text(html, "utf-8")
        page = context.new_page()
        page.on("request", lambda r: r.url == path.as_uri() or trouble.append(r.url))
        page.on("console", lambda message: trouble.append(message.text))
        page.goto(path.as_uri())
        return page

    yield opened
    context.close()
    assert trouble == []


@pytest.fixture(scope="module")
def report(awkward):
    return render(awkward.result)


def texts(page, selector):
    return [text.strip() for text in page.locator(selector).all_text_contents()]


def assert_reads_well(page):
    assert page.evaluate("[...document.links].filter(a => !document.querySelector(a.hash))") == []
    page.set_viewport_size({"width": 390, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    assert page.evaluate(SCROLLING) == []
    # What is wider than the paper is cut off without a word.
    page.set_viewport_size({"width": 680, "height": 800})
    page.emulate_media(media="print")
    assert page.evaluate("document.documentElement.scrollWidth") <= 680


def printed_pages(page):
    return len(re.findall(rb"/Type\s*/Page\b", page.pdf(format="A4")))


def test_names_stay_text_in_every_section(show, report):
    page = show(report)
    assert page.locator("script, img").count() == 0
    assert page.title() == f"{TERMS['name']}: valuation report"
    assert set(texts(page, "#shares bdi")) == set(NAMES)
    for section in ("split", "alone", "spread"):
        assert set(NAMES) <= set(texts(page, f"#{section} th bdi")), section
    assert set(COLUMNS) <= set(texts(page, "#spread th"))
    assert set(texts(page, "#terms bdi")) == set(COLUMNS)
    assert_reads_well(page)
    assert printed_pages(page) <= 6


def test_the_page_shows_the_figures_of_the_result(show, report, awkward):
    page, result = show(report), awkward.result
    for entry in result.providers:
        row = page.locator("#shares tbody tr", has_text=entry.name).inner_text()
        assert f"{entry.share:.2%}" in row
        assert f"{entry.payout:,}" in row
        others = [name for name in NAMES if name != entry.name]
        figures = result.game.value(entry.name), 1 - result.game.value(*others)
        assert {*map(percent, figures)} <= set(texts(page, "#alone td"))
    assert "1,000.01" in texts(page, ".figures dd")
    assert texts(page, "#pairs td") == ["100", f"{100 / 431:.1%}", f"{100 / 217:.1%}"]
    assert "still count apart" in page.locator("#sensitivity").inner_text()
    why = page.locator(".card", has_text=NAMES[2]).inner_text()
    assert "Of its 450 rows, 67% repeat" in why
    assert 'more spread than the pool in "=2+2"' in why


def test_bars_are_as_long_as_the_shares_and_the_rows(show, report, awkward):
    entries = sorted(awkward.result.providers, key=lambda entry: -entry.share)
    figures = np.array([(e.share, e.rows / awkward.result.rows) for e in entries]).ravel()
    bars = show(report).locator("#shares i:not(.whisker)").all()
    widths = np.array([bar.bounding_box()["width"] for bar in bars])
    assert widths / widths[0] == pytest.approx(figures / figures[0], abs=0.01)


def test_spread_is_the_distance_from_the_pooled_mean_in_pooled_deviations(awkward):
    tables = {name: np.unique(rows, axis=0) for name, rows in awkward_tables().items()}
    pool = np.vstack([*tables.values()])
    for name, rows in tables.items():
        expected = np.sqrt((((rows - pool.mean(0)) / pool.std(0)) ** 2).mean(0))
        assert [*row_summaries(awkward.result)[name].spread.values()] == pytest.approx(expected)
        assert row_summaries(awkward.copies[name]) == {name: row_summaries(awkward.result)[name]}


def test_gaps_explain_the_share_that_falls():
    tables = gaussian_tables(100, 100)
    tables["b"][:60, 0] = np.nan
    result = fedvol.simulate(tables, missing="mean", omega=0.001)
    gappy = " ".join(reasons(result, result.providers[1], row_summaries(result)))
    assert result.shares["a"] > result.shares["b"]
    assert 'lack "x1" (60%)' in gappy


def test_a_statement_shows_nothing_of_the_others_entries(show, awkward):
    *others, own = awkward.result.providers
    page = show(render(awkward.copies[own.name]))
    shown = page.locator("body").inner_text()
    assert texts(page, "h1") == [own.name]
    assert {f"{own.share:.2%}", f"{own.payout:,}"} <= set(shown.split())
    for other in others:
        for private in (other.name, f"{other.share:.1%}", f"{other.share:.2%}", str(other.payout)):
            assert private not in shown
        assert str(other.rows) not in shown.split()
    assert_reads_well(page)


def test_join_writes_a_statement_with_rows_read_and_dropped(show, fedvol_federation, tmp_path):
    tables = gaussian_tables(100, 60)
    tables["a"][:7, 0] = np.nan
    invitations = fedvol_federation.create_study(
        name="pilot",
        providers=[*tables],
        columns=["x1", "x2", "x3"],
        publish="all",
        trust_coordinator=True,
    )
    table, path = write_csv(tmp_path / "a.csv", tables["a"]), tmp_path / "statement.html"
    command = ["join", invitations["a"], table, "--yes", "--trust-coordinator", "--report", path]
    run(*command, "--dry-run")  # whose page the statement may replace
    while "It holds 60.8% of the rows" not in run(*command, "--no-wait").stdout:
        fedvol.join(invitations["b"], tables["b"], wait=False, trust_coordinator=True)
    page = show(path.read_text("utf-8"))
    assert texts(page, "#rows td:not(.text)")[:4] == ["100", "7", "0", "93"]
    assert texts(page, "#shares bdi") == ["a", "b"]
    assert page.locator("#alone, #overlap").count() == 0
    assert texts(page, "#spread tbody th") == ["a"]


def test_two_hundred_providers_make_a_page_that_can_be_read(show):
    random = np.random.default_rng(0)
    sizes = random.lognormal(3.8, 0.6, 200).astype(int) + 20
    tables = {f"Clinic {i:03}": random.normal(size=(n, 2)) for i, n in enumerate(sizes)}
    for i in range(20):
        tables[f"Clinic {i:03}"] = np.vstack(
            [tables[f"Clinic {i:03}"], tables[f"Clinic 1{i:02}"][i:]]
        )
    result = fedvol.simulate(tables, omega=0.001, budget="2500000", merge_radius=0, tolerance=0.01)
    html = render(result)
    assert len(html) < 1 << 20
    page = show(html)
    assert set(texts(page, "#shares bdi")) == set(tables)
    closest = sorted(range(20), key=lambda i: i / sizes[100 + i])[:3]
    assert texts(page, "#pairs tbody th")[:3] == [
        f"Clinic {i:03} and Clinic 1{i:02}" for i in closest
    ]
    assert page.locator("#split").bounding_box()["height"] < 700
    assert_reads_well(page)
    assert printed_pages(page) <= 14


def test_a_result_read_from_json_makes_a_page_of_what_it_holds(awkward):
    again = fedvol.Result.from_json(awkward.result.to_json())
    assert 'id="alone"' in render(again)
    page = render(dataclasses.replace(again, _listing=None))
    assert 'id="alone"' not in page
    assert "does not say between whom" in page


def test_a_prediction_with_a_negative_share_reads_well(show):
    tables = gaussian_tables(100, 1000, 100, 200, columns=2)
    for name, slope in {"a": 1, "b": 1, "c": -1, "d": 1}.items():
        tables[name][:, 1] = slope * tables[name][:, 0]
    terms = {"target": "x2", "judge": "d", "model": "linear", "omega": 0.001, "budget": 10}
    page = show(render(fedvol.simulate(tables, **terms)))
    share, payout, *_ = texts(page, "#shares tbody tr:last-child [data-label]")
    assert share.startswith("−")
    first, *_, last = (bar.bounding_box() for bar in page.locator("#shares i:first-child").all())
    assert last["x"] + last["width"] == pytest.approx(first["x"], abs=1)  # both start at 0
    assert float(payout.split()[0]) < 1
    assert 'predict "x2"' in page.locator(".lead").inner_text()
    assert_reads_well(page)


def test_a_finished_study_that_a_provider_left_still_makes_a_page(fedvol_federation):
    tables = gaussian_tables(60, 50)
    invitations = fedvol_federation.create_study(
        name="s", providers=[*tables], columns=[*"xyz"], trust_coordinator=True
    )
    while None in [
        fedvol.join(invitations[n], tables[n], wait=False, trust_coordinator=True) for n in tables
    ]:
        pass
    run("leave", invitations["b"], "--yes")
    result = fedvol_federation.result("s")
    assert "coalition_values" not in result.to_dict()
    page = render(result)
    assert "Valuation report" in page
    assert 'id="alone"' not in page
