"""Describe fedvol's public surface as JSON, and find where one description breaks another.

    python tests/compatibility/surface.py > tests/compatibility/VERSION.json

A released version's description is never made again. Only public names are used here, so that this
file runs on any release.
"""

import dataclasses
import inspect
import json
from collections.abc import Mapping

import click
import numpy as np

import fedvol
from fedvol.cli import cli

BY_POSITION = ("POSITIONAL_ONLY", "POSITIONAL_OR_KEYWORD", "VAR_POSITIONAL")
BY_NAME = ("POSITIONAL_OR_KEYWORD", "KEYWORD_ONLY")
SPECIAL_METHODS = ("__call__", "__enter__", "__exit__", "_repr_html_")
# What `**terms` took in release 0.1.0, apart from the names of the study and its providers.
TERMS = (
    *("columns", "column", "target", "names", "missing", "max_dropped", "omega", "alpha"),
    *("merge_radius", "min_group", "match_cells", "utility", "components", "ridge", "value"),
    *("beta", "method", "tolerance", "max_evaluations", "seed", "publish", "budget", "deadline"),
)


def describe():
    """A map from each public thing to what a caller may rely on."""
    surface = {}
    for name in fedvol.__all__:
        thing = getattr(fedvol, name)
        if isinstance(thing, type) and issubclass(thing, Exception):
            surface[name] = {"bases": [base.__name__ for base in thing.__mro__]}
        else:
            surface[name] = {"parameters": _parameters(thing)}
    for name, value in _examples().items():
        surface |= _members(name, value)
        if hasattr(value, "to_json"):
            surface[f"{name} as JSON"] = {"fields": sorted(_fields(json.loads(value.to_json())))}
    return surface | _commands("fedvol", cli)


def breaks(promised, actual):
    """Sentences on what `actual` has removed or changed. Additions are no break."""
    for name, old in promised.items():
        if name not in actual:
            yield f"{name} is gone"
            continue
        for aspect, value in old.items():
            now = actual[name].get(aspect)
            if aspect == "parameters" and now is not None:
                yield from (f"{name}: {fault}" for fault in _signature_breaks(value, now))
            elif aspect in ("bases", "fields", "choices"):
                yield from (f"{name} lost {one}" for one in value if one not in (now or ()))
            elif aspect == "required":
                if not set(now) <= set(value):
                    yield f"{name} now requires {now}"
            elif now != value:
                yield f"{name}: {aspect} was {value}, and is {now}"


def _signature_breaks(old, new):
    named = {one["name"]: one for one in new}
    takes_any_keyword = any(one["kind"] == "VAR_KEYWORD" for one in new)
    for place, one in enumerate(old):
        name, now = one["name"], named.get(one["name"])
        if one["kind"] == "VAR_KEYWORD":
            # Such keywords are terms, and may be spelt out instead.
            lost = [key for key in one.get("keywords", ()) if key not in named]
            if lost and not takes_any_keyword:
                yield f"{lost} are no longer taken"
        elif now is None:
            yield f"{name} is gone"
        elif one["kind"] in BY_POSITION and (
            now["kind"] not in BY_POSITION or new.index(now) != place
        ):
            yield f"{name} has moved"
        elif one["kind"] in BY_NAME and now["kind"] not in BY_NAME:
            yield f"{name} is no longer taken by name"
        elif "default" in one and now.get("default") != one["default"]:
            yield f"{name} has another default"
    known = {one["name"] for one in old}
    for one in new:
        if one["name"] not in known and "default" not in one and "VAR_" not in one["kind"]:
            yield f"{one['name']} is new and required"


def _parameters(function):
    return [
        {"name": one.name, "kind": one.kind.name}
        | ({} if one.default is one.empty else {"default": _default(one.default)})
        | ({"keywords": TERMS} if one.kind is one.VAR_KEYWORD else {})
        for one in inspect.signature(function).parameters.values()
        if not one.name.startswith("_")
    ]


def _default(value):
    return repr(value) if isinstance(value, str | int | float | tuple | None) else "an object"


def _examples():
    """One of each kind of object that the interface hands out."""
    random = np.random.default_rng(0)
    tables = {name: random.normal(size=(60, 3)) for name in "abc"}
    result = fedvol.simulate(tables | {"copier": tables["a"]}, check=True, budget=100)
    choice = result.choose(own="a", prices={"b": 1, "c": 2, "copier": 1}, spend=2)
    with fedvol.Federation() as federation:
        return {
            "Federation": federation,
            "ReadOptions": fedvol.ReadOptions(),
            "Result": result,
            "Result.providers[]": result.providers[0],
            "Result.providers[].flags[]": next(f for p in result.providers for f in p.flags),
            "Result.game": result.game,
            "Result.sensitivity[]": result.sensitivity[0],
            "Choice": choice,
            "Choice.sellers[]": choice.sellers[0],
            "Choice.best": choice.best,
            "Comparison": fedvol.compare(tables, target="x3", methods=["VSV", "RVSV"]),
        }


def _members(owner, value):
    members = {}
    if dataclasses.is_dataclass(value):
        members[f"{owner} as a dataclass"] = {
            "fields": [f.name for f in dataclasses.fields(value) if not f.name.startswith("_")]
        }
    for name in dir(value):
        if name in SPECIAL_METHODS or not name.startswith("_"):
            member = getattr(value, name)
            if name == "__exit__" or not inspect.isroutine(member):
                members[f"{owner}: {name}"] = {}
            else:
                members[f"{owner}: {name}"] = {"parameters": _parameters(member)}
    return members


def _fields(value, place=""):
    """Each path in a JSON value, with the kind of what lies there unless that is null."""
    if isinstance(value, Mapping):
        return {path for key, one in value.items() for path in _fields(one, f"{place}.{key}")}
    if isinstance(value, list):
        return {place}.union(*(_fields(one, f"{place}[]") for one in value))
    if value is None:
        return {place}
    kind = {str: "text", bool: "boolean"}.get(type(value), "number")
    return {place, f"{place} ({kind})"}


def _commands(name, command):
    context = click.Context(command)
    places = [one for one in command.params if isinstance(one, click.Argument)]
    required = [one.opts[0] for one in command.params if one.required and one not in places]
    required += [f"argument {number}" for number, one in enumerate(places) if one.required]
    surface = {name: {"required": required}}
    for one in command.params:
        facts = {"nargs": one.nargs, "multiple": one.multiple}
        if isinstance(one.type, click.Choice):
            facts["choices"] = list(one.type.choices)
        if isinstance(one.default, str | int | float) and one.default is not False:
            facts["default"] = one.default
        if one.envvar:
            facts["envvar"] = one.envvar
        if one in places:
            surface[f"{name} argument {places.index(one)}"] = facts
        else:
            for flag in one.opts + one.secondary_opts:
                surface[f"{name} {flag}"] = facts | {"is_flag": one.is_flag}
    if isinstance(command, click.Group):
        for word in command.list_commands(context):
            surface |= _commands(f"{name} {word}", command.get_command(context, word))
    return surface


if __name__ == "__main__":
    lines = (f"{json.dumps(name)}: {json.dumps(facts)}" for name, facts in describe().items())
    print("{\n" + ",\n".join(lines) + "\n}")
