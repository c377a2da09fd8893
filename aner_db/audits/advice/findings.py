"""What advice says, and how it spells the options that it recommends."""

from __future__ import annotations

import json
import shlex
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from aner_db.errors import counted, printable

KINDS = ("groups", "time", "duplicates", "identifier", "giveaway", "shift")


@dataclass(frozen=True)
class Finding:
    """A sign of leakage in these columns. The message gives the evidence, and then what to do."""

    kind: str
    columns: tuple[str, ...]
    message: str

    def to_dict(self) -> dict[str, Any]:
        return {"kind": self.kind, "columns": list(self.columns), "message": self.message}

    def __str__(self) -> str:
        return f"{self.kind}: {self.message}"


class Advice(list[Finding]):
    """A list of findings. `looked_at` holds the kinds that could have been found, and `rows` were sampled."""

    def __init__(
        self, findings: Iterable[Finding] = (), looked_at: Iterable[str] = (), rows: int = 0
    ) -> None:
        super().__init__(findings)
        self.looked_at = tuple(looked_at)
        self.rows = rows

    def __str__(self) -> str:
        lines = [f"Advice from {counted(self.rows, 'row')}:", *(f"  {finding}" for finding in self)]
        found = {finding.kind for finding in self}
        if clear := [kind for kind in self.looked_at if kind not in found]:
            lines.append(f"  No sign of: {', '.join(clear)}.")
        if others := [kind for kind in KINDS if kind not in self.looked_at]:
            lines.append(f"  Not looked at: {', '.join(others)}.")
        return "\n".join(lines)


class Wording(NamedTuple):
    flags: bool  # for the command line

    def option(self, name: str, values: str | Sequence[str]) -> str:
        """Such as `groups=["a", "b"]`, or `--groups a --groups b`."""
        if not self.flags:
            return f"{name.replace('-', '_')}={literal(values)}"
        values = [values] if isinstance(values, str) else values
        return " ".join(f"--{name} {printable(shlex.quote(value))}" for value in values)

    def either(self, in_python: str, as_flags: str) -> str:
        return as_flags if self.flags else in_python


def literal(value: str | Sequence[str]) -> str:
    return printable(json.dumps(value, ensure_ascii=False))


def percent(share: float) -> str:
    """Never 0% or 100% for what is not."""
    return (
        f"{share:.0%}" if share in (0, 1) or 0.01 <= share <= 0.99 else f"{min(max(share, 0.001), 0.999):.1%}"
    )
