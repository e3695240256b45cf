"""Reads a provider's files and frames into the matrix that the terms describe.

A source is opened as a `RawTable` (`sources`), its columns are matched to the terms' (`matching`),
each is turned into features (`features`), and rows are kept or dropped (`batches`).
"""

from fedvol_client.reading.batches import read_batches, read_table
from fedvol_client.reading.completion import complete_terms
from fedvol_client.reading.options import ReadOptions
from fedvol_client.reading.report import ReadReport
from fedvol_client.reading.sources import Source, expand

__all__ = [
    "ReadOptions",
    "ReadReport",
    "Source",
    "complete_terms",
    "expand",
    "read_batches",
    "read_table",
]
