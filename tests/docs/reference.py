"""Write the reference pages of the commands and of Python from the code.

python -m tests.docs.reference
"""

import dataclasses
import inspect
import re
from functools import cached_property
from pathlib import Path

import click

import fedvol
from fedvol.analysis.status import ProviderStatus, StudyStatus, StudySummary
from fedvol.cli import cli
from fedvol.commands._help import READING, sections
from fedvol.receipts.checking import Verification

FOLDER = Path(__file__).resolve().parents[2] / "docs/reference"
MARK = "<!-- `make reference` writes this page from the code. Edit the code, not the page. -->"
SHARED = ("Saving the result", "Network", READING)  # the headings that are described once
RETURNED = (StudySummary, StudyStatus, ProviderStatus, Verification)

COMMANDS_OPENING = """# Commands

Every command takes `--help`. A result goes to standard output, and everything else to standard
error. The exit status is 0 on success, 2 if a file, an option or the terms are at fault, and 1
for any other failure. `--json` prints JSON and nothing else.

A provider's `--state DIR` is where its keys and sent messages are kept: by default `$FEDVOL_STATE`,
or else its app folder. An operator's names the coordinator's state folder. Other options that
several commands share [stand at the end](#saving-the-result)."""
PYTHON_OPENING = """# Python reference

These names, all at the top level of `fedvol`, are the whole interface. The
[guide](../guides/python.md) shows them at work. `**terms` stands for any of the
[terms](terms.md) as keywords, and `reading` for a site's [choices about its files](files.md)."""


def pages():
    """Each page's path and text."""
    return {FOLDER / "commands.md": _commands_page(), FOLDER / "python.md": _python_page()}


def _joined(*blocks):
    return "\n\n".join(filter(None, blocks))


def _leaves(words, command):
    if not isinstance(command, click.Group):
        yield words, command
        return
    context = click.Context(command)
    for name in command.list_commands(context):
        yield from _leaves(f"{words} {name}", command.get_command(context, name))


def _prose(text):
    """Help as Markdown: bare options become code."""
    parts = inspect.cleandoc(text).replace("\b\n", "").split("`")
    parts[::2] = (re.sub(r"(?<![\w-])--[a-z][a-z-]*", r"`\g<0>`", part) for part in parts[::2])
    return "`".join(parts)


def _usage(words, command, shared):
    """The usage, with those options by name that are not described below it."""
    pieces = command.collect_usage_pieces(click.Context(command))[1:]
    return "```text\n" + " ".join(filter(None, [words, *pieces, *shared])) + "\n```"


def _listed(records):
    lines = (f"- `{flags}`: {_prose(' '.join(text.split()))}" for flags, text in records)
    return "\n".join(lines)


def _commands_page():
    blocks, shared = [MARK, COMMANDS_OPENING], {heading: {} for heading in SHARED}
    for words, command in _leaves("fedvol", cli):
        own, named = [], []
        for heading, records in sections(click.Context(command)).items():
            for flags, text in records:
                name = flags.split()[0]
                if heading in SHARED:
                    shared[heading][flags] = text
                    named.append("[READING...]" if heading == READING else f"[{name}]")
                elif name in ("--state", "--json"):
                    named.append(f"[{name}]")
                elif name not in ("--help", "-h,"):
                    own.append((flags, text))
        usage = _usage(words, command, dict.fromkeys(named))
        blocks += [f"## {words}", usage, _prose(command.help), _listed(own)]
    for heading, records in shared.items():
        blocks += [f"## {heading}", _listed(records.items())]
    return _joined(*blocks) + "\n"


def _signature(name, function):
    parameters = [
        one.replace(annotation=one.empty)
        for one in inspect.signature(function).parameters.values()
        if one.name not in ("self", "cls") and not one.name.startswith("_")
    ]
    text = re.sub(r"<[^>]*>+", "...", str(inspect.Signature(parameters)))
    return f"`{name}{text}`".replace("'", '"')


def _fields(kind):
    """A dataclass's own fields, each with the comment beside it."""
    source = inspect.getsource(kind)
    found = re.findall(r"^    ([a-z]\w*): [^#\n]*(?:# (.*))?$", source, re.MULTILINE)
    return [
        (f"`{name}`", comment and f"{comment[0].upper()}{comment[1:]}.") for name, comment in found
    ]


def _members(kind, inherited):
    owners = [one for one in kind.__mro__ if one.__module__.startswith("fedvol")]
    names = (name for owner in (owners if inherited else [kind]) for name in vars(owner))
    for name in dict.fromkeys(names):
        member = getattr(kind, name, None)
        if not name.startswith("_") and (
            inspect.isroutine(member) or isinstance(member, property | cached_property)
        ):
            yield name, member


def _class_blocks(kind):
    name, returned = kind.__name__, kind in RETURNED
    made_by_users = not (returned or kind is fedvol.Result or issubclass(kind, Exception))
    blocks = [_signature(name, kind) if made_by_users else "", inspect.getdoc(kind)]
    members = _fields(kind) if returned and dataclasses.is_dataclass(kind) else []
    for member_name, member in _members(kind, inherited=not returned):
        is_method = inspect.isroutine(member) and not isinstance(member, cached_property)
        shown = _signature(member_name, member) if is_method else f"`{member_name}`"
        members.append((shown, " ".join((inspect.getdoc(member) or "").split())))
    return [*blocks, "\n".join(f"- {shown}: {doc}".rstrip(": ") for shown, doc in members)]


def _python_page():
    things = {name: getattr(fedvol, name) for name in sorted(fedvol.__all__, key=str.lower)}
    blocks = [MARK, PYTHON_OPENING]
    for name, thing in (things | {kind.__name__: kind for kind in RETURNED}).items():
        blocks.append(f"## {name}")
        if isinstance(thing, type):
            blocks += _class_blocks(thing)
        else:
            blocks += [_signature(name, thing), inspect.getdoc(thing)]
    text = re.sub(r"docs/reference/(\w+\.md)", r"[\1](\1)", _joined(*blocks))
    return re.sub(r"docs/((?:\w+/)?[\w-]+\.md)", r"[\1](../\1)", text) + "\n"


if __name__ == "__main__":
    for path, page in pages().items():
        path.write_text(page, encoding="utf-8")
