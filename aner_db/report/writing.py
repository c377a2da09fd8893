"""Fills the templates, and writes the file."""

from __future__ import annotations

import os
from pathlib import Path

import jinja2

from aner_db.arguments import flag
from aner_db.errors import InputError, counted, quoted
from aner_db.report import formats
from aner_db.report.balance import balances
from aner_db.report.contents import Contents, gather
from aner_db.report.layout import MOST_LISTED
from aner_db.report.leakage import kinds_of_leakage
from aner_db.report.panels import panels, time_panel
from aner_db.report.summary import summarize
from aner_db.store.database import Database
from aner_db.store.paths import lock_file, write_ahead_log
from aner_db.store.schema import now
from aner_db.system import replacing
from aner_db.version import __version__


def write_report(database: Database, path: Path, *, overwrite: bool) -> Path:
    """Reads only the registry, never the data files."""
    try:
        _require_free(path, database.path, flag(overwrite, "overwrite"))
        with database.held():  # no other process writes between one query and the next
            contents = gather(database)
        page = _render(contents)
        with replacing(path) as temporary:
            temporary.write_text(page, encoding="utf-8")
    except OSError as error:
        raise InputError(
            f"the report {quoted(path)} could not be written.",
            found=f"{error.strerror or error}.",
            fix="name a file in a folder that exists and is writable.",
        ) from error
    return path


def _require_free(path: Path, registry_path: Path | None, overwrite: bool) -> None:
    if path.is_dir():
        raise InputError(
            f"a report cannot be written to {quoted(path)}.", fix="name a file, such as report.html."
        )
    for own in (
        (registry_path, write_ahead_log(registry_path), lock_file(registry_path)) if registry_path else ()
    ):
        if Path(os.path.realpath(path)) == own or (path.exists() and own.exists() and path.samefile(own)):
            raise InputError(f"{quoted(path)} is a file of the registry itself.", fix="choose another file.")
    if os.path.lexists(path) and not overwrite:
        raise InputError(
            f"{quoted(path)} already exists.",
            fix="choose another file, or pass overwrite=True (--overwrite).",
        )


def _render(contents: Contents) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("aner_db.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "counted": counted,
        "file_name": formats.file_name,
        "metrics": formats.metrics,
        "moment": formats.moment,
        "number": formats.number,
        "percent": formats.percent,
        "text": formats.text,
    }
    environment.globals |= {
        "balances": balances,
        "most_listed": MOST_LISTED,
        "panels": panels,
        "time_panel": time_panel,
    }
    return environment.get_template("report.html").render(
        contents=contents,
        summary=summarize(contents),
        leakage=kinds_of_leakage(contents),
        written=now(),
        version=__version__,
    )
