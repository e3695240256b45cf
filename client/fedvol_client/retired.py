"""A provider in a study whose rounds no longer exist. It can still fetch its result."""

from collections.abc import Callable
from typing import Any, NoReturn

from fedvol_client.session.rounds import Rounds, file_of
from fedvol_client.session.wing import Wing
from fedvol_core.errors import InputError
from fedvol_protos import documents_pb2 as documents


class RetiredRounds(Rounds):
    @property
    def has_finished(self) -> bool:
        return self._state.has(file_of("blocks"))

    @property
    def rows_have_changed(self) -> bool:
        return False  # they may be read or withheld otherwise now, and nothing more is sent

    def senders(self) -> dict[str, Callable[[int], None]]:
        return {}

    def submissions(self, evidence: documents.Evidence) -> documents.Submissions:
        state, sent = self._state, documents.Submissions(provider=self._invitation.provider)
        for field, name in (
            (sent.enrolment, "enrolment"),
            (sent.enrolment, f"enrolment-{state.record.table[:12]}"),
            (sent.shape, "shape"),
            (sent.blocks, "blocks"),
        ):
            if state.has(file_of(name)):
                field.CopyFrom(self._saved(file_of(name), documents.Signed))
        if state.has(cells := file_of(f"cells-{state.record.attempt}")):
            sent.cell_summary.CopyFrom(self._saved(cells, documents.CellReport).summary)
        return sent

    def _over(self, *given: Any, **named: Any) -> NoReturn:
        raise InputError(self._mode.obstacle)

    enrolment = reason_to_send = _adopt = _over


class RetiredWing(Wing):
    rounds = RetiredRounds
