"""What a split's parts are to one another, read from its plan and its audit."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

import numpy as np

from aner_db.audits.lines import PartSize
from aner_db.audits.result import Audit
from aner_db.errors import counted
from aner_db.records.plans import HELD_OUT, LEFT_OUT, Slot, SplitHeader, part_name

MOST_LISTED = 12  # folds in a table
MOST_DRAWN = 100  # folds in a plot

Item = TypeVar("Item")


def evenly_spaced(items: Sequence[Item], most: int) -> list[Item]:
    """With the first and the last."""
    places = np.linspace(0, len(items) - 1, min(most, len(items))).round().astype(int)
    return [items[place] for place in places]


@dataclass(frozen=True)
class Layout:
    header: SplitHeader
    audit: Audit

    def slot(self, part: PartSize) -> Slot:
        """A part that the plan does not declare has failed the audit, and is still shown."""
        return self._slots.get(part.name) or Slot(part.name)

    @cached_property
    def compared(self) -> list[PartSize]:
        """The parts that stand side by side: all of a partition, and what each fold holds out."""
        is_partition = not self.header.fold_count
        return [part for part in self.audit.parts if is_partition or self.slot(part).role in HELD_OUT]

    @cached_property
    def drawn(self) -> list[PartSize]:
        return evenly_spaced(self.compared, MOST_DRAWN)

    @property
    def listed(self) -> list[PartSize]:
        return [part for part in self.audit.parts if (self.slot(part).fold or 0) < MOST_LISTED]

    @cached_property
    def has_own_train(self) -> bool:
        return any(slot.role == "train" and slot.fold is not None for slot in self.header.layout)

    @cached_property
    def whole(self) -> list[PartSize]:
        """Compared parts that hold each of their rows once, however many repeats there are."""
        if self.has_own_train or not self.compared:
            return self.compared
        first = self.slot(self.compared[0]).division
        return [part for part in self.compared if self.slot(part).division == first]

    @property
    def whole_title(self) -> str:
        return "all held out" if self.has_own_train else "kept rows" if self.left_out else "all rows"

    @property
    def left_out(self) -> dict[str, int]:
        return self.audit.facts.get("left_out", {})

    def left_out_beside(self, part: PartSize) -> int | None:
        """The rows that its fold leaves out; None for a train part, so that each fold says it once."""
        slot = self.slot(part)
        return None if slot.role == "train" else self.left_out.get(part_name(slot.fold, LEFT_OUT), 0)

    @property
    def folds_note(self) -> str:
        verb = "tests" if any(slot.role == "test" for slot in self.header.layout) else "validates"
        if self.has_own_train:
            return (
                f"Each fold has a train part of its own. Elsewhere, it is shown by the rows that it {verb}."
            )
        others = "all the others that are not left out" if self.left_out else "all the others"
        note = f"Each fold is shown by the rows that it {verb}, and trains on {others}."
        repeats = Counter(slot.division for slot in self.header.layout if slot.role in HELD_OUT)
        if len(repeats) > 1:
            note += f" There are {len(repeats):,} repeats of {counted(max(repeats.values()), 'fold')}."
        return note

    @property
    def sample_note(self) -> str:
        if len(self.drawn) == len(self.compared):
            return ""
        return f" Drawn for {len(self.drawn)} of the {len(self.compared):,} folds, evenly spaced."

    @cached_property
    def _slots(self) -> dict[str, Slot]:
        return {slot.name: slot for slot in self.header.layout}
