"""The audit of a published folder."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from aner_db.audits.lines import FAILED, NOT_CHECKED, OK, Check
from aner_db.audits.result import Audit
from aner_db.audits.stored import audit_registry
from aner_db.errors import Doubt, RegistryError, counted, listed, quoted
from aner_db.limits import Limits
from aner_db.records.keys import DUPLICATES, TIME_KINDS
from aner_db.sharing.contents import Fault, Published, PublishedSplit, one_line
from aner_db.sharing.rebuilding import Rebuilt
from aner_db.store.database import Database

_CHECK_OF = {
    **dict.fromkeys(("group", DUPLICATES), "shared_groups"),
    **dict.fromkeys(TIME_KINDS, "time_order"),
    **dict.fromkeys(("label", "label_sets", "stratum", "stratum_sets"), "classes"),
    "id": "shared_rows",
}


class Verification(Audit):
    """An audit that is conclusive only if all that was published could be rebuilt."""

    @property
    def conclusive(self) -> bool:
        return not self.ok or (self.facts["is_complete"] and super().conclusive)

    def verdict(self) -> str:
        verdict = super().verdict()
        if not self.ok or self.facts["is_complete"]:
            return verdict
        rest = verdict.partition(". ")[2]
        return f"INCONCLUSIVE: nothing failed, but not all could be rebuilt from the data. {rest}".rstrip()


def verify_folder(folder: Path, data: Any, limits: Limits) -> Audit:
    rebuilt = Rebuilt(folder, data, limits)
    try:
        audit = audit_registry(rebuilt.database)
    except RegistryError as error:
        rebuilt.faults.append(Fault("files", folder.name, f"they cannot be audited: {one_line(error)}"))
        audit = audit_registry(Database("scratch"))
    own = {
        "files": Check(OK, note="each matches its checksums, and agrees with the others"),
        "data": _data(rebuilt),
        "selection": _selection(rebuilt),
    }
    for name in own:
        if faults := [fault for fault in rebuilt.faults if fault.check == name]:
            culprits = list(dict.fromkeys(fault.culprit for fault in faults))
            own[name] = Check(FAILED, len(faults), culprits[:10], _some(fault.detail for fault in faults))
    splits = len({file.uid for file in rebuilt.files if isinstance(file, PublishedSplit)})
    histories = len({file.uid for file in rebuilt.files if not isinstance(file, PublishedSplit)})
    notes = [
        *rebuilt.notes,
        *(f"more than one {title} is published." for title in dict.fromkeys(rebuilt.twins)),
    ]
    changes = {
        "subject": f"the published folder {quoted(folder.resolve().name)} "
        f"({counted(splits, 'split')}, {counted(histories, 'history')})",
        "checks": {**own, **_weighed(audit, rebuilt)},
        "facts": {
            **{name: fact for name, fact in audit.facts.items() if name != "stored"},
            "splits": splits,
            "histories": histories,
            "is_complete": own["data"].status == OK and not rebuilt.unselected,
        },
        "doubts": [*audit.doubts, *(Doubt(None, note) for note in notes)],
    }
    return Verification(**{**vars(audit), **changes})


def _some(details: Iterable[str]) -> str:
    distinct = list(dict.fromkeys(details))
    return "; ".join(distinct[:3]) + ("; ..." if len(distinct) > 3 else "")


def _data(rebuilt: Rebuilt) -> Check:
    if gaps := missing_data(rebuilt):
        return Check(NOT_CHECKED, note=_some(gaps))
    return Check(OK, note="each source has its digest, and gives the published keys, times and labels")


def missing_data(rebuilt: Rebuilt) -> Sequence[str]:
    """Why some keys could not be rebuilt."""
    gaps = [
        f"the source {sha256[:12]} ({counted(source.rows, 'row')}) was not given (data=, --data)"
        for sha256, source in rebuilt.sources.items()
        if sha256 not in rebuilt.found
    ]
    return gaps + [
        f"the {key.kind} {quoted(key.name)} of {file.title} {rebuilt.why_lacking(key)}"
        for file, key in rebuilt.lacking
        if all(source.sha256 in rebuilt.found for source in file.sources)
        and not (key.kind.startswith("stratum") and any(file is other for other, _ in rebuilt.unselected))
    ]


def _selection(rebuilt: Rebuilt) -> Check:
    if rebuilt.unselected:
        return Check(NOT_CHECKED, note=_some(f"{file.title} {why}" for file, why in rebuilt.unselected))
    adopted, selected = len(rebuilt.from_arrays), len(rebuilt.selected)
    rest = f"{counted(adopted, 'split')} adopted from an array, with no seed or column to follow"
    if not selected:
        return Check(NOT_CHECKED, note=rest if adopted else "no split is published")
    note = f"the seeds and settings give the same rows again, for {counted(selected, 'split')}"
    return Check(OK, note=f"{note}; {rest}" if adopted else note)


def _spans_sources(file: Published) -> bool:
    if isinstance(file, PublishedSplit):
        return bool(file.enclosures and file.header.extends)
    return len(file.sources) > 1


def _weighed(audit: Audit, rebuilt: Rebuilt) -> dict[str, Check]:
    """No check passes on keys that it did not have, nor on a search that was not made again."""
    checks = dict(audit.checks)
    for name in dict.fromkeys(_CHECK_OF.values()):
        lacking = [(file, key) for file, key in rebuilt.lacking if _CHECK_OF.get(key.kind) == name]
        if name == "shared_rows":  # within one source, ids add nothing to the row IDs
            lacking = [(file, key) for file, key in lacking if _spans_sources(file)]
        if lacking and audit.checks[name].status != FAILED:
            keys = listed(dict.fromkeys(key.name for _, key in lacking))
            checks[name] = Check(NOT_CHECKED, note=f"{keys} could not be rebuilt from the data")
    if rebuilt.cut_short:
        note = f"{rebuilt.cut_short[0].title} could be followed only up to its first release"
        checks |= {name: Check(NOT_CHECKED, note=note) for name, own in checks.items() if own.status == OK}
    is_searched = any(remark.kind == "search" for file in rebuilt.files for remark in file.remarks)
    if is_searched and checks["duplicates"].status != FAILED:
        note = f"not searched again; as published, {checks['duplicates'].note}"
        checks["duplicates"] = replace(checks["duplicates"], status=NOT_CHECKED, note=note)
    return checks
