"""The report's first table: what is known of each of Kapoor and Narayanan's eight kinds of leakage."""

from __future__ import annotations

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from aner_db.audits.duplicates import passed
from aner_db.errors import listed
from aner_db.records.keys import DUPLICATES
from aner_db.report.contents import Contents, History, Split

Subject = Split | History
Statements = dict[str, list[str]]  # each with the splits and histories that it is about


@dataclass
class Kind:
    """A subject is under `proved` only if nothing of this kind failed or is in doubt for it."""

    title: str
    found: Statements = field(default_factory=dict)
    proved: Statements = field(default_factory=dict)
    suspected: Statements = field(default_factory=dict)
    advised: Statements = field(default_factory=dict)  # where advice found no sign
    unseen: Statements = field(default_factory=dict)

    def is_sound(self, subject: Subject, *checks: str) -> bool:
        """Else it is filed under what was found, or what could not be looked at."""
        if faults := [fault for fault in subject.faults if fault.check in checks]:
            _say(self.found, f"Leak: {_LEAKS[faults[0].check]}", subject)
        elif any(fault.check in _OF_THE_RECORD for fault in subject.faults):
            _say(self.unseen, "Its record fails the audit", subject)
        elif any(doubt.check in checks for doubt in subject.doubts):
            _say(self.unseen, "In doubt; see below", subject)
        else:
            return True
        return False

    def add_advice(self, splits: Iterable[Split], signs: dict[str, str]) -> list[Split]:
        """`signs` words each kind of advice that bears on this. Returns the splits that had none of them."""
        unadvised = []
        for split in splits:
            advice = json.loads(split.line["advice"] or '{"looked_at": [], "findings": []}')
            for finding in advice["findings"]:
                if sign := signs.get(finding["kind"]):
                    _say(self.suspected, f"{sign}: {listed(finding['columns'], 3)}".rstrip(": "), split)
            if not signs.keys() & advice["looked_at"]:
                unadvised.append(split)
            elif not any(finding["kind"] in signs for finding in advice["findings"]):
                _say(self.advised, "No sign in a sample", split)
        return unadvised


_LEAKS = {
    "shared_rows": "rows are on two sides",
    "duplicates": "held-out rows are like seen ones",
    "time_order": "held-out rows do not come later",
    "shared_groups": "groups are on two sides",
}
_OF_THE_RECORD = ("coverage", "distinct_roles", "schema", "fingerprints")


def kinds_of_leakage(contents: Contents) -> list[Kind]:
    splits = contents.splits
    tested = [history for history in contents.histories if history.line["tests"]]
    return [
        _test_set(splits, contents.histories),
        _preprocessing(tested),
        _feature_selection(tested),
        _duplicates(splits, tested),
        _features(splits),
        _time(splits, tested),
        _dependence(splits, tested),
        _shift(splits),
    ]


def _say(statements: Statements, text: str, *subjects: Subject) -> None:
    names = statements.setdefault(text, [])
    names += [subject.line["name"] for subject in subjects]


def _say_of_any(statements: Statements, text: str, subjects: Sequence[Subject]) -> None:
    if subjects:
        _say(statements, text, *subjects)


def _is_guarded(kind: Kind, history: History) -> bool:
    """Whether its test rows are proved to be none of those of its other uses."""
    if not kind.is_sound(history, "shared_rows"):
        return False
    if not history.line["fits"]:
        _say(kind.unseen, "Tested, with no fit recorded", history)
    elif history.line["blind"] or not history.line["pairs"]:
        _say(kind.unseen, "Its uses could not be compared", history)
    elif history.line["gappy"]:
        _say(kind.unseen, "Its rows without a key could not be compared", history)
    else:
        return True
    return False


def _test_set(splits: Sequence[Split], histories: Sequence[History]) -> Kind:
    kind = Kind("No test set")
    for split in splits:
        if not kind.is_sound(split, "shared_rows"):
            continue
        if split.line["has_test"]:
            _say(kind.proved, "Has test rows that are in no other part", split)
        else:
            _say(kind.unseen, "Holds out only validation rows", split)
    for history in histories:
        if not history.line["tests"]:
            _say(kind.unseen, "No test is recorded", history)
        elif _is_guarded(kind, history):
            _say(kind.proved, "Tested on rows that it had no record of learning from", history)
    if not histories:
        _say(kind.unseen, "How the parts were used: there is no history")
    return kind


def _preprocessing(tested: Sequence[History]) -> Kind:
    kind = Kind("Preprocessing on test rows")
    for history in tested:
        if not _is_guarded(kind, history):
            continue
        if history.preprocessings:
            _say(kind.proved, "No recorded preprocessing saw a test row before the test", history)
        else:
            _say(kind.unseen, "None is recorded apart from the fit", history)
    _say(kind.unseen, "Steps that were not recorded, such as scaling before loading")
    return kind


