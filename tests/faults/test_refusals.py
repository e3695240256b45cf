"""The coordinator trusts nothing: each bad message gets its status code, and changes nothing."""

import json

import numpy as np
import pytest

from fedvol.render.status import print_status
from fedvol_core import limits
from fedvol_core.protocol import keys
from fedvol_core.protocol.phases import Phase
from fedvol_core.protocol.refusal import Code, Refusal
from fedvol_core.trusted import codec
from fedvol_protos import documents_pb2 as pb
from fedvol_protos import operator_pb2, provider_pb2
from fedvol_protos.provider_pb2 import UPLOAD_BLOCKS, UPLOAD_CELLS, UPLOAD_KEY
from tests.faults.forgery import INF, NAN, changed, padded, signer
from tests.faults.world import RUNNING, held, overlapping
from tests.support import terms_of


def refused(world, code, words, call, *arguments):
    before = world.contents()
    with pytest.raises(Refusal, match=words) as refusal:
        call(*arguments)
    assert refusal.value.code is code
    assert world.contents() == before


def submit(study, upload, message, epoch=1):
    data = message if isinstance(message, bytes) else message.SerializeToString()
    study.calls("a").submit(upload, epoch, data, lambda part: None)


def test_bad_enrolments(world, right):
    study = world.study()
    good = pb.Enrolment.FromString(held(study, "a").enrolment.payload)
    sign, token = signer(study), study.invitations["a"].token
    cases = [
        (changed(good, mean=[0.0]), "each of 5 features"),
        (changed(good, count=[], mean=[], squares=[]), "each of 5 features"),
        (changed(good, mean=[NAN] * 5), "finite"),
        (changed(good, mean=[1e200] * 5), "finite"),
        (changed(good, squares=[INF] * 5), "finite"),
        (changed(good, squares=[-1.0] * 5), "not negative"),
        (changed(good, count=[0] * 5), "no rows"),
        (changed(good, count=[2**64 - 1] * 5), "too many"),
        (changed(good, count=[1] * 5), "no two values"),
        (changed(good, provider="b"), "another study or provider"),
        (changed(good, study_id="0" * 32), "another study or provider"),
        (changed(good, terms_digest=bytes(32)), "not the study's"),
        (changed(good, sealing_key=bytes(32)), "sealing key"),
        (changed(good, sealing_key=b"short"), "sealing key"),
        (changed(good, verifying_key=good.sealing_key), "signature"),
        (padded(good), "too long"),
    ]
    for enrolment, words in cases:
        data = sign(enrolment).SerializeToString()
        refused(world, Code.INVALID_ARGUMENT, words, study.calls("a").enrol, token, data)
    study.step("a")
    other = sign(changed(good, mean=[0.0] * 5)).SerializeToString()
    refused(world, Code.ALREADY_EXISTS, "other moments", study.calls("a").enrol, token, other)
    assert study.finish() == right


def test_bad_key_proposals(world, right):
    study = world.study().reach(Phase.KEY)
    good = pb.KeyProposal.FromString(held(study, "a").chunk.data).envelopes
    first, sign = pb.Envelope.FromString(good[0].payload), signer(study)
    cases = [
        (good[:2], "one envelope for each"),
        (good[::-1], "next member"),
        ([signer(study, "b")(first), *good[1:]], "signature"),
        ([sign(changed(first, context=bytes(32))), *good[1:]], "another roster"),
        ([sign(changed(first, sender="b")), *good[1:]], "from the caller"),
        ([sign(changed(first, sealed_secret=b"x")), *good[1:]], "sealed secret"),
        ([sign(changed(first, key_check=bytes(16))), *good[1:]], "same key check"),
    ]
    for envelopes, words in cases:
        proposal = pb.KeyProposal(envelopes=envelopes)
        refused(world, Code.INVALID_ARGUMENT, words, submit, study, UPLOAD_KEY, proposal)
    assert study.finish() == right


