"""Charts that are tables. Unlike a drawing, they rearrange themselves to fit a phone."""

from collections.abc import Callable, Sequence

import numpy as np
from markupsafe import Markup
from matplotlib.colors import LinearSegmentedColormap, to_hex

from fedvol.render.figures import percent
from fedvol.render.report.drawing import INK, labels
from fedvol.render.report.facts import Corner
from fedvol_core.arrays import Floats

_LEVEL_LETTERS = 64  # more than this in all the headings, and they stand upright
_TABLE = Markup(
    '<table class="{}" aria-label="{}"><thead><tr><td></td>{}</tr></thead><tbody>{}</tbody></table>'
)
_HEADING = Markup('<th scope="col"><span>{}</span></th>')
_ROW = Markup('<tr><th scope="row"><bdi>{}</bdi></th>{}</tr>')
_BAR = Markup('<td>{}<i style="margin-left: {:.1%}; width: {:.1%}"></i></td>')
_TILE = Markup('<td data-label="{}" style="background: {}; color: {}">{}</td>')


def bars(description: str, titles: Sequence[str], names: Sequence[str], values: Floats) -> Markup:
    """`values` has a row for each name and a column for each title. Each column has its scale."""
    low, high = np.minimum(values.min(axis=0), 0), np.maximum(values.max(axis=0), 0)
    span = np.where(high > low, high - low, 1)
    starts, widths = (np.minimum(values, 0) - low) / span, np.abs(values) / span
    cells = [
        [_BAR.format(percent(value), *place) for value, *place in zip(*row, strict=True)]
        for row in zip(values, starts, widths, strict=True)
    ]
    return _table("gauges", description, titles, names, cells)


def heatmap(
    description: str,
    grid: Corner,
    depth: Floats,
    colours: Sequence[str],
    text: Callable[[float], str],
) -> Markup:
    """`depth` runs from 0 to 1 along the colours. Every figure is written too."""
    scale, columns = LinearSegmentedColormap.from_list("", colours), labels(grid.columns)

    def tile(column: str, value: float, deep: float) -> Markup:
        if not (written := text(float(value))):
            return Markup("<td></td>")
        colour = scale(float(deep))
        return _TILE.format(column, to_hex(colour), "white" if colour[1] < 0.52 else INK, written)

    cells = [
        [tile(*cell) for cell in zip(columns, *row, strict=True)]
        for row in zip(grid.values, depth, strict=True)
    ]
    upright = " upright" * (max(map(len, columns)) * len(columns) > _LEVEL_LETTERS)
    return _table(f"heat stacked{upright}", description, columns, grid.rows, cells)


def _table(
    style: str,
    description: str,
    headings: Sequence[str],
    names: Sequence[str],
    cells: list[list[Markup]],
) -> Markup:
    join = Markup().join
    rows = (_ROW.format(name, join(row)) for name, row in zip(labels(names), cells, strict=True))
    return _TABLE.format(style, description, join(map(_HEADING.format, headings)), join(rows))
