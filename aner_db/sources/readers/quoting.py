"""Whether the quotes of a delimited file enclose cells, or are part of the text."""

from __future__ import annotations

import numpy as np
import pyarrow as pa

from aner_db.errors import InputError, quoted
from aner_db.sources import arrays, cells
from aner_db.sources.arrays import pc
from aner_db.sources.streams import line_ends

LITERAL_FIX = "If quotes are ordinary text in this file, pass quoting=False (--no-quoting)."

_ENCLOSED = r'(?s) *".*'
_NEEDLESSLY_ENCLOSED = r'''"[^"\s#][^",;'\\]*[^"\s,;'\\]"'''
_QUOTE_IN_BARE_CELL = r'(?s) *[^" ].*".*'


def refuse_unclear_quotes(
    records: pa.ChunkedArray, lines: np.ndarray, delimiter: str, width: int, what: str
) -> None:
    """Refuse a file that also fits with quotes as text, if that gives other rows or is as likely."""
    blocks = [arrays.parts(chunk)[1].tobytes() for chunk in records.chunks if _has_quote(chunk)]
    if not blocks or delimiter == " ":
        return
    ends = list(map(line_ends, blocks))
    joins_lines = sum(map(len, ends)) > sum(len(chunk) for chunk in records.chunks if _has_quote(chunk))
    if not (joins_lines or delimiter == "\t"):
        return
    for block, block_ends in zip(blocks, ends, strict=True):
        physical = arrays.from_parts(np.append(0, block_ends), block)
        fits = arrays.to_numpy(pc.count_substring(physical, delimiter)) == width - 1
        if not (fits | arrays.matches(physical, r"\s*")).all():
            return
    text = records.combine_chunks().view(pa.large_string())
    if joins_lines:
        row = int(arrays.matches(text, r"(?s).*[\r\n][^\r\n].*").argmax())
        sign = "opens a quote that a later line closes, though each line is a whole row"
    elif (found := _inconsistent_row(text, width)) is not None:
        row, sign = found, "has a cell in quotes, though other text is not quoted in that way"
    else:
        return
    raise InputError(
        f"the quotes in {what} may enclose cells, or be part of the text.",
        found=f"line {lines[row]} {sign}: {quoted(text[row].as_py().splitlines()[0], 80)}.",
        fix="pass quoting=False (--no-quoting) to keep them as text, "
        "or quoting=True (--quoting) if they enclose cells.",
    )


def _has_quote(records: pa.Array) -> bool:
    return bool((arrays.parts(records)[1] == ord('"')).any())


def _inconsistent_row(records: pa.Array, width: int) -> int | None:
    """Tab-separated files often have no quoting. A program that does quote cells follows one rule."""
    values = pc.split_pattern(pc.ascii_rtrim(records, "\r\n"), "\t").flatten()
    if len(values) != len(records) * width:
        return None
    enclosed = arrays.matches(values, _ENCLOSED)
    if not enclosed.any():
        return None
    if arrays.matches(values, _QUOTE_IN_BARE_CELL).any():
        return int(enclosed.argmax()) // width
    needless = np.flatnonzero(arrays.matches(values, _NEEDLESSLY_ENCLOSED))
    if not len(needless):
        return None
    plain = "|".join([cells.ANY_NUMBER, cells.BOOLEAN, *cells.MISSING_WORDS])
    needless = needless[~arrays.matches(arrays.take(values, needless), f'"(?:{plain})"')]
    bare_words = ~enclosed & ~arrays.matches(values, rf"\s*(?:{plain}|\\N|[.?-])?\s*")
    suspects = needless[bare_words.reshape(-1, width).any(axis=0)[needless % width]]
    return int(suspects[0]) // width if len(suspects) else None
