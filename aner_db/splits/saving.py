"""Stores any plan, under its name or one that is made from its request."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Callable

from aner_db.arguments import name_text
from aner_db.data.view import View
from aner_db.errors import collecting_doubts, printable, quoted, warn
from aner_db.records.plans import Plan, SplitContents, SplitHeader, parts_fingerprint, split_uid
from aner_db.splits.eligible import Draft
from aner_db.splits.stored import StoredSplit
from aner_db.store import splits as stored_splits


def save(name: str | None, planner: Callable[[], Draft]) -> StoredSplit:
    """Plan a split and store it with its doubts, unless the registry has it already."""
    name = None if name is None else name_text(name, "the name of a split")
    with collecting_doubts() as raised:
        view, plan = planner()
    context = view.context
    doubts = tuple(dict.fromkeys((*context.doubts, *raised)))
    contents = SplitContents(
        view.keyed_set(),
        (*context.classes(), *plan.strata),
        plan.parts,
        context.enclosures,
        doubts,
        context.load_record(),
        context.searches,
    )
    asked = header_of(name, view, plan)
    stored = stored_splits.save(context.database, asked, contents, named=name is not None)
    if name is not None:
        _warn_of_other_columns(stored, asked)
    return StoredSplit(context.database, stored, (view.changed(doubts=doubts), plan.parts))


def header_of(name: str | None, view: View, plan: Plan) -> SplitHeader:
    fingerprint = parts_fingerprint(plan.parts)
    request = _request(view, plan, fingerprint)
    name = name or f"{plan.kind}-{request[:10]}"
    return SplitHeader(
        split_uid(request, name),
        name,
        plan.kind,
        request,
        fingerprint,
        view.source_sha256(),
        tuple(part.slot for part in plan.parts),
        plan.rules,
        plan.algorithm,
        plan.seed,
        plan.settings,
        plan.extends,
        {**view.context.to_details(), **plan.details},
    )


def _request(view: View, plan: Plan, fingerprint: str) -> str:
    """Automatic names come from this digest, so it must never change for a released request."""
    settings = {
        **plan.settings,
        "kind": plan.kind,
        "seed": plan.seed,
        "algorithm": plan.algorithm,
        "extends": plan.extends and plan.extends.name,
    }
    context = view.context
    firsts = (context.labels, plan.strata[0].annotation if plan.strata else None, context.groups, context.ids)
    keys, more_classes = (
        context.keys_of_groups,
        [named for named in context.classes() if named.kind != "label"],
    )
    others = (
        *plan.strata[1:],
        *(keys if len(keys) > 1 or not context.groups else ()),
        *context.times,
        *more_classes,
    )
    inputs = [
        fingerprint,
        context.namespace,
        *(annotation and annotation.content_fingerprint for annotation in firsts),
        *([named.kind, named.name, named.annotation.content_fingerprint] for named in others),
        *context.terms,
    ]
    return hashlib.sha256(json.dumps([settings, inputs], sort_keys=True).encode()).hexdigest()


def _warn_of_other_columns(stored: SplitHeader, asked: SplitHeader) -> None:
    """They change no membership, so the request is the same, but a reopened split gives the stored ones."""
    for option in ("target", "features", "exclude"):
        was, now = (json.dumps(header.details["columns"][option]) for header in (stored, asked))
        if was != now:
            warn(
                f"the split {quoted(stored.name)} was stored with another {option}=, "
                "which reopening it will use.",
                found=printable(f"{was} then, and {now} now."),
                fix="store this one under another name.",
            )
