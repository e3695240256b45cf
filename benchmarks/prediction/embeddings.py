"""Ten clients with 300 sentence embeddings each, of whom one has random labels.

The sentences are those of Debian's `fortunes` package, and a sentence's class is its file.
"""

import os
from pathlib import Path

import numpy as np

import fedvol
from benchmarks.prediction.retraining import CACHE
from fedvol_client.reading.values.models import DEFAULT_MODEL
from fedvol_client.reading.values.text import load_encoder
from fedvol_core.arrays import Floats

FORTUNES = Path(os.environ.get("FEDVOL_FORTUNES", "/usr/share/games/fortunes"))
CLASSES = ("computers", "politics", "science", "songs-poems", "work")
EACH, CHARACTERS, CLIENTS = 600, 160, 10
SEEDS = range(3)
STUDIES = {"`simulate`": {}, "Trusted": {"trust_coordinator": True}}


def embedded(name: str) -> Floats:
    if not (path := CACHE / f"fortunes-{name}.npy").exists():
        encoder = load_encoder(DEFAULT_MODEL, None, None)
        texts = (FORTUNES / name).read_text("utf-8").split("\n%\n")[:EACH]
        CACHE.mkdir(parents=True, exist_ok=True)
        np.save(path, [encoder.embed(" ".join(text.split())[:CHARACTERS]) for text in texts])
    return np.asarray(np.load(path), dtype=np.float64)


def outcome(seed: int, **settings: object) -> tuple[float, float, bool, int]:
    """The score; the cheat's share over the mean honest one; its flag; and the others' flags."""
    x, y = np.vstack([*map(embedded, CLASSES)]), np.repeat(CLASSES, EACH)
    random = np.random.default_rng(seed)
    cheat, *honest = np.split(random.permutation(len(x)), CLIENTS)
    tables = {"cheat": (x[cheat], random.permutation(y[cheat]))}
    tables |= {f"client{n}": (x[rows], y[rows]) for n, rows in enumerate(honest)}
    result = fedvol.simulate(tables, **settings)
    share, *others = result.shares.values()
    flagged = [bool(entry.flags) for entry in result.providers]
    return result.score, share / np.mean(others), flagged[0], sum(flagged[1:])


def main() -> None:
    print("| Study | Score | Random labels, over an honest share | Flagged | Others flagged |")
    for name, settings in STUDIES.items():
        scores, parts, flagged, others = np.array([outcome(s, **settings) for s in SEEDS]).T
        print(
            f"| {name} | {scores.mean():.3f} | {parts.min():.3f} to {parts.max():.3f} | "
            f"{flagged.sum():.0f} of {len(SEEDS)} | {others.sum():.0f} |",
            flush=True,
        )
