"""Invitations to download, each with a note for the site that receives it."""

import io
import time
import zipfile
from collections import Counter
from collections.abc import Iterable
from functools import lru_cache

from flask import Blueprint, Response, abort

from fedvol.analysis.status import StudyStatus
from fedvol.console import wording
from fedvol.console.context import download, memory, provider_of, study_of
from fedvol.render.disclosure.leaving import what_leaves_each_site
from fedvol.render.figures import moment
from fedvol.render.terms import arrangements, measure
from fedvol_client.session.invitation import Invitation
from fedvol_core.errors import listed, quoted
from fedvol_core.protocol.phases import Stage

pages = Blueprint("invitations", __name__, url_prefix="/studies/<study_id>")

_GONE = (
    "The console does not hold that invitation. It has been used, has expired or been replaced, or "
    "was made before the console last started. Invite the provider again if it needs one."
)


def keep(made: Iterable[Invitation]) -> None:
    for invitation in made:
        memory().invitations.setdefault(invitation.study_id, {})[invitation.provider] = invitation


def usable_invitations(study: StudyStatus) -> dict[str, Invitation]:
    """Those that this console made and the coordinator would still accept, by provider."""
    held = memory().invitations.get(study.study_id, {})
    # An invitation that was used, or replaced from elsewhere, no longer has the expiry on record.
    return {
        one.name: held[one.name]
        for one in study.providers
        if one.name in held
        and held[one.name].expires == one.invitation_expires > time.time()
        and study.can_invite(one.name)
    }


def lacking_invitations(study: StudyStatus) -> list[str]:
    """The providers that have yet to enrol, and whose invitations cannot be downloaded here."""
    usable = usable_invitations(study)
    return [
        one.name
        for one in study.providers
        if one.stage is Stage.INVITED and one.name not in usable and study.can_invite(one.name)
    ]


def covering_note(invitation: Invitation) -> str:
    """A letter to the site. It holds no secret."""
    terms, file = invitation.terms, _file(invitation)
    columns = listed([*filter(None, [terms.person]), *(c.name for c in terms.read_columns)], 40)
    trust = " --trust-coordinator" * terms.trust_coordinator
    paragraphs = [
        f"You are invited to the data valuation study {quoted(terms.name)}, as the provider "
        f"{quoted(invitation.provider)}.",
        what_leaves_each_site(terms)[0],
        measure(terms),
        *(f"{heading}: {text}" for heading, text in arrangements(terms).items()),
        f"You need fedvol, the file {file} that comes with this note, and a table with the "
        f"columns {columns}. Your machine must be able to connect to "
        f"{invitation.coordinator.address}.",
        "1. See the terms and what would leave your machine. This sends nothing, and writes a page "
        "for your privacy officer.",
        f"   fedvol join {file} YOUR-TABLE --dry-run --report disclosure.html",
        "2. Take part. It asks for your consent first, then waits for the other providers and "
        "shows your result. If it is stopped, run it again.",
        f"   fedvol join {file} YOUR-TABLE{trust}",
        f"The invitation works once, until {moment(invitation.expires)}. Whoever holds it "
        "can take your place, so keep it private.",
    ]
    return "\n\n".join(paragraphs) + "\n"


@pages.get("/providers/<int:place>/invitation")
def invitation(study_id: str, place: int) -> Response:
    found = _invitation(study_id, place)
    return download(found.to_bytes(), _file(found), "application/octet-stream")


@pages.get("/providers/<int:place>/note")
def note(study_id: str, place: int) -> Response:
    found = _invitation(study_id, place)
    return download(covering_note(found).encode(), _note_file(found), "text/plain")


@pages.get("/invitations.zip")
def archive(study_id: str) -> Response:
    study = study_of(study_id)
    usable = usable_invitations(study)
    if not usable:
        abort(410, _GONE)
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", zipfile.ZIP_DEFLATED) as files:
        for one in usable.values():
            files.writestr(_file(one), one.to_bytes())
            files.writestr(_note_file(one), covering_note(one))
    return download(
        data.getvalue(), f"{wording.slug(study.name)}-invitations.zip", "application/zip"
    )


def _invitation(study_id: str, place: int) -> Invitation:
    study = study_of(study_id)
    return usable_invitations(study).get(provider_of(study, place).name) or abort(410, _GONE)


def _file(invitation: Invitation) -> str:
    return f"{file_stems(invitation.terms.providers)[invitation.provider]}.invite"


def _note_file(invitation: Invitation) -> str:
    return f"{file_stems(invitation.terms.providers)[invitation.provider]}.txt"


@lru_cache(maxsize=4)
def file_stems(providers: tuple[str, ...]) -> dict[str, str]:
    """What each provider's files are called. Two that would be called alike are numbered."""
    slugs = {name: wording.slug(name) for name in providers}
    counts = Counter(map(str.casefold, slugs.values()))
    return {
        name: slug if counts[slug.casefold()] == 1 else f"{slug}.{number}"
        for number, (name, slug) in enumerate(slugs.items(), 1)
    }
