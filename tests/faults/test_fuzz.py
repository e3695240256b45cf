"""Whatever our decoders are given, they take it or refuse it clearly."""

import copy
import json
import os
import random
from contextlib import suppress

import pytest
from google.protobuf.descriptor import FieldDescriptor
from hypothesis import given
from hypothesis import strategies as st

from fedvol_client.session.invitation import read_invitation
from fedvol_client.session.user import User
from fedvol_client.transport.link import GrpcLink
from fedvol_core.errors import FedvolError, InputError
from fedvol_core.feasibility import check_study
from fedvol_core.protocol import keys, wire
from fedvol_core.protocol.phases import Phase
from fedvol_core.protocol.refusal import Code, Refusal
from fedvol_core.terms import KEYS, terms_from_json
from fedvol_protos import documents_pb2 as pb
from fedvol_protos import provider_pb2
from fedvol_server.study import lifecycle
from tests.faults.forgery import INF, NAN, signer
from tests.faults.world import Stopped, held, serving
from tests.support import trusted_terms

ROUNDS = int(os.environ.get("FEDVOL_FUZZ_ROUNDS", 150))

TERMS = {
    "name": "fuzz",
    "providers": ["a", "b"],
    "columns": ["x", "kind"],
    "budget": "10.00",
    "deadline": "2999-01-01",
    "beta": [4, 1],
    "column": {
        "x": {"min": 0, "max": 9, "missing_values": [0]},
        "kind": {"categories": ["p", "q"]},
    },
}
ODD_VALUES = [
    *(None, True, 0, -1, 0.5, 10**400, 1e308, NAN, INF, [], {}, [[]], [None], {"": 0}, [1, 2]),
    *("", " ", "x", "\0", "\ud800", "1e999999999", "NaN", "0001-01-01T00:00+23:59", "é" * 300),
    json.loads("[" * 400 + "]" * 400),
]
ODD_NUMBERS = {
    FieldDescriptor.TYPE_BOOL: [False, True],
    FieldDescriptor.TYPE_DOUBLE: [NAN, INF, -1.0, 0.0, 5e-324, 1e139, 1e299, 1.7e308],
    FieldDescriptor.TYPE_UINT64: [0, 1, 2**40, 2**63, 2**64 - 1],
    FieldDescriptor.TYPE_UINT32: [0, 1, 2, 4096, 2**32 - 1],
    FieldDescriptor.TYPE_STRING: ["", "b", "\0", "é" * 300],
}


def mangled(data, dice):
    """Bytes with a few changed, lost, added or repeated."""
    data = bytearray(data)
    for _ in range(dice.randint(1, 3)):
        start = dice.randint(0, len(data))
        stop = start + dice.choice([0, 1, 1, 8, len(data)])
        size = len(data[start:stop])
        data[start:stop] = dice.choice(
            [b"", dice.randbytes(size or 1), b"\xff" * size, 2 * data[start:stop]]
        )
    return bytes(data)


def with_odd_field(message, dice):
    """A well-formed message with one value at an extreme."""
    message = copy.deepcopy(message)
    field = dice.choice([f for f in message.DESCRIPTOR.fields if not f.message_type])
    now = getattr(message, field.name)
    odd = mangled(now, dice) if isinstance(now, bytes) else dice.choice(ODD_NUMBERS[field.type])
    if not field.is_repeated:
        setattr(message, field.name, odd)
    elif dice.random() < 0.8:
        now[dice.randrange(len(now))] = odd
    else:
        del now[dice.randrange(len(now)) :]
    return message


def with_odd_values(values):
    """JSON values with each odd value in each place in turn, and with each key missing."""
    yield from ODD_VALUES
    if isinstance(values, dict):
        for key in values:
            yield {name: value for name, value in values.items() if name != key}
            yield from (values | {key: odd} for odd in with_odd_values(values[key]))
    elif isinstance(values, list) and values:
        yield from ([odd, *values[1:]] for odd in with_odd_values(values[0]))


def texts_like(values, dice):
    yield from (json.dumps(odd).encode() for odd in with_odd_values(values))
    yield from (mangled(json.dumps(values).encode(), dice) for _ in range(ROUNDS))
    yield b"[" * 100_000


def tally(read, inputs):
    """How many inputs `read` refuses. Each refusal must be a short sentence, fit for a terminal."""
    refused = 0
    for data in inputs:
        try:
            read(data)
        except FedvolError as error:
            assert str(error).isprintable() and str(error).endswith((".", "?"))
            assert len(str(error)) < 1000
            refused += 1
    return refused


def test_terms():
    def read(data):
        terms = terms_from_json(data.decode(errors="replace"))
        assert terms_from_json(terms.to_json()) == terms
        check_study(terms)

    assert tally(read, texts_like(trusted_terms(TERMS).to_stored(), random.Random(0))) > 500


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=3)
    ),
    max_leaves=4,
)


