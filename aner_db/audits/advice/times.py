"""Columns that hold times, in a table that declares none."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from aner_db.audits.advice.findings import Finding, Wording
from aner_db.audits.advice.sample import Sample
from aner_db.audits.advice.values import Values
from aner_db.errors import listed
from aner_db.records.times import DAY, SECOND, spell
from aner_db.sources import arrays
from aner_db.sources.identity import time_text

_LEAST_READ = 0.95
_YEARS = (1700, 2100)
_EPOCH_YEARS = (1995, 2040)
_TICKS = {"s": SECOND, "ms": 1000, "us": 1, "ns": 0.001}
_SPELLINGS = (time_text.UNAMBIGUOUS, (time_text.DAY_FIRST,), (time_text.MONTH_FIRST,))


class Times(NamedTuple):
    """`ticks` are microseconds since 1970, as floats with NaN for a missing one."""

    name: str
    ticks: np.ndarray
    form: str = "times"
    time_format: str | None = None


def time_columns(sample: Sample) -> list[Times]:
    found = (next(_readings(values, sample), None) for values in sample.columns)
    return [times for times in found if times and _has_three_values(times.ticks)]


def _has_three_values(ticks: np.ndarray) -> bool:
    return bool(((np.fmin.reduce(ticks) < ticks) & (ticks < np.fmax.reduce(ticks))).any())


def _readings(values: Values, sample: Sample) -> Iterator[Times]:
    if values.types and all(pa.types.is_timestamp(own) or pa.types.is_date(own) for own in values.types):
        yield Times(values.name, np.concatenate(list(map(_ticks_of, values.pieces))))
    elif values.texts is not None:
        yield from _of_texts(values, values.texts)
    elif values.numbers is not None and len(present := values.numbers[~np.isnan(values.numbers)]):
        yield from _of_numbers(values, values.numbers, present.min(), present.max(), sample)


def _ticks_of(piece: pa.Array) -> np.ndarray:
    if piece.null_count == len(piece):
        return np.full(len(piece), np.nan)
    size = DAY if piece.type == pa.date32() else _TICKS[getattr(piece.type, "unit", "ms")]
    return np.where(arrays.nulls(piece), np.nan, arrays.to_numpy(piece) * float(size))


def _of_texts(values: Values, texts: pa.Array) -> Iterator[Times]:
    examples = [text.strip() for text in values.examples]
    if (
        not examples
        or np.mean([len(text) < 64 and bool(re.search(r"\d{4}", text)) for text in examples]) < 0.9
    ):
        return
    some = arrays.from_strings(examples)
    shares = [time_text.read(some, patterns, with_iso=False).is_read.mean() for patterns in _SPELLINGS]
    if shares[best := int(np.argmax(shares))] >= _LEAST_READ:
        present = np.flatnonzero(arrays.byte_lengths(texts))
        trimmed = arrays.pc.utf8_trim_whitespace(arrays.take(texts, present))
        reading = time_text.read(trimmed, _SPELLINGS[best], with_iso=best == 0)
        ticks = np.full(len(texts), np.nan)
        ticks[present[reading.is_read]] = reading.ticks[reading.is_read]
        if _lie_in(
            np.quantile(reading.ticks[reading.is_read], [0.1, 0.9]), _YEARS
        ):  # unlike codes as 4711-12
            yield Times(values.name, ticks)


def _of_numbers(
    values: Values, numbers: np.ndarray, low: float, high: float, sample: Sample
) -> Iterator[Times]:
    for unit, size in _TICKS.items():
        if _lie_in(np.array([low, high]) * size, _EPOCH_YEARS) and (high - low) * size >= 7 * DAY:
            form, time_format = f"times in {unit} since 1970", "%s" if unit == "s" else None
            yield Times(values.name, numbers * size, form, time_format)
    if _YEARS[0] <= low / 10_000 <= high / 10_000 <= _YEARS[1] and values.are_whole:
        months, days = numbers // 100 % 100, numbers % 100
        if not ((months < 1) | (months > 12) | (days < 1) | (days > 31)).any():
            ticks = _first_of((numbers // 10_000 - 1970) * 12 + months - 1) + (days - 1) * DAY
            yield Times(values.name, ticks, "dates as numbers", "%Y%m%d")
    # A number such as 1990 could be anything, unless the table is in its order.
    if _YEARS[0] <= low <= high <= _YEARS[1] and values.are_whole:
        steps = np.diff(numbers[sample.in_source_order])
        if (steps >= 0).all() or (steps <= 0).all():
            yield Times(values.name, _first_of((numbers - 1970) * 12), "years")


def _first_of(months: np.ndarray) -> np.ndarray:
    """The tick at which each month since 1970 starts."""
    ticks = np.nan_to_num(months).astype(np.int64).astype("M8[M]").astype("M8[us]").astype(np.int64)
    return np.where(np.isnan(months), np.nan, ticks)


def _lie_in(ticks: np.ndarray, years: tuple[int, int]) -> bool:
    first, last = _first_of((np.array(years) - 1970) * 12.0)
    return bool(first <= ticks.min() and ticks.max() <= last)


def find_time(sample: Sample, columns: list[Times], wording: Wording) -> list[Finding]:
    """One finding for all, since a table has one time. There is none if the parts follow one of them."""
    if not columns or any(piece.context.times for piece in sample.pieces):
        return []
    if any(_are_in_order(times.ticks, sample) for times in columns):
        return []
    best, *others = sorted(columns, key=lambda times: -_drift(times, sample))
    first, last = (
        _day(end(best.ticks))[: 4 if best.form == "years" else None] for end in (np.nanmin, np.nanmax)
    )
    evidence = f"{listed([best.name])} holds {best.form} from {first} to {last}"
    if _drift(best, sample):
        evidence += f", {listed([sample.answers.name if sample.answers else ''])} changes with them"
    evidence += (
        ", and no time is declared" if sample.sides is None else ", and the parts are not in their order"
    )
    if others:
        evidence += f". Likewise {listed(times.name for times in others)}"
    option = wording.option("time", best.name)
    if best.time_format:
        option += wording.either(", ", " ") + wording.option("time-format", best.time_format)
    fix = f"If the model is to predict later rows, pass {option}" + wording.either(
        " and use time_partition()", ""
    )
    return [Finding("time", tuple(times.name for times in (best, *others)), f"{evidence}. {fix}.")]


def _day(tick: float) -> str:
    return spell(int(np.clip(tick // DAY, -719_162, 2_932_896)) * DAY, "date")  # the years 1 to 9999


def _are_in_order(ticks: np.ndarray, sample: Sample) -> bool:
    if len(sample.pieces) < 2:
        return False
    train, held_out = (ticks[(sample.piece_of == 0) == side] for side in (True, False))
    return not (train > np.fmin.reduce(held_out)).any()


def _drift(times: Times, sample: Sample) -> float:
    """How far the answers of rows that are near in time agree, if surely more than by chance."""
    if (answers := sample.answers) is None:
        return 0.0
    places = np.flatnonzero(answers.is_known & ~np.isnan(times.ticks))
    order = places[np.argsort(times.ticks[places], kind="stable")]
    distance = len(order) // 100 + 1
    strength, sureness = answers.agreement(order[:-distance], order[distance:])
    return strength if sureness > 5 else 0.0
