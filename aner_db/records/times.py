"""Times as whole ticks, and exact arithmetic on cuts and durations.

| Unit | A tick is |
| --- | --- |
| "utc" | A microsecond since 1970 in UTC |
| "local", "date" | The same on a clock without a zone; dates are midnights |
| "integer" | The number itself |
| "decimal" | A millionth |
"""

from __future__ import annotations

import datetime
import numbers
import re
from dataclasses import dataclass, field, replace
from decimal import Decimal
from fractions import Fraction
from typing import Any

import numpy as np

from aner_db.errors import InputError, quoted

MILLION = SECOND = 1_000_000
MINUTE, HOUR, DAY = 60 * SECOND, 3600 * SECOND, 86_400 * SECOND
FIRST_TICK, LAST_TICK = -719_162 * DAY, 2_932_897 * DAY - 1  # of the years 1 to 9999

UNIT_TITLES = {
    "utc": "times with a zone",
    "local": "times without a zone",
    "date": "dates",
    "integer": "numbers",
    "decimal": "numbers",
}
_FAMILIES = {"utc": "zoned", "local": "plain", "date": "plain", "integer": "number", "decimal": "number"}

_MOST_MONTHS = 120_000
_MOST_NUMBER = 2**64
_DAYS_IN_400_YEARS, _ORDINAL_OF_1970 = 146_097, 719_163

_NUMBER = r"[-+]?(?:[0-9]{1,40}(?:\.[0-9]{0,40})?|\.[0-9]{1,40})(?:[eE][-+]?[0-9]{1,3})?"
_MOMENT = (
    r"([0-9]{4})[-/]([0-9]{1,2})(?:[-/]([0-9]{1,2})"
    r"(?:[T ]([0-9]{1,2})(?::([0-9]{2})(?::([0-9]{2})(?:[.,]([0-9]+))?)?)?"
    r" ?(?:(Z|UTC|GMT)|([-+])([01][0-9]|2[0-3])(?::?([0-5][0-9])(?::([0-5][0-9]))?)?)?)?)?"
)
# The months and the microseconds in each unit of a duration.
_LENGTHS = {
    word: length
    for words, length in {
        "us microsecond microseconds": (0, 1),
        "ms millisecond milliseconds": (0, 1000),
        "s sec second seconds": (0, SECOND),
        "min minute minutes": (0, MINUTE),
        "h hour hours": (0, HOUR),
        "d day days": (0, DAY),
        "w week weeks": (0, 7 * DAY),
        "mo month months": (1, 0),
        "y year years": (12, 0),
    }.items()
    for word in words.split()
}
_SETTING_UNITS = {"days": DAY, "hours": HOUR, "minutes": MINUTE, "seconds": SECOND, "microseconds": 1}
_DURATION_FIX = 'give a timedelta, or a number with a unit: "90s", "15min", "36h", "7d", "2w", "1mo" or "1y".'


def is_numeric(unit: str) -> bool:
    return _FAMILIES[unit] == "number"


def comparable(unit_a: str, unit_b: str) -> bool:
    return _FAMILIES[unit_a] == _FAMILIES[unit_b]


