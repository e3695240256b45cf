"""REDCap's exports, in which a row belongs to one form or event and is blank for the others."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from fedvol_client.reading.matching import name_key
from fedvol_client.reading.raw import Chunk, RawTable
from fedvol_client.reading.values.kinds import sample

# As a raw export names them, and as one with labels does.
_INSTRUMENT = ("redcap_repeat_instrument", "repeat instrument")
_EVENT = ("redcap_event_name", "event name")


def has_forms(table: RawTable) -> bool:
    return any(name_key(name) in (*_INSTRUMENT, *_EVENT) for name in table.names)


def main_rows(table: RawTable) -> RawTable:
    """`table` without the rows of repeating forms, unless these hold all of its values."""
    keys = list(map(name_key, table.names))
    if (form := next((at for at, key in enumerate(keys) if key in _INSTRUMENT), None)) is None:
        return table
    fields = [at for at in range(1, len(keys)) if keys[at] not in (*_INSTRUMENT, *_EVENT)]
    forms, *columns = sample(table, [form, *fields])
    if not any(column.filter(forms.is_null()).count() for column in columns):
        return table

    def chunks(positions: Sequence[int], rows: int) -> Iterator[Chunk]:
        for chunk in table.chunks([*positions, form], rows):
            if (is_main := chunk.columns[-1].is_null()).any():
                places = np.asarray(chunk.places)[is_main.to_numpy()]
                yield Chunk([column.filter(is_main) for column in chunk.columns[:-1]], places)

    return replace(table, chunks=chunks, head=None)
