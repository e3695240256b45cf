"""One provider's part in a study: do what is next, and carry on after a stop."""

import math
import secrets
import time
from collections.abc import Callable
from contextlib import suppress

from google.protobuf.message import Message

from fedvol_client.session import inbox, outbox
from fedvol_client.session.invitation import Invitation
from fedvol_client.session.packing import CellReport
from fedvol_client.session.state import State
from fedvol_client.session.user import User, waiting_for
from fedvol_client.summary import Grid, Table
from fedvol_client.transport.interface import SHORT_PATIENCE, Transport, Unreachable
from fedvol_core import limits
from fedvol_core.crypto import keys
from fedvol_core.errors import FedvolError, InputError, ProtocolError, printable, quoted
from fedvol_core.notes import Note
from fedvol_core.protocol import wire
from fedvol_core.protocol.refusal import Code, Refusal
from fedvol_core.results.result import Outcome
from fedvol_protos import documents_pb2 as documents
from fedvol_protos import provider_pb2 as pb

HOLD_SECONDS = 20
SHORTEST_POLL, LONGEST_POLL = 0.5, 10.0  # seconds between polls that bring no news
BLOCKS = "messages/blocks.bin"  # one name whatever the epoch: a client answers one plan per study

_UPLOADS = {"key": pb.UPLOAD_KEY, "cells": pb.UPLOAD_CELLS, "blocks": pb.UPLOAD_BLOCKS}
_CHANGED = (
    "The rows are not those that this provider enrolled with: the file, or an option for reading "
    "it, has changed."
)
_CHANGED_ADVICE = (
    "Run this again with the data as it was, or ask the operator for a new invitation (`fedvol "
    "study invite`) to start again with the new data."
)
_VALUED_ELSEWHERE = (
    "The result is for the rows that were sent under this provider's name from another state "
    "folder. The table given here was not valued, and cannot be compared with them."
)


