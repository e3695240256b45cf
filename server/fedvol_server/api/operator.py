"""OperatorService, as functions from a secret and a request to a response."""

import hmac
import math
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager

from fedvol_core import limits
from fedvol_core.errors import listed, nearest, quoted
from fedvol_core.feasibility import check_study
from fedvol_core.protocol.phases import Phase, Stage
from fedvol_core.protocol.refusal import Code, Refusal
from fedvol_core.protocol.wire import require
from fedvol_core.results.departures import Departure
from fedvol_core.results.evidence import result_id
from fedvol_core.terms import terms_from_json
from fedvol_protos import operator_pb2 as pb
from fedvol_server import events
from fedvol_server.storage.documents import Doc
from fedvol_server.storage.store import Provider, Study
from fedvol_server.study import departures, lifecycle, review
from fedvol_server.study.coordinator import Coordinator


class OperatorApi:
    """The operator's calls. `dispatch` finds each method by the name of its call."""

    def __init__(self, coordinator: Coordinator, credential: str) -> None:
        self._coordinator = coordinator
        self._store = coordinator.store
        self._credential = credential

    def authenticate(self, secret: str) -> None:
        if not hmac.compare_digest(secret.encode(), self._credential.encode()):
            raise Refusal(
                Code.UNAUTHENTICATED,
                "This is not the operator's credential. Pass this coordinator's --state folder.",
            )

    def create_study(self, secret: str, request: pb.CreateStudyRequest) -> pb.CreateStudyResponse:
        self.authenticate(secret)
        require(re.fullmatch("[0-9a-f]{32}", request.study_id), "A study id is 32 hex digits.")
        terms = terms_from_json(request.terms_json)
        check_study(terms)
        require(
            tuple(invitee.provider for invitee in request.invitees) == terms.providers
            and len({invitee.token_digest for invitee in request.invitees}) == len(terms.providers),
            "Each provider of the terms needs an invitation of its own, in order.",
        )
        study = Study(request.study_id, terms.name, time.time(), departures.first_due(terms))
        due = "enrol_by" if terms.enrol_by else "deadline"
        require(not departures.is_overdue(study), f"The terms' {due} has passed. Set a later one.")
        store = self._store
        with store.transaction():
            if existing := store.study_named(study.name) or store.study(study.id):
                if existing.id == study.id and store.terms_json(study.id) == request.terms_json:
                    return pb.CreateStudyResponse()
                raise Refusal(
                    Code.ALREADY_EXISTS,
                    f"There is already a study named {quoted(existing.name)}. Choose another name, "
                    "or delete that one.",
                )
            for invitee in request.invitees:
                self._check_invitee(invitee)
            providers = [
                Provider(study.id, i, one.provider, Stage.INVITED, one.token_digest, one.expires)
                for i, one in enumerate(request.invitees)
            ]
            store.add_study(study, request.terms_json, providers)
        events.info("study-created", study=study.id, name=study.name)
        return pb.CreateStudyResponse()

    def list_studies(self, secret: str, request: pb.ListStudiesRequest) -> pb.ListStudiesResponse:
        self.authenticate(secret)
        self._coordinator.tend()
        with self._store.transaction():
            return pb.ListStudiesResponse(studies=map(self._outline, self._store.studies()))

    def get_study(self, secret: str, request: pb.GetStudyRequest) -> pb.GetStudyResponse:
        self.authenticate(secret)
        status = self._coordinator.hold(
            lambda: self._status(request.name),
            lambda status: Phase(status.phase).is_work,
            request.wait_seconds,
        )
        return pb.GetStudyResponse(study=status)

    def fetch_result(self, secret: str, request: pb.FetchResultRequest) -> pb.FetchResultResponse:
        self.authenticate(secret)
        documents = self._store.documents
        with self._store.transaction():
            study = self._study(request.name)
            head = documents.head(study.id, Doc.EVIDENCE if request.evidence else Doc.VERDICT)
            if head is None:
                why = study.reason or "Its status shows whom it waits for."
                yet = "" if study.phase.has_ended else " yet"
                message = f"The study {quoted(study.name)} has no result{yet}. {why}"
                raise _out_of_order(message)
            chunk = documents.chunk(head, request.offset)
            require(chunk, "No chunk starts at that offset.")
            return pb.FetchResultResponse(chunk=chunk)

    def invite_provider(
        self, secret: str, request: pb.InviteProviderRequest
    ) -> pb.InviteProviderResponse:
        invitee = request.invitee
        with self._changing(secret, request.name) as study:
            provider = self._provider(study, invitee.provider)
            if provider.invitation != invitee.token_digest:
                self._check_invitee(invitee)
                if provider.stage.is_gone or (study.phase.is_broken_off and not study.failed_in):
                    raise _out_of_order(
                        f"The study is over for {quoted(provider.name)}. Create a new one."
                    )
                lifecycle.reinvite(
                    self._store, study, provider, invitee.token_digest, invitee.expires
                )
        events.info("provider-reinvited", study=study.id, provider=provider.position)
        return pb.InviteProviderResponse()

    def remove_provider(
        self, secret: str, request: pb.RemoveProviderRequest
    ) -> pb.RemoveProviderResponse:
        require(
            len(request.reason) <= limits.MAX_REASON_LENGTH and request.reason.isprintable(),
            f"A reason is one line of at most {limits.MAX_REASON_LENGTH:,} characters.",
        )
        with self._changing(secret, request.name) as study:
            provider = self._provider(study, request.provider)
            if not provider.stage.is_gone:
                _refuse_if_ended(study)
                if obstacle := departures.obstacle(self._store, study, [provider]):
                    raise _out_of_order(
                        f"{quoted(provider.name)} cannot be removed. {obstacle} To end this study, "
                        "cancel it."
                    )
                departures.drop(self._store, study, provider, Departure("removed", request.reason))
            elif request.reason != departures.departure_of(self._store, provider).reason:
                raise _out_of_order(
                    f"{quoted(provider.name)} is out of the study already, and the reason that "
                    "was given cannot be changed."
                )
        events.info("provider-removed", study=study.id, provider=provider.position)
        return pb.RemoveProviderResponse()

    def publish_result(
        self, secret: str, request: pb.PublishResultRequest
    ) -> pb.PublishResultResponse:
        with self._changing(secret, request.name) as study:
            name, present = quoted(study.name), self._result_id(study)
            if not present:
                why = study.reason or "Its status shows what it waits for."
                message = f"The study {name} has no result to publish. {why}"
                raise _out_of_order(message)
            if request.result_id not in ("", present):
                raise _out_of_order(
                    f"The result of {name} is not the one that you named: it changes when a "
                    "provider leaves or is removed. Look at it again, and then publish."
                )
            if study.phase is Phase.DONE:
                return pb.PublishResultResponse()
            review.publish(self._store, study)
        events.info("study-published", study=study.id)
        return pb.PublishResultResponse()

    def retry_study(self, secret: str, request: pb.RetryStudyRequest) -> pb.RetryStudyResponse:
        with self._changing(secret, request.name) as study:
            if study.failed_in:
                lifecycle.resume(self._store, study)
                lifecycle.advance(self._store, study)  # if it failed in ending a round
            elif study.phase.is_broken_off:
                raise _out_of_order(
                    f"The study {quoted(study.name)} has ended, and its submissions are erased. "
                    "Create a new one."
                )
        events.info("study-retried", study=study.id)
        return pb.RetryStudyResponse()

    def cancel_study(self, secret: str, request: pb.CancelStudyRequest) -> pb.CancelStudyResponse:
        with self._changing(secret, request.name) as study:
            if study.phase is not Phase.CANCELLED:
                _refuse_if_ended(study)
                lifecycle.end(self._store, study, Phase.CANCELLED, "The operator cancelled it.")
        events.info("study-cancelled", study=study.id)
        return pb.CancelStudyResponse()

    def delete_study(self, secret: str, request: pb.DeleteStudyRequest) -> pb.DeleteStudyResponse:
        with self._changing(secret, request.name) as study:
            if not study.phase.has_ended:
                raise _out_of_order(f"The study {quoted(study.name)} is running. Cancel it first.")
            self._store.delete_study(study)
        self._store.compact()
        events.info("study-deleted", study=study.id)
        return pb.DeleteStudyResponse()

    @contextmanager
    def _changing(self, secret: str, name: str) -> Iterator[Study]:
        """A transaction on one study, after which all that waits for the study hears of it."""
        self.authenticate(secret)
        with self._store.transaction():
            yield (study := self._study(name))
        self._coordinator.changed(study.id)

    def _check_invitee(self, invitee: pb.Invitee) -> None:
        require(
            len(invitee.token_digest) == 32
            and not self._store.invited_with(invitee.token_digest)
            and math.isfinite(invitee.expires),
            "An invitation needs the 32-byte digest of a new token, and a time of expiry.",
        )

    def _study(self, name: str) -> Study:
        study = self._store.study_named(name)
        if study is None:
            guess = nearest(name, [study.name for study in self._store.studies()])
            hint = f"Did you mean {quoted(guess)}?" if guess else "`fedvol study list` shows all."
            raise Refusal(Code.NOT_FOUND, f"There is no study named {quoted(name)}. {hint}")
        departures.keep_time(self._store, study)
        return study

    def _provider(self, study: Study, name: str) -> Provider:
        if provider := self._store.provider_named(study.id, name):
            return provider
        names = listed([provider.name for provider in self._store.providers(study)])
        raise Refusal(Code.NOT_FOUND, f"The study has no provider {quoted(name)}. It has {names}.")

    def _result_id(self, study: Study) -> str:
        head = self._store.documents.head(study.id, Doc.VERDICT)
        return result_id(head.digest) if head else ""

    def _outline(self, study: Study) -> pb.StudyStatus:
        trouble = self._coordinator.worker.trouble(study.id) if study.phase.is_work else ""
        enrolling = study.phase is Phase.ENROL
        return pb.StudyStatus(
            name=study.name,
            study_id=study.id,
            phase=f"PHASE_{study.phase.name}",
            blocked=not study.phase.has_ended and bool(trouble or self._store.declining(study, 1)),
            reason=study.reason or trouble,
            can_retry=bool(study.failed_in),
            progress=self._coordinator.worker.progress(study.id),
            created=study.created,
            context=study.context,
            provider_count=self._store.count_present(study),
            result_id=self._result_id(study),
            expired_invitations=self._store.count_expired(study, time.time()) if enrolling else 0,
        )

    def _status(self, name: str) -> tuple[str, pb.StudyStatus]:
        with self._store.transaction():
            study = self._study(name)
            status = self._outline(study)
            status.terms_json = self._store.terms_json(study.id)
            status.providers.extend(self._standing(study, p) for p in self._store.providers(study))
            return study.id, status

    def _standing(self, study: Study, provider: Provider) -> pb.ProviderStatus:
        status = pb.ProviderStatus(
            name=provider.name,
            stage=f"STAGE_{provider.stage.name}",
            declined=provider.declined,
            last_seen=provider.last_seen,
            invitation_expires=0 if provider.credential else provider.expires,
        )
        if provider.stage.is_gone:
            departure = departures.departure_of(self._store, provider)
            status.departure, status.departure_reason = departure.cause, departure.reason
        elif study.phase is Phase.DONE:
            fetched = self._store.documents.head(study.id, Doc.FETCHED, provider.position)
            status.fetched_result = bool(fetched)
        return status


def _out_of_order(message: str) -> Refusal:
    return Refusal(Code.FAILED_PRECONDITION, message)


def _refuse_if_ended(study: Study) -> None:
    if study.phase.has_ended and not study.failed_in:
        raise _out_of_order(f"The study {quoted(study.name)} has already ended, and cannot change.")
