"""ProviderService, as functions from a secret and a request to a response."""

import time

from google.protobuf.message import Message

from fedvol_core import limits
from fedvol_core.errors import ProtocolError, quoted
from fedvol_core.protocol.keys import digest
from fedvol_core.protocol.phases import Phase, Stage
from fedvol_core.protocol.refusal import Code, Refusal
from fedvol_core.protocol.wire import require, signed
from fedvol_core.results.departures import Departure
from fedvol_protos import provider_pb2 as pb
from fedvol_server import events
from fedvol_server.api.callers import secret_digest
from fedvol_server.api.dispatch import UNKNOWN_SECRET
from fedvol_server.storage.documents import EVERYONE, Doc
from fedvol_server.storage.store import Provider, Store, Study
from fedvol_server.study import checks, departures, lifecycle, retention, uploads
from fedvol_server.study.coordinator import Coordinator

NAMES_SHOWN = 10
LAST_SEEN_STEP = 30  # seconds; finer would make every poll a write to disk


class ProviderApi:
    """The secret alone picks the study and the provider: no request can name another."""

    def __init__(self, coordinator: Coordinator) -> None:
        self._coordinator = coordinator
        self._store = coordinator.store

    def enrol(self, secret: str, request: pb.EnrolRequest) -> pb.EnrolResponse:
        store = self._store
        with store.transaction():
            study, provider = self._seen(store.invited_with(secret_digest(store, secret, request)))
            document = request.enrolment.SerializeToString()
            stored = store.documents.head(study.id, Doc.ENROLMENT, provider.position)
            differs = stored and stored.digest != digest(document)
            if provider.credential == request.credential_digest:
                if differs and not study.phase.is_frozen:
                    raise Refusal(Code.ALREADY_EXISTS, "This provider enrolled with other moments.")
                return pb.EnrolResponse()
            _refuse_spent_invitation(provider)
            _refuse_if_out(self._store, study, provider)
            if differs and provider.stage < Stage.SENT_BLOCKS:
                raise Refusal(
                    Code.FAILED_PRECONDITION,
                    f"{quoted(provider.name)} cannot start again: the plan is made. Run this with "
                    "the state folder and the rows that it first joined with. If either is lost, "
                    "the operator must use `fedvol study remove`, or create a new study.",
                )
            require(
                len(request.credential_digest) == 32
                and not store.holder_of(request.credential_digest),
                "The credential's digest must be 32 bytes, and new.",
            )
            terms_json, terms = store.terms_json(study.id), store.terms(study.id)
            checks.check_enrolment(request.enrolment, study.id, provider.name, terms_json, terms)
            if provider.stage is Stage.INVITED:
                provider.stage = Stage.ENROLLED
                store.documents.put(study.id, Doc.ENROLMENT, document, provider.position)
                retention.note_submission(store, study)
            provider.credential, provider.declined = request.credential_digest, ""
            store.save_provider(provider)
            lifecycle.advance(store, study)
        events.info("provider-enrolled", study=study.id, provider=provider.position)
        self._coordinator.changed(study.id)
        return pb.EnrolResponse()

    def poll(self, secret: str, request: pb.PollRequest) -> pb.PollResponse:
        return self._coordinator.hold(
            lambda: self._standing(secret),
            lambda response: response.step == pb.STEP_WAIT,
            request.wait_seconds,
        )

    def _standing(self, secret: str) -> tuple[str, pb.PollResponse]:
        with self._store.transaction():
            study, provider = self._caller(secret)
            return study.id, self._standing_of(study, provider)

    def _standing_of(self, study: Study, provider: Provider) -> pb.PollResponse:
        store = self._store
        response = pb.PollResponse(phase=f"PHASE_{study.phase.name}", epoch=study.epoch)
        if reason := _why_out(store, study, provider):
            response.step, response.reason = pb.STEP_STOP, reason
            return response
        round = store.mode(study.id).round_in(study.phase)
        response.step = round.step if provider.stage is round.awaits else pb.STEP_WAIT
        response.questions = lifecycle.question_count(store, study)
        response.progress = self._coordinator.worker.progress(study.id)
        response.reason = self._coordinator.worker.trouble(study.id)
        if response.step == pb.STEP_WAIT and round.sends and (stage := round.awaits):
            response.waiting_count = store.count_at_stage(study, stage)
            response.waiting_for.extend(p.name for p in store.at_stage(study, stage, NAMES_SHOWN))
            response.blocked_by.extend(p.name for p in store.declining(study, NAMES_SHOWN))
        return response

    def submit(self, secret: str, request: pb.SubmitRequest) -> pb.SubmitResponse:
        def caller() -> tuple[Study, Provider]:
            return self._in_epoch(secret, request.epoch)

        received, study_id = uploads.receive(self._store, caller, request.upload, request.chunk)
        if received == request.chunk.size:
            self._coordinator.changed(study_id)
        return pb.SubmitResponse(received=received)

    def fetch(self, secret: str, request: pb.FetchRequest) -> pb.FetchResponse:
        store = self._store
        with store.transaction():
            study, provider = self._in_epoch(secret, request.epoch)
            download = store.mode(study.id).download(request.download)
            if download is None:
                raise ProtocolError("There is no such kind of download.")
            kind = Doc(download.kind)
            position = EVERYONE if download.for_all else provider.position
            head = store.documents.head(study.id, kind, position)
            # During a review the result is stored, but is for the operator alone.
            if head is None or (kind is Doc.VERDICT and study.phase is not Phase.DONE):
                raise Refusal(Code.FAILED_PRECONDITION, f"There is no {kind} to fetch now.")
            chunk = store.documents.chunk(head, request.offset)
            require(chunk, "No chunk starts at that offset.")
            if kind is Doc.VERDICT and request.offset + limits.CHUNK_BYTES >= head.size:
                store.documents.put(study.id, Doc.FETCHED, b"", provider.position)
            return pb.FetchResponse(chunk=chunk)

    def decline(self, secret: str, request: pb.DeclineRequest) -> pb.DeclineResponse:
        store = self._store
        with store.transaction():
            known = secret_digest(store, secret, request)
            enrolled = store.holder_of(known)
            study, provider = self._seen(enrolled or store.invited_with(known))
            if not enrolled:
                _refuse_spent_invitation(provider)
            _refuse_if_out(self._store, study, provider)
            require(
                0 < len(request.reason) <= limits.MAX_REASON_LENGTH,
                f"A reason has 1 to {limits.MAX_REASON_LENGTH:,} characters.",
            )
            if provider.stage is Stage.SENT_BLOCKS:
                raise Refusal(Code.FAILED_PRECONDITION, "There is no round left to decline.")
            provider.declined = request.reason
            store.save_provider(provider)
        events.warning("provider-declined", study=study.id, provider=provider.position)
        self._coordinator.changed(study.id)
        return pb.DeclineResponse()

    def leave(self, secret: str, request: pb.LeaveRequest) -> pb.LeaveResponse:
        with self._store.transaction():
            study, provider = self._caller(secret, request)
            if not provider.stage.is_gone:
                departures.drop(self._store, study, provider, Departure("left"))
        events.info("provider-left", study=study.id, provider=provider.position)
        self._coordinator.changed(study.id)
        return pb.LeaveResponse()

    def get_briefing(self, secret: str, request: pb.GetBriefingRequest) -> pb.GetBriefingResponse:
        require(len(request.challenge) <= 32, "A challenge has at most 32 bytes.")
        store = self._store
        with store.transaction():
            study, provider = self._caller(secret)
            briefing = pb.Briefing(
                study_id=study.id,
                provider=provider.name,
                challenge=request.challenge,
                accepted=store.documents.digests(study.id, provider.position),
                standing=self._standing_of(study, provider),
            )
            if round := store.mode(study.id).round_of(briefing.standing.step):
                briefing.one_answers_for_all = bool(round.sends and not round.reaches)
                for download in round.fetches:
                    position = EVERYONE if download.for_all else provider.position
                    if head := store.documents.head(study.id, Doc(download.kind), position):
                        briefing.documents.add(download=download.number, digest=head.digest)
        return pb.GetBriefingResponse(briefing=signed(briefing, self._coordinator.signing_key))

    def _caller(self, secret: str, request: Message | None = None) -> tuple[Study, Provider]:
        return self._seen(self._store.holder_of(secret_digest(self._store, secret, request)))

    def _in_epoch(self, secret: str, epoch: int) -> tuple[Study, Provider]:
        study, provider = self._caller(secret)
        _refuse_if_out(self._store, study, provider)
        if epoch != study.epoch:
            raise Refusal(Code.ABORTED, "The roster has changed. Poll again.")
        return study, provider

    def _seen(self, provider: Provider | None) -> tuple[Study, Provider]:
        study = provider and self._store.study(provider.study)
        if not (provider and study):
            raise Refusal(Code.UNAUTHENTICATED, UNKNOWN_SECRET)
        if departures.is_overdue(study):
            departures.keep_time(self._store, study)
            provider = self._store.providers(study)[provider.position]  # it may have been too late
        if (now := time.time()) > provider.last_seen + LAST_SEEN_STEP:
            provider.last_seen = now
            self._store.save_provider(provider)
        return study, provider


