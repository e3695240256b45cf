"""The page's charts. A few providers are drawn by name, and many as points."""

from collections.abc import Iterable, Sequence

import numpy as np
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, NullFormatter
from matplotlib.transforms import BboxBase

from fedvol.render.figures import percent
from fedvol.render.report.drawing import (
    BLUE,
    INK,
    MUTED,
    PALE,
    Chart,
    chart,
    in_percent,
    labels,
    name_rows,
)
from fedvol.render.report.facts import FEW, Coalitions, Corner, ProviderFacts
from fedvol.render.report.tables import bars, heatmap
from fedvol_core.arrays import Floats

MOST_NAMED_POINTS = 8
_BLUES = ("#f3f6f9", BLUE)


def shares(entries: Sequence[ProviderFacts]) -> Markup:
    names = [entry.name for entry in entries]
    share, rows = np.array([(e.share, e.of_rows) for e in entries]).T
    errors = np.array([e.result.error for e in entries])
    description = "Each provider's share beside its share of the rows"
    if len(entries) > FEW:
        with chart(description, 4.4) as drawn:
            axes = drawn.figure.subplots()
            _scatter(axes, rows, share, errors, ("Share of the rows", "Share"), "paid by rows")
            _name_points(drawn, axes, names, rows, share, np.abs(share - rows))
            return drawn.svg()
    with chart(description, 0.75 + 0.52 * len(entries)) as drawn:
        _paired_bars(drawn, names, ("Share", share), ("Share of the rows", rows), errors)
        return drawn.svg()


def alone_and_lost(found: Coalitions) -> Markup:
    description = "Each provider's value alone, and what the rest lose without it"
    titles = ("Worth alone", "What the rest lose without it")
    return _two_figures(description, titles, found.names, *np.array([found.alone, found.lost]))


def scores(entries: Sequence[ProviderFacts]) -> Markup:
    description = "Each provider's score alone, and what it adds to the others' score"
    titles = ("Score alone", "What it adds to the others' score")
    figures = np.array([(e.result.score_alone, e.result.score_added) for e in entries], float)
    return _two_figures(description, titles, [e.name for e in entries], *figures.round(4).T)


def helping(grid: Corner) -> Markup:
    depth = grid.values / (np.nanmax(grid.values) or 1.0)

    def text(value: float) -> str:
        return "" if np.isnan(value) else f"{value:.0%}"

    return heatmap(
        "The part of each judge's say that goes to a provider", grid, depth, _BLUES, text
    )


def _two_figures(
    description: str, titles: tuple[str, str], names: Sequence[str], alone: Floats, lost: Floats
) -> Markup:
    if len(names) > FEW:
        with chart(description, 4.0) as drawn:
            axes = drawn.figure.subplots()
            _scatter(axes, alone, lost, np.zeros(len(lost)), titles)
            odd = np.abs(lost.argsort().argsort() - alone.argsort().argsort()).astype(np.float64)
            odd[[lost.argmax(), lost.argmin(), alone.argmax()]] = np.inf
            _name_points(drawn, axes, names, alone, lost, odd)
            return drawn.svg()
    return bars(description, titles, names, np.column_stack([alone, lost]))


def overlaps(grid: Corner) -> Markup:
    def text(value: float) -> str:
        return "" if not value > 0 else "<1%" if value < 0.005 else f"{value:.0%}"

    # Against the largest, but a few cells in common should still look like few.
    depth = grid.values / max(0.25, float(np.nan_to_num(grid.values).max()))
    return heatmap("The part of each provider's rows that another has", grid, depth, _BLUES, text)


def spread(grid: Corner) -> Markup:
    colours = ("#e59a5c", "#f7f7f5", BLUE)
    depth = np.log2(np.clip(grid.values, 0.5, 2)) / 2 + 0.5
    return heatmap("Spread by provider and column", grid, depth, colours, "{:.2f}×".format)


