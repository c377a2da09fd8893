"""How each key and time of a split or history was treated, in words."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from aner_db.audits.tables import RULE_TITLES
from aner_db.errors import counted
from aner_db.report import formats
from aner_db.store.overlap import KeyReport


class Key(NamedTuple):
    report: KeyReport
    is_time: bool

    @property
    def rule(self) -> str:
        within = f", within each {formats.text(self.report.per, 60)} only" if self.report.per else ""
        return (
            "not checked: all rows of one side lack it"
            if self._is_blind
            else RULE_TITLES[self.report.rule] + within
        )

    @property
    def shared(self) -> str:
        """What was found on two sides, where that is allowed."""
        if self.report.rule not in ("may_share", "ignored"):
            return ""
        if self.is_time:
            return f"{counted(self.report.shared, 'held-out row')} out of order"
        return f"{counted(self.report.shared, 'value')} on two sides"

    @property
    def is_unchecked(self) -> bool:
        return self._is_blind or self.report.rule == "not compared"

    @property
    def _is_blind(self) -> bool:
        return self.report.is_blind and self.report.rule == "apart"


def caveats(keys: Sequence[Key]) -> list[str]:
    notes = []
    for key in keys:
        name = formats.text(key.report.name, 60)
        if key.report.rule == "may_share":
            notes.append(f"may share {name}: {key.shared}")
        elif key.is_unchecked:
            notes.append(f"could not compare {name}")
        elif key.report.per:
            notes.append(f"in time order within each {formats.text(key.report.per, 60)} only")
    return list(dict.fromkeys(notes))
