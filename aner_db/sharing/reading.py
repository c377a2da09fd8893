"""Reads the text of a published file, and trusts none of it."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any

from aner_db.audits.result import CHECK_NAMES
from aner_db.data.context import ROLES
from aner_db.errors import InputError, quoted
from aner_db.history.container import Field, without_repeats
from aner_db.history.history_bytes import PURPOSES, json_text
from aner_db.history.row_bytes import KEY_KINDS, columns_in, rule_in, search_in
from aner_db.limits import Limits
from aner_db.records.keys import DUPLICATES, GROUP_KINDS, TIME_KINDS, KeyedSet, Rule
from aner_db.records.plans import (
    HELD_OUT,
    LEFT_OUT,
    Enclosure,
    Part,
    Slot,
    SplitHeader,
    SplitName,
    parts_fingerprint,
)
from aner_db.records.rows import RowSet
from aner_db.records.searches import Hits
from aner_db.records.times import DAY, Duration
from aner_db.records.uses import Metric, SeenRows, UseRecord
from aner_db.sharing import public
from aner_db.sharing.contents import (
    FORMAT,
    Key,
    PublishedHistory,
    PublishedSource,
    PublishedSplit,
    PublishedUse,
    PublishedView,
    checksum,
    use_checksum,
)
from aner_db.sharing.row_text import RowParser
from aner_db.sources import CATALOGUE_LABELS
from aner_db.sources.origin import FOLDER_FORMAT
from aner_db.store.remarks import Remark

_CLASS_KINDS = ("label", "label_sets", "weight", "stratum", "stratum_sets")
_MOST_NUMBER = 2**31 - 2
_MOST_KEYS = 1000


class NewerFormatError(InputError):
    """The file may be sound, so it cannot be called damaged."""


def read_document(
    data: bytes, file: str, limits: Limits, parser: RowParser
) -> PublishedSplit | PublishedHistory:
    subject = f"the published file {quoted(file)}"
    try:
        value = json.loads(data.decode("utf-8-sig"), object_pairs_hook=without_repeats)
    except (ValueError, RecursionError):
        raise Field(None, "it", subject, []).fault("is not JSON, or holds a conflict of git") from None
    document = Field(value, "file", subject, [])
    noun = document["aner_db"].choice(("split", "history"))
    if (version := document["format"].integer(1, _MOST_NUMBER)) > FORMAT:
        raise NewerFormatError(
            f"{subject} has a newer format than this aner_db reads.",
            found=f"format {version}; this release reads up to {FORMAT}.",
            fix="upgrade aner_db. If no newer release wrote it, it is damaged.",
        )
    try:
        reader = _Reader(document, file, limits, parser)
        return reader.split() if noun == "split" else reader.history()
    except RecursionError:
        raise document.fault("is nested too deeply") from None


class _Reader:
    def __init__(self, document: Field, file: str, limits: Limits, parser: RowParser) -> None:
        self._document, self._file, self._limits, self._parser = document, file, limits, parser
        self._edits: list[str] = []
        self._uid = document["uid"].name()
        self._sources = [self._source(entry) for entry in document["sources"].items()]

    def split(self) -> PublishedSplit:
        document = self._document
        view = self._view(document["view"], (*KEY_KINDS, *_CLASS_KINDS), "its view")
        source = document["view"]["source"].entry(self._sources)
        slots = [_slot(entry) for entry in document["parts"].items()]
        document["parts"].require(0 < len(slots) == len({s.name for s in slots}), "has no part, or one twice")
        parts = tuple(
            Part(slot, self._rows(entry["rows"], source, f"its part {quoted(slot.name)}"))
            for slot, entry in zip(slots, document["parts"].items(), strict=True)
        )
        if not self._edits and parts_fingerprint(parts) != document["fingerprint"].sha256():
            self._edits.append("its parts do not match its fingerprint")
        details, extends = _details(document["details"]), document["extends"].optional_name()
        header = SplitHeader(
            self._uid,
            document["name"].name(),
            document["kind"].choice(("partition", "two_way", "folds")),
            document["request"].sha256(),
            document["fingerprint"].sha256(),
            source.sha256,
            tuple(slots),
            tuple(map(_rule, document["rules"].items())),
            document["algorithm"].name(),
            None if document["seed"].is_null else document["seed"].integer(0, 2**64 - 1),
            _settings(document["settings"], source.rows),
            None if extends is None else SplitName(details["parent"] or "", extends),
            details,
        )
        enclosures = tuple(map(_part_of_split, document["inside"].items()))
        return PublishedSplit(
            **self._common([]), header=header, view=view, parts=parts, enclosures=enclosures
        )

    def history(self) -> PublishedHistory:
        entries = self._document["uses"].items()
        self._limits.require("scoring_units", len(entries) ** 2, "the square of a published history's uses")
        views = [
            (entry, self._view(entry, KEY_KINDS, f"its view {number}"))
            for number, entry in enumerate(self._document["views"].items())
        ]
        uses = [self._use(entry, step, *entry["view"].entry(views)) for step, entry in enumerate(entries, 1)]
        uids, keys = [u.record.uid for u in uses], [u.record.rerun_key for u in uses if u.record.rerun_key]
        are_distinct = len({*uids}) == len(uids) and len({*keys}) == len(keys)
        self._document["uses"].require(are_distinct, "has a uid or a rerun key twice")
        return PublishedHistory(**self._common(uids), uses=tuple(uses))

    def _common(self, uses: Sequence[str]) -> dict[str, Any]:
        document = self._document
        remarks = tuple(self._remark(entry, uses) for entry in document["remarks"].items())
        content = {name: value for name, value in document.value.items() if name != "checksum"}
        if checksum(content) != document["checksum"].sha256() and not self._edits:
            self._edits.append("it does not match its checksum")
        return {
            "file": self._file,
            "uid": self._uid,
            "name": document["name"].name(),
            "sources": tuple(self._sources),
            "remarks": remarks,
            "edits": tuple(self._edits),
        }

    def _source(self, entry: Field) -> PublishedSource:
        rows = entry["rows"].integer(1, 2**53)
        self._limits.require("source_rows", rows, "the number of rows in a published source")
        return PublishedSource(entry["sha256"].sha256(), rows, _reading(entry["reading"]))

    def _rows(self, entry: Field, source: PublishedSource, what: str) -> RowSet:
        rows = self._parser.rows(entry, source.sha256, source.rows)
        if (rows.fingerprint, rows.row_count) != (entry["fingerprint"].sha256(), entry["count"].value):
            self._edits.append(f"the rows of {what} do not match their count and fingerprint")
        return rows

    def _view(self, entry: Field, kinds: Sequence[str], what: str) -> PublishedView:
        source = entry["source"].entry(self._sources)
        entry["keys"].require(len(entry["keys"].items()) <= _MOST_KEYS, "is too long")
        keys = tuple(
            Key(
                key["kind"].choice(kinds),
                key["name"].any_text(),
                key["is_partial"].flag(),
                key["digest"].sha256(),
                self._rows(key["covers"], source, "a key") if key.has("covers") else None,
                tuple(
                    tuple(row.integer(0, source.rows - 1) for row in chain.items())
                    for chain in key.optional("chains", []).items()
                ),
            )
            for key in entry["keys"].items()
        )
        times = [key.kind for key in keys if key.kind in TIME_KINDS]
        entry["keys"].require(len({key[:2] for key in keys}) == len(keys), "has a name twice")
        entry["keys"].require(times[:1] in ([], ["time"]), "lacks a time, or has it out of place")
        may_be_partial = all(key.kind in (*GROUP_KINDS, "per") for key in keys if key.is_partial)
        entry["keys"].require(may_be_partial, "has a partial key of a kind that every row needs")
        # Or its rows that leak could be passed off as rows without a key.
        hides_rows = any(key.covers and key.is_partial and key.kind != DUPLICATES for key in keys)
        entry["keys"].require(not hides_rows, "limits a partial key to some rows")
        namespace = entry["namespace"].any_text() and entry["namespace"].name()
        rows, terms = self._rows(entry["rows"], source, what), tuple(map(_rule, entry["terms"].items()))
        is_guess = entry.optional("columns_are_guessed", False).flag()
        return PublishedView(
            KeyedSet(rows, (), namespace, terms), keys, columns_in(entry["columns"]), is_guess
        )

    def _use(self, entry: Field, step: int, of_view: Field, view: PublishedView) -> PublishedUse:
        metrics = tuple(map(_metric, entry["metrics"].items()))
        entry["metrics"].require(
            len({metric[:2] for metric in metrics}) == len(metrics), "has a metric twice"
        )
        if entry["step"].value != step:
            self._edits.append(f"step {step} is missing or out of place")
        elif use_checksum(entry.value, of_view.value) != entry["checksum"].value:
            self._edits.append(f"step {step} does not match its checksum")
        seen = SeenRows(
            view.keyed,
            of_view["role"].choice(ROLES),
            of_view["role_declared"].flag(),
            of_view["name"].optional_name(),
        )
        record = UseRecord(
            entry["uid"].name(),
            entry["purpose"].choice(PURPOSES),
            seen,
            _moment(entry["recorded_at"]),
            entry["rerun_key"].optional_name(),
            entry["inherited_from"].optional_name(),
            metrics,
            entry["inherited_from_uid"].optional_name(),
        )
        part = of_view["is_part"]
        return PublishedUse(record, view, None if part.is_null else _part_of_split(part))

    def _remark(self, entry: Field, uses: Sequence[str]) -> Remark:
        step, detail = entry["step"], entry["detail"]
        uid = self._uid if step.is_null else uses[step.integer(1, len(uses)) - 1]
        kind = entry["kind"].choice(("doubt", "search", *(["retired"] if step.is_null else [])))
        text = _search(detail) if kind == "search" else detail.name()
        check = None if entry["check"].is_null else entry["check"].choice(CHECK_NAMES)
        return Remark(uid, kind, check, text, _moment(entry["at"]) if kind == "retired" else None)


def _slot(entry: Field) -> Slot:
    return Slot(
        entry["role"].choice(("train", *HELD_OUT, LEFT_OUT)),
        None if entry["fold"].is_null else entry["fold"].integer(0, _MOST_NUMBER),
        entry["division"].integer(0, _MOST_NUMBER),
        None if entry["share"].is_null else entry["share"].share(),
    )


def _part_of_split(entry: Field) -> Enclosure:
    return Enclosure(entry["split"].name(), entry["part"].name())


def _rule(entry: Field) -> Rule:
    rule = rule_in(entry)
    try:
        is_sound = Duration.of_setting(rule.setting).setting() == rule.setting
    except InputError:
        is_sound = False
    entry["setting"].require(is_sound, "is not a gap")
    return rule


def _settings(field: Field, source_rows: int) -> dict[str, Any]:
    def anchor(entry: Field) -> dict[str, Any]:
        distance = entry["earlier_by"]
        distance.require(
            re.fullmatch("-?[0-9]{1,45}(/[1-9][0-9]{0,30})?", distance.any_text()), "is no number"
        )
        row, zone = entry["row"].integer(0, source_rows - 1), entry["zone"].integer(-DAY, DAY)
        return {"row": row, "earlier_by": distance.value, "zone": zone}

    def cuts(entry: Field) -> dict[str, Any]:
        return {role: anchor(cut) for role, cut in entry.members(HELD_OUT).items()}

    readers = {**public.SETTINGS, "cuts": cuts, "start": anchor}
    return {name: readers[name](entry) for name, entry in field.members(list(readers)).items()}


def _details(field: Field) -> dict[str, Any]:
    def stratum(entry: Field) -> Any:
        if isinstance(entry.value, dict):
            return {"column": entry["column"].any_text(), "count": entry["count"].integer(2, 2**63 - 1)}
        return entry.value if isinstance(entry.value, bool) else entry.any_text()

    details: dict[str, Any] = {
        "role": field["role"].choice(ROLES),
        **{name: field[name].flag() for name in ("role_declared", "test_is_separate")},
        **{name: field[name].optional_name() for name in ("view_name", "parent")},
    }
    stratify = field.optional("stratify", False)
    is_list = isinstance(stratify.value, list)
    details["stratify"] = list(map(stratum, stratify.items())) if is_list else stratum(stratify)
    if field.has("adopted_column"):
        details["adopted_column"] = field["adopted_column"].any_text()
    return details


def _reading(field: Field) -> dict[str, Any]:
    """No option names a file. The readers of tables check the values of theirs."""
    if not field.has("format"):
        options = field.members(public.TABLE_OPTIONS)
        return {
            name: entry.texts() if name == "missing" else _scalar(entry) for name, entry in options.items()
        }
    form = field["format"].choice(("catalogue", "mnist", FOLDER_FORMAT))
    if form == "catalogue":
        return {"format": form, "name": field["name"].choice(CATALOGUE_LABELS)}
    if form == "mnist":
        return {"format": form, "part": field["part"].choice(("train", "test"))}
    groups: Mapping[str, str] = {name: entry.name() for name, entry in field["groups"].members().items()}
    label, pattern = field["label"].optional_name(), field["pattern"].texts()
    return {"format": form, "label": label, "groups": groups, "pattern": pattern}


def _scalar(field: Field) -> Any:
    return field.value if isinstance(field.value, int) else field.name()


def _moment(field: Field) -> datetime:
    try:
        moment = datetime.fromisoformat(field.any_text())
    except ValueError:
        raise field.fault("is not a time") from None
    field.require(moment.tzinfo is None and moment.year < 9999, "is not a plain time in UTC")
    return moment


def _metric(entry: Field) -> Metric:
    text = entry["text"] if entry.has("text") else entry["value"]
    if not entry.has("text"):
        text.value = json.dumps(text.value, ensure_ascii=False)
    return Metric(entry["name"].name(), _moment(entry["logged_at"]), json_text(text))


def _search(entry: Field) -> str:
    hits = tuple(
        Hits(
            found["seen"].name(),
            found["held_out"].name(),
            tuple(row.integer(0, 2**53) for row in found["row_ids"].items()),
        )
        for found in entry["hits"].items()
    )
    return search_in(entry)._replace(hits=hits).to_json()
