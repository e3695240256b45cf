"""The files in deploy/, each checked by its own tool, and the commands in them run on loopback."""

import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from fedvol.api.operator import Operator
from tests.server.network.parts import (
    DEPLOY,
    ROOT,
    access,
    free_port,
    listening,
    program,
    running,
    until,
)
from tests.support import FEDVOL


def output(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, timeout=120, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done


@pytest.fixture
def here(tmp_path):
    """Rewrites a command's paths to temporary ones, and its addresses to loopback."""
    port, metrics = free_port(), free_port()
    changes = {
        r"(0\.0\.0\.0|coordinator):7433": f"127.0.0.1:{port}",
        r"[\d.]+:9433": f"127.0.0.1:{metrics}",
        "/var/lib/fedvol": f"{tmp_path}/state",
        "/invitations": f"{tmp_path}/invitations",
        "^/example| /example": f" {DEPLOY}/example",
    }

    def rewrite(words):
        for old, new in changes.items():
            words = [re.sub(old, new, word).strip() for word in words]
        assert "0.0.0.0" not in " ".join(words)
        return words

    rewrite.port, rewrite.metrics = port, metrics
    return rewrite


def starts(words, here, state, tmp_path):
    """Whether `fedvol WORDS` serves the operator, and stops cleanly."""
    with listening([*FEDVOL, *here(words)], tmp_path / "log", here.port) as process:
        until((state / "operator.json").exists)
        with Operator(state) as operator:
            assert operator.studies() == []
    return process.returncode == 0


def test_the_compose_files_commands_complete_a_study(here, tmp_path, keep, monkeypatch):
    config = output(
        program("docker-compose"), "-f", DEPLOY / "compose.yaml", "config", "--format", "json"
    )
    services = json.loads(config.stdout)["services"]
    mounts = [mount for service in services.values() for mount in service["volumes"]]
    assert all(Path(mount["source"]).is_file() for mount in mounts if mount["type"] == "bind")
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")

    coordinator, study = services.pop("coordinator"), services.pop("study")
    keep(listening([*FEDVOL, *here(coordinator["command"])], tmp_path / "log", here.metrics))
    output(*here(coordinator["healthcheck"]["test"][1:]))
    output(*study["entrypoint"], *here(study["command"]))
    output(*study["entrypoint"], *here(study["command"]))  # as on a second `up`
    providers = {
        name: keep(running([*FEDVOL, *here(service["command"])], tmp_path / name))
        for name, service in services.items()
    }
    assert len(providers) == 3
    for name, process in providers.items():
        assert process.wait(120) == 0, (tmp_path / name).read_text()
    with Operator(tmp_path / "state/coordinator") as operator:
        shares = operator.result("example").shares
    assert shares["north"] > shares["south"] > shares["east"] > 0


def test_the_images_default_command_serves_and_not_as_root(here, tmp_path):
    text = (DEPLOY / "Dockerfile").read_text()
    assert int(re.findall(r"(?m)^USER (\d+)", text)[-1]) > 0
    words = json.loads(re.search(r"(?m)^CMD (.*)", text)[1])
    assert starts(words, here, tmp_path / "state/coordinator", tmp_path)


def test_the_systemd_unit_verifies_and_its_command_serves(here, tmp_path):
    text = (DEPLOY / "fedvol.service").read_text()
    unit = tmp_path / "fedvol.service"
    unit.write_text(text.replace("/opt/fedvol/bin", str(Path(sys.executable).parent)))
    # A mistyped key is only a warning, which names the unit.
    assert "fedvol.service" not in output(program("systemd-analyze"), "verify", unit).stderr
    options = re.search("FEDVOL_OPTIONS=(.*)", text)[1]
    command = re.search("ExecStart=(.*)", text)[1].replace("$FEDVOL_OPTIONS", options)
    assert starts(shlex.split(command)[1:], here, tmp_path / "state", tmp_path)


def test_the_kubernetes_manifests_build_and_their_command_serves(here, tmp_path):
    text = output(program("kubectl"), "kustomize", DEPLOY / "kubernetes").stdout
    assert re.findall(r"(?m)^kind: (\w+)", text) == ["ConfigMap", "Service", "StatefulSet"]
    address = re.search(r"ADDRESS: (\S+)", text)[1]
    arguments = re.search(r"- args:\n((?: +- .*\n)+)", text)[1].replace("$(ADDRESS)", address)
    state = tmp_path / "state/coordinator"
    assert starts(re.findall(r"- (\S+)", arguments), here, state, tmp_path)
    assert json.loads((state / "operator.json").read_text())["public"]["address"] == address
    assert access(state)[1].address == f"127.0.0.1:{here.port}"


def test_the_workflow_is_valid():
    workflow = ROOT / ".github/workflows/ci.yml"
    assert not output(program("actionlint"), workflow).stdout
