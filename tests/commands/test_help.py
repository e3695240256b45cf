"""Help is quick and true."""

import subprocess
import sys

import click
import pytest

from fedvol.cli import cli
from fedvol.commands import study
from fedvol.commands._help import USUAL, sections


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
    assert done.returncode == 0 and "study" in done.stdout, done.stderr


def leaves(group):
    for name in group.table:
        command = group.get_command(click.Context(group), name)
        yield from leaves(command) if isinstance(command, click.Group) else [command]


@pytest.mark.parametrize("command", [*leaves(cli)], ids=lambda command: command.name)
def test_help_opens_with_a_few_options_and_has_the_rest_under_headings(command):
    context = click.Context(command)
    found, shown = sections(context), command.get_help(context)
    assert len(found[USUAL]) <= 10
    assert all(f"\n{heading}:\n" in shown for heading in found)


def test_only_check_describes_the_reading_options():
    helps = {command.name: command.get_help(click.Context(command)) for command in leaves(cli)}
    assert [name for name, text in helps.items() if "--date-order" in text] == ["check"]
    assert "fedvol check --help" in helps["join"]


def test_garbage_is_collected_again_once_a_command_is_loaded():
    code = "import atexit, gc, fedvol.cli; atexit.register(lambda: print(gc.isenabled()))\n"
    command = [sys.executable, "-c", code + "fedvol.cli.main()", "check", "--help"]
    assert subprocess.check_output(command, text=True).endswith("True\n")
