"""A new study in three steps: where to start from, the questions, and the terms in words."""

import secrets
from contextlib import suppress
from dataclasses import replace

from flask import Blueprint, abort, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from fedvol.api.study_file import write_settings
from fedvol.console.context import download, memory, operator, study_of
from fedvol.console.drafts import StudyDraft
from fedvol.console.pages import invitations
from fedvol.console.posting import back, done, once, sent
from fedvol.console.questions import Questions
from fedvol.console.sources import Reading, Source, Upload, source_from_study, source_from_upload
from fedvol.console.wording import slug
from fedvol_client.transport.interface import Unreachable
from fedvol_core.errors import InputError
from fedvol_core.protocol.keys import digest
from fedvol_core.terms import Terms

pages = Blueprint("creating", __name__, url_prefix="/new")

_ASKS = ["GET", "POST"]
_FORGOTTEN = "This draft was discarded, or pushed out by newer ones. Start a new study."


@pages.route("", methods=_ASKS)
@once
def start() -> ResponseReturnValue:
    if request.method != "POST":
        return render_template("start.html", earlier=operator().studies()[::-1])
    draft_id = secrets.token_hex(16)
    if "earlier" in request.form:
        return _start_from(draft_id, source_from_study(study_of(request.form["earlier"]).terms))
    return _read_file(draft_id)


@pages.route("/<draft_id>/file", methods=_ASKS)
def file(draft_id: str) -> ResponseReturnValue:
    """For a file that needs explaining or replacing. Any answers stay."""
    if request.method == "POST":
        return _read_file(draft_id)
    return render_template(
        "file.html",
        upload=memory().uploads.get(draft_id),
        draft=memory().drafts.get(draft_id),
        reading=Reading(sent().form),
        sheets=getattr(sent().error, "sheets", ()),
    )


def _read_file(draft_id: str) -> ResponseReturnValue:
    uploads, chosen = memory().uploads, request.files.get("file")
    if chosen and chosen.filename:
        upload = Upload(chosen.filename, chosen.read())
    elif held := uploads.get(draft_id):
        upload = replace(held, reading=Reading(request.form).options())
    else:
        raise InputError("Choose a file.")
    uploads[draft_id] = upload
    try:
        source = source_from_upload(upload)
    except InputError as error:
        return back(error, url_for(".file", draft_id=draft_id))
    if not source.is_sample:
        uploads.pop(draft_id, None)
    return _start_from(draft_id, source)


def _start_from(draft_id: str, source: Source) -> ResponseReturnValue:
    draft = memory().drafts.get(draft_id) or StudyDraft()
    if draft.source and draft.answers:  # a column that is new to the form starts as it would have
        known = {column.name for column in draft.source.columns}
        fresh = [one.name for one in source.columns if not (one.left_out or one.name in known)]
        draft.answers["columns"] = draft.answers.get("columns", []) + fresh
    memory().drafts.put(draft_id, replace(draft, source=source))
    return done(url_for(".questions", draft_id=draft_id))


@pages.route("/<draft_id>", methods=_ASKS)
def questions(draft_id: str) -> ResponseReturnValue:
    draft, source = _open(draft_id)
    if request.method == "POST":
        answers = {k: typed for k, typed in request.form.lists() if k not in ("csrf_token", "once")}
        memory().drafts.put(draft_id, replace(draft, answers=answers, revision=draft.revision + 1))
        return done(url_for(".terms", draft_id=draft_id))
    asked, _ = _judged(draft_id, draft, source)
    return render_template("questions.html", asked=asked, draft=draft, draft_id=draft_id)


@pages.route("/<draft_id>/terms", methods=_ASKS)
@once
def terms(draft_id: str) -> ResponseReturnValue:
    draft, asked, terms = _finished(draft_id)
    shown = digest(terms.to_json().encode()).hex()
    if request.method != "POST":
        facts = {"asked": asked, "terms": terms, "draft": draft, "draft_id": draft_id}
        return render_template("terms.html", shown=shown, **facts)
    if request.form.get("shown") != shown:
        raise InputError("The answers were changed in another tab. Read these terms again first.")
    invitations.keep(made := operator().create(terms))
    memory().drafts.put(draft_id, StudyDraft(study_id=made[0].study_id))
    memory().uploads.pop(draft_id, None)
    return done(
        url_for("studies.study", study_id=made[0].study_id),
        "The study is created. Download the invitations, and send each to its provider.",
    )


@pages.get("/<draft_id>/terms.toml")
def terms_file(draft_id: str) -> ResponseReturnValue:
    _, _, terms = _finished(draft_id)
    return download(write_settings(terms).encode(), f"{slug(terms.name)}.toml", "application/toml")


@pages.post("/<draft_id>/discard")
def discard(draft_id: str) -> ResponseReturnValue:
    memory().drafts.drop(draft_id)
    memory().uploads.pop(draft_id, None)
    return done(url_for("studies.index"), "The draft is discarded.")


@pages.get("/dictionary.csv")
def example() -> ResponseReturnValue:
    text = render_template("dictionary.csv") + "\n"
    return download(text.encode(), "dictionary.csv", "text/csv")


def _open(draft_id: str) -> tuple[StudyDraft, Source]:
    """The draft in an address. Once it has become a study, the address leads there."""
    draft = memory().drafts.get(draft_id) or abort(410, _FORGOTTEN)
    if not draft.source:
        abort(redirect(url_for("studies.study", study_id=draft.study_id), 303))
    return draft, draft.source


def _judged(draft_id: str, draft: StudyDraft, source: Source) -> tuple[Questions, Terms | None]:
    """There are no terms if answers are missing or wrong, or if the sample is no longer held."""
    asked, sample = Questions(source, draft.answers), memory().uploads.get(draft_id)
    if not draft.answers:
        return asked, None
    with suppress(Unreachable):  # the answers can be worked on without it, and it checks again
        if (asked.form.name.data or "").strip() in (one.name for one in operator().studies()):
            asked.errors["name"] = "There is a study of this name already. Choose another."
    if not source.is_sample:
        return asked, asked.terms(None)
    return asked, asked.terms(sample) if sample else None


def _finished(draft_id: str) -> tuple[StudyDraft, Questions, Terms]:
    """A draft with its terms. One that has none leads to the page that is in the way."""
    draft, source = _open(draft_id)
    asked, terms = _judged(draft_id, draft, source)
    if not terms:
        page = ".questions" if asked.errors or not draft.answers else ".file"
        abort(redirect(url_for(page, draft_id=draft_id), 303))
    return draft, asked, terms
