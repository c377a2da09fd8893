"""Every error and warning of aner_db, and the wording that their messages share."""

from __future__ import annotations

import contextlib
import os
import sys
import warnings
from collections.abc import Iterable, Iterator
from contextvars import ContextVar
from itertools import islice
from typing import NamedTuple

_PACKAGE_FOLDER = __file__.removesuffix(os.sep + "errors.py") + os.sep


def _message(headline: str, found: str | None, fix: str | None) -> str:
    details = [f"  {title}: {text}" for title, text in (("Found", found), ("Fix", fix)) if text]
    return "\n".join([headline, *details])


class AnerError(Exception):
    """Base of every error. A message is a headline, then what was found, then the fix."""

    def __init__(self, headline: str, *, found: str | None = None, fix: str | None = None) -> None:
        super().__init__(_message(headline, found, fix))


class InputError(AnerError, ValueError):
    """A file, value or argument cannot be used as given."""


class InfeasibleError(AnerError, ValueError):
    """The rows cannot be split as requested."""


class RoleError(AnerError):
    """The role of a view does not allow the operation."""


class LeakageError(AnerError):
    """Rows, ids or groups are shared where they must not be."""


class GroupError(AnerError):
    """The groups of two views cannot be compared."""


class LimitError(AnerError):
    """The work is past one of the `Limits`."""


class RegistryError(AnerError):
    """The registry cannot be opened, read or written as requested."""


class LeakageWarning(UserWarning):
    """Something may leak or be misread, and aner_db cannot tell for sure."""


def warn(headline: str, *, found: str | None = None, fix: str | None = None) -> None:
    """Give a LeakageWarning that points at the caller's line outside this package."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_code.co_filename.startswith(_PACKAGE_FOLDER):
        frame, level = frame.f_back, level + 1
    warnings.warn(_message(headline, found, fix), LeakageWarning, stacklevel=level)


class Doubt(NamedTuple):
    """A warning that is kept, so that every later audit shows it. `check` is the one that it undermines."""

    check: str | None
    detail: str


_collected: ContextVar[list[Doubt] | None] = ContextVar("doubts", default=None)


def doubt(check: str | None, headline: str, *, found: str | None = None, fix: str | None = None) -> None:
    """Warn, and hand the doubt to each open `collecting_doubts`. Registries store it: name no path."""
    if (collected := _collected.get()) is not None:
        collected.append(Doubt(check, headline.removesuffix(".") + (f": {found}" if found else ".")))
    warn(headline, found=found, fix=fix)


@contextlib.contextmanager
def collecting_doubts() -> Iterator[list[Doubt]]:
    collected: list[Doubt] = []
    token = _collected.set(collected)
    try:
        yield collected
    finally:
        _collected.reset(token)
        if (outer := _collected.get()) is not None:
            outer += collected


def printable(text: str) -> str:
    """Spell out control characters, so that a user's text cannot steer a terminal."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def quoted(value: object, limit: int = 200) -> str:
    """A user's value for a message: text and paths in double quotes, anything else bare."""
    text = printable(str(value)[: limit + 1])
    if len(text) > limit:
        text = text[:limit] + "..."
    return f'"{text}"' if isinstance(value, str | os.PathLike) else text


def listed(values: Iterable[object], most: int = 5) -> str:
    """The first few values, quoted, for a message."""
    first = list(islice(values, most + 1))
    return ", ".join(map(quoted, first[:most])) + (", ..." if len(first) > most else "")


def counted(count: int, noun: str) -> str:
    """`1 row`, `2,005 rows`, `3 classes`."""
    if count != 1:
        noun = noun[:-1] + "ies" if noun.endswith("ry") else noun + ("es" if noun[-1] in "sh" else "s")
    return f"{count:,} {noun}"