def _paired_bars(
    drawn: Chart,
    names: Sequence[str],
    first: tuple[str, Floats],
    second: tuple[str, Floats],
    errors: Floats,
) -> None:
    axes, rows = drawn.figure.subplots(), np.arange(len(names))
    axes.barh(rows - 0.15, first[1], 0.42, color=BLUE, label=first[0])
    axes.barh(rows + 0.23, second[1], 0.26, color=PALE, label=second[0])
    if errors.max() > 0.004 * first[1].max():  # anything shorter would be a smudge
        axes.errorbar(first[1], rows - 0.15, xerr=errors, fmt="none", ecolor=INK, capsize=3, lw=1)
    _write_values(axes, rows - 0.15, first[1], first[1] + errors, INK, weight="bold")
    _write_values(axes, rows + 0.25, second[1], second[1], MUTED, size=9)
    name_rows(axes, names)
    in_percent(axes.xaxis)
    axes.margins(x=0.1)
    drawn.figure.legend(loc="outside upper right", ncols=2)


def _write_values(
    axes: Axes,
    rows: Iterable[float],
    values: Floats,
    ends: Floats,
    colour: str,
    weight: str = "normal",
    size: float = 10,
) -> None:
    for row, value, end in zip(rows, values, ends, strict=True):
        axes.annotate(
            percent(value),
            (max(end, 0), row),
            (5, 0),
            textcoords="offset points",
            va="center_baseline",
            color=colour,
            weight=weight,
            size=size,
        )


def _scatter(
    axes: Axes, x: Floats, y: Floats, errors: Floats, titles: tuple[str, str], diagonal: str = ""
) -> None:
    """An axis is logarithmic if its values are positive and span more than a factor of 30."""
    if errors.any():
        axes.vlines(x, y - errors, y + errors, color=INK, linewidth=0.6)
    axes.plot(x, y, "o", color=BLUE, alpha=0.7, ms=5, markeredgewidth=0)
    logs = [bool(v.min() > 0 and v.max() > 30 * v.min()) for v in (x, y)]
    if diagonal:
        logs = [any(logs) and bool(y.min() > 0)] * 2
        ends = [min(x.min(), y.min()), max(x.max(), y.max())]
        axes.plot(ends, ends, "--", color=MUTED, linewidth=1, label=f"If {diagonal}", zorder=1)
        axes.legend(loc="upper left")
    for key, axis, title, log in zip("xy", (axes.xaxis, axes.yaxis), titles, logs, strict=True):
        axes.set(**{f"{key}scale": "log" if log else "linear"})
        axis.set_label_text(title + " (logarithmic scale)" * log)
        if log and np.ptp(np.log10(axis.get_data_interval())) < 3:
            axis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        axis.set_minor_formatter(NullFormatter())
        in_percent(axis)
    axes.margins(0.06)


def _name_points(
    drawn: Chart, axes: Axes, names: Sequence[str], x: Floats, y: Floats, interest: Floats
) -> None:
    """Name the most interesting points, skipping a name that would cover another."""
    drawn.figure.draw_without_rendering()
    places = axes.transAxes.inverted().transform(axes.transData.transform(np.column_stack([x, y])))
    taken: list[BboxBase] = []
    short = labels(names)
    for index in np.argsort(-interest, kind="stable")[: 3 * MOST_NAMED_POINTS]:
        for across, up in ((6, 0), (-6, 0), (-2, 9), (2, -9), (-2, -9), (2, 9)):
            text = axes.annotate(
                short[index],
                (x[index], y[index]),
                (across, up),
                textcoords="offset points",
                ha="left" if across > 0 else "right",
                va="center",
                size=9,
                in_layout=False,
            )
            box = text.get_window_extent().padded(2)
            inside = axes.bbox.x0 <= box.x0 and box.x1 <= axes.bbox.x1
            covered = box.count_contains(axes.transAxes.transform(places))
            if inside and not covered and not box.count_overlaps(taken):
                taken.append(box)
                break
            text.remove()
        if len(taken) == MOST_NAMED_POINTS:
            return
