"""Advice on a stored split, which the registry remembers for the report."""

from __future__ import annotations

from aner_db.audits.advice import Advice, advise_split
from aner_db.splits.stored import StoredSplit
from aner_db.store.splits import keep_advice


def advise_and_keep(split: StoredSplit, *, flags: bool = False) -> Advice:
    """Only kinds and columns are kept, since a message may quote values."""
    advice = advise_split(split, flags=flags)
    if not split.database.read_only:
        findings = [{"kind": finding.kind, "columns": list(finding.columns)} for finding in advice]
        keep_advice(split.database, split.name, {"looked_at": list(advice.looked_at), "findings": findings})
    return advice
