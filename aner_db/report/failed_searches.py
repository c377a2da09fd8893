"""Doubts the histories that scored rows which a split's search found to be duplicates."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from aner_db.errors import Doubt, counted, quoted
from aner_db.records.keys import DUPLICATES, shared_names
from aner_db.records.rows import union
from aner_db.records.searches import Search
from aner_db.records.uses import SeenRows, UseRecord
from aner_db.store import histories, reports, splits
from aner_db.store.audits import Examination
from aner_db.store.database import Database
from aner_db.store.overlap import FoundDoubt

_SCORING = ("cv", "selection", "test")


def doubts_on_histories(database: Database, found: Examination) -> list[FoundDoubt]:
    """They are no faults, since a history may not have seen the rows that these are like."""
    failed = [(split, search) for (_, split), search in found.searches if search.hits]
    steps = reports.uses_of(database, [history.name for history in found.histories]) if failed else {}
    sources = [splits.find_by_name(database, split)[0].source_sha256 for split, _ in failed]
    of_searches: list[list[FoundDoubt]] = [[] for _ in failed]
    for name, lines in steps.items():
        if any(line["source_sha256"] in sources for line in lines):
            uses = histories.read(database, histories.find(database, name)).uses
            for doubts, source, (split, search) in zip(of_searches, sources, failed, strict=True):
                for detail in _details(uses, source, split, search):
                    doubts.append(FoundDoubt(("history", name), Doubt("duplicates", detail), 0, []))
    return [doubt for doubts in of_searches for doubt in doubts]


def _details(uses: Sequence[UseRecord], source: str, split: str, search: Search) -> Iterator[str]:
    alike = union(np.array(hits.row_ids) for hits in search.hits)
    for step, use in enumerate(uses, start=1):
        rows = use.seen.rows.row_set
        if use.purpose not in _SCORING or rows.source_sha256 != source or _is_cleared(use.seen, search.by):
            continue
        if count := int(np.isin(alike, rows.row_ids()).sum()):
            yield (
                f"step {step} ({use.purpose}) scored {counted(count, 'row')} that the split {quoted(split)} "
                f"found to be like its seen rows, by {search.by}."
            )


def _is_cleared(seen: SeenRows, by: str) -> bool:
    """By the same search, made for this use, or for a key that it keeps apart."""
    shares_key = DUPLICATES in shared_names(seen.rows.terms)
    return any(own.by == by and not own.gap and not (own.is_key and shares_key) for own in seen.searches)
