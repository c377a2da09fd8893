"""The columns that were named at load."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Columns:
    """The columns that were named at load. `features` is None when it is left to the default."""

    label: str | None = None
    target: str | None = None
    groups: str | None = None
    id: str | None = None
    features: tuple[str, ...] | None = None
    exclude: tuple[str, ...] = ()

    def set_aside(self) -> set[str]:
        return {
            name
            for name in (self.label, self.target, self.groups, self.id, *self.exclude)
            if name is not None
        }
