"""The console in Chromium, with a real coordinator and clients in processes of their own.

With FEDVOL_SCREENSHOTS set to a folder, each page is also saved there, wide and narrow.
"""

import csv
import os
import zipfile
from decimal import Decimal
from pathlib import Path

import numpy as np
import pytest
from playwright.sync_api import expect

import fedvol
from tests.console.parts import DICTIONARY, real_console
from tests.server.network.parts import running, serving
from tests.support import FEDVOL, gaussian_tables, terms_of

SIZES = {"Leeds": 420, "Lyon": 300, "Porto": 180, "Tartu": 240}
WIDE, NARROW = {"width": 1000, "height": 700}, {"width": 340, "height": 700}
UNLABELLED = """() => [...document.querySelectorAll("input:not([type=hidden]), select, textarea")]
  .filter(field => !field.labels.length && !field.ariaLabel).map(field => field.name)"""

expect.set_options(timeout=120_000)


@pytest.fixture
def page(browser):
    """A tab that may load nothing from another host, and in which no policy or script may fail."""
    context, trouble = browser.new_context(viewport=WIDE, device_scale_factor=1.5), []
    context.set_default_timeout(120_000)
    tab = context.new_page()
    tab.on("request", lambda r: r.url.startswith("http://127.0.0.1:") or trouble.append(r.url))
    tab.on("pageerror", lambda error: trouble.append(error))
    tab.on("console", lambda m: m.text.startswith("Failed to load") or trouble.append(m.text))
    tab.on("dialog", lambda dialog: trouble.append(dialog.message))
    yield tab
    context.close()
    assert trouble == []


def look(page, name):
    """The page fits a narrow screen, and each of its fields has a label."""
    page.wait_for_load_state()
    assert page.evaluate(UNLABELLED) == []
    for kind, size in (("narrow", NARROW), ("wide", WIDE)):
        page.set_viewport_size(size)
        assert page.evaluate("document.documentElement.scrollWidth") <= size["width"], name
        if folder := os.environ.get("FEDVOL_SCREENSHOTS"):
            page.screenshot(
                path=Path(folder, f"{name}-{kind}.png"), full_page=True, caret="initial"
            )


def press(page, name, role="link"):
    """Use a link or a button from the keyboard."""
    page.get_by_role(role, name=name).first.press("Enter")


def download(page, name, folder):
    with page.expect_download() as started:
        press(page, name)
    started.value.save_as(path := folder / started.value.suggested_filename)
    return path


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


def create_from_a_dictionary(page, folder):
    press(page, "Start a study")
    (folder / "dictionary.csv").write_text(DICTIONARY)
    page.get_by_label("File", exact=True).set_input_files(folder / "dictionary.csv")
    look(page, "start")
    press(page, "Continue with this file", "button")
    page.get_by_label("What is the study called?").fill("stroke-2027")
    page.get_by_label("Who provides data?").fill("\n".join(SIZES))
    page.get_by_label("For the variety").check()
    expect(page.get_by_label("Which column identifies a person?")).to_be_hidden()
    page.locator("[name=people][value=yes]").check()
    page.get_by_label("Which column identifies a person?").select_option("patient")
    page.get_by_label("With exact summaries").check()
    page.locator("[name=paid][value=yes]").check()
    page.get_by_label("How much is divided?").fill("90,000")
    page.get_by_label("In which currency?").fill("eur")
    press(page, "Show the terms", "button")
    expect(page.locator("#budget-error")).to_contain_text("separator of thousands")
    look(page, "questions")
    page.get_by_label("How much is divided?").fill("90000")
    page.keyboard.press("Enter")
    expect(page.locator("main")).to_contain_text("90,000.00 EUR")
    look(page, "terms")
    press(page, "Create the study", "button")


def test_a_manager_goes_from_an_empty_coordinator_to_published_payouts(page, tmp_path, keep):
    state = tmp_path / "coordinator"
    keep(serving(state))
    _, link = keep(real_console(state))
    page.goto(link.partition("/login")[0])
    look(page, "login")
    page.goto(link)
    look(page, "empty")
    create_from_a_dictionary(page, tmp_path)
    expect(page.locator("#standing")).to_have_text("Waiting for providers to enrol")
    look(page, "created")
    with zipfile.ZipFile(download(page, "Download 4 invitations", tmp_path)) as files:
        files.extractall(tmp_path)
    press(page, "Leeds")
    expect(page.locator("pre")).to_contain_text("fedvol join Leeds.invite YOUR-TABLE")
    look(page, "provider")
    download(page, "Download the invitation", tmp_path)
    page.go_back()

    write_tables(tmp_path)

    def join(name):
        command = [*FEDVOL, "join", f"{name}.invite", f"{name}.csv", "--yes", "--trust-coordinator"]
        return keep(running(command, tmp_path / f"{name}.log", cwd=tmp_path))

    # From here until the review, the page is never loaded again.
    page.get_by_role("link", name="Porto").focus()
    clients = {"Leeds": join("Leeds")}
    expect(page.get_by_role("row", name="Leeds")).to_contain_text("Enrolled")
    expect(page.get_by_role("link", name="Porto")).to_be_focused()
    look(page, "joining")
    clients |= {name: join(name) for name in SIZES if name not in clients}
    press(page, "Review the result")

    expect(page.get_by_role("row", name="Tartu")).to_contain_text("flagged")
    expect(page.locator("#cautions")).to_contain_text("weight")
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
    expect(page.locator("main")).to_contain_text("The pooled scale")
    look(page, "publish")
    press(page, "Publish", "button")

    with download(page, "Download payouts", tmp_path).open(encoding="utf-8-sig") as file:
        payouts = {row["provider"]: Decimal(row["payout"]) for row in csv.DictReader(file)}
    assert [*payouts] == ["Leeds", "Lyon", "Porto"] and sum(payouts.values()) == 90_000
    for name, client in clients.items():
        assert client.wait(120) == 0
        assert f"{payouts[name]:,}" in (tmp_path / f"{name}.log").read_text()
        expect(page.get_by_role("row", name=name)).to_contain_text(f"{payouts[name]:,} EUR")
    assert fedvol.verify(download(page, "Download the receipt", tmp_path)).verified
    look(page, "result")
    press(page, "Choose sellers")
    page.get_by_label("A number of sellers").fill("2")
    page.keyboard.press("Enter")
    expect(page.locator("#choice")).to_contain_text("Buy from Leeds, Lyon")
    look(page, "choose")
    press(page, "stroke-2027")
    press(page, "See the result")
    press(page, "Read the report")
    expect(page.locator("#split svg")).to_be_visible()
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
