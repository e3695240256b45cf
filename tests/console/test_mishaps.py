"""What people do in a browser, in Chromium. All share one browser and one coordinator in memory."""

import io
import threading
from contextlib import contextmanager

import polars as pl
import pytest
import xlsxwriter
from playwright.sync_api import expect
from werkzeug.serving import make_server

from fedvol_client.transport.interface import Unreachable
from fedvol_core.protocol.phases import Phase
from tests.console.browsing import NARROW, answer, look, press, upload
from tests.console.parts import DICTIONARY, KEY, PLAIN, address, console_of
from tests.core.prediction.tasks import tables_of
from tests.faults.world import World
from tests.server.network.parts import Authority
from tests.support import gaussian_tables


class Console:
    """The console's pages on a port, behind a proxy that strips the Referer if there is TLS."""

    def __init__(self, world, tls=None):
        self.world, self.tls = world, tls
        self.server = make_server("127.0.0.1", 0, self.serve, threaded=True, ssl_context=tls)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server.port}"
        self.restart()

    def serve(self, environ, start):
        if self.tls:
            environ.pop("HTTP_REFERER", None)
        return self.app(environ, start)

    def restart(self):
        """Nothing that was in memory is left, log-ins included."""
        self.app = console_of(self.world, self.url)


@contextmanager
def visiting(page, world, tls=None):
    console = Console(world, tls)
    threading.Thread(target=console.server.serve_forever, args=(0.01,), daemon=True).start()
    page.goto(f"{console.url}/login?key={KEY}")
    yield console
    page.goto("about:blank")
    console.server.shutdown()


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    made = World(tmp_path_factory.mktemp("world"))
    yield made
    made.close()


@pytest.fixture
def console(page, world, keep):
    return keep(visiting(page, world))


def start(page, name, file="d.csv", data=DICTIONARY, **answers):
    press(page, "New study")
    upload(page, file, data)
    answer(page, **PLAIN | {"name": name} | answers)


def log_in_again(page):
    page.get_by_label("Link or key").fill(KEY)
    page.keyboard.press("Enter")


@pytest.mark.parametrize("day", ["31 June 2099", "30 June"])
def test_a_day_that_is_none_gets_an_error_beside_its_field(page, console, day):
    start(page, "dated", deadline=day)
    page.keyboard.press("Enter")
    expect(page.locator("#deadline-field .error")).to_contain_text(day)
    expect(page.locator("#deadline")).to_have_value(day)


def test_a_double_click_on_create_leads_to_the_new_study_and_so_does_back(page, console, world):
    start(page, "clicked twice")
    press(page, "Show the terms", "button")
    button = page.get_by_role("button", name="Create the study")
    button.wait_for()
    both, serve = threading.Barrier(2), console.app

    def slowly(environ, start):
        """The first click is not answered until the second has come."""
        if environ["REQUEST_METHOD"] == "POST":
            both.wait(60)
        return serve(environ, start)

    console.app = slowly
    button.evaluate("button => { button.click(); setTimeout(() => button.click(), 500); }")
    expect(page.locator("#next")).to_contain_text("Download 3 invitations")
    page.go_back()
    expect(page.get_by_role("heading", level=1)).to_have_text("clicked twice")


def test_answers_outlast_reload_back_and_a_restart(page, console, world):
    start(page, "kept", paid="yes", budget="90,000", currency="EUR")
    page.locator("[name=columns][value=weight]").uncheck()

    def all_is_there(budget):
        expect(page.locator("#budget")).to_have_value(budget)
        expect(page.locator("#name")).to_have_value("kept")
        expect(page.locator("[name=several][value=no]")).to_be_checked()
        expect(page.locator("[name=columns][value=weight]")).not_to_be_checked()

    page.reload()  # before anything was sent
    all_is_there("90,000")
    press(page, "Show the terms", "button")
    expect(page.locator("#budget-error")).to_be_visible()
    page.reload()
    all_is_there("90,000")
    answer(page, budget="500")
    press(page, "Show the terms", "button")
    expect(page.locator("#terms")).to_contain_text("500.00 EUR")
    page.go_back()
    all_is_there("500")
    answer(page, budget="600")
    console.restart()
    press(page, "Show the terms", "button")
    log_in_again(page)
    all_is_there("600")
    press(page, "Studies")
    expect(page.locator("#drafts")).to_contain_text("kept")
    look(page, "drafts")
    press(page, "kept")
    all_is_there("600")
    press(page, "Show the terms", "button")
    press(page, "Create the study", "button")
    expect(page.locator("#standing")).to_be_visible()
    assert world.operator.status("kept").terms.budget == 600


