"""A provider's rounds in a trusted study: moments, the secret, cells and blocks."""

import secrets
from collections.abc import Callable

from fedvol_client.session.inbox import CheckedRoster
from fedvol_client.session.outbox import Declined
from fedvol_client.session.rounds import Rounds, file_of
from fedvol_client.trusted import inbox, outbox
from fedvol_client.trusted.grid import Grid
from fedvol_client.trusted.placing import discretise
from fedvol_client.trusted.repeats import keep_tally
from fedvol_core import limits
from fedvol_core.notes import Note
from fedvol_core.protocol import keys, wire
from fedvol_core.trusted import codec
from fedvol_core.utilities.scale import Scale
from fedvol_protos import documents_pb2 as documents
from fedvol_protos import provider_pb2 as pb


class TrustedRounds(Rounds):
    _grid: tuple[bytes, Grid] | None = None  # with the check value of its keys

    @property
    def has_finished(self) -> bool:
        return self._state.has(file_of("blocks"))

    def reason_to_send(self, reason: str) -> str:
        return reason[: limits.MAX_REASON_LENGTH]

    def senders(self) -> dict[str, Callable[[int], None]]:
        return {
            "key": self._propose_key,
            "cells": self._send_cells,
            "shape": self._send_shape,
            "blocks": self._send_blocks,
        }

    def enrolment(self) -> tuple[bytes, str]:
        state, record = self._state, self._state.record
        # A new invitation starts afresh, unless the blocks are made. The name holds the table's
        # digest so that a file mended before any enrolment got through makes a new message.
        table = record.table if self.has_finished or state.is_enrolled else self._table.digest
        name = _enrolment_file(table)
        if table != self._table.digest or state.has(name):
            self._saved(name, documents.Signed)  # it cannot be made again, or must not be
        else:
            keep_tally(state, name, self._table)
        message = self.message(
            "enrolment", name, lambda: outbox.enrolment(self._invitation, record, self._table)
        )
        return message, table

    def submissions(self, evidence: documents.Evidence) -> documents.Submissions:
        return documents.Submissions(
            provider=self._invitation.provider,
            enrolment=self._saved(_enrolment_file(self._state.record.table), documents.Signed),
            cell_summary=self._sent_summary(),
            shape=self._saved(file_of("shape"), documents.Signed) if evidence.whitening else None,
            blocks=self._saved(file_of("blocks"), documents.Signed),
        )

    def _scale(self, roster: CheckedRoster) -> Scale:
        scale = codec.read_scale(roster.message, len(self._invitation.terms.features))
        inbox.check_scale_includes(scale, self._table.moments)
        return scale

    def _adopt(self, roster: CheckedRoster) -> None:
        wire.require(
            not (self.has_finished or self._state.has(file_of("shape"))),
            "The coordinator wants to start again, but this provider has answered a plan, and "
            "answers only one. The operator must create a new study.",
        )
        self._scale(roster)
        self._start_attempt(roster)

    def _propose_key(self, epoch: int) -> None:
        roster, record = self._roster(epoch), self._state.record
        name, secret = f"messages/key-{record.attempt}.bin", secrets.token_bytes(keys.KEY_BYTES)
        if envelope := self._state.read(f"envelope-{record.attempt}.bin"):
            # The coordinator has gone back to a backup. With the secret that it forgot, all that
            # was sent since can be sent again.
            name = f"messages/key-{record.attempt}-again.bin"
            secret = inbox.open_secret(envelope, roster, record)[0]
        self._submit(
            "key",
            name,
            epoch,
            lambda: outbox.key_proposal(
                record, roster.message, roster.context, secret, self._provider_key
            ),
        )

    def _send_cells(self, epoch: int) -> None:
        roster, state = self._roster(epoch), self._state
        envelope = self._transport.fetch(pb.DOWNLOAD_ENVELOPE, epoch)
        study_keys = self._open(envelope, roster)
        if state.record.key_check != study_keys.check.hex():
            if state.record.key_check:
                self._adopt(roster)
            state.write(f"envelope-{state.record.attempt}.bin", envelope)
            state.record.key_check = study_keys.check.hex()
            state.save()

        def build() -> codec.CellReport:
            grid, report = self._discretise(roster, study_keys)
            for risk in outbox.table_risks(self._table, grid, self._scale(roster)):
                self._user.warn(risk)
            return report

        self._submit("cells", f"messages/cells-{state.record.attempt}.bin", epoch, build)
        self._user.tell("Sent cell tokens and counts.")

    def _send_shape(self, epoch: int) -> None:
        def build() -> documents.Signed:
            roster = self._roster(epoch)
            return outbox.shape(self._state.record, self._sent_grid(roster, epoch), roster.context)

        self._submit("shape", file_of("shape"), epoch, build)
        self._user.tell("Sent the table's shape.")

    def _send_blocks(self, epoch: int) -> None:
        def build() -> documents.Signed:
            roster, record = self._roster(epoch), self._state.record
            grid = self._sent_grid(roster, epoch)
            plan = self._transport.fetch(pb.DOWNLOAD_PLAN, epoch)
            table, scale, whitening = self._table, self._scale(roster), None
            if table.terms.max_influence:
                whitening = self._transport.fetch(pb.DOWNLOAD_WHITENING, epoch)
            return outbox.block_list(record, table, grid, scale, roster.context, plan, whitening)

        self._submit("blocks", file_of("blocks"), epoch, build)
        self._grid = None
        self._user.tell("Sent Gram matrices.")

    def _sent_grid(self, roster: CheckedRoster, epoch: int) -> Grid:
        """The grid whose cells were sent, made again if need be. A plan goes by their order."""
        if self._grid and self._grid[0].hex() == self._state.record.key_check:
            return self._grid[1]
        sent = self._sent_summary()
        study_keys = self._open(self._transport.fetch(pb.DOWNLOAD_ENVELOPE, epoch), roster)
        grid, report = self._discretise(roster, study_keys)
        if report.summary != sent:
            self._grid = None
            raise Declined(
                "The cells no longer come out as they were sent.",
                "Finish the study on the machine, and with the version of fedvol, that sent them.",
            )
        return grid

    def _open(self, envelope: bytes, roster: CheckedRoster) -> keys.StudyKeys:
        invitation, record = self._invitation, self._state.record
        return inbox.open_envelope(envelope, roster, invitation, record, self._provider_key)

    def _discretise(
        self, roster: CheckedRoster, study_keys: keys.StudyKeys
    ) -> tuple[Grid, codec.CellReport]:
        self._user.status(Note("placing-rows"))
        grid = discretise(self._table, self._scale(roster), study_keys)
        self._grid = study_keys.check, grid
        return grid, outbox.cell_report(
            self._state.record, self._table, grid, roster.context, study_keys.check
        )

    def _sent_summary(self) -> documents.Signed:
        report = self._saved(
            f"messages/cells-{self._state.record.attempt}.bin", documents.CellReport
        )
        return documents.Signed.FromString(report.summary.SerializeToString())  # frees the cells


def _enrolment_file(table_digest: str) -> str:
    return f"messages/enrolment-{table_digest[:12]}.bin"
