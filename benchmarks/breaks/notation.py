"""How breaks are written: for one file, the edits that each test should notice.

An edit is a pair: a text that the file holds exactly once, and what replaces it. A test is named by its
function, as "test_name", or as "test_name[text]" for only the cases whose ID holds that text.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[2]

Edit = tuple[str, str]


class Break(NamedTuple):
    file: str
    old: str
    new: str
    test: str

    def applied_to(self, text: str) -> str:
        return text.replace(self.old, self.new)

    def __str__(self) -> str:
        return f"{self.file}: {self.old[:100]!r} -> {self.new[:100]!r}"


class NamedTest(NamedTuple):
    """Without a function, it stands for the whole file."""

    file: str
    function: str = ""
    case: str = ""

    @classmethod
    def parse(cls, file: str, name: str) -> NamedTest:
        function, _, case = name.partition("[")
        return cls(file, function, case.removesuffix("]"))

    def matches(self, name: str) -> bool:
        other = self.parse(self.file, name)
        return self.function in ("", other.function) and self.case in other.case


def in_file(file: str, edits_by_test: Mapping[str, Sequence[Edit]]) -> list[Break]:
    return [Break(file, old, new, test) for test, edits in edits_by_test.items() for old, new in edits]


def swap(old: str, new: str, *, before: str = "", after: str = "") -> Edit:
    """Replace a text where it stands `after` one and `before` another."""
    return after + old + before, after + new + before


def cut(text: str, **context: str) -> Edit:
    return swap(text, "", **context)


def skip(statement: str, **context: str) -> Edit:
    return swap(statement, "pass", **context)


def never(condition: str, **context: str) -> Edit:
    """For Python and SQL alike."""
    return swap(condition, "False", **context)


def always(condition: str, **context: str) -> Edit:
    return swap(condition, "True", **context)


def no_lines(table: str, **context: str) -> Edit:
    """Make a table or table macro of SQL give nothing."""
    return swap(table, f"(FROM {table} LIMIT 0)", **context)


def no_call(function: str, **context: str) -> Edit:
    return swap(f"{function}(", "(lambda *_, **__: None)(", **context)
