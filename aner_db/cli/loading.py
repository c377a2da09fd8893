"""Loads a file as the flags of a command say."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Iterable, Mapping
from dataclasses import asdict, replace
from typing import Any

import aner_db as ad
from aner_db import sources
from aner_db.cli import names
from aner_db.data.loading import Declared, whole_view
from aner_db.errors import InputError, listed, quoted
from aner_db.facade import unwrap
from aner_db.limits import Limits
from aner_db.selection.parts import LEFT
from aner_db.splits.adoption import read_roles
from aner_db.splits.eligible import PART_ROLES

_READING = (
    *("header", "format", "delimiter", "quoting", "decimal"),
    *("encoding", "skip_rows", "sheet", "missing"),
)
_AS_GIVEN = (
    *("label", "target", "namespace", "role", "missing_groups"),
    *("time", "time_end", "time_format", "separator", "weight"),
)
_OF_FOLDERS = ("pattern", "prefix", "no_label")
_OF_TABLES = (
    *_READING,
    "target",
    "multilabel",
    "separator",
    "id",
    "weight",
    "features",
    "exclude",
    "time",
    "time_end",
    "time_format",
)
# A flag for one kind of label replaces what is remembered of the other kind.
_REPLACES = {"label": ("multilabel", "separator"), "multilabel": ("label",)}


def given(arguments: Namespace, options: Iterable[str]) -> dict[str, Any]:
    """The options whose flags are in the command."""
    return {name: value for name in options if (value := getattr(arguments, name, None)) is not None}


def load(
    file: str,
    arguments: Namespace,
    remembered: Mapping[str, Any] | None = None,
    *,
    also_exclude: str | None = None,
) -> ad.Dataset:
    """As `aner_db.load`, but in two steps, since some flags can be read only once the columns are known."""
    if sources.is_folder_of_files(file) and arguments.format is None:
        return _load_folder(file, arguments, remembered or {})
    _refuse(arguments, _OF_FOLDERS, f"{quoted(file)} is a table, not a folder of files")
    replaced = [name for option in given(arguments, _REPLACES) for name in _REPLACES[option]]
    options = {name: value for name, value in (remembered or {}).items() if name not in (*replaced, "folder")}
    limits = changed_limits(options.pop("limits", Limits()), pairs(arguments.limit, "--limit"))
    options |= given(arguments, _AS_GIVEN)
    for name in ("features", "exclude"):
        if (columns := names.all_at_commas(getattr(arguments, name))) is not None:
            options[name] = columns
    if also_exclude is not None:
        options["exclude"] = [*options.get("exclude", ()), also_exclude]
    if arguments.missing_groups and not (arguments.groups or options.get("groups")):
        raise InputError(
            "--missing-groups has no effect without --groups.", fix="name a key, or leave it out."
        )

    declared, reading = Declared(**options), given(arguments, _READING)
    keys = [*(arguments.groups or ()), *given(arguments, ["id"]).values()]
    keep = [*declared.columns_to_keep(), *names.candidates(keys)]
    if len(arguments.multilabel or ()) == 1:
        keep += arguments.multilabel
    source = sources.open_source(file, **reading, limits=limits, keep=keep)
    readers = {"groups": names.groups, "id": names.row_id, "multilabel": names.multilabel}
    found: dict[str, Any] = {
        name: readers[name](value, source) for name, value in given(arguments, readers).items()
    }
    return ad.Dataset(whole_view(source, limits, None, replace(declared, **found)))


def _load_folder(folder: str, arguments: Namespace, remembered: Mapping[str, Any]) -> ad.Dataset:
    """`--label` and `--groups` are regular expressions on the paths here."""
    _refuse(arguments, _OF_TABLES, f"{quoted(folder)} is a folder of files, not a table")
    options = {
        name: remembered[name] for name in ("missing_groups", "may_share", "namespace") if name in remembered
    }
    options |= remembered.get("folder", {})
    options |= given(
        arguments, ("label", "groups", "pattern", "prefix", "missing_groups", "role", "namespace")
    )
    if arguments.no_label:
        _refuse(arguments, ["label"], "--no-label is given")
        options["label"] = None
    limits = changed_limits(remembered.get("limits", Limits()), pairs(arguments.limit, "--limit"))
    return ad.from_folder(folder, **options, limits=limits)


def _refuse(arguments: Namespace, options: Iterable[str], reason: str) -> None:
    for name, value in given(arguments, options).items():
        flag = f"--{'no-' * (value is False)}{name.replace('_', '-')}"
        raise InputError(f"{flag} has no effect, as {reason}.", fix="leave it out.")


def parts_in_column(arguments: Namespace) -> tuple[dict[str, ad.Dataset], int]:
    """The parts that --split-column gives, and the number of rows in the file."""
    view = load(arguments.file, arguments, also_exclude=arguments.split_column)
    marks, numbers = read_roles(unwrap(view), arguments.split_column, pairs(arguments.map_role, "--map-role"))
    masks = {role: numbers == number for number, role in enumerate(PART_ROLES[:LEFT])}
    parts = {role: ad.Dataset(marks.view.select(mask)) for role, mask in masks.items() if mask.any()}
    return parts, len(view)


def may_share(arguments: Namespace, *views: ad.Dataset) -> list[str]:
    contexts = [unwrap(view).context for view in views]
    known = [key.name for context in contexts for key in (*context.keys_of_groups, *context.times)]
    return names.among(arguments.may_share, known)


def stratify(arguments: Namespace, view: ad.Dataset) -> Any:
    if arguments.stratify is None:
        return False if arguments.no_stratify else None
    return names.strata(arguments.stratify, unwrap(view).context.origin.source)


def pairs(texts: list[str] | None, flag: str) -> dict[str, str]:
    if unpaired := [text for text in texts or () if "=" not in text]:
        raise InputError(f"{flag} takes two things joined by =, not {listed(unpaired)}.")
    return {left: right for left, _, right in (text.rpartition("=") for text in texts or ())}


def changed_limits(base: Limits, changes: dict[str, str]) -> Limits:
    known = asdict(base)
    for name, text in changes.items():
        digits = text.replace("_", "").replace(",", "")
        if name not in known or not digits.isdecimal():
            raise InputError(
                f"--limit takes NAME=N with a whole number, not {quoted(f'{name}={text}')}.",
                found=f"the limits are {listed(known, 20)}.",
            )
        known[name] = int(digits)
    return Limits(**known)
