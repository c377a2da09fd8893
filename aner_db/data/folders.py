"""The view of a folder of files, and what tells the files of two folders apart."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from aner_db.arguments import name_text
from aner_db.data.context import as_annotation
from aner_db.data.keys import checked_missing_groups
from aner_db.data.loading import Declared, whole_view
from aner_db.data.view import View
from aner_db.errors import InputError, collecting_doubts, counted, doubt, listed, quoted, warn
from aner_db.limits import Limits
from aner_db.sources import Source, arrays, keys_from_values
from aner_db.sources.readers.folder import folder_source
from aner_db.sources.readers.folder_columns import BY_FOLDER, LABEL, PATH, SHA256, SPLIT, FolderOptions
from aner_db.sources.readers.folder_listing import composed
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


def told_apart(views: Mapping[str, View]) -> dict[str, View]:
    """The views, with ids that the bytes bear out where two folders have the same path.

    With the same bytes it is one file, whatever the prefixes. With others, it may be another file or an
    edited copy, so the id proves nothing either way.
    """
    sources = {name: view.context.origin.loaded for name, view in views.items()}
    roots = {name: source.folder for name, source in sources.items() if source and source.folder}
    judged = dict(views)
    first_ids: dict[tuple[str, str, str], str] = {}  # by namespace, path and bytes
    first_roots: dict[tuple[str, str], Path] = {}  # by namespace and id
    for name, root in roots.items() if len(set(roots.values())) > 1 else ():
        view, ids, unsure = views[name].changed(views[name].row_set), [], []
        table, own_ids, space = view.to_arrow().to_pydict(), view.ids(), view.context.namespace
        assert own_ids is not None
        for own, path, sha256 in zip(own_ids.tolist(), table[PATH], table[SHA256], strict=True):
            file = (space, composed(path), sha256)
            if first_roots.setdefault((space, own), root) != root and file not in first_ids:
                unsure.append(own)
                own = f"{own} #{sha256[:16]}"
            ids.append(first_ids.setdefault(file, own))
        with collecting_doubts() as raised:
            if unsure:
                doubt(
                    "shared_rows",
                    f"another part's folder has the id of {counted(len(unsure), 'file')} of {name}, but "
                    "other "
                    "bytes there. They may be other files, or edited copies.",
                    fix=f"for other files, such as {listed(unsure[:1])}, give each folder its own prefix=.",
                )
        annotation = as_annotation(view.row_set, keys_from_values(ids, "ids"), may_look_alike=False)
        judged[name] = views[name].changed(ids=annotation, doubts=(*view.context.doubts, *raised))
    return judged
