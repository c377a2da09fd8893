"""Reads the SQL that ships in the package."""

from __future__ import annotations

import functools
import re
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from importlib.resources.abc import Traversable


def _root() -> Traversable:
    from importlib.resources import files

    try:
        return files("aner_db.sql")
    except ModuleNotFoundError:  # Python was started in a checkout, whose aner_db hides the installed one
        return Path(__file__).parents[2] / "sql"


@functools.cache
def script(name: str) -> str:
    return _root().joinpath(name).read_text(encoding="utf-8")


@functools.cache
def scripts_in(folder: str) -> tuple[str, ...]:
    """The scripts of a folder, in the order of their names."""
    names = sorted(entry.name for entry in _root().joinpath(folder).iterdir())
    return tuple(script(f"{folder}/{name}") for name in names if name.endswith(".sql"))


@functools.cache
def _queries() -> dict[str, str]:
    # A query starts at a comment of the form "-- name: what a line of its result means".
    pieces = re.split(r"^-- (\w+):.*\n", "\n".join(scripts_in("queries")), flags=re.MULTILINE)
    return dict(zip(pieces[1::2], pieces[2::2], strict=True))


def query(name: str) -> str:
    return _queries()[name]


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def literal(text: str) -> str:
    """For the few statements, such as ATTACH, that cannot bind a value."""
    return "'" + text.replace("'", "''") + "'"
