"""What every request passes before a page sees it, in this order.

1. Its Host header names this console, so another site cannot point its own name at this port.
2. It comes from a browser that has logged in with the key, unless it is the log-in itself.
3. If it is a form, it names no other origin and carries this log-in's CSRF token.
"""

import hashlib
import re
import secrets
import time
from urllib.parse import urlsplit

from flask import Flask, Response, abort, redirect, render_template, request, session, url_for
from flask.typing import ResponseReturnValue
from flask_wtf import CSRFProtect

from fedvol_core.protocol.endpoint import is_loopback

LOGIN_SECONDS = 12 * 3600

_HEADERS = {
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
}
_DRAFT = re.compile("/new/[0-9a-f]{32}")
_LOOPBACK_NAMES = {"localhost", "127.0.0.1", "::1"}


class Guard:
    """Adds the checks, and the pages that log in and out, to `app`.

    `url` is the console's address in a browser. `policy` is the content security policy of every
    answer that does not set its own.
    """

    def __init__(self, app: Flask, url: str, key: str, policy: str) -> None:
        host = urlsplit(url).hostname or ""
        self._hosts = {host} | (_LOOPBACK_NAMES if is_loopback(host) else set())
        self._key, self._policy = key.encode(), policy
        self._logins: dict[str, float] = {}  # when each ends
        secure = url.startswith("https:")
        # Browsers share cookies among a host's ports, so each console names its own.
        name = f"fedvol-{hashlib.sha256(url.encode()).hexdigest()[:8]}"
        app.config.update(
            SECRET_KEY=secrets.token_bytes(32),
            SESSION_COOKIE_NAME=f"__Host-{name}" if secure else name,
            SESSION_COOKIE_SAMESITE="Lax",
            SESSION_COOKIE_SECURE=secure,
            WTF_CSRF_TIME_LIMIT=None,  # a token lasts as long as its log-in
            WTF_CSRF_SSL_STRICT=False,  # it wants a Referer, which proxies strip; Origin is checked
        )
        app.before_request(self._admit)
        app.after_request(self._add_headers)
        app.add_url_rule("/login", "login", self._log_in, methods=["GET", "POST"])
        app.add_url_rule("/logout", "logout", self._log_out, methods=["POST"])
        # The key proves more than a token could.
        CSRFProtect(app).exempt(self._log_in)

    def _admit(self) -> ResponseReturnValue | None:
        if _host_of(request.host) not in self._hosts:
            text = "This console answers only at the address that `fedvol console` printed.\n"
            return Response(text, 400, mimetype="text/plain")
        logged_in = self._logins.get(session.get("login", ""), 0) > time.time()
        if not logged_in and request.endpoint != "login":
            return render_template("login.html", wrong=False), 401
        own = request.host_url.removesuffix("/")
        if request.method not in ("GET", "HEAD") and request.origin not in (None, own):
            abort(403, "This form came from another site, so nothing was done.")
        return None

    def _add_headers(self, response: Response) -> Response:
        response.headers.update(_HEADERS)
        response.headers.setdefault("Content-Security-Policy", self._policy)
        return response

    def _log_in(self) -> ResponseReturnValue:
        request.max_content_length = 4096
        # People paste the whole link as often as the key.
        given = request.values.get("key", "").strip().rpartition("key=")[2]
        if not secrets.compare_digest(given.encode(), self._key):
            return render_template("login.html", wrong=bool(given)), 401
        # A browser that opens the link again keeps its token, and so its half-filled forms.
        if session.get("login") not in self._logins:
            session.clear()
            session["login"] = secrets.token_urlsafe(32)
        self._logins[session["login"]] = time.time() + LOGIN_SECONDS
        # The log-in page stands at the address that was asked for, and a draft is taken up there.
        draft = _DRAFT.search(request.referrer or "")
        return redirect(draft[0] if draft else url_for("studies.index"), 303)

    def _log_out(self) -> ResponseReturnValue:
        self._logins.pop(session["login"], None)
        session.clear()
        return redirect(url_for("login"), 303)


def _host_of(header: str) -> str | None:
    try:
        return urlsplit(f"//{header}").hostname
    except ValueError:
        return None
