"""What changes a study. Each action has a page that says what it will do, and asks first."""

import time
from collections.abc import Callable

from flask import Blueprint, flash, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from fedvol.analysis.status import StudyStatus
from fedvol.console.context import figures_of, memory, operator, provider_of, study_of
from fedvol.console.pages import invitations
from fedvol.render.status import effect_of_inviting
from fedvol_core.errors import FedvolError, InputError, quoted

pages = Blueprint("actions", __name__, url_prefix="/studies/<study_id>")

_ASKS = ["GET", "POST"]


def _ask(
    action: str, study: StudyStatus, act: Callable[[], str], then: str = "", **facts: object
) -> ResponseReturnValue:
    """Show the action's page or, once it is confirmed, `act`, which returns what to tell the user.

    `then` is the page that follows: by default, the study's.
    """
    refusal = ""
    if request.method == "POST":
        try:
            flash(act())
            return redirect(then or url_for("studies.study", study_id=study.study_id), 303)
        except FedvolError as error:
            refusal = str(error)
    page = render_template("confirm.html", action=action, study=study, refusal=refusal, **facts)
    return page, 409 if refusal else 200


@pages.route("/providers/<int:place>/invite", methods=_ASKS)
def invite(study_id: str, place: int) -> ResponseReturnValue:
    study = study_of(study_id)
    provider = provider_of(study, place)

    def act() -> str:
        invitations.keep([operator().invite(study.name, provider.name)])
        return effect_of_inviting(operator().status(study.name), provider.name)

    then = url_for("studies.provider", study_id=study_id, place=place)
    return _ask("invite", study, act, then, provider=provider)


@pages.route("/invite", methods=_ASKS)
def invite_waiting(study_id: str) -> ResponseReturnValue:
    study = study_of(study_id)
    names = invitations.lacking_invitations(study)
    expired = {name for name in names if study.present[name].invitation_expires < time.time()}

    def act() -> str:
        if not (chosen := {*request.form.getlist("provider")}.intersection(names)):
            raise InputError("Tick the providers that need a new invitation.")
        for name in chosen:
            invitations.keep([operator().invite(study.name, name)])
        return "The new invitations are ready to download. The old ones no longer work."

    return _ask("invite_waiting", study, act, names=names, ticked=expired or {*names})


@pages.route("/providers/<int:place>/remove", methods=_ASKS)
def remove(study_id: str, place: int) -> ResponseReturnValue:
    study = study_of(study_id)
    provider = provider_of(study, place)

    def act() -> str:
        operator().remove(study.name, provider.name, request.form.get("reason", ""))
        return f"The study goes on without {quoted(provider.name)}."

    return _ask("remove", study, act, provider=provider)


@pages.route("/publish/<result_id>", methods=_ASKS)
def publish(study_id: str, result_id: str) -> ResponseReturnValue:
    """`result_id` is that of the result on the page that led here, so no other is published."""
    study = study_of(study_id)

    def act() -> str:
        operator().publish(study.name, result_id)
        return "The result is published. Each provider can now fetch its own."

    result = figures_of(study) if study.result_id == result_id else None
    return _ask("publish", study, act, url_for("results.result", study_id=study_id), result=result)


@pages.route("/retry", methods=_ASKS)
def retry(study_id: str) -> ResponseReturnValue:
    study = study_of(study_id)

    def act() -> str:
        if operator().retry(study.name):
            return "The coordinator is trying again."
        return "The study has not failed, so there is nothing to try again."

    return _ask("retry", study, act)


@pages.route("/cancel", methods=_ASKS)
def cancel(study_id: str) -> ResponseReturnValue:
    study = study_of(study_id)

    def act() -> str:
        operator().cancel(study.name)
        _forget(study)
        return "The study is cancelled, and its submissions are erased."

    return _ask("cancel", study, act)


@pages.route("/delete", methods=_ASKS)
def delete(study_id: str) -> ResponseReturnValue:
    study = study_of(study_id)

    def act() -> str:
        operator().delete(study.name, force="force" in request.form)
        _forget(study)
        return f"The study {quoted(study.name)} is deleted."

    return _ask("delete", study, act, url_for("studies.index"))


def _forget(study: StudyStatus) -> None:
    memory().invitations.pop(study.study_id, None)
    memory().results.drop(study.study_id + study.result_id)
