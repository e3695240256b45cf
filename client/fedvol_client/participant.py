"""One provider's part in a study: do what is next, and carry on after a stop."""

import math
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from fedvol_client.modes import wing_of
from fedvol_client.session import inbox
from fedvol_client.session.invitation import Invitation
from fedvol_client.session.outbox import Declined, Stopped
from fedvol_client.session.rounds import CHANGED
from fedvol_client.session.state import State
from fedvol_client.session.user import User, waiting_for
from fedvol_client.summary import Table
from fedvol_client.transport.interface import SHORT_PATIENCE, Transport, Unreachable
from fedvol_client.transport.polling import standings
from fedvol_core.errors import FedvolError, InputError, ProtocolError, printable, quoted
from fedvol_core.modes import mode_of
from fedvol_core.notes import Note
from fedvol_core.protocol import keys, wire
from fedvol_core.protocol.phases import Phase
from fedvol_core.protocol.refusal import Code, Refusal
from fedvol_core.results.result import Outcome
from fedvol_protos import documents_pb2 as documents
from fedvol_protos import provider_pb2 as pb

_NEWER = "The coordinator is newer. Upgrade fedvol."
_VALUED_ELSEWHERE = (
    "The result is for the rows that were sent under this provider's name from another state "
    "folder. The table given here was not valued, and cannot be compared with them."
)


