"""What a grown table must have in common with the split that is carried over to it."""

from __future__ import annotations

from dataclasses import replace

from aner_db.data.view import View
from aner_db.errors import InputError, listed, printable, quoted, warn
from aner_db.records.keys import COUNTS, Rule, first_of_kind, shared_names
from aner_db.records.plans import SplitHeader
from aner_db.records.times import UNIT_TITLES, comparable
from aner_db.splits.eligible import Eligible
from aner_db.splits.stored import StoredSplit


def eligible_as_before(split: StoredSplit, grown: View) -> Eligible:
    """The grown table's rows, bound by all that bound those of the split."""
    header, old = split.header, split.view
    _require_same_keys(old, grown, header)
    enclosures = tuple(dict.fromkeys((*old.context.enclosures, *grown.context.enclosures)))
    grown = _without_split_column(split, grown.changed(database=split.database, enclosures=enclosures))
    holds_out_test = any(slot.role == "test" for slot in header.layout)
    eligible = Eligible(grown, (), _group_aware(split), holds_out_test=holds_out_test)
    _share_as_before(eligible, split)
    return eligible


def _group_aware(split: StoredSplit) -> bool | None:
    """None if the split had no key to keep apart, so that a grown table's duplicates still are."""
    keys = set(split.view.group_names()).difference(shared_names(split.header.rules))
    return split.header.group_aware if keys else None


def _without_split_column(split: StoredSplit, grown: View) -> View:
    """The column that a split was adopted from is neither followed nor a feature."""
    column, columns = split.header.details.get("adopted_column"), grown.context.columns
    if column is None or column not in grown.context.origin.source.column_names:
        return grown
    if column not in columns.exclude:
        warn(
            f"extend places the new rows itself, whatever column {quoted(column)} says of them.",
            fix="to follow the column, adopt() the grown table; "
            f"else load it with exclude=[{quoted(column)}].",
        )
    return grown.changed(columns=replace(columns, exclude=(*columns.exclude, column)))


def _require_same_keys(old: View, grown: View, header: SplitHeader) -> None:
    split = f"the split {quoted(header.name)}"
    if COUNTS in old.context.terms and COUNTS in grown.context.terms:
        _require_groups_to_decide(old, header)
    elif old.context.ids is None or grown.context.ids is None:
        raise InputError(
            "extend needs ids to recognise rows, and "
            f"{split if old.context.ids is None else 'the grown table'} has none.",
            fix="load both tables with id= (--id), naming a column of unique keys.",
        )
    if old.context.namespace != grown.context.namespace:
        raise InputError(
            "the grown table is in another namespace, so none of its keys would be recognised.",
            fix=f"load it with namespace={quoted(old.context.namespace or None)}.",
        )
    searched = {search.criterion for search in grown.context.searches}
    if lacking := [search.by for search in old.context.searches if search.criterion not in searched]:
        raise InputError(
            f"{split} keeps duplicates together, and the grown table was not searched for them.",
            found=f"it went by {printable(' and '.join(lacking))}.",
            fix="pass grown.with_duplicates(...) with that search, or the same flags as for split.",
        )
    was, now = ([*view.context.times, *filter(None, [view.context.weights])] for view in (old, grown))
    for kind, name, numbers, _ in was:
        theirs = first_of_kind(now, kind)
        if theirs is None and kind != "per":
            raise InputError(
                f"{split} has a {kind}, and the grown table has none.",
                fix=f"load it with {kind}={quoted(name)}.",
            )
        if theirs and kind == "time" and not comparable(numbers.unit, theirs.unit):
            raise InputError(
                f"{split} has {UNIT_TITLES[numbers.unit]}, and the grown table {UNIT_TITLES[theirs.unit]}.",
                fix="give it times of the same kind.",
            )


def _require_groups_to_decide(old: View, header: SplitHeader) -> None:
    """Counts have no ids, so only a group can tell where a row was."""
    whole = [key.name for key in old.keyed_set().of_kind("group") if not key.is_partial]
    if not header.claim("coverage") or not any(Rule("apart", name) in header.rules for name in whole):
        raise InputError(
            f"the split {quoted(header.name)} cannot be extended.",
            found="its rows are counts, which are recognised by their groups alone, and it "
            f"{'keeps no key apart' if header.claim('coverage') else 'leaves some out'}.",
            fix="make a new split of the grown table.",
        )


def _share_as_before(eligible: Eligible, split: StoredSplit) -> None:
    old, name, before = split.view.context, quoted(split.header.name), shared_names(split.header.rules)
    had, has = (
        {key.name for key in (*context.keys_of_groups, *context.times[:1])}
        for context in (old, eligible.view.context)
    )
    if lost := sorted(had.intersection(before) - has):
        raise InputError(
            f"the split {name} may share {listed(lost)}, and the grown table has no key or time of that "
            "name.",
            fix="load it with the same groups= and time=.",
        )
    new_time = set() if old.times else {time.name for time in eligible.view.context.times[:1]}
    if more := sorted(
        has.intersection(eligible.shared) - {*before} - new_time - set(shared_names(old.terms))
    ):
        raise InputError(
            f"the grown table may share {listed(more)}, and the split {name} may not.",
            fix="load it without that may_share=, or make a new split.",
        )
    eligible.share_only([*before, *new_time.intersection(eligible.shared)])
