"""The measured parts of docs/evaluation/paper.md: Markdown tables between markers, and figures."""

import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from PIL import Image

# Okabe and Ito's colours, which stay apart under colour blindness.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#777777")
MARKERS = ("o", "s", "^", "v", "x")


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines)


def joined(numbers: Iterable[float], digits: int = 3) -> str:
    """Numbers as `0.1 / 0.2`, with a dash for NaN."""
    return " / ".join("–" if np.isnan(n) else f"{n:z.{digits}f}" for n in numbers)


def fill(page: str, tables: Mapping[str, str]) -> str:
    """`page` with each table put between `<!-- NAME -->` and `<!-- /NAME -->`."""
    for name, text in tables.items():
        place = re.search(f"<!-- {name} -->\n(.*?)<!-- /{name} -->", page, re.DOTALL)
        if not place:
            raise ValueError(f"The page has no <!-- {name} --> and <!-- /{name} --> lines.")
        page = f"{page[: place.start(1)]}{text}\n{page[place.end(1) :]}"
    return page


def panels(rows: int, columns: int, **shared: Any) -> tuple[Figure, Any]:
    """A figure as wide as a page, and its (rows, columns) array of axes."""
    figure = Figure(figsize=(11, 0.7 + 2.5 * rows), dpi=100, layout="constrained")
    axes = figure.subplots(rows, columns, squeeze=False, **shared)
    for axis in axes.flat:
        axis.spines[["top", "right"]].set_visible(False)
    return figure, axes


def save(figure: Figure, path: Path) -> None:
    """Write a PNG, with the first panel's legend above all."""
    handles, labels = figure.axes[0].get_legend_handles_labels()
    figure.legend(handles, labels, loc="outside upper center", ncols=len(labels), frameon=False)
    figure.savefig(path)
    # A palette makes the file a third of the size.
    with Image.open(path) as image:
        small = image.convert("RGB").quantize(256, Image.Quantize.FASTOCTREE)
    small.save(path, optimize=True)
