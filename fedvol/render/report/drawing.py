"""What all the charts have in common: the style, users' text, and the way to inline SVG."""

import io
import os
import re
import unicodedata
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import matplotlib.style
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter

from fedvol_core.errors import printable

INK, MUTED, RULE = "#1c2430", "#5b6675", "#dfe3e8"
BLUE, PALE = "#1f5f99", "#b9c3ce"  # they differ in lightness too, for print
WIDTH = 8.6  # inches
LONGEST_LABEL = 26

_STYLE: dict[Any, Any] = {
    # Text stays text, to be drawn in the reader's fonts, and `$x$` is not a formula.
    "svg.fonttype": "none",
    "text.parse_math": False,
    "font.size": 10,
    "text.color": INK,
    "axes.edgecolor": PALE,
    "axes.labelcolor": MUTED,
    "axes.axisbelow": True,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 10,
    "axes.titlelocation": "left",
    "axes.titleweight": "bold",
    "grid.color": RULE,
    "legend.frameon": False,
    "xtick.color": PALE,
    "xtick.labelcolor": MUTED,
    "ytick.color": PALE,
    "ytick.labelcolor": MUTED,
}


@dataclass(frozen=True)
class Chart:
    figure: Figure
    description: str  # for those who cannot see it

    def svg(self) -> Markup:
        text = io.StringIO()
        blank = dict.fromkeys(("Creator", "Date", "Format", "Type"))
        self.figure.savefig(text, format="svg", metadata=blank, transparent=True)
        # Matplotlib has escaped all text, so these patterns meet only its own markup. Its groups'
        # ids would repeat from chart to chart.
        drawing = re.sub(r'<g id="[^"]*"', "<g", text.getvalue())
        box, inside = re.split(r'<svg [^>]*viewBox="([^"]*)"[^>]*>', drawing, maxsplit=1)[1:]
        opening = Markup('<svg role="img" aria-label="{}" viewBox="{}">')
        return opening.format(self.description, box) + Markup(inside)


@contextmanager
def chart(description: str, height: float) -> Iterator[Chart]:
    """A figure that ignores the user's own Matplotlib settings, and is the same on every run."""
    style = _STYLE | {"svg.hashsalt": description}
    with matplotlib.style.context(["default", style]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not")
        yield Chart(Figure(figsize=(WIDTH, height), layout="constrained"), description)


def labels(names: Sequence[str]) -> list[str]:
    """Short names that tell the long ones apart."""
    alike: dict[str, list[str]] = {}
    for name in names:
        alike.setdefault(_label(name), []).append(name)
    found = {}
    for short, group in alike.items():
        if len(group) == 1:
            found[group[0]] = short
            continue
        # Start at the word in which they first differ, if that is near.
        common = os.path.commonprefix(group)  # noqa: RUF071 (these are not paths)
        start = max(common.rfind(" ") + 1, len(common) - LONGEST_LABEL // 4)
        for name in group:
            found[name] = _label("…" * bool(start) + name[start:])
    if len({*found.values()}) < len(found):
        found = {name: f"{short} ({names.index(name) + 1})" for name, short in found.items()}
    return [found[name] for name in names]


def _label(text: str) -> str:
    """A user's word, shortened in the middle since names often differ only at the end."""
    text = printable(text)
    wide = any(unicodedata.east_asian_width(c) in "WF" for c in text)
    most = LONGEST_LABEL // 2 if wide else LONGEST_LABEL
    return text if len(text) <= most else f"{text[: most - most // 3 - 1]}…{text[-(most // 3) :]}"


def name_rows(axes: Axes, names: Sequence[str]) -> None:
    """One row for each name, from the top down."""
    axes.set_yticks(range(len(names)), labels(names), color=INK)
    axes.set_ylim(len(names) - 0.5, -0.5)
    axes.tick_params(axis="y", length=0)
    axes.spines["left"].set_visible(False)


def in_percent(axis: Axis) -> None:
    axis.set_major_formatter(
        FuncFormatter(lambda value, _: f"{100 * value + 0:.6g}%".replace("-", "−"))
    )
    axis.grid(True)
