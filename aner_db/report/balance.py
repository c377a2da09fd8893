"""The classes of the label, and of each column that was stratified, over a split's parts."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from aner_db.audits.lines import PartSize
from aner_db.report.layout import Layout

MOST_CLASSES = 20
_MOST_COLUMNS = 6


class ClassTable(NamedTuple):
    header: list[str]
    lines: list[tuple[str, list[tuple[int, float]]]]  # a class, and its rows and share in each column
    left_out: int


@dataclass(frozen=True)
class Balance:
    layout: Layout
    column: str | None  # None for the label

    def of(self, part: PartSize) -> Mapping[str, int]:
        return part.classes if self.column is None else part.strata.get(self.column, {})

    @cached_property
    def totals(self) -> Counter[str]:
        totals: Counter[str] = Counter()
        for part in self.layout.whole:
            totals.update(self.of(part))
        return totals

    @cached_property
    def is_multilabel(self) -> bool:
        return any(sum(self.of(part).values()) != part.rows for part in self.layout.compared)

    def leading(self, most: int) -> list[str]:
        """The largest classes. A column's stay in their own order if all fit, as bins should."""
        if self.column is not None and len(self.totals) <= most:
            return list(self.totals)
        return [label for label, _ in self.totals.most_common(most)]

    @cached_property
    def absent(self) -> int:
        """The number of classes that some part lacks."""
        parts = self.layout.compared
        present = Counter(label for part in parts for label in self.of(part))
        return sum(present[label] < len(parts) for label in self.totals)

    def table(self) -> ClassTable:
        """The largest classes in each part; of many folds, in those where each has its least and most."""
        parts, lines = self.layout.compared, []
        rows = np.array([part.rows or 1 for part in parts])
        for label in self.leading(MOST_CLASSES):
            counts = np.array([self.of(part).get(label, 0) for part in parts])
            shares = counts / rows
            places = [shares.argmin(), shares.argmax()] if len(parts) > _MOST_COLUMNS else range(len(parts))
            whole = self.totals[label], self.totals[label] / self._whole_rows
            lines.append((label, [whole, *((int(counts[place]), float(shares[place])) for place in places)]))
        names = (
            ["lowest fold", "highest fold"] if len(parts) > _MOST_COLUMNS else [part.name for part in parts]
        )
        return ClassTable([self.layout.whole_title, *names], lines, len(self.totals) - len(lines))

    def extremes(self) -> tuple[np.ndarray, np.ndarray]:
        """For each class, largest first, its lowest and highest share in a part over its share in all."""
        places = {label: place for place, (label, _) in enumerate(self.totals.most_common())}
        lowest, highest, present = np.ones(len(places)), np.zeros(len(places)), np.zeros(len(places), int)
        for part in self.layout.compared:
            own = {places[label]: count for label, count in self.of(part).items() if label in places}
            at, shares = np.array(list(own), int), np.array(list(own.values())) / (part.rows or 1)
            lowest[at], highest[at] = np.minimum(lowest[at], shares), np.maximum(highest[at], shares)
            present[at] += 1
        lowest[present < len(self.layout.compared)] = 0
        overall = np.array([self.totals[label] for label in places]) / self._whole_rows
        return lowest / overall, highest / overall

    @cached_property
    def _whole_rows(self) -> int:
        return sum(part.rows for part in self.layout.whole) or 1


def balances(layout: Layout) -> list[Balance]:
    columns = dict.fromkeys(column for part in layout.compared for column in part.strata)
    return [found for column in (None, *columns) if (found := Balance(layout, column)).totals]
