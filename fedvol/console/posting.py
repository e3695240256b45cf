"""How every form is answered: with a redirect, so that Reload and Back never send it again.

A form that worked leads on, and is not acted on twice. One that did not leads back to its page,
which finds what was typed, and what was wrong with it, under a key in its address.
"""

import hashlib
import secrets
from collections.abc import Callable
from functools import wraps
from typing import ParamSpec

from flask import flash, g, redirect, request
from flask.typing import ResponseReturnValue

from fedvol.console.context import Sent, memory
from fedvol_core.errors import FedvolError

Arguments = ParamSpec("Arguments")


def done(then: str, message: str = "") -> ResponseReturnValue:
    """Go on to the address `then`, and say `message` there."""
    g.done = then, message
    if message:
        flash(message)
    return redirect(then, 303)


def back(error: FedvolError | None = None, to: str = "") -> ResponseReturnValue:
    """Go to the form's own page, or `to` another, where `sent` gives the form and the error."""
    if error:
        error.__traceback__ = None  # its frames would keep an upload alive
    memory().sent[key := secrets.token_hex(8)] = Sent(request.form, error)
    return redirect(f"{to or request.path}?sent={key}", 303)


def sent() -> Sent:
    """The form that led `back` to this page. It is empty if none did."""
    return memory().sent.get(request.args.get("sent", "")) or Sent()


def once(
    view: Callable[Arguments, ResponseReturnValue],
) -> Callable[Arguments, ResponseReturnValue]:
    """A form that is `done` and comes again, as after a double click, gets the same answer.

    Each showing of a form has a random field, so that the next showing counts as a new form.
    """

    @wraps(view)
    def guarded(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> ResponseReturnValue:
        if request.method != "POST":
            return view(*arguments, **keywords)
        form = request.path, [*request.form.lists()], [f.filename for f in request.files.values()]
        key, kept = hashlib.sha256(ascii(form).encode()).hexdigest(), memory()
        with kept.acting:
            if earlier := kept.done.get(key):
                return done(*earlier)
            answer = view(*arguments, **keywords)
            if "done" in g:
                kept.done[key] = g.done
            return answer

    return guarded
