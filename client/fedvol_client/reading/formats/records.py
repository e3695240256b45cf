"""JSON Lines, and a JSON array of the same records."""

import json
from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np

from fedvol_client.reading import limits
from fedvol_client.reading.formats.textfile import TextFile
from fedvol_client.reading.matching import Wanted, name_key
from fedvol_client.reading.raw import Chunk, RawTable, check_width, series_of
from fedvol_core.errors import InputError, quoted

_Placed = tuple[int, dict[str, object]]

_NAMING_RECORDS = 1000


def open_records(file: TextFile, wanted: Wanted, is_array: bool) -> RawTable:
    """The table in JSON Lines, or with `is_array` in a JSON array, which is loaded whole."""
    unit = "record" if is_array else "line"
    loaded = list(_array(file)) if is_array else None

    def records() -> Iterator[_Placed]:
        for place, record in _lines(file) if loaded is None else loaded:
            if not isinstance(record, dict):
                raise InputError(
                    f'{file.label}, {unit} {place}: expected an object such as {{"age": 63}}.'
                )
            yield place, record

    names = _names(records(), wanted, file.label)

    def identity(key: str) -> int | str:
        owner = wanted.owner(key)
        return name_key(key) if owner is None else owner

    own = [identity(name) for name in names]

    def chunks(positions: Sequence[int], rows: int) -> Iterator[Chunk]:
        slots = {own[position]: slot for slot, position in enumerate(positions)}
        known: dict[str, int | None] = {}
        source = records()
        while batch := list(islice(source, min(rows // 4, limits.TEXT_VALUES // len(names)) + 1)):
            columns: list[list[object]] = [[None] * len(batch) for _ in positions]
            for row, (place, record) in enumerate(batch):
                for key, value in record.items():
                    if key not in known:
                        known[key] = slots.get(identity(key))
                    if (slot := known[key]) is not None and value is not None:
                        if columns[slot][row] is not None:
                            raise InputError(
                                f"{file.label}, {unit} {place}: {quoted(key)} is given twice, "
                                "under two spellings. Keep one."
                            )
                        columns[slot][row] = value
            places = np.array([place for place, _ in batch], dtype=np.int64)
            yield Chunk([series_of(column) for column in columns], places)

    form = f"{'JSON' if is_array else 'JSON Lines'} ({file.description})"
    guess, rivals = file.guessed_encoding, file.rivals
    return RawTable(file.label, form, names, chunks, unit, guessed_encoding=guess, rivals=rivals)


def _names(records: Iterator[_Placed], wanted: Wanted, label: str) -> list[str]:
    """Exports leave out null values, so a column may first appear far down."""
    spellings: dict[str, str] = {}
    for count, (_, record) in enumerate(records, start=1):
        for key in record:
            spellings.setdefault(name_key(key), key)
        check_width(label, len(spellings))
        if count % _NAMING_RECORDS == 0 and wanted.count(spellings.values()) == len(wanted.columns):
            break
    return list(spellings.values())


def _lines(file: TextFile) -> Iterator[tuple[int, object]]:
    for number, line in enumerate(file.lines(), start=1):
        if line.strip():
            yield number, _parsed(line.rstrip(), file.label, number)


def _array(file: TextFile) -> Iterator[tuple[int, object]]:
    lines, size = [], 0
    for line in file.lines():
        lines.append(line)
        if (size := size + len(line)) > limits.MAX_LOADED_BYTES:
            raise InputError(
                f"{file.label} is a JSON array of over {limits.MAX_LOADED_BYTES:,} bytes, which is "
                "the limit. Save it as JSON Lines."
            )
    records = _parsed("".join(lines), file.label, 1)
    return enumerate(records if isinstance(records, list) else [records], start=1)


def _parsed(text: str, label: str, line: int) -> object:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        raise InputError(
            f"{label}, line {line + error.lineno - 1}, character {error.colno}: this is not valid "
            f"JSON ({error.msg}). Save one complete object on each line."
        ) from error
    except (ValueError, RecursionError) as error:
        raise InputError(
            f"{label}, line {line}: a value is too long or too deeply nested. Correct it."
        ) from error
