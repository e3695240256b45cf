"""What every release has: one table of rounds, which both sides follow."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from fedvol_core.arrays import Floats
from fedvol_core.private.accounting import Privacy
from fedvol_core.protocol.declaration import Message
from fedvol_core.protocol.phases import Phase, Stage
from fedvol_core.terms import Terms
from fedvol_core.trusted.ledger import Account, Ledger
from fedvol_core.utilities.scale import Scale
from fedvol_protos import documents_pb2 as documents
from fedvol_protos import provider_pb2 as pb


@dataclass(frozen=True)
class Download:
    """A document that a provider fetches."""

    kind: str  # its name in the coordinator's store
    number: pb.Download
    for_all: bool = False  # every provider gets the same one


ROSTER = Download("roster", pb.DOWNLOAD_ROSTER, for_all=True)
WHITENING = Download("whitening", pb.DOWNLOAD_WHITENING, for_all=True)


@dataclass(frozen=True)
class Round:
    """One row of the table: a phase of the study, and what providers do in it."""

    phase: Phase
    awaits: Stage | None = None  # the providers that have something to do; nobody if None
    step: pb.Step = pb.STEP_WAIT  # what a poll tells them
    fetches: tuple[Download, ...] = ()
    sends: Message | None = None
    reaches: Stage | None = None  # a provider's stage once it has sent; None if one answers for all
    issues: str = ""  # the kind of document that the coordinator pools when all have sent


class Mode(ABC):
    """What leaves a provider in a study, and in which order. Make one with `mode_of`."""

    name: ClassVar[str]
    # Whether a provider withholds rows, folds blocks or declines in the light of its table.
    has_disclosure_rules: ClassVar[bool] = True
    privacy: Privacy | None = None  # the guarantee, if what leaves is differentially private

    def __init__(self, terms: Terms) -> None:
        self.terms = terms

    @abstractmethod
    def _collecting(self) -> tuple[Round, ...]:
        """The rounds from enrolment to the last message of a provider."""

    @property
    @abstractmethod
    def finds_overlap(self) -> bool:
        """Whether rows that two providers hold are found, and so count once."""

    @abstractmethod
    def scale(self, enrolments: Sequence[documents.Enrolment]) -> Scale:
        """The scale that follows from these enrolments. Raises ProtocolError at a faulty one."""

    @abstractmethod
    def account(self, sent: documents.Submissions) -> Account:
        """What one provider's submissions say of its table."""

    @abstractmethod
    def ledger(self, evidence: documents.Evidence) -> Ledger:
        """All that valuing needs, from evidence that holds every provider's submissions."""

    def layout(self, planned: bytes, sent: Sequence[documents.Submissions]) -> bytes:
        """The Layout that a result rests on, given that of the plan if there was one."""
        return planned

    def noise_errors(
        self, evidence: documents.Evidence, progress: Callable[[float], None]
    ) -> Floats:
        """(M,) half of a 95% interval for what noise has done to each share."""
        return np.zeros(len(evidence.submissions))

    @abstractmethod
    def whitening(self, sent: Sequence[documents.Submissions]) -> Floats:
        """The (w, w) whitening that follows from all that was sent up to the shape round."""

    @cached_property
    def rounds(self) -> tuple[Round, ...]:
        """Every round of a study that ends well, in order."""
        verdict = Download("verdict", pb.DOWNLOAD_VERDICT, for_all=self.terms.publish == "all")
        collecting = self._collecting()
        issued = {round.issues for round in collecting}
        pooled = [download for download in (ROSTER, WHITENING) if download.kind in issued]
        return (
            *collecting,
            Round(Phase.VALUING),
            *([Round(Phase.REVIEW)] if self.terms.review else []),
            Round(Phase.DONE, Stage.SENT_BLOCKS, pb.STEP_FETCH_RESULT, (verdict, *pooled)),
        )

    @cached_property
    def messages(self) -> dict[str, Message]:
        """All that a provider sends about its table, by kind and in order."""
        return {round.sends.kind: round.sends for round in self.rounds if round.sends}

    def round_in(self, phase: int) -> Round:
        """The round of a phase. In one that the table lacks, nobody has anything to do."""
        return next((r for r in self.rounds if r.phase == phase), None) or Round(Phase(phase))

    def round_of(self, step: int) -> Round | None:
        """The round in which a poll names this step."""
        return next((r for r in self.rounds if r.step == step != pb.STEP_WAIT), None)

    def round_taking(self, upload: int) -> Round | None:
        """The round in which this upload is sent."""
        uploading = (r for r in self.rounds if r.sends and r.sends.upload)
        return next((r for r in uploading if r.sends and r.sends.upload == upload), None)

    def download(self, number: int) -> Download | None:
        return next((d for r in self.rounds for d in r.fetches if d.number == number), None)

    def after(self, phase: Phase) -> Phase:
        """The phase that follows."""
        phases = [round.phase for round in self.rounds]
        return phases[phases.index(phase) + 1]
