"""A split or a history as the text of its published file."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from aner_db.data.columns import Columns
from aner_db.records.keys import DUPLICATES, Annotation, KeyedSet, NamedAnnotation, first_of_kind
from aner_db.records.plans import SplitContents, SplitHeader
from aner_db.records.rows import RowSet
from aner_db.records.uses import HistoryRecord, Load, Metric, SeenRows, UseRecord
from aner_db.sharing import public
from aner_db.sharing.contents import FORMAT, checksum, use_checksum
from aner_db.sharing.row_text import write_rows
from aner_db.store.merging import Holdings
from aner_db.store.remarks import Remark

Document = dict[str, Any]


def as_text(document: Document) -> str:
    """A line for each member and for each entry of a list, so that a new use is a small change in git."""

    def member(name: str, value: Any) -> str:
        if not (isinstance(value, list) and value):
            return f' "{name}": {json.dumps(value)}'
        return f' "{name}": [\n' + ",\n".join(f"  {json.dumps(entry)}" for entry in value) + "\n ]"

    whole = {**document, "checksum": checksum(document)}
    return "{\n" + ",\n".join(member(*item) for item in whole.items()) + "\n}\n"


class Documents:
    """Nothing in a split's file depends on when or where it was stored, so two branches can both add it."""

    def __init__(self, holdings: Holdings) -> None:
        self._holdings = holdings
        self._loads: dict[str, list[Load]] = defaultdict(list)
        for source, load in holdings.loads:
            self._loads[source.source_sha256] += [load] if load else []
        self._readings: dict[str, dict[str, Any]] = {}
        self._spelled: dict[str, dict[str, Any]] = {}

    def of_split(self, header: SplitHeader, contents: SplitContents, remarks: Iterable[Remark]) -> Document:
        eligible, columns = contents.eligible, Columns.from_details(header.details["columns"])
        return {
            **_heading("split", header.uid, header.name),
            "kind": header.kind,
            "algorithm": header.algorithm,
            "seed": header.seed,
            "settings": public.settings_of(header.settings, first_of_kind(eligible.keys, "time")),
            "details": {name: header.details[name] for name in public.DETAILS if name in header.details},
            "request": header.request,
            "fingerprint": header.fingerprint,
            "extends": header.extends and header.extends.uid,
            "inside": [{"split": uid, "part": part} for uid, part in sorted(contents.enclosures)],
            "rules": [rule._asdict() for rule in header.rules],
            "sources": [self._source(eligible.row_set)],
            "view": self._view(eligible, columns, 0, contents.classes),
            "parts": [{**slot._asdict(), "rows": self._rows(rows)} for slot, rows in contents.parts],
            "remarks": _remarks(remarks, {header.uid: None}),
        }

    def of_history(self, record: HistoryRecord, remarks: Iterable[Remark]) -> Document:
        sources = {use.seen.rows.row_set.source_sha256: use.seen.rows.row_set for use in record.uses}
        views: list[Document] = []
        numbers: dict[object, int] = {}
        uses = []
        for step, use in enumerate(record.uses, start=1):
            seen = use.seen
            identity = (seen.rows.fingerprint, seen.role, seen.role_declared, seen.view_name)
            if numbers.setdefault(identity, len(views)) == len(views):
                views.append(self._used_view(seen, list(sources).index(seen.rows.row_set.source_sha256)))
            entry = _use(step, use, numbers[identity])
            uses.append({**entry, "checksum": use_checksum(entry, views[numbers[identity]])})
        steps = {use.uid: step for step, use in enumerate(record.uses, start=1)}
        return {
            **_heading("history", record.uid, record.name),
            "sources": list(map(self._source, sources.values())),
            "views": views,
            "uses": uses,
            "remarks": _remarks(remarks, {record.uid: None, **steps}),
        }

    def _used_view(self, seen: SeenRows, source: int) -> Document:
        rows, columns = seen.rows.row_set, seen.key_columns
        if columns is None:  # of format 1, which knows the columns only by the loads
            loads = self._loads[rows.source_sha256]
            columns = {
                "groups": next((load.group_column for load in loads if load.group_column), None),
                "id": next((load.id_column for load in loads if load.id_column), None),
            }
        return {
            "name": seen.view_name,
            "role": seen.role,
            "role_declared": seen.role_declared,
            "is_part": self._parts.get((seen.view_name, rows.fingerprint)),
            "columns_are_guessed": seen.key_columns is None,
            **self._view(seen.rows, Columns.from_details(columns), source),
        }

    @cached_property
    def _parts(self) -> dict[tuple[str | None, str], Document]:
        """By the name and fingerprint of its view, each part of the oldest split that has it."""
        return {
            (
                f"{header.name}/{'' if slot.fold is None else f'fold {slot.fold}/'}{slot.role}",
                rows.fingerprint,
            ): {
                "split": header.uid,
                "part": slot.name,
            }
            for header, contents in reversed(self._holdings.splits)
            for slot, rows in contents.parts
        }

    def _view(
        self, keyed: KeyedSet, columns: Columns, source: int, classes: Sequence[NamedAnnotation] = ()
    ) -> Document:
        keys = []
        for kind, name, annotation, is_partial in (*keyed.keys, *classes):
            keys.append(
                {
                    "kind": kind,
                    "name": name,
                    "is_partial": is_partial,
                    "digest": annotation.content_fingerprint,
                }
            )
            # Where a key may be missing, the rows that it covers would tell which have one.
            is_view = kind in ("group", "per") and not is_partial and columns.missing_groups == "refuse"
            if kind == DUPLICATES:
                is_view, keys[-1]["chains"] = True, _chains(annotation)
            covered = annotation.row_set
            if is_view and not covered.is_whole:
                keys[-1]["covers"] = self._rows(covered)
        return {
            "source": source,
            "namespace": keyed.namespace,
            "columns": public.columns_of(columns, keyed.row_set.source_sha256),
            "keys": keys,
            "terms": [term._asdict() for term in keyed.terms],
            "rows": self._rows(keyed.row_set),
        }

    def _rows(self, rows: RowSet) -> Document:
        if rows.fingerprint not in self._spelled:
            self._spelled[rows.fingerprint] = write_rows(rows)
        return self._spelled[rows.fingerprint]

    def _source(self, rows: RowSet) -> Document:
        sha256 = rows.source_sha256
        if sha256 not in self._readings:
            options = next((load.read_options for load in self._loads[sha256] if load.read_options), {})
            self._readings[sha256] = public.reading_of(options, self._annotations(sha256))
        return {"sha256": sha256, "rows": rows.source_rows, "reading": self._readings[sha256]}

    def _annotations(self, sha256: str) -> Iterable[Annotation]:
        lists = [(*contents.eligible.keys, *contents.classes) for _, contents in self._holdings.splits]
        lists += [use.seen.rows.keys for record in self._holdings.histories for use in record.uses]
        every = {named.annotation for keys in lists for named in keys}
        return (annotation for annotation in every if annotation.row_set.source_sha256 == sha256)


