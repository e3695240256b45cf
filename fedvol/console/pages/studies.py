"""The pages that show how things stand: all studies, one study, and one of its providers."""

from collections import Counter

from flask import Blueprint, Response, render_template

from fedvol.api.study_file import write_settings
from fedvol.console.context import download, figures_of, memory, operator, provider_of, study_of
from fedvol.console.pages.invitations import covering_note, lacking_invitations, usable_invitations
from fedvol.console.pages.paging import page_of
from fedvol.console.wording import slug, stage
from fedvol_core.utilities import utility_of

pages = Blueprint("studies", __name__)


@pages.get("/")
def index() -> str:
    studies = sorted(
        operator().studies(),
        key=lambda study: (not study.needs_attention, study.phase.has_ended, -study.created),
    )
    page = page_of(studies, lambda study: study.name)
    drafts = [*memory().drafts.unfinished()]
    return render_template("studies.html", studies=studies, page=page, drafts=drafts)


@pages.get("/studies/<study_id>")
def study(study_id: str) -> str:
    study = study_of(study_id)
    awaited = set(study.awaited)
    # Those who hold the study up come first, so that the first page of many has them.
    rows = sorted(
        enumerate(study.providers),
        key=lambda row: (row[1].stage.is_gone, not row[1].declined, row[1].name not in awaited),
    )
    return render_template(
        "study.html",
        study=study,
        page=page_of(rows, lambda row: row[1].name),
        stages=Counter(map(stage, sorted(one.stage for one in study.providers))),
        awaited=awaited,
        judge=utility_of(study.terms).judge,
        invitations=usable_invitations(study),
        lacking=lacking_invitations(study),
    )


@pages.get("/studies/<study_id>/providers/<int:place>")
def provider(study_id: str, place: int) -> str:
    study = study_of(study_id)
    provider = provider_of(study, place)
    invitation = usable_invitations(study).get(provider.name)
    result = figures_of(study) if study.has_result else None
    entry = result and next((one for one in result.providers if one.name == provider.name), None)
    return render_template(
        "provider.html",
        study=study,
        provider=provider,
        place=place,
        result=result,
        entry=entry,
        invitation=invitation,
        note=covering_note(invitation) if invitation else "",
    )


@pages.get("/studies/<study_id>/terms.toml")
def terms(study_id: str) -> Response:
    study = study_of(study_id)
    text = write_settings(study.terms)
    return download(text.encode(), f"{slug(study.name)}.toml", "application/toml")
