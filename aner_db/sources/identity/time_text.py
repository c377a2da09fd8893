"""Text as times. Nothing here reads the machine's zone or language, as the system's strptime does."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from aner_db.errors import InputError, quoted
from aner_db.records.times import DAY, HOUR, MINUTE, SECOND
from aner_db.sources import arrays
from aner_db.sources.arrays import pc
from aner_db.sources.threads import in_threads

_BLOCK_ROWS = 1 << 16
_MONTHS = "january february march april may june july august september october november december".split()  # noqa: SIM905

# Patterns for RE2. A group's name says which field it holds.
_YEAR = "(?P<year>[0-9]{4})"
_MONTH_NAME = f"(?P<name>{'|'.join([*_MONTHS, 'sept', *(month[:3] for month in _MONTHS)])})"
_WEEKDAY = "(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*"
_ZONE = "(?P<zone>z|utc|gmt|(?:utc|gmt)?[-+][0-9]{2}(?::?[0-9]{2}(?::?[0-9]{2})?)?)"
_CLOCK = (
    r"(?:(?:t|,? +)(?P<hour>[0-9]{1,2})(?::(?P<minute>[0-9]{2})(?::(?P<second>[0-9]{2})"
    rf"(?:[.,](?P<fraction>[0-9]+))?)?)?(?:[ \x{{202f}}]?(?P<half>[ap])m)?(?: ?{_ZONE})?)?"
)
_DAY, _MONTH = "(?P<day>3[01]|[12][0-9]|0?[1-9])", "(?P<month>1[0-2]|0?[1-9])"

ISO = f"{_YEAR}-(?P<month>[0-9]{{2}})-(?P<day>[0-9]{{2}}){_CLOCK}"
UNAMBIGUOUS = (
    f"{_YEAR}[-/.]{_MONTH}[-/.]{_DAY}{_CLOCK}",
    f"{_YEAR}[-/]{_MONTH}",
    f"{_YEAR}(?P<month>[0-9]{{2}})(?P<day>[0-9]{{2}})t(?P<hour>[0-9]{{2}})(?P<minute>[0-9]{{2}})"
    f"(?:(?P<second>[0-9]{{2}})(?:[.,](?P<fraction>[0-9]+))?)?{_ZONE}?",
    rf"(?:{_WEEKDAY},? )?{_DAY}\.?[- /]?{_MONTH_NAME}\.?,?[- /]?{_YEAR}{_CLOCK}",
    rf"(?:{_WEEKDAY},? )?{_MONTH_NAME}\.? {_DAY},? {_YEAR}{_CLOCK}",
)
DAY_FIRST = f"{_DAY}[-/.] ?{_MONTH}[-/.] ?{_YEAR}{_CLOCK}"
MONTH_FIRST = f"{_MONTH}[-/.] ?{_DAY}[-/.] ?{_YEAR}{_CLOCK}"

_DIRECTIVES = {
    "Y": _YEAR,
    "y": "(?P<short>[0-9]{2})",
    "m": _MONTH,
    "b": _MONTH_NAME,
    "B": _MONTH_NAME,
    "d": _DAY,
    "e": _DAY,
    "j": "(?P<ordinal>[0-9]{1,3})",
    "a": _WEEKDAY,
    "A": _WEEKDAY,
    "H": "(?P<hour>2[0-3]|[01]?[0-9])",
    "I": "(?P<hour>1[0-2]|0?[1-9])",
    "p": "(?P<half>[ap])m",
    "M": "(?P<minute>[0-5]?[0-9])",
    "S": "(?P<second>[0-5]?[0-9])",
    "f": "(?P<fraction>[0-9]{1,9})",
    "z": _ZONE,
    "Z": "(?P<zone>z|utc|gmt)",
    "%": "%",
}
_SHORTHANDS = {"%F": "%Y-%m-%d", "%T": "%H:%M:%S", "%R": "%H:%M", "%D": "%m/%d/%y"}


class Reading(NamedTuple):
    """What each text says. The rest is arbitrary where it is not `is_read`."""

    ticks: np.ndarray
    nanoseconds: np.ndarray  # past the tick
    is_zoned: np.ndarray
    is_read: np.ndarray

    @classmethod
    def of_nothing(cls, count: int) -> Reading:
        return cls(*(np.zeros(count, dtype) for dtype in (np.int64, np.int16, bool, bool)))

    def put(self, rows: np.ndarray | slice, other: Reading) -> None:
        for own, given in zip(self, other, strict=True):
            own[rows] = given


def pattern_of(time_format: str) -> str:
    """A format of strptime as a pattern."""
    spelled = re.sub("%.", lambda found: _SHORTHANDS.get(found[0], found[0]), time_format.strip())
    pieces = re.findall(r"%-?.?|\s+|.", spelled, re.DOTALL)
    letters = [piece.removeprefix("%").removeprefix("-") for piece in pieces if piece[0] == "%"]
    problem = None
    if unknown := [letter for letter in letters if letter not in _DIRECTIVES]:
        problem = f"has the directive {quoted('%' + unknown[0])}, which is not supported"
    elif not set(letters) & set("Yy") and (set(letters) & set("mbBdej") or not set(letters) & set("HI")):
        problem = "has no year"
    elif ("I" in letters) != ("p" in letters):
        problem = "has only one of %I and %p, which go together"
    elif any(sum(map(letters.count, same)) > 1 for same in ("Yy", "mbBj", "dej", "HI", "zZ", *"pMSf")):
        problem = "gives one field twice"
    elif set(letters) & set("de") and not set(letters) & set("mbB"):
        problem = "has a day but no month, which is %m"
    if problem:
        raise InputError(
            f"time_format {quoted(time_format)} {problem}.",
            fix='give a format such as "%d/%m/%Y %H:%M", of the directives '
            f'{" ".join("%" + letter for letter in _DIRECTIVES)}; or "%s" alone, for seconds since 1970.',
        )
    return "".join(
        _DIRECTIVES[piece[-1]] if piece[0] == "%" else r"\s+" if piece.isspace() else rf"\x{{{ord(piece):x}}}"
        for piece in pieces
    )


def read(text: pa.Array, patterns: Sequence[str], *, with_iso: bool) -> Reading:
    """Each text by the first pattern that it fits. `with_iso` says that the patterns cover ISO 8601."""
    reading = Reading.of_nothing(len(text))

    def read_block(start: int) -> None:
        rows = slice(start, start + _BLOCK_ROWS)
        reading.put(rows, (with_iso and _by_arrow(text[rows])) or _by_patterns(text[rows], patterns))

    in_threads(read_block, range(0, len(text), _BLOCK_ROWS), len(text))
    return reading


def _by_arrow(text: pa.Array) -> Reading | None:
    """Far quicker than patterns, but only for ISO text that is all zoned or all plain."""
    sample = arrays.spread(text, 16)
    for unit, zone in (("us", None), ("us", "UTC"), ("ns", None), ("ns", "UTC")):
        try:
            sample.cast(pa.timestamp(unit, zone))  # a cast that fails is slow
            counts = arrays.to_numpy(text.cast(pa.timestamp(unit, zone)))
        except pa.ArrowInvalid:
            continue
        ticks, rest = np.divmod(counts, 1000) if unit == "ns" else (counts, np.zeros(len(text), np.int16))
        return Reading(ticks, rest, np.full(len(text), zone is not None), np.ones(len(text), bool))
    return None


def _by_patterns(text: pa.Array, patterns: Sequence[str]) -> Reading:
    encoded = text.dictionary_encode()
    distinct = encoded.dictionary
    reading = Reading.of_nothing(len(distinct))
    for pattern in patterns:
        if len(rows := np.flatnonzero(~reading.is_read)):
            found = pc.extract_regex(arrays.take(distinct, rows), f"(?i)^{pattern}$")
            if len(fitting := np.flatnonzero(~arrays.nulls(found))):
                reading.put(rows[fitting], _of_fields(arrays.take(found, fitting)))
    codes = arrays.to_numpy(encoded.indices)
    return Reading(*(values[codes] for values in reading))


def _of_fields(found: pa.Array) -> Reading:
    fields = {field.name: text for field, text in zip(found.type, found.flatten(), strict=True)}

    def number(name: str, default: int = 0) -> np.ndarray:
        if name not in fields:
            return np.full(len(found), default)
        return arrays.to_numpy(pc.ascii_lpad(fields[name], 1, "0").cast(pa.int64()))

    def translated(name: str, meaning: Callable[[str], int]) -> np.ndarray:
        if name not in fields:
            return np.full(len(found), meaning(""))
        encoded = fields[name].dictionary_encode()
        meanings = [meaning(word.casefold()) for word in encoded.dictionary.to_pylist()]
        return np.array(meanings)[arrays.to_numpy(encoded.indices)]

    year = (number("short") + 31) % 100 + 1969 if "short" in fields else number("year", 1900)
    month = translated("name", _month_number) if "name" in fields else number("month", 1)
    day, span = (number("ordinal"), 12) if "ordinal" in fields else (number("day", 1), 1)
    months = (year - 1970) * 12 + month - 1
    first, following = (n.astype("M8[M]").astype("M8[D]").astype(np.int64) for n in (months, months + span))
    hour, minute, second = number("hour"), number("minute"), number("second")
    half = translated("half", ["a", "p", ""].index)
    is_read = (month >= 1) & (month <= 12) & (day >= 1) & (first + day <= following)
    is_read &= np.where(half < 2, (hour >= 1) & (hour <= 12), hour < 24) & (minute < 60) & (second < 60)
    hour = np.where(half < 2, hour % 12 + 12 * half, hour)
    if "fraction" in fields:
        fields["fraction"] = pc.utf8_slice_codeunits(pc.ascii_rpad(fields["fraction"], 9, "0"), 0, 9)
    microseconds, nanoseconds = np.divmod(number("fraction"), 1000)
    offset = translated("zone", _offset)
    ticks = (first + day - 1) * DAY + hour * HOUR + minute * MINUTE + second * SECOND + microseconds - offset
    return Reading(ticks, nanoseconds, translated("zone", bool), is_read & (np.abs(offset) < DAY))


def _month_number(name: str) -> int:
    return [month[:3] for month in _MONTHS].index(name[:3]) + 1


def _offset(zone: str) -> int:
    """A whole day for one that no clock has."""
    hours, minutes, seconds = [*map(int, re.findall("[0-9]{2}", zone)), 0, 0, 0][:3]
    if max(minutes, seconds) > 59:
        return DAY
    return (hours * HOUR + minutes * MINUTE + seconds * SECOND) * (-1 if "-" in zone else 1)
