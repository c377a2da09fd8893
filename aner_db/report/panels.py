"""Turns a split's counts into its three plots and its table of classes."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from markupsafe import Markup

from aner_db.audits.result import PartSize
from aner_db.errors import counted
from aner_db.report import plots
from aner_db.report.contents import Split

# Paul Tol's "muted" scheme, which colour-blind readers can tell apart, and a ramp that survives grey print.
_CLASS_COLOURS = (
    "#332288", "#88ccee", "#44aa99", "#ddcc77", "#cc6677", "#117733", "#882255", "#999933", "#aa4499",
)  # fmt: skip
_OTHER_COLOUR = "#d0d4d9"
_SIZE_COLOURS = ("#d5e4f2", "#a6c8e4", "#6fa6d1", "#3f7fb8", "#21578f", "#0e2f57")
_MOST_CLASSES = 20
_MOST_COLUMNS = 6


class Panel(NamedTuple):
    """Users' text goes in the legend, which is HTML, so that the browser's fonts show any script."""

    title: str
    svg: Markup | None
    legend: list[tuple[str, str]]  # colour and name
    note: str


class ClassTable(NamedTuple):
    header: list[str]
    lines: list[tuple[str, list[tuple[int, float]]]]  # a class, and its rows and share in each column
    left_out: int


def panels(split: Split) -> list[Panel]:
    parts = split.audit.parts if split.audit else ()
    if not parts:
        return []
    return [
        _sizes(parts, f"{split.anchor}-sizes"),
        _classes(parts, f"{split.anchor}-classes"),
        _groups(parts, split.group_sizes, f"{split.anchor}-groups"),
    ]


def class_table(parts: Sequence[PartSize]) -> ClassTable:
    """The largest classes in each part; for many folds, in the folds where each has its least and most."""
    totals = _class_totals(parts)
    whole, lines = totals.total(), []
    for label, count in totals.most_common(_MOST_CLASSES):
        cells = [
            (part.classes.get(label, 0), part.classes.get(label, 0) / (part.rows or 1)) for part in parts
        ]
        if len(parts) > _MOST_COLUMNS:
            cells = [extreme(cells, key=lambda cell: cell[1]) for extreme in (min, max)]
        lines.append((label, [(count, count / whole), *cells]))
    header = ["lowest fold", "highest fold"] if len(parts) > _MOST_COLUMNS else [part.name for part in parts]
    return ClassTable(["all rows", *header], lines, len(totals) - len(lines))


def _class_totals(parts: Sequence[PartSize]) -> Counter[str]:
    totals: Counter[str] = Counter()
    for part in parts:
        totals.update(part.classes)
    return totals


def _sizes(parts: Sequence[PartSize], prefix: str) -> Panel:
    total = sum(part.rows for part in parts)
    requested = [None if part.requested is None else part.requested * total for part in parts]
    svg = plots.bars([part.name for part in parts], [part.rows for part in parts], requested, prefix)
    note = "Rows in each part." if None in requested else "Rows in each part. The tick marks the request."
    return Panel("Part sizes", svg, [], note)


def _classes(parts: Sequence[PartSize], prefix: str) -> Panel:
    totals = _class_totals(parts)
    if not totals:
        return Panel("Class balance", None, [], "This split has no label.")
    labels = [label for label, _ in totals.most_common(len(_CLASS_COLOURS))]
    counts = np.array([[part.classes.get(label, 0) for label in labels] for part in parts])
    legend = list(zip(_CLASS_COLOURS, labels, strict=False))
    if others := len(totals) - len(labels):
        rest = [sum(part.classes.values()) for part in parts] - counts.sum(axis=1)
        counts = np.column_stack([counts, rest])
        legend.append((_OTHER_COLOUR, f"({counted(others, 'other class')})"))
    svg = plots.shares([part.name for part in parts], counts, [colour for colour, _ in legend], prefix)
    return Panel("Class balance", svg, legend, "Share of each part's rows.")


def _groups(parts: Sequence[PartSize], sizes: dict[str, dict[int, int]], prefix: str) -> Panel:
    if not sizes:
        return Panel("Group sizes", None, [], "This split has no groups.")
    bins = size_bins(sorted({size for own in sizes.values() for size in own}))
    counts = np.array(
        [
            [
                sum(n for size, n in sizes.get(part.name, {}).items() if low <= size <= high)
                for low, high in bins
            ]
            for part in parts
        ]
    )
    colours = [
        _SIZE_COLOURS[round(i)] for i in np.linspace(len(bins) == 1, len(_SIZE_COLOURS) - 1, len(bins))
    ]
    names = [f"{low:,}" if low == high else f"{low:,} to {high:,}" for low, high in bins]
    svg = plots.shares([part.name for part in parts], counts, colours, prefix)
    legend = list(zip(colours, names, strict=True))
    return Panel("Group sizes", svg, legend, "Share of each part's groups, by their rows in it.")


def size_bins(sizes: Sequence[int]) -> list[tuple[int, int]]:
    """Ranges that cover these distinct, rising sizes: one each if they are few, else growing by a factor."""
    if len(sizes) <= len(_SIZE_COLOURS):
        return [(size, size) for size in sizes]
    edges = np.geomspace(sizes[0], sizes[-1] + 1, len(_SIZE_COLOURS) + 1)[1:-1]
    cuts = sorted({0, *np.searchsorted(sizes, edges).tolist(), len(sizes)})
    return [(sizes[start], sizes[stop - 1]) for start, stop in pairwise(cuts)]
