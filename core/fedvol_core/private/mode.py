"""The private release: all that a provider sends is together (ε, δ)-differentially private.

That holds whatever the coordinator and the other providers do. docs/privacy.md has the
proof, and what lies outside it.
"""

from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np

from fedvol_core.arrays import Floats
from fedvol_core.mode import ROSTER, WHITENING, Mode, Round
from fedvol_core.private.accounting import PARTS, Privacy
from fedvol_core.private.estimates import Estimator, Received, unshared_layout
from fedvol_core.private.mechanism import Mechanism
from fedvol_core.private.noise_error import noise_errors
from fedvol_core.protocol import wire
from fedvol_core.protocol.declaration import IDENTITY, SMALL, Item, Message, binding
from fedvol_core.protocol.phases import Phase, Stage
from fedvol_core.terms import Terms
from fedvol_core.trusted.ledger import Account, Ledger
from fedvol_core.utilities.scale import Scale
from fedvol_protos import documents_pb2 as documents
from fedvol_protos import provider_pb2 as pb

Noisy = documents.Enrolment | documents.Shape | documents.BlockList


class PrivateMode(Mode):
    """Three noisy summaries of fixed size. It applies when the terms set `epsilon`."""

    name = "private"
    has_disclosure_rules = False
    privacy: Privacy

    def __init__(self, terms: Terms) -> None:
        super().__init__(terms)
        assert terms.epsilon and terms.delta
        self.privacy = Privacy(terms.epsilon, terms.delta, "person" if terms.person else "row")
        self.mechanism = Mechanism(terms, self.privacy)

    @property
    def finds_overlap(self) -> bool:
        return False

    def _collecting(self) -> tuple[Round, ...]:
        enrolment = self._message("enrolment", documents.Enrolment, IDENTITY, "noisy-moments")
        shape = self._message(
            "shape", documents.Shape, binding("context"), "noisy-shape", pb.UPLOAD_SHAPE
        )
        answered = binding("context", "whitening_digest")
        blocks = self._message(
            "blocks", documents.BlockList, answered, "noisy-gram", pb.UPLOAD_BLOCKS
        )
        return (
            Round(
                Phase.ENROL,
                awaits=Stage.INVITED,
                sends=enrolment,
                reaches=Stage.ENROLLED,
                issues=ROSTER.kind,
            ),
            Round(
                Phase.SHAPE,
                awaits=Stage.ENROLLED,
                step=pb.STEP_SEND_SHAPE,
                fetches=(ROSTER,),
                sends=shape,
                reaches=Stage.SENT_SHAPE,
                issues=WHITENING.kind,
            ),
            Round(
                Phase.BLOCKS,
                awaits=Stage.SENT_SHAPE,
                step=pb.STEP_SEND_BLOCKS,
                fetches=(ROSTER, WHITENING),
                sends=blocks,
                reaches=Stage.SENT_BLOCKS,
            ),
        )

    def _message(
        self,
        kind: str,
        content: type[Noisy],
        public: Item,
        code: str,
        upload: pb.Upload = pb.UPLOAD_UNSPECIFIED,
    ) -> Message:
        size = self.mechanism.size(kind)
        items = (public, Item(code, "noisy", ("noisy_sums",), size))
        return Message(kind, content, items, SMALL + 8 * size, upload)

    @cached_property
    def estimator(self) -> Estimator:
        return Estimator(self.mechanism, {kind: self.mechanism.noise(kind).scale for kind in PARTS})

    def sums(self, kind: str, message: Noisy) -> Floats:
        """The noisy sums in a message of this kind. Any values can come of noise."""
        size = self.mechanism.size(kind)
        wire.require(len(message.noisy_sums) == 8 * size, f"The {kind} must hold {size:,} sums.")
        return np.frombuffer(message.noisy_sums, dtype="<i8").astype(np.float64)

    def signed_sums(self, kind: str, sent: Sequence[documents.Submissions]) -> Floats:
        """(M, size) each provider's sums of one kind."""
        content = self.messages[kind].content
        messages = (wire.parse(content, getattr(one, kind).payload) for one in sent)
        return np.array([self.sums(kind, message) for message in messages])  # type: ignore[arg-type]

    def scale(self, enrolments: Sequence[documents.Enrolment]) -> Scale:
        return self.estimator.scale(np.array([self.sums("enrolment", one) for one in enrolments]))

    def whitening(self, sent: Sequence[documents.Submissions]) -> Floats:
        return self.estimator.whitening(self.signed_sums("shape", sent))

    def account(self, sent: documents.Submissions) -> Account:
        moments, shape = (self.signed_sums(kind, [sent])[0] for kind in ("enrolment", "shape"))
        return self.estimator.account(sent.provider, moments, shape)

    def layout(self, planned: bytes, sent: Sequence[documents.Submissions]) -> bytes:
        cells = np.array([self.account(one).cells for one in sent])
        return wire.write_layout(unshared_layout(cells))

    def ledger(self, evidence: documents.Evidence) -> Ledger:
        return self.estimator.ledger(self._received(evidence))

    def noise_errors(
        self, evidence: documents.Evidence, progress: Callable[[float], None]
    ) -> Floats:
        return noise_errors(self.estimator, self._received(evidence), progress)

    def _received(self, evidence: documents.Evidence) -> Received:
        sent = evidence.submissions
        return Received(
            [one.provider for one in sent],
            self.signed_sums("enrolment", sent),
            self.signed_sums("shape", sent),
            self.signed_sums("blocks", sent),
            wire.read_scale(
                wire.parse(documents.Roster, evidence.roster), len(self.terms.features)
            ),
            wire.read_whitening(evidence.whitening, self.mechanism.features.width),
        )
