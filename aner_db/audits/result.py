"""The result of an audit, and how it prints."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from itertools import combinations
from typing import Any

import numpy as np

from aner_db.audits import display
from aner_db.errors import Doubt, InputError, LeakageError, RegistryError, counted, listed, printable, quoted

OK, FAILED, NOT_CHECKED = "ok", "failed", "not checked"
CHECK_NAMES = (
    "coverage",
    "distinct_roles",
    "schema",
    "classes",
    "shared_rows",
    "shared_groups",
    "time_order",
    "duplicates",
    "fingerprints",
)
LEAK_CHECKS = ("shared_rows", "shared_groups", "time_order", "duplicates")
_MOST_CLASSES_SHOWN = 20
_MOST_PARTS_SHOWN = 10
_MOST_DOUBTS_SHOWN = 10
_MOST_LINES_SHOWN = 100
_TREATMENTS = {
    "apart": "kept apart",
    "time_order": "kept in order",
    "may_share": "may be shared",
    "ignored": "not group-aware",
    "not compared": "not compared",
}


@dataclass(frozen=True)
class Check:
    """`count` is the number of culprits, `samples` the first few, and `note` says what it means."""

    status: str
    count: int = 0
    samples: list[Any] = field(default_factory=list)
    note: str = ""


class _Checks(dict[str, Check]):
    """Lists `time_order` only where there is a time, yet answers for it everywhere."""

    def __missing__(self, name: str) -> Check:
        if name != "time_order":
            raise KeyError(name)
        return Check(NOT_CHECKED, note="no time was given (time=, --time)")


@dataclass(frozen=True)
class PartSize:
    name: str
    rows: int
    requested: float | None
    achieved: float
    groups: int | None
    fingerprint: str
    source_sha256: str
    classes: dict[str, int] = field(default_factory=dict)
    period: tuple[str, str] | None = None  # the first and the last time
    weight: int | None = None  # if there is one, `achieved` counts it
    strata: dict[str, dict[str, int]] = field(default_factory=dict)  # as `classes`, for each other column


@dataclass(frozen=True, eq=False)
class Shared:
    """What two parts have in common. `affected` holds the row IDs of the second part that it touches.

    A count that is named in `unchecked` could not be taken, and its 0 proves nothing.
    """

    rows: int
    groups: int
    duplicates: int
    affected: np.ndarray
    unchecked: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False, repr=False)
class Audit:
    """The result of the checks. It proves membership, not statistical independence.

    `doubts` are the warnings that still bear on it, each with the `check` that it undermines, if any.
    """

    subject: str
    checks: Mapping[str, Check]
    parts: Sequence[PartSize] = ()
    facts: Mapping[str, Any] = field(default_factory=dict)
    _compare: Callable[[str, str], Shared] | None = None
    doubts: Sequence[Doubt] = ()
    _partly_checked: bool = False  # a check for leakage was completed on some subjects, if not on all

    def __post_init__(self) -> None:
        object.__setattr__(self, "checks", _Checks(self.checks))

    @property
    def ok(self) -> bool:
        """Whether no check failed. This is also the audit's truth value."""
        return not self._names(FAILED)

    @property
    def conclusive(self) -> bool:
        """False if no check for leakage could be completed, or if one is in doubt."""
        return not self.ok or (self._checked_for_leaks() and not self._doubted_leaks())

    def __bool__(self) -> bool:
        return self.ok  # or `assert parts.audit()` could never fail

    def shared(self, a: str, b: str) -> Shared:
        """Parts are named by role, or as "fold 0". For folds, "train" and the other role cover all."""
        names = [part.name for part in self.parts]
        if self.facts.get("fold_count") and {a, b} == {"train", self.facts.get("held_out", "validation")}:
            names = [a, b]
        if self._compare is None or a == b or a not in names or b not in names:
            raise InputError(
                f"shared() takes two different parts of this audit, not {quoted(a)} and {quoted(b)}.",
                found=f"its parts are {listed(names)}." if names else "it has none; audit one split instead.",
            )
        return self._compare(a, b)

    def require(self) -> Audit:
        """This audit, unless a check failed."""
        if failed := self._names(FAILED):
            leaks = any(name in (*LEAK_CHECKS, "distinct_roles") for name in failed)
            raise (LeakageError if leaks else RegistryError if self.facts.get("stored") else InputError)(
                f"the audit of {self.subject} failed: {', '.join(failed)}.",
                found=printable("; ".join(self.checks[name].note for name in failed)) + ".",
                fix="print the audit for details; make a new split, "
                "or restore an altered registry from a backup.",
            )
        return self

    def verdict(self) -> str:
        """The outcome in words. It starts with OK, FAILED, INCONCLUSIVE or DOUBTFUL."""
        doubted = {name for name, detail in self.doubts if name and detail == self.checks[name].note + "."}
        undecided = self._names(NOT_CHECKED)
        allowed = {name: n for name in undecided if (n := self.checks[name].count) and name not in doubted}
        unchecked = [name for name in undecided if name not in allowed]
        if not self.ok:
            sentences = [f"FAILED: {', '.join(self._names(FAILED))}."]
        elif not self._checked_for_leaks():
            sentences = ["INCONCLUSIVE: nothing failed, but no check for leakage could be completed."]
        elif leaks := self._doubted_leaks():
            sentences = [f"DOUBTFUL: nothing failed, but a leak could hide from {' and '.join(leaks)}."]
        else:
            sentences = [f"OK: {counted(len(self._names(OK)), 'check')} passed."]
        if self.doubts:
            sentences.append(f"{counted(len(self.doubts), 'doubt')} to weigh.")
        if allowed:
            sentences.append(
                f"Found but allowed: {', '.join(f'{name} ({n:,})' for name, n in allowed.items())}."
            )
        if shared := [key["name"] for key in self.facts.get("keys", ()) if key["rule"] == "may_share"]:
            sentences.append(f"May be shared: {listed(dict.fromkeys(shared))}.")
        if unchecked:
            sentences.append(f"Not checked: {', '.join(unchecked)}.")
        return " ".join(sentences)

    def to_dict(self) -> dict[str, Any]:
        """Plain values that `json.dumps` accepts."""
        return {
            "subject": self.subject,
            "ok": self.ok,
            "conclusive": self.conclusive,
            "verdict": self.verdict(),
            **self.facts,
            "parts": [asdict(part) for part in self.parts],
            "checks": {name: asdict(check) for name, check in self.checks.items()},
            "doubts": [doubt._asdict() for doubt in self.doubts],
            "shared": [
                {
                    "a": a.name,
                    "b": b.name,
                    **{
                        k: None if k in found.unchecked else getattr(found, k)
                        for k in ("rows", "groups", "duplicates")
                    },
                    "affected_rows": len(found.affected),
                }
                for a, b, found in self._pairs()
            ],
        }

    def __str__(self) -> str:
        heading = "\n".join(map(printable, self._heading()))
        return "\n\n".join([heading, *map(display.as_text, self._tables()), self.verdict()])

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        return self.to_html()

    def to_html(self) -> str:
        """The tables and the verdict as a piece of HTML, as a notebook shows them."""
        title, *facts = self._heading()
        return display.as_card(title, self.verdict(), self._status(), facts, self._tables())

    def _status(self) -> str:
        return FAILED if not self.ok else OK if self.conclusive else NOT_CHECKED

    def _checked_for_leaks(self) -> bool:
        return self._partly_checked or any(self.checks[name].status == OK for name in LEAK_CHECKS)

    def _doubted_leaks(self) -> list[str]:
        return [name for name in LEAK_CHECKS if any(doubt.check == name for doubt in self.doubts)]

    def _names(self, status: str) -> list[str]:
        return [name for name, check in self.checks.items() if check.status == status]

    def _pairs(self) -> list[tuple[PartSize, PartSize, Shared]]:
        if self.facts.get("fold_count") or self._compare is None:
            return []
        return [(a, b, self._compare(a.name, b.name)) for a, b in combinations(self.parts, 2)]

    def _heading(self) -> list[str]:
        lines = [f"Audit of {self.subject}"]
        sources = dict.fromkeys(part.source_sha256 for part in self.parts)
        lines += [f"source       {sha256}" for sha256 in sources]
        if "fingerprint" in self.facts:
            lines.append(f"fingerprint  {self.facts['fingerprint']}")
            lines.append(f"settings     {self.facts['settings']}")
        if self.facts.get("seed_has_no_effect"):
            lines.append(
                "seed         has no effect: one split of these groups is best; tolerance= admits others"
            )
        lines += [
            f"{name:<12} {counted(rows, 'row')}" for name, rows in self.facts.get("left_out", {}).items()
        ][:_MOST_PARTS_SHOWN]
        return lines

    def _tables(self) -> list[display.Table]:
        tables = [self._part_table(), *self._class_tables(), self._key_table(), self._pair_table()]
        return [table for table in (*tables, self._check_table(), self._doubt_table()) if table.lines]

    def _doubt_table(self) -> display.Table:
        lines = [[check or "-", detail] for check, detail in self.doubts[:_MOST_DOUBTS_SHOWN]]
        if len(self.doubts) > len(lines):
            lines.append(["", f"({len(self.doubts) - len(lines):,} more)"])
        return display.Table(["about", "doubt"], lines, "ll")

    def _part_table(self) -> display.Table:
        lines = [
            [
                part.name,
                f"{part.rows:,}",
                "-" if part.requested is None else f"{part.requested:.2%}",
                f"{part.achieved:.2%}",
                "-" if part.groups is None else f"{part.groups:,}",
                part.fingerprint[:16],
            ]
            for part in self.parts
        ]
        table = display.Table(
            ["part", "rows", "requested", "achieved", "groups", "fingerprint"], lines, "lrrrrl"
        )
        if any(part.weight is not None for part in self.parts):
            table = display.with_column(
                table, "weight", [f"{part.weight or 0:,}" for part in self.parts], "r"
            )
        for end, title in enumerate(("from", "to") if any(part.period for part in self.parts) else ()):
            table = display.with_column(
                table, title, [(part.period or "--")[end] for part in self.parts], "l"
            )
        return display.shortened(table, _MOST_LINES_SHOWN)

    def _key_table(self) -> display.Table:
        keys = self.facts.get("keys", ())
        lines = [
            [
                key["subject"],
                key["name"],
                _TREATMENTS[key["rule"]] + (f" per {quoted(key['per'])}" if key["per"] else ""),
                counted(key["shared"], "early row" if key["kind"] == "time" else "value")
                if key["rule"] in ("may_share", "ignored")
                else "-",
                f"{key['without_key']:,}" if key["kind"] == "group" else "-",
            ]
            for key in keys
        ]
        first = 0 if "histories" in self.facts else 1  # only a registry has several subjects
        header = ["of", "key", "rule", "shared", "held-out rows without it"]
        table = display.Table(header[first:], [line[first:] for line in lines], "lllrr"[first:])
        return display.shortened(table, _MOST_LINES_SHOWN)

    def _class_tables(self) -> list[display.Table]:
        names = [part.name for part in self.parts]
        strata = dict.fromkeys(column for part in self.parts for column in part.strata)
        return [
            _balance_table("class", names, [part.classes for part in self.parts]),
            *(
                _balance_table(name, names, [part.strata.get(name, {}) for part in self.parts])
                for name in strata
            ),
        ]

    def _pair_table(self) -> display.Table:
        pairs = self._pairs()
        lines = [
            [
                f"{a.name} and {b.name}",
                *(
                    "-" if k in found.unchecked else f"{getattr(found, k):,}"
                    for k in ("rows", "groups", "duplicates")
                ),
                f"{len(found.affected):,} of {b.rows:,} {b.name} rows",
            ]
            for a, b, found in pairs
            if any(len(found.affected) for _, _, found in pairs)
        ]
        return display.Table(["shared by", "rows", "groups", "duplicates", "affected"], lines, "lrrrl")

    def _check_table(self) -> display.Table:
        lines = [
            [
                name,
                check.status,
                f"{check.count:,}" if check.count or check.status != NOT_CHECKED else "-",
                check.note,
            ]
            for name, check in self.checks.items()
        ]
        return display.Table(["check", "status", "count", "note"], lines, "llrl")


def _balance_table(title: str, parts: Sequence[str], sizes: Sequence[Mapping[str, int]]) -> display.Table:
    """The rows of each class in each part or, for many parts, the fewest and the most in one."""
    classes = list(dict.fromkeys(label for of_part in sizes for label in of_part))
    counts = [[of_part.get(label, 0) for of_part in sizes] for label in classes[:_MOST_CLASSES_SHOWN]]
    if len(parts) > _MOST_PARTS_SHOWN:
        parts, counts = ["fewest in a part", "most"], [[min(line), max(line)] for line in counts]
    lines = [[label, *(f"{count:,}" for count in line)] for label, line in zip(classes, counts, strict=False)]
    if len(classes) > len(lines):
        lines.append([f"({len(classes) - len(lines):,} more)", *[""] * len(parts)])
    return display.Table([title, *parts], lines, "l" + "r" * len(parts))
