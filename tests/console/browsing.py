"""Using the console in Chromium.

With FEDVOL_SCREENSHOTS set to a folder, each page that `look` sees is saved there, wide and narrow.
"""

import os
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import expect

from tests.console.parts import technical_words

WIDE, NARROW = {"width": 1000, "height": 700}, {"width": 340, "height": 700}
UNLABELLED = """() => [...document.querySelectorAll("input:not([type=hidden]), select, textarea")]
  .filter(field => !field.labels.length && !field.ariaLabel).map(field => field.name)"""

expect.set_options(timeout=60_000)


@contextmanager
def tab_in(browser):
    """A tab that may load nothing from another host, and in which no policy or script may fail."""
    context, trouble = (
        browser.new_context(viewport=WIDE, device_scale_factor=1.5, ignore_https_errors=True),
        [],
    )
    context.set_default_timeout(60_000)
    tab = context.new_page()
    tab.on("request", lambda r: "://127.0.0.1:" in r.url[:20] or trouble.append(r.url))
    tab.on("pageerror", lambda error: trouble.append(error))
    tab.on("console", lambda m: m.text.startswith("Failed to load") or trouble.append(m.text))
    tab.on("dialog", lambda dialog: trouble.append(dialog.message))
    yield tab
    context.close()
    assert trouble == []


def look(page, name):
    """The page fits a narrow screen, speaks plainly, and has a label for each field."""
    page.wait_for_load_state()
    assert page.evaluate(UNLABELLED) == []
    assert technical_words(page.content()) == []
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


def upload(page, name, data):
    data = data if isinstance(data, bytes) else data.encode()
    page.locator("#file").set_input_files({"name": name, "mimeType": "text/csv", "buffer": data})
    press(page, "Continue with this file", "button")


def answer(page, **answers):
    """Fill in fields, by their names."""
    for name, value in answers.items():
        field = page.locator(f"[name={name}]")
        if field.first.get_attribute("type") in ("radio", "checkbox"):
            field.and_(page.locator(f"[value='{value}']")).check()
        elif field.evaluate("field => field.tagName") == "SELECT":
            field.select_option(value)
        else:
            field.fill(value)
