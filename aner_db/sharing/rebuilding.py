"""Rebuilds a published folder as a registry, as far as the data allows, and notes each fault and gap."""

from __future__ import annotations

import warnings
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from aner_db.data.context import Context, LazySource
from aner_db.data.view import View
from aner_db.errors import AnerError, InputError, LeakageWarning, LimitError, counted, listed, quoted
from aner_db.history.row_bytes import KEY_KINDS
from aner_db.limits import Limits
from aner_db.records.keys import (
    COUNTS,
    GROUP_KINDS,
    TIME_KINDS,
    KeyedSet,
    NamedAnnotation,
    Rule,
    first_of_kind,
)
from aner_db.records.label_sets import LabelSets
from aner_db.records.plans import SplitContents, SplitHeader
from aner_db.records.searches import Search
from aner_db.records.uses import HistoryRecord, Load, UseRecord
from aner_db.sharing import replanning
from aner_db.sharing.contents import (
    Fault,
    Key,
    Published,
    PublishedHistory,
    PublishedSplit,
    PublishedView,
    one_line,
)
from aner_db.sharing.cross_checks import cross_check, in_order
from aner_db.sharing.folder import FolderReader, file_names
from aner_db.sharing.keyring import Keyring, with_label_columns
from aner_db.sharing.matching import match
from aner_db.sharing.reading import NewerFormatError
from aner_db.splits.saving import header_of
from aner_db.splits.stored import StoredSplit
from aner_db.store import merging
from aner_db.store.database import Database
from aner_db.store.merging import Holdings, SplitRecord