def test_bad_cells(world, right):
    study = world.study().reach(Phase.CELLS)
    good = pb.CellReport.FromString(held(study, "a").chunk.data)
    summary, sign = pb.CellSummary.FromString(good.summary.payload), signer(study)
    tokens, counts, tags = good.list.tokens, good.list.counts, good.list.tags

    def report(tokens=tokens, counts=counts, tags=tags, **fields):
        signed = sign(
            changed(summary, list_digest=codec.list_digest(tokens, counts, tags), **fields)
        )
        return pb.CellReport(
            summary=signed, list={"tokens": tokens, "counts": counts, "tags": tags}
        )

    few = {"cells": 9, "rows": 90, "coarse_cells": [1, 1, 1]}
    cases = [
        (report(tokens=tokens[16:32] + tokens[:16] + tokens[32:]), "sorted"),
        (report(tokens=tokens[:16] + tokens[:-16]), "none repeated"),
        (report(tokens=tokens[:-1]), "do not fit"),
        (report(tags=tags[:-2]), "do not fit"),
        (report(counts=counts * 3), "do not fit"),
        (report(b"", b"", b"", cells=0), "do not fit"),
        (report(counts=b"\0\2" + counts[2:]), "positive"),
        (report(counts=np.full(90, 2**63, "<u8").tobytes(), rows=0), "add up"),
        (report(rows=91), "add up"),
        (report(coarse_cells=[91, 1, 1]), "coarser"),
        (report(coarse_cells=[]), "coarser"),
        (
            report(tokens + b"\xff" * 16, counts + b"\1", tags + b"0000", cells=91, rows=91),
            "disagree",
        ),
        (report(tokens[:144], b"\n" * 9, tags[:36], **few), "min_group"),
        (report(context=bytes(32)), "another roster"),
        (report(key_check=bytes(16)), "another secret"),
        (changed(good, list=changed(good.list, tags=bytes(360))), "summary signs"),
        (changed(good, summary=signer(study, "b")(summary)), "signature"),
        (changed(good, summary=sign(padded(summary))), "too long"),
        (b"\xff" * 9, "not a valid message"),
    ]
    for message, words in cases:
        refused(world, Code.INVALID_ARGUMENT, words, submit, study, UPLOAD_CELLS, message)
    study.step("a")
    other = report(tags=bytes(360))
    refused(world, Code.ALREADY_EXISTS, "other cells", submit, study, UPLOAD_CELLS, other)
    assert study.finish() == right


def test_bad_blocks(world, right):
    study = world.study().reach(Phase.BLOCKS)
    good = pb.BlockList.FromString(pb.Signed.FromString(held(study, "a").chunk.data).payload)
    grams, sign = np.frombuffer(good.grams), signer(study)

    def with_entry(index, value):
        return changed(good, grams=np.where(np.arange(len(grams)) == index, value, grams).tobytes())

    cases = [
        (with_entry(3, NAN), "not finite"),
        (with_entry(3, INF), "not finite"),
        (with_entry(0, -1.0), "positive semi-definite"),
        (with_entry(1, 1000.0), "positive semi-definite"),
        (changed(good, grams=(2 * grams).tobytes()), "more spread"),
        (changed(good, grams=good.grams[:-8]), "upper triangles"),
        (changed(good, placement=[0]), "do not answer"),
        (changed(good, placement=[1, 0]), "main block"),
        (changed(good, placement=[0, 2**32 - 1]), "no matrix empty"),
        (changed(good, plan_digest=bytes(32)), "do not answer"),
        (changed(good, context=bytes(32)), "another roster"),
    ]
    signed = [*((sign(b), words) for b, words in cases), (signer(study, "b")(good), "signature")]
    for message, words in signed:
        refused(world, Code.INVALID_ARGUMENT, words, submit, study, UPLOAD_BLOCKS, message)
    study.step("a")
    other = sign(changed(good, grams=(grams / 2).tobytes()))
    refused(world, Code.ALREADY_EXISTS, "other blocks", submit, study, UPLOAD_BLOCKS, other)
    assert study.finish() == right


def test_blocks_with_a_target_must_count_the_rows_that_were_sent(world):
    study = world.study(target="x5", utility="prediction").reach(Phase.BLOCKS)
    good = pb.BlockList.FromString(pb.Signed.FromString(held(study, "a").chunk.data).payload)
    grams = np.frombuffer(good.grams).copy()
    grams[0] += 100
    message = signer(study)(changed(good, grams=grams.tobytes()))
    refused(world, Code.INVALID_ARGUMENT, "other rows", submit, study, UPLOAD_BLOCKS, message)
    assert sum(study.finish().values()) == pytest.approx(1)


def test_messages_out_of_order(world, right):
    study = world.study()
    study.step("a")
    rounds = {UPLOAD_KEY: Phase.KEY, UPLOAD_CELLS: Phase.CELLS, UPLOAD_BLOCKS: Phase.BLOCKS}
    firsts = {
        provider_pb2.DOWNLOAD_ROSTER: Phase.KEY,
        provider_pb2.DOWNLOAD_ENVELOPE: Phase.CELLS,
        provider_pb2.DOWNLOAD_PLAN: Phase.BLOCKS,
        provider_pb2.DOWNLOAD_VERDICT: Phase.DONE,
    }
    early = Code.FAILED_PRECONDITION
    for phase in RUNNING:
        study.reach(phase)
        for upload in (upload for upload in rounds if phase < rounds[upload]):
            refused(world, early, "not in its", submit, study, upload, b"early")
        for download in (download for download in firsts if phase < firsts[download]):
            refused(world, early, "to fetch now", study.calls("a").fetch, download, 1)
        refused(world, Code.ABORTED, "Poll again", submit, study, UPLOAD_CELLS, b"stale", 2)
        refused(world, early, "no result yet", world.operator.result, "test")
    assert study.finish() == right


