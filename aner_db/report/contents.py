"""Reads what the report shows. Verdicts cover the whole registry; only the details are limited."""

from __future__ import annotations

import contextlib
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, NamedTuple, TypeVar

from aner_db.audits.lines import FAILED, NOT_CHECKED, OK
from aner_db.audits.result import LEAK_CHECKS, Audit
from aner_db.audits.stored import audit_registry, audit_split
from aner_db.audits.stored_duplicates import complete_searches
from aner_db.errors import AnerError, Doubt, counted
from aner_db.records.plans import SplitName
from aner_db.records.searches import Search
from aner_db.report import formats
from aner_db.report.failed_searches import doubts_on_histories
from aner_db.report.keys import Key, caveats
from aner_db.report.layout import MOST_LISTED, Layout
from aner_db.report.timeline import STEPS, Timeline, timeline
from aner_db.store import audits, reports
from aner_db.store.database import Database
from aner_db.store.overlap import FoundDoubt, KeyReport
from aner_db.store.reports import GroupSizes, Line
from aner_db.system import progress

MOST_LINES = 300  # in any table of sources, splits, histories, tests or faults
MOST_SPLITS = 20
MOST_HISTORIES = 60
MOST_STEPS = 40
_UNREADABLE = (AnerError, ValueError, LookupError, AttributeError, TypeError)  # what damaged settings raise

Item = TypeVar("Item")


@dataclass(frozen=True)
class Shown(Generic[Item]):
    """Some items in their order, and the number that they were chosen from."""

    items: list[Item]
    total: int

    @property
    def left_out(self) -> int:
        return self.total - len(self.items)


def shown(items: Sequence[Item], most: int, priority: Callable[[Item], Any] = lambda _: 0) -> Shown[Item]:
    """The items of the highest priority, and among equals the latest."""
    ranked = sorted(range(len(items)), key=lambda index: (priority(items[index]), index), reverse=True)
    return Shown([items[index] for index in sorted(ranked[:most])], len(items))


class Fault(NamedTuple):
    kind: str  # "split", "history" or "source"
    subject: str
    check: str
    culprits: int
    details: list[str]


@dataclass
class Split:
    line: Line
    faults: list[Fault]
    shared_groups: int  # allowed, as the split is not group-aware
    is_tested: bool
    doubts: list[Doubt]
    keys: list[Key]
    searches: list[Search]  # for duplicates, that cover it whole
    anchor: str | None = None  # set if it has a section
    audit: Audit | None = None
    layout: Layout | None = None
    group_sizes: dict[str, GroupSizes] = field(default_factory=dict)  # by key
    timeline: Timeline | None = None

    @property
    def status(self) -> str:
        if self.faults or (self.audit is not None and not self.audit.ok):
            return FAILED
        has_gaps = _hide_leaks(self.doubts) or any(key.is_unchecked for key in self.keys)
        return "groups shared" if self.shared_groups else NOT_CHECKED if has_gaps else OK

    @property
    def caveats(self) -> list[str]:
        notes = [] if self.line["has_groups"] else ["groups not checked: none were given"]
        if self.shared_groups:
            notes = [f"not group-aware: {counted(self.shared_groups, 'group')} in several parts"]
        notes += caveats(self.keys)
        if self.audit is not None and self.audit.facts.get("seed_has_no_effect"):
            notes.append("the seed has no effect")
        return _first_doubt(self.doubts) + notes


def _first_doubt(doubts: Sequence[Doubt]) -> list[str]:
    notes = [formats.text(doubt.detail.removesuffix("."), 120) for doubt in doubts[:1]]
    return notes + [counted(len(doubts) - 1, "more doubt")] * (len(doubts) > 1)


def _hide_leaks(doubts: Sequence[Doubt]) -> bool:
    return any(doubt.check in LEAK_CHECKS for doubt in doubts)


@dataclass
class History:
    line: Line
    faults: list[Fault]
    doubts: list[Doubt]
    keys: list[Key]
    searches: list[Search]
    releases: int
    preprocessings: int
    anchor: str | None = None
    steps: Shown[Line] = field(default_factory=lambda: Shown([], 0))

    @property
    def status(self) -> str:
        return FAILED if self.faults else NOT_CHECKED if self.has_gaps or not self.line["pairs"] else OK

    @property
    def has_gaps(self) -> bool:
        """Whether a leak could hide where the checks cannot look."""
        line = self.line
        is_blind = line["blind"] or line["gappy"] or any(key.is_unchecked for key in self.keys)
        return bool(is_blind or (line["tests"] and not line["fits"]) or _hide_leaks(self.doubts))

    @property
    def lacks_groups(self) -> bool:
        return bool(self.line["without_groups"]) and all(key.is_time for key in self.keys)

    @property
    def caveats(self) -> list[str]:
        line = self.line
        notes = {
            "it was tested, but no fit is recorded": line["tests"] and not line["fits"],
            "some uses come from sources with no ids or groups to compare them by": line["blind"],
            "rows that lack a key and an id could not be compared between sources": line["gappy"],
            "groups not checked: none were given": self.lacks_groups,
            f"{counted(self.releases, 'release')} of test rows for training": self.releases,
        }
        found = _first_doubt(self.doubts) + [note for note, applies in notes.items() if applies]
        found += caveats(self.keys)
        return found if found or line["pairs"] else ["no held-out use of its own to check"]


