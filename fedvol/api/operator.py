"""The operator's calls to a running coordinator, with the credential from its state folder."""

import secrets
import time
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Self

from google.protobuf.message import Message

from fedvol.api.result import Result
from fedvol_client.session.invitation import Invitation
from fedvol_client.transport.calls import Link, Response, download, retried
from fedvol_client.transport.interface import SHORT_PATIENCE, Unavailable, Unreachable
from fedvol_client.transport.link import GrpcLink, Route
from fedvol_core.crypto.keys import digest
from fedvol_core.errors import InputError
from fedvol_core.feasibility import check_study
from fedvol_core.protocol import wire
from fedvol_core.protocol.endpoint import parse_endpoint
from fedvol_core.protocol.refusal import Code, Refusal
from fedvol_core.terms import Terms, terms_from_json
from fedvol_io.files import file_name, read_versioned, write_private
from fedvol_protos import operator_pb2 as pb
from fedvol_protos.documents_pb2 import Chunk, Evidence

ACCESS_FORMAT = 1
INVITATION_DAYS = 30.0


class NoSuchName(InputError):
    """The coordinator has no such study or provider."""


_USERS_FAULT = {
    Code.INVALID_ARGUMENT: InputError,
    Code.ALREADY_EXISTS: InputError,
    Code.NOT_FOUND: NoSuchName,
}


class Operator:
    """Calls the address in the state folder, unless given a `link`."""

    def __init__(self, state: Path, link: Link | None = None) -> None:
        self.patience = SHORT_PATIENCE
        self._state = state
        self._opened = ExitStack()
        path = state / "operator.json"
        if not path.exists():
            raise InputError(
                f"{state} is not a coordinator's state folder. Pass the --state of `fedvol serve`, "
                "and start that first."
            )
        access = read_versioned(path, "the operator's access file", ACCESS_FORMAT)
        try:
            self._credential = str(access["credential"])
            self._coordinator_key = bytes.fromhex(access["coordinator_key"])
            self._public = parse_endpoint(access["public"], str(path))
            local = parse_endpoint(access["local"], str(path))
        except (KeyError, TypeError, ValueError):
            raise InputError(
                f"{path} is damaged. Start `fedvol serve` again to rewrite it."
            ) from None
        self._link = link or self._opened.enter_context(GrpcLink(local, Route("none")))

    def close(self) -> None:
        self._opened.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def create(self, terms: Terms, days: float = INVITATION_DAYS) -> list[Invitation]:
        check_study(terms)
        study_id, terms_json = secrets.token_hex(16), terms.to_json()
        invitations = [
            self._invitation(study_id, name, terms_json, terms, days) for name in terms.providers
        ]
        request = pb.CreateStudyRequest(
            study_id=study_id, terms_json=terms_json, invitees=map(_invitee, invitations)
        )
        self._call("CreateStudy", request, pb.CreateStudyResponse)
        return invitations

    def invite(self, name: str, provider: str, days: float = INVITATION_DAYS) -> Invitation:
        study = self.status(name)
        terms = terms_from_json(study.terms_json)
        invitation = self._invitation(study.study_id, provider, study.terms_json, terms, days)
        request = pb.InviteProviderRequest(name=name, invitee=_invitee(invitation))
        self._call("InviteProvider", request, pb.InviteProviderResponse)
        return invitation

    def studies(self) -> list[pb.StudyStatus]:
        return [*self._call("ListStudies", pb.ListStudiesRequest(), pb.ListStudiesResponse).studies]

    def status(self, name: str, wait_seconds: int = 0) -> pb.StudyStatus:
        request = pb.GetStudyRequest(name=name, wait_seconds=wait_seconds)
        return self._call("GetStudy", request, pb.GetStudyResponse).study

    def result(self, name: str) -> Result:
        def chunk(offset: int) -> Chunk:
            request = pb.FetchResultRequest(name=name, evidence=True, offset=offset)
            return self._call("FetchResult", request, pb.FetchResultResponse).chunk

        return Result._from_evidence(wire.parse(Evidence, download(chunk)))

    def remove(self, name: str, provider: str) -> None:
        request = pb.RemoveProviderRequest(name=name, provider=provider)
        self._call("RemoveProvider", request, pb.RemoveProviderResponse)

    def retry(self, name: str) -> None:
        self._call("RetryStudy", pb.RetryStudyRequest(name=name), pb.RetryStudyResponse)

    def cancel(self, name: str) -> None:
        self._call("CancelStudy", pb.CancelStudyRequest(name=name), pb.CancelStudyResponse)

    def delete(self, name: str) -> None:
        self.status(name)
        # The study is known to have been there, so if it is not, an answer was lost on the way.
        request = pb.DeleteStudyRequest(name=name)
        with suppress(NoSuchName):
            self._call("DeleteStudy", request, pb.DeleteStudyResponse)

    def _invitation(
        self, study_id: str, provider: str, terms_json: str, terms: Terms, days: float
    ) -> Invitation:
        return Invitation(
            study_id=study_id,
            provider=provider,
            token=secrets.token_urlsafe(32),
            expires=time.time() + days * 86400,
            coordinator=self._public,
            coordinator_key=self._coordinator_key,
            terms_json=terms_json,
            terms=terms,
        )

    def _call(self, rpc: str, request: Message, response: type[Response]) -> Response:
        def call() -> Response:
            return self._link.call(f"OperatorService/{rpc}", self._credential, request, response)

        try:
            return retried(call, self.patience, lambda fault: None)
        except Unavailable:  # it is running, since it answered
            raise
        except Unreachable as error:
            raise Unreachable(f"{error} Is `fedvol serve --state {self._state}` running?") from None
        except Refusal as refusal:
            if refusal.code in _USERS_FAULT:
                raise _USERS_FAULT[refusal.code](str(refusal)) from None
            raise


def _invitee(invitation: Invitation) -> pb.Invitee:
    return pb.Invitee(
        provider=invitation.provider,
        token_digest=digest(invitation.token.encode()),
        expires=invitation.expires,
    )


def invitation_path(folder: Path, provider: str) -> Path:
    return folder / f"{file_name(provider)}.invite"


def save_invitation(invitation: Invitation, folder: Path) -> Path:
    path = invitation_path(folder, invitation.provider)
    write_private(path, invitation.to_bytes())
    return path