def test_bad_chunks_and_sizes_past_a_limit(world, right):
    study = world.study().reach(Phase.CELLS)
    good = held(study, "a")
    secret, chunk = study.state("a").record.credential, good.chunk

    def send(request):
        world.call("ProviderService/Submit", secret, request, provider_pb2.SubmitResponse)

    cases = [
        (changed(chunk, size=28 * limits.MAX_CELLS + 10**6), Code.RESOURCE_EXHAUSTED, "at most"),
        (changed(chunk, size=2**64 - 1), Code.RESOURCE_EXHAUSTED, "at most"),
        (changed(chunk, size=chunk.size + 1), Code.INVALID_ARGUMENT, "A chunk has"),
        (changed(chunk, offset=2**64 - 1), Code.INVALID_ARGUMENT, "A chunk has"),
        (changed(chunk, size=0, data=b""), Code.INVALID_ARGUMENT, "A chunk has"),
        (changed(chunk, digest=b""), Code.INVALID_ARGUMENT, "A chunk has"),
        (changed(chunk, digest=bytes(32)), Code.INVALID_ARGUMENT, "do not make"),
    ]
    for bad, code, words in cases:
        refused(world, code, words, send, changed(good, chunk=bad))
    refused(world, Code.INVALID_ARGUMENT, "no such kind", send, changed(good, upload=9))
    for reason in ("", "x" * (limits.MAX_REASON_LENGTH + 1)):
        request = provider_pb2.DeclineRequest(reason=reason)
        refused(world, Code.INVALID_ARGUMENT, "A reason", study.calls("a").decline, request, None)
    assert study.finish() == right


def test_a_bad_document_of_several_chunks_is_forgotten(world, right):
    study = world.study().reach(Phase.CELLS)
    data = b"\xff" * (2 * limits.CHUNK_BYTES + 5)
    refused(world, Code.INVALID_ARGUMENT, "not a valid", submit, study, UPLOAD_CELLS, data)
    assert study.finish() == right


def test_a_client_whose_message_is_refused_tells_the_operator(world):
    study = world.study().reach(Phase.CELLS)
    held(study, "a")
    study.state("a").write("messages/cells-1.bin", b"\xff" * 9)
    with pytest.raises(Refusal, match="not a valid"):
        study.run("a")
    assert "refused its message" in study.status.providers[0].declined


@pytest.mark.parametrize(
    ("terms", "words"),
    [
        ({"providers": [f"p{i}" for i in range(limits.MAX_PROVIDERS + 1)]}, "limit is 5,000"),
        ({"columns": [f"c{i}" for i in range(limits.MAX_FEATURES + 1)]}, "limit is 2,048"),
        ({"names": ["x" * limits.MAX_TERMS_BYTES]}, "longer than"),
        ({"name": "x" * (limits.MAX_NAME_LENGTH + 1)}, "1 to 100"),
        ({"providers": ["a", "b\x1b[2J"]}, "control character"),
        ({"providers": ["a"]}, "at least two"),
        ({"deadline": "2001-01-01"}, "has passed"),
    ],
)
def test_terms_past_a_limit(world, terms, words):
    values = terms_of(overlapping()).to_stored() | terms
    invitees = [
        {"provider": name, "token_digest": keys.digest(name.encode())}
        for name in values["providers"]
    ]
    request = operator_pb2.CreateStudyRequest(
        study_id="0" * 32, terms_json=json.dumps(values), invitees=invitees
    )
    arguments = world.home.identity.operator_credential, request, operator_pb2.CreateStudyResponse
    create = "OperatorService/CreateStudy"
    refused(world, Code.INVALID_ARGUMENT, words, world.call, create, *arguments)


def test_awkward_names_stay_text(world, tmp_path, capsys, caplog):
    names = ["../../up", "x'); DROP TABLE studies; --", "[bold]CON[/] %s"]
    study = world.study(dict(zip(names, overlapping().values(), strict=True)), name="../%d' OR 1")
    caplog.set_level("INFO")
    study.step(names[0])
    study.calls(names[0]).decline(provider_pb2.DeclineRequest(reason="\x1b[2J\nforged"), None)
    print_status(study.status)
    shown = capsys.readouterr().out
    assert all(name in shown for name in names) and r"\x1b[2J\nforged" in shown
    assert list(study.finish()) == names
    assert "\x1b" not in "".join(caplog.messages)
    assert {study.state(name).folder.resolve().parent for name in names} == {tmp_path / "providers"}