def _why_out(store: Store, study: Study, provider: Provider) -> str:
    """Why the study holds nothing more for this provider; empty if it does."""
    if provider.stage.is_gone:
        departure, who = departures.departure_of(store, provider), quoted(provider.name)
        if departure.cause == "late":
            return f"{who} had not enrolled in time, so {quoted(study.name)} went on without it."
        how = "left" if departure.cause == "left" else "was removed by the operator from"
        because = f" The operator's reason: {departure.reason}" if departure.reason else ""
        return f"{who} {how} the study {quoted(study.name)}.{because}"
    if study.failed_in:
        return (
            f"The study {quoted(study.name)} failed. {study.reason} Its submissions are kept: once "
            "the operator has used `fedvol study retry`, run this again."
        )
    if study.phase.is_broken_off:
        return f"The study {quoted(study.name)} ended with no result. {study.reason}"
    return ""


def _refuse_if_out(store: Store, study: Study, provider: Provider) -> None:
    if reason := _why_out(store, study, provider):
        code = Code.PERMISSION_DENIED if provider.stage.is_gone else Code.FAILED_PRECONDITION
        raise Refusal(code, reason)


def _refuse_spent_invitation(provider: Provider) -> None:
    way_out = "ask the operator for a new one (`fedvol study invite`)."
    if provider.credential is not None:
        raise Refusal(
            Code.PERMISSION_DENIED,
            f"The invitation for {quoted(provider.name)} has already been used. To carry on, pass "
            f"the --state folder that it was used with; if that is lost, {way_out}",
        )
    if time.time() > provider.expires:
        raise Refusal(
            Code.PERMISSION_DENIED,
            f"The invitation for {quoted(provider.name)} has expired: {way_out}",
        )
