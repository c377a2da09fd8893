"""The commands that look at what a registry holds."""

from __future__ import annotations

import json
from argparse import Namespace
from typing import Any

import pyarrow as pa

import aner_db as ad
from aner_db.cli import similar
from aner_db.cli.outcome import Outcome, of_audit, table_text, wrote
from aner_db.errors import InputError, RegistryError, listed, printable, quoted
from aner_db.facade import unwrap
from aner_db.records.plans import LEFT_OUT
from aner_db.splits.stored import StoredSplit

_SHOWN = {
    "sources": ["source_sha256", "path", "row_count", "label_column", "group_column", "id_column"],
    "splits": [
        "name",
        "kind",
        "algorithm",
        "row_count",
        "validation",
        "test",
        "fold_count",
        "seed",
        "extends",
        "created_at",
    ],
    "histories": ["name", "uses", "fits", "selections", "tests", "inherited", "created_at"],
    "retired": ["subject_type", "subject", "reason", "retired_at"],
    "parts": ["fold", "value", "role", "row_count", "group_count", "fingerprint"],
    "left_out": ["fold", "row_count", "fingerprint"],
    "uses": ["step", "purpose", "view_name", "row_count", "inherited_from", "recorded_at", "metrics"],
}


def opened(arguments: Namespace) -> ad.Registry:
    return ad.connect(arguments.registry, read_only=True, timeout=arguments.timeout)


def named(db: ad.Registry, name: str) -> tuple[bool, bool]:
    """Whether there is a split of this name, and whether there is a history."""
    splits, histories = db.splits()["name"].to_pylist(), db.histories()["name"].to_pylist()
    if name not in splits and name not in histories:
        raise RegistryError(
            f"the registry has no split or history named {quoted(name)}.",
            found=f"it has {listed([*splits, *histories], 10) or 'neither'}.",
        )
    return name in splits, name in histories


def show(arguments: Namespace) -> Outcome:
    """List the sources, splits and histories of a registry, or describe one."""
    name, tables = arguments.name, {}
    data: dict[str, Any] = {}
    with opened(arguments) as db:
        is_split, is_history = (False, False) if name is None else named(db, name)
        if name is None:
            sources = db.sql("FROM source_files ORDER BY path, source_sha256")
            tables = {"sources": sources, "splits": db.splits(), "histories": db.histories()}
            if len(retired := db.sql("FROM retirements ORDER BY retired_at, subject")):
                tables["retired"] = retired
        if is_split:
            split = db.split(name)
            data["provenance"] = split.provenance()
            tables |= _parts(db, name, unwrap(split))
        if is_history:
            tables["uses"] = db.history(name).uses()
    sections = [
        f"{title.capitalize().replace('_', ' ')}\n{_brief(table, _SHOWN[title])}"
        for title, table in tables.items()
    ]
    if is_split:
        facts = (
            f"{key:<18} {json.dumps(value, ensure_ascii=False)}" for key, value in data["provenance"].items()
        )
        sections.insert(0, "\n".join(map(printable, facts)))
    return Outcome(
        "\n\n".join(sections), data | {title: table.to_pylist() for title, table in tables.items()}
    )


def _parts(db: ad.Registry, name: str, split: StoredSplit) -> dict[str, pa.Table]:
    """With the value that each fold holds out, and the rows that are left out, where there are any."""
    query = "FROM split_parts WHERE split = ? AND role <> ? ORDER BY fold, role <> 'train', role DESC"
    parts = db.sql(query, [name, LEFT_OUT])
    if values := split.header.details.get("fold_values"):
        parts = parts.append_column("value", [[str(values[fold]) for fold in parts["fold"].to_pylist()]])
    left = [
        {"fold": slot.fold, "row_count": rows.row_count, "fingerprint": rows.fingerprint}
        for slot, rows in split.parts_and_rests()
        if slot.role == LEFT_OUT
    ]
    return {"parts": parts, **({"left_out": pa.Table.from_pylist(left)} if left else {})}


def _brief(table: pa.Table, shown: list[str]) -> str:
    """Without empty columns, and with digests, times and metrics cut short. --json has them whole."""
    lengths = {
        "source_sha256": 16,
        "fingerprint": 16,
        "created_at": 19,
        "recorded_at": 19,
        "retired_at": 19,
        "metrics": 70,
    }
    columns = {}
    for name in filter(table.column_names.__contains__, shown):
        column = table[name]
        if name in ("validation", "test"):  # 0 is no fraction: the part is absent, or was cut in another way
            column = pa.array([share or None for share in column.to_pylist()], pa.float64())
        if name in lengths:
            column = pa.array(
                [cell and str(cell)[: lengths[name]] for cell in column.to_pylist()], pa.string()
            )
        if column.null_count < len(table):
            columns[name] = column
    return table_text(pa.table(columns), null="-") if columns else "(none)"


def audit(arguments: Namespace) -> Outcome:
    """Audit a whole registry, or one split or history, in SQL."""
    name = arguments.name
    if by := similar.chosen(arguments):
        _search(arguments, by)
    elif arguments.data is not None:
        raise InputError("--data has no effect without a search for duplicates.", fix="leave it out.")
    with opened(arguments) as db:
        if name is None:
            return of_audit(db.audit())
        is_split, is_history = named(db, name)
        if not is_split:
            return of_audit(db.history(name).audit())
        of_split = of_audit(db.split(name).audit())
        if not is_history:
            return of_split
        of_history = of_audit(db.history(name).audit())
    sound = of_split.sound and of_history.sound
    conclusive = not sound or (of_split.conclusive and of_history.conclusive)
    return Outcome(
        f"{of_split.text}\n\n{of_history.text}",
        of_split.data | {"ok": sound, "conclusive": conclusive, "history": of_history.data},
        sound,
        conclusive,
    )


def _search(arguments: Namespace, by: ad.Similar) -> None:
    """The split keeps the result. The registry is free while the search runs."""
    if arguments.name is None or not named(opened(arguments), arguments.name)[0]:
        raise InputError(
            "a search for duplicates needs the name of a split.",
            fix="give one; a history is searched at its test, with record_test(view, duplicates=...).",
        )
    db = ad.connect(arguments.registry, timeout=arguments.timeout)
    db.split(arguments.name, data=arguments.data).audit(duplicates=by)


def sql(arguments: Namespace) -> Outcome:
    """Run one query on a registry."""
    table = opened(arguments).sql(arguments.query)
    if arguments.json and len(set(table.column_names)) < table.num_columns:
        raise InputError("JSON cannot hold two columns of one name.", fix="name each with AS.")
    try:
        return Outcome("", table.to_pylist()) if arguments.json else Outcome(table_text(table), None)
    except (ValueError, OverflowError, pa.ArrowException) as error:  # such as the date 'infinity'
        raise InputError(
            "the result cannot be printed.", found=quoted(error), fix="cast its columns to VARCHAR."
        ) from error


def report(arguments: Namespace) -> Outcome:
    """Write one self-contained HTML report on a registry."""
    return _of_file(opened(arguments).report(arguments.out, overwrite=arguments.overwrite))


def backup(arguments: Namespace) -> Outcome:
    """Copy a registry consistently, triggers included, while others write to it."""
    return _of_file(opened(arguments).backup(arguments.out, overwrite=arguments.overwrite))


def _of_file(path: object) -> Outcome:
    return Outcome(wrote([path]), {"file": str(path)})
