"""A study's result: the page for reviewing it, its files, and choosing sellers by it."""

from flask import Blueprint, Response, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from fedvol.analysis.buying.choice import Choice
from fedvol.analysis.status import StudyStatus
from fedvol.console.context import download, figures_of, operator, provider_of, study_of
from fedvol.console.pages.invitations import file_stems
from fedvol.console.pages.paging import page_of
from fedvol.console.posting import back, sent
from fedvol.console.wording import slug
from fedvol.receipts.receipt import receipt_bytes
from fedvol.render import export
from fedvol.render.choice import grounds, most_to_pay_note, shown_sets
from fedvol.render.report import render, render_statement
from fedvol_core.errors import InputError
from fedvol_core.results.payout import cents_of

pages = Blueprint("results", __name__, url_prefix="/studies/<study_id>")

# The report has no script, and its bars have styles of their own.
_REPORT_POLICY = "default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'none'; sandbox"


def _file(study: StudyStatus, ending: str) -> str:
    """So that nobody pays by a file whose figures could still change."""
    mark = "-DRAFT" if study.can_publish else ""
    return f"{slug(study.name)}{mark}-{ending}"


@pages.get("/result")
def result(study_id: str) -> ResponseReturnValue:
    study = study_of(study_id)
    if not study.has_result:
        return redirect(url_for("studies.study", study_id=study_id), 303)
    found = figures_of(study)
    entries = sorted(found.providers, key=lambda entry: -entry.paid_share)
    flagged = [entry for entry in entries if entry.flags]
    if only_flagged := "flagged" in request.args:
        entries = flagged
    return render_template(
        "result.html",
        study=study,
        result=found,
        page=page_of(entries, lambda entry: entry.name),
        flagged=flagged,
        only_flagged=only_flagged,
        largest=max(entry.paid_share for entry in found.providers),
        places={one.name: place for place, one in enumerate(study.providers)},
    )


@pages.get("/report")
def report(study_id: str) -> Response:
    study = study_of(study_id)
    page = render(operator().result(study.name), is_draft=study.can_publish)
    return _document(page, _file(study, "report.html"))


@pages.get("/providers/<int:place>/statement")
def statement(study_id: str, place: int) -> Response:
    name = provider_of(study := study_of(study_id), place).name
    page = render_statement(operator().result(study.name), name, is_draft=study.can_publish)
    return _document(page, _file(study, f"{file_stems(study.terms.providers)[name]}.html"))


def _document(page: str, file: str) -> Response:
    response = Response(page, mimetype="text/html")
    if "download" in request.args:
        response = download(page.encode(), file, "text/html")
    response.headers["Content-Security-Policy"] = _REPORT_POLICY
    return response


@pages.get("/payouts.csv")
def payouts(study_id: str) -> Response:
    study = study_of(study_id)
    name = _file(study, "payouts.csv" if study.terms.budget else "shares.csv")
    return download(export.csv_text(figures_of(study)).encode(), name, "text/csv")


@pages.get("/receipt.json")
def receipt(study_id: str) -> Response:
    study = study_of(study_id)
    data = receipt_bytes(operator().result(study.name))
    return download(data, _file(study, "receipt.json"), "application/json")


@pages.route("/choose", methods=["GET", "POST"])
def choose(study_id: str) -> ResponseReturnValue:
    if request.method == "POST":
        return back()
    study = study_of(study_id)
    # Fields go by a provider's place in the terms, which a later removal does not move.
    shares = figures_of(study).shares
    names = {str(n): one.name for n, one in enumerate(study.providers) if one.name in shares}
    errors: dict[str, str] = {}
    choice = _choice(study, names, errors) if sent().form else None
    return render_template(
        "choose.html",
        study=study,
        names=names,
        errors=errors,
        choice=choice,
        sellers={seller.name: seller for seller in choice.sellers} if choice else {},
        grounds=grounds,
        shown_sets=shown_sets,
        most_to_pay_note=most_to_pay_note,
    )


def _choice(study: StudyStatus, names: dict[str, str], errors: dict[str, str]) -> Choice | None:
    """What the form asks for, or None with `errors` filled in by field."""
    form = sent().form

    def amount(field: str, what: str) -> str | None:
        text = form.get(field, "").strip()
        try:
            if text:
                cents_of(text, what)
        except InputError as error:
            errors[field] = str(error)
        return text or None

    own = [names[place] for place in form.getlist("own") if place in names]
    asked = {name: amount(f"price-{place}", "The price") for place, name in names.items()}
    prices = {name: price for name, price in asked.items() if price}
    spend, pick = amount("spend", "The sum"), form.get("pick", type=int)
    point_worth = amount("point_worth", "The worth of a point")
    if pick is None and form.get("pick", "").strip():
        errors["pick"] = "Write a whole number, such as 3."
    if errors:
        return None
    result = operator().result(study.name)
    try:
        return result.choose(
            own=own, pick=pick, prices=prices or None, spend=spend, point_worth=point_worth
        )
    except InputError as error:
        errors["spend" if spend else "pick"] = str(error)
        return None
