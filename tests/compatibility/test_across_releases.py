"""A release's own client and coordinator, taken from git, work with today's."""

import io
import json
import os
import subprocess
import tarfile
from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.faults.world import overlapping, undisturbed, wait_until
from tests.support import FEDVOL, fedvol, write_csv

ROOT = Path(__file__).parents[2]
RELEASE = "f09ce32"  # 0.1.0
PACKAGES = ("fedvol", "core", "client", "server", "protos")


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    """Options for subprocess under which `python -m fedvol` runs the release's code."""
    command = ["git", "archive", RELEASE, *PACKAGES, "tests"]
    archive = subprocess.run(command, cwd=ROOT, capture_output=True)
    if archive.returncode:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs the whole git history")
    folder = tmp_path_factory.mktemp("released")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as tar:
        tar.extractall(folder, filter="data")
    path = os.pathsep.join(str(folder / name) for name in ("", *PACKAGES[1:]))
    options = {"cwd": folder, "env": os.environ | {"PYTHONPATH": path}}
    where = "import fedvol_core, fedvol; print(fedvol_core.__file__, fedvol.__file__, sep='\\n')"
    found = subprocess.check_output([FEDVOL[0], "-c", where], text=True, **options)
    assert all(Path(line).is_relative_to(folder) for line in found.splitlines())
    return options


def run_study(folder, tables, coordinator, clients, **settings):
    """The result that the operator gets and the one that each provider gets, as JSON values."""
    state, terms = folder / "coordinator", folder / "study.toml"
    columns = [f"x{number + 1}" for number in range(tables["a"].shape[1])]
    values = {"name": "test", "providers": list(tables), "columns": columns} | settings
    terms.write_text("".join(f"{key} = {json.dumps(value)}\n" for key, value in values.items()))
    with ExitStack() as stack:

        def start(options, *arguments):
            command = [*FEDVOL, *map(str, arguments)]
            process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **options)
            stack.enter_context(process)
            stack.callback(process.kill)
            return process

        start(coordinator, "serve", "--state", state, "--listen", "127.0.0.1:0")
        wait_until((state / "operator.json").exists)
        fedvol("study", "create", terms, "--state", state, "--invitations", folder, **coordinator)
        running = {
            name: start(
                options,
                *("join", folder / f"{name}.invite", write_csv(folder / f"{name}.csv", rows)),
                *("--state", folder / name, "--yes", "--json"),
            )
            for (name, rows), options in zip(tables.items(), clients, strict=True)
        }
        own = {name: json.loads(p.communicate(timeout=120)[0]) for name, p in running.items()}
        whole = fedvol("study", "result", "test", "--state", state, "--json", **coordinator)
    return json.loads(whole.stdout), own


def shares(result):
    return {provider["name"]: provider["share"] for provider in result["providers"]}


@pytest.mark.parametrize("settings", [{}, {"merge_radius": 0.4}], ids=["plain", "merging"])
@pytest.mark.parametrize("older", ["clients", "coordinator"])
def test_either_side_may_be_the_earlier_release(older, settings, released, tmp_path):
    tables = overlapping()
    coordinator = released if older == "coordinator" else {}
    clients = [released, {}, released] if older == "clients" else [{}, released, {}]
    whole, own = run_study(tmp_path, tables, coordinator, clients, **settings)
    assert sum(shares(whole).values()) == pytest.approx(1)
    assert {name: shares(result)[name] for name, result in own.items()} == shares(whole)
    if not settings:
        assert shares(whole) == pytest.approx(undisturbed(tables), abs=1e-9)
