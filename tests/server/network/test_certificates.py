import socket
import ssl
from datetime import datetime, timedelta

import pytest
from cryptography.hazmat.primitives.asymmetric import ed25519, rsa
from msgspec import structs

import fedvol
from fedvol_client.session.invitation import read_invitation
from fedvol_client.transport.link import GrpcLink, Route, Unreachable
from fedvol_core.errors import InputError
from fedvol_core.protocol.endpoint import SERVER_NAME, Endpoint, split_address
from fedvol_protos import operator_pb2
from fedvol_server.storage import certificates
from fedvol_server.transport import tls
from fedvol_server.transport.server import Server
from fedvol_server.transport.tls import PublicTls
from tests.server.network.parts import (
    CHECK,
    NAME,
    TABLES,
    Relay,
    access,
    complete,
    free_port,
    invite,
    nginx,
)
from tests.support import gaussian_tables


def shown_by(server, endpoint):
    """The certificate that the server shows to a caller who dials `endpoint`."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.load_verify_locations(cadata=endpoint.authority)
    context.set_alpn_protocols(["h2"])
    plain = socket.create_connection(split_address(server.listening))
    with context.wrap_socket(plain, server_hostname=endpoint.server_name) as secured:
        return secured.getpeercert(binary_form=True)


def reaches(endpoint, route=None):
    with GrpcLink(endpoint, route) as link:
        try:
            return bool(link.exchange(CHECK, b"")[0])
        except Unreachable:
            return False


def with_certificate(state, public, host="127.0.0.1", port=None):
    port = port or free_port()
    return Server(state, f"127.0.0.1:{port}", f"{host}:{port}", durable=False, public=public)


def test_a_study_completes_through_a_real_nginx(state, company, keep):
    port = free_port()
    public = PublicTls(authority=company.file)
    keep(Server(state, "127.0.0.1:0", f"127.0.0.1:{port}", durable=False, public=public))
    log = keep(nginx(state, port, *company.issue("127.0.0.1")))
    tables = gaussian_tables(60_000, 500, 300, columns=5)  # several chunks
    invitations = invite(state, tables)
    complete(state, invitations, tables)
    assert log.read_text().count("ProviderService/Submit") >= 9

    front = keep(GrpcLink(read_invitation(invitations["a"]).coordinator))
    with pytest.raises(Unreachable, match="404"):
        request, response = operator_pb2.ListStudiesRequest(), operator_pb2.ListStudiesResponse
        front.call("OperatorService/ListStudies", access(state)[0], request, response)


def test_nginx_without_its_coordinator_is_worth_another_try(state, company, keep):
    port, public = free_port(), PublicTls(authority=company.file)
    with Server(state, "127.0.0.1:0", f"127.0.0.1:{port}", durable=False, public=public) as first:
        keep(nginx(state, port, *company.issue("127.0.0.1")))
        link = keep(GrpcLink(read_invitation(invite(state)["a"]).coordinator))
        assert link.exchange(CHECK, b"")[0]
    with pytest.raises(Unreachable, match="502"):
        link.exchange(CHECK, b"")
    keep(Server(state, first.listening, first.address, durable=False, public=public))
    assert link.exchange(CHECK, b"")[0]


def test_a_provider_behind_tls_inspection_adds_its_companys_ca(state, company, keep):
    port = free_port()
    keep(Server(state, "127.0.0.1:0", f"127.0.0.1:{port}", durable=False))
    keep(nginx(state, port, *company.issue(SERVER_NAME)))
    invitations = invite(state)
    assert not reaches(read_invitation(invitations["a"]).coordinator)
    complete(state, invitations, ca=company.file)


def test_a_public_certificate_is_checked_against_the_systems_cas_and_the_host(
    state, company, keep, monkeypatch
):
    files = company.issue("*.fedvol.test", key=rsa.generate_private_key(65537, 2048))
    keep(with_certificate(state, PublicTls(*files), NAME))
    invitations, route = invite(state), Route(keep(Relay()).address)
    endpoint = read_invitation(invitations["a"]).coordinator
    assert not endpoint.authority
    assert not reaches(endpoint, route)
    monkeypatch.setenv("SSL_CERT_FILE", str(company.file))
    complete(state, invitations, proxy=route.proxy)
    by_number = endpoint.address.replace(NAME, "127.0.0.1")
    assert not reaches(structs.replace(endpoint, address=by_number))


def test_old_invitations_outlive_a_restart_and_a_new_certificate(state, company):
    port = free_port()
    with Server(state, f"127.0.0.1:{port}", durable=False):
        invitations = invite(state)
    with with_certificate(state, PublicTls(*company.issue("127.0.0.1")), port=port):
        complete(state, invitations)


def test_a_provider_follows_a_coordinator_that_has_moved(state):
    with Server(state, "127.0.0.1:0", durable=False) as first:
        invitations = invite(state)
        assert (
            fedvol.join(invitations["a"], TABLES["a"], wait=False, trust_coordinator=True) is None
        )
    with Server(state, "127.0.0.1:0", durable=False) as second:
        for path in invitations.values():
            path.write_text(path.read_text().replace(first.address, second.address))
        complete(state, invitations)


def test_another_coordinator_at_the_address_is_not_trusted(state, tmp_path):
    with Server(state, "127.0.0.1:0", durable=False) as first:
        endpoint = access(state)[1]
    with (
        Server(tmp_path / "other", first.listening, durable=False),
        GrpcLink(endpoint) as link,
        pytest.raises(Unreachable, match="certificate is not accepted"),
    ):
        link.exchange(CHECK, b"")


@pytest.mark.parametrize("days", [-400, 40])
def test_the_server_renews_its_certificate_without_a_restart(state, keep, monkeypatch, days):
    """It starts with a clock that is `days` out, which leaves its certificate invalid."""

    class Wrong(datetime):
        @classmethod
        def now(cls, zone):
            return datetime.now(zone) + timedelta(days=days)

    with Server(state, "127.0.0.1:0", durable=False):
        pass  # the CA is made by the right clock
    with monkeypatch.context() as patch:
        for module in (certificates, tls):
            patch.setattr(module, "datetime", Wrong)
        server = keep(Server(state, "127.0.0.1:0", durable=False))
        endpoint = access(state)[1]
        assert not reaches(endpoint)
    assert reaches(endpoint)
    assert shown_by(server, endpoint) == shown_by(server, endpoint)


def test_a_replaced_certificate_is_picked_up_and_a_broken_one_is_not(state, company, keep, caplog):
    certificate, key = company.issue("127.0.0.1")
    server = keep(with_certificate(state, PublicTls(certificate, key)))
    endpoint = Endpoint(server.address, company.file.read_text(), check_host=True)
    first = shown_by(server, endpoint)
    certificate.write_text("half a file")
    assert shown_by(server, endpoint) == first
    assert "keeping the certificate in use" in caplog.text
    company.issue("127.0.0.1", days=(-1, 3))
    assert shown_by(server, endpoint) == ssl.PEM_cert_to_DER_cert(certificate.read_text()) != first
    assert caplog.text.count("renew it") == 1


def test_a_certificate_that_could_not_work_is_refused_at_the_start(state, company):
    def refusal(certificate, key):
        with pytest.raises(InputError) as caught:
            with_certificate(state, PublicTls(certificate, key), NAME)
        return str(caught.value)

    assert 'is for "other.test"' in refusal(*company.issue("other.test"))
    assert "P-256" in refusal(*company.issue(NAME, key=ed25519.Ed25519PrivateKey.generate()))
    certificate, key = company.issue(NAME)
    assert "is not the key" in refusal(company.file, key)
    assert "not a certificate" in refusal(key, key)
    assert "not a private key" in refusal(certificate, certificate)
    assert "There is no file" in refusal(certificate, state / "absent.pem")


def test_a_key_in_the_cas_file_stays_out_of_invitations(state, company, keep):
    certificate, key = company.issue("127.0.0.1")
    company.file.write_text(key.read_text() + company.file.read_text())
    keep(with_certificate(state, PublicTls(certificate, key, company.file)))
    path = invite(state)["a"]
    assert "PRIVATE KEY" not in path.read_text()
    assert reaches(read_invitation(path).coordinator)


def test_a_ca_may_be_pem_or_der_and_nothing_else(state, company, keep, tmp_path):
    certificate, key = company.issue("127.0.0.1")
    server = keep(with_certificate(state, PublicTls(certificate, key)))
    endpoint, pem = Endpoint(server.address, "", check_host=True), company.file.read_text()
    file = tmp_path / "company.cer"
    for data in (ssl.PEM_cert_to_DER_cert(pem), f"# é\n{pem}".replace("\n", "\r\n").encode()):
        file.write_bytes(data)
        assert reaches(endpoint, Route(ca=file))
    for data in (b"", key.read_bytes(), pem[:200].encode()):
        file.write_bytes(data)
        with pytest.raises(InputError, match="holds no certificate"):
            GrpcLink(endpoint, Route(ca=file))
    with pytest.raises(InputError, match="in the invitation is damaged"):
        GrpcLink(Endpoint(server.address, pem[:200]))
