"""The bytes of a long list of cells, written without protobuf's copies of it."""

from dataclasses import dataclass

from fedvol_protos import documents_pb2 as pb


@dataclass(frozen=True)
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
