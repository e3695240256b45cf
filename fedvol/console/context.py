"""What the pages share: a connection for each request, and what is kept in memory between them."""

import io
import threading
from collections import OrderedDict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TypeVar

from flask import Flask, Response, abort, current_app, g, send_file
from werkzeug.datastructures import MultiDict

from fedvol.analysis.status import ProviderStatus, StudyStatus
from fedvol.api.operator import NoSuchName, Operator
from fedvol.api.result import Result
from fedvol.console.drafts import Drafts
from fedvol.console.sources import Upload
from fedvol_client.session.invitation import Invitation
from fedvol_core.errors import FedvolError

_PATIENCE = 1.0  # seconds: a page says at once that the coordinator is down

Value = TypeVar("Value")


class Recent(OrderedDict[str, Value]):
    """A mapping that forgets all but its `most` newest keys."""

    def __init__(self, most: int) -> None:
        super().__init__()
        self._most = most

    def __setitem__(self, key: str, value: Value) -> None:
        super().__setitem__(key, value)
        if len(self) > self._most:
            self.popitem(last=False)


@dataclass(frozen=True)
class Sent:
    """A form as it was posted, and why it was refused, if it was."""

    form: "MultiDict[str, str]" = field(default_factory=MultiDict)
    error: FedvolError | None = None


@dataclass
class Memory:
    """All that the console keeps. Only the drafts outlast it."""

    connect: Callable[[], Operator]
    drafts: Drafts
    names: dict[str, str] = field(default_factory=dict)  # of studies, by id
    # By study id and provider. The coordinator keeps only a digest of each token.
    invitations: dict[str, dict[str, Invitation]] = field(default_factory=dict)
    uploads: Recent[Upload] = field(default_factory=lambda: Recent(8))  # by draft
    sent: Recent[Sent] = field(default_factory=lambda: Recent(32))
    # By the digest of a form: the address that it led to, and what was said there.
    done: Recent[tuple[str, str]] = field(default_factory=lambda: Recent(32))
    acting: threading.Lock = field(default_factory=threading.Lock)
    results: Recent[Result] = field(default_factory=lambda: Recent(2))


def attach(app: Flask, connect: Callable[[], Operator], drafts: Path) -> None:
    app.extensions["fedvol"] = Memory(connect, Drafts(drafts))

    @app.teardown_request
    def disconnect(error: BaseException | None) -> None:
        if opened := g.pop("operator", None):
            opened.close()


def memory() -> Memory:
    kept: Memory = current_app.extensions["fedvol"]
    return kept


def operator() -> Operator:
    """This request's connection. Each makes its own, and so finds a coordinator that has moved."""
    if "operator" not in g:
        g.operator = memory().connect()
        g.operator.patience = _PATIENCE
    opened: Operator = g.operator
    return opened


def study_of(study_id: str) -> StudyStatus:
    """The study in an address. An old page's id never leads to a new study of the same name."""
    kept = memory()
    if study_id not in kept.names:
        kept.names = {study.study_id: study.name for study in operator().studies()}
    name = kept.names.get(study_id)
    with suppress(NoSuchName):
        if name is not None and (study := operator().status(name)).study_id == study_id:
            return study
    abort(404)


def provider_of(study: StudyStatus, place: int) -> ProviderStatus:
    """The provider in an address, which has its place in the terms and not its name."""
    if place >= len(study.providers):
        abort(404)
    return study.providers[place]


def figures_of(study: StudyStatus) -> Result:
    """The present result to show, without evidence. It is kept, since it may be slow to fetch.

    Evidence is never kept: the coordinator erases it when a provider leaves or its days are up.
    """
    key = study.study_id + study.result_id
    if (result := memory().results.get(key)) is None:
        result = replace(operator().result(study.name), _evidence=None)
        if study.has_result:
            memory().results[key] = result
    return result


def download(data: bytes, name: str, mimetype: str) -> Response:
    return send_file(io.BytesIO(data), mimetype, as_attachment=True, download_name=name)
