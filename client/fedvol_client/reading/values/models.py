"""Finding a text encoder's two files: in a folder, or at one revision on the Hugging Face hub."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from fedvol_core.errors import FedvolError, InputError, first_line, quoted
from fedvol_core.terms.columns import Column

DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"
# For terms that name no revision.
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


def require_downloaded(columns: Iterable[Column]) -> None:
    """Refuse unless the encoders of these columns can be loaded with no connection."""
    for column in columns:
        if model := column.model:
            revision = column.revision or USUAL_REVISIONS.get(model)
            if not all(_cached(model, name, revision) for name in (_GRAPH, _TOKENISER)):
                raise FedvolError(
                    f"The model {quoted(model)} is not on this machine, and no connection may be "
                    "opened. Copy it here, and pass --model-folder."
                )


def _hub() -> Any:
    try:
        import huggingface_hub
    except ImportError as error:
        raise no_extra() from error
    return huggingface_hub


def _cached(model: str, name: str, revision: str | None) -> Path | None:
    """A commit never changes, so the hub need not hear of one that is here."""
    found = revision and _hub().try_to_load_from_cache(model, name, revision=revision)
    return Path(found) if found and isinstance(found, str) else None


def _download(model: str, name: str, revision: str | None) -> Path:
    hub = _hub()
    try:
        if cached := _cached(model, name, revision):
            return cached
        if not isinstance(hub.try_to_load_from_cache(model, name, revision=revision), str):
            url = hub.hf_hub_url(model, name, revision=revision)
            if (hub.get_hf_file_metadata(url, token=False).size or 0) > MAX_MODEL_BYTES:
                raise ValueError(f"it is over the limit of {MAX_MODEL_BYTES:,} bytes")
        # The name is another party's choice, so the user's own hub token is never used.
        return Path(hub.hf_hub_download(model, name, revision=revision, token=False))
    except Exception as error:  # the hub's errors and its HTTP library's share no base
        raise FedvolError(
            f"{name} of the model {quoted(model)} could not be fetched ({first_line(error)}). "
            "Check the name, and behind a firewall set $HTTPS_PROXY and $SSL_CERT_FILE. Or copy "
            "the model to this machine and pass --model-folder."
        ) from error