@given(st.dictionaries(st.sampled_from(KEYS), JSON, max_size=2))
def test_terms_that_are_accepted_come_back_the_same(changes):
    with suppress(InputError):
        terms = trusted_terms(TERMS | changes)
        assert terms_from_json(terms.to_json()) == terms


def test_invitations(world, tmp_path):
    path = tmp_path / "a.invite"

    def read(data):
        path.write_bytes(data)
        with GrpcLink(read_invitation(path).coordinator):  # it dials only for a call
            pass

    good = json.loads(world.study().invitations["a"].to_bytes())
    assert tally(read, texts_like(good, random.Random(0))) > 250


def test_a_clients_state(world):
    study = world.study().reach(Phase.BLOCKS)
    path = study.state("a").folder / "state.json"
    good = json.loads(path.read_text())
    del good["checksum"]  # which would refuse every change

    def read(data):
        path.write_bytes(data)
        study.state("a")

    assert tally(read, texts_like(good, random.Random(0))) > 250


def forgeries(study, request, dice):
    """A request with its document mangled, or with an odd field under a good signature."""
    sign = signer(study)
    if isinstance(request, provider_pb2.EnrolRequest):
        odd = with_odd_field(pb.Enrolment.FromString(request.enrolment.payload), dice)
        forged = copy.deepcopy(request)
        forged.enrolment.CopyFrom(sign(odd))
        if dice.random() < 0.3:
            forged.enrolment.payload = mangled(forged.enrolment.payload, dice)
        return forged
    data = request.chunk.data
    if request.upload == provider_pb2.UPLOAD_KEY:
        document = pb.KeyProposal.FromString(data)
        signed, kind = document.envelopes[1], pb.Envelope
    elif request.upload == provider_pb2.UPLOAD_CELLS:
        document = pb.CellReport.FromString(data)
        signed, kind = document.summary, pb.CellSummary
    else:
        document = signed = pb.Signed.FromString(data)
        kind = pb.BlockList
    signed.CopyFrom(sign(with_odd_field(kind.FromString(signed.payload), dice)))
    data = mangled(data, dice) if dice.random() < 0.3 else document.SerializeToString()
    chunk = pb.Chunk(digest=keys.digest(data), size=len(data), data=data)
    return provider_pb2.SubmitRequest(upload=request.upload, epoch=1, chunk=chunk)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("phase", [Phase.ENROL, Phase.KEY, Phase.CELLS, Phase.BLOCKS])
def test_messages_to_the_coordinator(world, monkeypatch, phase):
    study, dice = world.study().reach(phase), random.Random(phase)
    good, refused = held(study, "a"), 0
    rpc, secret, response = (
        "Submit",
        study.state("a").record.credential,
        provider_pb2.SubmitResponse,
    )
    if phase is Phase.ENROL:
        rpc, secret, response = "Enrol", study.invitations["a"].token, provider_pb2.EnrolResponse

    def roll_back(store, study):
        raise Stopped

    monkeypatch.setattr(lifecycle, "advance", roll_back)  # so that an accepted one is not the last
    before = world.contents()
    for _ in range(ROUNDS):
        try:
            world.call(f"ProviderService/{rpc}", secret, forgeries(study, good, dice), response)
        except Refusal as refusal:
            assert refusal.code is Code.INVALID_ARGUMENT, refusal.__cause__
            refused += 1
        except Stopped:
            pass
    assert refused > ROUNDS / 2
    assert world.contents() == before


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("phase", "download", "kind"),
    [
        (Phase.KEY, provider_pb2.DOWNLOAD_ROSTER, pb.Roster),
        (Phase.CELLS, provider_pb2.DOWNLOAD_ENVELOPE, pb.Envelope),
        (Phase.BLOCKS, provider_pb2.DOWNLOAD_PLAN, pb.Plan),
        (Phase.DONE, provider_pb2.DOWNLOAD_VERDICT, pb.Verdict),
    ],
)
def test_messages_to_a_client(world, phase, download, kind):
    class Unwilling(User):
        def review(self, kind, message):
            if kind != "decline":
                raise Stopped

    study, dice = world.study().reach(phase), random.Random(phase)
    good, client = study.calls("a").fetch(download, 1), study.client("a", Unwilling())
    own_key = study.state("a").record.signing_key
    key = {pb.Envelope: own_key, pb.Verdict: world.home.identity.signing_key}.get(kind)

    def forged():
        if dice.random() < 0.3:
            return mangled(good, dice)
        message = kind.FromString(pb.Signed.FromString(good).payload if key else good)
        odd = with_odd_field(message, dice)
        if kind is pb.Verdict and dice.random() < 0.7:
            odd.result_json = json.dumps(dice.choice(results))
        return (wire.signed(odd, bytes.fromhex(key)) if key else odd).SerializeToString()

    def read(data):
        serving(world, download, data)
        with suppress(Stopped):
            client.run(wait=False)

    if kind is pb.Verdict:
        results = [*with_odd_values(study.run("a").to_dict() | {"terms": {}})]
    assert tally(read, (forged() for _ in range(ROUNDS))) > ROUNDS / 3
