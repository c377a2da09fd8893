"""Reads what the report shows besides the audits. Lines have the columns of sql/queries/report.sql."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

from aner_db.store.database import Database

Line = dict[str, Any]


class Overview(NamedTuple):
    sources: list[Line]
    splits: list[Line]
    test_sets: list[Line]  # each with `exact_tests`
    test_results: list[Line]  # each with `scores`: every value of those metrics that have had several


def overview(database: Database, most_results: int) -> Overview:
    with database.reading() as session:
        found = Overview(
            session.records("report_sources"),
            session.records("report_splits"),
            [*session.records("report_test_parts"), *session.records("report_other_tests")],
            session.records("report_test_results", most=most_results),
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


def group_sizes(database: Database, split_uid: str) -> dict[str, dict[int, int]]:
    """For each part and size, the number of groups of that size."""
    sizes: dict[str, dict[int, int]] = {}
    with database.reading() as session:
        for part, size, count in session.rows("report_group_sizes", uid=split_uid):
            sizes.setdefault(part, {})[size] = count
    return sizes


def uses_of(database: Database, histories: Sequence[str]) -> dict[str, list[Line]]:
    steps: dict[str, list[Line]] = defaultdict(list)
    with database.reading() as session:
        for line in session.records("report_uses", names=list(histories)):
            steps[line["history"]].append(line)
    return steps