def test_a_download_waits_for_the_coordinator_and_then_arrives_once(page, console, world):
    def down(rpc, request, send):
        raise Unreachable("Cannot reach the coordinator.")

    page.goto(console.url + address(world.study(name="waited for")))
    files = []
    page.on("download", lambda file: files.append(file.suggested_filename))
    world.around = down
    press(page, "Download the terms")
    expect(page.get_by_role("heading", level=1)).to_have_text("The coordinator is down")
    world.around = None
    expect(page.get_by_role("heading", level=1)).to_have_text("waited for")
    for name in "cb":  # the page is live again, and has been through two more rounds of that
        world.operator.invite("waited for", name, days=-1)
        expect(page.locator("#next")).to_contain_text(f'"{name}"')
    assert files == ["waited-for.toml"]


def test_a_reason_for_leaving_a_site_out_is_never_silently_kept(page, console, world):
    study = world.study(gaussian_tables(60, 60, 60), name="reasons")
    removal = console.url + address(study, "/providers/0/remove")
    stale = page.context.new_page()
    for tab in (stale, page):
        tab.goto(removal)
    answer(page, reason="Pounds")
    page.keyboard.press("Enter")
    expect(page.locator(".told")).to_contain_text("goes on without")
    page.go_back()
    expect(page.locator("main")).to_contain_text("The reason on record is “Pounds”, and it cannot")
    look(page, "left-already")
    answer(stale, reason="Kilograms")
    stale.keyboard.press("Enter")
    expect(stale.locator(".refusal")).to_contain_text("cannot be changed")
    assert study.status.providers[0].departure.reason == "Pounds"


def test_a_flagged_peer_of_three_comes_with_why_it_stays_and_what_to_do(page, console, world):
    tables = tables_of(300, 300, 300)
    tables["p2"][:, 0] *= 50
    study = world.study(tables, name="peers", target="x4", review=True, budget="9", currency="EUR")
    page.goto(console.url + address(study.reach(Phase.REVIEW)))
    expect(page.locator("#next")).not_to_contain_text("remove")
    press(page, "Review the result")
    flag = page.locator("#cautions .caution", has_text="p2").first
    expect(flag).to_contain_text("takes at least 3")
    expect(flag).to_contain_text("cancel this study and start another")
    look(page, "peers")


def test_after_a_restart_no_site_is_ticked_for_a_new_invitation(page, console, world):
    study = world.study(gaussian_tables(60, 60, 60), name="restarted")
    page.goto(console.url + address(study))
    press(page, "Make new invitations")
    expect(page.get_by_role("checkbox", checked=False)).to_have_count(3)
    look(page, "invite")
    page.get_by_label("b", exact=True).check()
    press(page, "Make new invitations", "button")
    expect(page.locator("#next")).to_contain_text("Download the invitation")
    study.step("a")
    assert study.due() == ["b", "c"]


def test_publishing_from_a_stale_tab_shows_the_new_result(page, console, world):
    study = world.study(gaussian_tables(60, 70, 80), name="stale", review=True).reach(Phase.REVIEW)
    page.goto(console.url + address(study, "/result"))
    study.calls("c").leave()
    world.work()
    press(page, "Publish")
    expect(page.locator(".told")).to_contain_text("has changed")
    expect(page.locator("#shares tbody tr")).to_have_count(2)
    assert study.phase is Phase.REVIEW


def test_a_provider_that_is_listed_twice_gives_one_error(page, console):
    names = "Leeds\nYork\nLeeds"
    start(page, "twice", providers=names, use="prediction", target="ward", judge="York")
    page.keyboard.press("Enter")
    expect(page.locator(".error")).to_have_text(
        ['The provider "Leeds" appears twice in the list. Keep one.']
    )


def test_a_form_under_https_needs_no_referer(page, world, tmp_path):
    with visiting(page, world, Authority(tmp_path / "company").issue("127.0.0.1")):
        start(page, "under tls")
        press(page, "Show the terms", "button")
        press(page, "Create the study", "button")
        expect(page.get_by_role("heading", level=1)).to_have_text("under tls")


def test_on_a_phone_an_errors_link_and_the_report_show_what_they_are_for(page, console, world):
    page.set_viewport_size(NARROW)
    start(page, "phone", providers="one", paid="yes", budget="1,000", currency="EUR")
    press(page, "Show the terms", "button")
    for link, field in (("How much is divided?", "budget"), ("Who provides", "providers")):
        press(page, link)
        expect(page.locator(f"#{field}-error")).to_be_in_viewport(ratio=1)
    tables = gaussian_tables(60, 70, 80)
    study = world.study(tables, name="read on a phone", budget="1250000", currency="EUR")
    page.goto(console.url + address(study.reach(Phase.DONE), "/report#split"))
    for one in world.operator.result(study.name).providers:
        payout = page.locator("#shares").get_by_text(f"{one.payout:,}")
        expect(payout).to_be_in_viewport(ratio=1)


