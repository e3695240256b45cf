"""What changes a study. Each action has a page that says what it will do, and asks first."""

import time

from flask import Blueprint, render_template, request, url_for
from flask.typing import ResponseReturnValue

from fedvol.analysis.status import StudyStatus
from fedvol.console.context import figures_of, memory, operator, provider_of, study_of
from fedvol.console.pages import invitations
from fedvol.console.posting import done, once
from fedvol.render.status import effect_of_inviting
from fedvol_core.errors import InputError, quoted

pages = Blueprint("actions", __name__, url_prefix="/studies/<study_id>")

_ASKS = ["GET", "POST"]


def _ask(action: str, study: StudyStatus, is_possible: object, **facts: object) -> str:
    """An old tab or the Back button may lead to an action that is no longer possible."""
    return render_template(
        "confirm.html", action=action, study=study, is_possible=is_possible, **facts
    )


def _page_of(study: StudyStatus) -> str:
    return url_for("studies.study", study_id=study.study_id)


@pages.route("/providers/<int:place>/invite", methods=_ASKS)
@once
def invite(study_id: str, place: int) -> ResponseReturnValue:
    provider = provider_of(study := study_of(study_id), place)
    if request.method != "POST":
        return _ask("invite", study, study.can_invite(provider.name), provider=provider)
    invitations.keep([operator().invite(study, provider.name)])
    effect = effect_of_inviting(operator().status(study.name), provider.name)
    return done(url_for("studies.provider", study_id=study_id, place=place), effect)


@pages.route("/invite", methods=_ASKS)
@once
def invite_waiting(study_id: str) -> ResponseReturnValue:
    names = invitations.lacking_invitations(study := study_of(study_id))
    if request.method != "POST":
        # The others may be in a site's hands, and a new invitation would revoke them.
        expired = {name for name in names if study.present[name].invitation_expires < time.time()}
        return _ask("invite_waiting", study, names, names=names, expired=expired)
    if not (chosen := {*request.form.getlist("provider")}.intersection(names)):
        raise InputError("Tick the providers that need a new invitation.")
    invitations.keep(operator().invite(study, name) for name in chosen)
    message = "The new invitations are ready to download. Those that they replace no longer work."
    return done(_page_of(study), message)


@pages.route("/providers/<int:place>/remove", methods=_ASKS)
@once
def remove(study_id: str, place: int) -> ResponseReturnValue:
    provider = provider_of(study := study_of(study_id), place)
    if request.method != "POST":
        return _ask("remove", study, study.can_remove(provider.name), provider=provider)
    operator().remove(study.name, provider.name, request.form.get("reason", ""))
    return done(_page_of(study), f"The study goes on without {quoted(provider.name)}.")


@pages.route("/publish/<result_id>", methods=_ASKS)
@once
def publish(study_id: str, result_id: str) -> ResponseReturnValue:
    """`result_id` is that of the result on the page that led here, so no other is published."""
    study, result = study_of(study_id), url_for("results.result", study_id=study_id)
    if study.result_id != result_id:
        return done(
            result, "The result has changed since you saw it, so that one is not published."
        )
    if request.method == "POST":
        operator().publish(study.name, result_id)
    elif study.can_publish:
        return _ask("publish", study, True, result=figures_of(study))
    return done(result, "The result is published. Each provider can now fetch its own.")


@pages.route("/retry", methods=_ASKS)
@once
def retry(study_id: str) -> ResponseReturnValue:
    study = study_of(study_id)
    if request.method != "POST":
        return _ask("retry", study, study.can_retry)
    if operator().retry(study.name):
        return done(_page_of(study), "The coordinator is trying again.")
    return done(_page_of(study), "The study has not failed, so there is nothing to try again.")


@pages.route("/cancel", methods=_ASKS)
@once
def cancel(study_id: str) -> ResponseReturnValue:
    study = study_of(study_id)
    if request.method != "POST":
        return _ask("cancel", study, study.can_cancel)
    operator().cancel(study.name)
    _forget(study)
    return done(_page_of(study), "The study is cancelled, and what the sites sent is erased.")


@pages.route("/delete", methods=_ASKS)
@once
def delete(study_id: str) -> ResponseReturnValue:
    study = study_of(study_id)
    if request.method != "POST":
        return _ask("delete", study, study.can_delete)
    operator().delete(study.name, force="force" in request.form)
    _forget(study)
    return done(url_for("studies.index"), f"The study {quoted(study.name)} is deleted.")


def _forget(study: StudyStatus) -> None:
    memory().invitations.pop(study.study_id, None)
    memory().results.pop(study.study_id + study.result_id, None)
