"""Embeds text with an ONNX sentence encoder, on the provider's machine.

Only two files of a model are ever fetched: a graph and a tokeniser. Neither is code, and neither is
parsed before its hash has been compared with the terms.
"""

import hashlib
import tempfile
from functools import lru_cache
from pathlib import Path

import numpy as np

from fedvol_core.arrays import Floats
from fedvol_core.errors import FedvolError, InputError, printable, quoted
from fedvol_core.terms.columns import MODEL_NAME, Column

DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"
MAX_TOKENS = 256
MAX_CHARACTERS = 20_000  # far more than MAX_TOKENS can cover
MAX_MODEL_BYTES = 2 << 30

_GRAPH, _TOKENISER = "onnx/model.onnx", "tokenizer.json"
# Part of the fingerprint, since the same weights pooled another way give other features.
_RECIPE = f"fedvol text 1: NFKC, {MAX_TOKENS} tokens, mean, unit length".encode()


class Encoder:
    """One model, loaded. Refuses files whose fingerprint is not `pinned`, if that is given."""

    def __init__(self, model: str, folder: str | None, pinned: str | None) -> None:
        try:
            import onnxruntime  # type: ignore[import-untyped, unused-ignore]
            from tokenizers import Tokenizer, Truncation
        except ImportError as error:
            raise _no_extra() from error
        self.model = model
        paths = _local(Path(folder)) if folder else _download(model)
        graph, tokeniser = (path.read_bytes() for path in paths)
        digests = b"".join(hashlib.sha256(part).digest() for part in (_RECIPE, graph, tokeniser))
        self.fingerprint = f"sha256:{hashlib.sha256(digests).hexdigest()}"
        if pinned not in (None, self.fingerprint):
            raise InputError(
                f"The encoder in {quoted(folder or model)} has the fingerprint {self.fingerprint}, "
                f"but the terms pin {pinned}. Features from different encoders are not "
                "comparable: get the operator's copy and pass --model-folder."
            )
        settings = onnxruntime.SessionOptions()
        settings.intra_op_num_threads = (
            1  # the order of sums must not depend on the machine's cores
        )
        settings.log_severity_level = 4
        try:
            # A graph may name other files as its weights. It is shown an empty folder to look in.
            with tempfile.TemporaryDirectory() as empty:
                settings.add_session_config_entry(
                    "session.model_external_initializers_file_folder_path", empty
                )
                self._session = onnxruntime.InferenceSession(
                    graph, settings, providers=["CPUExecutionProvider"]
                )
            self._inputs = [each.name for each in self._session.get_inputs()]
            draft = Tokenizer.from_str(tokeniser.decode())
            draft.padding, draft.truncation = None, Truncation(max_length=MAX_TOKENS)
            self._tokeniser = draft.compile()
            self.dimensions = len(self.embed("text"))
        except Exception as error:  # both libraries raise plain Exception
            raise InputError(
                f"{quoted(folder or model)} is not a sentence encoder that fedvol can run "
                f"({printable(str(error)[:200])}). Use one like {DEFAULT_MODEL}."
            ) from error

    def embed(self, text: str) -> Floats:
        """A unit vector. Texts run one at a time: padding to a batch would change the last bits."""
        ids = np.array([self._tokeniser.encode(text[:MAX_CHARACTERS]).ids], dtype=np.int64)
        given = {
            "input_ids": ids,
            "attention_mask": np.ones_like(ids),
            "token_type_ids": np.zeros_like(ids),
        }
        tokens = self._session.run(None, {name: given[name] for name in self._inputs})[0][0]
        mean: Floats = tokens.astype(np.float64).mean(axis=0)
        return mean / float(np.linalg.norm(mean))


@lru_cache(maxsize=2)
def load_encoder(model: str, folder: str | None, pinned: str | None) -> Encoder:
    if not MODEL_NAME.fullmatch(model):
        raise InputError(
            f"The model {quoted(model)} is not a name on the Hugging Face hub, such as "
            f"{DEFAULT_MODEL}. For a copy on this machine, pass --model-folder as well."
        )
    return Encoder(model, folder, pinned)


def pinned_encoder(column: Column, folder: str | None) -> Encoder:
    """The encoder that a text column's terms pin."""
    encoder = load_encoder(column.model or "", folder, column.fingerprint)
    if encoder.dimensions != column.dimensions:
        raise InputError(
            f"The terms give {quoted(column.name)} {column.dimensions} dimensions, but its "
            f"encoder has {encoder.dimensions}. Correct the terms."
        )
    return encoder


def _no_extra() -> InputError:
    return InputError('Text columns need an extra. Install it with pip install "fedvol[text]".')


def _local(folder: Path) -> tuple[Path, Path]:
    graph = folder / _GRAPH if (folder / _GRAPH).is_file() else folder / "model.onnx"
    if not graph.is_file() or not (folder / _TOKENISER).is_file():
        raise InputError(
            f"The model folder {quoted(folder)} must hold {_TOKENISER} and {_GRAPH} or model.onnx."
        )
    return graph, folder / _TOKENISER


def _download(model: str) -> tuple[Path, Path]:
    try:
        import huggingface_hub as hub
    except ImportError as error:
        raise _no_extra() from error
    paths = []
    for name in (_GRAPH, _TOKENISER):
        try:
            if not isinstance(hub.try_to_load_from_cache(model, name), str):
                size = hub.get_hf_file_metadata(hub.hf_hub_url(model, name), token=False).size
                if (size or 0) > MAX_MODEL_BYTES:
                    raise ValueError(f"it is over the limit of {MAX_MODEL_BYTES:,} bytes")
            # The name is another party's choice, so the user's own hub token is never used.
            paths.append(Path(hub.hf_hub_download(model, name, token=False)))
        except Exception as error:  # the hub's errors and its HTTP library's share no base
            cause = printable(str(error).partition("\n")[0][:200])
            raise FedvolError(
                f"{name} of the model {quoted(model)} could not be fetched ({cause}). Check the "
                "name, or copy the model to this machine and pass --model-folder."
            ) from error
    return paths[0], paths[1]
