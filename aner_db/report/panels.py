"""Turns a split's counts into its plots, each with a legend and a note."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from markupsafe import Markup

from aner_db.errors import counted
from aner_db.records.plans import LEFT_OUT
from aner_db.report import formats, plots
from aner_db.report.balance import Balance
from aner_db.report.contents import Split
from aner_db.report.layout import Layout
from aner_db.store.reports import GroupSizes

# Paul Tol's "muted" scheme, which colour-blind readers can tell apart, and a ramp that survives grey print.
_CLASS_COLOURS = (
    "#332288", "#88ccee", "#44aa99", "#ddcc77", "#cc6677", "#117733", "#882255", "#999933", "#aa4499",
)  # fmt: skip
_OTHER_COLOUR = "#d0d4d9"
_SIZE_COLOURS = ("#d5e4f2", "#a6c8e4", "#6fa6d1", "#3f7fb8", "#21578f", "#0e2f57")
_MOST_PLOTS = 6  # of strata, and of keys


class Panel(NamedTuple):
    """Users' text goes in the legend, which is HTML, so that the browser's fonts show any script."""

    title: str
    svg: Markup | None
    legend: list[tuple[str, str]]  # colour and name
    note: str


def panels(split: Split, balances: Sequence[Balance]) -> list[Panel]:
    layout, prefix = split.layout, split.anchor
    if layout is None or not layout.compared:
        return []
    classes = [
        (_labels if balance.is_multilabel else _classes)(balance, f"{prefix}-classes-{number}")
        for number, balance in enumerate(balances[:_MOST_PLOTS])
    ]
    keys = list(split.group_sizes.items())
    groups = [
        _groups(layout, name if len(keys) > 1 else None, sizes, f"{prefix}-groups-{number}")
        for number, (name, sizes) in enumerate(keys[:_MOST_PLOTS])
    ]
    if not classes and len(groups) < 2:
        classes = [Panel("Class balance", None, [], "This split has no label.")]
    if not groups and len(classes) < 2:
        groups = [Panel("Group sizes", None, [], "This split has no groups.")]
    return [_sizes(layout, f"{prefix}-sizes"), *classes, *groups]


def time_panel(split: Split) -> Panel | None:
    line, layout = split.timeline, split.layout
    if line is None or layout is None or not line.lanes:
        return None
    roles = {block.role for lane in line.lanes for block in lane.blocks}
    legend = [
        (colour, role.replace("_", " ")) for role, colour in plots.ROLE_COLOURS.items() if role in roles
    ]
    if any(start < cut for lane in line.lanes for start, cut in lane.gaps):
        legend.append((plots.GAP_COLOUR, "gap"))
    notes = ["Rows over time, each part on a scale of its own."]
    if layout.header.fold_count:
        notes = [f"The first to the last row of each side of a fold.{layout.sample_note}"]
    if len(line.lanes) <= plots.MOST_WITH_CUTS and any(lane.gaps for lane in line.lanes):
        notes.append("A black line marks a cut.")
    order = layout.header.claim("time_order")
    if order is None:
        notes.append("The time may be shared, so the parts are in no order.")
    elif order.about is not None:
        later = counted(layout.audit.facts.get("later_training_rows", 0), "training row")
        notes.append(
            f"The order holds within each {formats.text(order.about, 60)} only, so the periods may overlap, "
            f"with {later} later than the first {layout.slot(layout.compared[-1]).role} row."
        )
    svg = plots.lanes(line.lanes, line.marks, f"{split.anchor}-time")
    return Panel(f"Time line of {formats.text(line.name, 60)}", svg, legend, " ".join(notes))


def _sizes(layout: Layout, prefix: str) -> Panel:
    is_weighted = any(part.weight is not None for part in layout.compared)
    sizes = {part.name: (part.weight or 0) if is_weighted else part.rows for part in layout.audit.parts}
    totals = Counter[int]()
    for part in layout.audit.parts:
        totals[layout.slot(part).division] += sizes[part.name]
    bars = [
        plots.Bar(
            part.name, slot.role, sizes[part.name], part.requested and part.requested * totals[slot.division]
        )
        for part in layout.drawn
        for slot in [layout.slot(part)]
    ]
    note = "Weight of each part." if is_weighted else "Rows in each part."
    if layout.has_own_train:
        note = f"{'Weight' if is_weighted else 'Rows'} that each fold holds out."
    if any(bar.requested for bar in bars):
        note += " The tick marks the request."
    if LEFT_OUT in layout.left_out and not is_weighted:
        bars.append(plots.Bar("left out", LEFT_OUT, layout.left_out[LEFT_OUT], None))
    return Panel("Part sizes", plots.bars(bars, prefix), [], note + layout.sample_note)


def _title(balance: Balance, of_label: str) -> str:
    return of_label if balance.column is None else f"Balance of {formats.text(balance.column, 40)}"


def _classes(balance: Balance, prefix: str) -> Panel:
    parts, labels = balance.layout.drawn, balance.leading(len(_CLASS_COLOURS))
    counts = np.array([[balance.of(part).get(label, 0) for label in labels] for part in parts])
    legend = list(zip(_CLASS_COLOURS, labels, strict=False))
    if others := len(balance.totals) - len(labels):
        rest = [sum(balance.of(part).values()) for part in parts] - counts.sum(axis=1)
        counts = np.column_stack([counts, rest])
        legend.append((_OTHER_COLOUR, f"({counted(others, 'other class')})"))
    svg = plots.shares([part.name for part in parts], counts, [colour for colour, _ in legend], prefix)
    return Panel(_title(balance, "Class balance"), svg, legend, "Share of each part's rows.")


def _labels(balance: Balance, prefix: str) -> Panel:
    """The shares of several labels do not add up to a whole, so they cannot be stacked."""
    note = (
        f"For {counted(len(balance.totals), 'label')}, from the lowest to the highest share in a part, "
        "as a multiple of the share in all. 1 is even."
    )
    return Panel(_title(balance, "Label balance"), plots.ranges(*balance.extremes(), prefix), [], note)


def _groups(layout: Layout, key: str | None, sizes: GroupSizes, prefix: str) -> Panel:
    parts, title = layout.drawn, "Group sizes" + ("" if key is None else f" of {formats.text(key, 40)}")
    bins = size_bins(sorted({size for part in parts for size in sizes.get(part.name, ())}))
    if not bins:
        return Panel(title, None, [], "No row here has this key.")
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
    return Panel(title, svg, legend, "Share of each part's groups, by their rows in it.")


def size_bins(sizes: Sequence[int]) -> list[tuple[int, int]]:
    """Ranges that cover these distinct, rising sizes: one each if they are few, else growing by a factor."""
    if len(sizes) <= len(_SIZE_COLOURS):
        return [(size, size) for size in sizes]
    edges = np.geomspace(sizes[0], sizes[-1] + 1, len(_SIZE_COLOURS) + 1)[1:-1]
    cuts = sorted({0, *np.searchsorted(sizes, edges).tolist(), len(sizes)})
    return [(sizes[start], sizes[stop - 1]) for start, stop in pairwise(cuts)]
