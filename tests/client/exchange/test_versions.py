"""Files that are carried between different releases end in advice on which side to upgrade."""

import pytest

from fedvol_client.exchange import folder as files
from fedvol_core.errors import InputError
from fedvol_core.protocol.endpoint import PROTOCOL
from fedvol_protos.exchange_pb2 import Parcel, Reply

UNMARKED = 0  # as release 0.2.0 wrote its files


def mark(path, kind, protocol):
    message = files.read_packed(path, kind)
    message.protocol = protocol
    path.write_bytes(files.packed(message))


@pytest.mark.parametrize(
    ("protocol", "advice"),
    [(UNMARKED, "on the machine that wrote it"), (PROTOCOL + 1, "on this machine")],
)
def test_a_relay_refuses_another_protocols_message_until_it_is_written_again(
    enclave, protocol, advice
):
    enclave.join()
    mark(enclave.folder / "01-enrolment.message", Parcel, protocol)
    with pytest.raises(InputError, match=f"Upgrade fedvol {advice}"):
        enclave.relay()
    assert enclave.finish() > 0


@pytest.mark.parametrize(
    ("protocol", "advice"),
    [(UNMARKED, "operator upgrade the coordinator"), (PROTOCOL + 1, "fedvol on this machine")],
)
def test_an_enclave_refuses_another_protocols_answer_until_it_is_fetched_again(
    enclave, protocol, advice
):
    enclave.join()
    mark(enclave.trip(), Reply, protocol)
    with pytest.raises(InputError, match=advice):
        enclave.join()
    enclave.relay()
    assert enclave.finish() > 0


def test_a_result_that_an_earlier_release_fetched_still_opens(enclave):
    share = enclave.finish()
    mark(next(iter(files.replies_in(enclave.folder))), Reply, UNMARKED)
    assert enclave.join().shares["a"] == share
