"""Columns as ticks. The ticks and their unit follow from the values, whatever type holds them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from aner_db.errors import InputError, counted, quoted
from aner_db.records.times import (
    DAY,
    FIRST_TICK,
    LAST_TICK,
    MILLION,
    SECOND,
    UNIT_TITLES,
    comparable,
    spell,
)
from aner_db.sources import arrays, cells
from aner_db.sources.arrays import pc
from aner_db.sources.fields import Field
from aner_db.sources.identity import time_text
from aner_db.sources.identity.keys import missing_rows, to_text
from aner_db.sources.identity.time_text import DAY_FIRST, MONTH_FIRST, UNAMBIGUOUS, Reading

_EPOCH_SECONDS = "%s"
_MOST_DECIMAL = 9 * 10**12  # its millionths fit int64
_TICKS_IN = {"s": SECOND, "ms": 1000, "us": 1}
_FORMAT_FIX = 'time_format= (--time-format), such as "%d/%m/%Y %H:%M"'
_RULE = "a time is a timestamp, a date, its text or a number: convert the values to one of these."


class Times(NamedTuple):
    ticks: np.ndarray
    unit: str


def times_of(fields: Sequence[Field], time_format: str | None) -> list[Times]:
    """The starts and perhaps the ends, in one unit."""
    pattern = None if time_format in (None, _EPOCH_SECONDS) else time_text.pattern_of(time_format or "")
    values = [_present(field, as_text=pattern is not None) for field in fields]
    if time_format is None:
        return _with_ends(fields, _without_format(fields, values))
    return _with_ends(
        fields, [_with_format(*pair, time_format, pattern) for pair in zip(fields, values, strict=True)]
    )


def _present(field: Field, *, as_text: bool) -> pa.Array:
    column = field.column
    values = arrays.plain(column.values)
    kind = values.type
    if as_text and column.text is not None:
        values = column.text
    elif not (pa.types.is_temporal(kind) or arrays.is_number(kind) or pa.types.is_null(kind)):
        values = to_text(values, field.what, _RULE)
    if arrays.is_text(values.type) and not column.untyped:
        values = cells.trimmed(values)
    _refuse_missing(field, missing_rows(values))
    return values


def _refuse_missing(field: Field, rows: np.ndarray) -> None:
    if len(rows):
        raise InputError(
            f"{field.what} has {counted(len(rows), 'missing time')}.",
            found=f"no value in {field.where(int(rows[0]))}.",
            fix="give every row a time, or remove the rows that have none. "
            "For an outcome that is still open, the end is when the data was taken.",
        )


def _without_format(fields: Sequence[Field], values: Sequence[pa.Array]) -> list[Times]:
    """One column may show whether the other has its days or its months first."""
    readings: list[dict[str | None, Times]] = [
        _possible_readings(field, text) if arrays.is_text(text.type) else {None: _of_typed(field, text)}
        for field, text in zip(fields, values, strict=True)
    ]
    shown = {order for possible in readings if len(possible) == 1 for order in possible if order}
    chosen = []
    for field, possible in zip(fields, readings, strict=True):
        one, *others = [possible[order] for order in shown & possible.keys() or possible]
        if others and (differs := one.ticks != others[0].ticks).any():
            raise InputError(
                f"{field.what} has dates whose day and month could be either way round.",
                found=f"{field.shown(int(differs.argmax()))}.",
                fix=f"pass time_format= (--time-format): {_formats_like(field, int(differs.argmax()))}.",
            )
        chosen.append(one)
    return chosen


def _formats_like(field: Field, row: int) -> str:
    text = str(arrays.plain(field.column.values)[row].as_py()).strip()
    mark = text.lstrip("0123456789")[0]
    clock = ["", " %H:%M", " %H:%M:%S"][min(text.count(":"), 2)]
    if text.lower().endswith(("am", "pm")):
        clock = clock.replace("%H", "%I") + " %p"
    return f'"%d{mark}%m{mark}%Y{clock}" for the day first, or "%m{mark}%d{mark}%Y{clock}" for the month'


def _possible_readings(field: Field, text: pa.Array) -> dict[str | None, Times]:
    """By the order of day and month, if the text leaves that to convention."""
    if arrays.matches(text[:1], cells.POINT_NUMBER)[0]:
        return {None: _of_numbers(field, _as_numbers(field, text))}
    orders = [order for order in (DAY_FIRST, MONTH_FIRST) if arrays.matches(text[:1], f"(?i){order}")[0]]
    if not orders:
        reading = time_text.read(text, UNAMBIGUOUS, with_iso=True)
        return {None: _of_reading(field, text, reading)}
    readings = {order: time_text.read(text, [order], with_iso=False) for order in orders}
    whole = [order for order in orders if readings[order].is_read.all()]
    whole = whole or [max(orders, key=lambda order: np.count_nonzero(readings[order].is_read))]
    return {order: _of_reading(field, text, readings[order]) for order in whole}


def _with_format(field: Field, values: pa.Array, time_format: str, pattern: str | None) -> Times:
    if pa.types.is_temporal(values.type):
        return _of_typed(field, values)
    if pattern is None:
        ticks, unit = _of_numbers(
            field, _as_numbers(field, values) if arrays.is_text(values.type) else values
        )
        return _on_calendar(field, ticks, SECOND if unit == "integer" else 1, is_zoned=True)
    if not arrays.is_text(values.type):
        ticks, unit = _of_numbers(field, values)
        values = (arrays.from_numpy(ticks) if unit == "integer" else values).cast(pa.large_string())
        values = _with_lost_zero(values, time_format)
    # A sheet's cells that are dates already arrive as ISO text, whatever it displays.
    reading = time_text.read(values, [pattern, *[time_text.ISO] * field.is_from_sheet], with_iso=False)
    return _of_reading(field, values, reading, time_format)


def _with_lost_zero(digits: pa.Array, time_format: str) -> pa.Array:
    """As a number, 01122024 is 1122024, which strptime would take for 11 February."""
    letters = time_format.split("%")[1:]
    if not all(letter in tuple("YymdHMS") for letter in letters):
        return digits
    return pc.ascii_lpad(digits, 2 * (len(letters) + letters.count("Y")), "0")


def _of_reading(field: Field, text: pa.Array, reading: Reading, time_format: str | None = None) -> Times:
    if not reading.is_read.all():
        raise _unreadable(field, text, np.flatnonzero(~reading.is_read), time_format)
    is_zoned = reading.is_zoned
    if is_zoned.any() and not is_zoned.all():
        raise InputError(
            f"{field.what} mixes times with a zone and times without one.",
            found=f"{field.shown(int(is_zoned.argmax()))}, and {field.shown(int(is_zoned.argmin()))}.",
            fix='give every time its offset, as in "2024-01-31T09:30+01:00" or with Z for UTC; or give none.',
        )
    return _on_calendar(field, reading.ticks, 1, is_zoned=bool(is_zoned[0]))


def _unreadable(field: Field, text: pa.Array, rows: np.ndarray, time_format: str | None) -> InputError:
    words = arrays.from_strings([*cells.MISSING_WORDS, "NaT"])
    _refuse_missing(field, rows[arrays.flags(pc.is_in(arrays.take(text, rows), value_set=words))])
    row = int(rows[0])
    found = field.shown(row)
    if time_format is not None:
        return InputError(
            f"{field.what} has {counted(len(rows), 'value')} that time_format {quoted(time_format)} "
            "does not read as a time.",
            found=f"{found}.",
            fix="correct the value, or the format, which must match all of it.",
        )
    alone = time_text.read(text[row : row + 1], [*UNAMBIGUOUS, DAY_FIRST, MONTH_FIRST], with_iso=False)
    if row and alone.is_read[0]:
        # A spreadsheet converts the dates that fit its own order of day and month, and leaves the others.
        return InputError(
            f"{field.what} spells its dates in several ways, so days and months may have been swapped.",
            found=f"{found}, but {field.shown(0)}.",
            fix=f"spell them all alike. If a sheet has both dates and text, pass {_FORMAT_FIX}.",
        )
    return InputError(
        f"{field.what} has {counted(len(rows), 'value')} that cannot be read as a time.",
        found=f"{found}.",
        fix=f'correct it; write ISO text, such as "2024-01-31 09:30"; or pass {_FORMAT_FIX}.',
    )


def _as_numbers(field: Field, text: pa.Array) -> pa.Array:
    if len(others := np.flatnonzero(~arrays.matches(text, cells.POINT_NUMBER))):
        _refuse_missing(field, missing_rows(cells.Spelling().without_missing(text)))
        raise InputError(
            f"{field.what} must be all numbers or all dates.",
            found=f"{field.shown(int(others[0]))}.",
            fix="correct the value.",
        )
    if (may_be_date := arrays.matches(text, "0[1-9][0-3][0-9](?:19|20)[0-9]{2}")).any():
        raise InputError(
            f"{field.what} seems to hold dates that end with the year, which do not sort as numbers.",
            found=f"{field.shown(int(may_be_date.argmax()))}.",
            fix='pass time_format= (--time-format): "%d%m%Y" or "%m%d%Y". For numbers, drop the zeros.',
        )
    text = pc.ascii_ltrim(text, "+")
    try:
        return text.cast(pa.int64())
    except pa.ArrowInvalid:
        return text.cast(pa.float64())


def _of_typed(field: Field, values: pa.Array) -> Times:
    kind = values.type
    if arrays.is_number(kind):
        return _of_numbers(field, values)
    if not (pa.types.is_timestamp(kind) or pa.types.is_date(kind)):
        raise InputError(
            f"{field.what} holds {kind} values, which have no date.",
            fix="add the date to them, or convert them to numbers, such as seconds.",
        )
    counts = arrays.to_numpy(values)
    if pa.types.is_date(kind):
        return _on_calendar(field, counts, DAY if pa.types.is_date32(kind) else 1000, is_zoned=False)
    if kind.unit == "ns":
        counts = counts // 1000
    return _on_calendar(field, counts, _TICKS_IN.get(kind.unit, 1), is_zoned=kind.tz is not None)


def _on_calendar(field: Field, counts: np.ndarray, size: int, *, is_zoned: bool) -> Times:
    """`counts` since 1970, each of `size` ticks."""
    first, last = FIRST_TICK // size, LAST_TICK // size
    if int(counts.min()) < first or int(counts.max()) > last:
        raise InputError(
            f"{field.what} has a time outside the years 1 to 9999.",
            found=f"{field.shown(int(((counts < first) | (counts > last)).argmax()))}.",
            fix="correct it. If all are like it, milliseconds may have been taken for seconds.",
        )
    ticks = counts if size == 1 else counts.astype(np.int64) * size
    if is_zoned:
        return Times(ticks, "utc")
    has_clock = size != DAY and ((ticks[:1000] % DAY).any() or (ticks % DAY).any())
    return Times(ticks, "local" if has_clock else "date")


def _of_numbers(field: Field, values: pa.Array) -> Times:
    if pa.types.is_decimal(values.type):
        return _of_decimals(field, values)
    numbers = arrays.to_numpy(values)
    if numbers.dtype.kind in "iu":
        if numbers.dtype == np.uint64:
            _refuse_large(field, numbers >= 2**63)
        return Times(numbers.astype(np.int64, copy=False), "integer")
    numbers = numbers.astype(np.promote_types(numbers.dtype, np.float32), copy=False)
    floats = numbers.astype(np.float64, copy=False)
    sizes, whole = np.abs(floats), np.floor(floats)
    _refuse_large(field, sizes >= 2.0**63)
    if np.array_equal(whole, floats):
        return Times(floats.astype(np.int64), "integer")
    _refuse_large(field, sizes > _MOST_DECIMAL)
    millionths = (floats - whole) * MILLION
    rounded = np.rint(millionths)
    ticks = whole.astype(np.int64) * MILLION + rounded.astype(np.int64)
    # A float stands for its shortest decimal, which a text file has. Near a half, that may round otherwise.
    slack = np.spacing(np.abs(numbers)).astype(np.float64) * (MILLION / 2) + 1e-9
    if len(rows := np.flatnonzero(np.abs(millionths - rounded) + slack >= 0.5)):
        near = numbers[rows]
        ticks[rows] = _millionths(arrays.from_numpy(near).cast(pa.string()).cast(pa.decimal128(38, 24)))
    return _simplest(ticks)


def _of_decimals(field: Field, values: pa.Array) -> Times:
    try:
        return Times(arrays.to_numpy(values.cast(pa.decimal256(76, 38)).cast(pa.int64())), "integer")
    except pa.ArrowInvalid:
        _refuse_large(field, np.abs(arrays.to_numpy(values.cast(pa.float64()))) > _MOST_DECIMAL)
    return _simplest(_millionths(values.cast(pa.decimal128(38, 24), safe=False)))


def _millionths(decimals: pa.Array) -> np.ndarray:
    """Of decimal128, whose low word is the number without its point."""
    rounded = pc.round(decimals, 6, "half_to_even").cast(pa.decimal128(38, 6))
    return np.frombuffer(rounded.buffers()[1], np.int64, 2 * len(rounded))[::2].copy()


def _simplest(millionths: np.ndarray) -> Times:
    if (millionths[:1000] % MILLION).any() or (millionths % MILLION).any():
        return Times(millionths, "decimal")
    return Times(millionths // MILLION, "integer")


def _refuse_large(field: Field, is_large: np.ndarray) -> None:
    if is_large.any():
        raise InputError(
            f"{field.what} has a number that is infinite, or too large for a time.",
            found=f"{field.shown(int(is_large.argmax()))}.",
            fix="correct it, or use a coarser unit. Whole numbers must fit Int64; "
            "if any time has a fraction, all must be within 9e12.",
        )


def _with_ends(fields: Sequence[Field], times: list[Times]) -> list[Times]:
    if len(times) == 1:
        return times
    start, end = times
    if not comparable(start.unit, end.unit):
        raise InputError(
            f"the rows' times are {UNIT_TITLES[start.unit]}, but their ends are {UNIT_TITLES[end.unit]}.",
            found=_both(start, end, fields[1], 0),
            fix="give both as the same kind of time. time_end is a moment, not a duration.",
        )
    if start.unit != end.unit:
        start, end = (_finer(field, own) for field, own in zip(fields, times, strict=True))
    if (is_early := end.ticks < start.ticks).any():
        fix = "time_end is when the outcome became known, so correct the rows or swap the columns."
        if (times[0].unit, times[1].unit) == ("local", "date"):
            fix += " A date counts as its midnight: give the end of the day."
        raise InputError(
            f"time_end is before time in {counted(int(is_early.sum()), 'row')}.",
            found=_both(start, end, fields[1], int(is_early.argmax())),
            fix=fix,
        )
    return [start, end]


def _both(start: Times, end: Times, field: Field, row: int) -> str:
    first, last = (spell(ticks[row], unit) for ticks, unit in (start, end))
    return f"time {first} and time_end {last} in {field.where(row)}."


def _finer(field: Field, times: Times) -> Times:
    if times.unit == "integer":
        _refuse_large(field, (times.ticks > _MOST_DECIMAL) | (times.ticks < -_MOST_DECIMAL))
        return Times(times.ticks * MILLION, "decimal")
    return Times(times.ticks, "local") if times.unit == "date" else times
