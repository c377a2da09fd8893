"""Finding the delimiter of a text file."""

from __future__ import annotations

import re
from collections import Counter
from itertools import islice
from typing import NamedTuple

from aner_db.errors import InputError, listed
from aner_db.sources import cells
from aner_db.sources.readers.records import Record, scan

_CANDIDATES = ",;\t|"
_SAMPLE_RECORDS = 100
_SAMPLE_CHARACTERS = 1 << 18


def sample(text: str, delimiter: str, line: int, quoting: bool) -> list[Record]:
    """The first records, blank ones included."""
    records, size, filled = [], 0, 0
    for record in islice(scan(text, delimiter, line, quoting), 100 * _SAMPLE_RECORDS):
        records.append(record)
        size += len(record.text)
        filled += any(record.cells)
        if filled >= _SAMPLE_RECORDS or (size > _SAMPLE_CHARACTERS and filled >= 5):
            break
    return records


class _Fit(NamedTuple):
    """How well a delimiter fits. Fits compare in the order of the fields."""

    splits_first_record: bool  # into as many cells as most others
    share: float  # of the records that have the usual number of cells


def _fit(records: list[Record]) -> _Fit | None:
    widths = [0 if record.fault else len(record.cells) for record in records if record.text.strip()]
    if not widths:
        return None
    usual, count = max(Counter(widths).items(), key=lambda item: (item[1], item[0]))
    if usual < 2:
        return _Fit(False, 0.0) if widths[0] > 1 else None
    share = count / len(widths)
    return _Fit(widths[0] == usual and share >= 0.9, share)


def detect_delimiter(text: str, header: bool, quoting: bool, what: str) -> str:
    samples = {mark: sample(text, mark, 1, quoting) for mark in _CANDIDATES if mark in text}
    fits = {mark: fit for mark, records in samples.items() if (fit := _fit(records))}
    if not fits:
        return " " if _is_spaced_numbers(sample(text, " ", 1, quoting), header) else ","
    if "," in fits and any(
        mark != "," and fit.share and fit.share >= fits[","].share and _keeps_commas_in_cells(samples[mark])
        for mark, fit in fits.items()
    ):
        del fits[","]
    best = [mark for mark, fit in fits.items() if fit == max(fits.values())]
    if "\t" in best:
        return "\t"  # text holds commas and semicolons, but hardly ever a tab on every line
    if len(best) > 1:
        raise InputError(
            f"the delimiter of {what} is unclear.",
            found=f"{listed(best)} split its lines equally well.",
            fix='name it, as in delimiter=";" (--delimiter).',
        )
    return best[0]


def _keeps_commas_in_cells(records: list[Record]) -> bool:
    """Whether each comma is a decimal mark or stands in a phrase."""
    return all(
        cell.count(",") == cell.count(", ") or cells.is_number(cell)
        for record in records
        for cell in record.cells
    )


def _is_spaced_numbers(records: list[Record], header: bool) -> bool:
    rows = [record.cells for record in records if any(record.cells)]
    if len(rows) < 2 or len(rows[0]) < 2 or any(len(row) != len(rows[0]) for row in rows):
        return False
    return all(re.fullmatch(cells.POINT_NUMBER, cell) for row in rows[header:] for cell in row)
