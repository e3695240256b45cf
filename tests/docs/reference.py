"""Write the reference pages of the commands and of Python from the code.

python -m tests.docs.reference
"""

import dataclasses
import inspect
import re
from collections import Counter
from functools import cached_property
from pathlib import Path

import click

import fedvol
from fedvol.analysis.status import ProviderStatus, StudyStatus, StudySummary
from fedvol.cli import cli
from fedvol.receipts.checking import Verification

FOLDER = Path(__file__).resolve().parents[2] / "docs/reference"
MARK = "<!-- `make reference` writes this page from the code. Edit the code, not the page. -->"
SHARED_BY = 4  # an option of this many commands is described once
RETURNED = (StudySummary, StudyStatus, ProviderStatus, Verification)

COMMANDS_OPENING = """# Commands

Every command takes `--help`. A result goes to standard output, and everything else to standard
error. The exit status is 0 on success, 2 if a file, an option or the terms are at fault, and 1
for any other failure."""
PYTHON_OPENING = """# Python reference

These names, all at the top level of `fedvol`, are the whole interface. The
[guide](../guides/python.md) shows them at work. `**terms` stands for any of the
[terms](terms.md) as keywords, and `reading` for a site's [choices about its files](files.md)."""


def pages():
    """Each page's path and text."""
    return {FOLDER / "commands.md": _commands_page(), FOLDER / "python.md": _python_page()}


def _joined(*blocks):
    return "\n\n".join(filter(None, blocks))


def _table(headings, rows):
    if not rows:
        return ""
    lines = [headings, ["---"] * len(headings), *rows]
    return "\n".join(f"| {' | '.join(c.replace('|', ' or ') for c in line)} |" for line in lines)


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


def _options(command):
    context = click.Context(command)
    records = (
        one.get_help_record(context) for one in command.params if isinstance(one, click.Option)
    )
    return [(f"`{flags}`", _prose(" ".join(text.split()))) for flags, text in records]


def _commands_page():
    commands = dict(_leaves("fedvol", cli))
    uses = Counter(row for command in commands.values() for row in _options(command))
    shared = [row for row, count in uses.items() if count >= SHARED_BY]
    index = [
        (f"[`{words}`](#{words.replace(' ', '-')})", command.help.splitlines()[0])
        for words, command in commands.items()
    ]
    blocks = [MARK, COMMANDS_OPENING, _table(["Command", "What it does"], index)]
    for words, command in commands.items():
        usage = " ".join([words, *command.collect_usage_pieces(click.Context(command))]).strip()
        rows = _options(command)
        also = ", ".join(f"`{row[0].strip('`').split()[0]}`" for row in rows if row in shared)
        blocks += [
            f"## {words}",
            f"```text\n{usage}\n```",
            _prose(command.help),
            _table(["Option", "Meaning"], [row for row in rows if row not in shared]),
            also and f"[Shared options](#shared-options): {also}.",
        ]
    return _joined(*blocks, "## Shared options", _table(["Option", "Meaning"], shared)) + "\n"


def _signature(name, function):
    parameters = [
        one.replace(annotation=one.empty)
        for one in inspect.signature(function).parameters.values()
        if one.name not in ("self", "cls") and not one.name.startswith("_")
    ]
    text = re.sub(r"<[^>]*>+", "...", str(inspect.Signature(parameters)))
    text = text.replace("'", '"')  # as `ruff format` wants it, which also reads the manual
    if len(name + text) > 88:
        text = "(\n    " + ",\n    ".join(text[1:-1].split(", ")) + ",\n)"
    return f"```python\n{name}{text}\n```"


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
    attributes = _fields(kind) if returned and dataclasses.is_dataclass(kind) else []
    methods = []
    for member_name, member in _members(kind, inherited=not returned):
        doc = inspect.getdoc(member) or ""
        if isinstance(member, property | cached_property):
            attributes.append((f"`{member_name}`", " ".join(doc.split())))
        else:
            methods += [f"### {name}.{member_name}", _signature(member_name, member), doc]
    return [*blocks, _table(["Attribute", "Meaning"], attributes), *methods]


def _python_page():
    things = {name: getattr(fedvol, name) for name in sorted(fedvol.__all__, key=str.lower)}
    index = [
        (f"[`{name}`](#{name.lower()})", inspect.getdoc(thing).splitlines()[0])
        for name, thing in things.items()
    ]
    blocks = [MARK, PYTHON_OPENING, _table(["Name", "What it is or does"], index)]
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
