"""Draws one bar for each part, as SVG to put inside a page. No user's text comes here.

Every property that shows is set on its artist, so the caller's matplotlib style is neither used nor changed.
"""

from __future__ import annotations

import io
import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

_INK, _GRID = "#1c2530", "#dde1e6"
_ROLE_COLOURS = {"train": "#4477aa", "test": "#bb5566"}
_VALIDATION_COLOUR = "#ddaa33"
_TEXT: dict[str, Any] = {
    "color": _INK,
    "family": "DejaVu Sans",
    "size": 8,
    "weight": "normal",
    "usetex": False,
    "parse_math": False,
}
_WIDTH, _LEFT, _RIGHT, _BOTTOM = 3.0, 0.66, 0.2, 0.22  # inches
_MOST_NAMED = 12


def bars(parts: Sequence[str], rows: Sequence[int], requested: Sequence[float | None], prefix: str) -> Markup:
    marks = [(size, place) for place, size in enumerate(requested) if size is not None]
    longest, is_named = max(1, *rows, *(size for size, _ in marks)), len(parts) <= _MOST_NAMED
    end = longest * (1.4 if is_named else 1.05)
    ticks = MaxNLocator(3, integer=True, steps=[1, 2, 5, 10]).tick_values(0, end)
    axes = _axes(parts, end, {tick: _short(tick) for tick in ticks if 0 <= tick <= end})
    _fill(
        axes, np.zeros(len(parts)), np.array(rows), [_ROLE_COLOURS.get(p, _VALIDATION_COLOUR) for p in parts]
    )
    reach = 0.44 if is_named else 0.5
    lines = [[(size, place - reach), (size, place + reach)] for size, place in marks]
    axes.add_collection(LineCollection(lines, colors=_INK, linewidths=1, linestyles="-", zorder=3))
    for place, (count, size) in enumerate(zip(rows, requested, strict=True)) if is_named else ():
        axes.text(max(count, size or 0) + end * 0.025, place, f"{count:,}", va="center_baseline", **_TEXT)
    return _svg(axes, prefix)


def shares(parts: Sequence[str], counts: np.ndarray, colours: Sequence[str], prefix: str) -> Markup:
    """`counts` has a row for each part, and a column for each colour."""
    axes = _axes(parts, 1, {0: "0", 0.25: "25", 0.5: "50", 0.75: "75", 1: "100%"})
    widths = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    ends = widths.cumsum(axis=1)
    for column, colour in enumerate(colours):
        _fill(axes, ends[:, column] - widths[:, column], ends[:, column], [colour])
    return _svg(axes, prefix)


def _short(count: float) -> str:
    return f"{count / 1e6:g}M" if count >= 1e6 else f"{count / 1e3:g}k" if count >= 1e3 else f"{count:.0f}"


def _axes(parts: Sequence[str], end: float, ticks: dict[float, str]) -> Axes:
    height = min(0.27 * len(parts), 2.7) + _BOTTOM
    figure = Figure((_WIDTH, height), frameon=False)
    figure.set_layout_engine("none")
    axes = figure.add_axes(
        (_LEFT / _WIDTH, _BOTTOM / height, 1 - (_LEFT + _RIGHT) / _WIDTH, 1 - _BOTTOM / height)
    )
    bottom = len(parts) - 0.5
    axes.set(xlim=(0, end), ylim=(bottom, -0.5))
    axes.set_axis_off()
    grid = [[(tick, -0.5), (tick, bottom)] for tick in ticks]
    axes.add_collection(
        LineCollection(grid, colors=_GRID, linewidths=0.6, linestyles="-", zorder=1, clip_on=False)
    )
    for tick, name in ticks.items():
        axes.annotate(
            name,
            (tick, bottom),
            (0, -4),
            textcoords="offset points",
            ha="center",
            va="top",
            annotation_clip=False,
            **_TEXT,
        )
    for place in range(0, len(parts), 1 if len(parts) <= _MOST_NAMED else 5 if len(parts) <= 50 else 10):
        axes.text(
            -end * 0.025,
            place,
            parts[place],
            ha="right",
            va="center_baseline" if place or len(parts) <= _MOST_NAMED else "top",
            **_TEXT,
        )
    return axes


def _fill(axes: Axes, starts: np.ndarray, ends: np.ndarray, colours: Sequence[str]) -> None:
    half = 0.34 if len(starts) <= _MOST_NAMED else 0.5
    boxes = [
        [(start, place - half), (end, place - half), (end, place + half), (start, place + half)]
        for place, (start, end) in enumerate(zip(starts, ends, strict=True))
    ]
    axes.add_collection(PolyCollection(boxes, facecolors=colours, linewidths=0, zorder=2))


def _svg(axes: Axes, prefix: str) -> Markup:
    figure, buffer = axes.get_figure(), io.StringIO()
    assert isinstance(figure, Figure)
    FigureCanvasSVG(figure).print_svg(buffer, metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    svg = buffer.getvalue()
    # Inside HTML the namespaces are implied, and a style sheet or an ID would hold for the whole page.
    svg = re.sub(
        r' xmlns(:\w+)?="[^"]*"|<style.*?</style>|<!--.*?-->', "", svg[svg.index("<svg") :], flags=re.S
    )
    svg = re.sub(r'( id="|href="#|url\(#)', rf"\g<1>{prefix}-", svg)
    return Markup(re.sub(r"\s+", " ", svg))
