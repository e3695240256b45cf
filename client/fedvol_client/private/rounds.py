"""A provider's rounds under the private release: noisy moments, shape and Gram matrix.

Noise is drawn once for each kind of message in a study. The message is saved at once, before anyone
sees it, and is replayed from then on, whatever the coordinator or the table has become.
"""

from collections.abc import Callable
from functools import cached_property

from fedvol_client.private.sums import Sums
from fedvol_client.session import inbox, outbox
from fedvol_client.session.rounds import Rounds, file_of
from fedvol_core.modes import PrivateMode
from fedvol_core.protocol import wire
from fedvol_protos import documents_pb2 as documents

_NEW_STUDY = "A second answer would spend more privacy. The operator must create a new study."


class PrivateRounds(Rounds):
    _mode: PrivateMode
    changed_advice = (
        "Run this again with the data as it was. Its noisy moments have been drawn, and are never "
        "drawn again, so new data needs a new study."
    )

    def senders(self) -> dict[str, Callable[[int], None]]:
        return {"shape": self._send_shape, "blocks": self._send_blocks}

    def enrolment(self) -> tuple[bytes, str]:
        state, record, invitation = self._state, self._state.record, self._invitation

        def draw() -> documents.Signed:
            record.table = self._table.digest
            return outbox.noisy_enrolment(invitation, record, self._sums)

        enrolment = self._drawn("enrolment", draw)
        if not (state.is_enrolled or self.has_finished):
            self.check_rows()
        return self.message("enrolment", file_of("enrolment"), lambda: enrolment), record.table

    def submissions(self) -> documents.Submissions:
        return documents.Submissions(
            provider=self._invitation.provider,
            enrolment=self._signed("enrolment"),
            shape=self._signed("shape"),
            blocks=self._signed("blocks"),
        )

    def _check_roster(self, data: bytes, epoch: int) -> inbox.CheckedRoster:
        roster = inbox.check_roster(data, epoch, self._invitation, self._state.record)
        # Against the bounds only: to refuse a scale for not fitting the rows would tell of them.
        wire.require(
            self._mode.mechanism.moments.admits(roster.scale),
            "The pooled scale does not fit the columns' bounds.",
        )
        return roster

    def _adopt(self, roster: inbox.CheckedRoster) -> None:
        wire.require(
            "shape" not in self._state.record.drawn,
            f"The roster is not the one that this provider has answered. {_NEW_STUDY}",
        )
        self._start_attempt(roster)

    def _send_shape(self, epoch: int) -> None:
        roster, record = self._roster(epoch), self._state.record
        shape = self._drawn(
            "shape",
            lambda: outbox.noisy_shape(
                record, self._mode, self._sums, roster.scale, roster.context
            ),
        )
        self._submit("shape", file_of("shape"), epoch, lambda: shape)
        self._user.tell("Sent the table's shape, with noise.")

    def _send_blocks(self, epoch: int) -> None:
        def draw() -> documents.Signed:
            roster, record = self._roster(epoch), self._state.record
            whitening = self.fetch_whitening(epoch) or b""
            return outbox.noisy_blocks(
                record, self._mode, self._sums, roster.scale, roster.context, whitening
            )

        blocks = self._drawn("blocks", draw)
        self._submit("blocks", file_of("blocks"), epoch, lambda: blocks)
        self._user.tell("Sent a Gram matrix, with noise.")

    @cached_property
    def _sums(self) -> Sums:
        return self._table.sums(self._mode.mechanism)

    def _drawn(self, kind: str, draw: Callable[[], documents.Signed]) -> documents.Signed:
        """The one noisy message of this kind, drawn now if it never was."""
        state, name = self._state, f"drawn-{kind}.bin"
        # If the record knows of a file that has gone missing, that is an error and no new draw.
        if kind not in state.record.drawn:
            if not state.has(name):
                message = draw()
                state.save()  # the keys that signed it, and the table that it describes
                state.write(name, message.SerializeToString())
            state.record.drawn.append(kind)
            state.save()
        return self._saved(name, documents.Signed)
