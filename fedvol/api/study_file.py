"""Terms as users give them: a TOML file, keyword arguments, or both."""

import tomllib
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import tomlkit

from fedvol_core.errors import InputError
from fedvol_core.limits import MAX_TERMS_BYTES
from fedvol_core.terms import KEYS, Terms
from fedvol_core.terms.fields import Fields
from fedvol_io.files import read_small

StrPath = str | PathLike[str]


def settings_from(study: StrPath | None, overrides: Mapping[str, object]) -> dict[str, object]:
    """The file's settings, if there is a file, with `overrides` on top. Only keys are checked."""
    settings = {} if study is None else _read(Path(study))
    Fields(overrides, KEYS, "the terms")
    return settings | {key: value for key, value in overrides.items() if value is not None}


def with_target_kind(settings: Mapping[str, Any], kind: str) -> dict[str, object]:
    """The settings with `kind` among those of the target's column."""
    try:
        target, columns = settings["target"], settings.get("column", {})
        return {**settings, "column": columns | {target: columns.get(target, {}) | {"kind": kind}}}
    except (KeyError, TypeError, AttributeError):
        raise InputError("--target-kind describes the target. Name one with --target.") from None


def _read(path: Path) -> dict[str, object]:
    data = read_small(path, "a file of terms (`fedvol study init` writes one)", MAX_TERMS_BYTES)
    try:
        settings = tomllib.loads(data.decode("utf-8-sig"))
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save the terms as UTF-8.") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid TOML: {error}.") from None
    Fields(settings, KEYS, str(path))
    return settings


def write_settings(terms: Terms) -> str:
    """TOML that holds finished terms, with no comments."""
    settings = {key: value for key, value in terms.to_mapping().items() if value is not None}
    return visible(tomlkit.dumps(settings))


def visible(text: str) -> str:
    """TOML lets a string hold what an editor would hide, such as a change of direction."""
    return "".join(c if c.isprintable() or c == "\n" else f"\\U{ord(c):08x}" for c in text)
