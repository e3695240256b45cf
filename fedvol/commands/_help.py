"""Help that shows a command's usual options first, and the others under headings."""

import functools
from collections.abc import Callable
from typing import Any

import click

Command = Callable[..., Any]
Decorator = Callable[[Command], Command]

USUAL = "Options"
READING = "Reading files and databases"
DESCRIBES_READING = "check"  # the one command whose help lists those options


class HeadedOption(click.Option):
    def __init__(self, *args: Any, heading: str, **given: Any) -> None:
        super().__init__(*args, **given)
        self.heading = heading


def option_under(heading: str) -> Callable[..., Decorator]:
    """A `click.option` whose options a `HeadedCommand` lists under `heading`."""
    return functools.partial(click.option, cls=HeadedOption, heading=heading)


def sections(ctx: click.Context) -> dict[str, list[tuple[str, str]]]:
    """A command's options and their help, by heading."""
    found: dict[str, list[tuple[str, str]]] = {USUAL: []}
    for option in ctx.command.get_params(ctx):
        if isinstance(option, click.Option) and (record := option.get_help_record(ctx)):
            heading = option.heading if isinstance(option, HeadedOption) else USUAL
            found.setdefault(heading, []).append(record)
    return found


class HeadedCommand(click.Command):
    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for heading, records in sections(ctx).items():
            with formatter.section(heading):
                if heading == READING and self.name != DESCRIBES_READING:
                    formatter.write_text(
                        f"`fedvol {DESCRIBES_READING} --help` lists these, such as --sheet, "
                        "--rename and --query."
                    )
                else:
                    formatter.write_dl(records)
