"""Phrases that only the console needs. Those about a study's state are in `fedvol.render`."""

import re
import time
from collections.abc import Container

from fedvol.analysis.status import ProviderStatus, StudyStatus, StudySummary
from fedvol.console.plain import plain
from fedvol.render.figures import day
from fedvol.render.status import provider_remark, stage_words
from fedvol_core.modes import mode_of
from fedvol_core.private.accounting import Privacy
from fedvol_core.protocol.phases import Phase, Stage
from fedvol_core.results.result import Outcome
from fedvol_core.terms import Terms
from fedvol_core.terms.defaults import DEFAULT_EPSILON
from fedvol_io.files import file_name

# Warnings that only say how the study was run. Any other may bear on paying.
_ROUTINE = ("noisy-result", "constant-columns", "collinear-columns", "model-shrunk")


def slug(name: str) -> str:
    """A name for a download that no browser respells, and that no shell needs quotes for."""
    words = re.findall(r"\w+", re.sub("['’]", "", name))
    return file_name("-".join(words)[:48].strip("-") or "unnamed").replace("%", "_")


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
    return "Not yet enrolled" if stage is Stage.INVITED else sentence_case(stage_words(stage))


def remark(study: StudyStatus, provider: ProviderStatus) -> str:
    if provider.declined:
        return f"Declined: {plain(provider.declined)}"
    return sentence_case(provider_remark(study, provider))


def steps(terms: Terms) -> list[tuple[Phase, str]]:
    """The steps that a manager sees, each with the first phase that it covers."""
    review = [(Phase.REVIEW, "Review")] if terms.review else []
    first = [(Phase.ENROL, "Enrolment"), (Phase.KEY, "Summaries"), (Phase.VALUING, "Valuing")]
    return [*first, *review, (Phase.DONE, "Published")]


def warnings(result: Outcome, routine: bool) -> list[str]:
    """Either those that may bear on paying, or the others."""
    pairs = zip(result.notes, result.warnings, strict=True)
    return [text for note, text in pairs if (note.code in _ROUTINE) == routine]


def protection(terms: Terms) -> tuple[str, str]:
    """A label that says how private a study is, and its style."""
    if not mode_of(terms).adds_noise:
        return "Not private: the sites must trust the operator", "attention"
    if Privacy.of(terms).epsilon > DEFAULT_EPSILON:
        return "Private, but less than is recommended", "attention"
    return "Private", "done"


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
