"""Phrases that only the console needs. Those about a study's state are in `fedvol.render`."""

import time
from collections.abc import Container

from fedvol.analysis.status import ProviderStatus, StudyStatus, StudySummary
from fedvol.render.status import provider_remark
from fedvol_core.modes import mode_of
from fedvol_core.protocol.phases import Phase, Stage
from fedvol_core.terms import Terms
from fedvol_core.wording.retention import erasure

_STAGES = {Stage.INVITED: "Not yet enrolled", Stage.SENT_BLOCKS: "Sent everything"}
_STEPS = {Phase.ENROL: "Enrolment", Phase.KEY: "Secret", Phase.PLANNING: "Plan"}


def moment(seconds: float) -> str:
    when = time.gmtime(seconds)
    return f"{day(seconds)}, {when.tm_hour:02}:{when.tm_min:02} UTC"


def day(seconds: float) -> str:
    return time.strftime("%d %b %Y", time.gmtime(seconds)).removeprefix("0")


def ago(seconds: float) -> str:
    if not seconds:
        return "never"
    minutes = int(time.time() - seconds) // 60
    if minutes < 2:
        return "just now"
    if minutes < 120:
        return f"{minutes} minutes ago"
    return f"{minutes // 60} hours ago" if minutes < 48 * 60 else day(seconds)


def sentence_case(text: str) -> str:
    return text[:1].upper() + text[1:]


def stage(stage: Stage) -> str:
    return _STAGES.get(stage, stage.name.replace("_", " ").capitalize())


def remark(study: StudyStatus, provider: ProviderStatus) -> str:
    expires = provider.invitation_expires
    if expires and not provider.declined and study.can_invite(provider.name):
        return f"Invitation {'expired' if expires < time.time() else 'expires'} {moment(expires)}"
    return sentence_case(provider_remark(study, provider))


def steps(terms: Terms) -> list[tuple[Phase, str]]:
    """The phases of a study with these terms, from the first to the last, with their labels."""
    phases = {round.phase for round in mode_of(terms).rounds} | {Phase.VALUING, Phase.DONE}
    phases = phases | {Phase.REVIEW} if terms.review else phases - {Phase.REVIEW}
    return [(phase, _STEPS.get(phase, phase.name.capitalize())) for phase in sorted(phases)]


def tone(study: StudySummary) -> str:
    """The style of a study's label."""
    if study.needs_attention:
        return "attention"
    if study.phase is Phase.DONE:
        return "done"
    return "ended" if study.phase.has_ended else "running"


def provider_tone(provider: ProviderStatus, awaited: Container[str]) -> str:
    """The style of a provider's label."""
    if provider.stage.is_gone:
        return "ended"
    if provider.declined:
        return "attention"
    if provider.name in awaited:
        return "running"
    return "ended" if provider.stage is Stage.INVITED else "done"


def arrangements(terms: Terms) -> list[tuple[str, str]]:
    """A heading and a sentence for each term about how the study is run."""
    found = [
        (head, text)
        for head, text in (("Run by", terms.operator), ("Purpose", terms.purpose))
        if text
    ]
    if terms.review:
        text = "The operator sees the result first, and may leave a provider out before publishing."
        found.append(("Review", text))
    if terms.enrol_by:
        when = moment(terms.enrol_by.timestamp())
        found.append(
            ("Enrolment", f"The study goes on without whoever has not enrolled by {when}.")
        )
    if terms.deadline:
        when = moment(terms.deadline.timestamp())
        found.append(("Deadline", f"Unless all have answered by {when}, it ends with no result."))
    found.append(("Kept", erasure(terms)))
    return found
