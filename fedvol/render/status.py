"""A study's status in words."""

import time
from collections.abc import Sequence

from fedvol.analysis.status import ProviderStatus, StudyStatus, StudySummary
from fedvol.render.figures import moment
from fedvol.render.terminal import print_table, say
from fedvol_core.errors import listed, quoted
from fedvol_core.protocol.phases import Phase, Stage
from fedvol_core.utilities import utility_of
from fedvol_core.utilities.prediction import FEWEST_PEERS
from fedvol_core.wording.retention import receipt_reminder

_PHASES = {
    Phase.ENROL: "waiting for providers to enrol",
    Phase.PLANNING: "preparing the next round",
    Phase.REVIEW: "waiting for your review",
}
_STAGES = {Stage.SENT_BLOCKS: "sent everything"} | dict.fromkeys(
    (Stage.SENT_CELLS, Stage.SENT_SHAPE, Stage.ANSWERED), "sent a part"
)


def standing(study: StudySummary) -> str:
    """A phrase for what the study is doing. It names no round of the protocol."""
    usual = "waiting for summaries" if study.phase.is_collecting else study.phase.name.lower()
    phase = _PHASES.get(study.phase, usual)
    if study.phase is Phase.VALUING:
        phase = f"valuing ({study.progress:.0%})"
    return f"blocked while {phase}" if study.blocked or study.expired_invitations else phase


def stage_words(stage: Stage) -> str:
    """How far a provider has come, in words that hold in either mode."""
    return _STAGES.get(stage, stage.name.lower())


def provider_remark(study: StudyStatus, provider: ProviderStatus) -> str:
    """A phrase for what the operator should know of a provider beyond its stage; often empty."""
    if provider.declined:
        return f"declined: {provider.declined}"
    if provider.departure:
        is_late = provider.departure.cause == "late"
        return "had not enrolled in time" if is_late else provider.departure.reason
    if not study.can_invite(provider.name):
        return ""
    if provider.invitation_expires:
        expired = provider.invitation_expires < time.time()
        when = moment(provider.invitation_expires)
        return f"invitation {'expired' if expired else 'expires'} {when}"
    if study.phase is not Phase.DONE:
        return ""
    return "fetched its result" if provider.fetched_result else "has not fetched its result"


def next_step(study: StudyStatus) -> str:
    """What happens next, or what the operator should do. It names no command."""
    if study.can_retry:
        return "Its submissions are kept. Once the cause is gone, try it again."
    if study.phase.is_broken_off:
        return "It has no result. Delete it to free its name, and to erase whatever it still holds."
    if study.can_publish:
        remove = "remove any provider that should not be paid, "
        return (
            "Only you can see the result so far. Read its flags and warnings, "
            f"{remove * any(map(study.can_remove, study.present))}and then publish it."
        )
    if study.phase is Phase.DONE:
        fetched = "The result is published, and every provider has fetched it."
        if lacking := study.lacking_result:
            fetched = f"The result is published. It has not yet been fetched by {listed(lacking)}."
        return f"{fetched} {receipt_reminder(study.terms)}".strip()
    if declined := [name for name, one in study.present.items() if one.declined]:
        return (
            f"{listed(declined)} declined. Help with the cause, after which a provider joins again "
            "as before, or else remove it."
        )
    if study.phase.is_work:
        held_up = "The coordinator is held up, and keeps trying. Its log says more."
        return held_up if study.blocked else "The coordinator is working. There is nothing to do."
    return _waiting(study)


def _waiting(study: StudyStatus) -> str:
    awaited, now = study.awaited, time.time()
    expired = [name for name in awaited if 0 < study.present[name].invitation_expires < now]
    if expired:
        return f"Invite {listed(expired)} again: an invitation has expired unused."
    if study.phase is Phase.KEY:
        return "All have enrolled. The study goes on as soon as any provider joins again."
    if study.phase is Phase.ENROL:
        return f"Waiting for {listed(awaited)} to join. Each needs its own invitation."
    return f"Waiting for {listed(awaited)}. A provider whose client has stopped must join again."


def why_not_removable(study: StudyStatus, provider: str) -> str:
    """Why a running study cannot go on without a provider that is in it, and what to do instead."""
    utility = utility_of(study.terms)
    why = "a study needs at least two providers"
    if provider == utility.judge:
        why = "it is the judge, and every share rests on its sample"
    elif utility.is_judged and not utility.judge:
        why = f"the providers judge one another, which takes at least {FEWEST_PEERS} of them"
    return (
        f"{quoted(provider)} cannot be left out, because {why}. If you doubt its data, ask it "
        "first. If the data is wrong, cancel this study and start another like it, with corrected "
        "data or with other providers."
    )


def effect_of_removing(study: StudyStatus, provider: str) -> str:
    """What would follow from removing a provider now."""
    erased = f"What {quoted(provider)} sent is erased, and it gets no share."
    if study.phase is Phase.ENROL:
        return erased
    if study.phase < Phase.SHAPE:
        return f"{erased} The others send their summaries again."
    again = "are valued again, and " if study.can_publish else ""
    return (
        f"{erased} The others {again}need not repeat anything. Its rows still count in the "
        "averages and spreads by which the columns are scaled."
    )


def effect_of_inviting(study: StudyStatus, provider: str) -> str:
    """What a provider that has just been invited again can still do."""
    stage = next(one.stage for one in study.providers if one.name == provider)
    if stage is Stage.INVITED:
        effect = "It starts afresh: anything that it had sent is erased."
    elif stage is Stage.SENT_BLOCKS:
        effect = (
            "Its rows are already counted, so this only lets it fetch its result. Other rows need "
            "a new study."
        )
    else:
        effect = (
            "It can finish only with the state folder and the rows that it joined with. If either "
            "is lost, remove it from the study."
        )
    return f"The old invitation of {quoted(provider)} no longer works. {effect}"


def print_studies(studies: Sequence[StudySummary]) -> None:
    if not studies:
        say("There are no studies. `fedvol study create` starts one.")
        return
    rows = (
        [study.name, standing(study), f"{study.provider_count:,}", moment(study.created)]
        for study in studies
    )
    print_table(["study", "status", "providers", "created"], rows, left=(0, 1, 3))


def print_status(study: StudyStatus) -> None:
    terms = study.terms
    say(f"{study.name}: {standing(study)}. {study.reason}".strip(), style="bold")
    say(next_step(study))
    if study.can_retry:
        say("To try again: fedvol study retry")
    if study.can_publish:
        say("To read it: fedvol study result")
    if terms.enrol_by and study.phase is Phase.ENROL:
        say(f"Enrolment closes: {moment(terms.enrol_by.timestamp())}")
    if terms.deadline and study.phase.is_collecting:
        say(f"Deadline: {moment(terms.deadline.timestamp())}")
    if study.roster_fingerprint:
        say(f"Roster fingerprint: {study.roster_fingerprint}")
    say("")
    rows = (
        [
            one.name,
            stage_words(one.stage),
            moment(one.last_seen) if one.last_seen else "never",
            provider_remark(study, one),
        ]
        for one in study.providers
    )
    print_table(["provider", "stage", "last seen", "note"], rows, left=range(4))
