"""Checks of the plain arguments that several layers take."""

from __future__ import annotations

import operator
import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from aner_db.errors import InputError, listed, quoted


def whole_number(value: Any, what: str, least: int | None = None) -> int:
    try:
        number = None if isinstance(value, bool) else operator.index(value)
    except TypeError:
        number = None
    if number is None or (least is not None and number < least):
        bound = "" if least is None else f" of at least {least}"
        raise InputError(f"{what} must be an integer{bound}, not {quoted(value)}.")
    return number


def place(index: Any, count: int, what: str) -> int:
    """A zero-based index below `count`."""
    number = whole_number(index, f"the index of a {what}")
    if not 0 <= number < count:
        raise InputError(f"there is no {what} {number}.", found=f"there are {count:,}, numbered from 0.")
    return number


def flag(value: Any, what: str) -> bool:
    if type(value).__name__ not in ("bool", "bool_"):  # NumPy's too, but not 0, 1 or "no"
        raise InputError(f"{what} must be True or False, not {quoted(value)}.")
    return bool(value)


def name_text(value: Any, what: str) -> str:
    """Any nonempty text that can be stored."""
    if isinstance(value, str) and value and "\0" not in value:
        try:
            return value.encode().decode()
        except UnicodeError:
            pass
    raise InputError(f"{what} must be nonempty Unicode text without NUL, not {quoted(value)}.")


def file_path(value: Any, what: str) -> Path:
    text = os.fspath(value) if isinstance(value, str | os.PathLike) else None
    if not isinstance(text, str) or not text or "\0" in text:
        raise InputError(f"{what} must be a path, not {quoted(value)}.")
    return Path(os.path.expanduser(text))  # noqa: PTH111 (Path.expanduser raises for an unknown user)


def column_names(value: Any, what: str) -> tuple[str, ...]:
    """One name, or any collection of them, such as a frame's columns."""
    is_many = (
        isinstance(value, Iterable) and not isinstance(value, str | bytes) and getattr(value, "ndim", 1) > 0
    )
    given = list(value) if is_many else [value]
    if not all(isinstance(name, str) for name in given):
        raise InputError(f"{what} must be names of columns, not {quoted(value, 60)}.")
    return tuple(map(str, given))


def known_name(name: Any, known: Sequence[str], what: str, kinds: str) -> str:
    """As with columns, letter case does not matter where that leaves no doubt."""
    alike = [other for other in known if other.casefold() == str(name).casefold()]
    if name in known or len(alike) == 1:
        return name if name in known else alike[0]
    raise InputError(
        f"{what} names {quoted(name)}, which is no {kinds}.",
        found=f"it may name {listed(known, 10)}." if known else "the rows have none.",
        fix="declare it when loading, with groups= or time= (--groups, --time).",
    )