@dataclass(frozen=True)
class Contents:
    name: str | None  # of the registry's file
    audit: Audit
    faults: list[Fault]
    doubts: list[FoundDoubt]
    sources: list[Line]
    splits: list[Split]
    histories: list[History]
    test_sets: list[Line]
    test_results: Shown[Line]
    retirements: list[Line]

    def tables(self) -> dict[str, Shown[Any]]:
        """The lines that fit, those in trouble first."""
        test_sets = [
            line for line in self.test_sets if line["exact_tests"] or (line["fold"] or 0) < MOST_LISTED
        ]
        return {
            "faults": shown(self.faults, MOST_LINES),
            "doubts": shown(self.doubts, MOST_LINES, lambda line: line.doubt.check in LEAK_CHECKS),
            "retirements": shown(self.retirements, MOST_LINES),
            "sources": shown(self.sources, MOST_LINES),
            "splits": shown(self.splits, MOST_LINES, _split_priority),
            "histories": shown(self.histories, MOST_LINES, _history_priority),
            "test_sets": Shown(
                shown(test_sets, MOST_LINES, lambda line: line["exact_tests"]).items, len(self.test_sets)
            ),
        }


def _split_priority(split: Split) -> tuple[bool, bool]:
    return bool(split.faults), split.is_tested


def _history_priority(history: History) -> tuple[bool, bool]:
    return bool(history.faults), history.line["tests"] > 0


def gather(database: Database) -> Contents:
    found = audits.examine_registry(database)
    sources, split_lines, test_sets, results, history_lines = reports.overview(database, MOST_LINES)
    faults: dict[tuple[str, str], list[Fault]] = defaultdict(list)
    shared: dict[str, int] = {}
    for kind, subject, check, binding, total, culprits in found.findings:
        if binding:
            faults[kind, subject].append(
                Fault(kind, subject, check, total, [detail for _, detail in culprits[:3]])
            )
        elif check == "shared_groups":
            shared[subject] = total
    doubts: dict[tuple[str, str], list[Doubt]] = defaultdict(list)
    every_doubt = list(found.doubts)
    with contextlib.suppress(*_UNREADABLE):  # the audit has failed anyway
        every_doubt += doubts_on_histories(database, found)
    for line in every_doubt:
        doubts[line.subject].append(line.doubt)
    tested = {line["split"] for line in test_sets if line["exact_tests"]}
    keys, searches = _keys(found), complete_searches(found)
    splits = [
        Split(
            line,
            faults[subject],
            shared.get(name, 0),
            name in tested,
            doubts[subject],
            keys[subject],
            searches.get(subject, []),
        )
        for line in split_lines
        for name, subject in [(line["name"], ("split", line["name"]))]
    ]
    histories = [
        History(
            scope._asdict(),
            faults[subject],
            doubts[subject],
            keys[subject],
            searches.get(subject, []),
            history_lines[scope.name]["releases"],
            history_lines[scope.name]["preprocessings"],
        )
        for scope in found.histories
        for subject in [("history", scope.name)]
    ]
    _add_split_details(database, shown(splits, MOST_SPLITS, _split_priority).items)
    _add_steps(database, shown(histories, MOST_HISTORIES, _history_priority).items)
    return Contents(
        database.path.name if database.path else None,
        audit_registry(database, found),
        [fault for own in faults.values() for fault in own],  # with any that the details added
        every_doubt,
        sources,
        splits,
        histories,
        test_sets,
        Shown(results, results[0]["total"] if results else 0),
        reports.retirements(database),
    )


def _keys(found: audits.Examination) -> dict[audits.Subject, list[Key]]:
    keys = defaultdict(list)
    for reports_of, is_time in ((found.keys, False), (found.times, True)):
        for subject, report in reports_of:
            keys[subject].append(Key(report, is_time))
    return keys


def _add_split_details(database: Database, splits: Sequence[Split]) -> None:
    with progress("Auditing", len(splits), "split") as bar:
        for number, split in enumerate(splits, start=1):
            split.anchor, name = f"split-{number}", split.line["name"]
            try:
                audit = audit_split(database, SplitName(name, split.line["uid"]))
                header, split.group_sizes, times = reports.split_details(database, split.line, STEPS)
                layout = Layout(header, audit)
                split.timeline = times and timeline(layout, times)
            except _UNREADABLE:
                # The error's own message is left out, as it may hold the registry's path.
                split.faults.append(Fault("split", name, "schema", 1, ["its stored settings cannot be read"]))
                continue
            split.audit, split.layout = audit, layout
            if all(key.is_time for key in split.keys):  # an audit does not list one plain key
                rule = "apart" if header.group_aware else "ignored"
                plain = [KeyReport(key, rule, split.shared_groups) for key in split.line["key_names"]]
                split.keys[:0] = [Key(report, False) for report in plain]
            bar.update()


def _add_steps(database: Database, histories: Sequence[History]) -> None:
    steps = reports.uses_of(database, [history.line["name"] for history in histories])
    for number, history in enumerate(histories, start=1):
        history.anchor = f"history-{number}"
        own, met = steps[history.line["name"]], set()
        for line in own:
            line["is_first"] = (line["purpose"], line["fingerprint"]) not in met
            met.add((line["purpose"], line["fingerprint"]))
        # A long history mostly repeats itself, so what it saw for the first time comes before the rest.
        history.steps = shown(
            own, MOST_STEPS, lambda line: (line["purpose"] in ("test", "release"), line["is_first"])
        )
