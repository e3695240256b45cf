"""A provider's rounds in a private study: one noisy answer to each question that the terms allow.

Noise is drawn once for each topic and repeat. The message is saved at once, before anyone sees it,
and is replayed from then on, whatever the coordinator or the table has become.
"""

from collections.abc import Callable
from functools import cached_property

from fedvol_client.private import outbox
from fedvol_client.private.sums import TableSums
from fedvol_client.session import inbox
from fedvol_client.session.rounds import Rounds, file_of
from fedvol_core.private.mode import PrivateMode, listed_in
from fedvol_core.private.questions import Answered, Asked
from fedvol_core.protocol import keys, wire
from fedvol_protos import documents_pb2 as documents
from fedvol_protos import provider_pb2 as pb

_NEW_STUDY = "A second answer would spend more privacy. The operator must create a new study."


class PrivateRounds(Rounds):
    _mode: PrivateMode
    changed_advice = (
        "Run this again with the data as it was. Its first noisy sums have been drawn, and are "
        "never drawn again, so new data needs a new study."
    )

    @property
    def has_finished(self) -> bool:
        last = self._mode.topics[-1]
        return self._state.has(file_of(f"{last.name}-{last.repeats}"))

    def reason_to_send(self, reason: str) -> str:
        return outbox.UNSAID

    def senders(self) -> dict[str, Callable[[int], None]]:
        return {"answer": self._answer}

    def enrolment(self) -> tuple[bytes, str]:
        state, record, (first,) = self._state, self._state.record, self._mode.admit()

        def draw() -> documents.Signed:
            record.table = self._table.digest
            return outbox.enrolment(self._invitation, record, self._sums, first)

        enrolment = self._drawn(first.name, draw)
        if not (state.is_enrolled or self.has_finished):
            self.check_rows()
        return self.message("enrolment", file_of("enrolment"), lambda: enrolment), record.table

    def submissions(self, evidence: documents.Evidence) -> documents.Submissions:
        later = self._mode.asked(evidence.questions)[1:]
        return documents.Submissions(
            provider=self._invitation.provider,
            enrolment=self._saved(file_of("enrolment"), documents.Signed),
            answers=[self._saved(file_of(asked.name), documents.Signed) for asked in later],
        )

    def _adopt(self, roster: inbox.CheckedRoster) -> None:
        wire.require(
            len(self._state.record.drawn) < 2,
            f"The roster is not the one that this provider has answered. {_NEW_STUDY}",
        )
        self._start_attempt(roster)

    def _answer(self, epoch: int) -> None:
        questions, record = self._transport.fetch(pb.DOWNLOAD_QUESTIONS, epoch), self._state.record
        wire.require(listed_in(questions), "The coordinator wants an answer, and asks nothing.")
        question = listed_in(questions)[-1]
        roster = self._roster(epoch, wire.parse(documents.Question, question).context)
        *earlier, asked = self._mode.asked(questions, roster.context)
        # The proof composes the answers in the terms' order, so a skipped question stays skipped.
        wire.require(
            asked.name in record.drawn or [one.name for one in earlier] == record.drawn,
            f"The question does not follow those that this provider has answered. {_NEW_STUDY}",
        )

        def draw() -> documents.Signed:
            script = self._mode.script
            answers = self._own_answers(earlier) if script.uses_own_answers else []
            own = script.for_provider(asked, answers)
            return outbox.answer(record, self._sums, own, roster.context, question)

        answer = self._drawn(asked.name, draw)
        answered = wire.parse(documents.NoisyAnswer, answer.payload).question_digest
        wire.require(
            answered == keys.digest(question),
            f"The question is not the one that this provider has answered. {_NEW_STUDY}",
        )
        self._submit("answer", file_of(asked.name), epoch, lambda: answer)
        self._user.tell(f"Sent totals with noise added ({asked.question.topic}).")

    def _own_answers(self, earlier: list[Asked]) -> list[Answered]:
        """From this provider's saved messages, so the coordinator cannot make them up."""
        first, *later = (self._saved(_drawn_file(one.name), documents.Signed) for one in earlier)
        return self._mode.answered(earlier, [documents.Submissions(enrolment=first, answers=later)])

    @cached_property
    def _sums(self) -> TableSums:
        return TableSums(self._table)

    def _drawn(self, asked: str, draw: Callable[[], documents.Signed]) -> documents.Signed:
        """The one noisy message for a topic and repeat, drawn now if it never was."""
        state, name = self._state, _drawn_file(asked)
        # If the record knows of a file that has gone missing, that is an error and no new draw.
        if asked not in state.record.drawn:
            if not state.has(name):
                message = draw()
                state.save()  # the keys that signed it, and the table that it describes
                state.write(name, message.SerializeToString())
            state.record.drawn.append(asked)
            state.save()
        return self._saved(name, documents.Signed)


def _drawn_file(asked: str) -> str:
    return f"drawn-{asked}.bin"