def _feature_selection(tested: Sequence[History]) -> Kind:
    kind = Kind("Feature selection on test rows")
    guarded = [history for history in tested if _is_guarded(kind, history)]
    _say_of_any(kind.proved, "No recorded fit or selection saw a test row before the test", guarded)
    _say(kind.unseen, "Features that were chosen by eye, or before loading")
    return kind


def _duplicates(splits: Sequence[Split], tested: Sequence[History]) -> Kind:
    kind = Kind("Duplicates")
    for subject in list[Subject]([*splits, *tested]):
        if not kind.is_sound(subject, "duplicates"):
            continue
        # A search that made a key proves nothing unless the key was kept whole.
        is_whole = not any(fault.check == "shared_groups" for fault in subject.faults)
        if searches := [search for search in subject.searches if is_whole or not search.is_key]:
            _say(kind.proved, "N" + passed(searches)[1:], subject)
        else:
            _say(kind.unseen, "Not searched for", subject)
    kind.add_advice([split for split in splits if not split.searches], {"duplicates": "Rows repeat"})
    return kind


def _features(splits: Sequence[Split]) -> Kind:
    kind = Kind("Illegitimate features")
    signs = {"giveaway": "All but decides the label", "identifier": "Numbers the rows"}
    _say_of_any(kind.unseen, "No advice on this is stored", kind.add_advice(splits, signs))
    _say(kind.unseen, "Whether each feature is known when a prediction is made")
    return kind


def _time(splits: Sequence[Split], tested: Sequence[History]) -> Kind:
    kind, untimed = Kind("Training on the future"), []
    for subject in list[Subject]([*splits, *tested]):
        if not kind.is_sound(subject, "time_order"):
            continue
        reports = [key.report for key in subject.keys if key.is_time]
        if not reports:
            _say(kind.unseen, "No time was given", subject)
            untimed += [subject] if isinstance(subject, Split) else []
        elif any(report.rule == "may_share" for report in reports):
            _say(kind.unseen, "The time may be shared", subject)
        elif any(report.rule != "time_order" for report in reports):
            _say(kind.unseen, "Only one side has a time", subject)
        elif pers := listed(dict.fromkeys(report.per for report in reports if report.per)):
            _say(kind.proved, f"Held-out rows come later, but only within each {pers}", subject)
        else:
            _say(kind.proved, "Held-out rows come later", subject)
    kind.add_advice(untimed, {"time": "Looks like a time"})
    return kind


def _dependence(splits: Sequence[Split], tested: Sequence[History]) -> Kind:
    kind = Kind("Dependent rows on both sides")
    for subject in list[Subject]([*splits, *tested]):
        if not kind.is_sound(subject, "shared_groups"):
            continue
        keys = [key for key in subject.keys if not key.is_time and key.report.name != DUPLICATES]
        shared = [key.report.name for key in keys if key.report.rule == "may_share"]
        unchecked = [key.report.name for key in keys if key.is_unchecked]
        apart = [name for key in keys if (name := key.report.name) not in (*shared, *unchecked)]
        if isinstance(subject, Split):
            is_plain = not keys and subject.line["has_groups"]
            apart = subject.line["key_names"] if is_plain else apart
        else:
            is_plain = (
                all(key.is_time for key in subject.keys)
                and subject.line["pairs"]
                and not subject.lacks_groups
            )
        if isinstance(subject, Split) and subject.shared_groups:
            _say(kind.found, "Not group-aware: groups are in several parts", subject)
        elif apart:
            _say(kind.proved, f"No value of {listed(dict.fromkeys(apart), 3)} is on two sides", subject)
        elif is_plain:
            _say(kind.proved, "No group is on two sides", subject)
        elif not keys:
            _say(kind.unseen, "No groups were given that can be compared", subject)
        lacking = [k.report.name for k in keys if k.report.without_key and k.report.name in apart]
        blind_spots = {
            "May be shared": shared,
            "Could not be compared": unchecked,
            "Held-out rows without": lacking,
        }
        for text, names in blind_spots.items():
            if names:
                _say(kind.unseen, f"{text}: {listed(dict.fromkeys(names), 3)}", subject)
    kind.add_advice(splits, {"groups": "Looks like a key that was not declared"})
    return kind


def _shift(splits: Sequence[Split]) -> Kind:
    kind = Kind("A test set unlike the data of interest")
    _say_of_any(
        kind.unseen,
        "No advice on this is stored",
        kind.add_advice(splits, {"shift": "A part is unlike train"}),
    )
    _say(kind.unseen, "Whether the data is like that on which the model will be used")
    return kind
