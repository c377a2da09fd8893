"""Finding the column that a user means."""

from __future__ import annotations

import unicodedata
from collections.abc import Callable, Sequence

from aner_db.errors import InputError, counted, listed, quoted
from aner_db.sources.cells import SPACES


def fold_name(name: str) -> str:
    return unicodedata.normalize("NFKC", name).strip(SPACES).casefold()


def resolve(name: object, names: Sequence[str], where: str, option_hint: Callable[[str], str | None]) -> str:
    """The one name that equals `name` but for letter case and spaces around it."""
    listing = f"{counted(len(names), 'column')}: {listed(names, 30)}."
    if not isinstance(name, str):
        raise InputError(f"a column is named by a string, not by {quoted(name)}.", found=listing)
    alike = [column for column in names if fold_name(column) == fold_name(name)]
    if len(alike) == 1:
        return alike[0]
    if alike:
        raise InputError(f"{quoted(name)} could be any of {listed(alike)}.", fix="spell the name exactly.")
    fix = option_hint(name) or _spelling_hint(name, names)
    raise InputError(f"{where} has no column {quoted(name)}.", found=listing, fix=fix)


def _spelling_hint(name: str, names: Sequence[str]) -> str:
    import difflib

    folded = {fold_name(column)[:200]: column for column in names[:5000]}
    close = difflib.get_close_matches(fold_name(name)[:200], folded, 1)
    return f"did you mean {quoted(folded[close[0]])}?" if close else "name one of these columns."
