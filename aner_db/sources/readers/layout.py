"""What stands around the data in a text file or a sheet: titles, the header, units and totals."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from functools import partial
from itertools import compress

import numpy as np
import pyarrow as pa

from aner_db.errors import InputError, counted, listed, quoted, warn
from aner_db.sources import arrays, cells
from aner_db.sources.names import fold_name
from aner_db.sources.origin import Origin
from aner_db.sources.pieces import PiecedColumn, Pieces, flags

Row = Sequence[str]

_TOTAL = r"(?i)(grand |sub)?(totals?|sum|summe|gesamt|totale|totaal|average|mean):?"
_NO_HEADER_FIX = "pass header=False (--no-header), and the columns are called c0, c1, and so on."


def extent(row: Row) -> int:
    """The number of cells up to the last one that is filled."""
    return next((index + 1 for index in range(len(row) - 1, -1, -1) if row[index]), 0)


def _is_value(cell: str) -> bool:
    return cells.is_number(cell) or cells.is_boolean(cell)


def find_header(rows: Sequence[Row]) -> int:
    """The position of the header among the first rows, below any title. When in doubt, nothing is a title."""
    filled = [index for index, row in enumerate(rows) if any(row)]
    first = filled[0]
    table = [index for index in filled if not next(filter(None, rows[index])).startswith("#")] or filled
    width = max(
        Counter(extent(rows[index]) for index in table[len(table) // 2 :]).items(), key=lambda i: i[::-1]
    )[0]
    header = next(
        (index for index in filled if extent(rows[index]) >= width and _count(rows[index]) > 1), first
    )
    names = [cell for cell in rows[header] if cell]
    if (
        width < 2
        or header in (first, filled[-1])
        or len(set(names)) < len(names)
        or all(map(_is_value, names))
    ):
        return first
    above = [rows[index] for index in filled if index < header]
    titles = [next(filter(None, row)) for row in above]
    if all(title.startswith(("#", "```")) for title in titles) and all(
        _count(row) < len(names) for row in above
    ):
        return header
    if any(map(_is_value, names)):
        return first
    if all(_count(row) == 1 for row in above) and (len(names) > 2 or not any(rows[header - 1])):
        return header
    is_set_apart = not any(rows[header - 1]) and all(_count(row) < len(names) - 1 for row in above)
    return header if is_set_apart else first


def _count(row: Row) -> int:
    return sum(map(bool, row))


def name_columns(
    header: Row | None, header_line: int, texts: Sequence[Pieces], origin: Origin
) -> dict[str, int]:
    """The position of each named column of trimmed cells. One without a name or a value is left out.

    Refuses rows that are not data.
    """
    assert origin.spelling is not None and origin.options is not None
    where = f"{origin.line_noun} {header_line} of {quoted(origin.path)}"
    used = [index for index, text in enumerate(texts) if text.null_count < len(text)]
    if header is None:
        positions = list(range(max(used, default=0) + 1))
        names = [f"c{index}" for index in positions]
    else:
        given = [*header, *[""] * (len(texts) - len(header))]
        positions = sorted({*used, *(index for index, name in enumerate(given) if name)})
        names = [given[index] or f"Unnamed: {index}" for index in positions]
        first_rows = [texts[index].slice(0, 200).to_pylist() for index in positions[:2000]]
        named = [given[index] for index in positions[:2000]]
        _refuse_data_as_header(named, first_rows, where, origin)
        _refuse_second_header(named, first_rows, origin)
        if repeated := [name for name, count in Counter(names).items() if count > 1]:
            raise InputError(
                f"the header in {where} repeats column names.",
                found=f"{listed(repeated)}.",
                fix=f"give each column its own name. If this is not a header, {_NO_HEADER_FIX}",
            )
        _refuse_repeated_header(named, [texts[index] for index in positions[:2000]], origin)
    return dict(zip(names, positions, strict=True))


def _values(column: Sequence[str | None], origin: Origin) -> list[str]:
    missing = {*cells.MISSING_WORDS, *(origin.spelling.missing if origin.spelling else ())}
    return [cell for cell in column if cell and cell not in missing]


def _is_numeric(values: Sequence[str]) -> bool:
    return 2 * sum(map(_is_value, values[:20])) > len(values[:20])


def _refuse_data_as_header(header: Row, columns: list[list[str | None]], where: str, origin: Origin) -> None:
    skip_rows = (origin.options or {}).get("skip_rows")
    bodies = [_values(column, origin) for column in columns]
    named = [(name, body) for name, body in zip(header, bodies, strict=True) if _values([name], origin)]
    numeric = [(name, body) for name, body in named if _is_numeric(body)]
    numbers = [(name, body) for name, body in numeric if _is_value(name)]
    words = [name for name, _ in numeric if not _is_value(name) and re.search(r"[^\W\d]", name)]
    # One word over a numeric column marks a header, unless the numbers beside it are like those below.
    if (
        skip_rows == 0
        or _are_numbered_names(numbers, bool(words))
        or (words and not _are_typical(numbers, len(words)))
    ):
        return
    alike = [name for name, body in named if _resembles(name, body)]
    if not numbers and 2 * len(alike) < max(1, len(named)):
        return
    headline = f"the header in {where} looks like data."
    found = f"{listed([name for name, _ in numbers] or alike)} among the column names."
    if skip_rows:
        warn(headline, found=found, fix=f"if it is data, {_NO_HEADER_FIX}")
    else:
        raise InputError(
            headline,
            found=found,
            fix=f"{_NO_HEADER_FIX} If it is the header, pass skip_rows=0 (--skip-rows).",
        )


def _are_typical(numbers: list[tuple[str, list[str]]], word_count: int) -> bool:
    return len(numbers) > 2 * word_count and all(_shape(name) in map(_shape, body) for name, body in numbers)


def _are_numbered_names(numbers: list[tuple[str, list[str]]], has_words: bool) -> bool:
    """Years, wavelengths, or the 0, 1, 2 of a frame made from an array, over values of another kind."""
    names = [name for name, _ in numbers]
    values = [cell for _, body in numbers for cell in body[:20]]
    year = re.compile("(19|20)[0-9][0-9]")
    if (
        len(names) < 2
        or len(set(names)) < len(names)
        or not all(re.fullmatch("[0-9]{1,9}", n) for n in names)
    ):
        return False
    if all(map(year.fullmatch, names)):
        return 2 * sum(bool(year.fullmatch(cell)) for cell in values) < len(values)
    counts = list(map(int, names))
    is_series = counts == list(range(len(counts))) or (len(counts) >= 5 and counts == sorted(counts))
    return is_series and (has_words or 2 * sum("." in cell for cell in values) > len(values))


def _shape(cell: str) -> str:
    return re.sub("[0-9]", "9", cell)


def _resembles(name: str, body: list[str]) -> bool:
    if re.search("[0-9]", name):
        shape = _shape(name)
        return 2 * sum(_shape(cell) == shape for cell in body[:20]) > len(body[:20])
    return len(name) > 1 and body.count(name) > 1


def _refuse_second_header(header: Row, columns: list[list[str | None]], origin: Origin) -> None:
    numeric = [_is_numeric(_values(column[1:], origin)) for column in columns]
    words = _values([column[0] for column in compress(columns, numeric)], origin)
    others = [column[0] for column in columns if column[0] not in words]
    if len(columns[0]) < 3 or not words or any(map(_is_value, words)) or origin.lines is None:
        return
    if len(set(words)) < 2 and (not others or any(others)):
        return  # one word in an otherwise ordinary row is a stray word
    if all(first == name for name, (first, *_) in zip(header, columns, strict=True)):
        return
    raise InputError(
        f"{origin.place(0)} of {quoted(origin.path)} looks like units or a second header, not like data.",
        found=f"{listed(words)} above columns of numbers.",
        fix=f"delete that row, or pass skip_rows={origin.lines[0] - 1} (--skip-rows) if it is the header.",
    )


def _refuse_repeated_header(header: Row, texts: list[Pieces], origin: Origin) -> None:
    named = [(name, text) for name, text in zip(header, texts, strict=True) if name]
    if (
        len(named) < 2
        or any(_is_value(name) for name, _ in named)
        or all(len(name) == 1 for name, _ in named)
    ):
        return
    rows = np.flatnonzero(flags(partial(_equals, named[0][0]), named[0][1]))
    for name, text in named[1:]:
        if len(rows):
            rows = rows[_equals(name, text.take(rows))]
    if not len(rows):
        return
    raise InputError(
        f"{quoted(origin.path)} repeats its header among the data.",
        found=f"{counted(len(rows), 'repeat')}, the first in {origin.place(int(rows[0]))}.",
        fix="delete the repeats; they come from joining files.",
    )


def _equals(name: str, text: pa.Array) -> np.ndarray:
    return arrays.flags(arrays.pc.equal(text, arrays.from_strings([name])[0]))


def notice_totals(texts: dict[str, Pieces], columns: dict[str, PiecedColumn], origin: Origin) -> None:
    ends = {name: text.pieces[-1].read()[-1] for name, text in texts.items()}
    last = {name: cell.as_py() for name, cell in ends.items() if cell.is_valid}
    name, word = next(iter(last.items()), ("", ""))
    if not re.fullmatch(_TOTAL, word) or len(texts) < 2 or len(texts[name]) < 3:
        return
    above = texts[name].slice(len(texts[name]) - 1001, len(texts[name]) - 1)
    if fold_name(word) in map(fold_name, above.drop_null().to_pylist()):
        return
    if any(arrays.is_number(columns[other].values.type) for other in last):
        warn(
            f"the last row of {quoted(origin.path)} looks like totals, but is read as data.",
            found=f"{quoted(word)} in {origin.place(len(texts[name]) - 1)}.",
            fix="delete that row.",
        )
