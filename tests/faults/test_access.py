"""Every call is authenticated, and a credential reaches only its own part of its own study."""

import json

import grpc
import pytest
from google.protobuf.message_factory import GetMessageClass

from fedvol_core.protocol import keys
from fedvol_core.protocol.endpoint import SERVER_NAME
from fedvol_core.protocol.phases import Phase
from fedvol_core.protocol.refusal import Code, Refusal
from fedvol_protos import documents_pb2, operator_pb2
from fedvol_protos import provider_pb2 as pb
from fedvol_server.transport.server import Server
from tests.faults.world import held

PROVIDERS = pb.DESCRIPTOR.services_by_name["ProviderService"]
OPERATORS = operator_pb2.DESCRIPTOR.services_by_name["OperatorService"]


def code_of(link, method, secret):
    request = GetMessageClass(method.input_type)()
    if "name" in method.input_type.fields_by_name:
        request.name = "test"
    rpc = f"{method.containing_service.name}/{method.name}"
    with pytest.raises(Refusal) as refusal:
        link.call(rpc, secret, request, GetMessageClass(method.output_type))
    return refusal.value.code


def test_every_call_refuses_every_secret_but_its_own(world):
    study = world.study()
    study.step("a")
    credential, unused = study.state("a").record.credential, study.invitations["b"].token
    strangers = ["", "guess", keys.digest(credential.encode()).hex()]
    before = world.contents()
    for method in OPERATORS.methods:
        for secret in [*strangers, credential, unused]:
            assert code_of(world, method, secret) is Code.UNAUTHENTICATED, method.name
    for method in PROVIDERS.methods:
        others = {"Enrol": [credential], "Decline": []}.get(method.name, [unused])
        for secret in [*strangers, world.home.identity.operator_credential, *others]:
            assert code_of(world, method, secret) is Code.UNAUTHENTICATED, method.name
    assert world.contents() == before


def test_every_call_over_grpc_needs_a_secret(tmp_path):
    with Server(tmp_path, "127.0.0.1:0", durable=False) as server:
        authority = json.loads((tmp_path / "identity.json").read_text())["authority"]
        options = [("grpc.ssl_target_name_override", SERVER_NAME), ("grpc.enable_http_proxy", 0)]
        trust = grpc.ssl_channel_credentials(authority.encode())
        with grpc.secure_channel(server.address, trust, options) as channel:
            for method in (*PROVIDERS.methods, *OPERATORS.methods):
                path = f"/{method.containing_service.full_name}/{method.name}"
                with pytest.raises(grpc.RpcError) as error:
                    channel.unary_unary(path)(b"", timeout=60)
                assert error.value.code() is grpc.StatusCode.UNAUTHENTICATED, path


def test_an_invitation_works_once(world, right):
    study = world.study()
    study.step("a")
    own, study.roots["a"] = study.roots["a"], world.folder / "another machine"
    with pytest.raises(Refusal, match="already been used") as refusal:
        study.run("a")
    assert refusal.value.code is Code.PERMISSION_DENIED
    with pytest.raises(Refusal, match="already been used"):
        study.calls("a").decline(pb.DeclineRequest(reason="no"), study.invitations["a"].token)
    study.roots["a"] = own
    assert study.finish() == right


def test_nobody_can_enrol_with_the_credential_of_another(world):
    study = world.study()
    study.step("a")
    request = held(study, "b")
    request.credential_digest = keys.digest(study.state("a").record.credential.encode())
    with pytest.raises(Refusal, match="and new"):
        world.call("ProviderService/Enrol", study.invitations["b"].token, request, pb.EnrolResponse)


def test_the_store_holds_no_token_and_no_credential(world):
    study = world.study().reach(Phase.KEY)
    disk = world.on_disk()
    for name in "abc":
        assert study.invitations[name].token.encode() not in disk
        assert study.state(name).record.credential.encode() not in disk


def test_a_provider_reads_only_its_own_documents(world):
    studies = [world.study(name=name).reach(Phase.BLOCKS) for name in ("one", "two")]
    contexts = [study.status.context for study in studies]
    assert contexts[0] != contexts[1]
    for study, context in zip(studies, contexts, strict=True):
        for name, rows in study.tables.items():
            fetch = study.calls(name).fetch
            signed = documents_pb2.Signed.FromString(fetch(pb.DOWNLOAD_ENVELOPE, 1))
            envelope = documents_pb2.Envelope.FromString(signed.payload)
            plan = documents_pb2.Plan.FromString(fetch(pb.DOWNLOAD_PLAN, 1))
            assert (envelope.recipient, envelope.context, plan.context) == (name, context, context)
            assert len(plan.assignment) == (0 if name == "c" else 2 * len(rows))
            for other in (0, 5, 99):
                with pytest.raises(Refusal, match="no such kind"):
                    fetch(other, 1)
    for study in studies:
        study.finish()
        for name in "abc":
            outcome = study.run(name)
            assert (outcome.study, list(outcome.shares)) == (study.name, [name])


def rows_of_others(world, study, position):
    """All in the store but one provider's rows, its study's row and that study's date to erase."""
    rows, own = world.contents(), study.invitations["a"].study_id
    documents = [row for row in rows["documents"] if (row[1], row[3]) != (own, position)]
    documents = [row for row in documents if row[1:3] != (own, "erase at")]
    return (
        documents,
        [row for row in rows["chunks"] if row[0] in {document[0] for document in documents}],
        [row for row in rows["providers"] if row[:2] != (own, position)],
        [row for row in rows["studies"] if row[0] != own],
    )


@pytest.mark.parametrize("phase", [Phase.CELLS, Phase.BLOCKS])
def test_a_provider_writes_only_its_own_documents(world, right, phase):
    one, two = (world.study(name=name).reach(phase) for name in ("one", "two"))
    secret, before = one.state("a").record.credential, rows_of_others(world, one, 0)
    for request in (held(one, "b"), held(two, "a")):
        with pytest.raises(Refusal, match="signature"):
            world.call("ProviderService/Submit", secret, request, pb.SubmitResponse)
    one.calls("a").decline(pb.DeclineRequest(reason="later"), None)
    one.step("a")
    assert rows_of_others(world, one, 0) == before
    assert one.finish() == right and two.finish() == right


def test_a_removed_provider_reads_and_writes_nothing_more(world):
    study = world.study().reach(Phase.BLOCKS)
    request, calls = held(study, "a"), study.calls("a")
    world.operator.remove("test", "a")
    for call in (
        lambda: calls.fetch(pb.DOWNLOAD_ROSTER, 1),
        lambda: calls.submit(request.upload, 1, request.chunk.data, print),
        lambda: calls.decline(pb.DeclineRequest(reason="no"), None),
    ):
        with pytest.raises(Refusal, match="was removed") as refusal:
            call()
        assert refusal.value.code is Code.PERMISSION_DENIED
