"""Finds the terms' columns among a table's."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import lru_cache

from fedvol_client.reading.options import ReadOptions
from fedvol_client.reading.raw import RawTable
from fedvol_core.errors import InputError, listed, nearest, quoted
from fedvol_core.terms.columns import Column, folded, owners_of

GENERATED_NAME = re.compile(r"x[1-9]\d*")
ID_WORD = re.compile(r"(?i:(?:^|[\W_])(?:id|uuid|guid)$|^id[\W_])|[a-z](?:Id|ID)$")
INDEX_NAME = re.compile(
    r"|unnamed: \d+|__index_level_\d+__|index|idx|row ?_?(?:id|num|number|no|nr)?|rownames|#",
    re.IGNORECASE,
)

name_key = lru_cache(maxsize=1 << 12)(folded)


def is_id_name(name: str) -> bool:
    """Whether a column's name says that it identifies or numbers the rows."""
    return bool(ID_WORD.search(name) or INDEX_NAME.fullmatch(name))


class Wanted:
    """What is sought in a source. With no columns, every column is of interest."""

    def __init__(
        self, options: ReadOptions, columns: Sequence[Column] = (), names: Sequence[str] = ()
    ) -> None:
        self.options = options
        self.names = list(options.names or names)  # for a source with no header
        self._renames = {name_key(str(old)): new for old, new in options.rename.items()}
        self._owners = owners_of(columns)
        self.columns = list(columns)
        for setting in ("missing_values", "real_values"):  # the site's add to the terms'
            for name, values in getattr(options, setting).items():
                if (at := self.owner(name)) is not None:
                    both = (*getattr(self.columns[at], setting), *values)
                    self.columns[at] = replace(self.columns[at], **{setting: both})  # type: ignore[arg-type]

    def is_among(self, name: str, names: Iterable[str]) -> bool:
        """Whether an option names a table's column, as the table does or as the terms do."""
        return name_key(self.spelling(name)) in (name_key(self.spelling(one)) for one in names)

    def renamed(self, name: str) -> str:
        return self._renames.get(name_key(name), name.strip())

    def owner(self, name: str) -> int | None:
        """Which of the terms' columns a table's column is."""
        return self._owners.get(name_key(self.renamed(name)))

    def spelling(self, name: str) -> str:
        """What the terms call a table's column, or else its own name."""
        owner = self.owner(name)
        return self.renamed(name) if owner is None else self.columns[owner].name

    def count(self, names: Iterable[str]) -> int:
        """How many of the terms' columns are among `names`."""
        return len({self.owner(name) for name in names} - {None})

    def locate(self, table: RawTable) -> list[list[int]]:
        """Each column's position in `table`; in an array an embedding may take several."""
        found: list[list[int]] = [[] for _ in self.columns]
        for position, name in enumerate(table.names):
            if (owner := self.owner(name)) is not None:
                found[owner].append(position)
        for index, column in enumerate(self.columns):
            if len(found[index]) > 1:
                twins = listed([table.names[position] for position in found[index]])
                raise InputError(
                    f"{table.label} has more than one column that could be {quoted(column.name)}: "
                    f"{twins}. Remove or rename all but one."
                )
            if found[index] and name_key(own := table.names[found[index][0]]) != name_key(
                column.name
            ):
                table.report.note(f"Its column {quoted(own)} is read as {quoted(column.name)}.")
        absent = [index for index, positions in enumerate(found) if not positions]
        if absent and not self._by_position(table, found, absent):
            raise self._miss(table, [self.columns[index].name for index in absent])
        return found

    def _by_position(self, table: RawTable, found: list[list[int]], absent: list[int]) -> bool:
        columns = [self.columns[index] for index in absent]
        widths = [column.length if column.kind == "embedding" else 1 for column in columns]
        if (
            sum(widths) != table.unnamed
            or any(GENERATED_NAME.fullmatch(name_key(column.name)) for column in self.columns)
            or any(position < table.unnamed for positions in found for position in positions)
        ):
            return False
        start = 0
        for index, width in zip(absent, widths, strict=True):
            found[index] = list(range(start, start + width))
            start += width
        names = listed([column.name for column in columns])
        table.report.note(f"Its columns have no names and are taken in order as {names}.")
        return True

    def _miss(self, table: RawTable, absent: list[str]) -> InputError:
        if table.unnamed:
            return InputError(
                f"{table.label} has {table.unnamed} unnamed columns, which do not line up with "
                f"{listed([column.name for column in self.columns])}. Name them with --names."
            )
        spare = [name for name in table.names if name.strip() and self.owner(name) is None]
        start = f"{table.label} has no column {quoted(absent[0])}"
        if absent[1:]:
            start += f" (nor {listed(absent[1:])})"
        if table.guessed_encoding and not all(map(str.isascii, spare)) and not absent[0].isascii():
            return InputError(
                f"{start}. Read as {table.guessed_encoding}, its columns are "
                f"{listed(table.names, 20)}. If their letters look wrong, pass --encoding; "
                "otherwise map one with --rename."
            )
        holding = [name for name in spare if name_key(absent[0]) in name_key(name)]
        if guess := nearest(absent[0], spare) or (holding[0] if len(holding) == 1 else None):
            rename = quoted(f"{guess.strip()}={absent[0]}")
            return InputError(f"{start}. It has {quoted(guess)}: pass --rename {rename}.")
        return InputError(
            f"{start}. Its columns are {listed(table.names, 20) or 'none'}. Map one with "
            '--rename "ITS NAME=THE TERMS\' NAME", or pass --names if it has no header.'
        )
