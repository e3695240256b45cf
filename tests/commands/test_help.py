"""Help is quick and true."""

import subprocess
import sys

import click
import pytest

from fedvol.cli import cli
from fedvol.commands import study


@pytest.mark.parametrize("group", [cli, study.command], ids=["fedvol", "study"])
def test_a_group_lists_each_command_by_the_first_sentence_of_its_help(group):
    for name, (_, summary) in group.table.items():
        command = group.get_command(click.Context(group), name)
        assert (command.name, command.help.splitlines()[0]) == (name, summary)


@pytest.mark.parametrize("words", [[], ["study"]], ids=["fedvol", "study"])
def test_listing_the_commands_loads_no_large_library(words):
    script = (
        "import sys; from fedvol.cli import cli\n"
        f"cli({[*words, '--help']}, standalone_mode=False)\n"
        "assert not {'numpy', 'polars', 'grpc'} & set(sys.modules)"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.returncode == 0 and "Commands:" in done.stdout, done.stderr
