"""The console in Chromium, with a real coordinator and clients in processes of their own."""

import csv
import re
import shlex
import zipfile
from decimal import Decimal

import numpy as np
from playwright.sync_api import expect

import fedvol
from tests.console.browsing import answer, download, look, press, upload
from tests.console.parts import DICTIONARY, real_console
from tests.server.network.parts import running, serving
from tests.support import FEDVOL, gaussian_tables, terms_of

SIZES = {"St Mary's": 2100, "Lyon": 1500, "Porto": 900, "Tartu": 1200}


def write_tables(folder):
    """Tartu weighs its patients in pounds."""
    random = np.random.default_rng(0)
    for name, size in SIZES.items():
        rows = random.normal([62, 135, 78], [12, 18, 11], (size, 3))
        rows[:, 2] *= 2.2 if name == "Tartu" else 1
        wards = random.choice(["medical", "surgical"], size)
        with (folder / f"{name}.csv").open("w", newline="") as file:
            table = csv.writer(file)
            table.writerow(["patient", "age", "pressure", "weight", "ward"])
            table.writerows([f"p{n}", *rows[n].round(1), wards[n]] for n in range(size))


def create_from_a_dictionary(page):
    """Only the questions that have no answer yet are answered."""
    press(page, "Start a study")
    look(page, "start")
    upload(page, "dictionary.csv", DICTIONARY)
    page.get_by_label("What is the study called?").fill("stroke-2027")
    page.get_by_label("Who provides data?").fill("\n".join(SIZES))
    expect(page.get_by_label("Private (recommended)")).to_be_checked()
    expect(page.get_by_label("Which column identifies a person?")).to_be_hidden()
    answer(page, use="variety", several="yes", person="patient", paid="yes", budget="90,000")
    press(page, "Show the terms", "button")
    expect(page.locator("#budget-error")).to_contain_text("separator of thousands")
    expect(page.locator("#currency-error")).to_contain_text("Give the currency")
    look(page, "questions")
    answer(page, budget="90000", currency="eur")
    page.keyboard.press("Enter")
    expect(page.locator("main")).to_contain_text("90,000.00 EUR")
    expect(page.locator("#leaves")).to_contain_text("with random noise added")
    look(page, "terms")
    press(page, "Create the study", "button")