def test_a_copied_study_asks_again_for_trust_and_offers_its_judge(page, console, world):
    study = world.study(name="last year", target="x5", judge="a")
    page.goto(console.url + address(study))
    press(page, "Start another like it")
    press(page, "Continue with this study", "button")
    expect(page.locator("#judge")).to_have_value("a")
    expect(page.locator("#accept_trust")).not_to_be_checked()
    look(page, "copied")


def test_a_target_of_a_few_whole_numbers_is_asked_about(page, console, world):
    rows = "".join(f"{n * 7 % 101}.5,{n % 3 + 1}\n" for n in range(120))
    start(page, "grades", "rows.csv", f"size,grade\n{rows}", use="prediction", target="size")
    expect(page.locator("#target_kind-field")).to_be_hidden()
    answer(page, target="grade")
    press(page, "Show the terms", "button")
    expect(page.locator("#target_kind-error")).to_be_visible()
    answer(page, privacy="other")
    look(page, "prediction")
    answer(page, target_kind="category", privacy="trusted", accept_trust="y")
    press(page, "Show the terms", "button")
    expect(page.locator("#terms")).to_contain_text('grade (one of "1", "2" and "3"')
    look(page, "trusted-terms")


AS_WRITTEN = """Variable,Type,Range,Values
age,Whole number,18-110,
admitted,Date,5 Jan 2020 to 1 Feb 2027,
smoker,Y/N,,
sex,Binary,,M/F
state,Category,,F = fully alert; D = drowsy
coma,Category,,1: alert | 2: unconscious
arm,Category,,"A (aspirin), P (placebo)"
"""
REDCAP = """Variable / Field Name,Form Name,Field Type,Field Label,\
"Choices, Calculations, OR Slider Labels",Text Validation Type OR Show Slider Number,\
Text Validation Min,Text Validation Max,Identifier?
record_id,intake,text,Record,,,,,
born,intake,text,Born,,date_ymd,,,y
age,intake,text,Years,,integer,18,100,
weight,intake,text,Kilograms,,number,30,200,
side,intake,radio,Side,"1, Left | 2, Right",,,,
"""


@pytest.mark.parametrize(
    ("text", "columns"),
    [
        (
            AS_WRITTEN,
            [
                "age (a number; clipped to at least 18 and at most 110)",
                "admitted (a date; clipped to at least 2020-01-05 and at most 2027-02-01)",
                "smoker (yes or no)",
                'sex (one of "M" and "F"',
                'state (one of "F" and "D"',
                'coma (one of "1" and "2"',
                'arm (one of "A" and "P"',
            ],
        ),
        (
            REDCAP,
            ["age (a number; clipped", "weight (a", 'side (one of "1" and "2"', "born (an id"],
        ),
    ],
    ids=["as people write it", "REDCap"],
)
def test_a_dictionary_makes_the_columns_that_it_means(page, console, text, columns):
    start(page, "described", data=text)
    expect(page.locator(".lead")).to_contain_text("the data dictionary")
    look(page, f"dictionary-{len(columns)}")
    press(page, "Show the terms", "button")
    for words in columns:
        expect(page.locator("#terms")).to_contain_text(words)


def test_an_unclear_cell_of_a_dictionary_is_named_and_the_file_can_be_replaced(page, console):
    press(page, "New study")
    upload(page, "list.csv", AS_WRITTEN.replace("18-110", "adults"))
    error = page.locator("#file-error")
    expect(error).to_contain_text('"list.csv", line 2: the range of "age" is "adults"')
    page.reload()
    expect(error).to_contain_text("Write a range as 18-110")
    look(page, "unclear")
    upload(page, "list.csv", AS_WRITTEN)
    expect(page.get_by_label("admitted")).to_be_checked()


def test_a_workbook_with_two_sheets_offers_them(page, console):
    with xlsxwriter.Workbook(file := io.BytesIO()) as book:
        pl.DataFrame({"version": [1, 2], "by": ["A", "B"]}).write_excel(book, "Changes")
        pl.read_csv(AS_WRITTEN.encode()).write_excel(book, "Variables")
    press(page, "New study")
    upload(page, "trial.xlsx", file.getvalue())
    page.get_by_label("Variables").check()
    look(page, "sheets")
    page.get_by_role("button", name="Continue", exact=True).click()
    expect(page.get_by_label("admitted")).to_be_checked()
