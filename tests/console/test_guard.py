"""Who is served, which forms count, and that users' text stays text."""

import io
import time
import zipfile

import pytest

from fedvol.console import guard
from fedvol_core.protocol.phases import Phase
from tests.console.parts import DICTIONARY, KEY, PLAIN, URL, Page, Visitor, address
from tests.support import gaussian_tables


@pytest.fixture
def study(world):
    return world.study(name="secret-study", review=True, budget="100").reach(Phase.REVIEW)


def requests_to(app, study, method):
    """An address of the study for every route of the application that takes `method`."""
    status, routes = study.status, app.url_map.bind("")
    values = {"study_id": status.study_id, "result_id": status.result_id, "place": 0}
    values["draft_id"] = "0" * 32
    found = [
        routes.build(rule.endpoint, {key: values[key] for key in rule.arguments}, method)
        for rule in app.url_map.iter_rules()
        if method in rule.methods and rule.endpoint != "login"
    ]
    assert len(found) >= 10
    return found


@pytest.mark.parametrize("method", ["GET", "HEAD", "OPTIONS", "POST"])
def test_nothing_is_served_without_the_log_in(app, world, study, method):
    paths, stranger = [*requests_to(app, study, method), "/no/such/page"], Visitor(app)
    stranger.open("/login?key=wrong")
    world.around = lambda *call: pytest.fail("the coordinator was called")
    answers = [stranger.open(path, method) for path in paths]
    assert {answer.status_code for answer in answers} == {401}
    assert len({answer.data for answer in answers}) == 1


@pytest.mark.parametrize("key", ["", "wrong", KEY[:-1], KEY + "k", "é" * 43])
def test_only_the_key_logs_in(app, key):
    visitor = Visitor(app)
    assert visitor.open("/login", "POST", data={"key": key}).status_code == 401
    assert visitor.get("/").code == 401
    visitor.open("/login", "POST", data={"key": f" {URL}/login?key={KEY} "})
    assert visitor.get("/").code == 200


def test_a_copied_cookie_is_of_no_use_after_logging_out(app, manager):
    name, thief = app.config["SESSION_COOKIE_NAME"], Visitor(app)
    token = manager.get("/new").form()["csrf_token"]
    cookie = manager.client.get_cookie(name, "127.0.0.1")
    assert cookie.http_only and cookie.same_site == "Lax"
    thief.client.set_cookie(name, cookie.value, domain="127.0.0.1")
    assert thief.get("/").code == 200
    manager.open("/logout", "POST", data={"csrf_token": token})
    assert (manager.get("/").code, thief.get("/").code) == (401, 401)


def test_a_log_in_ends_by_itself(manager, monkeypatch):
    later = time.time() + guard.LOGIN_SECONDS + 1
    monkeypatch.setattr(time, "time", lambda: later)
    assert manager.get("/").code == 401


@pytest.mark.parametrize(
    ("origin", "token", "code"),
    [
        ("https://other.example", "own", 403),
        ("http://127.0.0.1:8000", "own", 403),
        ("null", "own", 403),
        (None, "none", 400),
        (URL, "another log-in's", 400),
    ],
)
def test_a_form_from_another_origin_changes_nothing(
    app, world, study, manager, origin, token, code
):
    holder = manager if token == "own" else Visitor(app).log_in()
    data = {} if token == "none" else {"csrf_token": holder.get("/new").form()["csrf_token"]}
    before, headers = world.contents(), {"Origin": origin} if origin else {}
    for path in requests_to(app, study, "POST"):
        assert manager.open(path, "POST", data=data, headers=headers).status_code == code, path
    assert world.contents() == before


def test_following_a_link_changes_nothing(app, world, study, manager):
    before = world.contents()
    for path in requests_to(app, study, "GET"):
        answer = manager.open(path)
        assert answer.status_code in (200, 410), path
        assert "default-src 'none'" in answer.headers["Content-Security-Policy"]
        assert answer.headers["Cache-Control"] == "no-store"
    assert world.contents() == before


