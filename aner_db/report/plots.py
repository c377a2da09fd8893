"""Draws bars, ranges and time lines, as SVG to put inside a page. No user's text comes here.

Every property that shows is set on its artist, so the caller's matplotlib style is neither used nor changed.
"""

from __future__ import annotations

import io
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.collections import LineCollection, PathCollection, PolyCollection
from matplotlib.figure import Figure
from matplotlib.path import Path
from matplotlib.ticker import MaxNLocator

from aner_db.records.plans import LEFT_OUT
from aner_db.report.timeline import Lane

_INK, _GRID = "#1c2530", "#dde1e6"
ROLE_COLOURS = {"train": "#4477aa", "validation": "#ddaa33", "test": "#bb5566", LEFT_OUT: "#c3c9d0"}
GAP_COLOUR = "#8a5cb855"  # what lies under it shows
_TEXT: dict[str, Any] = {
    "color": _INK,
    "family": "DejaVu Sans",
    "size": 8,
    "weight": "normal",
    "usetex": False,
    "parse_math": False,
}
_WIDTH, _LEFT, _RIGHT, _BOTTOM = 3.0, 0.66, 0.2, 0.22  # inches
_FULL_WIDTH = 9.3
_MOST_NAMED = 12
MOST_WITH_CUTS = 30  # lanes; in more, the lines would hide the periods
_MOST_RANGES = 100
_HIGHEST_RATIO = 2
_THINNEST = 0.002  # of a time line, so that a period of one instant shows
_LOWEST = 0.06  # of a lane, so that one row shows

Box = list[tuple[float, float]]


class Bar(NamedTuple):
    name: str
    role: str
    size: int
    requested: float | None


def bars(parts: Sequence[Bar], prefix: str) -> Markup:
    marks = [(part.requested, place) for place, part in enumerate(parts) if part.requested is not None]
    sizes, is_named = [part.size for part in parts], len(parts) <= _MOST_NAMED
    end = float(max(1, *sizes, *(size for size, _ in marks))) * (1.4 if is_named else 1.05)
    ticks = MaxNLocator(3, integer=True, steps=[1, 2, 5, 10]).tick_values(0, end)
    axes = _axes(
        [part.name for part in parts], end, {tick: _short(tick) for tick in ticks if 0 <= tick <= end}
    )
    _fill(axes, np.zeros(len(parts)), np.array(sizes, float), [_colour(part.role) for part in parts])
    reach = 0.44 if is_named else 0.5
    _strokes(axes, [[(size, place - reach), (size, place + reach)] for size, place in marks])
    for place, part in enumerate(parts) if is_named else ():
        text = f"{part.size:,}" if part.size < 1e8 else _short(float(f"{part.size:.3g}"))
        axes.text(
            max(part.size, part.requested or 0) + end * 0.025, place, text, va="center_baseline", **_TEXT
        )
    return _svg(axes, prefix)


def lanes(parts: Sequence[Lane], marks: dict[float, str], prefix: str) -> Markup:
    """A time line from 0 to 1."""
    axes = _axes([lane.name for lane in parts], 1, marks, _FULL_WIDTH, 0.4 if len(parts) <= 4 else 0.27)
    half = 0.38 if len(parts) <= _MOST_NAMED else 0.5
    boxes: dict[str, list[Box]] = {colour: [] for colour in ROLE_COLOURS.values()}
    cuts = []
    for place, lane in enumerate(parts):
        for role, start, end, height in lane.blocks:
            left, top = min(start, 1 - _THINNEST), place + half - 2 * half * max(height, _LOWEST)
            boxes[_colour(role)].append(_box(left, max(end, left + _THINNEST), top, place + half))
        cuts += [(start, cut, place - 0.5, place + 0.5) for start, cut in lane.gaps]
    layers = [(ROLE_COLOURS[LEFT_OUT], boxes.pop(ROLE_COLOURS[LEFT_OUT])), *boxes.items()]
    layers.insert(1, (GAP_COLOUR, [_box(*gap) for gap in cuts if gap[0] < gap[1]]))
    for colour, own in layers:
        _shape(axes, own, colour)
    if len(parts) <= MOST_WITH_CUTS:
        _strokes(axes, [[(cut, top), (cut, bottom)] for _, cut, top, bottom in cuts])
    return _svg(axes, prefix)


def ranges(lowest: np.ndarray, highest: np.ndarray, prefix: str) -> Markup:
    """A column from each lowest ratio to its highest. Of very many, neighbours share a column."""
    starts = np.unique(np.linspace(0, len(lowest), _MOST_RANGES, endpoint=False).astype(int))
    lows = np.minimum.reduceat(lowest, starts).clip(max=_HIGHEST_RATIO)
    highs = np.maximum.reduceat(highest, starts).clip(max=_HIGHEST_RATIO)
    axes = _axes(
        [f"{_HIGHEST_RATIO} or more", "", "1", "", "0"], 1, {0.12: "commonest", 0.93: "rarest"}, grid=False
    )
    # Those five lines stand at 0 to 4, from the top.
    tops, bottoms = (4 - 4 * ratios / _HIGHEST_RATIO for ratios in (highs, lows))
    boxes = [
        _box((place + 0.1) / len(starts), (place + 0.9) / len(starts), top - 0.03, bottom + 0.03)
        for place, (top, bottom) in enumerate(zip(tops, bottoms, strict=True))
    ]
    _strokes(axes, [[(0, level), (1, level)] for level in (0, 2, 4)], _GRID, 1)
    _shape(axes, boxes, ROLE_COLOURS["train"])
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
    for size, letter in ((1e12, "T"), (1e9, "G"), (1e6, "M"), (1e3, "k")):
        if count >= size:
            return f"{count / size:g}{letter}"
    return f"{count:.0f}"


def _colour(role: str) -> str:
    return ROLE_COLOURS.get(role, ROLE_COLOURS[LEFT_OUT])


def _box(left: float, right: float, top: float, bottom: float) -> Box:
    return [(left, top), (right, top), (right, bottom), (left, bottom)]


def _shape(axes: Axes, boxes: Sequence[Box], colour: str) -> None:
    """As one path, which is small and has no seams."""
    if boxes:
        path = Path.make_compound_path_from_polys(np.array(boxes, float))
        axes.add_collection(PathCollection([path], facecolors=colour, linewidths=0, zorder=2))


def _strokes(axes: Axes, lines: Sequence[Box], colour: str = _INK, layer: int = 3) -> None:
    axes.add_collection(LineCollection(lines, colors=colour, linewidths=1, linestyles="-", zorder=layer))


def _axes(
    parts: Sequence[str],
    end: float,
    ticks: dict[float, str],
    width: float = _WIDTH,
    line_height: float = 0.27,
    *,
    grid: bool = True,
) -> Axes:
    height = min(line_height * len(parts), 2.7) + _BOTTOM
    right = _RIGHT if width == _WIDTH else _LEFT  # times have long names
    figure = Figure((width, height), frameon=False)
    figure.set_layout_engine("none")
    axes = figure.add_axes(
        (_LEFT / width, _BOTTOM / height, 1 - (_LEFT + right) / width, 1 - _BOTTOM / height)
    )
    bottom = len(parts) - 0.5
    axes.set(xlim=(0, end), ylim=(bottom, -0.5))
    axes.set_axis_off()
    lines = [[(tick, -0.5), (tick, bottom)] for tick in ticks if grid]
    axes.add_collection(
        LineCollection(lines, colors=_GRID, linewidths=0.6, linestyles="-", zorder=1, clip_on=False)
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
            -end * 0.025 * _WIDTH / width,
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
        _box(start, end, place - half, place + half)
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
