"""What every mode has: one table of rounds, which both sides follow, and a way to read them."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

from fedvol_core.games import Pool
from fedvol_core.protocol.declaration import Message
from fedvol_core.protocol.phases import Phase, Stage
from fedvol_core.terms import Terms
from fedvol_core.utilities.scale import Profile, Scale
from fedvol_protos import documents_pb2 as documents
from fedvol_protos import provider_pb2 as pb


@dataclass(frozen=True)
class Download:
    """A document that a provider fetches."""

    kind: str  # its name in the coordinator's store, and in Evidence
    number: pb.Download
    for_all: bool = False  # every provider gets the same one


ROSTER = Download("roster", pb.DOWNLOAD_ROSTER, for_all=True)
WHITENING = Download("whitening", pb.DOWNLOAD_WHITENING, for_all=True)
QUESTIONS = Download("questions", pb.DOWNLOAD_QUESTIONS, for_all=True)


@dataclass(frozen=True)
class Round:
    """One row of the table: a phase of the study, and what providers do in it."""

    phase: Phase
    awaits: Stage | None = None  # the providers that have something to do; nobody if None
    step: pb.Step = pb.STEP_WAIT  # what a poll tells them
    fetches: tuple[Download, ...] = ()
    sends: Message | None = None
    reaches: Stage | None = None  # a provider's stage once it has sent; None if one answers for all
    issues: Download | None = None  # what the coordinator makes of it, besides the roster
    repeats: bool = False  # for as long as the coordinator has something to issue


class Mode(ABC):
    """What leaves a provider in a study, and in which order. Make one with `mode_of`.

    A method that checks raises ProtocolError at the first fault.
    """

    name: ClassVar[str]
    obstacle = ""  # why no study can run in this mode
    adds_noise = False  # whether every figure of a table, its counts too, is only an estimate
    matches_cells = False  # whether the study finds the cells that providers share

    def __init__(self, terms: Terms) -> None:
        self.terms = terms

    def check_terms(self) -> None:  # noqa: B027
        """Raise InputError if no study in this mode could finish under the terms."""

    @abstractmethod
    def _collecting(self) -> tuple[Round, ...]:
        """The rounds from enrolment to the last message of a provider."""

    @abstractmethod
    def roster(self, enrolments: Sequence[documents.Enrolment]) -> documents.Roster:
        """Check the enrolments' figures, and give those of the roster."""

    @abstractmethod
    def issue(self, evidence: documents.Evidence, context: bytes) -> bytes | None:
        """What a round `issues`, from the evidence so far. None ends a round that repeats."""

    @abstractmethod
    def check_sent(self, evidence: documents.Evidence, sent: documents.Submissions) -> None:
        """Check that a provider sent every message, and answered what the evidence holds."""

    @abstractmethod
    def check_issued(self, evidence: documents.Evidence, context: bytes) -> None:
        """Check that all that the coordinator issued follows from the whole roster's messages."""

    @abstractmethod
    def scale(self, evidence: documents.Evidence) -> Scale:
        """The scale that the study used."""

    @abstractmethod
    def profile(self, evidence: documents.Evidence, sent: documents.Submissions) -> Profile:
        """What one provider's submissions say of its table."""

    @abstractmethod
    def pool(self, evidence: documents.Evidence) -> Pool:
        """All that valuing needs, of the providers whose submissions the evidence holds."""

    @cached_property
    def issued(self) -> tuple[Download, ...]:
        """What every provider keeps with its result, besides the roster."""
        return tuple({round.issues: None for round in self._collecting() if round.issues})

    @cached_property
    def rounds(self) -> tuple[Round, ...]:
        """Every round of a study that ends well, in order."""
        verdict = Download("verdict", pb.DOWNLOAD_VERDICT, for_all=self.terms.publish == "all")
        fetches = verdict, ROSTER, *self.issued
        return (
            *self._collecting(),
            Round(Phase.VALUING),
            *([Round(Phase.REVIEW)] if self.terms.review else []),
            Round(Phase.DONE, Stage.SENT_BLOCKS, pb.STEP_FETCH_RESULT, fetches),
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
