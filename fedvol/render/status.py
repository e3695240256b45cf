"""A study's status, as JSON values and as text."""

import time
from collections.abc import Sequence
from typing import Any

from fedvol.render.terminal import print_table, say
from fedvol_core.crypto.keys import fingerprint
from fedvol_core.terms import terms_from_json
from fedvol_protos import documents_pb2, operator_pb2

_PHASES = {
    "enrol": "waiting for providers to enrol",
    "key": "waiting for a provider to draw the study secret",
    "cells": "waiting for cells",
    "planning": "making the plan",
    "blocks": "waiting for blocks",
}


def _moment(seconds: float) -> str | None:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(seconds)) if seconds else None


def outline(study: operator_pb2.StudyStatus) -> dict[str, Any]:
    return {
        "name": study.name,
        "phase": documents_pb2.Phase.Name(study.phase).removeprefix("PHASE_").lower(),
        "blocked": study.blocked,
        "reason": study.reason or None,
        "can_retry": study.can_retry,
        "progress": study.progress,
        "created": _moment(study.created),
    }


def details(study: operator_pb2.StudyStatus) -> dict[str, Any]:
    providers = [
        {
            "name": provider.name,
            "stage": operator_pb2.Stage.Name(provider.stage)[6:].lower().replace("_", " "),
            "declined": provider.declined or None,
            "last_seen": _moment(provider.last_seen),
            "invitation_expires": _moment(provider.invitation_expires),
            "fetched_result": provider.fetched_result,
        }
        for provider in study.providers
    ]
    roster = fingerprint(study.context) or None
    deadline = terms_from_json(study.terms_json).deadline
    return outline(study) | {
        "deadline": _moment(deadline.timestamp()) if deadline else None,
        "roster_fingerprint": roster,
        "providers": providers,
    }


def _standing(values: dict[str, Any]) -> str:
    phase = _PHASES.get(values["phase"], values["phase"])
    if phase == "valuing":
        phase = f"valuing ({values['progress']:.0%})"
    return f"blocked while {phase}" if values["blocked"] else str(phase)


def print_studies(studies: Sequence[operator_pb2.StudyStatus]) -> None:
    if not studies:
        say("There are no studies. `fedvol study create` starts one.")
        return
    rows = ([s["name"], _standing(s), s["created"]] for s in map(outline, studies))
    print_table(["study", "status", "created"], rows, left=(0, 1, 2))


def awaits_result(study: operator_pb2.StudyStatus, provider: operator_pb2.ProviderStatus) -> bool:
    """Whether a result lies ready that the provider has not fetched."""
    entitled = provider.stage == operator_pb2.STAGE_SENT_BLOCKS
    return study.phase == documents_pb2.PHASE_DONE and entitled and not provider.fetched_result


def _note(study: operator_pb2.StudyStatus, provider: operator_pb2.ProviderStatus) -> str:
    if provider.declined:
        return f"declined: {provider.declined}"
    gone = provider.stage in (operator_pb2.STAGE_REMOVED, operator_pb2.STAGE_LEFT)
    if gone or (study.phase > documents_pb2.PHASE_DONE and not study.can_retry):
        return ""
    if provider.invitation_expires:
        expired = provider.invitation_expires < time.time()
        when = _moment(provider.invitation_expires)
        return f"invitation {'expired' if expired else 'expires'} {when}"
    if awaits_result(study, provider):
        return "has not fetched its result"
    return "fetched its result" if provider.fetched_result else ""


def print_status(study: operator_pb2.StudyStatus) -> None:
    values = details(study)
    say(f"{study.name}: {_standing(values)}. {study.reason}".strip(), style="bold")
    if study.can_retry:
        say("Its submissions are kept. Once the cause is gone, use `fedvol study retry`.")
    if values["deadline"] and study.phase <= documents_pb2.PHASE_BLOCKS:
        say(f"Deadline: {values['deadline']}")
    if values["roster_fingerprint"]:
        say(f"Roster fingerprint: {values['roster_fingerprint']}")
    say("")
    rows = []
    for provider, shown in zip(study.providers, values["providers"], strict=True):
        note = _note(study, provider)
        rows.append([provider.name, shown["stage"], shown["last_seen"] or "never", note])
    print_table(["provider", "stage", "last seen", "note"], rows, left=range(4))
