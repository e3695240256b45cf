"""For a table that is read row by row: the options that ordinary reading would detect."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from fedvol_client.reading.batches import options_for, table_features
from fedvol_client.reading.matching import Wanted
from fedvol_client.reading.options import ReadOptions
from fedvol_client.reading.sources import Source, open_tables
from fedvol_core.errors import InputError
from fedvol_core.notes import Note
from fedvol_core.terms import Terms


def suggested_options(sources: Sequence[Source], terms: Terms, options: ReadOptions) -> list[Note]:
    """Notes on the options that each source seems to need, and on its first fault.

    This looks at the rows, so it is advice for the site and never part of a study.
    """
    if not options_for(terms, options).rowwise:
        return []
    wanted = Wanted(replace(options, rowwise=False), terms.read_columns, terms.names)
    notes = []
    with suppress(InputError):  # reading the table reports it
        for table in open_tables(sources, wanted, "", []):
            try:
                for _ in table_features(table, wanted):
                    pass
            except InputError as error:
                notes.append(Note("first-fault", {"fault": str(error)}))
            found = table.account.detected
            if lacking := {key: found[key] for key in found if getattr(options, key) is None}:
                notes.append(Note("options-suggested", {"source": table.label, "options": lacking}))
    return notes