def test_a_manager_goes_from_an_empty_coordinator_to_published_private_payouts(
    page, tmp_path, keep
):
    state = tmp_path / "coordinator"
    keep(serving(state))
    _, link = keep(real_console(state))
    page.goto(link.partition("/login")[0])
    look(page, "login")
    page.goto(link)
    look(page, "empty")
    create_from_a_dictionary(page)
    expect(page.locator("#leaves .label")).to_have_text("Private")
    expect(page.locator("#standing")).to_have_text("Waiting for providers to enrol")
    look(page, "created")
    with zipfile.ZipFile(download(page, "Download 4 invitations", tmp_path)) as files:
        files.extractall(tmp_path)
    press(page, "St Mary's")
    expect(page.locator("pre")).to_contain_text("fedvol join St-Marys.invite YOUR-TABLE")
    look(page, "provider")
    (tmp_path / "St-Marys.invite").unlink()  # this one goes by the name that the browser gives it
    download(page, "Download the invitation", tmp_path)
    page.go_back()

    write_tables(tmp_path)

    def join(name):
        """As the covering note says."""
        note = (tmp_path / f"{name}.txt".replace("St Mary's", "St-Marys")).read_text()
        words = shlex.split(re.findall("fedvol (join .*)", note)[-1])
        command = [*FEDVOL, *(f"{name}.csv" if w == "YOUR-TABLE" else w for w in words), "--yes"]
        return keep(running(command, tmp_path / f"{name}.log", cwd=tmp_path))

    # From here until the review, the page is never loaded again.
    page.get_by_role("link", name="Porto").focus()
    clients = {"Lyon": join("Lyon")}
    expect(page.get_by_role("row", name="Lyon")).to_contain_text("Enrolled")
    expect(page.get_by_role("link", name="Porto")).to_be_focused()
    look(page, "joining")
    clients |= {name: join(name) for name in SIZES if name not in clients}
    press(page, "Review the result")

    expect(page.get_by_role("row", name="Tartu")).to_contain_text("flagged")
    expect(page.locator("#cautions")).to_contain_text("weight")
    expect(page.locator(".draft")).to_be_visible()
    look(page, "review")
    press(page, "Leave out Tartu")
    page.get_by_label("Why?").fill("Its weights are in pounds.")
    look(page, "leave-out")
    page.keyboard.press("Enter")
    press(page, "Review the result")
    expect(page.locator("#cautions")).to_contain_text("Its weights are in pounds.")
    assert clients.pop("Tartu").wait(120) == 1
    assert [client.poll() for client in clients.values()] == [None] * 3
    press(page, "Publish")
    expect(page.locator("main")).to_contain_text("Its weights are in pounds.")
    look(page, "publish")
    press(page, "Publish", "button")

    with download(page, "Download payouts", tmp_path).open(encoding="utf-8-sig") as file:
        payouts = {row["provider"]: Decimal(row["payout"]) for row in csv.DictReader(file)}
    assert {*payouts} == {*clients} and sum(payouts.values()) == 90_000
    for name, client in clients.items():
        assert client.wait(120) == 0
        assert f"{payouts[name]:,}" in (tmp_path / f"{name}.log").read_text()
        expect(page.get_by_role("row", name=name)).to_contain_text(f"{payouts[name]:,} EUR")
    assert fedvol.verify(download(page, "Download the receipt", tmp_path)).verified
    look(page, "result")
    press(page, "Porto")
    expect(page.locator("#payout")).to_contain_text(f"Porto gets {payouts['Porto']:,} EUR")
    look(page, "payout")
    statement = download(page, "Download its statement", tmp_path).read_text()
    assert f"{payouts['Porto']:,}" in statement and f"{payouts['Lyon']:,}" not in statement
    press(page, "Read its statement")
    expect(page.locator(".kicker")).to_have_text("Provider's statement")
    look(page, "statement")
    page.go_back()
    page.go_back()
    press(page, "Choose sellers")
    page.get_by_label("A number of sellers").fill("2")
    page.keyboard.press("Enter")
    expect(page.locator("#choice")).to_contain_text("Buy from St Mary's, Lyon")
    look(page, "choose")
    press(page, "stroke-2027")
    press(page, "See the result")
    press(page, "Read the report")
    expect(page.locator("#split i").first).to_be_visible()
    look(page, "report")
    page.goto(link)
    expect(page.get_by_role("row", name="stroke-2027")).to_contain_text("Done")
    look(page, "studies")
    press(page, "stroke-2027")
    press(page, "Delete the study")
    expect(page.get_by_role("heading", level=1)).to_have_text("Delete the study?")
    look(page, "delete")
    press(page, "Delete the study", "button")
    expect(page.locator("main")).to_contain_text("There are no studies yet")


def test_a_page_outlasts_its_coordinator_and_keeps_names_as_text(page, tmp_path, keep):
    state, name = tmp_path / "coordinator", "<script>alert(1)</script>"
    tables = dict.fromkeys([name, *map(str, range(999))], gaussian_tables(1)["a"])
    with serving(state):
        with fedvol.Operator(state) as operator:
            operator.create(terms_of(tables))
        _, link = keep(real_console(state))
        page.goto(link)
        press(page, "test")
        page.get_by_label("Find a provider").fill("half typed")
        look(page, "many")
    expect(page.locator("#connection")).to_contain_text("The coordinator is down")
    expect(page.get_by_role("link", name=name)).to_be_visible()

    with serving(state), fedvol.Operator(state) as operator:  # on another port
        operator.remove("test", "0")
        expect(page.locator(".figures")).to_contain_text("Removed")
        expect(page.locator("#connection")).to_be_empty()
        expect(page.get_by_role("link", name=name)).to_be_visible()
        expect(page.get_by_label("Find a provider")).to_have_value("half typed")
        assert page.locator("main script").count() == 0

    page.reload()
    expect(page.get_by_role("heading", level=1)).to_have_text("The coordinator is down")
    look(page, "down")
    with serving(state):
        expect(page.get_by_role("heading", level=1)).to_have_text("test")
