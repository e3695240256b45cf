"""The tutorial's commands, run as written."""

import csv
import os
import re
import signal
import subprocess
import sys
from decimal import Decimal
from pathlib import Path

import pytest

from tests.conftest import ROOT

PAGE = (ROOT / "docs/tutorial.md").read_text(encoding="utf-8")
BLOCKS = re.findall(r"(<!-- keeps running -->\n)?```(\w+)\n(.*?)```", PAGE, re.DOTALL)


def second_terminal(command):
    """Run `command` aside until the script ends, on a free port and unseen by `wait`."""
    return f"""({command.strip()} --listen 127.0.0.1:0 >serve.log 2>&1 &)
until grep -qs listening serve.log; do sleep 0.1; done
"""


@pytest.mark.skipif(sys.platform == "win32", reason="needs bash")
def test_the_tutorial_ends_with_the_whole_fund_paid_out(tmp_path):
    steps = [
        second_terminal(text) if aside else text for aside, kind, text in BLOCKS if kind == "sh"
    ]
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    with (log := tmp_path / "printed").open("w") as printed:
        shell = subprocess.Popen(
            ["bash", "-ec", "".join(steps)],
            cwd=tmp_path,
            env=os.environ | {"PATH": path},
            stdin=subprocess.DEVNULL,
            stdout=printed,
            stderr=printed,
            start_new_session=True,
        )
        try:
            status = shell.wait(200)
        finally:
            os.killpg(shell.pid, signal.SIGKILL)
    assert status == 0, log.read_text()
    # The flag has a margin of over twenty deviations of the noise, but its figure may differ.
    (flag,) = (text.partition(" 0.3")[0] for _, kind, text in BLOCKS if kind == "text")
    for words in (flag, "epsilon 3", "shares of robust volume"):
        assert words in log.read_text(), log.read_text()

    printed = "".join(path.read_text() for path in (log, *tmp_path.glob("*.log")))
    assert not re.findall(r"(?i).*\b(?:cells?|omega|blocks?|pots?|releases?)\b.*", printed)

    with (tmp_path / "payouts.csv").open(encoding="utf-8-sig") as file:
        payouts = {row["provider"]: Decimal(row["payout"]) for row in csv.DictReader(file)}
    assert list(payouts) == ["city", "coast", "valley"]
    assert sum(payouts.values()) == 100_000 and min(payouts.values()) > 10_000
    assert f"{payouts['valley']:,}" in (tmp_path / "valley.log").read_text()
    assert (tmp_path / "valley-disclosure.html").exists()
