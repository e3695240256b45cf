"""The web application: its pages, what their templates may use, and its error pages."""

import base64
import hashlib
import secrets
from collections.abc import Callable
from importlib.resources import files

from flask import Flask, render_template, request
from flask.typing import ResponseReturnValue
from flask_wtf.csrf import CSRFError
from markupsafe import Markup
from werkzeug.exceptions import HTTPException

from fedvol.api.operator import Operator
from fedvol.console import context, posting, wording
from fedvol.console.guard import Guard
from fedvol.console.pages import actions, creating, invitations, results, studies
from fedvol.console.plain import plain
from fedvol.render import figures, report, status
from fedvol_client.session.state import default_root
from fedvol_client.transport.interface import Unreachable
from fedvol_core.errors import FedvolError
from fedvol_core.modes import mode_of
from fedvol_core.protocol.endpoint import is_loopback
from fedvol_core.terms.defaults import DEFAULT_EPSILON
from fedvol_core.utilities import utility_of

MAX_UPLOAD_BYTES = 20 << 20
_MAX_FORM_BYTES = 4 << 20  # the most providers with the longest names, percent-encoded

_WAS_DOWN = "The coordinator did not answer. Your answers are kept, so try again."
_EXPLANATIONS = {
    404: "There is no such page. If it was a study's, the study may have been deleted.",
    413: f"The console takes at most {MAX_UPLOAD_BYTES >> 20} MiB at a time. A few thousand rows "
    "are enough for a sample, and a data dictionary needs none.",
    500: "The console has a fault. Its log, on standard error, says more.",
}


def create_app(connect: Callable[[], Operator], url: str, key: str) -> Flask:
    """The console as a WSGI application, for browsers that reach it at `url` and know `key`."""
    app = Flask(__package__, static_folder=None)
    app.config.update(MAX_CONTENT_LENGTH=MAX_UPLOAD_BYTES, MAX_FORM_MEMORY_SIZE=_MAX_FORM_BYTES)
    app.jinja_options = report.OPTIONS
    # Each page carries its style and script, so that no file needs serving without the log-in.
    own = files(__package__) / "templates"
    sheets = (files(report) / "templates" / "page.css", own / "console.css")
    style = "".join(sheet.read_text("utf-8") for sheet in sheets)
    script = (own / "console.js").read_text("utf-8")
    app.jinja_env.globals |= report.GLOBALS | {
        "style": Markup(style),
        "script": Markup(script),
        "figures": figures,
        "mode_of": mode_of,
        "utility_of": utility_of,
        "usual_epsilon": DEFAULT_EPSILON,
        "sent": posting.sent,
        "nonce": lambda: secrets.token_hex(8),
        "is_loopback": is_loopback,
        "status": status,
        "wording": wording,
        "upload_limit": MAX_UPLOAD_BYTES,
    }
    app.jinja_env.filters |= report.FILTERS | {"plain": plain}
    policy = (
        f"default-src 'none'; style-src {_digest(style)}; script-src {_digest(script)}; "
        "img-src data:; connect-src 'self'; form-action 'self'; frame-ancestors 'none'; "
        "base-uri 'none'"
    )
    Guard(app, url, key, policy)
    context.attach(app, connect, default_root() / "console-drafts")
    for module in (studies, actions, invitations, results, creating):
        app.register_blueprint(module.pages)
    app.register_error_handler(FedvolError, _refused)
    app.register_error_handler(HTTPException, _failed)
    return app


def _digest(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"


def _refused(error: FedvolError) -> ResponseReturnValue:
    is_down = isinstance(error, Unreachable)
    if request.method == "POST":
        return posting.back(FedvolError(_WAS_DOWN) if is_down else error)
    if is_down:
        return render_template("down.html", message=str(error)), 503
    return render_template("error.html", title="That cannot be done", message=str(error)), 409


def _failed(error: HTTPException) -> ResponseReturnValue:
    code = error.code or 500
    message = _EXPLANATIONS.get(code, error.description)
    if isinstance(error, CSRFError):
        message = "This form is not from your present log-in, so nothing was done. Open it again."
    return render_template("error.html", title=error.name.capitalize(), message=message), code
