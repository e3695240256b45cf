"""The documents of a trusted study become checked, typed values here. Inner code trusts them."""

import dataclasses
import hashlib

import numpy as np

from fedvol_core import limits
from fedvol_core.arrays import Floats, Ints
from fedvol_core.protocol.wire import parse, require
from fedvol_core.trusted.ledger import COARSE_GRIDS, Overlap
from fedvol_core.trusted.plan import Assignment, Layout
from fedvol_core.trusted.resale import SAMPLE_CELLS
from fedvol_core.trusted.tokens import TOKEN_BYTES, Cells, halves
from fedvol_core.utilities import packed
from fedvol_core.utilities.scale import Moments, Scale
from fedvol_protos import documents_pb2 as pb

# Sums of such values over all providers, and of their squares, stay finite.
LARGEST_MEAN = 1e140
LARGEST_SQUARES = 1e300
LARGEST_WHITENING = 1e12  # and its reciprocal is the least that the largest entry may be


def read_moments(enrolment: pb.Enrolment, features: int) -> Moments:
    """The count, mean and squares of each feature, checked to be finite and in range."""
    require(
        len(enrolment.count) == len(enrolment.mean) == len(enrolment.squares) == features,
        f"The enrolment must have a count, a mean and squares for each of {features} features.",
    )
    require(
        0 < max(enrolment.count) <= limits.MAX_ROWS, "The enrolment counts no rows or too many."
    )
    mean, squares = np.array(enrolment.mean), np.array(enrolment.squares)
    require(
        (np.abs(mean) <= LARGEST_MEAN).all()
        and ((squares >= 0) & (squares <= LARGEST_SQUARES)).all(),
        f"The enrolment's means must be finite and within {LARGEST_MEAN:g}, and its squares finite "
        "and not negative.",
    )
    count = np.array(enrolment.count, dtype=np.int64)
    require(not squares[count < 2].any(), "The enrolment has a spread where it has no two values.")
    return Moments(count, mean, squares)


def read_scale(roster: pb.Roster, features: int) -> Scale:
    """The pooled mean and deviation of each feature, checked to be finite and in range."""
    mean, deviation = np.array(roster.mean), np.array(roster.deviation)
    require(
        mean.shape == deviation.shape == (features,)
        and (np.abs(mean) <= 2 * LARGEST_MEAN).all()
        and ((deviation >= 0) & (deviation <= LARGEST_SQUARES)).all(),
        f"The roster must have a finite mean and deviation for each of {features} features.",
    )
    return Scale(mean, deviation)


def list_digest(*pieces: bytes | memoryview) -> bytes:
    """Of a list's tokens, counts, tags and sample."""
    digest = hashlib.sha256()
    for piece in pieces:
        digest.update(piece)
    return digest.digest()


@dataclasses.dataclass(frozen=True)
class CellReport:
    """A `pb.CellReport` that serialises in one copy. Protobuf would hold a long list four times."""

    summary: pb.Signed
    tokens: memoryview
    counts: memoryview
    tags: memoryview
    sample: bytes = b""

    def SerializeToString(self) -> bytes:
        cells = [*_field(1, self.tokens), *_field(2, self.counts), *_field(3, self.tags)]
        if self.sample:
            cells += _field(4, self.sample)
        return b"".join(
            [pb.CellReport(summary=self.summary).SerializeToString(), *_field(2, *cells)]
        )


def _field(number: int, *content: bytes | memoryview) -> list[bytes | memoryview]:
    """The pieces of a length-delimited protobuf field."""
    head, length = bytearray([number << 3 | 2]), sum(map(len, content))
    while length > 0x7F:
        head.append(length & 0x7F | 0x80)
        length >>= 7
    return [bytes([*head, length]), *content]


def read_cells(cells: pb.CellList, summary: pb.CellSummary) -> Cells:
    """A provider's cell list, checked against the size and digest in its summary."""
    size = summary.cells + summary.emptied_cells
    tokens, counts, tags, sample = cells.tokens, cells.counts, cells.tags, cells.sample
    require(
        0 < summary.cells <= size <= limits.MAX_CELLS
        and len(tokens) == size * TOKEN_BYTES
        and len(tags) == size * 4
        and len(counts) in (size, 2 * size, 4 * size, 8 * size),
        "The tokens, counts and tags do not fit the summary's number of cells.",
    )
    require(
        len(sample) % 8 == 0 and len(sample) <= 8 * SAMPLE_CELLS,
        f"The sample must be at most {SAMPLE_CELLS:,} entries of 8 bytes.",
    )
    require(
        list_digest(tokens, counts, tags, sample) == summary.list_digest,
        "The cells are not those that the summary signs.",
    )
    parsed = Cells(
        np.frombuffer(tokens, dtype=np.uint8).reshape(size, TOKEN_BYTES),
        np.frombuffer(counts, dtype=f"<u{len(counts) // size}"),
        np.frombuffer(tags, dtype="<u4"),
        np.frombuffer(sample, dtype="<u8"),
    )
    sampled = parsed.sample >> np.uint64(2)
    require((sampled[1:] > sampled[:-1]).all(), "The sample must be sorted, with none repeated.")
    first, second = halves(parsed.tokens).T
    ties = np.flatnonzero(first[1:] <= first[:-1])
    require(
        ((first[ties] == first[ties + 1]) & (second[ties] < second[ties + 1])).all(),
        "The tokens must be sorted, with none repeated.",
    )
    require(
        np.count_nonzero(parsed.counts) == summary.cells
        and parsed.counts.sum(dtype=np.float64) == summary.rows <= limits.MAX_ROWS,
        "The cells' counts must be positive and add up to the summary's rows.",
    )
    coarse = [summary.cells, *summary.coarse_cells]
    require(
        len(coarse) == len(COARSE_GRIDS) + 1 and coarse == sorted(coarse)[::-1] and coarse[-1],
        "A coarser grid must have at least one cell and no more than a finer one.",
    )
    return parsed


