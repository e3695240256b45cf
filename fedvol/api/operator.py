"""The operator's side of a running coordinator. The commands and the console call only this."""

import secrets
import time
from collections.abc import Callable, Mapping
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Self, Unpack

from google.protobuf.message import Message

from fedvol.analysis.status import StudyStatus, StudySummary, read_status, read_summary
from fedvol.api.invitations import check_room, invitation_path, save_invitation
from fedvol.api.keywords import StudyKeywords
from fedvol.api.result import Result
from fedvol.api.study_file import StrPath, settings_from
from fedvol_client.session.invitation import Invitation
from fedvol_client.site.spending import federation_mark
from fedvol_client.transport.calls import Link, Response, download, retried
from fedvol_client.transport.interface import SHORT_PATIENCE, Unavailable, Unreachable
from fedvol_client.transport.link import GrpcLink, Route
from fedvol_core.errors import FedvolError, InputError, listed, printable
from fedvol_core.feasibility import check_study
from fedvol_core.notes import Note
from fedvol_core.protocol import wire
from fedvol_core.protocol.keys import digest
from fedvol_core.protocol.phases import Phase
from fedvol_core.protocol.refusal import Code, Refusal
from fedvol_core.terms import Terms, parse_terms
from fedvol_io.access import read_access, read_credential, write_credential
from fedvol_protos import operator_pb2 as pb
from fedvol_protos.documents_pb2 import Chunk, Evidence

INVITATION_DAYS = 30.0
MOST_INVITATION_DAYS = 3650
_HOLD_SECONDS, _PAUSE_SECONDS = 20, 0.02


class NoSuchName(InputError):
    """The coordinator has no such study or provider."""


class ResultNotFetched(FedvolError):
    """Deleting the study would erase a result that a provider has not fetched."""


_USERS_FAULT = {
    Code.INVALID_ARGUMENT: InputError,
    Code.ALREADY_EXISTS: InputError,
    Code.NOT_FOUND: NoSuchName,
}


