"""The private mode: all that a provider sends is together (ε, δ)-differentially private.

That holds whatever the coordinator and the other providers do. docs/privacy.md has the
proof, and what lies outside it.
"""

from collections.abc import Sequence

import numpy as np

from fedvol_core.arrays import Floats
from fedvol_core.mode import QUESTIONS, ROSTER, Mode, Round
from fedvol_core.private.accounting import Privacy
from fedvol_core.private.pool import PrivatePool
from fedvol_core.private.prediction.script import PredictionScript
from fedvol_core.private.questions import Answered, Asked, Question, admit
from fedvol_core.private.script import Script
from fedvol_core.private.volume.script import GramScript
from fedvol_core.protocol import keys, wire
from fedvol_core.protocol.declaration import COMMITMENT, IDENTITY, SMALL, Item, Message, binding
from fedvol_core.protocol.phases import Phase, Stage
from fedvol_core.terms import Terms
from fedvol_core.utilities import utility_of
from fedvol_core.utilities.scale import Profile, Scale
from fedvol_protos import documents_pb2 as documents
from fedvol_protos import provider_pb2 as pb


class PrivateMode(Mode):
    """The enrolment answers the first question. One round then repeats for each further one."""

    name = "private"
    adds_noise = True

    def __init__(self, terms: Terms) -> None:
        super().__init__(terms)
        self.privacy = Privacy.of(terms)
        script = PredictionScript if utility_of(terms).is_judged else GramScript
        self.script: Script = script(terms)
        self.topics, self.matches_cells = self.script.topics, self.script.finds_overlap
        self._latest: tuple[bytes, list[Asked]] | None = None  # every answer is checked against it

    def check_terms(self) -> None:
        self.script.check_terms()

    def _collecting(self) -> tuple[Round, ...]:
        first = self.topics[0]
        sums = Item("noisy-sums", "noisy", ("noisy_sums",), first.most_sums)
        enrolment = Message(
            "enrolment",
            documents.Enrolment,
            (IDENTITY, sums, COMMITMENT),
            SMALL + 8 * first.most_sums,
        )
        most = max(topic.most_sums for topic in self.topics)
        in_all = sum(t.repeats * t.most_sums for t in self.topics) - first.most_sums
        items = (
            binding("context", "question_digest", "topic"),
            Item("noisy-answers", "noisy", ("noisy_sums",), in_all),
        )
        answer = Message("answer", documents.NoisyAnswer, items, SMALL + 8 * most, pb.UPLOAD_ANSWER)
        return (
            Round(
                Phase.ENROL,
                awaits=Stage.INVITED,
                sends=enrolment,
                reaches=Stage.ENROLLED,
                issues=QUESTIONS,
            ),
            Round(
                Phase.QUESTIONS,
                awaits=Stage.ENROLLED,
                step=pb.STEP_ANSWER,
                fetches=(ROSTER, QUESTIONS),
                sends=answer,
                reaches=Stage.ANSWERED,
                issues=QUESTIONS,
                repeats=True,
            ),
        )

    def admit(self, later: Sequence[Question] = ()) -> list[Asked]:
        """The first question and these, if the terms allow them."""
        return admit([Question(self.topics[0].name), *later], self.topics, self.privacy)

    def asked(self, questions: bytes, context: bytes | None = None) -> list[Asked]:
        """The same for a Questions document. Given a `context`, it must have been made for that."""
        messages = [wire.parse(documents.Question, one) for one in listed_in(questions)]
        wire.require(
            all(context in (None, one.context) for one in messages),
            "The questions were made for another roster.",
        )
        if not (latest := self._latest) or latest[0] != questions:
            later = [Question(one.topic, np.array(one.figures)) for one in messages]
            latest = self._latest = questions, self.admit(later)
        return [*latest[1]]

    def read_answer(self, answer: documents.NoisyAnswer, questions: bytes, number: int) -> Floats:
        """The noisy sums in an answer to a question of the document, counted from 1."""
        asked = self.asked(questions)[number]
        wire.require(
            answer.question_digest == keys.digest(listed_in(questions)[number - 1])
            and answer.topic == asked.question.topic,
            "The answer is to another question.",
        )
        return _noisy_sums(answer, asked)

    def transcript(
        self, evidence: documents.Evidence, sent: Sequence[documents.Submissions]
    ) -> list[Answered]:
        """Each of the evidence's questions, with the answers in these submissions."""
        return self.answered(self.asked(evidence.questions), sent)

    def answered(
        self, questions: Sequence[Asked], sent: Sequence[documents.Submissions]
    ) -> list[Answered]:
        """The same for a study's first questions."""
        first, *later = questions
        enrolments = (wire.parse(documents.Enrolment, one.enrolment.payload) for one in sent)
        found = [Answered(first, np.array([_noisy_sums(one, first) for one in enrolments]))]
        for number, asked in enumerate(later):
            answers = (
                wire.parse(documents.NoisyAnswer, one.answers[number].payload) for one in sent
            )
            found.append(Answered(asked, np.array([_noisy_sums(one, asked) for one in answers])))
        return found

    def roster(self, enrolments: Sequence[documents.Enrolment]) -> documents.Roster:
        (first,) = self.admit()
        for enrolment in enrolments:
            _noisy_sums(enrolment, first)
            wire.require(len(enrolment.commitment) == 32, "The commitment must have 32 bytes.")
        return documents.Roster()

    def issue(self, evidence: documents.Evidence, context: bytes) -> bytes | None:
        question = self.script.next_question(self.transcript(evidence, evidence.submissions))
        if question is None:
            return None
        message = documents.Question(
            context=context, topic=question.topic, figures=question.figures.tolist()
        )
        every = [*listed_in(evidence.questions), message.SerializeToString()]
        return documents.Questions(questions=every).SerializeToString()

    def check_sent(self, evidence: documents.Evidence, sent: documents.Submissions) -> None:
        asked = self.asked(evidence.questions)
        wire.require(
            len(sent.answers) == len(asked) - 1 and self.is_last(asked[-1]),
            "They do not answer every question.",
        )
        for number, answer in enumerate(sent.answers, 1):
            message = wire.parse(documents.NoisyAnswer, answer.payload)
            self.read_answer(message, evidence.questions, number)

    def check_issued(self, evidence: documents.Evidence, context: bytes) -> None:
        transcript = self.transcript(evidence, evidence.submissions)
        for number, answered in enumerate(transcript[1:], 1):
            asked, due = answered.asked.question, self.script.next_question(transcript[:number])
            wire.require(
                due
                and (due.topic, due.figures.shape) == (asked.topic, asked.figures.shape)
                and np.allclose(asked.figures, due.figures, rtol=1e-6, atol=1e-9),
                f"The question on the {asked.topic} does not follow from the answers before it.",
            )

    def is_last(self, asked: Asked) -> bool:
        """Whether no question can follow this one."""
        last = self.topics[-1]
        return (asked.question.topic, asked.repeat) == (last.name, last.repeats)

    def scale(self, evidence: documents.Evidence) -> Scale:
        asked = self.asked(evidence.questions)
        wire.require(self.is_last(asked[-1]), "The questions end too early.")
        return self.script.scale(asked)

    def profile(self, evidence: documents.Evidence, sent: documents.Submissions) -> Profile:
        return self.script.profile(sent.provider, self.transcript(evidence, [sent]))

    def pool(self, evidence: documents.Evidence) -> PrivatePool:
        sent = evidence.submissions
        return self.script.pool([one.provider for one in sent], self.transcript(evidence, sent))


def listed_in(questions: bytes) -> Sequence[bytes]:
    """Each question of a Questions document, as it was issued."""
    return wire.parse(documents.Questions, questions).questions


def _noisy_sums(message: documents.Enrolment | documents.NoisyAnswer, asked: Asked) -> Floats:
    """Noise can give any values, so only their number is checked."""
    size = asked.sums.size
    wire.require(len(message.noisy_sums) == 8 * size, f"The answer must hold {size:,} sums.")
    return np.frombuffer(message.noisy_sums, dtype="<i8").astype(np.float64)
