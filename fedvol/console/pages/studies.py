"""The pages that show how things stand: all studies, one study, and one of its providers."""

from collections import Counter

from flask import Blueprint, Response, render_template

from fedvol.api.study_file import write_settings
from fedvol.console.context import download, operator, provider_of, study_of
from fedvol.console.pages.invitations import covering_note, lacking_invitations, usable_invitations
from fedvol.console.pages.paging import page_of
from fedvol_core.utilities import utility_of
from fedvol_io.files import file_name

pages = Blueprint("studies", __name__)


@pages.get("/")
def index() -> str:
    studies = sorted(
        operator().studies(),
        key=lambda study: (not study.needs_attention, study.phase.has_ended, -study.created),
    )
    page = page_of(studies, lambda study: study.name)
    return render_template("studies.html", studies=studies, page=page)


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
        stages=Counter(one.stage for one in study.providers),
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
    return render_template(
        "provider.html",
        study=study,
        provider=provider,
        place=place,
        invitation=invitation,
        note=covering_note(invitation) if invitation else "",
    )


@pages.get("/studies/<study_id>/terms.toml")
def terms(study_id: str) -> Response:
    study = study_of(study_id)
    text = write_settings(study.terms)
    return download(text.encode(), f"{file_name(study.name)}.toml", "application/toml")
