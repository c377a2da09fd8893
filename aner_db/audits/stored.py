"""Turns what the SQL audits found in a registry into an Audit."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import permutations
from typing import Any

from aner_db.audits.duplicates import as_check
from aner_db.audits.lines import FAILED, NOT_CHECKED, OK, Check, PartSize, Shared
from aner_db.audits.result import CHECK_NAMES, Audit
from aner_db.audits.stored_duplicates import duplicates_check, rows_found
from aner_db.audits.terms import as_facts, time_check, weigh_keys
from aner_db.errors import Doubt, counted, listed, quoted
from aner_db.records.keys import shared_names
from aner_db.records.plans import LEFT_OUT, SplitHeader, SplitName, part_name
from aner_db.records.rows import union
from aner_db.records.searches import Search
from aner_db.records.times import spell
from aner_db.store import audits
from aner_db.store.audits import Examination, Finding, HistoryScope, SplitScope, StoredPart
from aner_db.store.database import Database
from aner_db.store.histories import Identity
from aner_db.store.overlap import FoundDoubt, comparing
from aner_db.store.splits import keep_search

_PASSED = {
    "coverage": "each eligible row is in exactly one part",
    "distinct_roles": "each role is used as it should be",
    "schema": "rows, labels and keys are complete and belong together",
    "classes": "every class is in every part",
    "shared_rows": "no row is on two sides",
    "shared_groups": "no group is on two sides",
    "fingerprints": "the stored rows and keys match their fingerprints",
}
_NOT_REQUIRED = {
    "shared_groups": "not group-aware, so allowed",
    "classes": "not stratified by it, so allowed",
}
_SHOWN_SETTINGS = (
    "per",
    "last_validation",
    "last_test",
    "key",
    "held_out",
    "size",
    "start",
    "window",
    "gap",
    "keep",
    "repeats",
    "order",
    "tolerance",
)
_ONE_SIDE = "there are no two sides to compare"
_SIDES = ("shared_rows", "shared_groups")


def audit_split(database: Database, split: SplitName, search: Search | None = None) -> Audit:
    """A new `search` for duplicates is stored first, unless the registry is read-only."""
    if search and not database.read_only:
        keep_search(database, split, search)
    header, stored, eligible_rows, found = audits.examine_split(database, split)
    if search and database.read_only:
        found = replace(found, searches=[*found.searches, (("split", header.name), search)])
    kept = [part for part in stored if part.slot.role != LEFT_OUT]
    totals, weights = Counter[int](), Counter[int]()
    for part in kept:
        totals[part.slot.division] += part.rows
        weights[part.slot.division] += part.weight or 0
    shares = {slot.name: slot.share for slot in header.layout}
    parts = [
        PartSize(
            slot.name,
            rows,
            shares.get(slot.name),
            rows / (totals[slot.division] or 1) if weight is None else weight / (weights[slot.division] or 1),
            groups,
            fingerprint,
            header.source_sha256,
            classes.get(None, {}),
            period and (spell(period.earliest, period.unit), spell(period.latest, period.unit)),
            weight,
            {column: sizes for column, sizes in classes.items() if column is not None},
        )
        for slot, _, rows, groups, fingerprint, classes, period, weight in kept
    ]
    facts: dict[str, Any] = {
        "stored": True,
        "name": header.name,
        "kind": header.kind,
        "source_sha256": header.source_sha256,
        "fingerprint": header.fingerprint,
        "seed": header.seed,
        "fold_count": header.fold_count,
        "algorithm": header.algorithm,
        "settings": _settings(header),
        "left_out": {part.slot.name: part.rows for part in stored if part.slot.role == LEFT_OUT},
    }
    if header.claim("leaves_out"):
        rests = {part_name(s.fold, LEFT_OUT): eligible_rows - totals[s.division] for s in header.layout}
        facts["left_out"] = {name: rows for name, rows in rests.items() if rows}
    if any(slot.role == "test" and slot.fold is not None for slot in header.layout):
        facts["held_out"] = "test"
    if header.details.get("is_forced"):
        facts["seed_has_no_effect"] = True
    elif header.details.get("has_one_best"):
        facts["has_one_best"] = True
    checks = _checks(found)
    if search and search.hits and checks["duplicates"].status != FAILED:
        checks["duplicates"] = as_check(search)
    if header.details.get("stratify") and not header.claim("classes"):
        note = checks["classes"].note.replace(_NOT_REQUIRED["classes"], "too rare to be in every part")
        checks["classes"] = replace(checks["classes"], note=note)
    if (order := header.claim("time_order")) and order.about is not None:
        facts["later_training_rows"] = later = sum(part.period.later_rows for part in kept if part.period)
        if checks["time_order"].status == OK:
            note = (
                f"{checks['time_order'].note}; {counted(later, 'training row')} later than the first of them"
            )
            checks["time_order"] = Check(OK, note=note)
    if facts["left_out"] and checks["coverage"].status == OK:
        checks["coverage"] = Check(OK, note="each eligible row is in exactly one part, or left out")
    comparer = _StoredComparer(
        database,
        kept,
        unchecked=("duplicates",) if found.splits.with_groups else ("groups", "duplicates"),
        is_sound=all(finding.check == "duplicates" for finding in found.findings)
        and not any(report.shared for _, report in found.keys),
        searches=[search for _, search in found.searches],
    )
    return _audit(f"split {quoted(header.name)}", found, checks, facts, parts, comparer)


def audit_history(database: Database, identity: Identity) -> Audit:
    found = audits.examine_history(database, identity)
    checks = _checks(found)
    if checks["coverage"].status == OK:
        checks["coverage"] = Check(OK, note="the steps have no gap")
    return _audit(f"history {quoted(identity.name)}", found, checks, {"stored": True, "name": identity.name})


def audit_registry(database: Database, found: Examination | None = None) -> Audit:
    """Pass what was `found` if the registry has just been examined."""
    found = found or audits.examine_registry(database)
    named = replace(
        found,
        findings=[
            f._replace(culprits=[(t := f"{quoted(f.subject)}: {d}", t) for _, d in f.culprits])
            for f in found.findings
        ],
        doubts=[
            d._replace(doubt=Doubt(d.doubt.check, f"{d.subject[0]} {quoted(d.subject[1])}: {d.doubt.detail}"))
            for d in found.doubts
        ],
    )
    splits, histories = found.splits.splits, len(found.histories)
    registry = f"registry {quoted(database.path.name)}" if database.path else "the in-memory registry"
    subject = f"{registry} ({counted(splits, 'split')}, {counted(histories, 'history')})"
    return _audit(subject, named, _checks(named), {"stored": True, "splits": splits, "histories": histories})


def _audit(
    subject: str,
    found: Examination,
    checks: Mapping[str, Check],
    facts: Mapping[str, Any],
    parts: Sequence[PartSize] = (),
    comparer: _StoredComparer | None = None,
) -> Audit:
    compared = found.splits.splits > 0 or any(history.pairs > history.blind for history in found.histories)
    facts = {**facts, **as_facts(found.keys, found.times)}
    return Audit(subject, checks, parts, facts, comparer, [line.doubt for line in found.doubts], compared)


def _gaps(splits: SplitScope, histories: Sequence[HistoryScope]) -> dict[str, str]:
    """The checks that cannot vouch for all that is audited, each with the reason."""
    reasons = {}
    compared = [history for history in histories if history.pairs]
    subjects = splits.splits + len(compared)
    without_groups = splits.splits - splits.with_groups + sum(bool(h.without_groups) for h in compared)
    if not splits.with_classes:
        reasons["classes"] = "no split here has a label" if splits.splits else "only splits balance classes"
    if without_groups:
        reasons["shared_groups"] = "no groups were given that can be compared, and they are never guessed"
    if 0 < without_groups < subjects:
        reasons["shared_groups"] = (
            f"{without_groups:,} of {subjects:,} have no groups to compare; the others share none"
        )
    if gappy := [history.name for history in compared if history.gappy]:
        reasons["shared_rows"] = f"{listed(gappy, 3)} used sources without ids, in which some rows lack a key"
    if blind := [history.name for history in compared if history.blind]:
        reasons["shared_rows"] = f"{listed(blind, 3)} used sources with no keys to compare; the rest passed"
    if not subjects:
        reasons |= dict.fromkeys(_SIDES, _ONE_SIDE)
    if not splits.splits and not any(history.uses for history in histories):
        reasons |= dict.fromkeys(_PASSED, "nothing is stored to check")
    return reasons


def _checks(found: Examination) -> dict[str, Check]:
    checks, gaps = {}, _gaps(found.splits, found.histories)
    for name in CHECK_NAMES:
        findings = [finding for finding in found.findings if finding.check == name]
        if binding := [finding for finding in findings if finding.binding]:
            checks[name] = _found(FAILED, binding, "")
        elif findings:
            checks[name] = _found(NOT_CHECKED, findings, _NOT_REQUIRED[name] + ": ")
        elif name == "time_order":
            if found.times:
                checks[name] = time_check([report for _, report in found.times])
        elif name == "duplicates":
            checks[name] = duplicates_check(found)
        elif name in gaps:
            checks[name] = Check(NOT_CHECKED, note=gaps[name])
        else:
            checks[name] = Check(OK, note=_PASSED[name])
    checks["shared_groups"] = weigh_keys(checks["shared_groups"], [report for _, report in found.keys])
    return with_doubts(checks, found.doubts)


def with_doubts(checks: Mapping[str, Check], doubts: Sequence[FoundDoubt]) -> dict[str, Check]:
    """A check that found nothing is not "ok" while a doubt undermines it."""
    weighed = dict(checks)
    for name, check in checks.items():
        own = [line for line in doubts if line.doubt.check == name]
        count, samples = sum(line.total for line in own), [key for line in own for key in line.samples][:10]
        if own and not check.count and (count or check.status == OK or check.note == _ONE_SIDE):
            weighed[name] = Check(
                NOT_CHECKED,
                count,
                samples,
                max(own, key=lambda line: line.total).doubt.detail.removesuffix("."),
            )
    return weighed


def _found(status: str, findings: Sequence[Finding], preface: str) -> Check:
    culprits = [culprit for finding in findings for culprit in finding.culprits][:10]
    count = sum(finding.total for finding in findings)
    note = preface + "; ".join(detail for _, detail in culprits[:2]) + ("; ..." if count > 2 else "")
    return Check(status, count, [value for value, _ in culprits], note)


def _settings(header: SplitHeader) -> str:
    shared = shared_names(header.rules)
    settings = [
        header.algorithm,
        None if header.seed is None else f"seed {header.seed}",
        _stratification(header.details.get("stratify")),
        "group-aware" if header.group_aware else None if shared else "not group-aware",
        f"may share {listed(shared, 10)}" if shared else None,
        *(f"{role} from {cut}" for role, cut in header.settings.get("cuts", {}).items()),
        *(f"{name} {header.settings[name]}" for name in _SHOWN_SETTINGS if header.settings.get(name)),
    ]
    if header.extends:
        added, removed = (header.details.get(name, 0) for name in ("rows_added", "rows_removed"))
        changes = f"{added:,} rows added, {removed:,} removed"
        settings.append(f"extends {quoted(header.extends.name)} ({changes})")
    return ", ".join(filter(None, settings))


def _stratification(stratify: Any) -> str:
    def named(entry: Any) -> str:
        if isinstance(entry, dict):
            return f"{quoted(entry['column'])} in {entry['count']} bins"
        return "the label" if entry is True else quoted(entry)

    if isinstance(stratify, bool | None):
        return "stratified" if stratify else "not stratified"
    return "stratified by " + " and ".join(map(named, stratify if isinstance(stratify, list) else [stratify]))


@dataclass
class _StoredComparer:
    """Answers `Audit.shared` when asked, since a hundred folds make thousands of pairs."""

    database: Database
    parts: Sequence[StoredPart]
    unchecked: tuple[str, ...]
    is_sound: bool
    searches: Sequence[Search]
    answers: dict[tuple[str, str], Shared] = field(default_factory=dict)

    def __call__(self, a: str, b: str) -> Shared:
        if (a, b) not in self.answers:
            shared, names = self._compare(a, b), [part.slot.name for part in self.parts]
            alike = rows_found(self.searches, a, [b] if b in names else names)
            self.answers[a, b] = shared if alike is None else shared.with_duplicates(alike)
        return self.answers[a, b]

    def _compare(self, a: str, b: str) -> Shared:
        by_name = {part.slot.name: part for part in self.parts}
        # Parts of different divisions overlap by design, and the audit says nothing of them.
        if self.is_sound and (a not in by_name or by_name[a].slot.division == by_name[b].slot.division):
            return Shared(0, 0, 0, union([]), self.unchecked)
        if a in by_name:
            pairs = [(by_name[a].set_id, by_name[b].set_id)]
        else:  # train and validation, over all folds
            pairs = [
                (x.set_id, y.set_id)
                for x, y in permutations(self.parts, 2)
                if x.slot.division == y.slot.division
            ]
        with comparing(self.database, staging=False) as comparer:
            touched = comparer.touched(
                pairs, held_out_first=pairs if a == "test" or b == "train" else ()
            ).values()
            of_keys = [item for t in touched for item in (*t.by_key.items(), *t.allowed.items())]
            by_key = {name: union(rows for n, rows in of_keys if n == name) for name, _ in of_keys}
            groups, _ = comparer.keys_of_rows(pairs[0][1], "group", by_key)
        rows = union(t.by_row for t in touched)
        return Shared(len(rows), groups, 0, union(t.rows() for t in touched), self.unchecked)