class Participant:
    """Asks the transport what is due, and has the mode's rounds answer it."""

    def __init__(
        self,
        invitation: Invitation,
        table: Table,
        state: State,
        transport: Transport,
        user: User,
        provider_key: bytes = b"",
        accepted_min_group: int | None = None,
    ) -> None:
        self._invitation = invitation
        self._mode = mode_of(invitation.terms)
        self._state = state
        self._transport = transport
        self._user = user
        self._accepted_min_group = accepted_min_group
        self._wing = wing_of(invitation.terms)
        self._rounds = self._wing.rounds(
            invitation, self._mode, table, state, transport, user, provider_key
        )

    def run(self, wait: bool = True) -> Outcome | None:
        """Take part until there is a result. Without `wait`, return None instead of waiting."""
        with self._state.locked(), self._at_work():
            if not self._state.is_enrolled:
                self._enrol()
            self._transport.patience = math.inf if wait else SHORT_PATIENCE
            return self._follow(wait)

    def step(self) -> None:
        """Do only the one thing that is due. It takes no lock: nothing else may use the folder."""
        if not self._state.is_enrolled:
            self._state.make_folder()
        with self._at_work():
            if not self._state.is_enrolled:
                self._enrol()
            elif (standing := self._poll(0)).step != pb.STEP_WAIT:
                self._take(standing)

    @contextmanager
    def _at_work(self) -> Iterator[None]:
        self._transport.credential = self._state.credential()
        self._transport.patience, self._transport.on_retry = SHORT_PATIENCE, self._on_retry
        try:
            yield
        except Declined as declined:
            self._decline(declined.reason)
            raise
        except KeyboardInterrupt:
            self._user.tell("Stopped. Nothing is lost: run the same command to carry on.")
            raise
        except Unreachable as error:
            raise Unreachable(
                f"{error} `fedvol doctor INVITE` finds what is in the way. Then run this "
                "again: nothing is lost."
            ) from None

    def _on_retry(self, fault: str) -> None:
        if self._transport.patience > SHORT_PATIENCE:
            self._user.status(Note("retrying", {"fault": fault}))

    def _follow(self, wait: bool) -> Outcome | None:
        previous, repeats = None, 0
        for standing in standings(self._poll):
            repeats = repeats + 1 if standing == previous else 0
            previous = standing
            if standing.step != pb.STEP_WAIT:
                wire.require(repeats < 3, "The coordinator keeps asking for what it was sent.")
                if outcome := self._take(standing):
                    return outcome
                continue
            wire.require(standing.phase in documents.Phase.values(), _NEWER)
            # No decline: only this provider's next message would lift it, and none is due.
            needs_rows = Phase(standing.phase).is_collecting and not self._rounds.has_finished
            if needs_rows and self._rounds.rows_have_changed:
                raise InputError(f"{CHANGED} {self._rounds.changed_advice}")
            self._user.status(waiting_for(standing, self._mode))
            if not wait:
                break
        return None

    def _poll(self, hold: int) -> pb.PollResponse:
        try:
            return self._transport.poll(hold)
        except Refusal as refusal:
            if refusal.code is not Code.UNAUTHENTICATED:
                raise
        # A coordinator that was restored from a backup may have forgotten the enrolment.
        self._enrol()
        return self._transport.poll(0)

    def _take(self, standing: pb.PollResponse) -> Outcome | None:
        """Take the step that the coordinator names. Only the last gives a result."""
        if standing.step == pb.STEP_STOP:
            raise Stopped(printable(standing.reason[:2000]))
        wire.require(standing.step in pb.Step.values(), _NEWER)
        round = self._mode.round_of(standing.step)
        if round is None:
            raise ProtocolError("The coordinator asks for a message that the terms do not allow.")
        try:
            if not round.sends:
                return self._fetch_result(standing.epoch)
            self._rounds.senders()[round.sends.kind](standing.epoch)
            return None
        except Refusal as refusal:
            now = self._poll(0)
            if _place(now) != _place(standing):
                return None  # the study moved on under this round
            if refusal.code in (Code.INVALID_ARGUMENT, Code.ALREADY_EXISTS):
                # Otherwise the operator would see a study that waits, and no reason.
                self._decline(f"The coordinator refused its message: {refusal}")
            raise
        except ProtocolError as error:
            if round.sends:
                self._decline(str(error))  # likewise: the coordinator cannot see this fault
            raise

    def _enrol(self) -> None:
        state, record = self._state, self._state.record
        if not self._state.is_enrolled:
            self._wing.check_terms(self._invitation.terms, self._accepted_min_group)
        message, table = self._rounds.enrolment()
        try:
            with state.delivering(message):
                self._transport.enrol(self._invitation.token, message)
        except Refusal as refusal:
            if refusal.code is Code.ALREADY_EXISTS:
                raise InputError(f"{CHANGED} {self._rounds.changed_advice}") from None
            raise
        record.invitation, record.table, record.enrolled = state.token_digest, table, True
        record.credential = self._transport.credential
        state.save()
        self._user.tell(f"Enrolled in {quoted(record.study)} as {quoted(record.provider)}.")

    def _fetch_result(self, epoch: int) -> Outcome:
        state, invitation = self._state, self._invitation
        verdict = wire.parse(documents.Signed, self._transport.fetch(pb.DOWNLOAD_VERDICT, epoch))
        evidence = documents.Evidence(
            verdict=verdict,
            coordinator_key=invitation.coordinator_key,
            terms_json=invitation.terms_json,
        )
        for issued in self._mode.issued:
            setattr(evidence, issued.kind, self._transport.fetch(issued.number, epoch))
        own = self._rounds.submissions(evidence) if self._rounds.has_finished else None
        outcome = inbox.check_verdict(verdict, invitation, own)
        if own is None:
            self._user.warn(_VALUED_ELSEWHERE)
        elif self._rounds.rows_have_changed:
            self._user.warn(f"{CHANGED} The result is for the rows as they were.")
        roster = self._rounds.saved_roster() if own else None
        evidence.roster = roster or self._transport.fetch(pb.DOWNLOAD_ROSTER, epoch)
        evidence.submissions.extend([own] if own else [])
        self._keep_earlier(verdict)
        state.write("result.json", outcome.to_json().encode())
        state.write("evidence.bin", evidence.SerializeToString())  # last: it marks the end
        return outcome

    def _keep_earlier(self, verdict: documents.Signed) -> None:
        """A restored coordinator can sign a second result. The first is still proof of a share."""
        try:
            earlier = self._state.read("evidence.bin")
        except FedvolError:
            return  # damaged, it proves nothing
        if earlier and verdict.payload not in earlier:
            name = f"evidence-{keys.digest(earlier).hex()[:12]}.bin"
            self._state.write(name, earlier)
            self._user.warn(
                "The coordinator has signed another result than the one that this provider had. "
                f"The earlier one is kept as {self._state.folder / name}."
            )

    def _decline(self, reason: str) -> None:
        request = pb.DeclineRequest(reason=self._rounds.reason_to_send(reason))
        name = f"messages/decline-{keys.digest(request.reason.encode()).hex()[:12]}.bin"
        self._transport.patience = 0
        with suppress(FedvolError, OSError):  # the reason for declining matters more to the user
            message = self._rounds.message("decline", name, lambda: request)
            self._transport.decline(
                request, None if self._state.is_enrolled else self._invitation.token
            )
            if self._transport.is_connected:
                self._state.log_delivery(message)


def _place(standing: pb.PollResponse) -> tuple[int, int, int]:
    return standing.step, standing.epoch, standing.questions
