"""Runs the rules, and gives a column that one has explained to no other."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from aner_db.audits.advice.copies import find_copies
from aner_db.audits.advice.features import find_giveaways, find_identifiers
from aner_db.audits.advice.findings import KINDS, Advice, Finding, Wording
from aner_db.audits.advice.groups import find_groups
from aner_db.audits.advice.sample import Piece, Sample
from aner_db.audits.advice.shift import find_shifts
from aner_db.audits.advice.times import find_time, time_columns
from aner_db.audits.advice.values import Values
from aner_db.data.view import View
from aner_db.records.plans import HELD_OUT, LEFT_OUT
from aner_db.records.rows import union_of_sets
from aner_db.splits.stored import StoredSplit


def advise_view(view: View, *, flags: bool = False) -> Advice:
    """With `flags`, the messages name the options of the command line."""
    return advise_parts({"train": view}, flags=flags)


def advise_parts(parts: Mapping[str, View], *, flags: bool = False) -> Advice:
    """The views are named by their roles, or are folds. They may come from several sources."""
    names = sorted((name for name in parts if len(parts[name])), key=lambda name: name != "train")
    pieces = [Piece(name, parts[name].context, parts[name].row_set) for name in names]
    return _advise(Sample.of(pieces), Wording(flags)) if pieces else Advice()


def advise_split(split: StoredSplit, *, flags: bool = False) -> Advice:
    """It needs the data, so that of a reopened split is read again."""
    context, parts = split.view.context, [part for part in split.parts if part.slot.role != LEFT_OUT]
    if split.header.fold_count:
        trains = {slot.fold: rows for slot, rows in parts if slot.role == "train"}
        folds = [(slot.name, rows, trains.get(slot.fold)) for slot, rows in parts if slot.role in HELD_OUT]
        kept = split.view.row_set if split.header.claim("coverage") else union_of_sets([r for _, r in parts])
        sample = Sample.of([Piece("all", context, kept)], folds)
    else:
        parts.sort(key=lambda part: part.slot.role != "train")
        sample = Sample.of([Piece(slot.name, context, rows) for slot, rows in parts])
    return _advise(sample, Wording(flags))


def _advise(sample: Sample, wording: Wording) -> Advice:
    found: dict[str, list[Finding] | None] = dict.fromkeys(KINDS)  # None for a kind that is not looked at
    answers, is_folder = sample.answers, sample.context.origin.source.folder is not None
    features = [values for values in sample.columns if values.is_feature and not is_folder]
    with np.errstate(all="ignore"):  # a table may hold infinities
        times = time_columns(sample)
        found["time"] = find_time(sample, times, wording)
        explained = {own.name for own in times}
        if features:
            found["identifier"] = find_identifiers(sample, _without(features, explained), wording)
            features = _without(features, _columns_of(found["identifier"]))
        found["duplicates"] = copies = find_copies(sample, features, wording)
        if answers:
            copied = _columns_of([finding for finding in copies or () if len(finding.columns) == 1])
            found["groups"] = find_groups(sample, explained | copied, wording)
            explained |= (keys := _columns_of(found["groups"]))
            if features and (answers.classes is not None or answers.is_target):
                codes = [own.codes for own in sample.columns if own.name in keys and own.counts.max() > 1]
                found["giveaway"] = find_giveaways(sample, features, [*sample.keys, *codes], wording)
        found["shift"] = find_shifts(sample, _without(features, explained), wording)
    findings = [finding for of_kind in found.values() for finding in of_kind or ()]
    return Advice(findings, [kind for kind in KINDS if found[kind] is not None], len(sample))


def _columns_of(findings: list[Finding] | None) -> set[str]:
    return {name for finding in findings or () for name in finding.columns}


def _without(columns: list[Values], names: set[str]) -> list[Values]:
    return [values for values in columns if values.name not in names]
