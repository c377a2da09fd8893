"""The commands that read or write data files."""

from __future__ import annotations

import os
from argparse import Namespace
from functools import partial
from pathlib import Path

import aner_db as ad
from aner_db import sources
from aner_db.api.views import Split
from aner_db.arguments import file_path
from aner_db.audits.advice import advise_parts, advise_view
from aner_db.audits.given import add_doubts
from aner_db.audits.stored_advice import advise_and_keep
from aner_db.cli import inspecting, kinds, loading, similar
from aner_db.cli.outcome import Outcome, of_audit, wrote
from aner_db.cli.searching import with_advice
from aner_db.data.may_share import checked_names
from aner_db.errors import InputError, counted, printable, quoted
from aner_db.facade import unwrap
from aner_db.records.plans import LEFT_OUT
from aner_db.selection.parts import LEFT
from aner_db.sources.origin import FOLDER_FORMAT
from aner_db.splits.eligible import PART_ROLES
from aner_db.splits.export import files_in_the_way
from aner_db.store.database import Database
from aner_db.store.splits import find_by_name


def split(arguments: Namespace) -> Outcome:
    """Split a table or a folder of files, store the split and print its audit."""
    kind, by = kinds.chosen(arguments), similar.chosen(arguments)
    if arguments.overwrite and arguments.out is None:
        raise InputError("--overwrite has no effect without --out.", fix="a stored split is never replaced.")
    # The registry is attached after loading, so that a refused request does not even create it.
    loaded = loading.load(arguments.file, arguments, also_exclude=arguments.adopt or arguments.adopt_folds)
    loaded = loaded if by is None else loaded.with_duplicates(by)
    database = Database.at(arguments.registry, timeout=arguments.timeout)
    if arguments.out is not None:
        _require_room(file_path(arguments.out, "--out"), kind, loaded, arguments)
    stored = kinds.make(kind, ad.Dataset(unwrap(loaded).changed(database=database)), arguments)
    files = [] if arguments.out is None else stored.export(arguments.out, overwrite=arguments.overwrite)
    outcome = _stored(stored, arguments.registry, files)
    return with_advice(outcome, arguments, partial(advise_and_keep, unwrap(stored)))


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
    if arguments.file and not arguments.fold_column and sources.is_folder_of_files(arguments.file):
        arguments.split_column = arguments.split_column or "split"  # that of folders named for roles
    form = set(loading.given(arguments, ("file", "split_column", "fold_column", "map_role", *files)))
    duplicates = similar.chosen(arguments) or bool(arguments.duplicates)
    if form == {"file", "fold_column"}:
        view = loading.load(arguments.file, arguments, also_exclude=arguments.fold_column)
        shared, rows = loading.may_share(arguments, view), len(view)
        audit = ad.check_folds(view, arguments.fold_column, duplicates=duplicates, may_share=shared)
        advise = partial(advise_view, unwrap(view))
    else:
        if form - {"map_role"} == {"file", "split_column"}:
            views, rows = loading.parts_in_column(arguments)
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
        advise = partial(advise_parts, {role: unwrap(view) for role, view in views.items()})
    audit = add_doubts(audit, arguments.doubts)
    outcome = of_audit(audit)
    if left := rows - sum(part.rows for part in audit.parts):
        outcome = of_audit(
            audit, f"Not compared: {counted(left, 'row')} marked as left out.", left_out_rows=left
        )
    return with_advice(outcome, arguments, advise)


def export(arguments: Namespace) -> Outcome:
    """Write each part of a split in the source's format, with memberships and a manifest."""
    db = inspecting.opened(arguments)
    files = db.export(arguments.name, arguments.out, data=arguments.data, overwrite=arguments.overwrite)
    return Outcome(wrote(files), {"name": arguments.name, "files": files})


def extend(arguments: Namespace) -> Outcome:
    """Carry a split over to a changed table, keeping every known id and group in its part."""
    inspecting.opened(arguments)  # so that a typo creates no registry
    parent = ad.connect(arguments.registry, timeout=arguments.timeout).split(arguments.parent)
    context = unwrap(parent).view.context
    remembered = {
        **context.columns.load_options(),
        "namespace": context.namespace or None,
        "limits": context.origin.limits,
    }
    if adopted := parent.provenance().get("adopted_column"):  # the grown table need not have it
        remembered["exclude"] = [name for name in remembered.get("exclude", ()) if name != adopted]
    for _, options in find_by_name(context.database, parent.name)[1][:1]:
        if options.get("format") == FOLDER_FORMAT:
            remembered["folder"] = {name: options[name] for name in ("label", "groups", "pattern")}
    by = similar.chosen(arguments)
    loaded = loading.load(arguments.file, arguments, remembered)
    loaded = loaded if by is None else loaded.with_duplicates(by)
    grown = unwrap(loaded).sharing(checked_names(loading.may_share(arguments, loaded), [unwrap(loaded)]))
    stored = parent.extend(
        ad.Dataset(grown), name=arguments.name, stratify=loading.stratify(arguments, loaded)
    )
    return _stored(stored, arguments.registry, [])


def _stored(stored: Split, registry: str, files: list[Path]) -> Outcome:
    footer = f"Stored as {quoted(stored.name)} in {printable(registry)}.\n{wrote(files)}"
    return of_audit(stored.audit(), footer, registry=registry, files=files)