class Rebuilt:
    """`database` has no triggers, so that the audits get to name every culprit."""

    def __init__(self, folder: Path, data: Any, limits: Limits) -> None:
        self.database, self._limits = Database("scratch"), limits
        self.faults: list[Fault] = []
        self.notes: list[str] = []  # to weigh, though they undermine no check
        self.lacking: list[tuple[Published, Key]] = []  # keys that could not be rebuilt, or compared
        self.unselected: list[tuple[Published, str]] = []  # each with the reason
        self.selected: set[str] = set()  # the uids of the splits that were planned again
        self.from_arrays: set[str] = set()  # and of those that have no plan
        self.cut_short: list[Published] = []  # histories whose later uses could not be followed
        self._loaded: set[str] = set()  # the sources whose way of loading is stored
        self._parents: dict[str, StoredSplit] = {}

        read = self._read(folder)
        self._names = {file.uid: file.name for file in reversed(read)}
        self.files = _with_distinct_names(read)
        self.twins = [own.title for own, now in zip(read, self.files, strict=True) if own.name != now.name]
        self.sources = {source.sha256: source for file in self.files for source in file.sources}
        cross_check(self.files, self.faults, self.notes)
        # The doubts that reading raises were stored with the split, and are published with it.
        with warnings.catch_warnings(action="ignore", category=LeakageWarning):
            self._find_data(data)
            for file in self.files:
                for view in _views(file):
                    self._fail("data", file, self._keyring.learn(view))
            for split in in_order(self.files, self.faults):
                self._add_split(split)
            for file in self.files:
                if isinstance(file, PublishedHistory):
                    self._add_history(file)

    def holdings(self) -> Holdings:
        """Under their published names, and each once, though two branches may have a file for it."""
        found, names = merging.read_all(self.database), self._names
        return replace(
            found,
            splits=[
                split._replace(header=replace(split.header, name=names[split.uid])) for split in found.splits
            ],
            histories=[replace(history, name=names[history.uid]) for history in found.histories],
        )

    def why_lacking(self, key: Key) -> str:
        reason = self._keyring.unreadable.get(key)
        return f"cannot be read: {reason}" if reason else "is not a column"

    def _fail(self, check: str, file: Published, details: Iterable[str]) -> None:
        self.faults += [
            Fault(check, file.name, f"{file.title}: {detail}") for detail in dict.fromkeys(details)
        ]

    def _read(self, folder: Path) -> list[PublishedSplit | PublishedHistory]:
        names, reader, files = file_names(folder), FolderReader(folder, self._limits), []
        if not names:
            raise InputError(
                f"the folder {quoted(folder)} holds no published split or history.",
                fix="name a folder that publish() (`aner-db publish`) wrote.",
            )
        for name in names:
            try:
                files.append(reader.read(name))
                self._fail("files", files[-1], (f"{edit}, in {quoted(name)}" for edit in files[-1].edits))
            except NewerFormatError:
                raise
            except InputError as error:
                self.faults.append(Fault("files", name, one_line(error)))
        return files

    def _find_data(self, data: Any) -> None:
        matches = match(data, list(self.sources.values()), self._limits)
        self.found = {sha256: source for sha256, source in matches.found.items() if sha256 in self.sources}
        for file in self.files:
            for sha256, rows, _ in file.sources:
                known = self.found[sha256].row_count if sha256 in self.found else self.sources[sha256].rows
                if rows != known:
                    self._fail("files", file, [f"its source {sha256[:12]} has {known:,} rows, not {rows:,}"])
                    self.found.pop(sha256, None)
        self._keyring = Keyring(self.found, matches.contexts)
        missing = [source for sha256, source in self.sources.items() if sha256 not in self.found]
        for stray in matches.strays:
            if not missing:
                self.notes.append(f"{stray.title} is the source of nothing that is published here.")
                continue
            source = min(missing, key=lambda source: abs(source.rows - stray.row_count))
            users = [
                (f, view) for f in self.files for view in _views(f) if view.source_sha256 == source.sha256
            ]
            if source.rows != stray.row_count:
                how = f"it has {counted(stray.row_count, 'row')}, not {source.rows:,}"
            elif keys := users and self._keyring.differing(users[0][1], stray):
                how = f"it differs in {listed(keys)}"
            else:
                how = "it has as many rows, and differs in a value or a column"
            detail = f"{stray.title} is not the source {source.sha256[:12]}"
            detail += f" of {users[0][0].title}: {how}" if users else f": {how}"
            self.faults.append(Fault("data", str(stray.path or "the data"), detail))

    def _add_split(self, split: PublishedSplit) -> None:
        header = replace(split.header, name=split.name, settings=replanning.settings_to_store(split.header))
        rows, view = split.view.keyed.row_set, self._view(split)
        if view is None:
            self.unselected.append((split, "needs its data and all its keys"))
        else:
            header = self._select_again(split, view) or replace(
                header, details={**view.context.to_details(), **header.details}
            )
        lost = _with_dependents(self._lost(split, split.view), split.view.keys)
        named = self._named(split.view, lost)
        eligible = _keyed(split.view, named, lost)
        header = replace(header, rules=_kept(header.rules, lost))
        classes = tuple(entry for entry in named if entry.kind not in KEY_KINDS)
        record = SplitRecord(header, SplitContents(eligible, classes, split.parts, split.enclosures))
        loads = [] if view is None else [(rows, view.context.load_record())]
        if self._store(split, Holdings(splits=[record], remarks=split.remarks, loads=loads)):
            self._loaded.add(header.source_sha256)
            if view is not None and not any(fault.culprit == split.name for fault in self.faults):
                self._parents[split.uid] = StoredSplit(
                    self.database, header, (view.changed(rows), split.parts)
                )

    def _view(self, split: PublishedSplit) -> View | None:
        """The view that was split, if the data gives all of it."""
        published, details = split.view, split.header.details
        rows, source = published.keyed.row_set, self.found.get(published.source_sha256)
        keys = [key for key in published.keys if not key.kind.startswith("stratum")]
        named = [entry for key in keys if (entry := self._keyring.find(key, rows))]
        if source is None or len(named) < len(keys):
            return None
        sets, reading = first_of_kind(named, "label_sets"), self.sources[source.sha256].reading
        searches = (Search.from_json(remark.detail) for remark in split.remarks if remark.kind == "search")
        context = Context(
            LazySource(source.sha256, source.row_count, self._limits, source=source),
            self.database,
            with_label_columns(published, source),
            details["role"],
            first_of_kind(named, "label"),
            tuple(entry for entry in named if entry.kind in GROUP_KINDS),
            first_of_kind(named, "id"),
            published.keyed.namespace,
            details["role_declared"],
            details["test_is_separate"],
            catalogue=reading.get("name"),
            name=details["view_name"],
            enclosures=split.enclosures,
            times=tuple(entry for entry in named if entry.kind in TIME_KINDS),
            terms=published.keyed.terms,
            label_sets=LabelSets.of(sets) if sets else None,
            weights=next((entry for entry in named if entry.kind == "weight"), None),
            searches=tuple(search for search in searches if search.is_key),
        )
        return View(context, rows.row_ids(), rows)

    def _select_again(self, split: PublishedSplit, view: View) -> SplitHeader | None:
        """The header in full, with the cuts and the values of folds, if the planner agrees with the file."""
        extends, parent = split.header.extends, None
        if replanning.is_from_an_array(split.header):
            self.from_arrays.add(split.uid)
            return None
        if extends is not None:
            if (stored := self._parents.get(extends.uid)) is None:
                self.unselected.append((split, "extends one that could not be rebuilt"))
                return None
            # The request has the name that the parent had then, which a merge may have changed.
            parent = StoredSplit(
                self.database, replace(stored.header, name=extends.name), (stored.view, stored.parts)
            )
        if (planner := replanning.planner(split, view, parent)) is None:
            self.unselected.append((split, f"has no planner here for {quoted(split.header.algorithm)}"))
            return None
        try:
            planned, plan = planner()
        except LimitError:
            raise
        except AnerError as error:
            self._fail("selection", split, [f"its request is refused: {one_line(error)}"])
            return None
        made = header_of(split.name, planned, plan)
        self._keyring.add(plan.strata)
        differences = list(replanning.differences(split, plan, made, view))
        self._fail("selection", split, differences[:2])
        self.selected.add(split.uid)
        return None if differences else replace(made, uid=split.uid)

    def _add_history(self, history: PublishedHistory) -> None:
        """A key that one use lacks is taken from all, or they could not be compared."""
        views, uses = _views(history), history.uses
        lost = [key for view in views for key in self._lost(history, view)]
        names = {tuple(key.name for key in view.keys if key.kind == "group") for view in views}
        kinds = {key.kind for key in lost if key.kind != "group" or len(names) > 1}
        if lost and any(COUNTS in view.keyed.terms for view in views):  # whose groups stand in for ids
            kinds.add("id")
        everywhere = [key for view in views for key in view.keys]
        lost += [key for key in everywhere if key.kind in kinds or key[:2] in {own[:2] for own in lost}]
        lost = _with_dependents(lost, everywhere)
        if "id" in kinds and len(history.sources) > 1:  # what a release frees in other sources rests on ids
            uses = uses[: next((n for n, use in enumerate(uses) if use.record.purpose == "release"), None)]
            self.cut_short += [history] if len(uses) < len(history.uses) else []
        keyed = {view: _keyed(view, self._named(view, lost), lost) for view in views}
        records = tuple(self._use(use.record, use.view, keyed[use.view]) for use in uses)
        uids = {history.uid, *(use.uid for use in records)}
        remarks = [remark for remark in history.remarks if remark.subject_uid in uids]
        record = HistoryRecord(history.uid, history.name, records)
        self._store(history, Holdings(histories=[record], remarks=remarks))

    def _use(self, use: UseRecord, view: PublishedView, keyed: KeyedSet) -> UseRecord:
        source, load = self.found.get(view.source_sha256), None
        if source is not None and view.source_sha256 not in self._loaded:
            titles = view.columns.group_title, view.columns.id_title
            load = Load(None if source.path is None else str(source.path), source.read_options, None, *titles)
        columns = None if view.is_guess else view.columns.of_keys()
        return replace(use, seen=replace(use.seen, rows=keyed, load=load, key_columns=columns))

    def _lost(self, file: Published, view: PublishedView) -> list[Key]:
        lost = [key for key in view.keys if self._keyring.find(key, view.keyed.row_set) is None]
        self.lacking += [(file, key) for key in lost]
        return lost

    def _named(self, view: PublishedView, lost: Collection[Key]) -> list[NamedAnnotation]:
        found = (self._keyring.find(key, view.keyed.row_set) for key in view.keys if key not in lost)
        return [entry for entry in found if entry]

    def _store(self, file: Published, holdings: Holdings) -> bool:
        try:
            merging.merge(self.database, holdings)
        except AnerError as error:
            found = str(error).partition("Found: ")[2].partition("\n")[0]
            self._fail("files", file, [(found or one_line(error)).removesuffix(".")])
            return False
        return True


