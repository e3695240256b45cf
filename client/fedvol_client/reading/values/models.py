"""Finding a text encoder's two files: in a folder, or at one revision on the Hugging Face hub."""

import ssl
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from fedvol_core.errors import FedvolError, InputError, first_line, quoted

DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"
# For terms that name no revision. Leaving it out keeps them readable by release 0.1.0.
USUAL_REVISIONS = {DEFAULT_MODEL: "751bff37182d3f1213fa05d7196b954e230abad9"}
MAX_MODEL_BYTES = 2 << 30

_GRAPH, _TOKENISER = "onnx/model.onnx", "tokenizer.json"


def no_extra() -> InputError:
    return InputError(
        'Text columns need an extra. Install it with pip install "fedvol[text]". It is not '
        "available on Intel Macs."
    )


def local_files(folder: Path) -> tuple[Path, Path]:
    """The graph and the tokeniser in a folder."""
    graph = folder / _GRAPH if (folder / _GRAPH).is_file() else folder / "model.onnx"
    if not graph.is_file() or not (folder / _TOKENISER).is_file():
        raise InputError(
            f"The model folder {quoted(folder)} must hold {_TOKENISER} and {_GRAPH} or model.onnx."
        )
    return graph, folder / _TOKENISER


def downloaded_files(model: str, revision: str | None) -> tuple[tuple[Path, Path], str]:
    """The graph and the tokeniser, and their revision. With none known, that is the newest."""
    revision = revision or USUAL_REVISIONS.get(model)
    tokeniser = _download(model, _TOKENISER, revision)
    revision = tokeniser.parent.name  # the hub's cache has a folder for each commit
    return (_download(model, _GRAPH, revision), tokeniser), revision


@contextmanager
def downloading_through(
    proxy: str | None, headers: Mapping[str, str], trusted: str, offline: bool
) -> Iterator[None]:
    """Meanwhile, the hub is reached by this proxy (None: directly), or with `offline` not at all.

    `headers` are for the proxy, and `trusted` is the CAs as PEM. The hub's library keeps one
    client for the whole process, so this holds for every thread.
    """
    hub = _hub()
    import httpx2  # the hub's library brings it

    context = ssl.create_default_context(cadata=trusted)
    way = httpx2.Proxy(proxy, headers=dict(headers)) if proxy else None
    before = hub.constants.HF_HUB_DISABLE_XET, hub.constants.HF_HUB_OFFLINE
    hooks = hub.get_session().event_hooks  # one of them refuses requests while offline
    usual = hub.utils._http._GLOBAL_CLIENT_FACTORY
    hub.set_client_factory(
        lambda: httpx2.Client(
            proxy=way, verify=context, trust_env=False, follow_redirects=True, event_hooks=hooks
        )
    )
    # Xet, the hub's other way to download, makes connections of its own.
    hub.constants.HF_HUB_DISABLE_XET, hub.constants.HF_HUB_OFFLINE = True, offline or before[1]
    try:
        yield
    finally:
        hub.constants.HF_HUB_DISABLE_XET, hub.constants.HF_HUB_OFFLINE = before
        hub.set_client_factory(usual)


def _hub() -> Any:
    try:
        import huggingface_hub
    except ImportError as error:
        raise no_extra() from error
    return huggingface_hub


def _download(model: str, name: str, revision: str | None) -> Path:
    hub = _hub()
    try:
        cached = hub.try_to_load_from_cache(model, name, revision=revision)
        if revision and isinstance(cached, str):
            return Path(cached)  # a commit never changes, so the hub need not hear of this
        if not isinstance(cached, str):
            url = hub.hf_hub_url(model, name, revision=revision)
            if (hub.get_hf_file_metadata(url, token=False).size or 0) > MAX_MODEL_BYTES:
                raise ValueError(f"it is over the limit of {MAX_MODEL_BYTES:,} bytes")
        # The name is another party's choice, so the user's own hub token is never used.
        return Path(hub.hf_hub_download(model, name, revision=revision, token=False))
    except Exception as error:  # the hub's errors and its HTTP library's share no base
        cause = first_line(error)
        if hub.constants.HF_HUB_OFFLINE:
            cause = "no connection may be opened"
        raise FedvolError(
            f"{name} of the model {quoted(model)} could not be fetched ({cause}). Check the "
            "name, or copy the model to this machine and pass --model-folder."
        ) from error
