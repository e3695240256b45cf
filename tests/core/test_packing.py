import pytest

from fedvol_core.trusted.codec import CellReport
from fedvol_protos import documents_pb2 as pb


@pytest.mark.parametrize("cells", [1, 7, 8, 127, 128, 1024, 200_000])
def test_a_cell_report_has_the_bytes_that_protobuf_would_write(cells):
    summary = pb.Signed(payload=b"payload", signature=b"signature")
    parts = {"tokens": b"t" * 16 * cells, "counts": b"c" * cells, "tags": b"g" * 4 * cells}
    packed = CellReport(summary, *map(memoryview, parts.values()))
    expected = pb.CellReport(summary=summary, list=parts)
    assert packed.SerializeToString() == expected.SerializeToString()
