"""FILE and NAME=FILE arguments."""

from collections.abc import Sequence
from pathlib import Path

from fedvol.commands._reading import source_of
from fedvol_client.reading.formats.databases import is_url
from fedvol_core.errors import InputError, quoted


def named_files(arguments: Sequence[str]) -> dict[str, list[Path | str]]:
    """Each provider's files. A bare file is named by its stem; a NAME may be given again."""
    files: dict[str, list[Path | str]] = {}
    bare = set()
    for argument in arguments:
        name, equals, rest = argument.partition("=")
        path: Path | str
        if is_url(argument):
            path = source_of(argument)
            name = argument.partition("?")[0].rpartition("/")[2]
            bare.add(name)
        elif equals and name and is_url(rest):
            path = source_of(rest)
        elif not (equals and name) or Path(argument).exists():
            path = Path(argument)
            name = (
                path.resolve().name if path.is_dir() else Path(path.name.removesuffix(".gz")).stem
            )
            bare.add(name)
        else:
            path = Path(rest).expanduser()
        if name in files and name in bare:
            raise InputError(
                f"{files[name][0]} and {path} would both be called {quoted(name)}. "
                "Name the providers yourself, as NAME=FILE."
            )
        files.setdefault(name, []).append(path)
    return files