@pytest.mark.parametrize("host", ["other.example", "127.0.0.1.other.example:7434", "[::2]", "a b"])
def test_a_foreign_host_gets_nothing_even_with_the_key(app, host):
    answer = Visitor(app).open(f"/login?key={KEY}", headers={"Host": host})
    assert (answer.status_code, answer.mimetype) == (400, "text/plain")
    assert "Set-Cookie" not in answer.headers


@pytest.mark.parametrize("tunnel", ["http://localhost:9000", "http://[::1]:9000"])
def test_any_name_of_loopback_serves_as_through_a_tunnel(app, tunnel):
    answer = Visitor(app).open(f"/login?key={KEY}", base_url=tunnel, follow_redirects=False)
    assert answer.status_code == 303


def test_a_large_upload_is_refused_in_words(manager):
    page = manager.upload("sample.csv", b"0" * (21 << 20))
    assert page.code == 413 and "at most 20 MiB" in page.text


def test_a_damaged_zip_is_refused_in_words(manager):
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_LZMA) as archive:
        archive.writestr("t.csv", "a,b\n" + "1,2\n" * 50)
    data = packed.getvalue()
    page = manager.upload("sample.zip", data[:44] + b"\xff" * 8 + data[52:])
    assert '"sample.zip" is damaged' in page.text


def test_a_sample_with_too_many_columns_is_refused_before_they_are_examined(manager):
    text = ",".join(f"c{number}" for number in range(5000)) + "\n" + ",".join(["1.5"] * 5000)
    assert "has 5,000 columns" in manager.upload("sample.csv", text.encode()).text


NAMES = ["<script>", '"><img src=x>', "../{{7*7}}?#", "=1+1"]


def test_a_provider_named_script_stays_text(app, world, manager):
    tables = dict(zip(NAMES, gaussian_tables(60, 70, 80, 90).values(), strict=True))
    tables["<script>"][:, 0] *= 1000  # so that a flag names it too
    study = world.study(tables, name="</title><script>/..", review=True)
    manager.submit(manager.get(address(study, "/providers/0/invite")))
    pages = [manager.get(address(study, "/providers/0"))]
    study.invite("<script>")
    study.reach(Phase.REVIEW)
    removal = manager.get(address(study, "/providers/1/remove"))
    pages += [removal, manager.submit(removal, reason="<script>alert(1)</script>\u202e")]
    world.work()
    answers = [manager.open(path) for path in requests_to(app, study, "GET")]
    pages += [Page(answer) for answer in answers if answer.mimetype == "text/html"]
    pages.append(manager.submit(manager.get(address(study, "/choose")), pick="2"))
    pages.append(manager.submit(manager.get("/new"), 1))
    pages.append(manager.submit(pages[-1], name="<script>"))
    for page in pages:
        scripts = [script.text for script in page.html.select("script")]
        assert scripts in ([], [app.jinja_env.globals["script"]]), page.path
        assert not page.html.select("img") and "\u202e" not in page.text
    assert sum("<script>" in page.text for page in pages) > 15
    assert "'=1+1" in manager.open(address(study, "/payouts.csv")).text


def test_names_stay_inside_the_archive_and_the_notes_commands(manager):
    questions = manager.upload("../../dictionary.csv", DICTIONARY)
    names = {"name": 'a"/b', "providers": "../up\n-$(x) y\nX y\nCON\n???\nZürich"}
    answer = manager.open(
        manager.submit(manager.submit(questions, **PLAIN | names)).link("Download 6")
    )
    assert answer.headers["Content-Disposition"].endswith("a-b-invitations.zip")
    files = zipfile.ZipFile(io.BytesIO(answer.data))
    stems = ["up", "x-y.2", "X-y.3", "_43ON", "unnamed", "Zürich"]
    assert files.namelist() == [f"{stem}.{end}" for stem in stems for end in ("invite", "txt")]
    assert "fedvol join x-y.2.invite " in files.read("x-y.2.txt").decode()
