"""The verdict at the top of the report, and what a reader should weigh beside it."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import NamedTuple

from aner_db.audits.lines import FAILED, NOT_CHECKED, OK
from aner_db.audits.result import LEAK_CHECKS
from aner_db.errors import counted
from aner_db.report.contents import Contents, History, Split
from aner_db.report.keys import Key
from aner_db.store.reports import Line


class Point(NamedTuple):
    """Something that breaks no rule, and may still matter."""

    title: str
    meaning: str
    names: list[str]


class Summary(NamedTuple):
    status: str
    headline: str
    explanation: str
    points: list[Point]


def summarize(contents: Contents) -> Summary:
    points = _points(contents)
    if contents.faults or not contents.audit.ok:
        subjects = len({(fault.kind, fault.subject) for fault in contents.faults})
        return Summary(
            FAILED,
            "FAILED: the registry does not pass its audit",
            f"{counted(len(contents.faults), 'check')} failed on {counted(subjects, 'subject')}. "
            "Do not rely on anything that rests on them, this report's figures included.",
            points,
        )
    if not contents.splits and not any(history.line["pairs"] for history in contents.histories):
        return Summary(
            NOT_CHECKED, "Nothing to check", "The registry holds no split and no held-out use.", points
        )
    explanation = "No check failed on any stored split or recorded use."
    if any(line.doubt.check in LEAK_CHECKS for line in contents.doubts):
        headline = f"DOUBTFUL: a leak could be hidden, with {counted(len(points), 'point')} to weigh"
        return Summary(NOT_CHECKED, headline, explanation, points)
    if points:
        headline = f"The audit passed, with {counted(len(points), 'point')} to weigh"
        return Summary(NOT_CHECKED, headline, explanation, points)
    return Summary(OK, "The audit passed", explanation, points)


def _points(contents: Contents) -> list[Point]:
    splits, histories = contents.splits, contents.histories
    tested = [line for line in contents.test_sets if line["exact_tests"]]
    points = [
        Point(
            "Doubts",
            "The table below says what may have been missed.",
            list(dict.fromkeys(line.subject[1] for line in contents.doubts)),
        ),
        Point(
            "Retired",
            "They still count here, and a table below gives the reasons.",
            list(dict.fromkeys(line["subject"] for line in contents.retirements)),
        ),
        Point(
            "Groups in several parts",
            "These splits are not group-aware, so related rows lie on both sides.",
            [split.line["name"] for split in splits if split.shared_groups],
        ),
        Point(
            "Keys or times that may be shared",
            "Scores there say nothing of new values of those keys, or of the future if it is the time.",
            _having(contents, lambda key: key.report.rule == "may_share"),
        ),
        Point(
            "In time order only within a key",
            "Training rows of one value may be later than held-out rows of another.",
            _having(contents, lambda key: key.report.per is not None),
        ),
        Point(
            "Keys that held-out rows lack",
            "Such a row is linked to nothing, so a related one may lie on the other side.",
            _having(contents, lambda key: key.report.rule == "apart" and key.report.without_key > 0),
        ),
        Point(
            "Test rows that were released",
            "These histories may train on them afterwards, so each score is that of the model at its step.",
            [history.line["name"] for history in histories if history.releases],
        ),
        Point(
            "Test rows that were selected on",
            "If that selection guided a tested model, its score is optimistic.",
            _names(line for line in tested if line["times_selected"]),
        ),
        Point(
            "Test rows that were trained on",
            "Some history learned from them. That is harmless only if no tested model drew on it.",
            _names(
                line
                for line in tested
                if line["times_fitted"] or line["times_preprocessed"] or line["times_cross_validated"]
            ),
        ),
        Point(
            "Test sets used more than once",
            "The best of several test scores is optimistic.",
            _names(line for line in tested if line["times_tested"] > 1),
        ),
        Point(
            "Histories that could not be fully checked",
            "The table of histories says why.",
            [history.line["name"] for history in histories if history.has_gaps],
        ),
        Point(
            "Groups not checked",
            "None were given, so related rows, such as those of one patient, may lie on both sides.",
            [
                *(split.line["name"] for split in splits if not split.line["has_groups"]),
                *(history.line["name"] for history in histories if history.lacks_groups),
            ],
        ),
    ]
    return [point for point in points if point.names]


def _having(contents: Contents, applies: Callable[[Key], bool]) -> list[str]:
    """The splits and histories with such a key."""
    subjects: list[Split | History] = [*contents.splits, *contents.histories]
    return list(
        dict.fromkeys(subject.line["name"] for subject in subjects if any(map(applies, subject.keys)))
    )


def _names(test_sets: Iterable[Line]) -> list[str]:
    return [line["view_name"] or f"rows {line['fingerprint'][:12]}" for line in test_sets]
