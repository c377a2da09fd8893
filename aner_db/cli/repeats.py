"""Flags that take one value and were given several. No value is dropped in silence."""

from __future__ import annotations

import argparse
from collections import Counter
from typing import Any

from aner_db.audits.result import LEAK_CHECKS
from aner_db.cli import similar
from aner_db.errors import Doubt, collecting_doubts, doubt, listed, printable, quoted, warn

# They say which rows `check` compares, and by what.
_COMPARING = (
    *("--train", "--validation", "--test", "--split-column", "--fold-column", "--map-role"),
    *("--id", "--namespace", "--time", "--time-end", "--time-format"),
    *similar.COLUMN_FLAGS,
)


class StoreLast(argparse.Action):
    """Stores a value as argparse does, and lists each with its flag in `given`."""

    def __call__(
        self,
        parser: argparse.ArgumentParser,
        namespace: argparse.Namespace,
        value: Any,
        flag: str | None = None,
    ) -> None:
        setattr(namespace, self.dest, value)
        if flag is not None:
            namespace.given = [*namespace.given, (flag, value)]


def review(arguments: argparse.Namespace) -> list[Doubt]:
    """Warn of each repeat. Returns the doubts that they cast on the audit of `check`."""
    values_of: dict[tuple[str, str], list[Any]] = {}
    for flag, value in arguments.given:
        values_of.setdefault((flag, ""), []).append(value)
    for flag, destination in (("--map-role", "map_role"), ("--limit", "limit")):
        for pair in getattr(arguments, destination, None) or ():
            name, joined, value = pair.rpartition("=")
            if joined:  # the command refuses any other
                values_of.setdefault((flag, name), []).append(value)
    for flag in ("--groups", "--stratify"):  # all their values count, but each only once
        for value, count in Counter(getattr(arguments, flag[2:], None)).items():
            if count > 1:
                warn(f"{flag} {quoted(value)} was given {count} times, and counts once.", fix="give it once.")

    with collecting_doubts() as doubts:
        for (flag, name), values in values_of.items():
            if len(values) > 1:
                _object_to(flag, name, values)
    return [raised._replace(check=check) for raised in doubts for check in LEAK_CHECKS]


def _object_to(flag: str, name: str, values: list[Any]) -> None:
    dropped = [value for value in values if value != values[-1]]
    what = printable(f"{flag} {name}".rstrip())
    headline = f"{what} was given {len(values)} times, and only {quoted(values[-1])} is used."
    if dropped and flag in _COMPARING:
        doubt("shared_rows", headline, found=f"{listed(dropped)} is ignored.", fix="give it once.")
    else:
        warn(headline, found=f"{listed(dropped)} is ignored." if dropped else None, fix="give it once.")
