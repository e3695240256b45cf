"""Embeds text with an ONNX sentence encoder, on the provider's machine.

Only two files of a model are ever fetched: a graph and a tokeniser. Neither is code, and neither is
parsed before its hash has been compared with the terms.
"""

import hashlib
import os
import tempfile
from functools import lru_cache
from pathlib import Path

import numpy as np

from fedvol_client.reading.values.models import (
    DEFAULT_MODEL,
    downloaded_files,
    local_files,
    no_extra,
)
from fedvol_core.arrays import Floats
from fedvol_core.errors import InputError, printable, quoted
from fedvol_core.terms.columns import MODEL_NAME, Column

MAX_TOKENS = 256
MAX_CHARACTERS = 20_000  # far more than MAX_TOKENS can cover

# Part of the fingerprint, since the same weights pooled another way give other features.
_RECIPE = f"fedvol text 1: NFKC, {MAX_TOKENS} tokens, mean, unit length".encode()


class Encoder:
    """One model, loaded. Refuses files whose fingerprint is not `pinned`, if that is given."""

    def __init__(
        self, model: str, folder: str | None, pinned: str | None, revision: str | None = None
    ) -> None:
        # ONNX Runtime reports to its maker unless this is set before it is first imported.
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"
        try:
            import onnxruntime  # type: ignore[import-untyped, unused-ignore]
            from tokenizers import Tokenizer, Truncation
        except ImportError as error:
            raise no_extra() from error
        onnxruntime.disable_telemetry_events()  # for a program that had imported it already
        self.model, self.revision = model, revision
        if folder:
            paths = local_files(Path(folder))
        else:
            paths, self.revision = downloaded_files(model, revision)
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
def load_encoder(
    model: str, folder: str | None, pinned: str | None, revision: str | None = None
) -> Encoder:
    if not MODEL_NAME.fullmatch(model):
        raise InputError(
            f"The model {quoted(model)} is not a name on the Hugging Face hub, such as "
            f"{DEFAULT_MODEL}. For a copy on this machine, pass --model-folder as well."
        )
    return Encoder(model, folder, pinned, revision)


def pinned_encoder(column: Column, folder: str | None) -> Encoder:
    """The encoder that a text column's terms pin."""
    encoder = load_encoder(column.model or "", folder, column.fingerprint, column.revision)
    if encoder.dimensions != column.dimensions:
        raise InputError(
            f"The terms give {quoted(column.name)} {column.dimensions} dimensions, but its "
            f"encoder has {encoder.dimensions}. Correct the terms."
        )
    return encoder
