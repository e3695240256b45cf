"""A console on the in-memory coordinator, a visitor without a browser, and a real console."""

import io
import re
from contextlib import contextmanager

from bs4 import BeautifulSoup
from werkzeug.datastructures import MultiDict

from fedvol import Operator
from fedvol.console.app import create_app
from fedvol_core.terms import KEYS
from tests.server.network.parts import running, until
from tests.support import FEDVOL

URL, KEY = "http://127.0.0.1:7434", "k" * 43
DICTIONARY = """name,kind,min,max,categories
patient,id,,,
age,number,18,110,
pressure,number,0,300,
weight,number,0,400,
ward,category,,,medical|surgical
"""
PLAIN = {"name": "pilot", "providers": "north\r\n south \r\n\r\neast"}
PLAIN |= {"use": "variety", "several": "no", "paid": "no"}
_UNSEEN = ("csrf_token", "once")
_TECHNICAL = re.compile(
    rf"--[a-z]+|`|\b[a-z]+_[a-z_]+\b|\b(?:{'|'.join(KEYS)}) = |\b(?:omega|alpha|secret|blocks?|plan"
    r"|shapes?|gram|tokens?|credential|first provider|sent cells|for cells|traceback)\b",
    re.IGNORECASE,
)


def technical_words(html):
    """Names of terms, options and steps of the protocol. The note for a site may have them."""
    body = BeautifulSoup(html, "html.parser").body
    for aside in body.select("script, #invitation pre, bdi, option"):
        aside.decompose()
    return _TECHNICAL.findall(body.get_text(" "))


def console_of(world, url=URL):
    app = create_app(lambda: Operator(world.state, world), url, KEY)
    app.testing = True  # so that a fault is raised, and not shown as a page
    return app


def address(study, rest=""):
    return f"/studies/{study.status.study_id}{rest}"


class Page:
    def __init__(self, response):
        self.response, self.code = response, response.status_code
        self.path = response.request.full_path.removesuffix("?")
        self.html = BeautifulSoup(response.data, "html.parser")

    @property
    def text(self):
        return " ".join(self.html.body.get_text(" ").split())

    def texts(self, selector):
        return [" ".join(found.get_text(" ").split()) for found in self.html.select(selector)]

    def link(self, text):
        return self.html.find("a", string=re.compile(text))["href"]

    def errors(self):
        """Each error, by the field that it stands beside."""
        return {one["id"].removesuffix("-error"): one.text for one in self.html.select(".error")}

    def form(self, place=0):
        """What a browser would send of a form as it stands."""
        values = MultiDict()
        for field in self.html.select("main form[method=post]")[place].select("[name]"):
            name, kind = field["name"], field.get("type", field.name)
            if kind == "textarea":
                values.add(name, field.text.removeprefix("\r\n"))
            elif kind == "select":
                values.add(name, (field.select_one("[selected]") or field.option)["value"])
            elif kind not in ("button", "file", "radio", "checkbox") or field.has_attr("checked"):
                values.add(name, field.get("value", ""))
        return values

    def answers(self):
        return {name: values for name, values in self.form().lists() if name not in _UNSEEN}


class Visitor:
    def __init__(self, app):
        self.client = app.test_client()

    def open(self, path, method="GET", base_url=URL, **options):
        options.setdefault("follow_redirects", True)
        return self.client.open(path, base_url, method=method, **options)

    def log_in(self):
        assert self.open(f"/login?key={KEY}").status_code == 200
        return self

    def get(self, path):
        return Page(self.open(path))

    def submit(self, page, place=0, **typed):
        values = page.form(place)
        for name, value in typed.items():
            values.setlist(name, value if isinstance(value, list) else [value])
        return Page(self.open(page.path, "POST", data=values, headers={"Origin": URL}))

    def upload(self, name, text, page=None):
        data = text if isinstance(text, bytes) else text.encode()
        return self.submit(page or self.get("/new"), file=(io.BytesIO(data), name))


@contextmanager
def real_console(state, *options):
    """`fedvol console` on a free port. Yields the process and the link that it printed."""
    log = state.parent / "console.log"
    command = [*FEDVOL, "console", "--state", state, "--listen", "127.0.0.1:0", *options]
    with running(command, log) as process:
        until(lambda: process.poll() is not None or re.search(r"key=\S+\n", log.read_text()))
        assert process.poll() is None, log.read_text()
        yield process, re.search(r"http\S+key=\S+", log.read_text())[0]
    assert "Traceback" not in log.read_text()
