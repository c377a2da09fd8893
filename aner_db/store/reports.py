"""Reads what the report shows besides the audits. Lines have the columns of sql/queries/report.sql."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

from aner_db.records.plans import SplitHeader, SplitName
from aner_db.store.database import Database
from aner_db.store.splits import read_header

Line = dict[str, Any]
GroupSizes = dict[str, dict[int, int]]  # for each part and size, the number of groups of that size


class Overview(NamedTuple):
    sources: list[Line]
    splits: list[Line]
    test_sets: list[Line]  # each with `exact_tests`
    test_results: list[Line]  # each with `scores`: every value of those metrics that have had several
    histories: dict[str, Line]  # by name


class TimeStep(NamedTuple):
    number: int
    rows: int
    earliest: int
    latest: int


class TimeCounts(NamedTuple):
    """A split's time, in ticks of its unit. Only the parts of a partition have `steps`."""

    name: str
    unit: str
    first: int
    last: int
    steps: dict[str, list[TimeStep]]


class SplitDetails(NamedTuple):
    header: SplitHeader
    group_sizes: dict[str, GroupSizes]  # by key
    times: TimeCounts | None


def overview(database: Database, most_results: int) -> Overview:
    with database.reading() as session:
        found = Overview(
            session.records("report_sources"),
            session.records("report_splits"),
            [*session.records("report_test_parts"), *session.records("report_other_tests")],
            session.records("report_test_results", most=most_results),
            {line["name"]: line for line in session.records("report_histories")},
        )
        exact_tests = dict(session.rows("report_exact_tests"))
        scores: dict[tuple[str, int], dict[str, list[str]]] = defaultdict(dict)
        for history, step, metric, values in session.rows("report_earlier_scores"):
            scores[history, step][metric] = values
    for line in found.test_sets:
        line["exact_tests"] = exact_tests.get(line["fingerprint"], 0)
    for line in found.test_results:
        line["scores"] = scores[line["history"], line["step"]]
    return found


def retirements(database: Database) -> list[Line]:
    with database.reading() as session:
        return session.records("report_retirements")


def split_details(database: Database, line: Line, time_steps: int) -> SplitDetails:
    sizes: dict[str, GroupSizes] = {name: {} for name in line["key_names"]}
    times = None
    with database.reading() as session:
        split_id, header = read_header(session, SplitName(line["name"], line["uid"]))
        for key, part, size, count in session.rows("report_group_sizes", id=split_id) if sizes else ():
            sizes.setdefault(key, {}).setdefault(part, {})[size] = count
        for name, unit, first, last in (
            session.rows("report_time_span", id=split_id) if line["has_time"] else ()
        ):
            times = TimeCounts(name, unit, first, last, {})
        if times and not header.fold_count:
            extent = {"first": times.first, "last": times.last, "steps": time_steps}
            for part, *step in session.rows("report_time_counts", id=split_id, **extent):
                times.steps.setdefault(part, []).append(TimeStep(*step))
    return SplitDetails(header, sizes, times)


def uses_of(database: Database, histories: Sequence[str]) -> dict[str, list[Line]]:
    steps: dict[str, list[Line]] = defaultdict(list)
    with database.reading() as session:
        for line in session.records("report_uses", names=list(histories)):
            steps[line["history"]].append(line)
    return steps