def _heading(noun: str, uid: str, name: str) -> Document:
    return {"aner_db": noun, "format": FORMAT, "name": name, "uid": uid}


def _chains(duplicates: Annotation) -> list[list[int]]:
    """The rows that are alike. No column gives them, and they are no more than row IDs."""
    is_copied = np.bincount(duplicates.codes)[duplicates.codes] > 1
    codes, rows = duplicates.codes[is_copied], duplicates.row_set.row_ids()[is_copied]
    order = np.argsort(codes, kind="stable")
    chains = np.split(rows[order], np.flatnonzero(np.diff(codes[order])) + 1)
    return [chain.tolist() for chain in chains if len(chain)]


def _use(step: int, use: UseRecord, view: int) -> Document:
    return {
        "step": step,
        "purpose": use.purpose,
        "view": view,
        "metrics": list(map(_metric, use.metrics)),
        "recorded_at": use.recorded_at.isoformat(timespec="microseconds"),
        "uid": use.uid,
        "rerun_key": use.rerun_key,
        "inherited_from": use.inherited_from,
        "inherited_from_uid": use.inherited_from_uid,
    }


def _metric(metric: Metric) -> Document:
    entry = {"name": metric.name, "logged_at": metric.logged_at.isoformat(timespec="microseconds")}
    try:
        value = json.loads(metric.value)
        if json.dumps(value, ensure_ascii=False, allow_nan=False) == metric.value:
            return {**entry, "value": value}
    except (ValueError, RecursionError):
        pass
    return {**entry, "text": metric.value}  # strict JSON has no NaN


def _remarks(remarks: Iterable[Remark], steps: Mapping[str, int | None]) -> list[Document]:
    entries = {}
    for uid, kind, check, detail, moment in filter(None, map(public.blurred, remarks)):
        entries[steps[uid] or 0, kind, check or "", detail, moment or ""] = {
            "step": steps[uid],
            "kind": kind,
            "check": check,
            "detail": json.loads(detail) if kind == "search" else detail,
            "at": moment and moment.isoformat(timespec="microseconds"),
        }
    return [entries[key] for key in sorted(entries)]
