"""Runs the SQL audits on what a registry stores."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from itertools import chain, permutations
from typing import Any, NamedTuple

import numpy as np

from aner_db.audits.result import CHECK_NAMES, FAILED, NOT_CHECKED, OK, Audit, Check, PartSize, Shared
from aner_db.errors import counted, listed, quoted
from aner_db.records.keys import key_value
from aner_db.records.plans import SplitHeader
from aner_db.store import histories, overlap
from aner_db.store import splits as stored_splits
from aner_db.store.database import Database
from aner_db.store.session import Session

Line = dict[str, Any]

_NO_SPLITS = {"splits": 0, "with_classes": 0, "with_groups": 0}
_PASSED = {
    "coverage": "each eligible row is in exactly one part",
    "distinct_roles": "each role is used as it should be",
    "schema": "rows, labels and keys are complete and belong together",
    "classes": "every class is in every part",
    "shared_rows": "no row is on two sides",
    "shared_groups": "no group is on two sides",
    "fingerprints": "the stored rows and keys match their fingerprints",
}
_NOT_REQUIRED = {"shared_groups": "not group-aware, so allowed", "classes": "not stratified, so allowed"}


def audit_split(database: Database, name: str) -> Audit:
    with database.reading() as session:
        header, sha256 = stored_splits.read_header(session, name)
        split_id = stored_splits.split_id(session, name)
        [scope] = session.records("split_limits", name=name)
        checks = _checks(session.records("split_findings", name=name), _unchecked(scope, []))
        sizes = session.records("part_sizes", id=split_id)
        classes: dict[str, dict[str, int]] = defaultdict(dict)
        for part, label, row_count in session.rows("class_sizes", id=split_id):
            classes[part][label] = row_count

    total = sum(size["row_count"] for size in sizes) or 1
    parts = [
        PartSize(
            size["part"],
            size["row_count"],
            _requested(header, size["role"]),
            size["row_count"] / total,
            size["group_count"],
            size["fingerprint"],
            sha256,
            classes[size["part"]],
        )
        for size in sizes
    ]
    facts = {
        "stored": True,
        "name": name,
        "kind": header.kind,
        "source_sha256": sha256,
        "fingerprint": header.fingerprint,
        "seed": header.seed,
        "fold_count": header.fold_count,
        "algorithm": header.algorithm,
        "settings": _settings(header),
    }
    comparer = _StoredComparer(
        database,
        {size["part"]: size["dataset_id"] for size in sizes},
        unchecked=("duplicates",) if scope["with_groups"] else ("groups", "duplicates"),
        disjoint=not any(check.count for check in checks.values()),
    )
    return Audit(f"split {quoted(name)}", checks, parts, facts, comparer)


def audit_history(database: Database, name: str) -> Audit:
    with database.reading() as session:
        histories.find(session, name)
        unchecked = _unchecked(_NO_SPLITS, session.records("history_limits", name=name))
        checks = _checks(session.records("history_findings", name=name), unchecked)
    if checks["coverage"].status == OK:
        checks["coverage"] = Check(OK, note="the steps have no gap")
    return Audit(f"history {quoted(name)}", checks, facts={"stored": True, "name": name})


class RegistryFindings(NamedTuple):
    by_subject_type: dict[str, list[Line]]
    history_limits: list[Line]
    audit: Audit


def examine_registry(database: Database) -> RegistryFindings:
    with database.reading() as session:
        [scope] = session.records("split_limits", name=None)
        limits = session.records("history_limits", name=None)
        findings = {
            "split": session.records("split_findings", name=None),
            "history": session.records("history_findings", name=None),
            "source": session.records("source_findings"),
        }
    checks = _checks(list(chain(*findings.values())), _unchecked(scope, limits), name_subjects=True)
    registry = f"registry {quoted(database.path.name)}" if database.path else "the in-memory registry"
    subject = f"{registry} ({counted(scope['splits'], 'split')}, {counted(len(limits), 'history')})"
    facts = {"stored": True, "splits": scope["splits"], "histories": len(limits)}
    return RegistryFindings(findings, limits, Audit(subject, checks, facts=facts))


def _unchecked(splits: Mapping[str, int], history_limits: list[Line]) -> dict[str, str]:
    """The checks that cannot vouch for all that is audited, each with the reason."""
    reasons = {"duplicates": "compare the values with check(..., duplicates=True)"}
    compared = [history for history in history_limits if history["pairs"]]
    subjects = splits["splits"] + len(compared)
    without_groups = (
        splits["splits"] - splits["with_groups"] + sum(bool(h["without_groups"]) for h in compared)
    )
    if not splits["with_classes"]:
        reasons["classes"] = "no split here has a label"
    if without_groups:
        reasons["shared_groups"] = "no groups were given that can be compared, and they are never guessed"
    if 0 < without_groups < subjects:
        reasons["shared_groups"] = (
            f"{without_groups:,} of {subjects:,} have no groups to compare; the others share none"
        )
    if blind := [history["name"] for history in compared if history["blind"]]:
        reasons["shared_rows"] = f"{listed(blind, 3)} used sources with no keys to compare; the rest passed"
    if joined := [history["name"] for history in history_limits if history["joins_parents"]]:
        reason = f"{listed(joined, 3)} inherited uses that are not checked against one another"
        reasons |= dict.fromkeys(("shared_rows", "shared_groups"), reason)
    elif not subjects:
        reasons |= dict.fromkeys(("shared_rows", "shared_groups"), "there are no two sides to compare")
    if not splits["splits"] and not any(history["uses"] for history in history_limits):
        reasons |= dict.fromkeys(_PASSED, "nothing is stored to check")
    return reasons


def _checks(
    findings: list[Line], unchecked: Mapping[str, str], *, name_subjects: bool = False
) -> dict[str, Check]:
    checks = {}
    for name in CHECK_NAMES:
        found = [finding for finding in findings if finding["check_name"] == name]
        if binding := [finding for finding in found if finding["binding"]]:
            checks[name] = _found(FAILED, binding, "", name_subjects)
        elif found:
            checks[name] = _found(NOT_CHECKED, found, _NOT_REQUIRED[name] + ": ", name_subjects)
        elif name in unchecked:
            checks[name] = Check(NOT_CHECKED, note=unchecked[name])
        else:
            checks[name] = Check(OK, note=_PASSED[name])
    return checks


def _found(status: str, findings: list[Line], preface: str, name_subjects: bool) -> Check:
    culprits = [
        (key_value(text, kind), f"{quoted(finding['subject'])}: {detail}" if name_subjects else detail)
        for finding in findings
        for _, text, kind, detail in finding["culprits"]
    ][:10]
    count = sum(finding["count"] for finding in findings)
    note = preface + "; ".join(detail for _, detail in culprits[:2]) + ("; ..." if count > 2 else "")
    return Check(status, count, [detail if name_subjects else value for value, detail in culprits], note)


def _requested(header: SplitHeader, role: str) -> float | None:
    if header.algorithm == "adopted":
        return None
    if header.fold_count:
        return 1 / header.fold_count
    return {"validation": header.validation, "test": header.test}.get(
        role, 1 - header.validation - header.test
    )


def _settings(header: SplitHeader) -> str:
    stratify = header.details.get("stratify")
    settings = [
        header.algorithm,
        None if header.seed is None else f"seed {header.seed}",
        f"stratified by {quoted(stratify)}"
        if isinstance(stratify, str)
        else "not " * (not stratify) + "stratified",
        "not " * (not header.group_aware) + "group-aware",
    ]
    if header.extends:
        changes = f"{header.details['rows_added']:,} rows added, {header.details['rows_removed']:,} removed"
        settings.append(f"extends {quoted(header.extends)} ({changes})")
    return ", ".join(filter(None, settings))


def union(arrays: Iterable[np.ndarray]) -> np.ndarray:
    """The distinct row IDs of these arrays, rising."""
    rows = np.sort(np.concatenate([np.empty(0, np.int64), *arrays]))
    return rows[np.diff(rows, prepend=-1) != 0]


@dataclass
class _StoredComparer:
    """Answers `Audit.shared` when asked, since a hundred folds make thousands of pairs."""

    database: Database
    dataset_ids: dict[str, int]
    unchecked: tuple[str, ...]
    disjoint: bool
    answers: dict[tuple[str, str], Shared] = field(default_factory=dict)

    def __call__(self, a: str, b: str) -> Shared:
        if self.disjoint:
            return Shared(0, 0, 0, union([]), self.unchecked)
        if (a, b) not in self.answers:
            with self.database.reading() as session:
                self.answers[a, b] = self._compare(session, a, b)
        return self.answers[a, b]

    def _compare(self, session: Session, a: str, b: str) -> Shared:
        ids = self.dataset_ids
        pairs = [(ids[a], ids[b])] if a in ids else list(permutations(ids.values(), 2))
        touched = overlap.touched(session, pairs).values()
        rows, by_group = union(t.by_row for t in touched), union(t.by_group for t in touched)
        groups, _ = overlap.keys_of_rows(session, pairs[0][1], "group", by_group)
        return Shared(len(rows), groups, 0, union([rows, by_group]), self.unchecked)
