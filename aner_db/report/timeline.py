"""Places a split's parts, cuts and gaps between its first time, 0, and its last, 1."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from aner_db.audits.lines import PartSize
from aner_db.records.plans import LEFT_OUT, part_name
from aner_db.records.times import MILLION, Duration, is_numeric, read_moment
from aner_db.report.layout import Layout
from aner_db.store.reports import TimeCounts

STEPS = 160  # in which the rows of a part are counted
_MOST_MARKS = 8
_CALENDAR_STEPS = (
    *(("s", count) for count in (1, 5, 15, 30)),
    *(("m", count) for count in (1, 5, 15, 30)),
    *(("h", count) for count in (1, 3, 6, 12)),
    *(("D", count) for count in (1, 2, 7, 14)),
    *(("M", count) for count in (1, 2, 3, 6)),
    *(("Y", count * 10**power) for power in range(6) for count in (1, 2, 5)),
)

Span = tuple[float, float]


class Block(NamedTuple):
    role: str
    start: float
    end: float
    height: float = 1.0


class Lane(NamedTuple):
    """A part of a partition, with a block for its rows at each step; or a fold, with one for each side."""

    name: str
    blocks: list[Block]  # later ones lie on top
    gaps: list[Span]  # each ends at a cut


@dataclass(frozen=True)
class Timeline:
    name: str
    lanes: list[Lane]
    marks: dict[float, str]


def timeline(layout: Layout, counts: TimeCounts) -> Timeline:
    header, unit = layout.header, counts.unit
    order = header.claim("time_order")
    gap = Duration.of_setting(order.setting if order else None)

    def place(tick: int) -> float:
        return min(1.0, max(0.0, (tick - counts.first) / (counts.last - counts.first or 1)))

    def period(part: PartSize) -> list[Block]:
        ticks = [read_moment(text, unit, "a time").tick for text in part.period or ()]
        return [Block(layout.slot(part).role, place(ticks[0]), place(ticks[1]))] if ticks else []

    def gaps(cuts: Iterable[str]) -> list[Span]:
        moments = [read_moment(cut, unit, "a cut") for cut in cuts]
        return [(place(cut.plus(gap, -1).tick), place(cut.tick)) for cut in moments]

    def counted_lane(name: str, role: str, cuts: list[Span]) -> Lane:
        """No block reaches across a cut, or into a gap, unless its rows do."""
        steps, bounds, blocks = counts.steps.get(name, []), [bound for span in cuts for bound in span], []
        most = max((step.rows for step in steps), default=1)
        for number, rows, earliest, latest in steps:
            start = max([number / STEPS, *(bound for bound in bounds if bound <= place(earliest))])
            end = min([(number + 1) / STEPS, *(bound for bound in bounds if bound > place(latest))])
            blocks.append(Block(role, start, end, rows / most))
        return Lane(name.replace("_", " "), blocks, cuts)

    lanes = []
    if header.fold_count:
        by_name, starts = {part.name: part for part in layout.audit.parts}, header.details.get("periods", [])
        for part in layout.drawn:
            fold = layout.slot(part).fold or 0
            train = by_name.get(part_name(fold, "train"))
            below = [Block(LEFT_OUT, 0, 1), *period(train)] if train else [Block("train", 0, 1)]
            lanes.append(Lane(part.name, [*below, *period(part)], gaps(starts[fold : fold + 1])))
    else:
        cuts = gaps(header.settings.get("cuts", {}).values())
        lanes = [counted_lane(part.name, layout.slot(part).role, cuts) for part in layout.drawn]
        lanes += [counted_lane(LEFT_OUT, LEFT_OUT, cuts)] if LEFT_OUT in counts.steps else []
    marks = axis_marks(counts.first, counts.last, unit)
    return Timeline(counts.name, lanes, {place(tick): text for tick, text in marks.items()})


def axis_marks(first: int, last: int, unit: str) -> dict[int, str]:
    """A few round times from the first tick to the last, with their texts."""
    if is_numeric(unit):
        steps = (count * 10**power for power in range(20) for count in (1, 2, 5))
        step = next(step for step in steps if (last - first) // step < _MOST_MARKS - 3)
        ticks = range(-(-first // step) * step, last + 1, step)
        return {tick: f"{tick:,}" if unit == "integer" else f"{tick / MILLION:,.15g}" for tick in ticks}
    for name, count in _CALENDAR_STEPS:
        if unit == "date" and name in "smh":
            continue
        low, high = np.array([first, last], "M8[us]").astype(f"M8[{name}]").astype(np.int64).tolist()
        if (high - low) // count < _MOST_MARKS - 2 * (name in "smh"):  # those have long texts
            break
    origin = -1970 if name == "Y" else 0
    moments = np.arange(low + (origin - low) % count, high + 1, count).astype(f"M8[{name}]")
    texts = np.datetime_as_string(moments.astype("M8[m]") if name == "h" else moments).tolist()
    marks = zip(moments.astype("M8[us]").astype(np.int64).tolist(), texts, strict=True)
    return {tick: text.replace("T", " ") for tick, text in marks if tick >= first}
