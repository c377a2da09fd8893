"""The columns that were named at load."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields, replace
from typing import Any, NamedTuple

from aner_db.records.keys import NamedAnnotation

# One column, or the columns of each key by its name. Keys that were given as arrays are not in it.
GroupRequest = str | Mapping[str, tuple[str, ...]] | None


class Grouping(NamedTuple):
    """The keys that `groups=` gave, and how to ask for them again."""

    keys: tuple[NamedAnnotation, ...]
    request: GroupRequest
    missing_groups: str = "refuse"


@dataclass(frozen=True)
class Columns:
    """The arguments of `load` that name columns or say how to read them. Arrays leave None.

    `features` is None when it is left to the default.
    """

    label: str | None = None
    target: str | None = None
    groups: GroupRequest = None
    id: str | tuple[str, ...] | None = None
    features: tuple[str, ...] | None = None
    exclude: tuple[str, ...] = ()
    time: str | None = None
    time_end: str | None = None
    time_format: str | None = None
    missing_groups: str = "refuse"
    may_share: tuple[str, ...] = ()
    multilabel: str | tuple[str, ...] | None = None
    separator: str | None = None
    weight: str | None = None

    @classmethod
    def from_details(cls, details: Mapping[str, Any]) -> Columns:
        """The inverse of `asdict` and JSON, also for what earlier versions stored."""
        return cls(**{f.name: _with_tuples(details[f.name]) for f in fields(cls) if f.name in details})

    def load_options(self) -> dict[str, Any]:
        """The keyword arguments that load another table in the same way."""
        options = {f.name: value for f in fields(self) if (value := getattr(self, f.name)) != f.default}
        if isinstance(self.id, tuple):  # bare, it would be the ids of a table with as many rows
            options["id"] = {"id": self.id}
        unusable = [] if self.time is not None else ["time_end", "time_format"]
        unusable += [] if self.multilabel is not None else ["separator"]
        return {name: value for name, value in options.items() if name not in unusable}

    def of_keys(self) -> dict[str, Any]:
        """Those that were given for the keys and the time, with which a use can be rebuilt from its data."""
        names = ("groups", "missing_groups", "id", "time", "time_end", "time_format")
        return {name: value for name in names if (value := getattr(self, name)) != getattr(Columns, name)}

    def with_groups(self, grouping: Grouping) -> Columns:
        """The columns of the former keys do not become features."""
        return replace(
            self,
            groups=grouping.request,
            missing_groups=grouping.missing_groups,
            exclude=(*self.exclude, *_names(self.groups)),
        )

    @property
    def group_title(self) -> str | None:
        """Such as `patient`, or `patient, visit=(site, number)`."""
        if not isinstance(self.groups, Mapping):
            return self.groups
        titles = {name: _title(parts) for name, parts in self.groups.items()}
        return ", ".join(name if title == name else f"{name}={title}" for name, title in titles.items())

    @property
    def id_title(self) -> str | None:
        return None if self.id is None else _title(_names(self.id))

    def answers(self) -> set[str]:
        """The columns that a model predicts."""
        return set(_names([self.label, self.target, self.multilabel]))

    def set_aside(self) -> set[str]:
        others = [self.groups, self.id, self.time, self.time_end, self.weight, self.exclude]
        return self.answers().union(_names(others))


def _names(request: str | Iterable[Any] | None) -> list[str]:
    if request is None or isinstance(request, str):
        return [] if request is None else [request]
    entries = request.values() if isinstance(request, Mapping) else request
    return [name for entry in entries for name in _names(entry)]


def _title(parts: Iterable[str]) -> str:
    first, *others = parts
    return f"({', '.join([first, *others])})" if others else first


def _with_tuples(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {name: _with_tuples(entry) for name, entry in value.items()}
    return tuple(value) if isinstance(value, list) else value
