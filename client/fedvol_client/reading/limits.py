"""The stated limits of a provider's files, and the size of the pieces they are read in."""

MAX_COLUMNS = 20_000
MAX_CANDIDATES = 4096  # columns of a file, if fedvol is to choose among them
MAX_LINE = 16 << 20  # characters
MAX_STREAMED_BYTES = 256 << 30  # a compressed text file, unpacked
MAX_LOADED_BYTES = 2 << 30  # a workbook, .npz archive or JSON array, unpacked: these load whole
MAX_PACKING = 500  # gzip packs tables about 5 to 1, and filler 1,000 to 1
MAX_MEMBERS = 10_000  # files in a zip archive
MAX_SKIPPED = 10_000  # rows that an option skips at the top or the bottom
MAX_SHEET_CELLS = 100_000_000
MAX_MAGNITUDE = 1e145  # the squares of as many rows as a study allows still have a finite sum

BATCH_BYTES = 16 << 20  # small enough that each batch reuses the memory of the last
TEXT_VALUES = 1 << 20  # of a text file, in one chunk
# A statistics file that can only be read from its top comes in large chunks, and in only so many.
PASS_VALUES, MOST_PASSES = 32 << 20, 4
HEAD_ROWS = 100  # where a header is looked for
TAIL_ROWS = 100  # footnotes and statistics that may end a table
HANDFUL = 5  # different values, without which a file does not show how it writes numbers or dates


def most_unpacked(packed: int) -> int:
    """How many bytes a gzipped or zipped table of `packed` bytes may unpack to."""
    return min(MAX_STREAMED_BYTES, max(64 << 20, MAX_PACKING * packed))