class Participant:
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
        self._table = table
        self._state = state
        self._transport = transport
        self._user = user
        self._provider_key = provider_key
        self._accepted_min_group = accepted_min_group
        self._company: inbox.Company | None = None
        self._grid: tuple[bytes, Grid] | None = None  # with the check value of its keys

    def run(self, wait: bool = True) -> Outcome | None:
        """Take part until there is a result. Without `wait`, return None instead of waiting."""
        state = self._state
        with state.locked():
            self._transport.credential = state.credential()
            self._transport.patience, self._transport.on_retry = SHORT_PATIENCE, self._on_retry
            try:
                if not self._state.is_enrolled:
                    self._enrol()
                self._transport.patience = math.inf if wait else SHORT_PATIENCE
                return self._follow(wait)
            except outbox.Declined as declined:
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
        hold, pause, previous, repeats = 0, SHORTEST_POLL, None, 0
        while True:
            asked = time.monotonic()
            standing = self._poll(hold)
            repeats = repeats + 1 if standing == previous else 0
            previous = standing
            if standing.step != pb.STEP_WAIT:
                wire.require(repeats < 3, "The coordinator keeps asking for what it was sent.")
                if outcome := self._take(standing):
                    return outcome
                hold, pause = 0, SHORTEST_POLL
                continue
            if not self._state.has(BLOCKS) and standing.phase < documents.PHASE_VALUING:
                self._check_table(decline=False)
            self._user.status(waiting_for(standing))
            if not wait:
                return None
            if repeats:  # a busy coordinator does not hold calls
                time.sleep(max(0.0, asked + pause - time.monotonic()))
                pause = min(2 * pause, LONGEST_POLL)
            hold = HOLD_SECONDS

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
        steps: dict[int, Callable[[int], Outcome | None]] = {
            pb.STEP_PROPOSE_KEY: self._propose_key,
            pb.STEP_SEND_CELLS: self._send_cells,
            pb.STEP_SEND_BLOCKS: self._send_blocks,
            pb.STEP_FETCH_RESULT: self._fetch_result,
        }
        if standing.step == pb.STEP_STOP:
            raise FedvolError(printable(standing.reason[:2000]))
        wire.require(standing.step in steps, "The coordinator is newer. Upgrade fedvol.")
        try:
            return steps[standing.step](standing.epoch)
        except Refusal as refusal:
            now = self._poll(0)
            if (now.step, now.epoch) != (standing.step, standing.epoch):
                return None  # the study moved on under this round
            if refusal.code in (Code.INVALID_ARGUMENT, Code.ALREADY_EXISTS):
                # Otherwise the operator would see a study that waits, and no reason.
                self._decline(f"The coordinator refused its message: {refusal}")
            raise
        except ProtocolError as error:
            if standing.step != pb.STEP_FETCH_RESULT:
                self._decline(str(error))  # likewise: the coordinator cannot see this fault
            raise

    def _enrol(self) -> None:
        state, record = self._state, self._state.record
        if not self._state.is_enrolled:
            outbox.check_terms(self._invitation.terms, self._accepted_min_group)
        # A new invitation starts afresh, unless the blocks are made. The name holds the table's
        # digest so that a file mended before any enrolment got through makes a new message.
        table = record.table if state.has(BLOCKS) or self._state.is_enrolled else self._table.digest
        name = _enrolment_name(table)
        if table != self._table.digest or state.has(name):
            self._saved(name, documents.Signed)  # it cannot be made again, or must not be
        message = self._message(
            "enrolment", name, lambda: outbox.enrolment(self._invitation, record, self._table)
        )
        try:
            self._transport.enrol(self._invitation.token, message)
        except Refusal as refusal:
            if refusal.code is Code.ALREADY_EXISTS:
                raise InputError(f"{_CHANGED} {_CHANGED_ADVICE}") from None
            raise
        record.invitation, record.table, record.enrolled = state.token_digest, table, True
        record.credential = self._transport.credential
        state.save()
        self._user.tell(f"Enrolled in {quoted(record.study)} as {quoted(record.provider)}.")

    def _propose_key(self, epoch: int) -> None:
        company, record = self._roster(epoch), self._state.record
        name, secret = f"messages/key-{record.attempt}.bin", secrets.token_bytes(keys.KEY_BYTES)
        if envelope := self._state.read(f"envelope-{record.attempt}.bin"):
            # The coordinator has gone back to a backup. With the secret that it forgot, all that
            # was sent since can be sent again.
            name = f"messages/key-{record.attempt}-again.bin"
            secret = inbox.open_secret(envelope, company, record)[0]
        self._submit(
            "key",
            name,
            epoch,
            lambda: outbox.key_proposal(
                record, company.roster, company.context, secret, self._provider_key
            ),
        )

    def _send_cells(self, epoch: int) -> None:
        company, state = self._roster(epoch), self._state
        envelope = self._transport.fetch(pb.DOWNLOAD_ENVELOPE, epoch)
        study_keys = self._open(envelope, company)
        if state.record.key_check != study_keys.check.hex():
            if state.record.key_check:
                self._start_attempt(company)
            state.write(f"envelope-{state.record.attempt}.bin", envelope)
            state.record.key_check = study_keys.check.hex()
            state.save()

        def build() -> CellReport:
            grid, report = self._discretise(company, study_keys)
            for risk in outbox.table_risks(grid, self._invitation.terms):
                self._user.warn(risk)
            return report

        self._submit("cells", f"messages/cells-{state.record.attempt}.bin", epoch, build)
        self._user.tell("Sent cell tokens and counts.")

    def _send_blocks(self, epoch: int) -> None:
        def build() -> documents.Signed:
            company, record = self._roster(epoch), self._state.record
            if not (self._grid and self._grid[0].hex() == record.key_check):
                self._rediscretise(company, epoch)
            assert self._grid
            plan = self._transport.fetch(pb.DOWNLOAD_PLAN, epoch)
            terms = self._invitation.terms
            return outbox.block_list(record, terms, self._grid[1], company.context, plan)

        self._submit("blocks", BLOCKS, epoch, build)
        self._grid = None
        self._user.tell("Sent Gram matrices.")

    def _rediscretise(self, company: inbox.Company, epoch: int) -> None:
        """Make the grid of an earlier run again. The plan goes by the order of the tokens sent."""
        sent = self._sent_summary()
        study_keys = self._open(self._transport.fetch(pb.DOWNLOAD_ENVELOPE, epoch), company)
        if self._discretise(company, study_keys)[1].summary != sent:
            self._grid = None
            raise outbox.Declined(
                "The cells no longer come out as they were sent.",
                "Finish the study on the machine, and with the version of fedvol, that sent them.",
            )

    def _fetch_result(self, epoch: int) -> Outcome:
        state, invitation = self._state, self._invitation
        verdict = wire.parse(documents.Signed, self._transport.fetch(pb.DOWNLOAD_VERDICT, epoch))
        own = None
        if state.has(BLOCKS):
            own = documents.Submissions(
                provider=invitation.provider,
                enrolment=self._saved(_enrolment_name(state.record.table), documents.Signed),
                cell_summary=self._sent_summary(),
                blocks=self._saved(BLOCKS, documents.Signed),
            )
        outcome = inbox.check_verdict(verdict, invitation, own)
        if own is None:
            self._user.warn(_VALUED_ELSEWHERE)
        elif self._table.digest != state.record.table:
            self._user.warn(f"{_CHANGED} The result is for the rows as they were.")
        roster = state.read(f"roster-{state.record.attempt}.bin") if own else None
        evidence = documents.Evidence(
            verdict=verdict,
            coordinator_key=invitation.coordinator_key,
            terms_json=invitation.terms_json,
            roster=roster or self._transport.fetch(pb.DOWNLOAD_ROSTER, epoch),
            submissions=[own] if own else [],
        )
        self._keep_earlier(verdict)
        state.write("result.json", outcome.to_json().encode())
        state.write("evidence.bin", evidence.SerializeToString())  # last: it marks the end
        return outcome

    def _keep_earlier(self, verdict: documents.Signed) -> None:
        """A restored coordinator can sign a second result. The first is still proof of a share."""
        earlier = self._state.read("evidence.bin")
        if earlier and verdict.payload not in earlier:
            name = f"evidence-{keys.digest(earlier).hex()[:12]}.bin"
            self._state.write(name, earlier)
            self._user.warn(
                "The coordinator has signed another result than the one that this provider had. "
                f"The earlier one is kept as {self._state.folder / name}."
            )

    def _decline(self, reason: str) -> None:
        request = pb.DeclineRequest(reason=reason[: limits.MAX_REASON_LENGTH])
        name = f"messages/decline-{keys.digest(reason.encode()).hex()[:12]}.bin"
        self._transport.patience = 0
        with suppress(FedvolError, OSError):  # the reason for declining matters more to the user
            self._message("decline", name, lambda: request)
            self._transport.decline(
                request, None if self._state.is_enrolled else self._invitation.token
            )

    def _check_table(self, decline: bool) -> None:
        """Everything that is built after enrolling needs the rows that were enrolled."""
        if self._table.digest != self._state.record.table:
            if decline:  # only when the study waits for this provider, whose next message lifts it
                raise outbox.Declined(_CHANGED, _CHANGED_ADVICE)
            raise InputError(f"{_CHANGED} {_CHANGED_ADVICE}")

    def _roster(self, epoch: int) -> inbox.Company:
        """The checked roster. It is fetched each time: after a restore, an epoch can be another."""
        state, record = self._state, self._state.record
        self._check_table(decline=True)
        data = self._transport.fetch(pb.DOWNLOAD_ROSTER, epoch)
        company = self._company
        if company is None or (company.data, company.roster.epoch) != (data, epoch):
            company = inbox.check_roster(data, epoch, self._invitation, record, self._table.moments)
            self._user.tell(
                f"The roster has {len(company.roster.members):,} providers. Its fingerprint, which "
                f"must be the same for all: {keys.fingerprint(company.context)}"
            )
        if data != state.read(f"roster-{record.attempt}.bin"):
            self._start_attempt(company)
        self._company = company
        return company

    def _start_attempt(self, company: inbox.Company) -> None:
        """Leave behind the messages that were made for another roster or secret."""
        state, record = self._state, self._state.record
        wire.require(
            not state.has(BLOCKS),
            "The coordinator wants to start again, but this provider has answered a plan, and "
            "answers only one. The operator must create a new study.",
        )
        record.attempt, record.key_check = max(record.attempt + 1, company.roster.epoch), ""
        state.write(f"roster-{record.attempt}.bin", company.data)
        state.save()

    def _open(self, envelope: bytes, company: inbox.Company) -> keys.StudyKeys:
        invitation, record = self._invitation, self._state.record
        return inbox.open_envelope(envelope, company, invitation, record, self._provider_key)

    def _discretise(
        self, company: inbox.Company, study_keys: keys.StudyKeys
    ) -> tuple[Grid, CellReport]:
        self._user.status(Note("placing-rows"))
        grid = self._table.discretise(company.scale, study_keys)
        self._grid = study_keys.check, grid
        return grid, outbox.cell_report(
            self._state.record, self._table, grid, company.context, study_keys.check
        )

    def _sent_summary(self) -> documents.Signed:
        report = self._saved(
            f"messages/cells-{self._state.record.attempt}.bin", documents.CellReport
        )
        return documents.Signed.FromString(report.summary.SerializeToString())  # frees the cells

    def _saved(self, name: str, kind: type[wire.M]) -> wire.M:
        if data := self._state.read(name):
            with suppress(ProtocolError):
                return wire.parse(kind, data)
        raise self._state.damaged(name)

    def _submit(
        self, kind: str, name: str, epoch: int, build: Callable[[], Message | CellReport]
    ) -> None:
        self._transport.submit(
            _UPLOADS[kind],
            epoch,
            self._message(kind, name, build),
            lambda part: self._user.status(Note("sending", {"kind": kind, "done": part})),
        )

    def _message(self, kind: str, name: str, build: Callable[[], Message | CellReport]) -> bytes:
        """The saved message, or a new one that is saved first. Either way it is logged."""
        message = self._state.read(name)
        if message is None:
            message = build().SerializeToString()
            self._user.review(kind, message)
            self._state.save()  # a saved message is useless without the keys that signed it
            self._state.write(name, message)
        self._state.log(kind, name, message)
        return message


def _enrolment_name(table_digest: str) -> str:
    return f"messages/enrolment-{table_digest[:12]}.bin"
