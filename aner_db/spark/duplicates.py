"""The columns in which `check` looks for equal rows."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F
from pyspark.sql import types as T

from aner_db.arguments import column_names
from aner_db.audits.given_parts import in_all
from aner_db.audits.hiding import MOST_MARKS, are_few_marks, tell_parts_apart
from aner_db.errors import InputError, listed, quoted
from aner_db.spark.fields import Field, field_of

_NEARLY_ALL = 0.8  # Spark's estimate of distinct values has a standard error of 5%
_FIRST_ROWS = 100  # of each partition, which show whether a column only rises or falls
_MOST_PARTITION_ROWS = 2**33  # the step of monotonically_increasing_id() from one partition to the next


def columns_to_compare(frames: Mapping[str, DataFrame], duplicates: Any, keys: Collection[str]) -> list[str]:
    """Empty if duplicates were not asked for."""
    if duplicates is None or duplicates is False:
        return []
    if duplicates is True:
        set_aside = {name.casefold() for name in keys}
        common = in_all(frames["train"].columns, (frame.columns for frame in frames.values()))
        names = [name for name in common if name.casefold() not in set_aside]
    elif isinstance(duplicates, Iterable):
        names = list(column_names(duplicates, "duplicates"))
    else:
        raise InputError(
            "on Spark, duplicates takes True or the columns that must be equal, not "
            f"{quoted(duplicates, 60)}.",
            fix="add a column that near-copies share, such as a hash of the normalised text, and name it.",
        )
    if not names:
        raise InputError(
            "there is no column to look for duplicates in.", fix="list them in duplicates=[...]."
        )
    for name in names:
        fields = [field_of(frame, name, role) for role, frame in frames.items()]
        if len(set(map(_family, fields))) > 1:
            raise InputError(
                f"column {quoted(name)} has several types, which could hide duplicates.",
                found=f"{listed(field.type.simpleString() for field in fields)}.",
                fix="cast it to one type in all parts.",
            )
    return names


def row_value(frame: DataFrame, role: str, columns: Sequence[str]) -> Column:
    """Equal in equal rows. Missing values equal one another."""
    fields = [field_of(frame, name, role) for name in columns]
    return F.struct(*(F.when(~f.is_missing, f.exact).alias(f"cell_{n}") for n, f in enumerate(fields)))


def unique_columns(frames: Mapping[str, DataFrame], columns: Sequence[str]) -> list[str]:
    """Those that hardly repeat within any part, as a row number does not. Measurements differ by nature."""
    unique = list(columns)
    for role, frame in frames.items():
        fields = {name: field_of(frame, name, role) for name in unique}
        tests = [F.approx_count_distinct(_hashable(f)) >= F.count("*") * _NEARLY_ALL for f in fields.values()]
        unique = _passing(frame, unique, tests)
        measured = _measured(frame, {name: fields[name] for name in unique})
        unique = [name for name in unique if name not in measured]
    return unique


def marking_columns(frames: Mapping[str, DataFrame], columns: Sequence[str]) -> list[str]:
    """Those that say which part a row is in, as the `role` or `fold` of `assign` does."""
    values: dict[str, list[frozenset[int]]] = {name: [] for name in columns}
    for role, frame in frames.items():
        hashes = {name: F.xxhash64(_hashable(field_of(frame, name, role))) for name in values}
        estimates = map(F.approx_count_distinct, hashes.values())
        [(size, *counts)] = frame.select(F.count("*"), *estimates).collect()
        # The estimate only bounds what comes to the driver.
        few = [name for name, count in zip(hashes, counts, strict=True) if count <= 2 * MOST_MARKS]
        found = frame.select(*(F.collect_set(hashes[name]) for name in few)).collect()[0] if few else ()
        values = {
            name: [*values[name], frozenset(own)]
            for name, own in zip(few, found, strict=True)
            if are_few_marks(len(own), size)
        }
    return [name for name, sets in values.items() if tell_parts_apart(sets)]


def _hashable(field: Field) -> Column:
    return field.exact if field.kind else F.to_json(F.struct(field.column))  # a map has no hash


def _measured(frame: DataFrame, fields: Mapping[str, Field]) -> list[str]:
    """Fractions are, unless they only rise or only fall within each partition, as times do."""
    floats = {name: f for name, f in fields.items() if isinstance(f.type, T.FloatType | T.DoubleType)}
    has_fraction = [F.bool_or(~f.is_missing & (f.column != F.rint(f.column))) for f in floats.values()]
    names = _passing(frame, list(floats), has_fraction)
    values = [F.when(~floats[n].is_missing, floats[n].column).alias(f"cell_{i}") for i, n in enumerate(names)]
    firsts = frame.select(F.monotonically_increasing_id().alias("place"), *values).where(
        F.col("place") % _MOST_PARTITION_ROWS < _FIRST_ROWS
    )
    in_order = Window.partitionBy(F.expr(f"place div {_MOST_PARTITION_ROWS}")).orderBy("place")
    cells = firsts.columns[1:]
    steps = firsts.select(*((F.col(cell) - F.lag(cell).over(in_order)).alias(cell) for cell in cells))
    return _passing(steps, names, [(F.min(cell) < 0) & (F.max(cell) > 0) for cell in cells])


def _passing(frame: DataFrame, names: Sequence[str], tests: Sequence[Column]) -> list[str]:
    """The names whose aggregate is true."""
    found = frame.select(*tests).collect()[0] if tests else ()
    return [name for name, passes in zip(names, found, strict=True) if passes]


def _family(field: Field) -> str:
    return field.kind if field.kind in ("integer", "text") else field.type.simpleString()
