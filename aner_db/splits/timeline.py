"""The times of the rows that are being split, and the parts that cuts make of them."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from aner_db.data.may_share import checked_names
from aner_db.data.view import View
from aner_db.errors import InfeasibleError, InputError, counted, listed, quoted
from aner_db.records.keys import Rule, first_of_kind
from aner_db.records.times import Duration, Moment, reaches, read_duration, read_moment, spell
from aner_db.selection.parts import LEFT
from aner_db.selection.periods import leave_out_known_groups, nearest_cut
from aner_db.splits.eligible import PART_ROLES, Eligible

Cuts = Mapping[int, Moment]  # where each held-out part starts, by its number, in order


def eligible_in_order(view: View, may_share: object, call: str, *, holds_out_test: bool) -> Eligible:
    """For a split that keeps the order in time, whatever the load allowed."""
    eligible = Eligible(view, may_share, holds_out_test=holds_out_test)
    if not view.context.times:
        raise InputError(
            f"{call} needs a time, and these rows have none.", fix="load them with time= (--time)."
        )
    name = view.context.times[0].name
    if name in checked_names(may_share, [view]):
        raise InputError(
            f"{call} keeps the order of {quoted(name)}, so that cannot be shared.",
            fix="take it out of may_share=, or make a split that ignores time.",
        )
    eligible.share_only(other for other in eligible.shared if other != name)
    return eligible


class Timeline:
    def __init__(self, eligible: Eligible, gap: object = 0) -> None:
        self.eligible, times = eligible, eligible.view.context.times
        self.name, self.unit = times[0].name, times[0].annotation.unit
        self.starts = eligible.numbers(times[0].annotation)
        ends = first_of_kind(times, "time_end")
        self.ends = self.starts if ends is None else eligible.numbers(ends)
        self.gap = gap if isinstance(gap, Duration) else read_duration(gap, self.unit, "gap")

    def rules(self, per: str | None = None) -> tuple[Rule, ...]:
        return (*self.eligible.rules(), Rule("time_order", per, self.gap.setting()))

    def settings(self, **own: Any) -> dict[str, Any]:
        return {**own, "gap": self.gap.setting(), **self.eligible.settings()}

    def span(self) -> str:
        first, last = (spell(int(tick), self.unit) for tick in (self.starts.min(), self.starts.max()))
        return f"the {counted(len(self.starts), 'row')} run from {first} to {last} in {quoted(self.name)}"

    def given_cut(self, value: object, what: str) -> Moment:
        cut = read_moment(value, self.unit, what)
        if not self.starts.min() < cut.tick <= self.starts.max():
            raise InputError(
                f"{what} is {cut.spelled()}, which leaves no rows "
                f"{'after' if cut.tick > self.starts.max() else 'before'} it.",
                found=f"{self.span()}.",
                fix="choose a time after the first row, and not after the last.",
            )
        return cut

    def share_of(self, among: np.ndarray) -> float:
        kept = self.eligible.sizes(among.view(np.uint8), 2)
        return float(kept[1] / kept.sum())

    def cut_near(self, share: float, among: np.ndarray | slice = slice(None)) -> Moment:
        """The cut that holds out about this share of the rows, or of those in a mask."""
        weights = self.eligible.weights
        tick = nearest_cut(self.starts[among], share, None if weights is None else weights[among])
        if tick is None:
            raise InfeasibleError(
                "there are too few distinct times for the parts, as rows of one instant stay together.",
                found=f"{self.span()}, at {counted(len(np.unique(self.starts)), 'distinct time')}.",
                fix="ask for fewer or smaller held-out parts, or load a finer time.",
            )
        return Moment.of_tick(tick, self.unit)

    def by_cuts(self, cuts: Cuts) -> np.ndarray:
        """The part number of each row by its time alone."""
        numbers = np.zeros(len(self.starts), np.uint8)
        for number, cut in cuts.items():
            np.maximum(numbers, (self.starts >= cut.tick).view(np.uint8) * np.uint8(number), out=numbers)
        return numbers

    def leave_out_near_cuts(self, numbers: np.ndarray, cuts: Cuts) -> None:
        if self.gap or self.ends is not self.starts:
            for number, cut in cuts.items():
                numbers[(numbers < number) & reaches(self.ends, self.gap, cut, self.unit)] = LEFT

    def keep_apart(self, numbers: np.ndarray, cuts: Cuts, of: str = "") -> np.ndarray:
        """Leave out what would leak, and refuse a part that has no rows then. `of` names their fold."""
        wanted = [0, *cuts]
        stages = [_sizes(numbers)]
        self.leave_out_near_cuts(numbers, cuts)
        stages.append(_sizes(numbers))
        leave_out_known_groups(numbers, self.eligible.apart_codes)
        stages.append(_sizes(numbers))
        for number in wanted:
            if not stages[-1][number]:
                raise self._empty(f"{PART_ROLES[number]}{of}", [sizes[number] for sizes in stages], cuts)
        return numbers

    def _empty(self, part: str, sizes: list[int], cuts: Cuts) -> InfeasibleError:
        starts = " and ".join(
            f"{PART_ROLES[number]} starts at {cut.spelled()}" for number, cut in cuts.items()
        )
        if not sizes[0]:
            return InfeasibleError(
                f"{part} would have no rows, as none falls in its period.",
                found=f"{self.span()}; {starts}.",
                fix="choose other cuts, or longer periods.",
            )
        if not sizes[1]:
            reach = ["their time_end"] if self.ends is not self.starts else []
            reach += [f"the gap of {self.gap.setting()}"] if self.gap else []
            return InfeasibleError(
                f"{part} would have no rows: with {' and '.join(reach)}, all {sizes[0]:,} reach the next "
                "part.",
                found=f"{self.span()}; {starts}.",
                fix="shorten the gap, or make that part's period longer.",
            )
        return emptied_by_groups(self.eligible, part, sizes[1])


def emptied_by_groups(eligible: Eligible, part: str, rows: int) -> InfeasibleError:
    names = listed(key.name for key in eligible.apart)
    return InfeasibleError(
        f"{part} would have no rows: all {rows:,} belong to groups that an earlier part has.",
        found=f"the keys that are kept apart are {names}.",
        fix="if they may return, as patients do in a prospective study, name them in may_share= "
        "(--may-share).",
    )


def _sizes(numbers: np.ndarray) -> list[int]:
    return [int(np.count_nonzero(numbers == number)) for number in range(LEFT)]
