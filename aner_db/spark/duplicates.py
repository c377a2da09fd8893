"""The columns in which `check` looks for equal rows."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import combinations
from typing import Any

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from aner_db.arguments import column_names
from aner_db.audits.duplicates import MOST_MARKS, are_few_marks
from aner_db.errors import InputError, listed, quoted
from aner_db.spark.fields import Field, field_of

_NEARLY_ALL = 0.8  # Spark's estimate of distinct values has a standard error of 5%


def columns_to_compare(frames: Mapping[str, DataFrame], duplicates: Any, keys: Collection[str]) -> list[str]:
    """Empty if duplicates were not asked for."""
    if duplicates is None or duplicates is False:
        return []
    if duplicates is True:
        everywhere = set.intersection(*({name.casefold() for name in f.columns} for f in frames.values()))
        everywhere -= {name.casefold() for name in keys}
        names = [name for name in frames["train"].columns if name.casefold() in everywhere]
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
        tests = [_is_unique(field_of(frame, name, role)) for name in unique]
        found = frame.select(*tests).collect()[0] if tests else ()
        unique = [name for name, is_unique in zip(unique, found, strict=True) if is_unique]
    return unique


def marking_columns(frames: Mapping[str, DataFrame], columns: Sequence[str]) -> list[str]:
    """Those that say which part a row is in, as the `role` or `fold` of `assign` does."""
    values: dict[str, list[set[int]]] = {name: [] for name in columns}
    for role, frame in frames.items():
        hashes = {name: F.xxhash64(_hashable(field_of(frame, name, role))) for name in values}
        size, *counts = frame.select(F.count("*"), *map(F.approx_count_distinct, hashes.values())).collect()[
            0
        ]
        # The estimate only bounds what comes to the driver.
        few = [name for name, count in zip(hashes, counts, strict=True) if count <= 2 * MOST_MARKS]
        found = frame.select(*(F.collect_set(hashes[name]) for name in few)).collect()[0] if few else ()
        values = {
            name: [*values[name], set(own)]
            for name, own in zip(few, found, strict=True)
            if are_few_marks(len(own), size)
        }
    return [name for name, sets in values.items() if any(a.isdisjoint(b) for a, b in combinations(sets, 2))]


def _hashable(field: Field) -> Column:
    return field.exact if field.kind else F.to_json(F.struct(field.column))  # a map has no hash


def _is_unique(field: Field) -> Column:
    is_unique = F.approx_count_distinct(_hashable(field)) >= F.count("*") * _NEARLY_ALL
    if isinstance(field.type, T.FloatType | T.DoubleType):
        return is_unique & F.bool_and(field.is_missing | (field.column == F.rint(field.column)))
    return is_unique


def _family(field: Field) -> str:
    return field.kind if field.kind in ("integer", "text") else field.type.simpleString()
