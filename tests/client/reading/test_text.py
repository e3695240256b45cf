import shutil

import numpy as np
import polars as pl
import pytest
from huggingface_hub import hf_hub_download
from numpy.testing import assert_array_equal

from fedvol_client.reading import ReadOptions, complete_terms
from fedvol_client.reading.values.text import Encoder
from fedvol_core.errors import InputError

MODEL = "Xenova/all-MiniLM-L6-v2"
TEXTS = ["The room was dirty.", "Our bedroom was filthy.", "Interest rates rose. " * 200]


@pytest.fixture(scope="module")
def terms():
    settings = {"columns": ["review"], "column": {"review": {"model": MODEL}}}
    return complete_terms({"a": [pl.DataFrame({"review": TEXTS})]}, settings, ReadOptions())[0]


def test_like_texts_get_like_unit_vectors(read, terms):
    matrix = read(pl.DataFrame({"review": [*TEXTS, " "]}), **terms, max_dropped=1)
    assert matrix.shape == (3, 384)
    cosines = matrix @ matrix.T
    assert np.diag(cosines) == pytest.approx(1)
    assert cosines[0, 1] > 0.6 > 0.2 > cosines[0, 2]


def test_an_embedding_depends_on_its_own_text_alone(read, terms):
    together = read(pl.DataFrame({"review": TEXTS}), **terms)
    shuffled = pl.DataFrame({"review": [TEXTS[2], "Another.", TEXTS[0], TEXTS[0]]})
    assert_array_equal(read(shuffled.write_csv(), **terms)[[0, 2, 3]], together[[2, 0, 0]])
    assert_array_equal(read(pl.DataFrame({"review": TEXTS[1:2]}), **terms), together[1:2])


def test_a_local_copy_serves_only_if_it_is_the_pinned_one(read, terms, tmp_path):
    for name in ("same", "edited"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "model.onnx").symlink_to(hf_hub_download(MODEL, "onnx/model.onnx"))
        shutil.copyfile(
            hf_hub_download(MODEL, "tokenizer.json"), tmp_path / name / "tokenizer.json"
        )
    with (tmp_path / "edited" / "tokenizer.json").open("a") as file:
        file.write(" ")
    frame = pl.DataFrame({"review": TEXTS[:1]})
    local = read(frame, **terms, options={"model_folder": str(tmp_path / "same")})
    assert_array_equal(local, read(frame, **terms))
    error = read.error(frame, **terms, options={"model_folder": str(tmp_path / "edited")})
    assert terms["column"]["review"]["fingerprint"] in error
    assert "tokenizer.json" in read.error(frame, **terms, options={"model_folder": str(tmp_path)})


def field(number, value):
    """One protobuf field: enough of ONNX to write a tiny model."""
    if isinstance(value, int):
        return bytes([number << 3, value])
    value = value.encode() if isinstance(value, str) else value
    size = [len(value)] if len(value) < 128 else [len(value) & 127 | 128, len(value) >> 7]
    return bytes([number << 3 | 2, *size]) + value


def tiny_model(weights):
    """A graph that gives every token the same two numbers, stored as `weights` says."""

    def port(name, element):
        return field(1, name) + field(2, field(1, field(1, element)))

    tensor = field(1, 1) + field(1, 1) + field(1, 2) + field(2, 1) + field(8, "w") + weights
    node = field(1, "w") + field(2, "out") + field(4, "Abs")
    graph = field(1, node) + field(2, "g") + field(5, tensor)
    graph += field(11, port("input_ids", 7)) + field(12, port("out", 1))
    return field(1, 8) + field(7, graph) + field(8, field(2, 13))


def test_a_model_cannot_take_its_weights_from_another_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    numbers = np.array([3, 4], np.float32).tobytes()
    (tmp_path / "weights").write_bytes(numbers)
    shutil.copyfile(hf_hub_download(MODEL, "tokenizer.json"), tmp_path / "tokenizer.json")
    (tmp_path / "model.onnx").write_bytes(tiny_model(field(9, numbers)))
    assert Encoder(MODEL, str(tmp_path), None).embed("a").tolist() == [0.6, 0.8]
    for location in ("weights", str(tmp_path / "weights"), f"../..{tmp_path}/weights"):
        outside = field(13, field(1, "location") + field(2, location)) + field(14, 1)
        (tmp_path / "model.onnx").write_bytes(tiny_model(outside))
        with pytest.raises(InputError, match="not a sentence encoder"):
            Encoder(MODEL, str(tmp_path), None)
