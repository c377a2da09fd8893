"""What an audit prints: its heading, and a table for each of its subjects."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from aner_db.audits import display
from aner_db.audits.lines import NOT_CHECKED, Check, PartSize, Shared
from aner_db.errors import Doubt, counted, quoted

_MOST_CLASSES_SHOWN = 20
_MOST_PARTS_SHOWN = 10
_MOST_DOUBTS_SHOWN = 10
_MOST_LINES_SHOWN = 100
RULE_TITLES = {
    "apart": "kept apart",
    "time_order": "kept in order",
    "may_share": "may be shared",
    "ignored": "not group-aware",
    "not compared": "not compared",
}


def heading(subject: str, parts: Sequence[PartSize], facts: Mapping[str, Any]) -> list[str]:
    lines = [f"Audit of {subject}"]
    sources = dict.fromkeys(part.source_sha256 for part in parts)
    lines += [f"source       {sha256}" for sha256 in sources]
    if "fingerprint" in facts:
        lines.append(f"fingerprint  {facts['fingerprint']}")
        lines.append(f"settings     {facts['settings']}")
    if facts.get("seed_has_no_effect"):
        lines.append(
            "seed         has no effect: one split of these groups is best; tolerance= admits others"
        )
    if facts.get("has_one_best"):
        lines.append("seed         gives the one best split of these groups, or a worse one; see tolerance=")
    left_out = list(facts.get("left_out", {}).items())[:_MOST_PARTS_SHOWN]
    lines += [f"{name:<12} {counted(rows, 'row')}" for name, rows in left_out]
    return lines


def of_doubts(doubts: Sequence[Doubt]) -> display.Table:
    lines = [[check or "-", detail] for check, detail in doubts[:_MOST_DOUBTS_SHOWN]]
    if len(doubts) > len(lines):
        lines.append(["", f"({len(doubts) - len(lines):,} more)"])
    return display.Table(["about", "doubt"], lines, "ll")


def of_parts(parts: Sequence[PartSize]) -> display.Table:
    lines = [
        [
            part.name,
            f"{part.rows:,}",
            "-" if part.requested is None else f"{part.requested:.2%}",
            f"{part.achieved:.2%}",
            "-" if part.groups is None else f"{part.groups:,}",
            part.fingerprint[:16],
        ]
        for part in parts
    ]
    table = display.Table(["part", "rows", "requested", "achieved", "groups", "fingerprint"], lines, "lrrrrl")
    if any(part.weight is not None for part in parts):
        table = display.with_column(table, "weight", [f"{part.weight or 0:,}" for part in parts], "r")
    for end, title in enumerate(("from", "to") if any(part.period for part in parts) else ()):
        table = display.with_column(table, title, [(part.period or "--")[end] for part in parts], "l")
    return display.shortened(table, _MOST_LINES_SHOWN)


def of_keys(facts: Mapping[str, Any]) -> display.Table:
    keys = facts.get("keys", ())
    lines = [
        [
            f"{key['subject_type']} {quoted(key['subject'])}",
            key["name"],
            RULE_TITLES[key["rule"]] + (f" per {quoted(key['per'])}" if key["per"] else ""),
            counted(key["shared"], "early row" if key["kind"] == "time" else "value")
            if key["rule"] in ("may_share", "ignored")
            else "-",
            f"{key['without_key']:,}" if key["kind"] == "group" else "-",
        ]
        for key in keys
    ]
    first = 0 if "histories" in facts else 1  # only a registry has several subjects
    header = ["of", "key", "rule", "shared", "held-out rows without it"]
    table = display.Table(header[first:], [line[first:] for line in lines], "lllrr"[first:])
    return display.shortened(table, _MOST_LINES_SHOWN)


def of_classes(parts: Sequence[PartSize]) -> list[display.Table]:
    names = [part.name for part in parts]
    strata = dict.fromkeys(column for part in parts for column in part.strata)
    return [
        _balance_table("class", names, [part.classes for part in parts]),
        *(_balance_table(name, names, [part.strata.get(name, {}) for part in parts]) for name in strata),
    ]


def of_pairs(pairs: Sequence[tuple[PartSize, PartSize, Shared]]) -> display.Table:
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


def of_checks(checks: Mapping[str, Check]) -> display.Table:
    lines = [
        [
            name,
            check.status,
            f"{check.count:,}" if check.count or check.status != NOT_CHECKED else "-",
            check.note,
        ]
        for name, check in checks.items()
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
