"""Evaluation: a score, with what is known of the rows behind it."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from aner_db.errors import counted, quoted
from aner_db.history.history import Use


@dataclass(frozen=True, repr=False)
class Evaluation:
    """`loss` is the mean cross-entropy, and `overlap` counts the rows that the model was fitted on.

    `affected` also counts the rows that spoil the score in another way: by sharing a group with fitted rows,
    by coming too early, or through another earlier use. `compared` is False if some fitted rows come from a
    source without comparable keys, so that an overlap would not show. `use` is None if nothing was recorded.
    """

    accuracy: float
    loss: float
    rows: int
    role: str
    overlap: int = 0
    affected: int = 0
    compared: bool = True
    use: Use | None = field(default=None, compare=False)

    def to_dict(self) -> dict[str, Any]:
        """The figures, as values that `json.dumps` accepts."""
        return {name: value for name, value in vars(self).items() if name != "use"}

    def __str__(self) -> str:
        lines = [self._figures(), f"overlap: {self.overlap:,} of {counted(self.rows, 'row')} fitted on"]
        if not self.compared:
            lines[-1] += " as far as known; not checked against a source without comparable ids or groups"
        if self.affected > self.overlap:
            lines.append(
                f"not held out either: {counted(self.affected - self.overlap, 'row')}, "
                "through a shared group or another earlier use, or by coming too early"
            )
        if self.use is None:
            lines.append("not a held-out score, so not recorded as one")
        else:
            lines.append(
                f"recorded as step {self.use.step} ({self.use.purpose}) of {quoted(self.use.history.name)}"
            )
        return "\n  ".join(lines)

    def __repr__(self) -> str:
        notes = [self._figures(), f"overlap {self.overlap:,}"]
        if not self.compared:
            notes[-1] += " as far as known"
        if self.use is None:
            notes.append("not held out")
        return f"<Evaluation: {', '.join(notes)}>"

    def _figures(self) -> str:
        rows = counted(self.rows, "row" if self.role == "unassigned" else f"{self.role} row")
        return f"accuracy {self.accuracy:.4f}, loss {self.loss:.4f} on {rows}"
