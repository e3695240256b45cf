"""A new study in three steps: where to start from, the questions, and the terms in words."""

import secrets

from flask import Blueprint, abort, flash, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from fedvol.api.study_file import write_settings
from fedvol.console.context import download, memory, operator, study_of
from fedvol.console.pages import invitations
from fedvol.console.questions import Questions
from fedvol.console.sources import Reading, TermsSource, Upload, source_from_upload
from fedvol_core.errors import FedvolError, InputError
from fedvol_core.terms import Terms
from fedvol_io.files import file_name

pages = Blueprint("creating", __name__, url_prefix="/new")

_FORGOTTEN = (
    "This draft has become a study already, or was pushed out by newer drafts. Look for it among "
    "the studies, or start a new one."
)


@pages.route("", methods=["GET", "POST"])
def start() -> ResponseReturnValue:
    errors = {}
    if request.method == "POST":
        field = "earlier" if "earlier" in request.form else "file"
        try:
            source = _earlier_study() if field == "earlier" else _uploaded()
            memory().sources.put(draft_id := secrets.token_hex(16), source)
            return redirect(url_for(".questions", draft_id=draft_id), 303)
        except InputError as error:
            errors[field] = str(error)
    earlier = operator().studies()[::-1]
    page = render_template(
        "start.html", earlier=earlier, errors=errors, reading=Reading(request.form)
    )
    return page, 400 if errors else 200


def _earlier_study() -> TermsSource:
    study = study_of(request.form["earlier"])
    return TermsSource(f"the study {study.name}", study.terms)


def _uploaded() -> TermsSource:
    file = request.files.get("file")
    if not (file and file.filename):
        raise InputError("Choose a file.")
    return source_from_upload(Upload(file.filename, file.read()), Reading(request.form).options())


@pages.route("/<draft_id>", methods=["GET", "POST"])
def questions(draft_id: str) -> ResponseReturnValue:
    """The answers travel with each form, so what is created is what the last page showed."""
    source = memory().sources.get(draft_id) or abort(410, _FORGOTTEN)
    asked, step = Questions(source, request.form or None), request.form.get("step")
    refusal = ""
    if request.form and step != "change":
        terms = asked.terms()
        try:
            if (asked.form.name.data or "").strip() in (one.name for one in operator().studies()):
                asked.errors["name"] = "There is a study of this name already. Choose another."
            elif terms:
                return _take_step(step, draft_id, asked, terms)
        except FedvolError as error:
            refusal = str(error)
    page = render_template("questions.html", asked=asked, form=asked.form, refusal=refusal)
    return page, 400 if asked.errors or refusal else 200


def _take_step(
    step: str | None, draft_id: str, asked: Questions, terms: Terms
) -> ResponseReturnValue:
    if step == "download":
        text = write_settings(terms)
        return download(text.encode(), f"{file_name(terms.name)}.toml", "application/toml")
    if step == "create":
        made = operator().create(terms)
        invitations.keep(made)
        memory().sources.drop(draft_id)
        flash("The study is created. Download the invitations, and send each to its provider.")
        return redirect(url_for("studies.study", study_id=made[0].study_id), 303)
    return render_template("terms.html", asked=asked, terms=terms)


@pages.get("/dictionary.csv")
def example() -> ResponseReturnValue:
    text = render_template("dictionary.csv") + "\n"
    return download(text.encode(), "dictionary.csv", "text/csv")
