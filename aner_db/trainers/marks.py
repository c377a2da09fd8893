"""The line that `to_datasets` puts in a dataset's description, where it survives map and filter.

A mark can show that a dataset is of the wrong part. It cannot show the opposite, as rows may have been added.
"""

from __future__ import annotations

import json
import re
from typing import NamedTuple

from aner_db.data.view import View

_LINE = re.compile(r"^aner_db: (train|validation|test) rows ([0-9a-f]{64}) of the split (.*)$", re.MULTILINE)


class Mark(NamedTuple):
    role: str
    fingerprint: str
    split: str  # its name as JSON, and the start of the source's digest

    @classmethod
    def of(cls, view: View) -> Mark:
        split = json.dumps(view.context.lineage.get("split"))
        return cls(view.role(), view.fingerprint(), f"{split}, source {view.source_sha256()[:12]}")

    @classmethod
    def all_in(cls, description: str) -> list[Mark]:
        return [cls(*found) for found in _LINE.findall(description)]

    def line(self) -> str:
        return f"aner_db: {self.role} rows {self.fingerprint} of the split {self.split}"

    def is_within(self, view: View) -> bool:
        is_refit = view.context.lineage.get("derived") == "train_and_validation"
        return self.fingerprint == view.fingerprint() or (
            is_refit and self.role != "test" and self.split == Mark.of(view).split
        )
