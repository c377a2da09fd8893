"""Writes a split out as files. No file name holds a user's text."""

from __future__ import annotations

import contextlib
import json
import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from aner_db.data.context import keys_column
from aner_db.data.view import View
from aner_db.errors import InputError, listed, quoted
from aner_db.records.keys import Annotation
from aner_db.records.plans import LEFT_OUT, Part
from aner_db.records.times import as_values
from aner_db.sources import KEY_TYPES
from aner_db.splits.stored import StoredSplit
from aner_db.system import progress, replacing

MEMBERSHIPS, MANIFEST = "memberships.parquet", "manifest.json"
_PART_FILE = re.compile(r"(train|validation|test|fold_\d+(_train)?)(\.\w+){1,2}")


def files_in_the_way(folder: Path, view: View, parts: Iterable[str], overwrite: bool) -> list[Path]:
    """What an export of the named parts would replace, or remove as left over from an earlier export."""
    try:
        nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
        if not nearest.is_dir():
            raise InputError(f"{quoted(nearest)} is a file, and an export needs a folder.")
        if not os.access(nearest, os.W_OK):
            raise PermissionError(f"{nearest} is read-only")
        present = sorted(folder.iterdir()) if nearest is folder else []
    except OSError as error:
        raise _unwritable(folder, error) from error
    source = view.context.origin.source
    ours = {MEMBERSHIPS, MANIFEST, *_earlier_parts(folder), *(_file_name(part, view) for part in parts)}
    found = [path for path in present if path.name in ours]
    if source.would_change(folder, found):
        raise InputError(
            f"the export would change its own source, {quoted(source.path)}.", fix="choose another folder."
        )
    if found and not overwrite:
        raise InputError(
            f"{quoted(folder)} already holds {listed(path.name for path in found)}.",
            fix="choose another folder, or pass overwrite=True (--overwrite).",
        )
    strangers = [path.name for path in present if path.name not in ours and _PART_FILE.fullmatch(path.name)]
    if strangers := [name for name in strangers if name.endswith(source.suffix)]:
        raise InputError(
            f"{quoted(folder)} holds {listed(strangers)}, which would pass for a part of this split.",
            fix="choose another folder.",
        )
    return found


def _file_name(part: str, view: View) -> str:
    return part.replace(" ", "_") + view.context.origin.source.suffix


def _earlier_parts(folder: Path) -> list[str]:
    try:
        names = [part["file"] for part in json.loads((folder / MANIFEST).read_bytes())["parts"]]
        return [name for name in names if _PART_FILE.fullmatch(name)]
    except (OSError, ValueError, LookupError, TypeError):
        return []


def write(split: StoredSplit, folder: Path, overwrite: bool) -> list[Path]:
    import pyarrow.parquet as pq

    view, parts = split.view, _parts_to_write(split)
    source = view.context.origin.source
    titles = [part.slot.name for part in parts]
    names = [_file_name(title, view) for title in titles]
    written = [folder / name for name in (*names, MEMBERSHIPS, MANIFEST)]
    try:
        replaced = files_in_the_way(folder, view, titles, overwrite)
        folder.mkdir(parents=True, exist_ok=True)
        # Nothing takes its name until everything is written, and the manifest comes last.
        with (
            contextlib.ExitStack() as stack,
            progress("Exporting", sum(part.rows.row_count for part in parts), "row") as bar,
        ):
            manifest, memberships, *part_files = [
                stack.enter_context(replacing(path)) for path in reversed(written)
            ]
            for part, path in zip(parts, reversed(part_files), strict=True):
                source.write(part.rows.row_ids(), path)
                bar.update(part.rows.row_count)
            with memberships.open("wb") as file:  # Arrow would take a path with a colon for a URL
                pq.write_table(_memberships(view, split.parts_and_rests()), file)
            manifest.write_text(json.dumps(_manifest(split, names), indent=2) + "\n", encoding="utf-8")
        for stale in set(replaced) - set(written):
            stale.unlink()
    except OSError as error:
        raise _unwritable(folder, error) from error
    return written


def _parts_to_write(split: StoredSplit) -> list[Part]:
    return [part for part in split.parts if part.slot.role != LEFT_OUT]


def _unwritable(folder: Path, error: OSError) -> InputError:
    return InputError(f"the export to {quoted(folder)} could not be written.", found=quoted(error))


def _memberships(view: View, parts: Sequence[Part]) -> pa.Table:
    """A line for each row, and for each division if there are several."""
    ids, groups, keys = view.context.ids, view.context.groups, view.context.keys_of_groups
    rows = np.concatenate([part.rows.row_ids() for part in parts])
    order = np.argsort(rows, kind="stable")
    numbers = np.arange(len(parts), dtype=np.int32).repeat([part.rows.row_count for part in parts])
    rows, numbers = rows[order], numbers[order]
    nothing = pa.nulls(len(rows), pa.string())
    return pa.table(
        {
            "row_id": rows,
            "id": nothing if ids is None else keys_column(ids, rows),
            "role": pa.array([part.slot.role for part in parts]).take(numbers),
            "fold": pa.array([part.slot.fold for part in parts], pa.int32()).take(numbers),
            "id_type": nothing if ids is None else pa.array(KEY_TYPES).take(ids.types[ids.codes_at(rows)]),
            "group_key": nothing if groups is None else keys_column(groups, rows),
            **{f"key.{key.name}": keys_column(key.annotation, rows) for key in keys if len(keys) > 1},
            **{
                time.kind: _times_column(time.annotation, rows)
                for time in view.context.times
                if time.kind != "per"
            },
        }
    )


def _times_column(times: Annotation, rows: np.ndarray) -> pa.Array:
    values = pa.array(as_values(times.numbers_at(rows), times.unit))
    return values.cast(pa.timestamp("us", "UTC")) if times.unit == "utc" else values


def _manifest(split: StoredSplit, names: list[str]) -> dict[str, Any]:
    view, parts = split.view, _parts_to_write(split)
    columns = view.context.columns
    return {
        "manifest_version": 1,
        "name": split.header.name,
        "kind": split.header.kind,
        **split.provenance(),
        "columns": {
            "label": columns.label,
            "target": columns.target,
            "groups": columns.group_title,
            "id": columns.id_title,
            **({"keys": view.group_names()} if len(view.group_names()) > 1 else {}),
            **{
                named.kind: named.name
                for named in (*view.context.times, *view.context.classes())
                if named.kind != "label"
            },
        },
        "namespace": view.context.namespace or None,
        "memberships": MEMBERSHIPS,
        "parts": [
            {
                "file": name,
                "role": part.slot.role,
                "fold": part.slot.fold,
                "rows": part.rows.row_count,
                "fingerprint": part.rows.fingerprint,
            }
            for name, part in zip(names, parts, strict=True)
        ],
    }
