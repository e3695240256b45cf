"""A group that imports a command only to run it, so that `fedvol --help` is quick."""

import pkgutil
from collections.abc import Mapping
from typing import Any

import click

Commands = Mapping[str, tuple[str, str]]  # each one's "module:name", and its help's first sentence


class LazyGroup(click.Group):
    def __init__(self, *args: Any, headings: Mapping[str, Commands], **given: Any) -> None:
        super().__init__(*args, **given)
        self.headings = headings
        self.table = {name: entry for part in headings.values() for name, entry in part.items()}

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.table)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.table:
            return None
        command: click.Command = pkgutil.resolve_name(f"{__package__}.{self.table[cmd_name][0]}")
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for heading, part in self.headings.items():
            with formatter.section(heading):
                formatter.write_dl([(name, summary) for name, (_, summary) in part.items()])