def _views(file: Published) -> list[PublishedView]:
    if isinstance(file, PublishedSplit):
        return [file.view]
    assert isinstance(file, PublishedHistory)
    return list(dict.fromkeys(use.view for use in file.uses))


def _with_distinct_names(
    files: Sequence[PublishedSplit | PublishedHistory],
) -> list[PublishedSplit | PublishedHistory]:
    """Two branches may each have published a "main"."""
    retired = {remark.subject_uid for file in files for remark in file.remarks if remark.kind == "retired"}
    counts = Counter(key[:2] for key in {(f.noun, f.name, f.uid) for f in files if f.uid not in retired})
    return [
        replace(f, name=f"{f.name} ({f.uid[:8]})")
        if f.uid not in retired and counts[f.noun, f.name] > 1
        else f
        for f in files
    ]


def _with_dependents(lost: Sequence[Key], keys: Sequence[Key]) -> list[Key]:
    """An order in time needs its time, its ends and what it is kept per."""
    has_lost_time = any(key.kind in TIME_KINDS for key in lost)
    return [*lost, *(key for key in keys if has_lost_time and key.kind in TIME_KINDS)]


def _keyed(view: PublishedView, named: Iterable[NamedAnnotation], lost: Sequence[Key]) -> KeyedSet:
    keys = tuple(entry for entry in named if entry.kind in KEY_KINDS)
    return replace(view.keyed, keys=keys, terms=_kept(view.keyed.terms, lost))


def _kept(rules: Iterable[Rule], lost: Sequence[Key]) -> tuple[Rule, ...]:
    """Those that can be checked without these keys."""
    rule_of = {**dict.fromkeys(GROUP_KINDS, "apart"), "stratum": "classes"}
    gone = {(rule_of.get(key.kind), key.name) for key in lost}
    has_lost_time = any(key.kind in TIME_KINDS for key in lost)
    return tuple(r for r in rules if r[:2] not in gone and not (has_lost_time and r.rule == "time_order"))
