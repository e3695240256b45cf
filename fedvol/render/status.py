"""A study's status in words."""

import time
from collections.abc import Sequence

from fedvol.analysis.status import ProviderStatus, StudyStatus, StudySummary, moment
from fedvol.render.terminal import print_table, say
from fedvol_core.errors import quoted
from fedvol_core.protocol.phases import Phase, Stage

_PHASES = {
    Phase.ENROL: "waiting for providers to enrol",
    Phase.KEY: "waiting for a provider to draw the study secret",
    Phase.CELLS: "waiting for cells",
    Phase.PLANNING: "making the plan",
    Phase.SHAPE: "waiting for shapes",
    Phase.BLOCKS: "waiting for blocks",
}


def standing(study: StudySummary) -> str:
    """A phrase for what the study is doing, such as "waiting for cells"."""
    phase = _PHASES.get(study.phase, study.phase.name.lower())
    if study.phase is Phase.VALUING:
        phase = f"valuing ({study.progress:.0%})"
    return f"blocked while {phase}" if study.blocked else phase


def provider_remark(study: StudyStatus, provider: ProviderStatus) -> str:
    """A phrase for what the operator should know of a provider beyond its stage; often empty."""
    if provider.declined:
        return f"declined: {provider.declined}"
    no_result = study.phase.has_ended and study.phase is not Phase.DONE and not study.can_retry
    if provider.stage.is_gone or no_result:
        return ""
    if provider.invitation_expires:
        expired = provider.invitation_expires < time.time()
        when = moment(provider.invitation_expires)
        return f"invitation {'expired' if expired else 'expires'} {when}"
    if study.phase is not Phase.DONE:
        return ""
    return "fetched its result" if provider.fetched_result else "has not fetched its result"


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
            "The plan is made, so it can finish only with the state folder and the rows that it "
            "joined with. If either is lost, use `fedvol study remove`."
        )
    return f"The old invitation and credential of {quoted(provider)} no longer work. {effect}"


def print_studies(studies: Sequence[StudySummary]) -> None:
    if not studies:
        say("There are no studies. `fedvol study create` starts one.")
        return
    rows = ([study.name, standing(study), moment(study.created) or ""] for study in studies)
    print_table(["study", "status", "created"], rows, left=(0, 1, 2))


def print_status(study: StudyStatus) -> None:
    values = study.to_dict()
    say(f"{study.name}: {standing(study)}. {study.reason}".strip(), style="bold")
    if study.can_retry:
        say("Its submissions are kept. Once the cause is gone, use `fedvol study retry`.")
    if values["deadline"] and not study.phase.has_ended and study.phase is not Phase.VALUING:
        say(f"Deadline: {values['deadline']}")
    if study.roster_fingerprint:
        say(f"Roster fingerprint: {study.roster_fingerprint}")
    say("")
    rows = (
        [one.name, shown["stage"], shown["last_seen"] or "never", provider_remark(study, one)]
        for one, shown in zip(study.providers, values["providers"], strict=True)
    )
    print_table(["provider", "stage", "last seen", "note"], rows, left=range(4))