class Operator:
    """Does all that the `fedvol study` commands do. Use it in a `with` block, or `close` it.

    `access` is the coordinator's state folder or, on another machine, a file that
    `save_credential` wrote. `proxy` and `ca` are as the options of those names, and matter only
    with such a file. `link` replaces the network, in tests. Threads may share an Operator.

    A call is tried again for `patience` seconds while the coordinator cannot be reached.
    """

    def __init__(
        self,
        access: StrPath,
        link: Link | None = None,
        *,
        proxy: str | None = None,
        ca: StrPath | None = None,
    ) -> None:
        self.patience = SHORT_PATIENCE
        self._opened = ExitStack()
        if Path(access).is_file():
            self._access = read_credential(Path(access))
            endpoint, route = self._access.public, Route(proxy, None if ca is None else Path(ca))
            self._advice = (
                "Is it running, and does any proxy in front of it pass on the operator's calls "
                "(/fedvol.v1.OperatorService/)?"
            )
        else:
            self._access = read_access(Path(access))
            endpoint, route = self._access.local, Route("none")
            self._advice = f"Is `fedvol serve --state {access}` running?"
        self._link = link or self._opened.enter_context(GrpcLink(endpoint, route))

    def close(self) -> None:
        """Close the connection."""
        self._opened.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def create(
        self,
        study: StrPath | Terms | None = None,
        days: float | None = None,
        *,
        invitations: StrPath | None = None,
        **terms: Unpack[StudyKeywords],
    ) -> list[Invitation]:
        """Start a study from a file of terms, keywords or both. Returns the invitations.

        An unused invitation lasts `days`: by default 30, or until `enrol_by` if that is later. The
        coordinator cannot give one out again, so either name a folder for them as `invitations`,
        or save each one's `to_bytes()` yourself. If they cannot be written to the folder, the
        study is not left behind.
        """
        parsed = _terms(study, terms)
        check_study(parsed)
        study_id, terms_json = secrets.token_hex(16), parsed.to_json()
        made = [self._invitation(study_id, n, terms_json, parsed, days) for n in parsed.providers]
        if invitations is not None:
            check_room(Path(invitations), parsed.providers, study_id)
        request = pb.CreateStudyRequest(
            study_id=study_id, terms_json=terms_json, invitees=map(_invitee, made)
        )
        self._call("CreateStudy", request, pb.CreateStudyResponse)
        if invitations is not None:
            self._save_or_undo(parsed.name, made, Path(invitations))
        return made

    def invite(
        self,
        name: str | StudyStatus,
        provider: str,
        days: float | None = None,
        *,
        invitations: StrPath | None = None,
    ) -> Invitation:
        """Replace a provider's invitation. Its old invitation and credential stop working.

        `days` and `invitations` are as for `create`. To invite many, pass the study's `status` in
        place of its name, so that it is not fetched again for each.
        """
        study = self.status(name) if isinstance(name, str) else name
        made = self._invitation(study.study_id, provider, study.terms_json, study.terms, days)
        if invitations is not None:
            check_room(Path(invitations), [provider], study.study_id)
        request = pb.InviteProviderRequest(name=study.name, invitee=_invitee(made))
        self._call("InviteProvider", request, pb.InviteProviderResponse)
        if invitations is not None:
            save_invitation(made, Path(invitations))
        return made

    def studies(self) -> list[StudySummary]:
        """Every study, oldest first."""
        response = self._call("ListStudies", pb.ListStudiesRequest(), pb.ListStudiesResponse)
        return [read_summary(study) for study in response.studies]

    def status(self, name: str, wait_seconds: int = 0) -> StudyStatus:
        """How a study and each of its providers stand.

        While the coordinator is planning or valuing, it may put off its answer for up to
        `wait_seconds`, until something changes.
        """
        request = pb.GetStudyRequest(name=name, wait_seconds=wait_seconds)
        return read_status(self._call("GetStudy", request, pb.GetStudyResponse).study)

    def result(self, name: str) -> Result:
        """The operator's result, with every provider's share. It is an error if there is none."""

        def chunk(offset: int) -> Chunk:
            request = pb.FetchResultRequest(name=name, evidence=True, offset=offset)
            return self._call("FetchResult", request, pb.FetchResultResponse).chunk

        evidence = wire.parse(Evidence, download(chunk))
        wire.require(
            evidence.coordinator_key.hex() == self._access.coordinator_key,
            "The result is not signed with this coordinator's key.",
        )
        return Result._from_evidence(evidence)

    def remove(self, name: str, provider: str, reason: str = "") -> None:
        """Go on without a provider, and erase its submissions. This cannot be undone.

        The provider and everyone's result are told the `reason`. A study under review is valued
        again from the others' submissions, and comes back under review.
        """
        request = pb.RemoveProviderRequest(name=name, provider=provider, reason=_one_line(reason))
        self._call("RemoveProvider", request, pb.RemoveProviderResponse)

    def publish(self, name: str, result_id: str | None = None) -> None:
        """Let the providers fetch a result that is under review. This cannot be undone.

        A result changes if a provider leaves during the review. To be sure of publishing the one
        that you looked at, pass the `result_id` that `status` gave before you fetched it.
        """
        request = pb.PublishResultRequest(name=name, result_id=result_id or "")
        self._call("PublishResult", request, pb.PublishResultResponse)

    def wait(self, name: str, progress: Callable[[Note], None] | None = None) -> StudyStatus:
        """Wait while the coordinator is planning or valuing, and say how the study then stands.

        This does not wait for providers, nor for a coordinator that is held up. `progress` is
        called with a note whose `facts["done"]` runs from 0 to 1.
        """
        while True:
            study = self.status(name, wait_seconds=_HOLD_SECONDS)
            if not study.phase.is_work or (study.blocked and study.reason):
                return study
            if progress and study.phase is Phase.VALUING:
                progress(Note("valuing", {"done": study.progress}))
            time.sleep(_PAUSE_SECONDS)  # a busy coordinator does not hold calls

    def retry(self, name: str) -> bool:
        """Take up a study that failed with its submissions kept. Returns whether it had failed."""
        had_failed = self.status(name).can_retry
        self._call("RetryStudy", pb.RetryStudyRequest(name=name), pb.RetryStudyResponse)
        return had_failed

    def cancel(self, name: str) -> None:
        """End a study with no result, and erase its submissions."""
        self._call("CancelStudy", pb.CancelStudyRequest(name=name), pb.CancelStudyResponse)

    def delete(self, name: str, *, force: bool = False) -> None:
        """Erase a study that has ended, result included.

        Without `force`, this refuses while a provider has not fetched its result.
        """
        lacking = self.status(name).lacking_result
        if lacking and not force:
            raise ResultNotFetched(
                f"The result has not been fetched by {listed(lacking)}, and nobody could fetch it "
                "afterwards. Wait for them, or force the deletion (--force, or force=True)."
            )
        # The study is known to have been there, so if it is not, an answer was lost on the way.
        request = pb.DeleteStudyRequest(name=name)
        with suppress(NoSuchName):
            self._call("DeleteStudy", request, pb.DeleteStudyResponse)

    def save_credential(self, path: StrPath) -> None:
        """Write a new file with which another machine can do all that this Operator can."""
        write_credential(Path(path), self._access)

    def _save_or_undo(self, name: str, made: list[Invitation], folder: Path) -> None:
        try:
            for invitation in made:
                save_invitation(invitation, folder)
        except OSError:
            # Nobody could join, and the name would stay taken.
            self.cancel(name)
            self.delete(name)
            for invitation in made:
                invitation_path(folder, invitation.provider).unlink(missing_ok=True)
            raise

    def _invitation(
        self, study_id: str, provider: str, terms_json: str, terms: Terms, days: float | None
    ) -> Invitation:
        if days is not None and not abs(days) <= MOST_INVITATION_DAYS:
            raise InputError(f"An invitation lasts at most {MOST_INVITATION_DAYS:,} days.")
        expires = time.time() + (INVITATION_DAYS if days is None else days) * 86400
        if days is None and terms.enrol_by:
            expires = max(expires, terms.enrol_by.timestamp())
        key = bytes.fromhex(self._access.coordinator_key)
        return Invitation(
            study_id=study_id,
            provider=provider,
            token=secrets.token_urlsafe(32),
            expires=expires,
            coordinator=self._access.public,
            coordinator_key=key,
            terms_json=terms_json,
            terms=terms,
            is_temporary=federation_mark(key).exists(),
        )

    def _call(self, rpc: str, request: Message, response: type[Response]) -> Response:
        def call() -> Response:
            return self._link.call(
                f"OperatorService/{rpc}", self._access.credential, request, response
            )

        try:
            return retried(call, self.patience, lambda fault: None)
        except Unavailable:  # it is running, since it answered
            raise
        except Unreachable as error:
            raise Unreachable(f"{error} {self._advice}") from None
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


def _one_line(text: str) -> str:
    return printable(" ".join(text.split()))


def _terms(study: StrPath | Terms | None, keywords: Mapping[str, object]) -> Terms:
    if isinstance(study, Terms):
        if not (keywords or study.is_from_earlier_release):
            return study
        return parse_terms(study.to_mapping() | settings_from(None, keywords))
    where = "the terms" if study is None else str(study)
    return parse_terms(settings_from(study, keywords), where)