def read_assignment(plan: pb.Plan, cells: int, most_blocks: int) -> Assignment:
    """(cells,) the block of each of a provider's cells, among at most `most_blocks`."""
    require(0 < plan.blocks <= most_blocks, f"The plan must have 1 to {most_blocks} blocks.")
    packed = plan.assignment or bytes(2 * cells)
    require(len(packed) == 2 * cells, "The plan does not place each cell in exactly one block.")
    assignment = np.frombuffer(packed, dtype="<u2")
    require(assignment.max() == plan.blocks - 1, "The plan's blocks are not those that it counts.")
    return assignment


def read_placement(blocks: pb.BlockList) -> Ints:
    """The matrix that each planned block went into."""
    placement = np.array(blocks.placement, dtype=np.int64)
    count = len(np.unique(placement))
    require(
        count and placement[0] == 0 and placement.max() == count - 1,
        "The placement must put the main block in matrix 0 and leave no matrix empty.",
    )
    return placement


def read_blocks(blocks: pb.BlockList, *widths: int) -> tuple[Ints, Floats]:
    """Where each planned block went, and the (B, w, w) Gram matrices, for a w among `widths`."""
    placement, data = read_placement(blocks), blocks.grams  # each reading of a field copies it
    count = int(placement.max()) + 1
    fitting = (width for width in widths if len(data) == 4 * count * width * (width + 1))
    return placement, _read_grams(data, count, next(fitting, widths[0]))


def read_shape(shape: pb.Shape, width: int) -> Floats:
    """The (width, width) Gram matrix of a provider's shortened cells."""
    gram: Floats = _read_grams(shape.gram, 1, width)[0]
    return gram


def write_grams(grams: Floats) -> bytes:
    """The upper triangles of (B, w, w) matrices."""
    return packed.pack(grams).T.astype("<f8").tobytes()


def _read_grams(data: bytes, count: int, width: int) -> Floats:
    require(
        len(data) == 8 * count * packed.entries(width),
        f"The blocks must be {count} upper triangles of {width} by {width} matrices.",
    )
    upper = np.frombuffer(data, dtype="<f8").reshape(count, -1)
    require((np.abs(upper) <= LARGEST_MEAN).all(), "A Gram matrix has a value that is not finite.")
    return packed.unpack(upper.T, width)


def write_whitening(context: bytes, matrix: Floats) -> bytes:
    """The document that carries a whitening matrix, as little-endian doubles."""
    return pb.Whitening(context=context, matrix=matrix.astype("<f8").tobytes()).SerializeToString()


def read_whitening(data: bytes, width: int, context: bytes | None = None) -> Floats:
    """The (width, width) matrix. Given a roster's `context`, it must have been made for that."""
    message = parse(pb.Whitening, data)
    require(context in (None, message.context), "The whitening was made for another roster.")
    require(len(message.matrix) == 8 * width**2, f"The whitening must be {width} by {width}.")
    matrix = np.frombuffer(message.matrix, dtype="<f8").reshape(width, width)
    require(
        1 / LARGEST_WHITENING <= np.abs(matrix).max() <= LARGEST_WHITENING,
        "The whitening's entries are too large, too small or not numbers.",
    )
    return matrix


def write_layout(layout: Layout) -> bytes:
    """The document in which the coordinator keeps a layout until it values the study."""
    arrays = {f.name: getattr(layout.overlap, f.name) for f in dataclasses.fields(Overlap)}
    arrays |= {f.name: getattr(layout, f.name) for f in dataclasses.fields(Layout)[1:]}
    return pb.Layout(**{name: array.tolist() for name, array in arrays.items()}).SerializeToString()


def read_layout(data: bytes) -> Layout:
    """A layout that the coordinator wrote or signed."""
    message = parse(pb.Layout, data)

    def arrays(fields: tuple[dataclasses.Field[object], ...]) -> list[Ints]:
        return [np.fromiter(getattr(message, field.name), dtype=np.int64) for field in fields]

    overlap = Overlap(*arrays(dataclasses.fields(Overlap)))
    return Layout(overlap, *arrays(dataclasses.fields(Layout)[1:]))
