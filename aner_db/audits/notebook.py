"""A registry, a history and a view as tables for a notebook. Nothing is audited, loaded or written."""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping
from datetime import datetime
from typing import Any

import numpy as np
import pyarrow as pa

from aner_db.audits.display import Table, as_card, shortened
from aner_db.audits.given_parts import class_counts
from aner_db.data.view import View
from aner_db.errors import RegistryError, counted, listed, quoted
from aner_db.store import histories, splits
from aner_db.store.database import Database
from aner_db.store.histories import Identity

_MOST_LINES = 20
_LONGEST_CELL = 100

# For each listing, the columns to show and their titles.
_SPLITS = {"name": "split", "kind": "kind", "row_count": "rows", "fold_count": "folds"}
_SPLITS |= {"fingerprint": "fingerprint", "created_at": "made (UTC)"}
_HISTORIES = {"name": "history", "uses": "uses", "fits": "fits", "selections": "selections", "tests": "tests"}
_HISTORIES |= {"created_at": "started (UTC)"}
_USES = {"step": "step", "purpose": "purpose", "view_name": "view", "row_count": "rows", "key": "key"}
_USES |= {"inherited_from": "inherited from", "metrics": "metrics", "recorded_at": "recorded (UTC)"}


def of_registry(database: Database) -> str:
    def read() -> tuple[str, list[Table]]:
        stored, kept = splits.listing(database), histories.listing(database)
        summary = f"{counted(len(stored), 'split')}, {counted(len(kept), 'history')}"
        return summary, [_latest(stored, _SPLITS), _latest(kept, _HISTORIES)]

    return _stored_card(f"Registry {quoted(database.path) if database.path else 'in memory'}", read)


def of_history(database: Database, identity: Identity) -> str:
    def read() -> tuple[str, list[Table]]:
        uses = histories.uses_of(database, identity)
        return f"{counted(len(uses), 'use')} in {database.describe()}", [_latest(uses, _USES)]

    return _stored_card(f"History {quoted(identity.name)}", read)


def of_view(view: View) -> str:
    """It shows no row: to look at held-out ones would be a use that no history records."""
    context, source = view.context, view.context.origin.loaded
    facts = {"role": view.role(), "rows": f"{len(view):,} of {context.origin.row_count:,}"}
    for key in context.keys_of_groups:
        sizes = np.bincount(key.annotation.codes_at(view.rows) + 1, minlength=1)
        missing = f", {counted(int(sizes[0]), 'row')} without one" if sizes[0] else ""
        facts[f"key {quoted(key.name)}"] = counted(int(np.count_nonzero(sizes[1:])), "group") + missing
    if len(view) and (period := view.period()):
        facts["time"] = " to ".join(period)
    if (weights := view.weights()) is not None:
        facts["weight"] = f"{sum(weights.tolist()):,}"
    if context.columns.target is not None:
        facts["target"] = quoted(context.columns.target)
    if source is not None:
        facts["columns"] = f"{len(source.column_names):,}: {listed(source.column_names, 8)}"
    facts["fingerprint"] = view.fingerprint()[:8]
    about = Table(["view", ""], [[_cut(name), _cut(fact)] for name, fact in facts.items()], "ll")
    return _card(
        f"Dataset {context.name or view.role()}", [], [shortened(about, _MOST_LINES), _classes(view)]
    )


def _classes(view: View) -> Table:
    counts = class_counts(view)
    commonest = np.argsort(-counts, kind="stable")[:_MOST_LINES]
    names = view.classes()[commonest].tolist() if len(counts) else []
    lines = [
        [_cut(str(name)), f"{count:,}", f"{count / max(len(view), 1):.1%}"]
        for name, count in zip(names, counts[commonest].tolist(), strict=True)
    ]
    if len(counts) > len(lines):
        lines.append([f"({len(counts) - len(lines):,} more)", "", ""])
    return Table(["class" if view.context.label_sets is None else "label", "rows", "share"], lines, "lrr")


def _stored_card(title: str, read: Callable[[], tuple[str, list[Table]]]) -> str:
    try:
        summary, tables = read()
    except RegistryError as error:  # a notebook would print a traceback in place of the object
        return _card(title, str(error).splitlines(), [])
    return _card(title, [summary], tables)


def _card(title: str, facts: list[str], tables: list[Table]) -> str:
    return as_card(_cut(title, 250), "", "not checked", facts, [table for table in tables if table.lines])


def _latest(listing: pa.Table, titles: Mapping[str, str]) -> Table:
    """Its last lines, without the columns that they leave empty."""
    earlier = max(0, len(listing) - _MOST_LINES)
    shown = listing.slice(earlier)
    names = [name for name in titles if shown[name].null_count < len(shown)]
    lines = [[_cell(name, line[name]) for name in names] for line in shown.select(names).to_pylist()]
    if earlier:
        lines.insert(0, [f"({earlier:,} earlier)", *[""] * (len(names) - 1)])
    align = "".join("r" if pa.types.is_integer(shown[name].type) else "l" for name in names)
    return Table([titles[name] for name in names], lines, align)


def _cell(column: str, value: Any) -> str:
    if value is None:
        return ""
    if isinstance(value, datetime):
        return f"{value:%Y-%m-%d %H:%M}"
    if column == "metrics":
        # Numbers first, so that a long list cannot push them out of the cell.
        metrics = sorted(json.loads(value).items(), key=lambda item: not isinstance(item[1], int | float))
        value = ", ".join(f"{name} {_metric(metric)}" for name, metric in metrics[:_MOST_LINES])
    return f"{value:,}" if isinstance(value, int) else value[:8] if column == "fingerprint" else _cut(value)


def _metric(value: Any) -> str:
    if isinstance(value, list) and all(isinstance(item, float) for item in value):
        return f"[{', '.join(map(_metric, value[:_MOST_LINES]))}]"
    return f"{value:.4g}" if isinstance(value, float) else json.dumps(value, ensure_ascii=False)


def _cut(text: str, most: int = _LONGEST_CELL) -> str:
    return text if len(text) <= most else text[:most] + "..."