def as_values(ticks: np.ndarray, unit: str) -> np.ndarray:
    """A new array of datetime64, int64 or float64."""
    if unit == "integer":
        return ticks.astype(np.int64)
    if unit == "decimal":
        values = ticks / MILLION
        large = np.abs(values) >= 2**53 // MILLION  # these were rounded before the division
        values[large] = ticks[large] // MILLION + ticks[large] % MILLION / MILLION
        return values
    return (ticks // DAY).astype("M8[D]") if unit == "date" else ticks.astype("M8[us]")


def spell(tick: int, unit: str) -> str:
    """ISO text or a plain number, which `read_moment` reads back."""
    return Moment.of_tick(tick, unit).spelled()


@dataclass(frozen=True)
class Duration:
    """Calendar months, or else an `amount` of microseconds or, if it `is_number`, of millionths."""

    months: int = 0
    amount: int = 0
    is_number: bool = False

    def __bool__(self) -> bool:
        return bool(self.months or self.amount)

    def setting(self) -> str | None:
        """One text for each length, which DuckDB casts to INTERVAL or to DECIMAL(38, 6)."""
        if not self:
            return None
        if self.is_number:
            return _decimal_text(Fraction(self.amount, MILLION))
        if self.months:
            return _interval_text(self.months, "months")
        word = next(word for word, size in _SETTING_UNITS.items() if self.amount % size == 0)
        return _interval_text(self.amount // _SETTING_UNITS[word], word)

    @classmethod
    def of_setting(cls, text: str | None) -> Duration:
        if text is None:
            return cls()
        return read_duration(text, "utc" if " " in text else "decimal", "a stored duration")


def read_duration(value: Any, unit: str, what: str) -> Duration:
    """A duration for times of `unit`, to the nearest microsecond or millionth."""
    number = _number(value)
    months, amount = _calendar_length(value, what) if number is None else (Fraction(0), number * MILLION)
    if months < 0 or amount < 0:
        raise InputError(f"{what} cannot be negative, as {quoted(value)} is.")
    if not (months or amount):
        return Duration()
    if number is not None and not is_numeric(unit):
        raise InputError(
            f"{what} needs a unit, since the rows have {UNIT_TITLES[unit]}.",
            found=f"{quoted(value)}.",
            fix=_DURATION_FIX,
        )
    if number is None and is_numeric(unit):
        raise _not_a_number(value, what)
    most = _MOST_NUMBER * MILLION if is_numeric(unit) else LAST_TICK - FIRST_TICK
    if months > _MOST_MONTHS or amount > most:
        raise InputError(f"{what} is longer than any two times can be apart.", found=f"{quoted(value, 60)}.")
    if months.denominator > 1:
        raise InputError(
            f"{what} must be a whole number of months, unlike {quoted(value)}.", fix='give days, as in "45d".'
        )
    if not (months or round(amount)):
        finest = "a millionth" if is_numeric(unit) else "a microsecond"
        raise InputError(f"{what} must be 0 or at least {finest}, not {quoted(value)}.")
    return Duration(int(months), round(amount), is_numeric(unit))


def _calendar_length(value: Any, what: str) -> tuple[Fraction, Fraction]:
    count: Fraction | None = None
    word = ""
    if isinstance(value, datetime.timedelta):
        count, word = Fraction(value.days * DAY + value.seconds * SECOND + value.microseconds), "us"
        count += Fraction(getattr(value, "nanoseconds", 0), 1000)
    elif isinstance(value, np.timedelta64) and not np.isnat(value):
        code, step = np.datetime_data(value.dtype)
        count = Fraction(int(value.astype(np.int64)) * step, 1000 if code == "ns" else 1)
        word = {"M": "mo", "m": "min", "ns": "us"}.get(code, code.lower())
    elif isinstance(value, str) and (match := re.fullmatch(f"({_NUMBER}) ?([A-Za-z]+)", value.strip())):
        count, word = Fraction(match[1]), match[2].lower()
        if word == "m" or match[2] == "MS":  # to pandas, MS is the start of a month
            raise InputError(
                f"{what} has an ambiguous unit: {quoted(value)}.",
                fix='write "min" for minutes, "mo" for months and "ms" for milliseconds.',
            )
    if count is None or word not in _LENGTHS:
        raise InputError(
            f"{what} is not a duration: {quoted(value, 60)}.",
            fix=f"{_DURATION_FIX} For times that are numbers, give a finite number.",
        )
    return count * _LENGTHS[word][0], count * _LENGTHS[word][1]


@dataclass(frozen=True, order=True)
class Moment:
    """A cut: `position` counts microseconds or millionths, and `offset` is that of its clock from UTC."""

    position: Fraction
    unit: str = field(compare=False)
    offset: int = field(default=0, compare=False)

    @classmethod
    def of_tick(cls, tick: int, unit: str) -> Moment:
        return cls(Fraction(int(tick) * _tick_size(unit)), unit)

    @property
    def tick(self) -> int:
        """The least tick that is not before it. It may be past int64."""
        return -(-self.position // _tick_size(self.unit))

    def plus(self, duration: Duration, count: int = 1) -> Moment:
        position, count = self.position, int(count)
        if duration.months:
            day = (position + self.offset) // DAY
            position += (_months_later(day, duration.months * count) - day) * DAY
        return replace(self, position=position + duration.amount * count)

    def spelled(self) -> str:
        if is_numeric(self.unit):
            return _decimal_text(self.position / MILLION)
        day, clock = divmod(int(self.position) + self.offset, DAY)
        date = "{:04}-{:02}-{:02}".format(*_civil(day))
        if self.unit == "date" and not clock:
            return date
        fraction = f".{clock % SECOND:06}".rstrip("0").rstrip(".")
        zone = "Z" if self.unit == "utc" else ""
        if self.offset:
            zone = ("-" if self.offset < 0 else "+") + _clock_text(abs(self.offset))
            zone = zone.removesuffix(":00")
        return f"{date}T{_clock_text(clock)}{fraction}{zone}"


def read_moment(value: Any, unit: str, what: str) -> Moment:
    """A cut on times of `unit`. It drops the digits that loading does, so a cut at a row includes it."""
    number = _number(value)
    if is_numeric(unit):
        if number is None:
            raise _not_a_number(value, what)
        if abs(number) > _MOST_NUMBER:
            raise InputError(f"{what} is past any time that a row can have.", found=f"{quoted(value, 60)}.")
        return Moment(number * MILLION if unit == "integer" else Fraction(round(number * MILLION)), unit)
    reading = _clock_reading(value)
    if reading is None:
        raise InputError(
            f"{what} is not a date or a time: {quoted(value, 60)}.",
            fix='give a date or a datetime, or ISO text such as "2024-01-31" or "2024-01-31T09:30".',
        )
    clock, offset = reading
    if offset is not None and unit != "utc":
        raise InputError(
            f"{what} has a time zone, but the rows have {UNIT_TITLES[unit]}.",
            found=f"{quoted(value)}.",
            fix="leave the zone out, or give the rows' times theirs.",
        )
    offset = offset or 0
    if not FIRST_TICK <= clock - offset <= LAST_TICK:
        raise InputError(f"{what} is outside the years 1 to 9999.", found=f"{quoted(value)}.")
    return Moment(Fraction(clock - offset), unit, offset)


def reaches(ends: np.ndarray, gap: Duration, cut: Moment, unit: str) -> np.ndarray:
    """For each row, whether its end plus the gap is at or after the cut. Months are added in UTC."""
    bound = Moment(cut.position - gap.amount, unit).tick
    if not gap.months:
        return ends >= bound  # NumPy compares exactly with an int of any size
    # Up to four days are clamped to one month's end, each with its own clock, so order is not kept there.
    first_day = _months_later(bound // DAY, -gap.months)
    days = range(first_day, first_day + 5)
    reached = ends >= days.stop * DAY
    near = np.flatnonzero((ends >= days.start * DAY) & ~reached)
    shifts = np.array([(_months_later(day, gap.months) - day) * DAY for day in days])
    reached[near] = ends[near] + shifts[ends[near] // DAY - first_day] >= bound
    return reached


def _interval_text(count: int, plural: str) -> str:
    """As DuckDB reads it, so without the commas of `errors.counted`."""
    return f"{count} {plural[:-1] if count == 1 else plural}"


def _tick_size(unit: str) -> int:
    return MILLION if unit == "integer" else 1


def _number(value: Any) -> Fraction | None:
    """A finite number or its text. A float is the shortest decimal that spells it."""
    if isinstance(value, bool | np.timedelta64) or not isinstance(value, str | numbers.Real | Decimal):
        return None
    if isinstance(value, numbers.Rational):
        return round(Fraction(int(value.numerator), int(value.denominator)), 18)
    text = str(value).strip()
    return round(Fraction(text), 18) if re.fullmatch(_NUMBER, text) else None


def _not_a_number(value: Any, what: str) -> InputError:
    return InputError(
        f"{what} must be a finite number, as the times are, not {quoted(value, 60)}.",
        fix="give it in the unit of the times. If those are dates, load them with a time_format, "
        'such as "%Y%m%d", or "%s" for seconds since 1970.',
    )


def _decimal_text(number: Fraction) -> str:
    whole, rest = divmod(abs(number), 1)
    return f"{'-' if number < 0 else ''}{whole}.{int(rest * 10**18):018}".rstrip("0").rstrip(".")


def _clock_text(clock: int) -> str:
    return f"{clock // HOUR:02}:{clock // MINUTE % 60:02}:{clock // SECOND % 60:02}"


def _clock_reading(value: Any) -> tuple[int, int | None] | None:
    """The microseconds since 1970 on a value's own clock, and that clock's offset from UTC."""
    if isinstance(value, np.datetime64 | datetime.date):
        value = f"{value}-01" if len(str(value)) == 4 else str(value)  # NumPy spells a year alone
    if not isinstance(value, str) or not (match := re.fullmatch(_MOMENT, value.strip(), re.IGNORECASE)):
        return None
    year, month, day, hour, minute, second, digits, utc, sign, *shift = match.groups()
    try:
        moment = datetime.datetime(
            int(year), int(month), int(day or 1), int(hour or 0), int(minute or 0), int(second or 0)
        )
    except ValueError:
        return None
    clock = (moment - datetime.datetime(1970, 1, 1)) // datetime.timedelta(microseconds=1)
    offset = sum(int(part or 0) * size for part, size in zip(shift, (HOUR, MINUTE, SECOND), strict=True))
    clock += int((digits or "")[:6].ljust(6, "0"))
    return clock, (-offset if sign == "-" else offset) if utc or sign else None


def _civil(day: int) -> tuple[int, int, int]:
    """The year, month and day of a day since 1970. The calendar repeats, so any year will do."""
    cycles, rest = divmod(day + _ORDINAL_OF_1970 - 1, _DAYS_IN_400_YEARS)
    date = datetime.date.fromordinal(rest + 1)
    return date.year + 400 * cycles, date.month, date.day


def _first_day(months_since_year_1: int) -> int:
    cycles, rest = divmod(months_since_year_1, 4800)
    ordinal = datetime.date(rest // 12 + 1, rest % 12 + 1, 1).toordinal()
    return ordinal + cycles * _DAYS_IN_400_YEARS - _ORDINAL_OF_1970


def _months_later(day: int, months: int) -> int:
    year, month, day_of_month = _civil(day)
    target = (year - 1) * 12 + month - 1 + months
    return min(_first_day(target) + day_of_month, _first_day(target + 1)) - 1
