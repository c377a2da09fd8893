"""The commands that read or write data files."""

from __future__ import annotations

import csv
from argparse import Namespace
from dataclasses import asdict
from pathlib import Path
from typing import Any

import aner_db as ad
from aner_db.api.views import Split
from aner_db.arguments import file_path
from aner_db.audits.given import add_doubts
from aner_db.cli.outcome import Outcome, of_audit, wrote
from aner_db.errors import InputError, listed, printable, quoted
from aner_db.facade import unwrap
from aner_db.records.plans import part_name
from aner_db.selection import check_fold_count
from aner_db.splits.adoption import read_roles
from aner_db.splits.eligible import LEFT, PART_ROLES
from aner_db.splits.export import files_in_the_way
from aner_db.store.database import Database

_PLAIN_OPTIONS = (
    *("label", "target", "groups", "id", "namespace", "role"),
    *("header", "format", "delimiter", "quoting", "decimal", "encoding", "skip_rows", "sheet", "missing"),
)


def split(arguments: Namespace) -> Outcome:
    """Split a table, store the split and print its audit."""
    fractions = {
        name: share for name in ("validation", "test") if (share := getattr(arguments, name)) is not None
    }
    if bool(fractions) == (arguments.folds is not None):
        raise InputError("split takes either --validation and --test (or one of them), or --folds.")
    if arguments.overwrite and arguments.out is None:
        raise InputError("--overwrite has no effect without --out.", fix="a stored split is never replaced.")
    # The registry is attached after loading, so that a refused request does not even create it.
    loaded = unwrap(_load(arguments.file, arguments))
    view = ad.Dataset(loaded.changed(database=Database.at(arguments.registry, timeout=arguments.timeout)))
    if arguments.out is not None:  # asked now, so that a refused export does not leave a stored split
        folds = range(0 if fractions else check_fold_count(arguments.folds))
        parts = [part_name(fold, "") for fold in folds] or ["train", *filter(fractions.get, fractions)]
        files_in_the_way(file_path(arguments.out, "--out"), loaded, parts, arguments.overwrite)
    options = {"seed": arguments.seed, "stratify": arguments.stratify, "name": arguments.name}
    stored: Split = (
        view.partition(**fractions, **options) if fractions else view.kfold(arguments.folds, **options)
    )
    files = [] if arguments.out is None else stored.export(arguments.out, overwrite=arguments.overwrite)
    return _stored(stored, arguments.registry, files)


def check(arguments: Namespace) -> Outcome:
    """Audit a split that was made elsewhere. Stores nothing."""
    files = {role: file for role in PART_ROLES[:LEFT] if (file := getattr(arguments, role)) is not None}
    if arguments.file is not None and arguments.split_column is not None and not files:
        view = _load(arguments.file, arguments, also_exclude=arguments.split_column)
        marks, numbers = read_roles(
            unwrap(view), arguments.split_column, _pairs(arguments.map_role, "--map-role")
        )
        views = {
            role: ad.Dataset(marks.view.select(numbers == n))
            for n, role in enumerate(PART_ROLES[:LEFT])
            if (numbers == n).any()
        }
    elif (
        "train" in files
        and len(files) > 1
        and not (arguments.file or arguments.split_column or arguments.map_role)
    ):
        views = {role: _load(file, arguments) for role, file in files.items()}
    else:
        raise InputError(
            "check takes either FILE with --split-column, or --train with --validation, --test or both."
        )
    compared = _names(arguments.duplicate_columns)
    audit = ad.check(
        **views, may_share=(), duplicates=bool(arguments.duplicates) if compared is None else compared
    )
    return of_audit(add_doubts(audit, arguments.doubts))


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
        **asdict(context.columns),
        "namespace": context.namespace or None,
        "limits": context.origin.limits,
    }
    if adopted := parent.provenance().get("adopted_column"):  # the grown table need not have it
        remembered["exclude"] = [name for name in remembered["exclude"] if name != adopted]
    grown = _load(arguments.file, arguments, remembered)
    return _stored(
        parent.extend(grown, name=arguments.name, stratify=arguments.stratify), arguments.registry, []
    )


def _stored(stored: Split, registry: str, files: list[Path]) -> Outcome:
    footer = f"Stored as {quoted(stored.name)} in {printable(registry)}.\n{wrote(files)}"
    return of_audit(stored.audit(), footer, registry=registry, files=files)


def _load(
    file: str,
    arguments: Namespace,
    defaults: dict[str, Any] | None = None,
    *,
    also_exclude: str | None = None,
) -> ad.Dataset:
    options = dict(defaults or {})
    options |= {
        name: value for name in _PLAIN_OPTIONS if (value := getattr(arguments, name, None)) is not None
    }
    for name in ("features", "exclude"):
        if (given := _names(getattr(arguments, name))) is not None:
            options[name] = given
    if also_exclude is not None:
        options["exclude"] = [*options.get("exclude", ()), also_exclude]
    options["limits"] = _limits(options.get("limits", ad.Limits()), _pairs(arguments.limit, "--limit"))
    return ad.load(file, **options)


def _names(values: list[str] | None) -> list[str] | None:
    """The columns that a repeatable flag names, or None if it was not given."""
    return [name for value in values for name in _split_at_commas(value)] if values else None


def _split_at_commas(value: str) -> list[str]:
    """Names separated by commas. One that holds a comma goes in double quotes, as in a CSV header."""
    try:
        return next(csv.reader([value]), [])
    except csv.Error:  # a line break, which only one name can have
        return [value]


def _pairs(given: list[str], flag: str) -> dict[str, str]:
    if unpaired := [text for text in given if "=" not in text]:
        raise InputError(f"{flag} takes two things joined by =, not {listed(unpaired)}.")
    return {left: right for left, _, right in (text.rpartition("=") for text in given)}


def _limits(base: ad.Limits, changes: dict[str, str]) -> ad.Limits:
    known = asdict(base)
    for name, text in changes.items():
        digits = text.replace("_", "").replace(",", "")
        if name not in known or not digits.isdecimal():
            raise InputError(
                f"--limit takes NAME=N with a whole number, not {quoted(f'{name}={text}')}.",
                found=f"the limits are {listed(known, 20)}.",
            )
        known[name] = int(digits)
    return ad.Limits(**known)
