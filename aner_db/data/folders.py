"""The view of a folder of files, and what tells the files of two folders apart."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from aner_db.arguments import name_text
from aner_db.data.keys import checked_missing_groups
from aner_db.data.loading import Declared, whole_view
from aner_db.data.view import View
from aner_db.errors import InputError, quoted, warn
from aner_db.limits import Limits
from aner_db.sources import Source, arrays
from aner_db.sources.readers.folder import folder_source
from aner_db.sources.readers.folder_columns import BY_FOLDER, LABEL, PATH, SPLIT, FolderOptions
from aner_db.sources.roles import ROLE_SPELLINGS


def folder_view(
    root: Any, options: FolderOptions, prefix: Any, limits: Limits, registry: object, declared: Declared
) -> View:
    """`declared` holds what the folder does not say: the role, the namespace and what may be shared."""
    if prefix is not None and not isinstance(prefix, str):
        raise InputError(f"prefix must be text, not {quoted(prefix, 60)}.")
    may_lack = checked_missing_groups(declared.missing_groups) == "alone"
    source = folder_source(root, options, limits, may_lack=may_lack)
    ids = _ids(source, prefix)
    declared = replace(
        declared,
        label=LABEL if LABEL in source.column_names else None,
        groups={name: name for name in options.groups} or None,
        id=ids,
        exclude=[PATH] * (not isinstance(ids, str)) + [SPLIT] * (SPLIT in source.column_names),
        ids_are_exact=True,
    )
    view = whole_view(source, limits, registry, declared)
    if options.label == BY_FOLDER and view.context.labels and len(view.classes()) == 1:
        _warn_of_wrapper(source, str(view.classes()[0]))
    return view


def _ids(source: Source, prefix: str | None) -> Any:
    """train/ and test/ often both have a cat/1.png. Each gets the id that it has in the folder above."""
    assert source.folder is not None
    if prefix is None:
        prefix = source.folder.name if source.folder.name.lower() in ROLE_SPELLINGS else ""
    if not (prefix := prefix.strip("/")):
        return PATH
    return arrays.joined(name_text(prefix, "prefix") + "/", source.field(PATH).column.values)


def _warn_of_wrapper(source: Source, name: str) -> None:
    """Archives often unpack to one more folder."""
    below = {path.partition(name + "/")[2].rpartition("/")[0] for path in source.table()[PATH].to_pylist()}
    if len(below) > 1 and "" not in below:
        warn(
            f"all files have the class {quoted(name)}, and that folder holds several others.",
            fix="if those are the classes, load that folder; else pass label=None (--no-label).",
        )
