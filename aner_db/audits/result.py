"""The result of an audit."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from itertools import combinations
from typing import Any

from aner_db.audits import display, tables
from aner_db.audits.lines import FAILED, NOT_CHECKED, OK, Check, PartSize, Shared
from aner_db.errors import Doubt, InputError, LeakageError, RegistryError, counted, listed, printable, quoted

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


class _Checks(dict[str, Check]):
    """Lists `time_order` only where there is a time, yet answers for it everywhere."""

    def __missing__(self, name: str) -> Check:
        if name != "time_order":
            raise KeyError(name)
        return Check(NOT_CHECKED, note="no time was given (time=, --time)")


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
        heading = "\n".join(map(printable, tables.heading(self.subject, self.parts, self.facts)))
        return "\n\n".join([heading, *map(display.as_text, self._tables()), self.verdict()])

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        return self.to_html()

    def to_html(self) -> str:
        """The tables and the verdict as a piece of HTML, as a notebook shows them."""
        title, *facts = tables.heading(self.subject, self.parts, self.facts)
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

    def _tables(self) -> list[display.Table]:
        every = [
            tables.of_parts(self.parts),
            *tables.of_classes(self.parts),
            tables.of_keys(self.facts),
            tables.of_pairs(self._pairs()),
            tables.of_checks(self.checks),
            tables.of_doubts(self.doubts),
        ]
        return [table for table in every if table.lines]
