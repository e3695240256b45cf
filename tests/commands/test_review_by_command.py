"""An operator on another machine reviews a study, and the coordinator is killed meanwhile."""

import json
import re
import shlex
import subprocess
from contextlib import ExitStack

import pytest
from click.testing import CliRunner

import fedvol
from fedvol.cli import cli
from tests.faults.world import wait_until
from tests.support import FEDVOL, gaussian_tables

DICTIONARY = "name,kind,min,max\nx1,number,-5,5\nx2,number,-5,5\nx3,number,-5,5\n"


def run(line):
    return CliRunner().invoke(cli, shlex.split(line), catch_exceptions=False)


def test_a_review_survives_a_kill_and_ends_in_published_payouts(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tables = gaussian_tables(120, 90, 80)

    def serve(address):
        command = [*FEDVOL, "serve", "--state=state", f"--listen={address}"]
        process = stack.enter_context(subprocess.Popen(command, stderr=subprocess.DEVNULL))
        stack.callback(process.kill)
        return process

    def join(name):
        return fedvol.join(f"{name}.invite", tables[name], wait=False, trust_coordinator=True)

    with ExitStack() as stack:
        coordinator, access = serve("127.0.0.1:0"), tmp_path / "state/operator.json"
        wait_until(access.exists)
        run("study credential key --state state")
        (tmp_path / "dictionary.csv").write_text(DICTIONARY)
        run("study init dictionary.csv --name fund --providers a,b,c")
        operator = stack.enter_context(fedvol.Operator("key"))
        operator.create("study.toml", invitations=".", review=True, budget=900, currency="EUR")
        while not operator.wait("fund").can_publish:
            assert [join(name) for name in tables] == [None] * 3
        first = operator.result("fund")

        coordinator.kill()
        coordinator.wait()
        serve(json.loads(access.read_text())["local"]["address"])
        operator.patience = 120
        assert operator.result("fund") == first
        assert "waiting for your review" in run("study list --credential key").stdout
        assert join("a") is None

        run("study result fund --credential key --statements pages")
        assert "Do not pay by it" in (tmp_path / "pages/c.html").read_text()
        assert "valued again" in run("study remove fund c --reason Late. --credential key").stdout
        shown = run("study result fund --credential key --statements pages")
        assert sorted(page.stem for page in (tmp_path / "pages").iterdir()) == ["a", "b"]
        assert "payout (EUR)" in shown.stdout and "no provider has it" in shown.stderr
        assert join("a") is None
        run(re.search("fedvol (study publish .*)", shown.stderr)[1] + " --credential key")
        assert sum(join(name).providers[0].payout for name in "ab") == 900
        assert "Erased" in run("study delete fund --credential key").stdout


def test_a_credential_file_is_private_and_replaces_nothing(fedvol_federation, tmp_path):
    with fedvol.Operator(fedvol_federation.state) as operator:
        operator.save_credential(key := tmp_path / "key")
        with pytest.raises(fedvol.InputError, match="already exists"):
            operator.save_credential(key)
    assert key.stat().st_mode & 0o077 == 0


def test_an_invitation_is_not_taken_for_the_operators_credential(study):
    with pytest.raises(fedvol.InputError, match="not the operator's credential file"):
        fedvol.Operator(study.invitations["a"])
