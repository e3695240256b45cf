"""The commands of the guides to variety and to Python, run as written, and the manual's links."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from fedvol_client.site.spending import ACCOUNT
from tests.conftest import ROOT
from tests.support import fedvol

GUIDE = (ROOT / "docs/trusted/example.md").read_text(encoding="utf-8")


def block(name):
    return re.search(rf"<!-- walk-through: {name} -->\n```\w*\n(.*?)```", GUIDE, re.DOTALL)[1]


def test_five_makes_in_processes_of_their_own_get_the_expected_shares(data, expected, tmp_path):
    (tmp_path / "shared").mkdir()
    (tmp_path / "shared/data").symlink_to(data)
    (work := tmp_path / "work").mkdir()
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    shell = {"cwd": work, "env": os.environ | {"PATH": path}, "text": True}
    serve = ["bash", "-c", f"exec {block('serve')}"]
    with subprocess.Popen(serve, stderr=subprocess.PIPE, **shell) as server:
        try:
            assert any("listening" in line for line in server.stderr)
            script = ["bash", "-e", "-c", block("study")]
            done = subprocess.run(script, capture_output=True, timeout=200, **shell)
            assert done.returncode == 0, done.stderr
            printed = fedvol(
                "study", "result", "used-cars", "--state", work / "coordinator", "--json"
            )
        finally:
            server.terminate()
    assert server.returncode == 0
    assert block("output") in done.stdout

    result, right = json.loads(printed.stdout), expected["pooled"]["uk_used_cars"]
    assert [provider["name"] for provider in result["providers"]] == right["providers"]
    for utility in ("volume", "per-dimension"):
        shares = [provider["shares_by_utility"][utility] for provider in result["providers"]]
        assert shares == pytest.approx(right[utility.replace("-", "_")], abs=0.002)
    assert result["approximate"]
    for provider in result["providers"]:
        log = (work / f"{provider['name']}.log").read_text()
        own = re.findall(r"^(\w+) +(0\.\d{4}) ", log, re.MULTILINE)
        assert own == [(provider["name"], f"{provider['share']:.4f}")]


@pytest.mark.parametrize(
    ("name", "shown", "runs"), [("simulate", "omega", 1), ("study", "epsilon", 2)]
)
def test_the_python_guides_examples_run(name, shown, runs, tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("FEDVOL_STATE", str(tmp_path / "state"))
    page = (ROOT / "docs/guides/python.md").read_text(encoding="utf-8")
    monkeypatch.chdir(tmp_path)
    program = re.search(rf"<!-- example: {name} -->\n```python\n(.*?)```", page, re.DOTALL)[1]
    for _ in range(runs):
        exec(program, {})
        assert shown in capsys.readouterr().out
    assert not Path(os.environ["FEDVOL_STATE"], ACCOUNT).exists()


def test_the_manuals_example_passes_in_a_users_own_test_suite(tmp_path):
    page = (ROOT / "docs/guides/python.md").read_text(encoding="utf-8")
    example = re.search(r"<!-- example: federation -->\n```python\n(.*?)```", page, re.DOTALL)[1]
    (tmp_path / "test_example.py").write_text(example)
    command = [sys.executable, "-m", "pytest", "-q", "test_example.py"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=200)
    assert "1 passed" in done.stdout, done.stdout


def test_every_link_in_the_manual_leads_somewhere():
    links = 0
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")]:
        for target in re.findall(r"\]\((?!https?:)([^)\s]+)\)", page.read_text(encoding="utf-8")):
            name, _, anchor = target.partition("#")
            path = page.parent / name if name else page
            assert path.exists(), f"{page.name}: {target}"
            if anchor:
                headings = re.findall(r"^#+ (.*)", path.read_text(encoding="utf-8"), re.MULTILINE)
                anchors = [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]
                assert anchor in anchors, f"{page.name}: {target}"
            links += 1
    assert links > 30


def test_the_manuals_index_and_the_sites_menu_name_every_page():
    docs = ROOT / "docs"
    pages = {page.relative_to(docs).as_posix() for page in docs.rglob("*.md")}
    for listing in (docs / "index.md", ROOT / "mkdocs.yml"):
        named = re.findall(r"[\w/-]+\.md", listing.read_text(encoding="utf-8"))
        assert {"index.md", *named} == pages, listing.name
