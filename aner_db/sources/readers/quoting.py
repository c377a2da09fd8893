"""Whether the quotes of a delimited file enclose cells, or are part of the text."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from aner_db.errors import InputError, quoted
from aner_db.sources import arrays, cells
from aner_db.sources.arrays import pc
from aner_db.sources.pieces import Pieces, flags
from aner_db.sources.streams import line_ends

LITERAL_FIX = "If quotes are ordinary text in this file, pass quoting=False (--no-quoting)."

_ENCLOSED = r'(?s) *".*'
_NEEDLESSLY_ENCLOSED = r'''"[^"\s#][^",;'\\]*[^"\s,;'\\]"'''
_QUOTE_IN_BARE_CELL = r'(?s) *[^" ].*".*'


def refuse_unclear_quotes(records: Pieces, lines: np.ndarray, delimiter: str, width: int, what: str) -> None:
    """Refuse a file that also fits with quotes as text, if that gives other rows or is as likely."""
    joins = [len(_lines(piece)) > len(piece) for piece in filter(_has_quote, records)]
    if not joins or delimiter == " ":
        return
    joins_lines = any(joins)
    if not (joins_lines or delimiter == "\t"):
        return
    for physical in map(_lines, filter(_has_quote, records)):
        fits = arrays.to_numpy(pc.count_substring(physical, delimiter)) == width - 1
        if not (fits | arrays.matches(physical, r"\s*")).all():
            return
    if joins_lines:
        row = int(
            flags(lambda piece: arrays.matches(_text(piece), r"(?s).*[\r\n][^\r\n].*"), records).argmax()
        )
        sign = "opens a quote that a later line closes, though each line is a whole row"
    elif (found := _inconsistent_row(records, width)) is not None:
        row, sign = found, "has a cell in quotes, though other text is not quoted in that way"
    else:
        return
    raise InputError(
        f"the quotes in {what} may enclose cells, or be part of the text.",
        found=f"line {lines[row]} {sign}: "
        f"{quoted(_text(records.slice(row, row + 1))[0].as_py().splitlines()[0], 80)}.",
        fix="pass quoting=False (--no-quoting) to keep them as text, "
        "or quoting=True (--quoting) if they enclose cells.",
    )


def _text(records: pa.Array) -> pa.Array:
    return records.view(pa.large_string())


def _has_quote(records: pa.Array) -> bool:
    return bool((arrays.parts(records)[1] == ord('"')).any())


def _lines(records: pa.Array) -> pa.Array:
    block = arrays.parts(records)[1].tobytes()
    return arrays.from_parts(np.append(0, line_ends(block)), block)


def _tabbed_cells(records: Pieces) -> Iterator[tuple[int, int, pa.Array]]:
    """The first row of each piece, its number of rows, and its cells with their quotes."""
    for start, piece in zip(records.bounds, records, strict=False):
        yield start, len(piece), pc.split_pattern(pc.ascii_rtrim(_text(piece), "\r\n"), "\t").flatten()


def _inconsistent_row(records: Pieces, width: int) -> int | None:
    """Tab-separated files often have no quoting. A program that does quote cells follows one rule."""
    plain = "|".join([cells.ANY_NUMBER, cells.BOOLEAN, *cells.MISSING_WORDS])
    never = len(records)
    first_enclosed, has_bare_quote, first_needless = never, False, np.full(width, never)
    for start, count, values in _tabbed_cells(records):
        if len(values) != count * width:
            return None
        if (enclosed := arrays.matches(values, _ENCLOSED)).any():
            first_enclosed = min(first_enclosed, start + int(enclosed.argmax()) // width)
        has_bare_quote |= bool(arrays.matches(values, _QUOTE_IN_BARE_CELL).any())
        needless = np.flatnonzero(arrays.matches(values, _NEEDLESSLY_ENCLOSED))
        needless = needless[~arrays.matches(arrays.take(values, needless), f'"(?:{plain})"')]
        np.minimum.at(first_needless, needless % width, start + needless // width)
    if has_bare_quote and first_enclosed < never:
        return first_enclosed
    if first_needless.min() == never:
        return None
    has_bare_words = np.zeros(width, bool)
    for _, _, values in _tabbed_cells(records):
        is_no_word = arrays.matches(values, rf"{_ENCLOSED}|\s*(?:{plain}|\\N|[.?-])?\s*")
        has_bare_words |= ~is_no_word.reshape(-1, width).all(axis=0)
    row = int(first_needless[has_bare_words].min(initial=never))
    return row if row < never else None
