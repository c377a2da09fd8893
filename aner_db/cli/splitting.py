"""The commands that read or write data files."""

from __future__ import annotations

import os
from argparse import Namespace
from pathlib import Path

import aner_db as ad
from aner_db.api.views import Split
from aner_db.arguments import file_path
from aner_db.audits.given import add_doubts
from aner_db.cli import kinds, loading, names
from aner_db.cli.outcome import Outcome, of_audit, wrote
from aner_db.data.sharing import checked_names
from aner_db.errors import InputError, counted, printable, quoted
from aner_db.facade import unwrap
from aner_db.records.plans import LEFT_OUT
from aner_db.splits.adoption import read_roles
from aner_db.splits.eligible import LEFT, PART_ROLES
from aner_db.splits.export import files_in_the_way
from aner_db.store.database import Database


def split(arguments: Namespace) -> Outcome:
    """Split a table, store the split and print its audit."""
    kind = kinds.chosen(arguments)
    if arguments.overwrite and arguments.out is None:
        raise InputError("--overwrite has no effect without --out.", fix="a stored split is never replaced.")
    # The registry is attached after loading, so that a refused request does not even create it.
    loaded = loading.load(arguments.file, arguments, also_exclude=arguments.adopt or arguments.adopt_folds)
    database = Database.at(arguments.registry, timeout=arguments.timeout)
    if arguments.out is not None:
        _require_room(file_path(arguments.out, "--out"), kind, loaded, arguments)
    stored = kinds.make(kind, ad.Dataset(unwrap(loaded).changed(database=database)), arguments)
    files = [] if arguments.out is None else stored.export(arguments.out, overwrite=arguments.overwrite)
    return _stored(stored, arguments.registry, files)


def _require_room(folder: Path, kind: kinds.Kind, loaded: ad.Dataset, arguments: Namespace) -> None:
    """Asked before storing, so that a refused export does not leave a stored split."""
    try:
        present = os.listdir(folder)  # noqa: PTH208 (only the names are wanted)
    except OSError:  # there is no folder yet, or files_in_the_way says what is wrong with it
        present = []
    parts = []
    if any(name.startswith((*PART_ROLES, "fold_")) for name in present):
        # The names of the parts can depend on the data, so the split is tried in the private registry.
        trial = unwrap(kinds.make(kind, loaded, arguments))
        parts = [slot.name for slot in trial.header.layout if slot.role != LEFT_OUT]
    files_in_the_way(folder, unwrap(loaded), parts, arguments.overwrite)


def check(arguments: Namespace) -> Outcome:
    """Audit a split that was made elsewhere. Stores nothing."""
    files = loading.given(arguments, PART_ROLES[:LEFT])
    form = set(loading.given(arguments, ("file", "split_column", "fold_column", "map_role", *files)))
    compared = names.all_at_commas(arguments.duplicate_columns)
    duplicates = bool(arguments.duplicates) if compared is None else compared
    if form == {"file", "fold_column"}:
        view = loading.load(arguments.file, arguments, also_exclude=arguments.fold_column)
        shared, rows = loading.may_share(arguments, view), len(view)
        audit = ad.check_folds(view, arguments.fold_column, duplicates=duplicates, may_share=shared)
    else:
        if form - {"map_role"} == {"file", "split_column"}:
            views, rows = _parts_in_column(arguments)
        elif form == set(files) and "train" in files and len(files) > 1:
            views = {role: loading.load(file, arguments) for role, file in files.items()}
            rows = sum(map(len, views.values()))
        else:
            raise InputError(
                "check takes either FILE with --split-column (and any --map-role), FILE with --fold-column, "
                "or --train with --validation, --test or both."
            )
        shared = loading.may_share(arguments, *views.values())
        audit = ad.check(**views, duplicates=duplicates, may_share=shared)
    audit = add_doubts(audit, arguments.doubts)
    if left := rows - sum(part.rows for part in audit.parts):
        return of_audit(
            audit, f"Not compared: {counted(left, 'row')} marked as left out.", left_out_rows=left
        )
    return of_audit(audit)


def _parts_in_column(arguments: Namespace) -> tuple[dict[str, ad.Dataset], int]:
    """Also the number of rows in the file."""
    view = loading.load(arguments.file, arguments, also_exclude=arguments.split_column)
    roles = loading.pairs(arguments.map_role, "--map-role")
    marks, numbers = read_roles(unwrap(view), arguments.split_column, roles)
    masks = {role: numbers == number for number, role in enumerate(PART_ROLES[:LEFT])}
    return {role: ad.Dataset(marks.view.select(mask)) for role, mask in masks.items() if mask.any()}, len(
        view
    )


def export(arguments: Namespace) -> Outcome:
    """Write each part of a split in the source's format, with memberships and a manifest."""
    db = ad.connect(arguments.registry, read_only=True, timeout=arguments.timeout)
    files = db.export(arguments.name, arguments.out, data=arguments.data, overwrite=arguments.overwrite)
    return Outcome(wrote(files), {"name": arguments.name, "files": files})


def extend(arguments: Namespace) -> Outcome:
    """Carry a split over to a changed table, keeping every known id and group in its part."""
    ad.connect(
        arguments.registry, read_only=True, timeout=arguments.timeout
    )  # so that a typo creates no registry
    parent = ad.connect(arguments.registry, timeout=arguments.timeout).split(arguments.parent)
    context = unwrap(parent).view.context
    remembered = {
        **context.columns.load_options(),
        "namespace": context.namespace or None,
        "limits": context.origin.limits,
    }
    if adopted := parent.provenance().get("adopted_column"):  # the grown table need not have it
        remembered["exclude"] = [name for name in remembered.get("exclude", ()) if name != adopted]
    loaded = loading.load(arguments.file, arguments, remembered)
    grown = unwrap(loaded).sharing(checked_names(loading.may_share(arguments, loaded), [unwrap(loaded)]))
    stored = parent.extend(
        ad.Dataset(grown), name=arguments.name, stratify=loading.stratify(arguments, loaded)
    )
    return _stored(stored, arguments.registry, [])


def _stored(stored: Split, registry: str, files: list[Path]) -> Outcome:
    footer = f"Stored as {quoted(stored.name)} in {printable(registry)}.\n{wrote(files)}"
    return of_audit(stored.audit(), footer, registry=registry, files=files)
