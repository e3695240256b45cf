"""How a study stands, as the operator sees it. Times are seconds since 1970, and 0 means none."""

import time
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any, TypeVar, cast

from google.protobuf.message import Message

from fedvol_core.modes import mode_of
from fedvol_core.protocol.keys import fingerprint
from fedvol_core.protocol.phases import Phase, Stage
from fedvol_core.results.departures import Departure, DepartureCause, obstacle_to_going_on
from fedvol_core.terms import Terms, terms_from_json
from fedvol_protos import operator_pb2 as pb

_Status = TypeVar("_Status", bound="StudySummary | ProviderStatus")


@dataclass(frozen=True)
class ProviderStatus:
    """How far one provider has come. Times are seconds since 1970."""

    name: str  # as in the terms
    stage: Stage  # its `name` is INVITED, ENROLLED, SENT_CELLS, SENT_BLOCKS, REMOVED and so on
    declined: str  # why it declined, in its client's words; empty if it has not
    last_seen: float  # when it last called, to within 30 s; 0 if it never has
    invitation_expires: float  # when it expires, or 0 once the invitation is used
    fetched_result: bool  # whether it has been sent its result since it was last invited
    departure: Departure | None  # its `cause` and `reason` say why it is gone, if it is

    def to_dict(self) -> dict[str, Any]:
        """The provider's entry in `fedvol study status --json`."""
        return {
            "name": self.name,
            "stage": self.stage.name.lower().replace("_", " "),
            "declined": self.declined or None,
            "last_seen": moment(self.last_seen),
            "invitation_expires": moment(self.invitation_expires),
            "fetched_result": self.fetched_result,
            "departure": self.departure and dict(vars(self.departure)),
        }


@dataclass(frozen=True)
class StudySummary:
    """A study as `Operator.studies` lists it, without its terms or providers."""

    name: str  # as in the terms
    study_id: str  # how the coordinator's log names it
    phase: Phase  # its `name` is ENROL, CELLS, BLOCKS, VALUING, REVIEW, DONE, FAILED and so on
    blocked: bool  # a provider has declined, or the coordinator's own work is held up
    reason: str  # why it failed or ended early, or what holds up the coordinator
    can_retry: bool  # it failed with its submissions kept
    progress: float  # from 0 to 1, while valuing
    created: float  # in seconds since 1970
    provider_count: int  # how many providers have neither left nor been removed
    result_id: str  # names the present result, for `Operator.publish`; empty if there is none
    expired_invitations: int  # how many providers cannot enrol until they are invited again

    @property
    def has_result(self) -> bool:
        """Whether the operator can fetch a result, published or not."""
        return bool(self.result_id)

    @property
    def can_publish(self) -> bool:
        """Whether a result is under review."""
        return self.phase is Phase.REVIEW

    @property
    def can_cancel(self) -> bool:
        """Whether the study is running, or could be taken up again."""
        return self.can_retry or not self.phase.has_ended

    @property
    def can_delete(self) -> bool:
        """Whether the study has ended."""
        return self.phase.has_ended

    @property
    def needs_attention(self) -> bool:
        """Whether the study cannot go on until the operator, or someone they ask, acts."""
        return self.blocked or self.can_retry or self.can_publish or self.expired_invitations > 0

    def to_dict(self) -> dict[str, Any]:
        """The study's entry in `fedvol study list --json`."""
        return {
            "name": self.name,
            "phase": self.phase.name.lower(),
            "blocked": self.blocked,
            "reason": self.reason or None,
            "can_retry": self.can_retry,
            "progress": self.progress,
            "created": moment(self.created),
            "provider_count": self.provider_count,
            "result_id": self.result_id or None,
            "needs_attention": self.needs_attention,
        }


@dataclass(frozen=True)
class StudyStatus(StudySummary):
    """A study in full, as `Operator.status` gives it. It has all that a summary has."""

    providers: tuple[ProviderStatus, ...]  # all of them, in the order of the terms
    terms_json: str = field(repr=False)  # the terms as the invitations spell them
    context: bytes = field(repr=False)  # what the present roster's keys and signatures are bound to

    @cached_property
    def terms(self) -> Terms:
        """The terms, as attributes."""
        return terms_from_json(self.terms_json)

    @property
    def roster_fingerprint(self) -> str | None:
        """What every client shows once all have enrolled."""
        return fingerprint(self.context) or None

    @property
    def awaited(self) -> list[str]:
        """The providers that owe a message in the present round."""
        round = mode_of(self.terms).round_in(self.phase)
        return [one.name for one in self.providers if round.sends and one.stage is round.awaits]

    @property
    def lacking_result(self) -> list[str]:
        """The providers for which a result lies ready that they have not fetched."""
        if self.phase is not Phase.DONE:
            return []
        entitled = [one for one in self.providers if one.stage is Stage.SENT_BLOCKS]
        return [one.name for one in entitled if not one.fetched_result]

    @cached_property
    def present(self) -> dict[str, ProviderStatus]:
        """The providers that have neither left nor been removed, by name."""
        return {one.name: one for one in self.providers if not one.stage.is_gone}

    def can_invite(self, provider: str) -> bool:
        """Whether a new invitation would be of any use to a provider."""
        return provider in self.present and (self.can_cancel or self.has_result)

    def can_remove(self, provider: str) -> bool:
        """Whether the study could go on without a provider."""
        if not (provider in self.present and self.can_cancel):
            return False
        staying = self.present.copy()
        del staying[provider]
        return not obstacle_to_going_on(self.terms, [*staying])

    def to_dict(self) -> dict[str, Any]:
        """What `fedvol study status --json` prints."""
        deadline, enrol_by = self.terms.deadline, self.terms.enrol_by
        return super().to_dict() | {
            "deadline": moment(deadline.timestamp()) if deadline else None,
            "enrol_by": moment(enrol_by.timestamp()) if enrol_by else None,
            "roster_fingerprint": self.roster_fingerprint,
            "providers": [provider.to_dict() for provider in self.providers],
        }


def moment(seconds: float) -> str | None:
    """A time as ISO 8601 in UTC, or None for 0."""
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(seconds)) if seconds else None


def _filled(record: type[_Status], message: Message, **parsed: Any) -> _Status:
    """A record whose fields, but for those `parsed`, are the message's of the same names."""
    return record(**{one.name: getattr(message, one.name) for one in fields(record)} | parsed)


def read_summary(study: pb.StudyStatus) -> StudySummary:
    """A study's line in a list, from the coordinator's message."""
    return _filled(StudySummary, study, phase=Phase(study.phase))


def read_status(study: pb.StudyStatus) -> StudyStatus:
    """A study and its providers, from the coordinator's message."""
    providers = tuple(map(_provider, study.providers))
    return _filled(StudyStatus, study, phase=Phase(study.phase), providers=providers)


def _provider(one: pb.ProviderStatus) -> ProviderStatus:
    cause = cast(DepartureCause, one.departure)
    departure = Departure(cause, one.departure_reason) if one.departure else None
    return _filled(ProviderStatus, one, stage=Stage(one.stage), departure=departure)
